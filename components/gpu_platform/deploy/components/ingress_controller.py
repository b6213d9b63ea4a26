from functools import cached_property
from typing import TYPE_CHECKING, cast

from pulumi_kubernetes.helm.v3 import Release

from gpu_platform.charts.ingress.part import PART
from gpu_platform.charts.ingress.settings import IngressSettings
from gpu_platform.deploy.args import ChartArgs, WithDistribution
from gpu_platform.deploy.component import Component
from gpu_platform.deploy.components.monitoring import Monitoring

if TYPE_CHECKING:
    from gpu_platform import IngressControllerArgsDict


class IngressControllerArgs(ChartArgs, WithDistribution, IngressSettings):
    """The arguments of IngressController."""

    section = "ingress"

    monitoring: Monitoring | None = None
    """Its metrics are scraped by this."""


class IngressController(Component["IngressControllerArgs | IngressControllerArgsDict"]):
    """Traefik, ingress-nginx, or just the name of an existing class."""

    _part = PART
    _args_type = IngressControllerArgs
    _facts = ("ingress",)

    @cached_property
    def release(self) -> Release | None:
        """The Helm release. None with an existing controller."""
        return self.releases.get("ingress")

    @property
    def class_name(self) -> str:
        """The IngressClass. An Output if it was given as one."""
        return cast(str, self.outputs["ingressClass"])
