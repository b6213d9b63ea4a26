"""NVIDIA's Network Operator, and the policy from which it installs the NIC's driver and the shared RDMA plugin."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gpu_platform.charts.fabric import nodes
from gpu_platform.charts.fabric.settings import FabricSettings, WithFabric
from gpu_platform.core.chart import Chart, Fields, Images, Pods, Role
from gpu_platform.core.impact import (
    CREATED,
    DELETED,
    METADATA,
    Edit,
    Scope,
    destroys,
    evicts,
    harmless,
    restarts,
    unknown,
)
from gpu_platform.core.leaves import without_unset
from gpu_platform.core.parts import Reading
from gpu_platform.core.registry import moved, secret_names
from gpu_platform.core.settings import present
from gpu_platform.core.steps import manifest
from gpu_platform.core.values import Values, dig, merge

NIC_LABEL = "feature.node.kubernetes.io/pci-15b3.present"
"""NFD's label for a Mellanox or NVIDIA NIC."""
POLICY_KEYS = """global ofedDriver rdmaSharedDevicePlugin sriovDevicePlugin ibKubernetes secondaryNetwork nvIpam
    nicFeatureDiscovery docaTelemetryService nicConfigurationOperator spectrumXOperator nodeAffinity tolerations
    deploymentNodeAffinity deploymentTolerations"""
_REPOSITORY = "nvcr.io/nvidia/mellanox"
_NIC_DRIVER = "doca3.4.1-26.04-1.1.0.0-1"
_PLUGIN = "network-operator-v26.4.1"
_NIC_NODES = Scope(having=((NIC_LABEL, "true"),))
_DRAINS = "so each node is drained in turn, of all its pods, and its NIC's driver is loaded again."

NETWORK_OPERATOR = Chart(
    name="network-operator",
    repository="https://helm.ngc.nvidia.com/nvidia",
    version="26.4.1",
    step="fabric",
    namespace="nvidia-network-operator",
    only_one=True,
    images=Images(pull_secrets="imagePullSecrets", bare_names=True, untraceable=("sriovNetworkOperator.enabled",)),
    pods=Pods(
        "rdma-shared-dp|mofed-",
        "(cloud-native|mellanox)/network-operator|k8s-rdma-shared-dev-plugin|doca-driver",
        Role("the Network Operator", "services", image="(cloud-native|mellanox)/network-operator"),
    ),
    impact=(
        destroys(DELETED, "Nothing keeps the NIC's driver and the RDMA plugin up to date any more."),
        evicts(
            "(version) operator.ofedDriver",
            f"If it installs the NIC's driver, that pod changes, {_DRAINS}",
            scope=_NIC_NODES,
        ),
        unknown(
            "sriovNetworkOperator sriov-network-operator maintenanceOperator maintenance-operator-chart "
            "operator.maintenanceOperator nfd.enabled node-feature-discovery",
            "This part of the chart can relabel, drain or reboot nodes.",
        ),
        unknown("nfd.deployNodeFeatureRules", "A node that loses its NIC's label loses the NIC's driver too."),
        restarts("*", "The Network Operator restarts. The NIC's driver and the RDMA plugin keep running."),
    ),
)


def _has_nic_driver(edit: Edit) -> bool:
    return bool(edit.before.get("spec.ofedDriver") or edit.after.get("spec.ofedDriver"))


def _keeps_nic_driver(edit: Edit) -> bool:
    return bool(edit.before.get("spec.ofedDriver") and edit.after.get("spec.ofedDriver"))


def _nodes_of(edit: Edit) -> Scope:
    """Those with a NIC, and with the labels that the policy asks of all its nodes, before and after."""
    path = "spec.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
    sides = (side for side in (edit.before, edit.after) if side.get("spec"))
    terms = [term for side in sides for term in side.get(path) or [{}]]
    shared = set.intersection(*map(_required_labels, terms)) if terms else set()
    return Scope(having=(*_NIC_NODES.having, *sorted(shared)))


def _required_labels(term: Any) -> set[tuple[str, str]]:
    exact = (each for each in dig(term, "matchExpressions") or () if dig(each, "operator") == "In")
    return {(each["key"], each["values"][0]) for each in exact if len(each.get("values") or ()) == 1}


_RELOADS = "The NIC's driver is swapped on every node at once, with no drain, which cuts all traffic over those NICs."
POLICY_IMPACT = (
    evicts(CREATED, _RELOADS, _has_nic_driver, _nodes_of),
    destroys(DELETED, _RELOADS, _has_nic_driver, _nodes_of),
    destroys(DELETED, "Running pods keep their RDMA devices, and no new pod gets one."),
    METADATA,
    evicts("spec.ofedDriver", _RELOADS, lambda edit: not _keeps_nic_driver(edit), _nodes_of),
    evicts(
        "spec.ofedDriver.upgradePolicy.autoUpgrade",
        "Any node whose NIC driver is out of date is drained.",
        lambda edit: edit.new is not False,
        _nodes_of,
    ),
    harmless("spec.ofedDriver.upgradePolicy", "This paces later upgrades of the NIC's driver, and starts none."),
    evicts(
        "spec.ofedDriver spec.nodeAffinity spec.tolerations spec.global",
        f"The pod of the NIC's driver changes, {_DRAINS}",
        _has_nic_driver,
        _nodes_of,
    ),
    restarts(
        "spec.rdmaSharedDevicePlugin spec.nodeAffinity spec.tolerations",
        "The RDMA plugin restarts. Running pods keep their devices, and new ones get what it then offers.",
    ),
)


def operator_values(settings: WithFabric) -> Values:
    values = Values()
    values.set("nfd.enabled", False)  # The GPU Operator's NFD labels these NICs.
    # Another NFD needs the rule. Ours does not, and its CRD may not exist yet.
    values.set("nfd.deployNodeFeatureRules", settings.operands.nfd is False)
    return values


def policy(settings: WithFabric) -> dict[str, Any]:
    """The operator ignores a policy of any other name."""
    fabric = present(settings.fabric)
    spec = merge({} if fabric.own_spec else _spec(settings, fabric), fabric.spec)
    spec = {key: section for key, section in spec.items() if section is not None}
    return manifest("mellanox.com/v1alpha1", "NicClusterPolicy", "nic-cluster-policy", None, spec=spec)


def _spec(settings: WithFabric, fabric: FabricSettings) -> dict[str, Any]:
    def image(name: str, version: str) -> dict[str, Any]:
        pull_secrets = secret_names(settings.images, "fabric") or None
        repository = moved(_REPOSITORY, settings.images.registry)
        return without_unset(repository=repository, image=name, version=version, imagePullSecrets=pull_secrets)

    terms = [
        {"matchExpressions": [{"key": key, "operator": "In", "values": [labels[key]]} for key in sorted(labels)]}
        for labels in nodes.selectors(settings)
    ]
    spec = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}},
        "tolerations": nodes.tolerations(settings),
        "rdmaSharedDevicePlugin": image("k8s-rdma-shared-dev-plugin", _PLUGIN) | {"config": _plugin_config(fabric)},
    }
    if fabric.nic_driver == "container":
        # Training pods have an emptyDir for shared memory, which would stop every drain.
        drain = {"enable": True, "force": True, "deleteEmptyDir": True, "timeoutSeconds": 300}
        upgrades = {"upgradePolicy": {"autoUpgrade": True, "maxParallelUpgrades": 1, "drain": drain}}
        spec["ofedDriver"] = image("doca-driver", fabric.nic_driver_version or _NIC_DRIVER) | upgrades
    return spec


def _plugin_config(fabric: FabricSettings) -> str:
    """It selects by vendor and link, as a list of device ids would miss each new card."""
    prefix, _, name = fabric.resource.partition("/")
    link = "infiniband" if fabric.kind == "infiniband" else "ether"
    selectors = without_unset(vendors=["15b3"], linkTypes=[link], ifNames=list(fabric.interfaces) or None)
    entry = {"resourcePrefix": prefix, "resourceName": name, "rdmaHcaMax": fabric.shares, "selectors": selectors}
    return json.dumps({"configList": [entry]})


def policy_images(settings: WithFabric) -> Iterator[str]:
    """The operator adds each node's OS and architecture to the tag of the NIC's driver."""
    sections = [(key, section) for key, section in policy(settings)["spec"].items() if isinstance(section, dict)]
    sections += [(key, inner) for _, section in sections for key, inner in section.items() if isinstance(inner, dict)]
    for key, section in sections:
        if {"repository", "image", "version"} <= section.keys():
            name, version = f"{section['repository']}/{section['image']}", str(section["version"])
            suffix = "-{os}-{arch}" if key == "ofedDriver" else ""
            yield f"{name}@{version}" if version.startswith("sha256:") else f"{name}:{version}{suffix}"


def read_policy(name: str, spec: Fields) -> Reading:
    """A live policy is kept whole, as any change to it may drain the nodes."""
    shared = _first_entry(spec, "rdmaSharedDevicePlugin", "configList")
    entry = shared or _first_entry(spec, "sriovDevicePlugin", "resourceList")
    section: dict[str, Any] = {"ownSpec": True, "spec": dict(spec)}
    if "ofedDriver" in spec:
        section["nicDriver"] = "container"
    if "ether" in (dig(entry, "selectors.linkTypes") or ()):
        section["kind"] = "roce"
    if resource := entry.get("resourceName"):
        section["resourceName"] = f"{entry.get('resourcePrefix') or ('rdma' if shared else 'intel.com')}/{resource}"
    return "fabric-policy", ("fabric",), section


def _first_entry(spec: Fields, plugin: str, key: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError, LookupError):
        return dict(json.loads(spec[plugin]["config"])[key][0])
    return {}
