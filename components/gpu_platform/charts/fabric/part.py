"""The fabric: one of two charts, by its kind."""

import re
from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.fabric import efa, network_operator
from gpu_platform.charts.fabric.checks import check_fabric
from gpu_platform.charts.fabric.efa import EFA_PLUGIN
from gpu_platform.charts.fabric.network_operator import NETWORK_OPERATOR
from gpu_platform.charts.fabric.settings import FabricSettings, WithFabric
from gpu_platform.charts.gpu_operator import common
from gpu_platform.charts.monitoring.alerts import Alert, rule_step
from gpu_platform.core.fields import seconds
from gpu_platform.core.parts import Declared, Live, Objects, Part, Releases, release
from gpu_platform.core.registry import moved
from gpu_platform.core.settings import present
from gpu_platform.core.steps import FabricReady, Manifest, Step
from gpu_platform.core.values import dig

PYTORCH = "nvcr.io/nvidia/pytorch:25.06-py3"
PYTORCH_WITH_EFA = "public.ecr.aws/deep-learning-containers/pytorch-training:2.8.0-gpu-py312-cu129-ubuntu22.04-ec2-v1.0"


def nccl_image(settings: WithFabric | None, *, for_efa: bool = False) -> str:
    """What `verify --nccl` runs. The stack's own image is used as it is written."""
    fabric = settings.fabric if settings else None
    if fabric and fabric.test_image:
        return fabric.test_image
    published = PYTORCH_WITH_EFA if for_efa or (fabric and not fabric.is_rdma) else PYTORCH
    return moved(published, settings.images.registry if settings else None)


def _steps(settings: WithFabric) -> Iterator[Step]:
    """Nothing here but the gate waits for GPUs, as with peermem the GPU driver waits for the NIC's."""
    fabric = present(settings.fabric)
    chart = NETWORK_OPERATOR if fabric.is_rdma else EFA_PLUGIN
    values = network_operator.operator_values(settings) if fabric.is_rdma else efa.efa_values(settings)
    step = release(chart, values, fabric, after=("fabric-namespace", "fabric-quota"))
    if step.namespace != "kube-system":
        yield from common.namespace_steps("fabric", step.namespace, settings)
    yield step
    if fabric.is_rdma:
        yield Manifest("fabric-policy", network_operator.policy(settings), after=("fabric",))
    yield from rule_step(settings, "fabric-alerts", _alerts(fabric, step.namespace))
    if settings.readiness.enabled:
        after = ("fabric", "fabric-policy", *common.GPUS_READY)
        yield FabricReady("fabric-ready", timeout=seconds(settings.readiness.timeout), after=after)


def _alerts(fabric: FabricSettings, namespace: str) -> list[Alert]:
    """From kube-state-metrics, which writes a resource's name with underscores."""
    resource = f'{{resource="{re.sub(r"[^A-Za-z0-9]", "_", fabric.resource)}"}}'
    allocatable, capacity = (f"max by (node) (kube_node_status_{key}{resource})" for key in ("allocatable", "capacity"))
    plugins = f'kube_pod_info{{namespace="{namespace}",created_by_name=~".*(efa|rdma-shared|sriov-device).*"}}'
    return [
        Alert(
            "warning",
            "FabricDevicesMissing",
            f"max by (node) ({plugins}) unless on (node) {allocatable} > 0",
            f"{{{{ $labels.node }}}} offers no {fabric.resource}, so it cannot train with other nodes.",
            "Run `gpu-platform doctor` for the cause.",
            lasting="15m",
        ),
        Alert(
            "warning",
            "FabricDevicesUnhealthy",
            f"{capacity} - ({allocatable} > 0) > 0",
            f"{{{{ $labels.node }}}} has lost {{{{ $value }}}} of its {fabric.resource} devices.",
            "Check the node's links and `dmesg`, then run `gpu-platform verify --nccl`.",
            lasting="15m",
        ),
    ]


def _outputs(settings: WithFabric, _: Releases) -> dict[str, Any]:
    fabric = present(settings.fabric)
    return {
        "fabric": {
            "kind": fabric.kind,
            "pools": sorted(fabric.pools),
            "resourceName": fabric.resource,
            "request": f"{fabric.resource}: {1 if fabric.is_rdma else 'all that the node has'}",
            "capabilities": ["IPC_LOCK"],
            "hostNetwork": fabric.kind == "roce",
        }
    }


def _images(settings: WithFabric) -> Iterator[str]:
    yield nccl_image(settings)
    if present(settings.fabric).is_rdma:
        yield from network_operator.policy_images(settings)


def _adopt(live: Live) -> dict[str, Any]:
    if "fabric" not in live.releases:
        return {}
    if live.releases["fabric"].chart == EFA_PLUGIN.name:
        return {"fabric": {"kind": "efa", **({} if live.distribution == "eks" else {"onEc2": True})}}
    operator = live.releases.get("operator")
    peermem = {"gpuDirect": "peermem"} if operator and dig(operator.values, "driver.rdma.enabled") else {}
    return {"fabric": {"kind": "infiniband", "nicDriver": "preinstalled", **peermem}}  # Until its policy says more.


PART = Part(
    name="fabric",
    settings=WithFabric,
    charts=(EFA_PLUGIN, NETWORK_OPERATOR),
    wanted=lambda settings: bool(settings.fabric),
    implies={"fabric": {}},
    steps=_steps,
    step_ids="fabric fabric-namespace fabric-quota fabric-policy fabric-alerts fabric-ready",
    check=check_fabric,
    outputs=_outputs,
    declares=(
        Declared("fabric", "map", "What a pod needs to use the fabric: `resourceName`, `capabilities`, `hostNetwork`."),
    ),
    images=_images,
    preflight_kinds=("Node", "DaemonSet", "Deployment", "DeviceClass"),
    object_impact={"NicClusterPolicy": network_operator.POLICY_IMPACT},
    adopt=_adopt,
    adopt_objects=Objects("NicClusterPolicy", "fabric", network_operator.read_policy),
)
