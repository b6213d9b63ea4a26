"""Settings of cert-manager and its issuer."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo

from gpu_platform.core.fields import (
    ANY_CASE,
    DottedName,
    Host,
    InvalidError,
    Model,
    Name,
    OrOutput,
    Plain,
    RawMap,
    Reference,
    SecretText,
    Text,
    Timeout,
    Url,
    matching,
)
from gpu_platform.core.leaves import without_unset
from gpu_platform.core.settings import CommonSettings, ReleaseSettings

_ADDRESS = matching(
    r"[\w%+='-]+(\.[\w%+='-]+)*@([A-Za-z0-9-]+\.)+[A-Za-z][A-Za-z0-9-]+", "one e-mail address", "`ops@your.domain`"
)
_EXAMPLE_DOMAINS = (".example.com", ".example.net", ".example.org", ".example", ".invalid")
_PRIVATE_DOMAINS = (".test", ".localhost", ".local", ".internal")


def _registrable(address: str, info: ValidationInfo) -> str:
    """A private ACME server may well accept a private domain."""
    reserved = _EXAMPLE_DOMAINS + (() if info.data.get("issuer") == "acme" else _PRIVATE_DOMAINS)
    if f".{address.rpartition('@')[2].lower()}".endswith(reserved):
        raise InvalidError(
            f"ACME servers refuse `{address}`, as its domain is reserved, and cert-manager then stops trying.",
            "Give a real mailbox, or remove the key: it is optional.",
        )
    return address


Email = OrOutput[Annotated[str, _ADDRESS, AfterValidator(_registrable)]]


class Route53(Model):
    """DNS-01 on Amazon Route 53. With no keys, cert-manager uses its pod's AWS identity."""

    region: Text | None = None
    """The region of the credentials, if the pod's environment names none."""
    hosted_zone_id: Text | None = None
    """Saves looking the zone up, and the permission to."""
    service_account_role: Text | None = None
    """The ARN of an IAM role for cert-manager's service account (IRSA)."""
    role: Text | None = None
    """The ARN of a further role to assume, such as one in the zone's account."""
    access_key_id: Text | None = None
    """With `secretAccessKey`, instead of the pod's identity."""
    secret_access_key: SecretText | None = None
    """The key's secret half."""


class Cloudflare(Model):
    """DNS-01 on Cloudflare."""

    api_token: SecretText | None = None
    """A token that can edit DNS and read zones. Required."""


class Dns01(Model):
    """Prove domains through DNS, which wildcards need. Give one provider."""

    route53: Route53 | None = None
    cloudflare: Cloudflare | None = None
    zones: tuple[Host, ...] = ()
    """Use DNS-01 only for these zones, and HTTP-01 for other names."""


class ExternalAccount(Model):
    """External account binding, which some ACME servers require."""

    key_id: Text
    """The account's key id."""
    hmac_key: SecretText | None = None
    """Its MAC key, base64url-encoded. Required."""


class CertificateRequest(Model):
    """A certificate, kept in a Secret of the same name."""

    namespace: Plain[Name]
    """Where that Secret is needed."""
    dns_names: Annotated[tuple[Host, ...], Field(min_length=1)]
    """The names it covers."""


class IssuerSettings(Model):
    """A ClusterIssuer, and the certificates asked of it."""

    existing: Plain[bool] = False
    """Use the cert-manager that already runs in `namespace`."""
    issuer: Plain[
        Annotated[Literal["letsencrypt", "letsencrypt-staging", "acme", "self-signed", "ca", "existing"], ANY_CASE]
    ] = "self-signed"
    """`acme` is any ACME server, given as `server`. `ca` is a private CA. `existing` uses your own, given as `name`."""
    name: DottedName | None = None
    """The ClusterIssuer's name. By default `letsencrypt-production` for `letsencrypt`, else the issuer's kind."""
    email: Email | None = None
    """The ACME account's contact."""
    server: Url | None = None
    """The ACME directory, with `issuer: acme`."""
    ca_bundle: Text | None = None
    """PEM certificates to trust that server by."""
    external_account: ExternalAccount | None = None
    dns01: Dns01 | None = None
    ca_secret: Reference | None = None
    """With `issuer: ca`, your own CA's Secret in cert-manager's namespace. By default a CA is made."""
    spec: RawMap = Field(default_factory=dict)
    """Further fields of the ClusterIssuer's `spec`, merged last. Another type, such as `vault`, replaces ours."""
    issue: dict[DottedName, CertificateRequest] = Field(default_factory=dict)
    """Certificates to request, by name."""
    ready_timeout: Timeout = "5m"
    """How long to wait for the issuer to be Ready."""

    @property
    def issuer_name(self) -> str:
        return self.name or ("letsencrypt-production" if self.issuer == "letsencrypt" else self.issuer)

    @property
    def credentials(self) -> dict[str, Any]:
        """The secrets that an ACME issuer reads, by their keys in its Secret."""
        dns01, account = self.dns01 or Dns01(), self.external_account
        return without_unset(
            cloudflare=dns01.cloudflare and dns01.cloudflare.api_token,
            route53=dns01.route53 and dns01.route53.secret_access_key,
            account=account and account.hmac_key,
        )

    @property
    def is_acme(self) -> bool:
        return self.issuer not in ("self-signed", "ca", "existing")


class CertificatesSettings(IssuerSettings, ReleaseSettings):
    """cert-manager and one ClusterIssuer."""


class WithCertificates(CommonSettings):
    certificates: CertificatesSettings | None = None
