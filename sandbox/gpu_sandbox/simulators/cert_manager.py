"""Plays cert-manager: the Ready conditions of issuers and Certificates. Its Secrets hold no real keys."""

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.objects import condition, is_ready, name_of, namespace_of
from gpu_sandbox.simulators.store import Cluster

Verdict = tuple[bool, str, str]

_REFUSED_DOMAINS = ("example.com", "example.net", "example.org")
_REGISTRATION = "Failed to register ACME account: "


def reconcile(cluster: Cluster) -> None:
    controller = cluster.running("cert-manager-controller")
    if controller is None:
        return
    for issuer in cluster.all("ClusterIssuer") + cluster.all("Issuer"):
        namespace = namespace_of(issuer) or _resource_namespace(controller)
        _report(cluster, issuer, _judge_issuer(cluster, issuer["spec"], namespace))
    for certificate in cluster.all("Certificate"):
        _report(cluster, certificate, _issue(cluster, certificate))


def _resource_namespace(controller: Obj) -> str:
    flags = dict(argument.partition("=")[::2] for argument in controller["spec"]["containers"][0].get("args", []))
    namespace: str = flags.get("--cluster-resource-namespace", "kube-system")
    return namespace.replace("$(POD_NAMESPACE)", namespace_of(controller))


def _judge_issuer(cluster: Cluster, spec: Obj, namespace: str) -> Verdict:
    if "acme" in spec:
        return _judge_acme(cluster, spec["acme"], namespace)
    if "ca" not in spec:
        return True, "IsReady", ""
    secret = spec["ca"]["secretName"]
    if cluster.get("Secret", secret, namespace):
        return True, "KeyPairVerified", "Signing CA verified"
    return False, "ErrGetKeyPair", f'Error getting keypair for CA issuer: secrets "{secret}" not found'


def _judge_acme(cluster: Cluster, acme: Obj, namespace: str) -> Verdict:
    providers = [
        p for solver in acme.get("solvers", []) for p in solver.get("dns01", {}).values() if isinstance(p, dict)
    ]
    for secret in (ref["name"] for provider in providers for key, ref in provider.items() if key.endswith("SecretRef")):
        if not cluster.get("Secret", secret, namespace):
            return False, "InvalidSolver", f'failed to get secret "{secret}": secrets "{secret}" not found'
    domain = acme.get("email", "").rpartition("@")[2].lower()
    if domain in _REFUSED_DOMAINS:
        problem = f'invalidContact: Error validating contact(s) :: contact email has forbidden domain "{domain}"'
        return False, "ErrRegisterACMEAccount", f"{_REGISTRATION}400 urn:ietf:params:acme:error:{problem}"
    if cluster.has_fault("acme-account"):
        problem = "unauthorized: An account with the provided public key exists but is deactivated"
        return False, "ErrRegisterACMEAccount", f"{_REGISTRATION}403 urn:ietf:params:acme:error:{problem}"
    return True, "ACMEAccountRegistered", "The ACME account was registered with the ACME server"


def _issue(cluster: Cluster, certificate: Obj) -> Verdict:
    spec, namespace = certificate["spec"], namespace_of(certificate)
    kind = spec["issuerRef"].get("kind", "Issuer")
    issuer = cluster.get(kind, spec["issuerRef"]["name"], namespace if kind == "Issuer" else "")
    if not cluster.get("Secret", spec["secretName"], namespace):
        if not (issuer and is_ready(issuer)):
            return False, "DoesNotExist", "Issuing certificate as Secret does not exist"
        metadata = {"annotations": {"cert-manager.io/certificate-name": name_of(certificate)}}
        keys = dict.fromkeys(("ca.crt", "tls.crt", "tls.key"), "simulated")
        cluster.create(
            manifest(
                "Secret", spec["secretName"], namespace, metadata=metadata, type="kubernetes.io/tls", stringData=keys
            )
        )
    return True, "Ready", "Certificate is up to date and has not expired"


def _report(cluster: Cluster, obj: Obj, verdict: Verdict) -> None:
    ready = condition(obj, "Ready", *verdict) | {"observedGeneration": obj["metadata"]["generation"]}
    cluster.set_status(obj, {"conditions": [ready]})
