"""The gate that waits until GreenThread's webhook accepts Models."""

import re

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core.findings import Finding
from gpu_platform.core.secrets import set_command
from gpu_platform.core.steps import Licensed, manifest
from gpu_platform.gates.waiting import Poll

_PROBE = {
    "modelName": "Qwen/Qwen2.5-0.5B-Instruct",
    "modelType": "chat",
    "dtype": "bfloat16",
    "endpoints": ["chat_completions"],
    "replicas": 1,
}
"""The fields of the vendor's examples. It is only ever sent as a dry run."""
_LICENSED = Poll(True, "GreenThread's licence is valid")


def poll(client: Client, step: Licensed) -> Poll:
    probe = manifest(KINDS["Model"].api_versions[0], "Model", None, step.namespace, spec=_PROBE)
    probe["metadata"]["generateName"] = "licence-check-"
    try:
        client.create(probe, dry_run=True)
    except ApiError as refusal:
        return _refused(client, step, refusal)
    return _LICENSED


def _refused(client: Client, step: Licensed, refusal: ApiError) -> Poll:
    logs = f"`kubectl logs --namespace {step.namespace} deployment/greenthread-controller` says why."
    check_token = (
        f"{logs} The controller must reach licence.greenthread.ai. "
        f"To replace the token, run `{set_command('greenthread.licenceToken')}`."
    )
    if re.search(r"(?i)unlicen[cs]ed", refusal.message):
        return _waiting(step, "the licence has not been validated yet", check_token, refusal)
    if refusal.status == 404:
        return _waiting(step, "the cluster does not serve Models yet", "Check `greenthread.version`.", refusal)
    if refusal.status == 429 or refusal.status >= 500:
        fix = f"Check the webhook's pods in {step.namespace}, and that the control plane may connect to them."
        return _waiting(step, "the webhook does not answer yet", fix, refusal)
    if "cannot create resource" in refusal.message:
        fix = f"Let this login create models.greenthread.ai in {step.namespace}."
        return _waiting(step, "this login may not create Models", fix, refusal, fatal=True)
    # The schema is checked before validating webhooks are called, and a webhook may look at the licence last. So a
    # probe that is refused for its fields proves nothing, and we ask for the other sign that the vendor documents.
    licence = client.get("Secret", "greenthread-licence", step.namespace) or {}
    if (licence.get("data") or {}).get("cached-jwt"):
        return _LICENSED
    return _waiting(step, "Secret greenthread-licence has no `cached-jwt` yet", check_token, refusal)


def _waiting(step: Licensed, why: str, fix: str, refusal: ApiError, *, fatal: bool = False) -> Poll:
    summary = f"GreenThread does not accept Models: {why}."
    finding = Finding("licence-gate-failed", "error", summary, fix, (step.namespace,), (refusal.message,))
    return Poll(False, why, (finding,), fatal)
