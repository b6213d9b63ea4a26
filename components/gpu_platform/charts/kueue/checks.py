"""What is wrong with the teams, their quotas, or the reach of Kueue's webhooks."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.common import operator_namespace, unknown_pool
from gpu_platform.charts.kueue.chart import CONFIG, KUEUE, NAMESPACE_NAME, configuration
from gpu_platform.charts.kueue.flavors import WHOLE_CLUSTER, Flavor, flavors
from gpu_platform.charts.kueue.objects import covered
from gpu_platform.charts.kueue.settings import QueuesSettings, Team, WithQueues
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.findings import Finding, conflict, did_you_mean, error, warning
from gpu_platform.core.labels import selects
from gpu_platform.core.leaves import printable
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.parts import Releases
from gpu_platform.core.phrases import some
from gpu_platform.core.settings import present
from gpu_platform.core.steps import is_held_back
from gpu_platform.core.validation import required
from gpu_platform.core.values import dig, key_path

_CONFIG_KEYS = """apiVersion kind namespace webhook leaderElection metrics health pprofBindAddress controller tls
    manageJobsWithoutQueueName managedJobsNamespaceSelector internalCertManagement waitForPodsReady clientConnection
    integrations multiKueue fairSharing admissionFairSharing resources featureGates objectRetentionPolicies
    visibilityServer"""
_MOST_PER_FLAVOR, _MOST_PER_GROUP, _MOST_PAIRS = 8, 64, 512


def check_queues(settings: WithQueues, releases: Releases) -> Iterator[Finding]:
    queues, every = present(settings.queues), flavors(settings)
    ours = {"kube-system", operator_namespace(settings), *(release.namespace for release in releases.values())}
    raw = dig(queues.values, CONFIG)
    is_ours = raw is None and not is_held_back(tuple(CONFIG.split(".")), queues.hold_back)
    if is_ours and not queues.teams:
        yield required("queues.teams", "Kueue would have no queue.", entry=".NAME.namespaces[0]")
    if queues.teams and queues.version and version_numbers(queues.version) < (0, 19):
        cause = "before 0.19 Kueue admits no job that asks for CPU or memory to these queues."
        yield conflict("queues.version", cause, "Use 0.19 or later.", "queues.teams")
    for name, team in queues.teams.items():
        yield from _team(f"queues.teams.{name}", team, ours, every, settings)
    for flavor in every.values():
        if any(flavor.name in team.gpus for team in queues.teams.values()):
            yield from _size(flavor)
    yield from _config_keys(queues) if is_ours else _replaced_config(queues)
    config = printable(configuration(settings)) if is_ours else _parsed(raw)
    by_teams = {namespace for team in queues.teams.values() for namespace in team.namespaces}
    key = "queues.config" if is_ours else f"queues.values.{CONFIG}"
    yield from _reach(key, config, ours - by_teams, releases["kueue"].namespace, is_adopted="kueue" in settings.adopt)


def _team(key: str, team: Team, ours: set[str], every: Mapping[str, Flavor], settings: WithQueues) -> Iterator[Finding]:
    if not team.namespaces:
        yield required(f"{key}.namespaces", "The team could submit no job.", entry="[0]")
    for namespace in sorted(ours.intersection(team.namespaces)):
        cause = f"`{namespace}` holds the platform's own pods, which Kueue's webhooks would refuse while it is down."
        yield conflict(f"{key}.namespaces", cause, "Give the team a namespace of its own.")
    if not team.gpus:
        yield required(f"{key}.gpus", "The team could start no job.", entry=f".{next(iter(every))}")
    for pool, quota in team.gpus.items():
        if pool in every:
            yield from _quota(f"{key}.gpus.{pool}", quota, every[pool])
        elif settings.pools:
            yield unknown_pool(f"{key}.gpus.{pool}", pool, settings)
        else:
            fix = f"Write `{WHOLE_CLUSTER}` for all GPU nodes, or describe `{pool}` in `pools`."
            yield conflict(f"{key}.gpus.{pool}", "the stack has no pools.", fix, "pools")
    totals = [sum(every[pool].quota_of(team).values()) for pool in team.gpus if pool in every]
    if totals and not any(totals) and not team.borrow and all(isinstance(each, int) for each in team.gpus.values()):
        cause = "every quota is 0 and the team may not borrow, so none of its GPU jobs can start."
        yield warning("setting-conflict", f"{key}.gpus", cause, "Give it GPUs, or set `borrow: true`.")
    resources = len(covered(every))
    if max(resources, len(team.gpus)) > _MOST_PER_GROUP or resources * len(team.gpus) > _MOST_PAIRS:
        cause = (
            f"a queue takes {_MOST_PER_GROUP} pools and {_MOST_PER_GROUP} resources, and {_MOST_PAIRS} pairs of them."
        )
        yield error("setting-invalid", f"{key}.gpus", cause, "Split the team.")


def _quota(key: str, quota: int | dict[str, int], flavor: Flavor) -> Iterator[Finding]:
    offered = some(flavor.resources, 8)
    if not isinstance(quota, dict):
        if len(flavor.resources) > 1:
            fix = f"Give a count for each that the team may use, like `{{{flavor.resources[0]}: {quota}}}`."
            yield conflict(key, f"the pool offers several resources: {offered}.", fix)
        return
    for word in quota:
        if not flavor.resource_called(word):
            fix = did_you_mean(word, flavor.resources, "Use one of those.")
            cause = f"the pool has no such resource. It offers {offered}."
            yield conflict(key_path([*key.split("."), word]), cause, fix, f"pools.{flavor.name}")


def _size(flavor: Flavor) -> Iterator[Finding]:
    for field, entries in {"nodeSelector": flavor.labels, "tolerations": flavor.tolerations}.items():
        if len(entries) > _MOST_PER_FLAVOR:
            key = f"pools.{flavor.name}.{field}" if flavor.labels else field
            cause = f"Kueue takes {_MOST_PER_FLAVOR} of these for a pool, and with ours there are {len(entries)}."
            yield conflict(key, cause, "Use fewer.", "queues")


def _config_keys(queues: QueuesSettings) -> Iterator[Finding]:
    for key in sorted(queues.config.keys() - _CONFIG_KEYS.split() if queues.version in (None, KUEUE.version) else ()):
        fix = did_you_mean(key, _CONFIG_KEYS.split(), "Remove it.")
        yield error("setting-unknown", f"queues.config.{key}", "Kueue would not start with this unknown field.", fix)


def _replaced_config(queues: QueuesSettings) -> Iterator[Finding]:
    if queues.teams or queues.config:
        cause = "Kueue runs without our configuration, so the teams' jobs may never be admitted."
        fix = "Remove it from `queues.values` and `queues.holdBack`, and put your own fields in `queues.config`."
        yield warning("setting-held-back", f"queues.values.{CONFIG}", cause, fix)


def _parsed(text: Any) -> Any:
    try:
        return Parser().yaml_document(text) if isinstance(text, str) else {}
    except (UnreadableError, yaml.YAMLError, ValueError):
        return {}


def _reach(key: str, config: Any, ours: set[str], own: str, *, is_adopted: bool) -> Iterator[Finding]:
    """A cluster that ran so before it was adopted is only warned."""
    everywhere = {"matchExpressions": [{"key": NAMESPACE_NAME, "operator": "NotIn", "values": ["kube-system", own]}]}
    selector = dig(config, "managedJobsNamespaceSelector", everywhere)
    try:
        reached = sorted(name for name in ours if selects(selector, {NAMESPACE_NAME: name}))
    except (AttributeError, LookupError, TypeError):
        yield error("setting-invalid", key, "`managedJobsNamespaceSelector` is no label selector.", "Correct it.")
        return
    if reached:
        cause = f"Kueue's webhooks reach {some(reached)}, so while it is down no driver pod or Helm hook starts there."
        fix = "Make `managedJobsNamespaceSelector` list only the teams' namespaces, as `queues.teams` does by itself."
        yield (warning if is_adopted else error)("queue-webhooks", key, cause, fix)
