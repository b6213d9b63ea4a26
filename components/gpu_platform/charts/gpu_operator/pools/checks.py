"""Ways to share GPUs that cannot work: by themselves, beside each other, or with the other settings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools import geometry, offer
from gpu_platform.charts.gpu_operator.pools.models import MIG_MODELS, MODELS, MOST_MPS_CLIENTS, GpuModel
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.core.findings import Finding, conflict, did_you_mean, error, warning
from gpu_platform.core.leaves import is_opaque
from gpu_platform.core.parsing import UnreadableError
from gpu_platform.core.phrases import amounts
from gpu_platform.core.values import dig, key_path

_RAW_STRATEGY = "operator.values.mig.strategy"


def check_pools(settings: WithGpuOperator, values: Mapping[str, Any]) -> Iterator[Finding]:
    """`values` are the operator's, merged."""
    pool_of_node: dict[str, str] = {}
    for name, pool in settings.pools.items():
        key = f"pools.{name}"
        if pool.gpu and not geometry.candidates(pool):
            cause = f"we do not know the model `{pool.gpu}`, so this pool is passed on unchecked.{_assumption(pool)}"
            compare = "Compare a MIG layout with `nvidia-smi mig -lgip` on one of the nodes."
            fix = did_you_mean(pool.gpu, (model.name for model in MODELS), then=compare)
            yield warning("pool-unchecked", f"{key}.gpu", cause, fix)
        yield from _sharing(key, pool, settings)
        if pool.mig:
            yield from _layout(key, pool, pool.mig)
            yield from _mig(f"{key}.mig", pool, settings, values)
        if pool.mps:
            yield from _mps(f"{key}.mps", pool, settings, values)
        for node in pool.nodes:
            if (other := pool_of_node.setdefault(node, key)) != key:
                cause, fix = f"{node} is also in `{other}`.", "Keep it in one: all of a node's GPUs are shared alike."
                yield error("pool-overlap", f"{key}.nodes", cause, fix, f"{other}.nodes")
    yield from _raw_configs(settings)


def _assumption(pool: Pool) -> str:
    (counts, by_device), *_ = geometry.variants(pool) or [({}, ())]
    if by_device or not counts or not isinstance(pool.mig, str):
        return ""
    return f" `{pool.mig}` is taken to mean {amounts(counts.items())}; write counts if it does not."


def _layout(key: str, pool: Pool, layout: str | geometry.Counts) -> Iterator[Finding]:
    models = geometry.candidates(pool)
    found = geometry.meanings(layout, models)
    if models and not models[0].profiles:
        fix = "Use `timeSlicing` or `mps`, or correct `gpu`."
        yield error("mig-unsupported", f"{key}.mig", f"the {models[0].name} has no MIG.", fix, f"{key}.gpu")
    elif found and all(geometry.misfit(model, counts) for model, counts in found):
        model, counts = found[-1]
        limits = amounts((name, geometry.most(model, name)) for name in model.profiles)
        fix = f"Ask for fewer or smaller instances. Each alone, one {model.name} holds at most {limits}."
        yield error("mig-overfull", f"{key}.mig", f"{geometry.misfit(model, counts)}.", fix)
    elif not found and not pool.gpu:
        cause = f"no model that we know has this layout, so it is passed on unchecked.{_assumption(pool)}"
        yield warning("pool-unchecked", f"{key}.mig", cause, f"Set `{key}.gpu`, to have it checked.", f"{key}.gpu")
    elif not found and models:
        yield _wrong_profile(key, layout, models)


def _wrong_profile(key: str, layout: str | geometry.Counts, models: Sequence[GpuModel]) -> Finding:
    if isinstance(layout, str):
        kind, asked, choices = "layout", {layout}, [list(geometry.built_in_layouts(model)) for model in models]
    else:
        kind, asked, choices = "profile", set(layout), [list(model.profiles) for model in models]
    wrong = min((sorted(asked.difference(names)) for names in choices), key=len)
    fix = " ".join(f"The {model.name} has {', '.join(names)}." for model, names in zip(models, choices, strict=True))
    if others := [model.name for model, _ in geometry.meanings(layout, MIG_MODELS)]:
        fix += f" If the nodes have the {' or '.join(others)}, change `gpu`."
    cause = f"this GPU has no {kind} {', '.join(f'`{name}`' for name in wrong)}."
    return error("mig-profile", f"{key}.mig", cause, fix, f"{key}.gpu")


def _sharing(key: str, pool: Pool, settings: WithGpuOperator) -> Iterator[Finding]:
    for other, used in {"mig": pool.mig, "timeSlicing": pool.time_slicing}.items():
        if pool.mps and used:
            cause = f"the device plugin cannot combine MPS with `{other}`."
            yield conflict(f"{key}.mps", cause, "Keep one, or make two pools.", f"{key}.{other}")
    for way, used, gate in (("timeSlicing", pool.time_slicing, "TimeSlicingSettings"), ("mps", pool.mps, "MPSSupport")):
        if used and settings.allocation_of(pool) == "dra":
            cause = f"`{way}` pools need the device plugin. Under DRA, a pool offers whole GPUs or MIG."
            fix = (
                "Use `mig` or `allocation: device-plugin`. Or let pods share one ResourceClaim, "
                f"configured behind the alpha gate `dra.values.featureGates.{gate}`."
            )
            yield conflict(f"{key}.{way}", cause, fix, "allocation")
    if pool.rename and not pool.replicas:
        yield warning("setting-unused", f"{key}.rename", "only `timeSlicing` and `mps` can rename.", "Remove it.")


def _needs_operand(key: str, values: Mapping[str, Any], operand: str, job: str) -> Iterator[Finding]:
    if dig(values, f"{operand}.enabled") is False:
        fix = f"Remove `operands.{operand}` or `operator.values.{operand}.enabled`."
        yield conflict(key, f"`{operand}` {job}, and it is off.", fix, f"operands.{operand}")


def _mig(key: str, pool: Pool, settings: WithGpuOperator, values: Mapping[str, Any]) -> Iterator[Finding]:
    if settings.driver.mode == "mock":
        fix = "Use `timeSlicing`, or try MIG in `gpu-sandbox`."
        yield conflict(key, "Mokka has no MIG devices.", fix, "driver.mode")
        return
    yield from _needs_operand(key, values, "migManager", "applies the layout")
    yield from _needs_operand(key, values, "gfd", "marks the nodes that can do MIG")
    # The strategy is the whole cluster's, so raw values or another pool's MPS can force it on this pool.
    strategy, is_raw = offer.strategy(settings), dig(settings.operator.values, "mig.strategy")
    if strategy == "mixed" or settings.allocation_of(pool) == "dra" or pool.mps:
        return
    if is_opaque(strategy):
        yield error("setting-invalid", _RAW_STRATEGY, "pools are planned by this.", "Write a plain value.")
        return
    reason = _RAW_STRATEGY if is_raw else next(f"pools.{name}.mps" for name, p in settings.pools.items() if p.mps)
    forced = f"`{reason}` makes the cluster's MIG strategy `{strategy}`"
    if strategy != "single":
        yield conflict(key, f"{forced}, which hides MIG.", f"Remove `{reason}`.", reason)
    elif any(len(counts) != 1 for counts, _ in geometry.variants(pool)):
        cause = f"{forced}, which needs all of a node's instances to have one profile."
        yield conflict(key, cause, f"Use one profile, or remove `{reason}`.", reason)
    elif not is_raw:
        cause = f"{forced}, so pods request these instances as {offer.GPU_RESOURCE}, and no longer by profile."
        fix = f"Use `timeSlicing` in place of MPS, or accept it by setting `{_RAW_STRATEGY}: single`."
        yield warning("mig-strategy-single", key, cause, fix, reason)


def _mps(key: str, pool: Pool, settings: WithGpuOperator, values: Mapping[str, Any]) -> Iterator[Finding]:
    yield from _needs_operand(key, values, "gfd", "marks the nodes that run the MPS daemon")
    if offer.strategy(settings) == "mixed":
        cause = "the device plugin refuses MPS under the `mixed` MIG strategy."
        yield conflict(key, cause, f"Remove `{_RAW_STRATEGY}`, or use `timeSlicing`.", _RAW_STRATEGY)
    limit = max((model.mps_clients for model in geometry.candidates(pool)), default=MOST_MPS_CLIENTS)
    if pool.replicas > limit:
        cause = f"MPS serves at most {limit} clients on this GPU."
        yield error("setting-invalid", key, cause, "Lower it, or use `timeSlicing`.")


def _raw_configs(settings: WithGpuOperator) -> Iterator[Finding]:
    """Device plugin configs that come through raw values are held to the same limits as pools."""
    data = dig(settings.operator.values, offer.RAW_CONFIGS)
    for name, text in data.items() if isinstance(data, Mapping) else ():
        key = key_path(["operator", "values", *offer.RAW_CONFIGS, str(name)])
        for cause in dict.fromkeys(_faults(offer.raw_sharing(text), offer.strategy(settings))):
            yield conflict(key, cause, "Correct it, or say how nodes share GPUs with `pools`.")


def _faults(sharing: Any, strategy: str) -> Iterator[str]:
    if isinstance(sharing, UnreadableError):
        yield f"{sharing}."
    elif isinstance(sharing, Exception):
        yield "this is not YAML, so the device plugin would not start."
    sliced, mps = offer.shared_by("timeSlicing", sharing), offer.shared_by("mps", sharing)
    if mps and sliced:
        yield "the device plugin cannot combine MPS with time-slicing."
    if any("/mig-" in str(dig(resource, "name")) for resource in mps):
        yield "the device plugin cannot combine MPS with MIG."
    elif mps and strategy == "mixed":
        yield "the device plugin refuses MPS under the `mixed` MIG strategy."
    for resource in [*sliced, *mps]:
        replicas = dig(resource, "replicas")
        if not isinstance(replicas, int) or replicas < 2:
            yield "`replicas` must be a whole number, 2 or more."
        elif resource in mps and replicas > MOST_MPS_CLIENTS:
            yield f"MPS serves at most {MOST_MPS_CLIENTS} clients."
