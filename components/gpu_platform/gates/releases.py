"""Our Helm releases during an `up`: whether one is locked, what Helm waits for, and whether it has finished."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import at, condition, explanation, is_ready, is_true, name_of, namespace_of
from gpu_platform.cluster.records import HelmRelease, helm_histories, listed
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import Finding, errors
from gpu_platform.core.phrases import some
from gpu_platform.core.steps import Release
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.rules import admission, controllers
from gpu_platform.doctor.rules.releases import INTERRUPTED, interrupted
from gpu_platform.gates.waiting import Poll
from gpu_platform.plan.planner import Plan

Histories = dict[str, list[HelmRelease]]
"""The records of each planned release that has any, oldest first, by step id."""
_KINDS = ("Node", "Pod", "Event", "DaemonSet", "Deployment", "Service")
_RULES = (admission.refusals, controllers.pods, controllers.deployments)


def histories(client: Client, plan: Plan) -> Histories:
    with ThreadPoolExecutor() as pool:
        secrets = pool.map(lambda step: listed(client, step.namespace, step.name), plan.releases.values())
    found = helm_histories(chain.from_iterable(secrets))
    return {id: history for id, step in plan.releases.items() if (history := found.get((step.namespace, step.name)))}


def before_up(client: Client, found: Histories) -> list[Finding]:
    """Releases that a killed run left locked. Neither Helm nor Pulumi unlocks them."""
    flags = ["--kube-context", client.context] if client.context else []
    flags += ["--kubeconfig", str(client.kubeconfig)] if client.kubeconfig else []
    return [interrupted(history, *flags) for history in found.values() if history[-1].status in INTERRUPTED]


def poll(client: Client, release: Release, *, nearly_over: bool) -> Poll:
    """What Helm's own wait is held up by. When it times out, all that Helm says is "context deadline exceeded"."""
    return judge(collect(client, _KINDS, namespaces={release.namespace}), release, nearly_over=nearly_over)


def judge(snapshot: Snapshot, release: Release, *, nearly_over: bool) -> Poll:
    """Known causes are reported at once. Mere slowness is only worth a finding when the timeout is near."""
    place = f" {release.namespace}/"
    hits = diagnosis.hits(Case(snapshot, None), _RULES)
    found = errors(diagnosis.findings(hit for hit in hits if any(place in subject for subject in hit.subjects)))
    awaited = dict(_awaited(snapshot, release.namespace))
    status = f"Helm is waiting for {some(awaited)}" if awaited else "Helm is working"
    if nearly_over and awaited and not found:
        summary = f"Release {release.name} is close to its timeout, waiting for {some(awaited)}."
        fix = (
            "For a load balancer that never comes, set `ingress.serviceType: NodePort`. Fix or remove nodes that are "
            f"not Ready. If it is merely slow, raise `{release.section}.timeout`."
        )
        evidence = tuple(f"{what}: {why}" for what, why in awaited.items())
        found = [Finding("release-slow", "warning", summary, fix, tuple(awaited), evidence[:5])]
    return Poll(False, status, tuple(found))


def _awaited(snapshot: Snapshot, namespace: str) -> Iterator[tuple[str, str]]:
    for service in snapshot.objects("Service"):
        wants_address = namespace_of(service) == namespace and at(service, "spec", "type") == "LoadBalancer"
        if wants_address and not at(service, "status", "loadBalancer", "ingress"):
            yield f"Service {name_of(service)}", "no load balancer has given it an address"
    down = {name_of(node) for node in snapshot.objects("Node") if not is_ready(node)}
    for pod in snapshot.objects("Pod"):
        ready, node = condition(pod, "Ready"), at(pod, "spec", "nodeName")
        if namespace_of(pod) == namespace and not is_true(ready) and at(pod, "status", "phase") != "Succeeded":
            said = explanation(ready or condition(pod, "PodScheduled")) or "it has not started"
            yield f"Pod {name_of(pod)}", f"its node {node} is not Ready" if node in down else said


def unfinished(release: Release, status: str) -> Finding | None:
    """For a release whose step has ended. After a refresh, Pulumi takes a failed one for finished."""
    if status == "deployed":
        return None
    # With no change to its inputs, Pulumi would never run Helm again. The timeout is the one that touches no object.
    longer = f"pulumi config set --path gpu-platform:{release.section}.timeout {release.timeout // 60 + 1}m"
    title = f"{release.namespace}/{release.name}"
    summary = f"Helm release {title} is `{status}`, and Pulumi has no change left to make to it."
    fix = (
        f"See why with `helm history {release.name} --namespace {release.namespace}`, and fix that. "
        f"Then have Helm try again: `{longer} && pulumi up`. If helm shows it as deployed, run `pulumi up --refresh`."
    )
    return Finding("release-unfinished", "error", summary, fix, (title,))
