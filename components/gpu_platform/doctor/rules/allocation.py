"""How GPUs are offered: by one allocator, on a Kubernetes that can use it, with the right driver root."""

from dataclasses import replace

from gpu_platform.charts.gpu_operator.common import CONTAINER_DRIVER_ROOT, LOWEST_DRA_DRIVER, MOCK_DRIVER_ROOT
from gpu_platform.cluster.gpus import DRA_DRIVER
from gpu_platform.cluster.objects import Title, at, attracts, created, grouped, name_of, title
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.distributions import GKE_DRIVER_ROOT
from gpu_platform.core.phrases import some
from gpu_platform.doctor.causes import DRA_ROOT
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.rules.driver import driver_label

_API_SERVER = Title("API server")
_OWN_PLUGIN_OFF = "Set `allocation: node`, for the cluster or for these nodes' pool. Or turn off the image's plugin."

BOTH = Cause(
    "allocator-conflict",
    "gpus",
    "the device plugin and DRA both offer the same GPUs, so each can be given out twice.",
    "Choose one with `allocation`, and remove any device plugin or DRA driver that was installed separately.",
    "`devicePlugin.enabled=false` on the operator, or `resources.gpus.enabled=false` on the DRA driver.",
    permanent=False,
)
NEITHER = Cause(
    "no-allocator",
    "gpus",
    "the device plugin is off and no DRA driver is installed, so nothing offers the GPUs.",
    "Set `allocation` to `device-plugin` or `dra`.",
    "`devicePlugin.enabled=true`, or install nvidia-dra-driver-gpu.",
)
OTHER_PLUGIN = warning(
    "device-plugin-present",
    "gpus",
    "another device plugin already serves the GPU nodes, and would compete with the operator's or with DRA.",
    "Keep it with `allocation: node`, or remove it. On GKE, give the node pool the label "
    "gke-no-default-nvidia-gpu-device-plugin=true, "
    "and apply Google's nvidia-driver-installer DaemonSet, as that plugin is what installs the driver.",
    "`devicePlugin.enabled=false` keeps it instead.",
)
DRA_WITHOUT_GPUS = Cause(
    "dra-gpus-disabled",
    "gpus",
    "the DRA driver serves only compute domains: it has no gpu.nvidia.com DeviceClass or ResourceSlices.",
    "Set `allocation: dra`.",
    "both `resources.gpus.enabled=true` and `gpuResourcesEnabledOverride=true`; the override alone does nothing.",
)
NO_CLASS = Cause(
    "device-class-missing",
    "gpus",
    "the DeviceClass gpu.nvidia.com does not exist, so no claim can ask for a GPU.",
    "Run `gpu-platform drift --repair`, which recreates it.",
    "upgrade the DRA driver's release again.",
)
DRA_KUBERNETES = Cause(
    "dra-kubernetes",
    "cluster",
    "allocating GPUs by DRA needs Kubernetes 1.34.2 or later, with the resource.k8s.io API.",
    "Upgrade the control plane and the GPU nodes' kubelets, or set `allocation: device-plugin`.",
    "`devicePlugin.enabled=true`, without the DRA driver.",
)
DRA_DRIVER_OLD = Cause(
    "dra-driver-version",
    "gpus",
    "DRA needs NVIDIA driver 580 or later.",
    "Upgrade the node image's driver, or set `allocation: device-plugin`.",
)


def one_allocator(case: Case) -> Hits:
    if both := [node for node in case.gpu_nodes if node.devices and node.resources]:
        evidence = f"{both[0].name} has allocatable {some(both[0].resources)} and a {DRA_DRIVER} ResourceSlice"
        yield BOTH.hit((node.name for node in both), evidence)
    bare = [node.name for node in case.gpu_nodes if not node.offers_gpus and case.allocation_of(node) != "node"]
    if not bare or _dra_lacks_gpus(case) or case.setup.has(roles.DRA_PLUGIN) or roles.PLUGIN in case.setup.pods:
        return
    if case.policy and not case.setup.has(roles.PLUGIN) and case.age(created(case.policy)) > STUCK_AFTER:
        dra_kinds = [kind for kind in ("DeviceClass", "ResourceSlice") if case.snapshot.knows(kind)]
        if dra_kinds and not any(map(case.snapshot.objects, dra_kinds)):
            yield NEITHER.hit(bare)


def _ours_to_offer(case: Case, nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if case.allocation_of(node) != "node"]


def other_plugin(case: Case) -> Hits:
    if not ((case.setup.spec and case.setup.has(roles.PLUGIN)) or (case.planned and case.setup.has(roles.DRA_PLUGIN))):
        return
    for workload in case.workloads.get(roles.PLUGIN, ()):
        owners = [owner.get("kind") for owner in at(workload.raw, "metadata", "ownerReferences") or ()]
        beside_operator = workload.namespace in (at(case.policy, "status", "namespace"), "gpu-operator")
        named_so = beside_operator and workload.name == "nvidia-device-plugin-daemonset"
        placed_so = roles.PLUGIN.label in (workload.pod_spec.get("nodeSelector") or ())
        if "ClusterPolicy" in owners or placed_so or named_so:
            continue
        if nodes := [
            node for node in _ours_to_offer(case, case.candidates) if attracts(workload.pod_spec, node.labels)
        ]:
            subjects = [title(workload.raw), *(node.name for node in nodes)]
            if case.planned and case.setup.has(roles.DRA_PLUGIN) and any(n.resources for n in case.under_dra(nodes)):
                yield BOTH.hit(subjects, f"{title(workload.raw)} is no part of this stack, and would stay")
            else:
                yield OTHER_PLUGIN.hit(subjects)


def planned_beside_nodes_own(case: PlannedCase) -> Hits:
    """Bottlerocket and EKS Auto Mode run a device plugin on the host, outside any DaemonSet."""
    if not case.snapshot.knows("DaemonSet") or roles.PLUGIN in case.workloads:
        return
    if nodes := [node for node in _ours_to_offer(case, case.gpu_nodes) if node.resources]:
        evidence = "the nodes have allocatable GPUs, and no DaemonSet offers them"
        if case.setup.has(roles.DRA_PLUGIN) and (twice := case.under_dra(nodes)):
            yield replace(BOTH.hit((node.name for node in twice), evidence), fix=_OWN_PLUGIN_OFF)
        elif case.setup.has(roles.PLUGIN) and not case.policy:
            yield replace(OTHER_PLUGIN.hit((node.name for node in nodes), evidence), fix=_OWN_PLUGIN_OFF)


def _dra_lacks_gpus(case: Case) -> str | None:
    """The evidence that NVIDIA's DRA driver is installed for compute domains alone."""
    if any(node.devices for node in case.gpu_nodes):
        return None
    specs = case.running.pods.get(roles.DRA_PLUGIN, ())
    names = {container.get("name") for spec in specs for container in spec.get("containers") or ()}
    if "gpus" in names:
        return None
    if "compute-domains" in names:
        return "its kubelet plugin has no `gpus` container"
    classes = [name_of(item) for item in case.snapshot.objects("DeviceClass")]
    drivers = classes or [str(at(item, "spec", "driver")) for item in case.snapshot.objects("ResourceSlice")]
    domains = [name for name in drivers if name.startswith("compute-domain")]
    return f"there is only {some(domains)}" if domains and DRA_DRIVER not in drivers else None


def dra_resources(case: Case) -> Hits:
    classes = [name_of(item) for item in case.snapshot.objects("DeviceClass")]
    if evidence := _dra_lacks_gpus(case):
        # Compute domains beside the device plugin are NVIDIA's own default.
        wanted = case.plan is not None and "dra" in case.plan.settings.allocations
        if wanted or not (case.setup.has(roles.PLUGIN) or any(node.resources for node in case.gpu_nodes)):
            yield DRA_WITHOUT_GPUS.hit([node.name for node in case.gpu_nodes], evidence)
    elif case.snapshot.knows("DeviceClass") and DRA_DRIVER not in classes and any(n.devices for n in case.gpu_nodes):
        yield NO_CLASS.hit([f"DeviceClass {DRA_DRIVER}"])


def dra_kubernetes(case: Case) -> Hits:
    in_use = not case.planned and any("nvidia.com" in name_of(c) for c in case.snapshot.objects("DeviceClass"))
    if not (case.setup.has(roles.DRA_PLUGIN) or in_use):
        return
    if case.serves("ResourceSlice") is False:
        yield DRA_KUBERNETES.hit([_API_SERVER], "it does not serve resource.k8s.io")
        return
    # Compute domains alone work from 1.32, but for a bug in the first two releases of 1.34.
    lowest = (1, 34) if not case.planned and _dra_lacks_gpus(case) else (1,)
    versions: dict[str, str] = {_API_SERVER: case.snapshot.server_version or ""}
    versions |= {node.name: node.info("kubeletVersion") for node in case.under_dra(case.candidates)}
    if old := {name: found for name, found in versions.items() if lowest <= version_numbers(found) < (1, 34, 2)}:
        nodes = [node for node in case.candidates if node.name in old]
        if case.planned:
            certain = _API_SERVER in old or case.cannot_spare(nodes)
        else:
            # A node that is stuck in some container has a cause of its own.
            stuck = {report.node for report in case.stuck if report.wait and report.wait.container}
            if case.sees_all_pods(roles.DRA_PLUGIN):  # So has one that the plugin never reached.
                stuck |= {node for node in nodes if roles.DRA_PLUGIN not in node.pods}
            certain = case.has_event("is not registered") or not all(n.offers_gpus or n in stuck for n in nodes)
        yield DRA_KUBERNETES.hit(old, f"found {some(old.values())}").error_if(certain)


def dra_driver_version(case: Case) -> Hits:
    if not case.setup.has(roles.DRA_PLUGIN) or case.setup.has(roles.MOKKA) or case.running.has(roles.MOKKA):
        return
    if not case.planned and _dra_lacks_gpus(case):
        return
    staying = (node for node in case.under_dra(case.gpu_nodes) if not case.planned or case.driver_for(node) is None)
    versions = {node: version_numbers(driver_label(node)) for node in staying}
    if old := [node for node, version in versions.items() if version and version < LOWEST_DRA_DRIVER]:
        hit = DRA_DRIVER_OLD.hit((node.name for node in old), f"found {some(map(driver_label, old))}")
        yield hit.error_if(case.planned and case.cannot_spare(old))


def dra_root(case: Case) -> Hits:
    if (given := case.setup.dra_root) is None:
        return
    served = {node for node in case.candidates if any(pod.ready for pod in node.pods.get(roles.DRA_PLUGIN, ()))}
    unproven = [n for n in case.under_dra(case.candidates) if case.planned or not (n.devices or n in served)]
    for right, nodes in grouped(unproven, lambda node: _driver_root(case, node)).items():
        if right and right.rstrip("/") != given.rstrip("/"):
            evidence = f"NVIDIA_DRIVER_ROOT is {given}, but the driver is in {right}"
            yield DRA_ROOT.hit((node.name for node in nodes), evidence, root=right).error_if(case.cannot_spare(nodes))


def _driver_root(case: Case, node: Node) -> str | None:
    """Where a node's driver is, if that can be told."""
    setup = case.setup if case.setup.spec else case.running  # A DRA driver may be planned without the operator.
    if setup.has(roles.MOKKA):
        return MOCK_DRIVER_ROOT
    folder = setup.get("hostPaths.driverInstallDir", CONTAINER_DRIVER_ROOT)
    if (case.driver_for(node) if case.setup.spec else case.running_driver(node)) is not None:
        return "/" if node.labels.get(roles.DRIVER.label) == "pre-installed" else str(folder)
    if node.distribution == "gke":
        return GKE_DRIVER_ROOT if setup.spec or case.setup.dra_root == "/" or case.planned else None
    return "/" if setup.spec and not case.planned and case.setup.dra_root == CONTAINER_DRIVER_ROOT else None
