"""What each of the GPU Operator's values disturbs.

The source is the operator's `controllers/object_controls.go`, which builds each DaemonSet from the ClusterPolicy, and
`upgrade_controller.go`, which upgrades every node whose driver pod is not from the DaemonSet's newest template.
"""

from dataclasses import replace
from functools import partial

from gpu_platform.charts.gpu_operator.impact import drivers, layouts
from gpu_platform.charts.gpu_operator.pools.labels import MIG_LABEL, PLUGIN_LABEL
from gpu_platform.charts.gpu_operator.versions import Feature, OperatorVersion
from gpu_platform.core.impact import (
    PLACEHOLDERS,
    Edit,
    Rollout,
    Scope,
    evicts,
    harmless,
    restarts,
    turned_off,
    turned_on,
    unknown,
)
from gpu_platform.core.leaves import leaves_of
from gpu_platform.core.values import env_of

_IN_EVERY_POD = "This goes into every operand's pod, the driver's too,"
_ROLLS = "so each node's GPU pods are evicted and its driver is loaded again."


def _will_have(edit: Edit, feature: tuple[int, ...]) -> bool:
    return OperatorVersion(edit.after.version).has(feature)


def _has_driver(edit: Edit) -> bool:
    return all(side.get("driver.enabled") is not False for side in (edit.before, edit.after))


def _is_off(edit: Edit) -> bool:
    """Whether the section that the edit is in is off, before and after."""
    return all(side.get((edit.path[0], "enabled")) is False for side in (edit.before, edit.after))


def _keeps_digest(edit: Edit) -> bool:
    has_digest = _has_driver(edit) and OperatorVersion(edit.before.version).has(Feature.DRIVER_DIGEST)
    return has_digest and _will_have(edit, Feature.RESTART_WITHOUT_EVICTION)


def _embeds_containerd(edit: Edit) -> bool:
    socket = env_of(edit.after.values, "toolkit").get("CONTAINERD_SOCKET")
    return "/k3s/" in str(socket) and not edit.after.get("cdi.nriPluginEnabled")


def _drops_some(edit: Edit) -> bool:
    return isinstance(edit.old, list) and any(item not in (edit.new or ()) for item in edit.old)


def _partitions(edit: Edit) -> bool:
    return any(side.get("migManager.enabled") is not False for side in (edit.before, edit.after))


def rollout_of(edit: Edit) -> Rollout:
    """The policy of the NVIDIADriver that the edit is in, or else the cluster's."""
    name = edit.path[1] if edit.path[:1] == (drivers.KIND,) else ""

    def policy(key: str) -> object:
        if name:
            return edit.after.get((drivers.KIND, name, "upgradePolicy", *key.replace("gpuPod", "pod").split(".")))
        return edit.after.get(f"driver.upgradePolicy.{key}")

    return Rollout(
        # The upgrade controller stands down when virtual machines may hold GPUs.
        automatic=policy("autoUpgrade") is not False and edit.after.get("sandboxWorkloads.enabled") is not True,
        max_parallel=policy("maxParallelUpgrades"),
        max_unavailable=policy("maxUnavailable"),
        wait_for=policy("waitForCompletion.podSelector"),
        wait_seconds=policy("waitForCompletion.timeoutSeconds"),
        force=policy("gpuPodDeletion.force") is True,
        delete_empty_dir=policy("gpuPodDeletion.deleteEmptyDir") is True,
        drain=policy("drain.enable") is True,
        sees_claims=all(OperatorVersion(side.version).has(Feature.EVICTS_CLAIMS) for side in (edit.before, edit.after)),
        changes_operator=edit.before.version != edit.after.version,
        driver=name,
    )


def _all_at_once(edit: Edit) -> Rollout:
    return replace(rollout_of(edit), automatic=False, at_once=True)


def _is_left_to_pools(edit: Edit) -> bool:
    """A secret reads the same in every NVIDIADriver, so its change only shows where it is copied from."""
    is_hidden = any(leaf in PLACEHOLDERS for leaf in leaves_of([edit.old, edit.new]))
    return drivers.has_drivers(edit.before) and drivers.has_drivers(edit.after) and not is_hidden


def _rolls_one_driver(edit: Edit) -> bool:
    return _has_driver(edit) and not _is_left_to_pools(edit)


def _comes_with_the_switch(edit: Edit) -> bool:
    return not all(side.get("driver.nvidiaDriverCRD.enabled") for side in (edit.before, edit.after))


def _deletes_driver(edit: Edit) -> bool:
    """Only from v26.7, and only towards NVIDIADriver, is that switch a paced upgrade."""
    is_paced = "nvidiaDriverCRD" in edit.path and edit.new is True and _will_have(edit, Feature.PACED_DRIVER_CRD)
    return _has_driver(edit) and not is_paced


def _is_patch_release(edit: Edit) -> bool:
    old, new = (OperatorVersion(side.version) for side in (edit.before, edit.after))
    drivers = {side.get("driver.version") for side in (edit.before, edit.after)}
    return old.major == new.major and _keeps_digest(edit) and len(drivers) == 1 and None not in drivers


def _mps_nodes(edit: Edit) -> Scope:
    """A new MIG strategy also stops the pods on MIG nodes, and a scope has room for only one label."""
    is_wider = edit.path == ("mig", "strategy") and _partitions(edit)
    return Scope() if is_wider else Scope(label=PLUGIN_LABEL, among=layouts.mps_configs(edit.before))


def _new_chart(edit: Edit) -> str:
    if drivers.has_drivers(edit.after):
        return f"A new operator can change every pool's driver pod, {_ROLLS}"
    old, new = (side.get("driver.version") for side in (edit.before, edit.after))
    if old and new and old != new:
        return f"The driver goes from {old} to {new}, {_ROLLS}"
    if old and new:
        return f"The driver stays at {new}, but its pods carry the chart's version as a label, {_ROLLS}"
    return f"The driver's pods carry the chart's version as a label, and it may bring a new driver, {_ROLLS}"


def _new_layout(edit: Edit) -> str:
    layout = layouts.layout_of(edit)
    if layout and edit.new is None:
        return f"Nodes on the MIG layout {layout} need another, and a GPU must be idle to be partitioned again."
    nodes = f"Nodes on the MIG layout {layout}" if layout else "Nodes with a MIG layout"
    return f"{nodes} are partitioned again, which needs every GPU pod on them to stop.{layouts.may_reboot(edit.after)}"


_rolls_driver = partial(evicts, when=_has_driver, scope=drivers.DRIVER_NODES, rollout=rollout_of)
_OUTSIDE_DIGEST = (
    "daemonsets.labels daemonsets.annotations daemonsets.tolerations daemonsets.priorityClassName "
    "driver.resources driver.*Probe driver.imagePull* driver.hostNetwork driver.manager.imagePull*"
)

_IN_MPS_DAEMON = (
    "(version) devicePlugin daemonsets hostPaths cdi.nriPluginEnabled mig.strategy operator.runtimeClass "
    "validator.repository validator.image validator.version validator.resources validator.imagePull* validator.toolkit"
)

_IN_A_POOL = f"{drivers.KIND}.*"
_rolls_pool = partial(evicts, scope=drivers.nodes_of, rollout=rollout_of)
_POOL_DRIVERS = (
    harmless(_IN_A_POOL, "This comes or goes with the pools' own drivers.", _comes_with_the_switch),
    evicts(
        _IN_A_POOL,
        "Its nodes go to another NVIDIADriver with no drain, so `up` refuses while they have GPU pods.",
        drivers.is_added_or_removed,
        drivers.nodes_of,
    ),
    unknown(
        f"{_IN_A_POOL}.upgradePolicy.autoUpgrade",
        "Any of its nodes whose driver pod is out of date starts its upgrade at once.",
        turned_on,
    ),
    harmless(f"{_IN_A_POOL}.upgradePolicy", "This paces the pool's later driver upgrades, and starts none."),
    _rolls_pool(_IN_A_POOL, f"This pool's driver changes, {_ROLLS}"),
    harmless("driver gds gdrcopy", "Each pool's driver is judged by itself.", _is_left_to_pools),
    _rolls_driver(
        "driver.nvidiaDriverCRD",
        f"Each pool gets a driver pod of its own, even at the same version, {_ROLLS}",
        when=lambda edit: _has_driver(edit) and drivers.has_drivers(edit.after) and _comes_with_the_switch(edit),
    ),
)

_DRIVER = (
    harmless(
        "driver gds gdrcopy dcgm dcgmExporter devicePlugin gfd migManager nodeStatusExporter toolkit sandboxWorkloads",
        "This part of the operator is off, so the value is not used.",
        _is_off,
    ),
    evicts("driver.enabled", "The nodes change drivers, which no GPU pod outlives.", scope=Scope()),
    unknown(
        "driver.upgradePolicy.autoUpgrade",
        "Any node whose driver pod is out of date starts its upgrade at once, and a preview cannot tell if one is.",
        lambda edit: _has_driver(edit) and turned_on(edit),
    ),
    harmless("driver.upgradePolicy", "This paces later driver upgrades, and starts none."),
    harmless("daemonsets.updateStrategy daemonsets.rollingUpdate", "This paces later restarts of operands."),
    restarts("hostPaths.kubeletRootDir", "The operands that mount the kubelet's folder restart."),
    _rolls_driver(
        "driver.usePrecompiled driver.nvidiaDriverCRD.enabled",
        "The operator deletes the driver's DaemonSet and makes another, so every GPU pod loses its driver.",
        when=_deletes_driver,
        rollout=_all_at_once,
    ),
    unknown(
        "(version)",
        "The driver's pod is replaced on every node. That evicts nothing if this patch release keeps its config "
        "digest, which a preview cannot show.",
        _is_patch_release,
        drivers.DRIVER_NODES,
        rollout_of,
    ),
    _rolls_driver("(version)", _new_chart),
    _rolls_driver("driver.version driver.image driver.repository", f"The driver's image changes, {_ROLLS}"),
    # The controller then skips its eviction, but whether GPU work survives is up to the driver's image.
    _rolls_driver(
        _OUTSIDE_DIGEST,
        "The driver's pod is replaced on every node. This alone keeps its config digest, so the operator tries "
        "that without evicting, but GPU work only survives if the driver's image can reuse the loaded modules.",
        when=lambda edit: _keeps_digest(edit) and _rolls_one_driver(edit),
    ),
    _rolls_driver("gds gdrcopy", f"This runs inside the driver's pod, {_ROLLS}"),
    _rolls_driver("driver", f"The driver's pod changes, {_ROLLS}"),
    _rolls_driver("daemonsets", f"{_IN_EVERY_POD} {_ROLLS}", when=_rolls_one_driver),
    _rolls_driver("hostPaths", f"{_IN_EVERY_POD} {_ROLLS}"),
    _rolls_driver(
        "validator.imagePullSecrets",
        f"Before v26.3 the driver's pod gets these secrets too, {_ROLLS}",
        when=lambda edit: _has_driver(edit) and not _will_have(edit, Feature.SEPARATE_DRIVER_PULL_SECRETS),
    ),
    harmless("driver gds gdrcopy", "The operator runs no driver here, before or after this change."),
)

_ALLOCATION = (
    evicts(
        "devicePlugin.enabled clusterPolicy gpuCluster",
        "GPUs get another allocator, which knows nothing of the pods that hold them, so those must be recreated.",
        scope=Scope(),
    ),
    evicts("sandboxWorkloads", "This moves GPUs between containers and virtual machines.", scope=Scope()),
    evicts(
        _IN_MPS_DAEMON,
        "The MPS control daemon restarts with the device plugin, which breaks the pods that share a GPU through it.",
        lambda edit: layouts.mps_configs(edit.before),
        _mps_nodes,
    ),
    restarts("devicePlugin.config", "The device plugin reloads how GPUs are shared; running pods keep theirs."),
    restarts("devicePlugin", "The device plugin restarts; running pods keep their GPUs."),
)

_MIG = (
    harmless("migManager.config.data", "This partitions no GPU.", layouts.partitions_nothing),
    evicts("migManager.config.data", _new_layout, scope=layouts.nodes_on_layout),
    evicts(
        "migManager.config.name",
        "The MIG layouts come from another ConfigMap, and nodes are partitioned again wherever it differs.",
        layouts.mig_file_is_elsewhere,
        layouts.partitioned_nodes,
    ),
    evicts(
        "migManager.config.default",
        "Nodes that name no MIG layout get this one, in place of any partitions that they have.",
        turned_on,
        Scope(label=MIG_LABEL, among=("",)),
    ),
    evicts(
        "migManager.enabled",
        "The MIG manager starts, and partitions each node as its label says.",
        turned_on,
        layouts.partitioned_nodes,
    ),
    restarts("migManager", "The MIG manager restarts, and leaves alone the nodes that have their layout."),
    evicts(
        "mig.strategy",
        "MIG devices are offered under other resource names, so the pods that use them must be recreated.",
        _partitions,
        layouts.partitioned_nodes,
    ),
    restarts("mig.strategy", "The device plugin and GPU feature discovery restart."),
)

_OPERANDS = (
    harmless(
        "cdi.default operator.defaultRuntime",
        "The operator no longer reads this.",
        lambda edit: _will_have(edit, Feature.CDI_BY_DEFAULT),
    ),
    harmless("operator.defaultRuntime", "The operator finds the container runtime by itself."),
    unknown(
        "toolkit.enabled",
        "The toolkit leaves the container runtime, and GPU pods then only start on nodes that have their own.",
        turned_off,
    ),
    unknown(
        "cdi.nriPluginEnabled",
        "The operator deletes the RuntimeClass nvidia, and new pods that name it are refused.",
        turned_on,
    ),
    restarts(
        "toolkit cdi",
        "The toolkit reloads containerd, which restarts RKE2 or k3s on each GPU node; containers carry on.",
        _embeds_containerd,
    ),
    restarts("toolkit cdi", "The toolkit restarts and has the container runtime reload; running containers carry on."),
    restarts("(version)", "The operator and its operands restart; the driver is not theirs, and stays loaded."),
    restarts("daemonsets hostPaths validator", "The operands restart; the driver stays loaded."),
    harmless("dcgmExporter.serviceMonitor dcgmExporter.service", "This changes how GPU metrics are scraped."),
    restarts("dcgmExporter dcgm nodeStatusExporter", "A metrics exporter restarts, which leaves a short gap."),
    restarts("gfd", "GPU feature discovery restarts; running pods are not placed again."),
    evicts(
        "nfd.enabled node-feature-discovery.worker.enable",
        "Unless another Node Feature Discovery labels the nodes, the operator takes its operands and driver off them.",
        turned_off,
        Scope(),
    ),
    unknown(
        "node-feature-discovery.worker.config node-feature-discovery.worker.nodeSelector "
        "node-feature-discovery.worker.affinity node-feature-discovery.master.config",
        "This decides which nodes are labelled as having GPUs, and a node that loses the label loses its operands.",
    ),
    unknown(
        "node-feature-discovery.nameOverride node-feature-discovery.fullnameOverride "
        "node-feature-discovery.namespaceOverride node-feature-discovery.worker.tolerations",
        "NFD's workers are deleted, and a node that loses its labels meanwhile loses its operands.",
        lambda edit: edit.path[-1] != "tolerations" or _drops_some(edit),
    ),
    restarts("nfd node-feature-discovery", "Node Feature Discovery restarts; the nodes keep their labels."),
    harmless(
        "*Manager.repository *Manager.imagePullSecrets *Manager.driverManager draDriver.repository "
        "draDriver.imagePullSecrets *andboxDevicePlugin.repository *andboxDevicePlugin.imagePullSecrets",
        "This operand only runs with virtual machines or a GPUCluster, which are off.",
        lambda edit: not edit.after.get("sandboxWorkloads.enabled") and not edit.after.get("gpuCluster.deployCR"),
    ),
    unknown("operator.runtimeClass", "Pods that name the old RuntimeClass may no longer start."),
    harmless("operator.upgradeCRD operator.cleanupCRD psa", "No pod changes."),
    unknown("operator.use_ocp_driver_toolkit", "On OpenShift this changes how the driver is built."),
    unknown(
        "operator.version operator.image operator.repository",
        "The operands' manifests are part of the operator's image, so the driver's pod may change with it.",
    ),
    restarts("operator", "The operator's own pod restarts; GPU work does not depend on it."),
)

RULES = (*_POOL_DRIVERS, *_DRIVER, *_ALLOCATION, *_MIG, *_OPERANDS)
