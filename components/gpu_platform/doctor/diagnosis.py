"""Running the rules, and turning their hits into findings: one for each cause, root causes first."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

from gpu_platform.cluster.objects import Title, grouped
from gpu_platform.core.findings import SEVERITIES, Finding, errors
from gpu_platform.core.phrases import some
from gpu_platform.doctor.causes import SOCKET
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.roles import STAGES
from gpu_platform.doctor.rules import (
    accounting,
    admission,
    allocation,
    blind,
    blockers,
    controllers,
    coverage,
    domains,
    driver,
    driver_moves,
    edge,
    ending,
    fabric,
    hardware,
    installing,
    labels,
    membership,
    metrics,
    pending,
    pools,
    queues,
    releases,
    rollout,
    runtime,
    scheduling,
    starting,
    stuck,
    vm_nodes,
    workloads,
)

_C = TypeVar("_C", bound=Case)
Judge = Callable[[_C], Iterable[Hit]]
"""A rule."""

FIT: tuple[Judge[Case], ...] = (
    membership.overlaps,
    allocation.dra_kubernetes,
    scheduling.taints,
    driver.node_system,
    driver.host_driver,
    runtime.socket,
    runtime.config_version,
    runtime.nri,
    allocation.other_plugin,
    allocation.dra_root,
    allocation.dra_driver_version,
    labels.mig_strategy,
)
"""A configuration against the nodes and the API. These judge what runs, and also what a plan wants."""
PLANNED: tuple[Judge[PlannedCase], ...] = (
    installing.distribution,
    installing.kubernetes,
    installing.clashes,
    installing.crd_owners,
    installing.operator_path,
    installing.ingress_class,
    installing.existing,
    admission.planned_quotas,
    admission.planned_pod_security,
    pools.planned_layouts,
    driver.planned_mokka,
    driver.planned_driver,
    driver_moves.planned_moves,
    driver_moves.planned_beside_others,
    membership.planned_empty,
    runtime.planned_cdi,
    allocation.planned_beside_nodes_own,
    *FIT,
    metrics.planned_monitor_crd,
    domains.planned_api,
    fabric.planned_rivals,
)
GPUS: tuple[Judge[Case], ...] = (
    admission.refusals,
    driver.mokka,
    *FIT,
    metrics.monitor_crd,
    scheduling.labels,
    labels.pci_fields,
    runtime.nri_without_toolkit,
    runtime.template,
    runtime.lost_network,
    allocation.dra_resources,
    allocation.one_allocator,
    rollout.revisions,
    rollout.stalled,
    blockers.blocked_nodes,
    accounting.driver_conflicts,
    hardware.sick_gpus,
    pools.layouts,
    membership.lacking_labels,
    membership.too_few,
    stuck.stuck_nodes,
    controllers.pods,
    controllers.deployments,
    controllers.gpu_nodes,
    controllers.policy,
)
"""Why GPUs do not work. The gate runs these."""
RUNNING: tuple[Judge[Case], ...] = (
    *GPUS,
    driver.mixed_systems,
    blind.operands,
    labels.discovery,
    pools.hung_layouts,
    pools.unbegun_layouts,
    admission.pod_security,
    hardware.conditions,
    hardware.known_bad_drivers,
    accounting.conditions,
    accounting.other_pods,
    accounting.denied_controllers,
    fabric.missing_devices,
    fabric.unasked_plugins,
    fabric.barred_plugins,
    fabric.unlike_its_peers,
    fabric.fewer_devices,
    domains.channels,
    domains.lost_channels,
    queues.inactive,
    queues.quotas,
    queues.waiting_jobs,
    queues.bypassing_pods,
    scheduling.plugin_nowhere,
    vm_nodes.paused_operands,
    vm_nodes.machine_nodes,
    vm_nodes.workload_labels,
    pools.unmanaged_layouts,
    starting.bound_pods,
    ending.gpu_pods,
    starting.lone_logs,
    starting.refused_pods,
    pending.unbound_pods,
    workloads.runtime_class,
    edge.issuers,
    edge.solvers,
    edge.certificates,
    edge.upper_layers,
    metrics.scraping,
    workloads.allocators,
    workloads.licence,
    workloads.lilac,
    coverage.unseen,
)

_MOST_EVIDENCE = 3


def hits(case: _C, rules: Iterable[Judge[_C]]) -> list[Hit]:
    return [hit for rule in rules for hit in rule(case)]


def diagnose(case: Case, of_settings: Iterable[Finding] = ()) -> list[Finding]:
    """All that is wrong with what runs, and with the plan if there is one, among what `check` has found."""
    found, plan = hits(case, RUNNING), case.plan
    found += [*accounting.remaining_pods(case, found), *accounting.complaints(case, found)]
    if plan:
        planned = hits(PlannedCase(case, plan), PLANNED)
        # A wrong `distribution` only warns, unless it is what puts the toolkit's socket in the wrong place.
        harms = any(hit.cause is SOCKET and hit.severity == "error" for hit in planned)
        for hit in planned:
            found.append(replace(hit, severity="error") if harms and hit.cause is installing.DISTRIBUTION else hit)
    everything = [*of_settings, *findings(merge_symptoms(found)), *releases.unfinished(case)]
    unwaived = [finding for finding in everything if not plan or finding.code not in plan.settings.waive]
    return gravest_first(unwaived)


def gravest_first(found: Iterable[Finding]) -> list[Finding]:
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))


def concluded(case: Case, found: list[Finding]) -> list[Finding]:
    """A cluster in which no GPU is shown to be on offer never passes."""
    is_waived = case.plan and coverage.NOTHING_OFFERED.code in case.plan.settings.waive
    return found if errors(found) or is_waived else [*findings(coverage.nothing_offered(case)), *found]


def merge_symptoms(found: list[Hit]) -> list[Hit]:
    """Give each symptom to the cause that explains it: an error on the same subject, at its stage or before."""
    causes = sorted((hit for hit in found if hit.severity == "error"), key=_rank)
    roots: dict[str, Hit] = {}
    for hit in causes:
        for subject in () if hit.cause.symptom else hit.subjects:
            roots.setdefault(subject, hit)
    outage = next(filter(_is_outage, causes), None)
    unsettled = any(hit.severity == "error" or hit.cause.under_way for hit in found if not hit.cause.last_resort)
    merged = []
    for hit in found:
        root = roots.get(hit.subjects[0]) if hit.subjects else None
        if not (root and _gives_way(hit.cause, root.cause)):
            root = outage if hit.cause.follows_outage else None
        if root and STAGES.index(root.stage) <= STAGES.index(hit.stage):
            merged.append(replace(root, subjects=hit.subjects, evidence=hit.evidence))
        elif not (hit.cause.last_resort and unsettled):
            merged.append(hit)
    return merged


def _gives_way(cause: Cause, root: Cause) -> bool:
    return cause.symptom or (cause.once_a_node if root is cause else fnmatchcase(root.code, cause.gives_way_to))


def _is_outage(hit: Hit) -> bool:
    """With the operator or NFD down, or kept off the nodes, no node gets its labels."""
    about_object = bool(hit.subjects) and isinstance(hit.subjects[0], Title)
    return hit.stage in ("cluster", "labels") and (about_object or hit.cause.is_outage)


def _rank(hit: Hit) -> tuple[int, int, bool]:
    return SEVERITIES.index(hit.severity), STAGES.index(hit.stage), hit.cause.symptom


def findings(found: Iterable[Hit]) -> list[Finding]:
    groups = grouped(sorted(found, key=_rank), lambda hit: (hit.cause.code, hit.summary))
    return [_finding(group) for group in groups.values()]


def _finding(group: list[Hit]) -> Finding:
    first = group[0]
    subjects = tuple(dict.fromkeys(subject for hit in group for subject in hit.subjects))
    # Evidence about one more pod is only worth showing if it says something new.
    evidence: dict[str, str] = {}
    for entry in filter(None, (entry for hit in group for entry in hit.evidence)):
        evidence.setdefault(entry.partition("\n")[2] or entry, entry)
    shown = tuple(evidence.values())[:_MOST_EVIDENCE]
    summary = f"{some(subjects)}: {first.summary}" if subjects else first.summary[0].upper() + first.summary[1:]
    return Finding(first.cause.code, first.severity, summary, first.fix.strip(), subjects, shown)
