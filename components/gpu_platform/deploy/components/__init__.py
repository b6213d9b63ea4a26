"""One file for each component, with its arguments."""

import pkgutil
from importlib import import_module
from typing import Any

from gpu_platform.deploy.component import ChartComponent, Component


def all_components() -> list[type[Component[Any]]]:
    """Those in this folder, so that a new one needs no line in any list."""
    modules = [import_module(f"{__name__}.{module.name}").__name__ for module in pkgutil.iter_modules(__path__)]
    return [cls for cls in Component.__subclasses__() + ChartComponent.__subclasses__() if cls.__module__ in modules]
