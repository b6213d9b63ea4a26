"""The CertManager component."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import pulumi
from pulumi_kubernetes.helm.v3 import Release

from gpu_platform.charts.cert_manager.part import PART
from gpu_platform.core.fields import Text
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.deploy.args import At, ChartArgs
from gpu_platform.deploy.component import Component, WholePlatform
from gpu_platform.deploy.components.monitoring import Monitoring

if TYPE_CHECKING:
    from gpu_platform import CertManagerArgsDict


ROLE_KEY = "certificates.dns01.route53.serviceAccountRole"


class CertManagerArgs(ChartArgs, ReleaseSettings):
    """The arguments of CertManager."""

    section = "certificates"

    service_account_role: Annotated[Text | None, At(ROLE_KEY)] = None
    monitoring: Monitoring | None = None
    """Its metrics are scraped by this."""


class CertManager(Component):
    """cert-manager itself. Give it to a ClusterIssuer as `cert_manager`."""

    _part = PART
    _args_type = CertManagerArgs
    _facts = ("certificates.namespace", "certificates.existing", "images")

    def __init__(
        self,
        name: str,
        args: "CertManagerArgs | CertManagerArgsDict | WholePlatform" = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(name, args, opts)

    @cached_property
    def release(self) -> Release:
        """The Helm release."""
        return self.releases["cert-manager"]
