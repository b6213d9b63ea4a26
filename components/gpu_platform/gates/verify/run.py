"""`verify`: from a cluster to findings."""

import secrets
from collections.abc import Callable, Iterator, Sequence

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.core.findings import CannotRunError, Finding, did_you_mean
from gpu_platform.core.phrases import some
from gpu_platform.core.values import dig
from gpu_platform.gates.verify import targets
from gpu_platform.gates.verify.targets import GpuSupply, Target
from gpu_platform.gates.verify.trials import Result, Trials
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
    snapshot = collect(client, (*targets.KINDS, "ClusterPolicy"), logs=False, progress=progress)
    if kind := next((kind for kind in targets.KINDS if not snapshot.knows(kind)), None):
        raise CannotRunError(f"Cannot tell which GPUs are free: {snapshot.unseen[kind]}.")
    supply = GpuSupply(snapshot)
    names = _named(supply, nodes) or supply.gpu_nodes
    if not any(map(supply.offers_gpus, names)):
        scales_to_zero = not names and plan is not None and plan.settings.readiness.min_nodes == 0
        where = f"on {some(names, _NAMED)}" if names else "in this cluster"
        summary = f"Nothing was tested: no GPU is offered {where}."
        return [Finding("verify-no-gpus", "info" if scales_to_zero else "error", summary, _DOCTOR, tuple(names))]
    chosen = {name: supply.target(name) for name in names}
    dra_version = next((item["apiVersion"] for item in snapshot.objects("ResourceSlice")), "")
    namespace = namespace or _default_namespace(snapshot, plan)
    registry = plan.settings.images.registry if plan else None
    workload = Probe(secrets.token_hex(3), namespace, timeout, dra_version, image, registry, _pull_secrets(snapshot))
    results = Trials(client, workload, progress).run([t for t in chosen.values() if isinstance(t, Target)], parallel)
    results.sort(key=lambda result: result.target.node)
    skipped = {name: why for name, why in chosen.items() if isinstance(why, str)}
    skipped |= {result.target.node: result.why for result in results if result.outcome == "skipped"}
    return [*_failures(results), *_skips(skipped), *_passes(results)]


def _named(supply: GpuSupply, nodes: Sequence[str]) -> list[str]:
    for name in nodes:
        if name not in supply.nodes:
            hint = did_you_mean(name, supply.nodes, f"Its GPU nodes: {some(supply.gpu_nodes, _NAMED) or 'none'}.")
            raise CannotRunError(f"The cluster has no node `{name}`. {hint}")
    return sorted(set(nodes))


def _default_namespace(snapshot: Snapshot, plan: Plan | None) -> str:
    """The operator's namespace, which can already pull NVIDIA's images."""
    live = (policy.get("status", {}).get("namespace") for policy in snapshot.objects("ClusterPolicy"))
    return next(filter(None, live), operator_namespace(plan.settings) if plan else "default")


def _pull_secrets(snapshot: Snapshot) -> tuple[str, ...]:
    """The operator's own. Only the cluster knows the name of one that `up` made."""
    lists = (dig(policy, "spec.validator.imagePullSecrets") or () for policy in snapshot.objects("ClusterPolicy"))
    return tuple(name for names in lists for name in names)


def _failures(results: list[Result]) -> Iterator[Finding]:
    failed = [result for result in results if result.outcome == "failed"]
    for why in dict.fromkeys(result.why for result in failed):
        alike = [result for result in failed if result.why == why]
        names = [result.target.node for result in alike]
        # One node speaks for all those that said the same.
        tails = {"\n".join(redact_text(r.evidence).strip().splitlines()[-8:]): r.target.node for r in reversed(alike)}
        evidence = tuple(f"{node}: {tail}" for tail, node in tails.items() if tail)[-3:]
        fix = "Let the nodes pull the image, or give a copy of it with --image." if "image" in why else _DOCTOR
        yield Finding(
            "verify-failed", "error", f"The test failed on {some(names, _NAMED)}: {why}.", fix, tuple(names), evidence
        )


def _skips(skipped: dict[str, str]) -> Iterator[Finding]:
    for why in dict.fromkeys(skipped.values()):
        names = sorted(name for name in skipped if skipped[name] == why)
        fix = "Run `gpu-platform verify --node NAME` once a GPU is free there." if why == targets.BUSY else _DOCTOR
        yield Finding("verify-skipped", "warning", f"Skipped {some(names, _NAMED)}: {why}.", fix, tuple(names))


def _passes(results: list[Result]) -> Iterator[Finding]:
    passed = [result.target for result in results if result.outcome == "passed"]
    if real := [target.node for target in passed if not target.mock]:
        summary = f"CUDA vector-add passed on {some(real, _NAMED)}."
        yield Finding("verify-passed", "info", summary, "None needed.", tuple(real))
    if mock := [target.node for target in passed if target.mock]:
        summary = f"`nvidia-smi -L` listed Mokka's mock GPUs on {some(mock, _NAMED)}. CUDA was not tested."
        yield Finding("verify-mock-only", "info", summary, "None needed: mock GPUs cannot run CUDA.", tuple(mock))
