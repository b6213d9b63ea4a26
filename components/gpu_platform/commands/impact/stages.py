"""The stages in which `rollout` takes a change to the nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gpu_platform.charts.gpu_operator.pools.offer import Offer, offers, unpooled
from gpu_platform.commands.impact.affected import GpuPod, GpuWork
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.fields import seconds
from gpu_platform.core.phrases import counted, some
from gpu_platform.doctor.model import staging
from gpu_platform.plan.settings import PlatformSettings

_NAMED = 5


class Stage(NamedTuple):
    title: str
    pool: str | None
    nodes: list[str] | None = None
    """None where no cluster was read."""
    pods: list[GpuPod] | None = None

    def __str__(self) -> str:
        if self.nodes is None or self.pods is None:
            return self.title
        pods = f"{counted(len(self.pods), 'GPU pod')} ({some(self.pods, _NAMED)})" if self.pods else "no GPU pod"
        return f"{self.title}: {some(self.nodes, _NAMED)}, with {pods}"

    def as_json(self) -> dict[str, Any]:
        pods = None if self.pods is None else [pod.as_json() for pod in self.pods]
        return {"name": self.title, "pool": self.pool, "nodes": self.nodes, "pods": pods}


def stages_of(changes: Sequence[Change], settings: PlatformSettings, work: GpuWork | None) -> list[Stage]:
    rolling = [each for each in changes if each.rollout and each.rollout.automatic]
    if not (rolling and (rollout := settings.rollout)):
        return []
    if work:
        nodes, pods = work.reach(rolling)
        found = staging.stages(work.case, rollout, (work.nodes[name] for name in nodes), rollout.canary)
        named = ((stage, [node.name for node in stage.nodes]) for stage in found)
        return [Stage(each.title, each.pool, own, [pod for pod in pods if pod.node in own]) for each, own in named]
    drivers = {each.rollout.driver for each in rolling if each.rollout}
    groups: dict[str | None, Offer] = {None: unpooled(settings)}
    groups.update(offers(settings).items())
    reached = [
        name
        for name in staging.pools_in_turn(settings.pools, rollout)
        if groups[name].driver.mode == "container" and not drivers.isdisjoint(("", groups[name].driver_object))
    ]
    whole = [Stage(staging.pool_title(name, has_pools=bool(settings.pools)), name) for name in reached]
    if not (whole and rollout.canary):
        return whole
    first, *others = whole
    return [Stage(f"the canary of {first.title}", first.pool), Stage(f"the rest of {first.title}", first.pool), *others]


def describe(stages: Sequence[Stage], settings: PlatformSettings) -> list[str]:
    if not (stages and settings.rollout):
        return []
    checks = ["the gate", *(["the test workload"] if settings.readiness.verify else [])]
    checks += [f"a soak of {settings.rollout.soak}"] if seconds(settings.rollout.soak) else []
    lines = [f"Stage {number}, {stage}." for number, stage in enumerate(stages, 1)]
    return [*lines, f"Each stage must pass {' and '.join(checks)}. If one fails, later nodes keep their pods."]
