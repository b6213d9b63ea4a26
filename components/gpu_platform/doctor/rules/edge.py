"""Issuers, their challenges and certificates, and the ingress class that they rely on."""

import re

from gpu_platform.cluster.objects import Object, at, condition, created, explanation, is_ready, moment, name_of, title
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.stages import STUCK_AFTER

_BAD_CONTACT = re.compile(
    "invalidContact|invalidEmail|unsupportedContact|forbidden domain|contact email|invalid contact", re.I
)
_PLACEHOLDER = re.compile(r"@(.+\.)?(example(\.(com|net|org))?|test|invalid|local(host)?)$", re.I)
_CLASSLESS = ("gce", "istio", "azure/application-gateway")
"""Their controllers need no IngressClass of that name."""

EMAIL = Cause(
    "acme-email",
    "services",
    "the ACME server refuses the issuer's contact e-mail address, and cert-manager has stopped trying.",
    "Set `certificates.email` to a real mailbox, or leave it out.",
    "edit the issuer's `spec.acme.email`.",
)
NOT_READY = Cause(
    "issuer-not-ready",
    "services",
    "the issuer is not Ready, so no certificate is issued or renewed.",
    "Fix what the message above names. cert-manager must be running, must reach the ACME server, "
    "and finds a ClusterIssuer's Secrets only in its own namespace.",
    permanent=False,
)
SOLVER_CLASS = Cause(
    "solver-ingress-class",
    "services",
    "the HTTP-01 solver names the ingress class `{name}`, which no controller here serves, so challenges fail.",
    "Set `ingress.className` to a class that exists: {classes}.",
    "put that class in the issuer's `solvers[].http01.ingress.ingressClassName`.",
)
CHALLENGE = warning(
    "challenge-failing",
    "services",
    "the ACME challenge does not pass.",
    "Check that the name resolves to this ingress and that port 80 reaches it, or that the DNS credentials work. "
    "A 404 usually means that the solver names another ingress class than the controller serves.",
)
CERTIFICATE = warning(
    "certificate-not-ready",
    "services",
    "the certificate is not Ready.",
    "Run `kubectl describe` on it and on its CertificateRequest.",
    symptom=True,
)
NO_EDGE = Cause(
    "edge-missing",
    "services",
    "LiquidCompute and AI Console need {thing}, and the cluster has none.",
    "Add the `{section}` section.",
)


def _issuers(case: Case) -> list[Object]:
    return [*case.snapshot.objects("ClusterIssuer"), *case.snapshot.objects("Issuer")]


def _dependants(case: Case, issuer: Object) -> list[str]:
    """The certificates that wait for an issuer."""
    own = (c for c in case.snapshot.objects("Certificate") if at(c, "spec", "issuerRef", "name") == name_of(issuer))
    return [title(certificate) for certificate in own if not is_ready(certificate)]


def issuers(case: Case) -> Hits:
    for issuer in (each for each in _issuers(case) if not is_ready(each)):
        ready, acme = condition(issuer, "Ready"), at(issuer, "spec", "acme") or {}
        subjects, said = [title(issuer), *_dependants(case, issuer)], explanation(ready)
        placeholder = "letsencrypt" in (acme.get("server") or "") and _PLACEHOLDER.search(acme.get("email") or "")
        if _BAD_CONTACT.search(said) or placeholder:
            yield EMAIL.hit(subjects, said or f"the address is {acme.get('email')}")
        elif ready or case.age(created(issuer)) > STUCK_AFTER:
            yield NOT_READY.hit(subjects, said or "cert-manager has not looked at it")


def _solver_class(solver: Object) -> str | None:
    ingress = at(solver, "http01", "ingress") or {}
    name: str | None = ingress.get("ingressClassName") or ingress.get("class")
    return None if name in _CLASSLESS else name


def solvers(case: Case) -> Hits:
    classes = [name_of(item) for item in case.snapshot.objects("IngressClass")]
    challenges = case.snapshot.objects("Challenge")
    failing = [each for each in challenges if at(each, "status", "state") != "valid" and at(each, "status", "reason")]
    unserved: set[str] = set()
    for item in [*_issuers(case), *failing] if case.snapshot.knows("IngressClass") else ():
        given = at(item, "spec", "acme", "solvers") or [at(item, "spec", "solver")]
        for name in sorted(set(filter(None, map(_solver_class, given))) - set(classes)):
            unserved.add(name)
            subjects = [title(item), *_dependants(case, item)]
            said = at(item, "status", "reason") or ""
            yield SOLVER_CLASS.hit(subjects, said, name=name, classes=some(classes, 9) or "there is none yet")
    for challenge in failing:
        solver = at(challenge, "spec", "solver")
        if _solver_class(solver) in unserved or (unserved and not solver):
            continue
        if at(challenge, "status", "state") != "pending" or case.age(created(challenge)) > STUCK_AFTER:
            yield CHALLENGE.hit([title(challenge)], at(challenge, "status", "reason"))


def certificates(case: Case) -> Hits:
    for certificate in case.snapshot.objects("Certificate"):
        ready = condition(certificate, "Ready")
        if ready and not is_ready(certificate) and case.age(moment(ready.get("lastTransitionTime"))) > STUCK_AFTER:
            yield CERTIFICATE.hit([title(certificate)], explanation(ready))


def upper_layers(case: Case) -> Hits:
    """GreenThread's engine needs neither an ingress nor an issuer, but what is built on it does."""
    layers = [item for item in case.snapshot.objects("Deployment") if name_of(item).endswith("lc-proxy")]
    if layers and case.setup.has(roles.GREENTHREAD):
        for kind, section in {"IngressClass": "ingress", "ClusterIssuer": "certificates"}.items():
            if case.snapshot.knows(kind) and not case.snapshot.objects(kind):
                yield NO_EDGE.hit(map(title, layers), thing=f"at least one {kind}", section=section)
