"""The pods that keep a driver upgrade from leaving a node, and what frees each."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gpu_platform.cluster.gpus import budgets_over, controller_of
from gpu_platform.cluster.objects import Object, at, name_of, namespace_of
from gpu_platform.doctor.hits import Cause, Hit, Hits
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.nodes import Node

EVICTING = ("pod-deletion-required", "drain-required")

BLOCKED = Cause(
    "upgrade-blocked",
    "operands",
    "the driver upgrade is held up: {why}.",
    "{fix}",
    permanent=False,
)


class Blocker(NamedTuple):
    why: str
    fix: str


def blocked_nodes(case: Case) -> Hits:
    for node in case.gpu_nodes:
        if node.upgrade_state in EVICTING:
            for blocker in blockers(case, node):
                yield BLOCKED.hit([node.name], f"{node.name} is at {node.upgrade_state}", **blocker._asdict())
        elif node.upgrade_state == "wait-for-jobs-required":
            yield from _awaited_jobs(case, node)


def _awaited_jobs(case: Case, node: Node) -> Hits:
    """Waiting is what the policy asks for, so it only warns."""
    selector = at(case.upgrade_policy(node), "waitForCompletion", "podSelector")
    if selector and any(pod.phase == "Running" for pod in case.demand.on_node.get(node.name, ())):
        listing = f"kubectl get pods -A --field-selector spec.nodeName={node.name} -l {shlex.quote(selector)}"
        fix = f"Let them finish, or have their owners stop them. `{listing}` lists them."
        yield BLOCKED.hit([node.name], why="its policy waits for certain pods to finish", fix=fix).error_if(False)


def with_blockers(case: Case, node: Node, failure: Hit) -> Hit:
    """A failed upgrade, with the pods that would fail it again."""
    if not all(pod.outdated for pod in node.pods.get(roles.DRIVER, ())) or not (found := [*blockers(case, node)]):
        return failure
    summary = f"the driver upgrade failed, as {found[0].why}. The node stays cordoned, and holds up the others."
    fixes = " ".join(dict.fromkeys(blocker.fix for blocker in found[:3]))
    retry = failure.fix.replace("Fix the cause, then", "Then").replace("NODE", node.name)
    evidence = (*failure.evidence, *(blocker.why for blocker in found[1:]))
    return replace(failure.worded(summary, f"{fixes} {retry}"), evidence=evidence)


def blockers(case: Case, node: Node) -> Iterator[Blocker]:
    policy = case.upgrade_policy(node)
    ways = [policy.get("podDeletion") or {}, *([policy["drain"]] if at(policy, "drain", "enable") else [])]
    allowed = {key for way in ways for key in ("force", "deleteEmptyDir") if way.get(key)}
    for pod in case.demand.on_node.get(node.name, ()):
        if not pod.is_ending and (found := _blocker(case, node, pod.raw, allowed)):
            yield found


def _blocker(case: Case, node: Node, pod: Object, allowed: set[str]) -> Blocker | None:
    namespace, owner = namespace_of(pod), controller_of(pod)
    name, delete = f"{namespace}/{name_of(pod)}", f"`kubectl -n {namespace} delete pod {name_of(pod)}`"
    if owner.get("kind") == "DaemonSet":
        fix = (
            "The operator never evicts a DaemonSet's pod. Have its owner keep it off this node for the upgrade, "
            "or drop "
            f"its GPU request: `kubectl -n {namespace} edit daemonset {owner.get('name')}`."
        )
        return Blocker(f"DaemonSet {namespace}/{owner.get('name')} holds a GPU there, with pod {name_of(pod)}", fix)
    if not owner and "force" not in allowed:
        fix = (
            f"Nothing will recreate it. Once its owner agrees, run {delete}; "
            "`driver.upgrade.podDeletion.force` does so unasked."
        )
        return Blocker(f"the GPU pod {name} has no controller, so it is not evicted", fix)
    if any("emptyDir" in volume for volume in pod["spec"].get("volumes") or ()) and "deleteEmptyDir" not in allowed:
        fix = f"If that data can go, run {delete}, or set `driver.upgrade.podDeletion.deleteEmptyDir`."
        return Blocker(f"the GPU pod {name} has an emptyDir, so it is not evicted", fix)
    overriding = f"To override the budget, at the cost of the service that it protects, run {delete}."
    for budget in budgets_over(case.snapshot.objects("PodDisruptionBudget"), pod):
        fix = (
            "Have its owner add a replica on another node, or relax it: "
            f"`kubectl -n {namespace} edit pdb {name_of(budget)}`."
        )
        return Blocker(
            f"PodDisruptionBudget {namespace}/{name_of(budget)} refuses the eviction of {name}", f"{fix} {overriding}"
        )
    if node.upgrade_state in EVICTING and not case.snapshot.knows("PodDisruptionBudget"):
        # An eviction that is allowed marks its pod for deletion at once.
        fix = (
            f"Find it with `kubectl -n {namespace} get pdb`, and have its owner add a replica or relax it. {overriding}"
        )
        return Blocker(f"the eviction of {name} does not go through, most likely for a PodDisruptionBudget", fix)
    return None
