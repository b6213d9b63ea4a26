from typing import TYPE_CHECKING, Annotated

from gpu_platform.charts.cert_manager.part import PART
from gpu_platform.core.fields import Text
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.deploy.args import At, ChartArgs
from gpu_platform.deploy.component import ChartComponent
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


class CertManager(ChartComponent["CertManagerArgs | CertManagerArgsDict"]):
    """cert-manager itself. Give it to a ClusterIssuer as `cert_manager`."""

    _part = PART
    _args_type = CertManagerArgs
    _facts = ("certificates.namespace", "certificates.existing", "images")
