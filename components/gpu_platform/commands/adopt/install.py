"""What is installed, and which of it can be adopted."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.cluster import records
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, helm_owner, name_of, namespace_of
from gpu_platform.cluster.records import Record
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.distributions import DISTRIBUTIONS
from gpu_platform.core.findings import Finding, FindingsError, error
from gpu_platform.core.parts import Live, LiveRelease
from gpu_platform.core.values import dig
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.plan.parts import CHARTS_BY_ANY_NAME, GPU_RELEASES, PARTS

STEP_OF_CHART = {name: chart.step for name, chart in CHARTS_BY_ANY_NAME.items()}
OBJECTS = [part.adopt_objects for part in PARTS if part.adopt_objects]
OBJECT_KINDS = sorted(objects.kind for objects in OBJECTS)
_IS_DEFAULT_CLASS = ("metadata", "annotations", "ingressclass.kubernetes.io/is-default-class")
_WORKLOAD_KINDS = ("Deployment", "DaemonSet")
_MANAGERS = {"toolkit.fluxcd.io/": "Flux", "argocd.argoproj.io/": "Argo CD", "argocd-controller": "Argo CD"}
_NOT_OWNERSHIP = ("argocd.argoproj.io/hook", "argocd.argoproj.io/sync", "argocd.argoproj.io/compare")
"""Charts ship these, whoever installs them."""


@dataclass(frozen=True)
class Install:
    records: Sequence[Record]
    cluster: Snapshot

    @cached_property
    def distribution(self) -> str:
        found = (Node(node).distribution for node in self.cluster.objects("Node"))
        return next((name for name in found if name and name in DISTRIBUTIONS), "generic")

    def workloads(self, record: Record | None = None) -> list[Object]:
        """Those of one release, or all."""
        found = [item for kind in _WORKLOAD_KINDS for item in self.cluster.objects(kind)]
        return [item for item in found if record is None or owner_of(item) == record.title]

    def as_live(self, chosen: Mapping[str, Record]) -> Live:
        """What the parts are shown of it."""
        classes = {name_of(item): item for item in self.cluster.objects("IngressClass")}
        made_by = {owner_of(item): name for name, item in reversed(classes.items())}
        releases = {id: LiveRelease(own.chart, own.effective, made_by.get(own.title)) for id, own in chosen.items()}
        defaults = {name: dig(item, _IS_DEFAULT_CLASS) == "true" for name, item in classes.items()}
        return Live(releases, defaults, self.distribution)


@dataclass
class Choice:
    releases: dict[str, Record] = field(default_factory=dict)
    """By step id."""
    notes: list[Finding] = field(default_factory=list)

    def leave(self, title: str, why: str, fix: str = "Keep managing it as you do now.") -> None:
        self.notes.append(Finding("adopt-left-alone", "info", f"{title} is left alone: {why}.", fix, (title,)))


def read(client: Client) -> Install:
    kinds = (
        "Node",
        "Namespace",
        "IngressClass",
        "ClusterPolicy",
        "NVIDIADriver",
        "HelmChart",
        *_WORKLOAD_KINDS,
        *OBJECT_KINDS,
        *(kind for part in PARTS for kind in part.unadopted_kinds),
    )
    cluster = Snapshot({kind: client.list(kind) for kind in kinds}, datetime.now(UTC))
    return Install(list(records.newest(client)), cluster)


def title_of(item: Object) -> str:
    return "/".join(filter(None, (item["kind"], dig(item, "metadata.namespace"), dig(item, "metadata.name"))))


def owner_of(item: Object) -> str | None:
    """The title of the release that an object belongs to."""
    return "/".join(helm_owner(item) or ()) or None


def gitops_manager(*items: Object) -> str | None:
    for metadata in (item["metadata"] for item in items):
        managers = [entry.get("manager", "") for entry in metadata.get("managedFields") or ()]
        marks = [*(metadata.get("labels") or ()), *(metadata.get("annotations") or ()), *managers]
        for sign, manager in _MANAGERS.items():
            if any(sign in mark and not mark.startswith(_NOT_OWNERSHIP) for mark in marks):
                return manager
    return None


def choose(install: Install, skip: Collection[str]) -> Choice:
    """The releases to adopt. Raises FindingsError with every reason not to go on."""
    choice, candidates = Choice(), defaultdict(list)
    refusals = [_without_record(title, items) for title, items in _unrecorded(install).items() if title not in skip]
    refusals += _unknown_skips(install, skip)
    for record in (record for record in install.records if record.chart in STEP_OF_CHART):
        id = STEP_OF_CHART[record.chart]
        is_bundled = id == "ingress" and record.namespace == "kube-system"
        if record.title in skip:
            choice.leave(record.title, "you skipped it")
        elif is_bundled and DISTRIBUTIONS[install.distribution].bundled_ingress:
            choice.leave(record.title, f"{install.distribution} ships it")
        else:
            refusals += _unfit(record, install)
            candidates[id].append(record)
    refusals += [_ambiguous(id, rivals) for id, rivals in candidates.items() if len(rivals) > 1]
    has_operator = install.cluster.objects("ClusterPolicy") or GPU_OPERATOR.name in (r.chart for r in install.records)
    if has_operator and "operator" not in candidates and not refusals:
        cause = "every stack manages the GPU Operator, and this cluster's is skipped or is no Helm release."
        refusals.append(error("adopt-not-helm", "gpu-operator", cause, "Hand it to Helm first, and do not skip it."))
    if refusals:
        raise FindingsError(refusals)
    choice.releases = {id: candidates[id][0] for id in (*GPU_RELEASES, *STEP_OF_CHART.values()) if id in candidates}
    live = install.as_live(choice.releases)
    for part in PARTS:
        for id, why in part.unadoptable(live).items():
            choice.leave(choice.releases.pop(id).title, why)
        for item in (item for kind in part.unadopted_kinds for item in install.cluster.objects(kind)):
            choice.leave(title_of(item), "no settings are written for this kind")
    if not choice.releases:
        cause = "the cluster has no Helm release that a stack could manage."
        fix = "Check --context. For a bare cluster, start from a sample stack."
        raise FindingsError([error("adopt-nothing", "adopt", cause, fix), *choice.notes])
    return choice


def _unfit(record: Record, install: Install) -> Iterator[Finding]:
    if manager := _manager_of(record, install):
        yield _managed(record.title, manager)
    elif record.status != "deployed":
        cause = f"its last revision is {record.status}, so its recorded values may not be what runs."
        fix = f"Finish it, or roll it back: see `helm history {record.name} --namespace {record.namespace}`."
        yield error("adopt-not-deployed", record.title, cause, fix)


def _manager_of(record: Record, install: Install) -> str | None:
    if "helm.toolkit.fluxcd.io/name" in record.manifest:
        return "Flux"
    for chart in install.cluster.objects("HelmChart"):
        if f"{dig(chart, 'spec.targetNamespace') or namespace_of(chart)}/{name_of(chart)}" == record.title:
            return "a HelmChart object"
    return gitops_manager(*install.workloads(record))


def _ambiguous(id: str, rivals: list[Record]) -> Finding:
    first, *others = (record.title for record in rivals)
    cause = f"a stack has one {id} release, and there is also {', '.join(others)}."
    return error("adopt-ambiguous", first, cause, "Leave out all but one with `--skip NAMESPACE/NAME`.", *others)


def _without_record(title: str, workloads: list[Object]) -> Finding:
    if manager := gitops_manager(*workloads):
        return _managed(title, manager)
    cause = "it runs, but Helm has no record of it, as when Argo CD or `helm template` installed it."
    return error("adopt-not-helm", title, cause, f"Hand it to Helm first, or leave it out with `--skip {title}`.")


def _managed(title: str, manager: str) -> Finding:
    fix = f"Release it from {manager} without uninstalling it, or leave it out with `--skip {title}`."
    return error("adopt-managed-elsewhere", title, f"{manager} manages it, and would undo every `up`.", fix)


def _unrecorded(install: Install) -> dict[str, list[Object]]:
    """Workloads from one of our charts that Helm has no record of, by the release that they were rendered as."""
    recorded = {record.title for record in install.records}
    found: dict[str, list[Object]] = defaultdict(list)
    for item in install.workloads():
        labels = dig(item, "metadata.labels") or {}
        chart = re.sub(r"-v?\d+\..*", "", labels.get("helm.sh/chart") or labels.get("chart") or "")
        # The GPU Operator copies its chart's labels to the operands that it makes.
        if chart in STEP_OF_CHART and owner_of(item) not in recorded and not dig(item, "metadata.ownerReferences"):
            name = labels.get("app.kubernetes.io/instance") or item["metadata"]["name"]
            found[f"{item['metadata']['namespace']}/{name}"].append(item)
    return found


def _unknown_skips(install: Install, skip: Collection[str]) -> Iterator[Finding]:
    objects = [title_of(item) for kind in OBJECT_KINDS for item in install.cluster.objects(kind)]
    known = [*(r.title for r in install.records if r.chart in STEP_OF_CHART), *_unrecorded(install), *objects]
    for title in skip:
        if title not in known:
            fix = f"Use one of: {', '.join(known) or 'none'}."
            yield error("setting-invalid", "--skip", f"there is no `{title}` to adopt.", fix)
