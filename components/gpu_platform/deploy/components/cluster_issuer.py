from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, cast

import pulumi

from gpu_platform.charts.cert_manager.settings import IssuerSettings
from gpu_platform.charts.issuer.part import PART
from gpu_platform.core.fields import DottedName, Name
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.leaves import Generated, leaves_of
from gpu_platform.core.registry import secret_step
from gpu_platform.core.values import dig
from gpu_platform.deploy.args import Args, At
from gpu_platform.deploy.component import Component
from gpu_platform.deploy.components.cert_manager import ROLE_KEY, CertManager
from gpu_platform.deploy.components.ingress_controller import IngressController
from gpu_platform.deploy.resources import inputs

if TYPE_CHECKING:
    from gpu_platform import ClusterIssuerArgsDict


class ClusterIssuerArgs(Args, IssuerSettings):
    """The arguments of ClusterIssuer."""

    section = "certificates"

    cert_manager: CertManager | None = None
    """It comes after this, and takes the namespace and the solver's pull Secrets from it."""
    namespace: Name | None = None
    """With no `certManager`, where cert-manager runs."""
    ingress: IngressController | None = None
    """It comes after this, and answers HTTP-01 challenges through its class."""
    ingress_class_name: Annotated[DottedName | None, At("ingress.className")] = None
    """With no `ingress`, the class for HTTP-01."""


class ClusterIssuer(Component["ClusterIssuerArgs | ClusterIssuerArgsDict"]):
    """A ClusterIssuer that is Ready, and the certificates asked of it."""

    _part = PART
    _args_type = ClusterIssuerArgs
    _facts = ("certificates",)

    @cached_property
    def issuer(self) -> pulumi.CustomResource:
        """The ClusterIssuer object. With `issuer: existing` there is none."""
        return self.children["issuer"]

    @property
    def issuer_name(self) -> str:
        """The name for `cert-manager.io/cluster-issuer`. An Output if it was given as one."""
        return cast(str, self.outputs["issuerName"])

    def _implicit_links(self, opts: pulumi.ResourceOptions) -> list[CertManager]:
        """Only a login needs one: the solver's pull Secret is that of cert-manager's release."""
        has_login = dig(self._request.data, "images.password") is not None
        return self._first_before(opts, CertManager) if has_login else []

    def _check(self, links: Sequence[Component[Any]]) -> Iterator[Finding]:
        request, managers = self._request, [link for link in links if isinstance(link, CertManager)]
        if not request.plans.draft.parts:
            return
        has_role = any(dig(manager._request.data, ROLE_KEY) is not None for manager in managers)
        if dig(request.data, ROLE_KEY) is not None and not has_role and (managers or not request.whole_platform_keys):
            cause = "this goes on cert-manager's service account, which the issuer does not own."
            yield warning("setting-unused", ROLE_KEY, cause, "Give it to CertManager, as `serviceAccountRole`.")
        needed = Generated(secret_step("cert-manager"))
        issuer = request.plans.draft.steps.get("issuer")
        if not managers and issuer and needed in leaves_of(inputs(issuer)):
            cause = "the HTTP-01 solver pulls its image with the Secret that CertManager makes from this login."
            yield error("setting-conflict", "images.password", cause, "Give that component as `certManager`.")
