"""ComputeDomains beside the device plugin."""

from gpu_platform.charts.dra.part import CHANNEL_CLASS
from gpu_platform.cluster.objects import at, name_of
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.stages import STUCK_AFTER

_DRIVER = "compute-domain.nvidia.com"
_CLASSES = (CHANNEL_CLASS, "compute-domain-daemon.nvidia.com")
_CLIQUE = "nvidia.com/gpu.clique"

NO_CHANNELS = Cause(
    "compute-domains-missing",
    "services",
    "no job can join a ComputeDomain here, as {why}.",
    "{fix}",
    permanent=False,
)
NO_CLIQUE = warning(
    "no-multi-node-nvlink",
    "services",
    f"no node has the label {_CLIQUE}, so none is known to share NVLink with another.",
    "ComputeDomains need hardware such as GB200 NVL72. If the nodes have it, check that GPU Feature Discovery runs. "
    "If not, remove `dra.computeDomains`.",
)


def _are_wanted(case: Case) -> bool:
    return bool(case.plan and "dra" in case.plan.releases and "dra" not in case.plan.settings.allocations)


def planned_api(case: PlannedCase) -> Hits:
    if _are_wanted(case) and case.serves("ResourceSlice") is False:
        fix = "Upgrade Kubernetes to 1.34.2 or later, or remove `dra.computeDomains`."
        yield NO_CHANNELS.hit(["dra.computeDomains"], why="the API server does not serve resource.k8s.io", fix=fix)


def serving_nodes(case: Case) -> set[str]:
    specs = (each.get("spec") or {} for each in case.snapshot.objects("ResourceSlice"))
    return {spec.get("nodeName", "") for spec in specs if spec.get("driver") == _DRIVER and at(spec, "devices")}


def lost_channels(case: Case) -> Hits:
    """With no stack to say that ComputeDomains are wanted, a node's peers do."""
    if _are_wanted(case) or not (serving := serving_nodes(case)):
        return
    for node in (node for node in case.gpu_nodes if node.ready and node.name not in serving):
        for pod in node.pods.get(roles.DRA_PLUGIN, ()):
            is_settled = pod.ready and case.age(pod.ready_since) > STUCK_AFTER
            if is_settled and any(each.name == "compute-domains" for each in pod.containers):
                fix = (
                    "A restart of the kubelet removes the slice, and older plugins do not publish it again. "
                    "Delete the node's DRA kubelet plugin pod. If that does not help, read its log."
                )
                why = "the node's DRA plugin runs but, unlike its peers, publishes no channel"
                yield NO_CHANNELS.hit([node.name], f"{pod.namespace}/{pod.name} is Ready", why=why, fix=fix)


def channels(case: Case) -> Hits:
    """Upstream says not to rely on a ComputeDomain's own status."""
    if not (_are_wanted(case) and case.policy and all(map(case.snapshot.knows, ("DeviceClass", "ResourceSlice")))):
        return
    if missing := sorted(set(_CLASSES) - set(map(name_of, case.snapshot.objects("DeviceClass")))):
        fix = "Run `pulumi up`. If that changes nothing, `gpu-platform drift --repair` recreates it."
        yield NO_CHANNELS.hit([f"DeviceClass {name}" for name in missing], why="the class does not exist", fix=fix)
        return
    working = [node for node in case.gpu_nodes if node.ready and node.offers_gpus]
    serving = serving_nodes(case)
    if bare := [node.name for node in working if node.name not in serving]:
        fix = "Read the log of the container `compute-domains` in the node's DRA kubelet plugin."
        yield NO_CHANNELS.hit(bare, why="the node publishes no channel", fix=fix).error_if(len(bare) == len(working))
    if working and not any(_CLIQUE in node.labels for node in working):
        yield NO_CLIQUE.hit([])
