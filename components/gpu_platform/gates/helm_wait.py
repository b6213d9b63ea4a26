"""What Helm's own wait is held up by. When it times out, all that Helm says is "context deadline exceeded"."""

from collections.abc import Iterator

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import at, condition, explanation, is_ready, is_true, name_of, namespace_of
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import Finding, errors
from gpu_platform.core.phrases import some
from gpu_platform.core.steps import Release
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.rules import admission, controllers
from gpu_platform.gates.poll import Poll

_KINDS = ("Node", "Pod", "Event", "DaemonSet", "Deployment", "Service")
_RULES = (admission.refusals, controllers.pods, controllers.deployments)


def poll(client: Client, release: Release, *, nearly_over: bool) -> Poll:
    return judge(collect(client, _KINDS, namespaces=[release.namespace]), release, nearly_over=nearly_over)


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
            "For a load balancer that never comes, set `ingress.serviceType: NodePort`. Mend or remove nodes that are "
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
