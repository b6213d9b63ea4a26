"""The gate that waits until GreenThread's webhook accepts Models."""

import re

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.cluster.objects import at
from gpu_platform.cluster.transport import ApiError, BusyError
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
    def waiting(why: str, fix: str, *, fatal: bool = False) -> Poll:
        summary = f"GreenThread does not accept Models: {why}."
        finding = Finding("licence-gate-failed", "error", summary, fix, (step.namespace,), (refusal.message,))
        return Poll(False, why, (finding,), fatal)

    check_token = (
        f"`kubectl logs --namespace {step.namespace} deployment/greenthread-controller` says why. The controller must "
        f"reach licence.greenthread.ai. To replace the token, run `{set_command('greenthread.licenceToken')}`."
    )
    if re.search(r"(?i)unlicen[cs]ed", refusal.message):
        return waiting("the licence has not been validated yet", check_token)
    if refusal.status == 404:
        return waiting("the cluster does not serve Models yet", "Check `greenthread.version`.")
    if isinstance(refusal, BusyError):
        fix = f"Check the webhook's pods in {step.namespace}, and that the control plane may connect to them."
        return waiting("the webhook does not answer yet", fix)
    if "cannot create resource" in refusal.message:
        fix = f"Let this login create models.greenthread.ai in {step.namespace}."
        return waiting("this login may not create Models", fix, fatal=True)
    # The schema is checked before validating webhooks are called, and a webhook may look at the licence last. So a
    # probe that is refused for its fields proves nothing, and we ask for the other sign that the vendor documents.
    if at(client.get("Secret", "greenthread-licence", step.namespace), "data", "cached-jwt"):
        return _LICENSED
    return waiting("Secret greenthread-licence has no `cached-jwt` yet", check_token)
