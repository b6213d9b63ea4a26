"""The gate that waits for a ClusterIssuer."""

import re

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import condition, is_true
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.core.findings import Finding
from gpu_platform.core.steps import IssuerReady
from gpu_platform.gates.waiting import Poll

_FINAL = {
    r"invalidContact|invalidEmail|unsupportedContact": "Set `certificates.email` to a real mailbox, or leave it out.",
    r"externalAccountRequired": "Set `certificates.externalAccount` to the key id and HMAC key from your ACME server.",
    r"rateLimited": "Wait as long as the message says, then restart cert-manager, which will not try again by itself.",
    r"ACME account: ?4\d\d |^Invalid(URL|Config):": "Check `certificates.server` and `certificates.externalAccount`.",
    r"private key is invalid|not of type RSA": "Delete the account key's Secret, and cert-manager will make a new one.",
    r"^ErrInvalidKeyPair:": "Point `certificates.caSecret` at a Secret whose certificate is a CA.",
}
"""After these, cert-manager stops trying (pkg/issuer/acme/setup.go and ca/setup.go). Each has its fix."""

_PASSING = {
    "ErrGetKeyPair": "The CA's Secret must be in cert-manager's own namespace. Check `certificates.caSecret`.",
    "InvalidSolver": "The DNS credentials must be in cert-manager's own namespace. Check `certificates.namespace`.",
}
_OTHERWISE = "Check that cert-manager is running and can reach the ACME server: `gpu-platform doctor` shows its pods."


def poll(client: Client, step: IssuerReady) -> Poll:
    issuer = client.get("ClusterIssuer", step.name)
    if issuer is None:
        return _not_ready(step, "it does not exist", "If it was deleted by hand, run `pulumi up --refresh`.")
    ready = condition(issuer, "Ready")
    # A verdict on an earlier spec counts neither way: this may be the `up` that fixes it.
    if not ready or ready.get("observedGeneration", 1) < issuer["metadata"].get("generation", 1):
        fix = "Check that cert-manager is running: `gpu-platform doctor` shows its pods."
        return _not_ready(step, "cert-manager has not looked at it yet", fix)
    if is_true(ready):
        return Poll(True, f"ClusterIssuer {step.name} is Ready")
    reason = ready.get("reason", "")
    said = " ".join(redact_text(f"{reason}: {ready.get('message', '')}").split())
    final = next((fix for pattern, fix in _FINAL.items() if re.search(pattern, said)), None)
    return _not_ready(step, said, final or _PASSING.get(reason, _OTHERWISE), fatal=final is not None)


def _not_ready(step: IssuerReady, why: str, fix: str, *, fatal: bool = False) -> Poll:
    given_up = ", and cert-manager has stopped trying" if fatal else ""
    summary = f"ClusterIssuer {step.name} is not Ready{given_up}."
    finding = Finding("issuer-gate-failed", "error", summary, fix, (f"ClusterIssuer/{step.name}",), (why,))
    return Poll(False, why, (finding,), fatal)
