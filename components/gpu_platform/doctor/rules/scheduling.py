"""Taints and node labels that keep a DaemonSet's pod off a GPU node."""

from dataclasses import replace

from gpu_platform.charts.gpu_operator.common import GPU_TOLERATION
from gpu_platform.charts.gpu_operator.pools.labels import ALLOCATION_LABEL
from gpu_platform.cluster.gpus import PRESENT
from gpu_platform.cluster.objects import Object, at, attracts, title, tolerates
from gpu_platform.core.chart import Role
from gpu_platform.core.labels import selects
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hit, Hits
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.placement import spelt, spelt_term, terms_of
from gpu_platform.doctor.model.roles import STAGES

TAINT = Cause(
    "taint-not-tolerated",
    "labels",
    "the taint {taint} is not tolerated by every DaemonSet that a GPU node needs.",
    "Add `{{key: {key}, operator: Exists}}` to `tolerations`.",
    "add that toleration to {values}.",
    is_outage=True,
)
SWITCHED_OFF = Cause(
    "operand-switched-off",
    "labels",
    "the node label {label} keeps {part} away, so the node offers no GPUs.",
    "Unless that is meant, run `kubectl label node NODE {key}=true --overwrite`. "
    "A `paused-for-` value is left behind by a driver or MIG change that was interrupted.",
)
NOT_SELECTED = Cause(
    "node-not-selected",
    "gpus",
    "the selector of {part} does not match this GPU node, so it offers no GPUs.",
    "Put the missing label in the node group's definition, so that new nodes get it too. "
    "For the DRA plugin, `dra.nodeLabel: operator` needs no label of yours.",
    "correct its `nodeSelector` or `affinity`.",
)


def taints(case: Case) -> Hits:
    setup = case.setup
    if case.planned:
        nodes = case.candidates
    else:
        # A tainted node that NFD never reached has no labels to say that it has GPUs.
        hidden = (case.suspects or ([] if case.gpu_nodes else case.unscanned)) if setup.has(roles.NFD_WORKER) else []
        nodes = [*case.gpu_nodes, *hidden]
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        for taint in node.taints:
            groups.setdefault(spelt(taint), []).append(node)
    for text, tainted in groups.items():
        taint = next(taint for taint in tainted[0].taints if spelt(taint) == text)
        if barred := [role for role in roles.ON_NODES if _is_barred(case, role, taint, tainted)]:
            yield _taint_hit(case, taint, tainted, sorted(barred, key=lambda role: STAGES.index(role.stage)))


def _is_barred(case: Case, role: Role, taint: Object, nodes: list[Node]) -> bool:
    if _goes_by_driver_objects(case, role):
        drivers = (driver for node in nodes for driver in case.driver_objects(node))
        return any(not tolerates([GPU_TOLERATION, *(at(each, "spec", "tolerations") or ())], taint) for each in drivers)
    found = case.setup.pods.get(role, [])
    if not (case.planned or role in case.workloads):  # A pod on another node stands in for its DaemonSet.
        found = [spec for spec in found if spec.get("tolerations") and not any(role in node.pods for node in nodes)]
    if any(role in node.pods for node in nodes):
        found = list(filter(None, found))  # A DaemonSet shown without its template says nothing against its pods.
    if role.label and case.setup.has(role) and case.setup.get("daemonsets.tolerations"):
        found = [*found, case.setup.get("daemonsets")]  # The operator may have yet to copy them into the DaemonSet.
    return bool(found) and not any(tolerates(spec.get("tolerations") or (), taint) for spec in found)


def _goes_by_driver_objects(case: Case, role: Role) -> bool:
    """The operator deletes an NVIDIADriver's DaemonSet that wants no pod, so there may be none to look at."""
    return role is roles.DRIVER and not case.planned and case.has_driver_objects and role not in case.setup.pods


def _taint_hit(case: Case, taint: Object, nodes: list[Node], barred: list[Role]) -> Hit:
    evidence = f"not tolerated by {', '.join(role.title for role in barred)}"
    of_driver = "the NVIDIADriver's `tolerations`"
    values = some(of_driver if _goes_by_driver_objects(case, role) else f"`{role.tolerations}`" for role in barred)
    hit = TAINT.hit((node.name for node in nodes), evidence, taint=spelt(taint), key=taint.get("key"), values=values)
    # Pods that were there before a NoSchedule taint stay, until they are next replaced.
    awaited = {} if case.planned else {r.node: r.wait.role for r in case.stuck if r.wait}
    dead = [
        node
        for node in nodes
        if any(role not in node.pods and (not node.offers_gpus or awaited.get(node) is role) for role in barred)
    ]
    known = any(node.name in case.reports for node in dead) or not case.reports
    # Where NFD was not seen, the taint that bars the operands also explains a node with no labels.
    unlabelled = not case.setup.has(roles.NFD_WORKER) and roles.NFD_WORKER in map(awaited.get, dead)
    certain = bool(dead) and known and case.cannot_spare(dead)
    return hit.at("labels" if unlabelled else barred[0].stage).error_if(certain)


def labels(case: Case) -> Hits:
    for report in case.stuck:
        node = report.node
        if node.offers_gpus or node.changing or report.stage in ("node", "labels") or not report.wait:
            continue
        if report.wait.container and report.wait.container.pod.role is not roles.VALIDATOR:
            continue
        role = report.wait.role if report.wait.role is not roles.VALIDATOR else roles.PLUGIN
        if role is None or role in node.pods or (role is roles.PLUGIN and ALLOCATION_LABEL in node.labels):
            continue
        value = str(node.labels.get(role.label, ""))
        if (value == "false" and role is roles.PLUGIN) or (value.startswith("paused-") and report.overdue):
            hit = SWITCHED_OFF.hit([node.name], label=f"{role.label}={value}", key=role.label, part=role.title)
            yield replace(hit.at(role.stage), permanent=value == "false")
        elif not value and (missing := _unmet_selector(case, node, role, report.overdue)):
            yield NOT_SELECTED.hit([node.name], missing, part=role.title).at(role.stage)


def _unmet_selector(case: Case, node: Node, role: Role, overdue: bool) -> str | None:
    specs = [workload.pod_spec for workload in case.workloads.get(role, ())]
    if not specs or any(attracts(spec, node.labels) for spec in specs):
        return None
    if case.running.has(roles.NFD_WORKER) and not node.scanned:
        return None  # The fault lies before this.
    missing = {k: v for k, v in (specs[0].get("nodeSelector") or {}).items() if node.labels.get(k) != v}
    on_its_way = all(
        key.startswith((roles.DEPLOY, PRESENT)) or str(node.labels.get(key)).startswith("paused-") for key in missing
    )
    if on_its_way and not overdue:
        return None
    if missing:
        return f"the node lacks {some(f'{key}={value}' for key, value in missing.items())}"
    unmet = (
        [each for each in term if not selects({"matchExpressions": [each]}, node.labels)] for term in terms_of(specs[0])
    )
    return "its affinity needs " + ", or ".join(" and ".join(map(spelt_term, term)) for term in unmet)


def plugin_nowhere(case: Case) -> Hits:
    """With no node known to have GPUs, a plugin that selects none may be what hides them."""
    if case.reports or case.has_operator or not (nodes := case.suspects or case.unscanned):
        return
    for role in (roles.PLUGIN, roles.DRA_PLUGIN):
        for workload in case.workloads.get(role, ()):
            if not any(attracts(workload.pod_spec, node.labels) for node in case.nodes.values()):
                keys = some((str(each["key"]) for term in terms_of(workload.pod_spec) for each in term), 5)
                hit = NOT_SELECTED.hit(
                    [title(workload.raw)],
                    f"it selects by {keys}",
                    f"unlabelled: {some(n.name for n in nodes)}",
                    part=role.title,
                )
                fix = (
                    f"Give the GPU nodes a label that it selects, such as {PRESENT}=true, "
                    "or install Node Feature Discovery."
                )
                yield hit.worded(f"{role.title} runs nowhere, as no node has the labels that it selects.", fix)
