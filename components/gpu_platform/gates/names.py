"""Objects with fixed names, which someone else may hold. Pulumi would rewrite theirs, and one day delete it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, at, helm_owner, is_pulumi, title, writers_of
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.phrases import some
from gpu_platform.core.steps import IssuerReady, Manifest, manifest
from gpu_platform.plan.planner import Plan

InState = Callable[[str], bool | None]
"""Whether the stack's state holds the object with this uid. None if it cannot be read."""
_FIXES = {
    "ClusterIssuer": "To use it as it is, set `certificates.issuer: existing`. Or choose another `certificates.name`.",
}
_ANY_FIX = "Choose another name if the settings give one, or take it over with `gpu-platform adopt`."


def taken(client: Client, plan: Plan, in_state: InState) -> list[Finding]:
    manifests = (step for step in plan.steps.values() if isinstance(step, Manifest))
    named = [step for step in manifests if isinstance(at(step.body, "metadata", "name"), str)]
    with ThreadPoolExecutor() as pool:
        found = zip(named, pool.map(lambda step: client.find(step.body), named), strict=True)
    others = [live for step, live in found if live and not _is_ours(live, plan.settings.adopt.get(step.id), in_state)]
    return [*map(_refusal, others), *_existing_issuer(client, plan, in_state)]


def _is_ours(live: Object, adopted_uid: str | None, in_state: InState) -> bool:
    """State is slow to read, and only needed for an object that Pulumi imported and has never written."""
    uid = str(at(live, "metadata", "uid"))
    return uid == adopted_uid or any(map(is_pulumi, writers_of(live))) or bool(in_state(uid))


def _refusal(live: Object) -> Finding:
    owner = helm_owner(live)
    holder = f"release {'/'.join(owner)}" if owner else some(sorted(writers_of(live))) or "someone else"
    cause = f"it exists already, written by {holder}, and this stack would overwrite it."
    return error("name-taken", title(live), cause, _FIXES.get(live["kind"], _ANY_FIX))


def _existing_issuer(client: Client, plan: Plan, in_state: InState) -> list[Finding]:
    gate = plan.steps.get("issuer-ready")
    if not isinstance(gate, IssuerReady) or "issuer" in plan.steps:
        return []
    live = client.find(manifest("cert-manager.io/v1", "ClusterIssuer", gate.name, None))
    if live is None:
        fix = "Correct the name; `kubectl get clusterissuers` lists them. Or choose another `certificates.issuer`."
        return [error("existing-missing", "certificates.name", f"the cluster has no ClusterIssuer {gate.name}.", fix)]
    held = in_state(str(at(live, "metadata", "uid")))
    if not (any(map(is_pulumi, writers_of(live))) if held is None else held):
        return []
    cause = "this stack manages it, so `issuer: existing` would delete it."
    fix = (
        "Have the stack forget it with `pulumi state delete URN --target-dependents`, which deletes nothing in the "
        "cluster. `pulumi stack --show-urns` shows the URN."
    )
    return [error("issuer-would-be-deleted", title(live), cause, fix)]
