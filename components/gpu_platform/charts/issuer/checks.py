"""Issuer settings that could never yield a certificate."""

from collections.abc import Iterable, Iterator

from gpu_platform.charts.cert_manager.part import namespace_of
from gpu_platform.charts.cert_manager.settings import CertificatesSettings, Dns01
from gpu_platform.charts.issuer.settings import WithIssuer
from gpu_platform.core.findings import Finding, conflict, error, warning
from gpu_platform.core.parts import Releases
from gpu_platform.core.settings import present
from gpu_platform.core.validation import required
from gpu_platform.core.values import dig, key_path

_ACME = ("letsencrypt", "letsencrypt-staging", "acme")
_ISSUERS_OF = {
    "email": _ACME,
    "dns01": _ACME,
    "server": ("acme",),
    "caBundle": ("acme",),
    "externalAccount": ("acme",),
    "caSecret": ("ca",),
}


def check_issuer(settings: WithIssuer, _: Releases) -> Iterator[Finding]:
    certificates = present(settings.certificates)
    given = certificates.as_fields()
    for key, issuers in _ISSUERS_OF.items():
        if key in given and certificates.issuer not in issuers:
            cause = f"the `{certificates.issuer}` issuer does not use it."
            fix = f"Remove it, or set `certificates.issuer` to {' or '.join(issuers)}."
            yield conflict(f"certificates.{key}", cause, fix, "certificates.issuer")
    if certificates.issuer == "existing" and certificates.name is None:
        yield required("certificates.name", "It names your ClusterIssuer; `kubectl get clusterissuers` lists them.")
    if certificates.issuer == "existing" and certificates.spec:
        yield conflict("certificates.spec", "an existing issuer is never written.", "Remove it.", "certificates.issuer")
    if certificates.existing:
        yield from certificates.unused_when_existing("certificates", ("version", "values", "chart", "release_name"))
        if dig(given, "dns01.route53.serviceAccountRole") is not None:
            key, cause = "certificates.dns01.route53.serviceAccountRole", "this has no effect on an existing install."
            yield warning("setting-unused", key, cause, "Annotate its service account yourself, and remove this.")
    yield from _own_namespace(certificates)
    if certificates.is_acme:
        yield from _acme(settings, certificates)
        for title, request in () if dig(certificates.spec, "acme.solvers") else certificates.issue.items():
            key = key_path(["certificates", "issue", title, "dnsNames"])
            yield from _unprovable(key, request.dns_names, certificates.dns01, bool(settings.ingress))


def _own_namespace(certificates: CertificatesSettings) -> Iterator[Finding]:
    """The issuer's Secrets and its root certificate go in cert-manager's namespace."""
    namespace, root = namespace_of(certificates), f"{certificates.issuer_name}-root"
    makes_root = certificates.issuer == "ca" and not certificates.ca_secret
    if makes_root and root in certificates.issue and certificates.issue[root].namespace == namespace:
        key = key_path(["certificates", "issue", root])
        yield conflict(key, "this is the name of the CA's own certificate.", "Choose another name.")
    has_secrets = makes_root or certificates.credentials
    if has_secrets and (certificates.values.get("clusterResourceNamespace") or namespace) != namespace:
        key, cause = "certificates.values.clusterResourceNamespace", f"the issuer's Secrets are made in {namespace}."
        yield error("values-clash", key, cause, "Remove it.", "certificates.namespace")


def _acme(settings: WithIssuer, certificates: CertificatesSettings) -> Iterator[Finding]:
    if certificates.issuer == "acme" and certificates.server is None:
        yield required("certificates.server", "It is the URL of the ACME server's directory.")
    if certificates.external_account and not certificates.external_account.hmac_key:
        yield required("certificates.externalAccount.hmacKey", "It proves the account.", secret=True)
    if certificates.dns01:
        yield from _dns01(certificates.dns01)
    elif not settings.ingress and not dig(certificates.spec, "acme.solvers"):
        cause = "HTTP-01 challenges need an ingress class, and there is none."
        fix = "Add `ingress` (with `controller: existing` and `className` if you have one), or `certificates.dns01`."
        yield conflict("certificates.issuer", cause, fix, "ingress", "certificates.dns01")


def _dns01(dns01: Dns01) -> Iterator[Finding]:
    key = "certificates.dns01"
    if bool(dns01.route53) == bool(dns01.cloudflare):
        yield conflict(key, "it needs exactly one DNS provider.", "Give `route53` or `cloudflare`.")
    if any(isinstance(zone, str) and zone.startswith("*") for zone in dns01.zones):
        yield error("setting-invalid", f"{key}.zones", "a zone covers every name under it already.", "Remove the `*.`.")
    if dns01.cloudflare and not dns01.cloudflare.api_token:
        yield required(f"{key}.cloudflare.apiToken", "It must be able to edit DNS and read zones.", secret=True)
    if route53 := dns01.route53:
        if route53.access_key_id is not None and not route53.secret_access_key:
            yield required(f"{key}.route53.secretAccessKey", "It goes with `accessKeyId`.", secret=True)
        if route53.secret_access_key and route53.access_key_id is None:
            yield required(f"{key}.route53.accessKeyId", "It goes with `secretAccessKey`.")


def _unprovable(key: str, names: Iterable[object], dns01: Dns01 | None, has_ingress: bool) -> Iterator[Finding]:
    """Names that no solver would take."""
    zones = dns01.zones if dns01 else ()
    if dns01 and not (zones and all(isinstance(zone, str) for zone in zones)):
        return  # DNS-01 takes every name, or may once its zones are known.
    for name in names:
        if not isinstance(name, str) or any(f".{name}".endswith(f".{zone}") for zone in zones):
            continue
        if name.startswith("*."):
            fix = "Add `certificates.dns01`, with `zones` that cover it if you list any. Or name each host."
            yield conflict(key, f"HTTP-01 cannot prove `{name}`.", fix, "certificates.dns01")
        elif dns01 and not has_ingress:
            cause = f"`{name}` is in none of `certificates.dns01.zones`, and HTTP-01 has no ingress."
            yield conflict(key, cause, "Add its zone, or `ingress`.", "certificates.dns01", "ingress")
