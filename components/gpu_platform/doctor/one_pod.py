"""`doctor --pod`: the findings that bear on one pod."""

from dataclasses import replace

from gpu_platform.cluster.objects import Title, title
from gpu_platform.cluster.outlines import Outline
from gpu_platform.core.findings import CannotRunError, Finding, did_you_mean
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.hits import Hit, note
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.demand import sharing
from gpu_platform.doctor.rules import ending, pending, starting

FINE = note("pod-fine", "services", "{state}.", "None needed.")


def find(case: Case, name: str) -> Outline | None:
    every = case.snapshot.pod_outlines()
    return next((pod for pod in every if f"{pod.namespace}/{pod.name}" == name), None)


def diagnose(case: Case, name: str) -> list[Finding]:
    """Its own findings, and those about the nodes that it runs on or waits for."""
    everything = diagnosis.diagnose(case)
    if (pod := find(case, name)) is None:
        return _never_created(case, name, everything)
    subject, node = title(pod.raw), pod.spec.get("nodeName")
    own = _own_hit(case, pod)
    is_waiting = own is not None and own.cause is pending.NODES_DOWN
    nodes = {each.name for each in pending.Scheduler(case).awaited(pod.raw)} if is_waiting else {node}
    about = [each for each in everything if subject in each.subjects and not own]
    of_nodes = [each for each in everything if each not in about and not nodes.isdisjoint(each.subjects)]
    found = [*diagnosis.findings([own] if own else []), *about]
    found += [each for each in of_nodes if each.code not in {finding.code for finding in found}]
    if not own and not about:
        found += diagnosis.findings([FINE.hit([subject], state=_state(case, pod))])
    return diagnosis.gravest_first(found)


def _own_hit(case: Case, pod: Outline) -> Hit | None:
    if not (asking := case.demand.of(pod) or sharing(pod)):
        return None
    if not asking.node:
        return pending.Scheduler(case).explain(asking)
    return ending.explain(case, asking) or starting.explain(case, pod)


def _state(case: Case, pod: Outline) -> str:
    if not (case.demand.of(pod) or sharing(pod)):
        return "the pod asks for no GPU, so there is nothing here to explain"
    return "the pod has finished" if pod.phase == "Succeeded" else "the pod runs, and has its GPUs"


def _never_created(case: Case, name: str, everything: list[Finding]) -> list[Finding]:
    """The name may be that of the Deployment or Job whose pods are refused."""
    if not case.snapshot.knows("Pod"):
        raise CannotRunError(f"Cannot see the pods: {case.snapshot.unseen.get('Pod', 'the snapshot has none')}.")
    found = []
    for finding in everything:
        owners = {each: each.partition(" ")[2] for each in finding.subjects if not each.startswith("Pod ")}
        related = [
            each for each, owner in owners.items() if f"{owner}-".startswith(f"{name}-") or name.startswith(f"{owner}-")
        ]
        found += [replace(finding, subjects=tuple(map(Title, related)))] if related else []
    if not found:
        hint = did_you_mean(
            name, (pod.name for pod in case.demand.pods[:5000]), "`gpu-platform status` lists the GPU pods that wait."
        )
        raise CannotRunError(f"There is no pod {name}. {hint}")
    return found
