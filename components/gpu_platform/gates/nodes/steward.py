"""Deciding the chores of one look, and carrying them out."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.components import is_platform
from gpu_platform.cluster.connection import CONNECTIONS
from gpu_platform.cluster.gpus import holds_gpus
from gpu_platform.cluster.objects import Object, name_of, namespace_of
from gpu_platform.cluster.transport import ApiError
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.leaves import is_opaque, leaves_of
from gpu_platform.core.phrases import some
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.drift import releases, survey
from gpu_platform.gates.gpu_verdict import NodeState
from gpu_platform.gates.nodes import mig_change, staging
from gpu_platform.gates.nodes.chores import Chores, GpuPods
from gpu_platform.gates.nodes.pool_labels import Labeller
from gpu_platform.gates.waiting import Poll
from gpu_platform.plan.planner import Plan

_KINDS = ("Node", "ClusterPolicy", "NVIDIADriver", "ConfigMap", "ResourceSlice")
_FOR_MOVES = ("Pod", "DaemonSet", "ControllerRevision")


def early_chores(case: Case, pods: GpuPods, *, will_change: bool) -> Chores:
    """Before the operator's release changes. What cannot be done yet is left for the gate to report."""
    assert case.plan
    chores = Chores()
    for labeller in _labellers(case, chores, pods, is_early=True):
        labeller.membership()
        labeller.toolkit()
        labeller.allocator()
    if rollout := case.plan.settings.rollout:
        staging.lock(case, rollout, chores, will_change=will_change)
    mig_change.pause(case, chores)
    return chores


def label_chores(case: Case, pods: GpuPods, *, is_applied: bool) -> Chores:
    """After it. `is_applied` says that the operator has acted on it."""
    chores = Chores()
    if is_applied:
        mig_change.pause(case, chores)
    for labeller in _labellers(case, chores, pods, is_early=not is_applied):
        labeller.membership()
        labeller.toolkit()
        labeller.allocator()
        if is_applied:
            labeller.layout()
    if is_applied and not chores.patches and not chores.waits:
        mig_change.advance(case, chores, pods)
    return chores


def _labellers(case: Case, chores: Chores, pods: GpuPods, *, is_early: bool) -> Iterator[Labeller]:
    for node in case.gpu_nodes:
        if group := case.group_of(node):
            yield Labeller(case, node, group, chores, pods, is_early=is_early)


class Steward:
    def __init__(self, client: Client, plan: Plan, test: staging.Test | None = None) -> None:
        self._client, self._plan, self._test = client, plan, test

    def prepare(self) -> Poll:
        """One look of the gate before the operator's release."""
        case = self._read()
        will_change = bool(self._plan.settings.rollout and case.policy) and self._may_change()
        return self._as_poll(self._do(early_chores(case, self._pods(), will_change=will_change)))

    def label(self) -> Poll:
        """One look of the gate that stands in for the GPU gate, when that is off."""
        return self._as_poll(self._do(label_chores(self._read(), self._pods(), is_applied=True)))

    def tend(self, case: Case, states: Mapping[str, NodeState], *, is_applied: bool, is_clear: bool) -> Chores:
        """During one look of the GPU gate. `is_clear` says that no fault keeps a rollout from going on."""
        settings = self._plan.settings
        if not ("operator" in self._plan.releases or settings.pools or settings.rollout):
            return Chores()  # The operator, and so the nodes, are somebody else's.
        chores = label_chores(case, self._pods(), is_applied=is_applied)
        if is_applied and settings.rollout:
            is_clear = is_clear and not (chores.patches or chores.waits or chores.blockers)
            staging.Rollout(case, settings.rollout, chores, states).advance(self._test, is_clear=is_clear)
        elif is_applied:
            staging.release(case, case.gpu_nodes, chores)
        return self._do(chores)

    def _read(self) -> Case:
        settings = self._plan.settings
        waits_for_pods = any(pool.on_mig_change != "fail" for pool in settings.pools.values())
        kinds = (*_KINDS, *(_FOR_MOVES if settings.rollout or waits_for_pods or len(settings.allocations) > 1 else ()))
        snapshot = collect(self._client, kinds, logs=False, namespaces={operator_namespace(settings)})
        return Case(snapshot, self._plan, settings.allocation)

    def _may_change(self) -> bool:
        """Whether Helm is about to get other values. Those that only Pulumi knows may be."""
        step = self._plan.releases["operator"]
        if not (record := survey.record_of(self._client, step)) or any(map(is_opaque, leaves_of(step.values))):
            return True
        return any(releases.record_differences(step, record, None))

    def _pods(self) -> GpuPods:
        @cache
        def read(node: Node) -> list[Object]:
            pods = self._client.list("Pod", field_selector=f"spec.nodeName={node.name}")
            return [pod for pod in pods if holds_gpus(pod) and not is_platform(pod)]

        return read

    def _do(self, chores: Chores) -> Chores:
        try:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                list(pool.map(partial(self._client.patch, "Node"), chores.patches, chores.patches.values()))
            for pod in chores.evictions:
                self._client.evict(namespace_of(pod), name_of(pod))
        except ApiError as refusal:
            if refusal.status != 403:
                raise
            fix = "Let this login patch nodes and evict pods."
            raise CannotRunError(f"`pools` and `rollout` work through the nodes: {refusal.message}. {fix}") from None
        if chores.patches:
            chores.waits.append(f"labelling {some(sorted(chores.patches))}")
        return chores

    @staticmethod
    def _as_poll(chores: Chores) -> Poll:
        return Poll(not chores.waits, next(iter(chores.waits), "the nodes are labelled"))
