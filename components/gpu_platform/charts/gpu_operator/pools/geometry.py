"""Whether a MIG layout fits a GPU, and what the built-in layouts mean."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from gpu_platform.charts.gpu_operator.pool_settings import Pool
from gpu_platform.charts.gpu_operator.pools.models import MEDIA, MIG_MODELS, GpuModel, Profile, models_called

Counts = Mapping[str, int]
"""Instances on one GPU, by profile."""


def misfit(model: GpuModel, counts: Counts) -> str | None:
    """Why these instances of the model's own profiles do not fit on one GPU. None if they do."""
    for kind in ("compute", "memory"):
        needed = sum(getattr(model.profiles[name], kind) * count for name, count in counts.items())
        if needed > (has := getattr(model.whole, kind)):
            return f"this needs {needed} {kind} slices, and the {model.name} has {has}"
    if sum(count for name, count in counts.items() if MEDIA in name) > 1:
        return f"only one instance on a GPU can have the media engines (`{MEDIA}`)"
    instances = [model.profiles[name] for name, count in counts.items() for _ in range(count)]
    if not _can_place(sorted(instances, key=lambda profile: len(profile.starts))):
        return f"these instances cannot all be placed in the memory of the {model.name}"
    return None


def _can_place(instances: Sequence[Profile], taken: frozenset[int] = frozenset()) -> bool:
    if not instances:
        return True
    first, *rest = instances
    spans = (frozenset(range(start, start + first.memory)) for start in first.starts)
    return any(_can_place(rest, taken | span) for span in spans if not span & taken)


def most(model: GpuModel, profile: str) -> int:
    """How many instances of one profile fit."""
    return 1 if MEDIA in profile else len(model.profiles[profile].starts)


def built_in_layouts(model: GpuModel) -> dict[str, Counts]:
    """The layouts that the MIG manager itself would offer on this model."""
    uniform: dict[str, Counts] = {f"all-{dotted(name)}": {name: most(model, name)} for name in model.profiles}
    return {**uniform, "all-balanced": model.balanced, "all-enabled": {}}


def dotted(profile: str) -> str:
    """A profile as labels and resource names spell it."""
    return profile.replace("+", ".")


def candidates(pool: Pool) -> tuple[GpuModel, ...]:
    """The models that a pool is checked against: those that `gpu` names, or else all with MIG."""
    return models_called(pool.gpu) if pool.gpu else MIG_MODELS


def meanings(layout: str | Counts, models: Sequence[GpuModel]) -> list[tuple[GpuModel, Counts]]:
    """Each of the models that has this layout's profiles, with the instances that it would get."""
    if isinstance(layout, str):
        found = [(model, built_in_layouts(model).get(layout)) for model in models if model.profiles]
    else:
        found = [(model, layout if layout.keys() <= model.profiles.keys() else None) for model in models]
    known = [(model, counts) for model, counts in found if counts is not None]
    # A variant that no device id tells apart counts only for what is its alone.
    return [(model, counts) for model, counts in known if model.device_ids] or known


def variants(pool: Pool) -> list[tuple[Counts, tuple[str, ...]]]:
    """The instances that a pool's GPUs get: one entry, or one for each set of device ids where models differ."""
    if not isinstance(pool.mig, str):
        return [] if pool.mig is None else [(pool.mig, ())]
    found = meanings(pool.mig, candidates(pool)) or meanings(pool.mig, MIG_MODELS)
    by_counts: dict[tuple[tuple[str, int], ...], tuple[str, ...]] = defaultdict(tuple)
    for model, counts in found:
        by_counts[tuple(counts.items())] += model.device_ids
    if len(by_counts) > 1:
        return [(dict(counts), device_ids) for counts, device_ids in by_counts.items()]
    return [(found[0][1] if found else _assumed(pool.mig), ())]


def _assumed(layout: str) -> Counts:
    """Our reading of `all-<profile>` for a profile of no known model: as many as seven compute slices hold."""
    size, memory, *extras = layout.removeprefix("all-").split(".", 2)
    profile = "+".join([f"{size}.{memory}", *extras])
    return {profile: 1 if MEDIA in profile else max(7 // int(size.removesuffix("g")), 1)}
