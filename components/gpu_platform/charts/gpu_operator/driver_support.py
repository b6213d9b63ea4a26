"""Which drivers run which GPUs, and which driver images NVIDIA publishes."""

import re
from typing import NamedTuple

from gpu_platform.charts.gpu_operator.pools.models import models_called
from gpu_platform.charts.gpu_operator.versions import Feature, OperatorVersion
from gpu_platform.core.chart import version_numbers

LAST_LEGACY_BRANCH = 580
"""Later drivers ignore Maxwell, Pascal and Volta."""


class Family(NamedTuple):
    models: str
    first_branch: int
    """The driver branch of the CUDA release that brought the architecture."""
    is_legacy: bool = False
    module_type: str | None = None
    """The one kind of kernel module that runs it, if only one does."""


_FAMILIES = {  # Named as GPU Feature Discovery labels them.
    "maxwell": Family("", 0, True, "proprietary"),
    "pascal": Family("P100 P40 P4", 0, True, "proprietary"),
    "volta": Family("V100", 0, True, "proprietary"),
    "ampere": Family("A2 A10 A10G A16 A30 A40 A100 A6000", 450),
    "ada-lovelace": Family("L4 L20 L40 L40S", 520),
    "hopper": Family("H100 H200 GH200", 520),
    "blackwell": Family("B200 GB200 B300 GB300 RTX", 570, module_type="open"),
}


def family_of(gpu: str) -> Family | None:
    """From the name of a model or of an architecture."""
    series = {model.name.partition("-")[0] for model in models_called(gpu)}
    by_model = (family for family in _FAMILIES.values() if series & set(family.models.split()))
    return _FAMILIES.get(gpu) or next(by_model, None)


def unsuited(gpu: str, version: object, module_type: object) -> tuple[str, str] | None:
    """Why a driver cannot run a GPU, and the fix. None if it can, or if that cannot be told."""
    if not (family := family_of(gpu)):
        return None
    branch = branch_of(version)
    if branch and family.is_legacy and branch > LAST_LEGACY_BRANCH:
        cause = f"driver {version} does not run the {gpu}, whose last branch is {LAST_LEGACY_BRANCH}."
        return cause, 'Pin `driver.version` to that branch, like "580.126.20".'
    if branch and branch < family.first_branch:
        cause = f"driver {version} is older than the {gpu}, which needs {family.first_branch} or later."
        return cause, "Raise `driver.version`, or remove it to get the operator's own."
    if family.module_type and module_type in ("open", "proprietary") and module_type != family.module_type:
        return f"the {module_type} kernel module does not run the {gpu}.", "Remove `driver.kernelModuleType`."
    return None


def branch_of(version: object) -> int | None:
    """None for a digest, or a value that is hidden."""
    is_version = isinstance(version, str | int) and str(version)[:1].isdigit()
    return version_numbers(str(version))[0] if is_version else None


def os_tag(system: str, operator: OperatorVersion) -> str | None:
    """The end of a driver image's tag, for an OS like `rhel9.6`. None if it needs a minor version and has none."""
    if not (match := re.fullmatch(r"(rhel|rocky|ol)(\d+)(\.\d+)?", system)):
        return system
    name, major, minor = match.groups()
    is_rocky_like = name == "rocky" or (name == "rhel" and int(major) >= 10)
    if operator.has(Feature.MAJOR_ONLY_ROCKY_TAG if is_rocky_like else Feature.MAJOR_ONLY_DRIVER_TAG):
        return name + major
    return system if minor else None


def is_unpublished(system: str, version: object) -> bool:
    """Whether NVIDIA's registry is known to lack this driver for a node's OS, although it has or had others."""
    numbers = version_numbers(str(version)) if branch_of(version) else ()
    if re.search(r"ubuntu ?26\.04", system, re.IGNORECASE):
        return numbers[:1] == (580,)
    if re.search(r"ubuntu ?20\.04", system, re.IGNORECASE):
        return numbers >= (580, 105)
    return bool(re.search("centos|sles|suse", system, re.IGNORECASE)) and numbers >= (580,)
