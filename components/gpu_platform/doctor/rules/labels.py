"""What GPU Feature Discovery, the MIG manager and the device plugin have written on the nodes."""

import re
from dataclasses import replace

from gpu_platform.charts.gpu_operator.pools.labels import MIG_LABEL
from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.gpus import MIG_STATE, PCI_LABELS
from gpu_platform.cluster.objects import tag
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.values import dig
from gpu_platform.doctor.causes import MIG_STRATEGY
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import NFD, Node
from gpu_platform.doctor.model.stages import STUCK_AFTER
from gpu_platform.doctor.rules.driver import driver_label
from gpu_platform.doctor.rules.pools import mig_configs

_WITH_DEVICE = re.compile(rf"{NFD}pci-(030[02]_)?10de_\w+\.present")
_RESTART = "`kubectl -n {namespace} delete pod -l app=gpu-feature-discovery --field-selector spec.nodeName=NODE`"

UNLABELLED = warning(
    "gpu-labels-missing",
    "operands",
    f"GPU Feature Discovery runs, but the node has no {PRODUCT_LABEL} label for scheduling rules to match.",
    f"Check that NFD's master and this node's NFD worker run, then restart it with {_RESTART}. "
    "If the worker may not read its file, as under SELinux, put USE_NODE_FEATURE_API=true in "
    "`operator.values.gfd.env`.",
    gives_way_to="operand-sees-no-gpu",
)
STALE = warning(
    "driver-label-stale",
    "operands",
    "the node's driver version label is not that of the driver that runs.",
    f"GPU Feature Discovery caches it. Restart that with {_RESTART}.",
)
MACHINE = warning(
    "mock-machine-label",
    "operands",
    "GPU Feature Discovery labels the machine `kind`, as Mokka's overlay is incomplete.",
    "Set `driver.mode: mock`.",
    "`gfd.env` GFD_MACHINE_TYPE_FILE=/etc/nvml-mock/machine-type.",
)
PCI_FIELDS = Cause(
    "nfd-label-fields",
    "labels",
    "NFD labels the node's NVIDIA card in a form that the operator does not look for, so no operand runs on it.",
    "Set `sources.pci.deviceLabelFields: [vendor]` in the config of NFD's worker.",
    is_outage=True,
)


def pci_fields(case: Case) -> Hits:
    for node in case.nodes.values() if case.policy else ():
        is_passed_over = not node.has_pci_gpu and not node.offers_gpus and roles.VALIDATOR not in node.pods
        if is_passed_over and not node.opted_out and (label := next(filter(_WITH_DEVICE.match, node.labels), None)):
            yield PCI_FIELDS.hit([node.name], f"it has {label}, and not {PCI_LABELS[0]}")


def discovery(case: Case) -> Hits:
    # Output that was trimmed by hand may have lost the label. Our own snapshots, which know the APIs, never have.
    untrimmed = case.snapshot.api_versions is not None or any(PRODUCT_LABEL in node.labels for node in case.gpu_nodes)
    for report in case.reports.values():
        node = report.node
        if report.wait or roles.GFD not in node.pods:
            continue
        labeller = node.pods[roles.GFD][0]
        if roles.MOKKA in node.pods and node.labels.get("nvidia.com/gpu.machine") == "kind":
            yield MACHINE.hit([node.name])
        for driver in node.pods.get(roles.DRIVER, ()):
            running, labelled = tag(driver.image).partition("-")[0], driver_label(node)
            if running != labelled and _differ(running, labelled) and case.age(driver.ready_since) > STUCK_AFTER:
                evidence = f"the label says {labelled}; the driver is {running}"
                yield STALE.hit([node.name], evidence, namespace=labeller.namespace)
        if PRODUCT_LABEL not in node.labels and node.labels and case.age(labeller.ready_since) > STUCK_AFTER:
            hit = UNLABELLED.hit([node.name], namespace=labeller.namespace)
            yield hit if untrimmed else replace(hit, severity="info")


def _differ(running: str, labelled: str) -> bool:
    """An image's tag may give only the branch, or no version at all."""
    pairs = zip(version_numbers(running), version_numbers(labelled), strict=False)
    return running[:3].isdecimal() and len(running) < 12 and any(one != other for one, other in pairs)


def mig_strategy(case: Case) -> Hits:
    setup = case.setup
    if not setup.has(roles.PLUGIN) and (setup.spec or setup.has(roles.DRA_PLUGIN)):
        return
    if case.planned and (case.pools or not setup.spec):
        return  # Pools derive the strategy, and relabel the nodes.
    configs = mig_configs(case, setup.get("migManager.config", {}))
    # An entry that asks for several profiles at once is mixed, whichever GPUs it applies to.
    mixed = {"all-balanced"} | {
        name
        for name, entries in configs.items()
        if isinstance(entries, list) and any(len(dig(entry, "mig-devices") or ()) > 1 for entry in entries)
    }
    for node in case.gpu_nodes:
        layout = node.labels.get(MIG_LABEL, "all-disabled")
        strategy = setup.get("mig.strategy", "single" if case.planned else node.labels.get("nvidia.com/mig.strategy"))
        matters = case.planned or strategy == "none" or not node.offers_gpus
        if matters and _contradicts(node, strategy, layout, mixed):
            hit = MIG_STRATEGY.hit([node.name], f"the strategy is {strategy}, and {MIG_LABEL} is {layout}")
            if (
                strategy == "single"
                and node.labels.get(PRODUCT_LABEL, "").endswith("MIG-INVALID")
                and layout not in mixed
            ):
                summary = (
                    "the node's GPUs do not suit the `single` MIG strategy: "
                    "one has MIG mode on and no instances, or they differ."
                )
                hit = hit.worded(
                    summary,
                    f"Give the node a uniform layout in `pools`, or the label {MIG_LABEL}=all-disabled. "
                    "For unequal slices, use `mig.strategy=mixed`.",
                )
            yield hit.error_if(not case.planned)


def _contradicts(node: Node, strategy: str | None, layout: str, mixed: set[str]) -> bool:
    if node.changing or node.labels.get(MIG_STATE) == "failed":
        return False
    if strategy == "none":
        return MIG_STATE in node.labels and (layout in mixed or layout.removeprefix("all-")[:1].isdecimal())
    return strategy == "single" and (layout in mixed or node.labels.get(PRODUCT_LABEL, "").endswith("MIG-INVALID"))
