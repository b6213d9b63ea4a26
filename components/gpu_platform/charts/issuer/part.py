"""The ClusterIssuer, and the certificates asked of it."""

import base64
from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.cert_manager.part import namespace_of
from gpu_platform.charts.cert_manager.settings import CertificatesSettings, Dns01
from gpu_platform.charts.issuer.checks import check_issuer
from gpu_platform.charts.issuer.settings import WithIssuer
from gpu_platform.core.chart import Fields
from gpu_platform.core.fields import seconds
from gpu_platform.core.impact import harmless
from gpu_platform.core.leaves import Generated, derive, without_unset
from gpu_platform.core.parts import Declared, Objects, Part, Reading
from gpu_platform.core.registry import secret_copy, secret_names
from gpu_platform.core.settings import present
from gpu_platform.core.steps import IssuerReady, Manifest, Namespace, Step, manifest, secret
from gpu_platform.core.values import dig, merge

_API = "cert-manager.io/v1"
_SERVERS = {
    "letsencrypt": "https://acme-v02.api.letsencrypt.org/directory",
    "letsencrypt-staging": "https://acme-staging-v02.api.letsencrypt.org/directory",
}
# cert-manager's webhook refuses issuers until its release is complete, and they must go before it does.
_AFTER = ("cert-manager",)


def _steps(settings: WithIssuer) -> Iterator[Step]:
    certificates = present(settings.certificates)
    name = certificates.issuer_name
    if certificates.issuer != "existing":
        yield from _issuer(settings, certificates)
    after = ("issuer",) if certificates.issuer != "existing" else _AFTER
    yield IssuerReady("issuer-ready", name, timeout=seconds(certificates.ready_timeout), after=after)
    for target in sorted({request.namespace for request in certificates.issue.values()}):
        yield Namespace(f"certificates-namespace-{target}", target)
    for title, request in certificates.issue.items():
        body = _certificate(title, request.namespace, name, dnsNames=list(request.dns_names))
        needs = ("issuer-ready", f"certificates-namespace-{request.namespace}")
        yield Manifest(f"certificate-{title}", body, after=needs)


def _issuer(settings: WithIssuer, certificates: CertificatesSettings) -> Iterator[Step]:
    name, namespace = certificates.issuer_name, namespace_of(certificates)
    spec: dict[str, Any] = {"selfSigned": {}}
    if certificates.is_acme:
        spec = {"acme": _acme(settings, certificates)}
        yield from _solver_secrets(settings, certificates)
        if credentials := certificates.credentials:
            yield Manifest("issuer-credentials", secret(namespace, credentials), after=("cert-manager-namespace",))
    elif certificates.issuer == "ca":
        spec = {"ca": {"secretName": certificates.ca_secret or f"{name}-root"}}
        if not certificates.ca_secret:
            yield from _private_root(f"{name}-root", namespace)
    spec = merge(spec if set(certificates.spec) <= set(spec) else {}, certificates.spec)
    body = manifest(_API, "ClusterIssuer", name, None, spec=spec)
    yield Manifest("issuer", body, after=(*_AFTER, "issuer-credentials", "issuer-root"))


def _certificate(name: str, namespace: str, issuer: str, **fields: Any) -> dict[str, Any]:
    spec = {"secretName": name, "issuerRef": {"kind": "ClusterIssuer", "name": issuer}, **fields}
    return manifest(_API, "Certificate", name, namespace, spec=spec)


def _private_root(name: str, namespace: str) -> Iterator[Step]:
    bootstrap = manifest(_API, "ClusterIssuer", name, None, spec={"selfSigned": {}})
    yield Manifest("issuer-bootstrap", bootstrap, after=_AFTER)
    # Ten years and a kept key: clients that trust this root should not have to learn a new one every 60 days.
    key = {"algorithm": "ECDSA", "size": 256, "rotationPolicy": "Never"}
    root = _certificate(name, namespace, name, isCA=True, commonName=name[:64], duration="87600h0m0s", privateKey=key)
    yield Manifest("issuer-root", root, after=("issuer-bootstrap",))


def _credential(key: str) -> dict[str, Any]:
    return {"name": Generated("issuer-credentials"), "key": key}


def _acme(settings: WithIssuer, certificates: CertificatesSettings) -> dict[str, Any]:
    account, bundle, dns01 = certificates.external_account, certificates.ca_bundle, certificates.dns01
    solvers = [_dns01_solver(dns01)] if dns01 else []
    if settings.ingress and (not dns01 or dns01.zones):
        ingress_class = settings.ingress.ingress_class
        # GKE's controller reads only the old annotation.
        key = "class" if ingress_class in ("gce", "gce-internal") else "ingressClassName"
        solvers.append({"http01": {"ingress": {key: ingress_class, **_solver_pod(settings)}}})
    return without_unset(
        server=_SERVERS.get(certificates.issuer, certificates.server),
        email=certificates.email,
        privateKeySecretRef={"name": certificates.issuer_name},
        caBundle=None if bundle is None else derive(lambda pem: base64.b64encode(pem.encode()).decode(), bundle),
        externalAccountBinding=account and {"keyID": account.key_id, "keySecretRef": _credential("account")},
        solvers=solvers,
    )


def _dns01_solver(dns01: Dns01) -> dict[str, Any]:
    provider: dict[str, Any] = {"cloudflare": {"apiTokenSecretRef": _credential("cloudflare")}}
    if route53 := dns01.route53:
        fields = without_unset(
            region=route53.region,
            hostedZoneID=route53.hosted_zone_id,
            role=route53.role,
            accessKeyID=route53.access_key_id,
            secretAccessKeySecretRef=_credential("route53") if route53.secret_access_key else None,
        )
        provider = {"route53": fields}
    return without_unset(dns01=provider, selector={"dnsZones": list(dns01.zones)} if dns01.zones else None)


def _solver_pod(settings: WithIssuer) -> dict[str, Any]:
    """For the issuer's `http01.ingress`. An existing cert-manager chooses its own solver image."""
    names = [] if present(settings.certificates).existing else secret_names(settings.images, "cert-manager")
    return {"podTemplate": {"spec": {"imagePullSecrets": [{"name": name} for name in names]}}} if names else {}


def _solver_secrets(settings: WithIssuer, certificates: CertificatesSettings) -> Iterator[Step]:
    """The HTTP-01 solver runs in each certificate's namespace, and needs pull Secrets there."""
    if not _solver_pod(settings):
        return
    requested = [request.namespace for request in certificates.issue.values()]
    made_by = {namespace: f"certificates-namespace-{namespace}" for namespace in requested} | settings.tls_namespaces
    for namespace in sorted(made_by.keys() - {namespace_of(certificates)}):
        yield from secret_copy(settings.images, "cert-manager", namespace, after=(made_by[namespace],))


def _read_issuer(name: str, spec: Fields) -> Reading:
    section = {"name": name}
    if server := dig(spec, "acme.server"):
        section["issuer"] = next((kind for kind, url in _SERVERS.items() if url == server), "acme")
        section |= {"server": server} if section["issuer"] == "acme" else {}
    elif "ca" in spec:
        section |= {"issuer": "ca", "caSecret": dig(spec, "ca.secretName")}
    return "issuer", ("certificates",), section


def _rank(spec: Fields) -> tuple[bool, bool]:
    """The issuer that signs real certificates comes first."""
    return "selfSigned" in spec, dig(spec, "acme.server") == _SERVERS["letsencrypt-staging"]


PART = Part(
    name="issuer",
    settings=WithIssuer,
    charts=(),
    wanted=lambda settings: bool(settings.certificates),
    implies={"certificates": {}},
    steps=_steps,
    step_ids="issuer issuer-credentials issuer-bootstrap issuer-root issuer-ready certificate-* "
    "certificates-namespace-* cert-manager-pull-secret-*",
    check=check_issuer,
    outputs=lambda settings, _: {"issuerName": present(settings.certificates).issuer_name},
    declares=(Declared("issuerName", "text", "The ClusterIssuer for your certificates."),),
    adopt_objects=Objects("ClusterIssuer", "cert-manager", _read_issuer, fields_at=("acme",), rank=_rank),
    object_impact={
        "ClusterIssuer": (harmless("*", "Issued certificates stay valid, and renewals use the new settings."),),
        "Certificate": (harmless("*", "The certificate is issued again, and the old one serves until then."),),
    },
)
