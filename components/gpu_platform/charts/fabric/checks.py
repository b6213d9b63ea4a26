"""What a fabric cannot work with."""

from collections.abc import Iterator

from gpu_platform.charts.fabric.network_operator import NETWORK_OPERATOR, POLICY_KEYS
from gpu_platform.charts.fabric.nodes import fabric_pools
from gpu_platform.charts.fabric.settings import FabricSettings, WithFabric
from gpu_platform.charts.gpu_operator.common import unknown_pool
from gpu_platform.core.findings import Finding, conflict, did_you_mean, error, warning
from gpu_platform.core.parts import Releases
from gpu_platform.core.settings import present
from gpu_platform.core.validation import required
from gpu_platform.core.values import dig

_OF_THE_POLICY = ("nic_driver_version", "interfaces", "shares")
_OF_RDMA = ("nic_driver", "gpu_direct", "resource_name", "spec", "own_spec", *_OF_THE_POLICY)
_PLACES = {"gke": "on Google Cloud", "aks": "on Azure", "kind": "in containers"}


def check_fabric(settings: WithFabric, _: Releases) -> Iterator[Finding]:
    fabric = present(settings.fabric)
    for place, name in enumerate(fabric.pools):
        if name not in settings.pools:
            yield unknown_pool(f"fabric.pools[{place}]", name, settings)
    if fabric.kind is None:
        yield required("fabric.kind", "It is `efa`, `infiniband` or `roce`.")
    elif fabric.is_rdma:
        yield from _rdma(settings, fabric)
        yield from _gpu_direct(settings, fabric)
    else:
        yield from _efa(settings, fabric)


def _unused(fabric: FabricSettings, names: tuple[str, ...], when: str) -> Iterator[Finding]:
    for name in sorted(fabric.model_fields_set.intersection(names)):
        yield warning("setting-unused", f"fabric.{fabric.key_of(name)}", f"this has no effect {when}.", "Remove it.")


def _efa(settings: WithFabric, fabric: FabricSettings) -> Iterator[Finding]:
    yield from _unused(fabric, _OF_RDMA, "with EFA")
    if place := _PLACES.get(settings.distribution):
        cause = f"EFA exists only on AWS, and {settings.distribution} nodes run {place}."
        yield conflict("fabric.kind", cause, "Name the fabric that the nodes have, or remove it.", "distribution")
    elif settings.distribution != "eks" and not fabric.on_ec2:
        cause = f"EFA exists only on AWS, and `distribution` is {settings.distribution}."
        fix = "Set `distribution: eks`. For a cluster of your own on EC2, set `fabric.onEc2: true`."
        yield conflict("fabric.kind", cause, fix, "distribution")
    if dig(settings.operator.values, "driver.rdma.enabled") is True:
        cause = "this loads nvidia-peermem, which needs an NVIDIA NIC. EFA does not use it."
        yield conflict("operator.values.driver.rdma.enabled", cause, "Remove it.", "fabric.kind")
    if dig(settings.operator.values, "gds.enabled") is True:
        cause = "with GDS the device plugin gives each GPU pod all EFA devices, whether or not it asks for them."
        yield warning("setting-conflict", "operator.values.gds.enabled", cause, "Run one job on a node at a time.")


def _rdma(settings: WithFabric, fabric: FabricSettings) -> Iterator[Finding]:
    yield from _unused(fabric, ("on_ec2",), f"with {fabric.kind}")
    if fabric.own_spec:
        yield from _unused(fabric, _OF_THE_POLICY, "with `fabric.ownSpec`")
    elif fabric.nic_driver == "preinstalled":
        yield from _unused(fabric, ("nic_driver_version",), "with `fabric.nicDriver: preinstalled`")
    if settings.distribution == "eks":
        yield conflict("fabric.kind", f"AWS has no {fabric.kind} NICs.", "Use `efa`.", "distribution")
    elif fabric.nic_driver == "container" and settings.distribution in ("gke", "kind"):
        cause = f"the Network Operator cannot load a driver on {settings.distribution} nodes."
        yield conflict("fabric.nicDriver", cause, "Set `fabric.nicDriver: preinstalled`.", "distribution")
    if dig(fabric.values, "nfd.enabled") is True and settings.operands.nfd is not False:
        cause = "the GPU Operator runs Node Feature Discovery too, and two of them undo each other's labels."
        yield conflict("fabric.values.nfd.enabled", cause, "Remove it, or set `operands.nfd: false`.", "operands.nfd")
    for key in sorted(
        fabric.spec.keys() - POLICY_KEYS.split() if fabric.version in (None, NETWORK_OPERATOR.version) else ()
    ):
        fix = did_you_mean(key, POLICY_KEYS.split(), "Remove it.")
        yield error("setting-unknown", f"fabric.spec.{key}", "a NicClusterPolicy has no such field.", fix)
    has_driver = bool(fabric.spec.get("ofedDriver", not fabric.own_spec and fabric.nic_driver == "container"))
    if has_driver != (fabric.nic_driver == "container"):
        cause = f"the policy installs {'a' if has_driver else 'no'} NIC driver, which contradicts `fabric.nicDriver`."
        fix = f"Set `fabric.nicDriver: {'container' if has_driver else 'preinstalled'}`."
        yield error("values-clash", "fabric.spec.ofedDriver", cause, fix, "fabric.nicDriver")


def _gpu_direct(settings: WithFabric, fabric: FabricSettings) -> Iterator[Finding]:
    drivers = [offer.driver for offer in fabric_pools(settings)] or list(map(settings.driver_of, settings.groups))
    installed = [driver for driver in drivers if driver.mode == "container"]
    if fabric.gpu_direct == "peermem" and not installed:
        cause = "only the operator's driver container loads nvidia-peermem, and these nodes have their own driver."
        yield warning("setting-unused", "fabric.gpuDirect", cause, "Remove it, and load the module in the node image.")
    if fabric.gpu_direct == "dma-buf" and any(driver.kernel_module_type == "proprietary" for driver in installed):
        cause = "DMA-BUF needs the open kernel modules, so all traffic would pass through the host's memory."
        fix = "Set `driver.kernelModuleType: open`, or `fabric.gpuDirect: peermem`."
        yield conflict("fabric.gpuDirect", cause, fix, "driver.kernelModuleType")
