"""`verify`: from a cluster to findings."""

import secrets
from collections.abc import Callable, Sequence
from typing import get_args

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.objects import grouped
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import CannotRunError, Finding, did_you_mean
from gpu_platform.core.phrases import some
from gpu_platform.core.values import dig
from gpu_platform.gates.verify import targets
from gpu_platform.gates.verify.targets import GpuSupply, Target
from gpu_platform.gates.verify.trials import Outcome, Result, Trials
from gpu_platform.gates.verify.workload import Probe
from gpu_platform.plan.planner import Plan

PARALLEL = 20
TIMEOUT = 300
_NAMED = 6
_DOCTOR = "Run `gpu-platform doctor`, which looks for the cause."


def verify(
    client: Client,
    plan: Plan | None,
    *,
    nodes: Sequence[str] = (),
    namespace: str | None = None,
    image: str | None = None,
    parallel: int = PARALLEL,
    timeout: int = TIMEOUT,
    progress: Callable[[str], object] = lambda status: None,
) -> list[Finding]:
    """Test one free GPU on each of `nodes`, or on every GPU node. Failures come first."""
    snapshot, supply = read_supply(client, nodes, progress)
    names = sorted(set(nodes)) or supply.gpu_nodes
    if not any(map(supply.offers_gpus, names)):
        scales_to_zero = not names and plan is not None and plan.settings.readiness.min_nodes == 0
        where = f"on {some(names, _NAMED)}" if names else "in this cluster"
        summary = f"Nothing was tested: no GPU is offered {where}."
        return [Finding("verify-no-gpus", "info" if scales_to_zero else "error", summary, _DOCTOR, tuple(names))]
    chosen = {name: supply.target(name, is_named=bool(nodes)) for name in names}
    trials = Trials(client, probe_for(snapshot, plan, namespace, image, timeout), progress)
    results = [Result(name, "skipped", why) for name, why in chosen.items() if isinstance(why, str)]
    results += sorted(trials.run([target for target in chosen.values() if isinstance(target, Target)], parallel))
    results.sort(key=lambda result: get_args(Outcome).index(result.outcome))
    groups = grouped(results, lambda result: (result.outcome, result.why))
    return [_finding(alike, is_named=bool(nodes)) for alike in groups.values()]


def read_supply(client: Client, nodes: Sequence[str], progress: Callable[[str], object]) -> tuple[Snapshot, GpuSupply]:
    """Raises CannotRunError if the cluster lacks one of `nodes`."""
    snapshot = collect(client, (*targets.KINDS, "ClusterPolicy"), logs=False, progress=progress)
    if kind := next((kind for kind in targets.KINDS if not snapshot.knows(kind)), None):
        raise CannotRunError(f"Cannot tell which GPUs are free: {snapshot.unseen[kind]}.")
    supply = GpuSupply(snapshot)
    if unknown := [name for name in nodes if name not in supply.nodes]:
        hint = did_you_mean(unknown[0], supply.nodes, f"Its GPU nodes: {some(supply.gpu_nodes, _NAMED) or 'none'}.")
        raise CannotRunError(f"The cluster has no node `{unknown[0]}`. {hint}")
    return snapshot, supply


def probe_for(snapshot: Snapshot, plan: Plan | None, namespace: str | None, image: str | None, timeout: int) -> Probe:
    """By default it runs in the operator's namespace, which can already pull NVIDIA's images."""
    policies = snapshot.objects("ClusterPolicy")
    live = filter(None, (dig(policy, "status.namespace") for policy in policies))
    namespace = namespace or next(live, operator_namespace(plan.settings) if plan else "default")
    dra_version = next((item["apiVersion"] for item in snapshot.objects("ResourceSlice")), "")
    registry = plan.settings.images.registry if plan else None
    # Only the cluster knows the name of a pull Secret that `up` made.
    pull_secrets = tuple(name for policy in policies for name in dig(policy, "spec.validator.imagePullSecrets") or ())
    return Probe(secrets.token_hex(3), namespace, timeout, dra_version, image, registry, pull_secrets)


def _finding(alike: list[Result], *, is_named: bool) -> Finding:
    names = tuple(sorted(result.node for result in alike))
    where, outcome, why = some(names, _NAMED), alike[0].outcome, alike[0].why
    if outcome == "passed":
        return Finding("verify-passed", "info", f"CUDA vector-add passed on {where}.", "None needed.", names)
    if outcome == "passed on mocks":
        summary = f"`nvidia-smi -L` listed Mokka's mock GPUs on {where}. CUDA was not tested."
        return Finding("verify-mock-only", "info", summary, "None needed: mock GPUs cannot run CUDA.", names)
    if outcome == "skipped":
        in_use = why in (targets.BUSY, targets.SERVES_MPS)
        fix = "Run `gpu-platform verify --node NAME` once a GPU is free there." if in_use else _DOCTOR
        if why == targets.CORDONED:
            fix = "Run `gpu-platform verify --node NAME`, which tests it and leaves it cordoned."
        return Finding(
            "verify-skipped", "error" if is_named and not in_use else "warning", f"Skipped {where}: {why}.", fix, names
        )
    # One node speaks for all those that said the same.
    tails = {"\n".join(redact_text(each.evidence).strip().splitlines()[-8:]): each.node for each in reversed(alike)}
    evidence = tuple(f"{node}: {tail}" for tail, node in tails.items() if tail)[-3:]
    fix = "Let the nodes pull the image, or give a copy of it with --image." if "image" in why else _DOCTOR
    return Finding("verify-failed", "error", f"The test failed on {where}: {why}.", fix, names, evidence)
