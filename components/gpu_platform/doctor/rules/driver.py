"""The driver mode against what the nodes are."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpu_platform.charts.gpu_operator.driver_support import is_unpublished, unsuited
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.gpus import operator_of
from gpu_platform.cluster.objects import Object, grouped, helm_owner, name_of, namespace_of, title
from gpu_platform.core.distributions import GKE_DRIVER_ROOT
from gpu_platform.core.phrases import some
from gpu_platform.doctor.causes import DRIVER_IMAGE, DRIVER_MISSING, MODULE_TYPE, PRECOMPILED_IMAGE
from gpu_platform.doctor.hits import Cause, Hit, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.nodes import NFD, Node

_HAS_IMAGES = re.compile(r"ubuntu ?2[246]\.04|red hat|rhel|rhcos|rocky", re.I)
_HAS_NO_IMAGES = re.compile(
    r"amazon|amzn|debian|buildroot|azure ?linux|mariner|nixos|arch|ubuntu ?(\d[13579]|\d\d\.10)", re.I
)
_MODEL_LABELS = (PRODUCT_LABEL, "nvidia.com/gpu.family", "cloud.google.com/gke-accelerator")

HOST_DRIVER = warning(
    "host-driver-present",
    "driver",
    "the node image already has an NVIDIA driver, so the operator's own, and any version pinned for it, is not used.",
    "Set `driver.mode: preinstalled`, or use a node image with no driver (on AKS, `--gpu-driver none`).",
    "`driver.enabled=false`; if the image has the toolkit too, `toolkit.enabled=false`, "
    "and on AKS `operator.runtimeClass=nvidia-container-runtime`.",
)
_BESIDE_OTHERS = (
    "Put these nodes in a pool with `driver: {mode: preinstalled}`, or give them an image with no driver. "
    "Leave `driver.mode` as it is: the other nodes get their driver from the operator."
)
_ON_GKE = (
    "Set `distribution: gke`. Make the node pool with gpu-driver-version=disabled and the label "
    "gke-no-default-nvidia-gpu-device-plugin=true, and apply Google's nvidia-driver-installer DaemonSet."
)
NO_INSTALLER = warning(
    "gke-driver-installer",
    "driver",
    "without GKE's own device plugin, only Google's installer gives these nodes a driver, and it is not there.",
    "Make the node pool with gpu-driver-version=disabled, and apply Google's nvidia-driver-installer DaemonSet.",
)
DRIVER_REMOVED = Cause(
    "driver-would-be-removed",
    "driver",
    "the operator gives these nodes their driver, and these settings would take it away.",
    "Keep `driver.mode: container`, under which a node with a driver of its own already uses that. "
    "Change the mode once every GPU node's image has one.",
)
NEW_TAG = warning(
    "driver-tag-changes",
    "driver",
    "from v26.7 the operator pulls a driver tag without RHEL's minor version, and older drivers have no such tag.",
    "Check that the registry has {version} with a tag like -rhel9, or remove `driver.version`.",
)
MIXED_SYSTEMS = warning(
    "mixed-node-systems",
    "driver",
    "the GPU nodes run different operating systems, but one driver image serves them all.",
    "Give the GPU nodes one OS, or put the driver in the images of those that differ.",
    "`driver.nvidiaDriverCRD.enabled=true` gives each OS its own image.",
)
MOCK_ON_REAL = Cause(
    "mock-on-real-gpus",
    "labels",
    "Mokka would overwrite the driver files and CDI specs of real GPUs.",
    "Use `driver.mode: container` or `preinstalled` on this cluster.",
    "uninstall nvml-mock.",
)
SECOND_MOCK = Cause(
    "mock-twice",
    "labels",
    "more than one Mokka release writes to the same files on each node.",
    "Uninstall the other release, or manage it here by setting `mokka.releaseName` and `mokka.namespace` to its own.",
)
MOCK_OVERLAY = Cause(
    "mock-overlay",
    "labels",
    "Mokka plays the driver, but the operator also tries to install {parts}, so the device plugin finds no GPUs.",
    "Set `driver.mode: mock`.",
    "`driver.enabled=false` and `toolkit.enabled=false`.",
)


def _system(node: Node) -> str:
    release = (node.labels.get(f"{NFD}system-os_release.{key}", "") for key in ("ID", "VERSION_ID"))
    return node.info("osImage") or " ".join(release).strip()


def _is_sealed(node: Node) -> bool:
    """No driver container can work on these systems, whoever built it."""
    return bool(re.search("container-optimized|^cos|bottlerocket|talos", _system(node), re.I))


def _has_host_driver(case: Case, node: Node) -> bool:
    if node.labels.get(roles.DRIVER.label) == "pre-installed":
        return True
    # GPUs that work although no driver pod exists can only be using the host's.
    unmanaged = not case.running.has(roles.DRIVER) and (case.policy or roles.DRIVER.label not in node.labels)
    return bool(unmanaged) and node.offers_gpus and not case.running.has(roles.MOKKA)


def _version(case: Case, driver: Object) -> object:
    defaults = case.plan.settings.operator_version.defaults if case.plan and case.planned else None
    return driver.get("version") or (defaults and defaults.driver)


def gets_operators_driver(case: Case, node: Node) -> bool:
    """As the cluster runs now."""
    return node.labels.get(roles.DRIVER.label) == "true" and case.running_driver(node) is not None


def _by_driver(case: Case, nodes: Iterable[Node]) -> Iterator[tuple[Object, list[Node]]]:
    """Each driver that the operator is to install on some of these nodes, with those."""
    open_to_one = (node for node in nodes if node.labels.get(roles.DRIVER.label) not in ("pre-installed", "false"))
    served = ((driver, node) for node in open_to_one if (driver := case.driver_for(node)) is not None)
    for alike in grouped(served, lambda pair: id(pair[0]) if pair[0] else 0).values():
        yield alike[0][0], [node for _, node in alike]


def with_safe_fix(case: Case, hit: Hit) -> Hit:
    """The usual fix of these causes would break other nodes, or be refused."""
    nodes = [case.nodes[name] for name in hit.subjects if name in case.nodes]
    if hit.cause is DRIVER_MISSING and any(node.distribution == "gke" and _is_sealed(node) for node in nodes):
        return replace(hit, fix=_ON_GKE)
    if hit.cause is HOST_DRIVER and case.running.has(roles.DRIVER):
        others = (node for node in case.gpu_nodes if node not in nodes and gets_operators_driver(case, node))
        if any(node.offers_gpus for node in others):
            return replace(hit, fix=_BESIDE_OTHERS)
    return hit


def node_system(case: Case) -> Hits:
    """The operator adds the node's OS to the driver image's tag."""
    if not case.setup.has(roles.DRIVER):
        return
    # Where a driver pod exists, it tells more than a prediction can.
    unproven = (
        node
        for node in case.at_risk("driver")
        if _system(node) and not any(pod.ready or not case.planned for pod in node.pods.get(roles.DRIVER, ()))
    )
    for driver, nodes in _by_driver(case, unproven):
        yield from _without_image(case, driver, nodes)


def _without_image(case: Case, driver: Object, nodes: list[Node]) -> Hits:
    image = f"{driver.get('repository') or 'nvcr.io/nvidia'}/{driver.get('image') or 'driver'}"
    own_build = image != "nvcr.io/nvidia/driver" or "sha256:" in str(driver.get("version"))
    dropped = {node for node in nodes if not own_build and is_unpublished(_system(node), _version(case, driver))}
    known = {node for node in nodes if own_build or _HAS_IMAGES.search(_system(node))} - dropped
    odd = [node for node in nodes if _is_sealed(node) or node not in known]
    lost = [node for node in odd if _is_sealed(node) or node in dropped or _HAS_NO_IMAGES.search(_system(node))]
    if odd:
        evidence = f"the nodes run {some(map(_system, odd))}"
        hit = DRIVER_IMAGE.hit((node.name for node in odd), evidence)
        yield hit.error_if(bool(lost) and case.cannot_spare(lost))
    elif driver.get("usePrecompiled") and not own_build:
        kernels = {node.name: node.info("kernelVersion") for node in nodes}
        rare = {name: k for name, k in kernels.items() if k and not re.search("-(generic|aws|azure|nvidia|oracle)", k)}
        if rare:
            yield PRECOMPILED_IMAGE.hit(rare, f"no images are known for kernel {some(rare.values())}").error_if(False)


def mixed_systems(case: Case) -> Hits:
    if case.setup.has(roles.DRIVER) and not case.setup.get("driver.useNvidiaDriverCRD"):
        served = [node for node in case.gpu_nodes if roles.DRIVER in node.pods]
        systems = {re.sub(r"(\d+\.\d+)\.\d+", r"\1", system) for system in set(map(_system, served))} - {""}
        stuck = [report.node.name for report in case.stuck if report.stage == "driver" and report.overdue]
        if len(systems) > 1 and stuck:
            yield MIXED_SYSTEMS.hit(stuck, some(sorted(systems)))


def host_driver(case: Case) -> Hits:
    setup = case.setup
    if setup.has(roles.DRIVER):
        # NVIDIADrivers are meant to live beside nodes with their own.
        nodes = [node for node in case.gpu_nodes if _has_host_driver(case, node) and case.driver_for(node) is not None]
        if nodes and not case.has_driver_objects:
            versions = some(filter(None, map(driver_label, nodes)))
            running = f"driver {versions}" if versions else "a driver of their own"
            evidence = f"the nodes run {running}; the operator's is {setup.get('driver.version', 'its default')}"
            yield with_safe_fix(case, HOST_DRIVER.hit((node.name for node in nodes), evidence))
    elif setup.spec and not setup.has(roles.MOKKA) and setup.get("hostPaths.driverInstallDir") != GKE_DRIVER_ROOT:
        nodes = [node for node in case.at_risk("driver") if node.distribution == "gke" and _is_sealed(node)]
        if nodes:
            evidence = f"GKE keeps its driver in {GKE_DRIVER_ROOT}; `distribution: gke` looks there"
            hit = with_safe_fix(case, DRIVER_MISSING.hit((node.name for node in nodes), evidence))
            yield hit.error_if(case.cannot_spare(nodes))


def planned_driver(case: PlannedCase) -> Hits:
    """What the plan would do to each node's driver."""
    if not case.setup.spec:
        return
    served = (node for node in case.gpu_nodes if case.policy and gets_operators_driver(case, node) and node.offers_gpus)
    if losing := [node.name for node in served if case.driver_for(node) is None]:
        yield DRIVER_REMOVED.hit(losing)
    if case.setup.has(roles.DRIVER):
        for driver, nodes in _by_driver(case, case.gpu_nodes):
            yield from _unsuited(case, driver, nodes)
        yield from _new_tag(case)
        return
    bare = [node.name for node in case.gpu_nodes if node.distribution == "gke" and not node.offers_gpus]
    if bare and not case.setup.has(roles.MOKKA) and roles.INSTALLER not in case.workloads:
        yield NO_INSTALLER.hit(bare)


def _unsuited(case: PlannedCase, driver: Object, served: list[Node]) -> Hits:
    def fault(node: Node) -> tuple[str, str] | None:
        names = filter(None, map(node.labels.get, _MODEL_LABELS))
        found = (unsuited(name, _version(case, driver), driver.get("kernelModuleType")) for name in names)
        return next(filter(None, found), None)

    for why, nodes in grouped(served, fault).items():
        if why:
            hit = replace(MODULE_TYPE.hit((node.name for node in nodes), why[0]), fix=why[1])
            yield hit.error_if(any(node.offers_gpus for node in nodes) or case.cannot_spare(nodes))


def _new_tag(case: PlannedCase) -> Hits:
    old, new = operator_of(case.policy or {}), case.plan.settings.operator_version
    crosses = old.is_release and not old.has(Feature.MAJOR_ONLY_DRIVER_TAG) and new.has(Feature.MAJOR_ONLY_DRIVER_TAG)
    nodes = [
        node.name
        for node in case.gpu_nodes
        if re.search(r"(red hat enterprise linux|rhel) [89]\.", _system(node), re.I)
    ]
    if crosses and nodes and (pinned := case.setup.get("driver.version")):
        yield NEW_TAG.hit(nodes, version=pinned)


def driver_label(node: Node) -> str:
    """The driver version that GPU Feature Discovery last wrote on a node."""
    parts = (node.labels.get(f"nvidia.com/cuda.driver.{part}") for part in ("major", "minor", "rev"))
    return node.labels.get("nvidia.com/cuda.driver-version.full") or ".".join(map(str, filter(None, parts)))


def mokka(case: Case) -> Hits:
    if not case.setup.has(roles.MOKKA):
        return
    if len(mocks := case.workloads.get(roles.MOKKA, ())) > 1:
        yield SECOND_MOCK.hit(title(mock.raw) for mock in mocks)
    # Mokka makes its own nodes look real, so only the cloud can unmask those.
    if real := [node.name for node in case.gpu_nodes if node.is_gpu_machine and roles.MOKKA in node.pods]:
        yield MOCK_ON_REAL.hit(real)
    parts = [role.title for role in (roles.DRIVER, roles.TOOLKIT) if case.setup.has(role)]
    if parts and (nodes := case.at_risk("gpus")):
        yield MOCK_OVERLAY.hit((node.name for node in nodes), parts=" and ".join(parts))


def planned_mokka(case: PlannedCase) -> Hits:
    if not (ours := case.plan.releases.get("mokka")):
        return
    mocks = [workload.raw for workload in case.workloads.get(roles.MOKKA, ())]
    owners = ((mock, helm_owner(mock) or (namespace_of(mock), name_of(mock))) for mock in mocks)
    if others := [mock for mock, owner in owners if owner != (ours.namespace, ours.name)]:
        yield SECOND_MOCK.hit(map(title, others))
    if real := [node.name for node in case.gpu_nodes if node.is_gpu_machine or (not mocks and _looks_real(node))]:
        yield MOCK_ON_REAL.hit(real)


def _looks_real(node: Node) -> bool:
    """On kind, an earlier Mokka may have left its labels behind."""
    return node.offers_gpus or (node.has_pci_gpu and node.distribution != "kind")
