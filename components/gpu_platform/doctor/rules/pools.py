"""Nodes whose MIG layout or sharing config cannot be applied."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import yaml

from gpu_platform.doctor.causes.reading import last_words
from gpu_platform.doctor.hits import Cause, Hit
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case
from gpu_platform.doctor.model.layout import MIG_STATE
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.objects import at, name_of
from gpu_platform.helm.values import dig
from gpu_platform.nvidia.pools import MIG_LABEL, PLUGIN_LABEL
from gpu_platform.nvidia.pools.offer import ENTRY_PREFIX, WHOLE_GPUS

LAYOUT_GONE = Cause(
    "layout-gone",
    "gpus",
    "the node is labelled for `{layout}`, a layout that {fate}.",
    "For whole GPUs, drain it and run `kubectl label node NODE --overwrite {reset}`, and take the labels off its node "
    "group. Or bring the layout back in `pools`.",
    "add it to `migManager.config` or `devicePlugin.config`.",
)
MIG_FAILED = Cause(
    "mig-failed",
    "gpus",
    "the MIG manager could not apply the layout `{layout}`.",
    "Check that the layout suits this GPU model, which `gpu` in its pool should name. If a GPU was in use, drain the "
    "node and delete its MIG manager pod to try again. A cloud VM may need a reboot to turn MIG on.",
    permanent=False,
)
_SECTIONS = {MIG_LABEL: roles.MIG_MANAGER, PLUGIN_LABEL: roles.PLUGIN}
_RESET = f"{MIG_LABEL}={WHOLE_GPUS[MIG_LABEL]} {PLUGIN_LABEL}-"


def layouts(case: Case) -> Iterator[Hit]:
    """Of a plan this only warns, as it is the gate's job to judge the nodes once `up` has relabelled them."""
    if not case.setup.spec:
        return
    known = {label: _layout_names(case, label) for label, role in _SECTIONS.items() if case.setup.has(role)}
    relabelled = {node for pool in case.fleet.pools for node in pool.nodes} if case.setup.planned else set()
    for node in case.fleet.gpu_nodes:
        gone = [label for label, names in known.items() if _is_gone(node.labels.get(label), names)]
        if gone and node.name not in relabelled:
            fate = "these settings do not have" if case.setup.planned else "no longer exists"
            evidence = (f"{label}={node.labels[label]}" for label in gone)
            hit = LAYOUT_GONE.hit([node.name], *evidence, layout=node.labels[gone[0]], fate=fate, reset=_RESET)
            yield hit.error_if(not case.setup.planned and _suffers(node, gone, known))
        elif MIG_LABEL in known and node.labels.get(MIG_STATE) == "failed" and not case.setup.planned:
            yield _failure(case, node)


def _layout_names(case: Case, label: str) -> set[str] | bool:
    """The layouts of the custom config. False if there is none, and True if there is one that we cannot read."""
    config = case.setup.get(f"{_SECTIONS[label].section}.config", {})
    if not config.get("name"):
        return False
    live = (item for item in case.fleet.snapshot.objects("ConfigMap") if name_of(item) == config["name"])
    data = config.get("data") or next(live, {}).get("data")
    if not isinstance(data, Mapping):
        return True
    return set(data) if label == PLUGIN_LABEL else _mig_names(str(data.get("config.yaml"))) or True


def _mig_names(text: str) -> set[str]:
    try:
        configs: Any = dig(yaml.safe_load(text), "mig-configs")
    except yaml.YAMLError:
        return set()
    return set(map(str, configs)) if isinstance(configs, Mapping) else set()


def _is_gone(value: str | None, names: set[str] | bool) -> bool:
    """With no custom config, only a pool's name is surely none of the built-in ones."""
    if not value or names is True:
        return False
    return value not in names if names else value.startswith(ENTRY_PREFIX)


def _suffers(node: Node, gone: list[str], known: Mapping[str, set[str] | bool]) -> bool:
    """A label does no harm while nothing reads it: a plugin with no config, or a GPU with no MIG manager."""
    return (PLUGIN_LABEL in gone and bool(known[PLUGIN_LABEL])) or (MIG_LABEL in gone and MIG_STATE in node.labels)


def _failure(case: Case, node: Node) -> Hit:
    """`failed` outlasts a mended layout for a moment, so it is final only if the log shows this very layout failing."""
    layout, config = node.labels.get(MIG_LABEL, ""), case.setup.get("migManager.config.name")
    evidence, final = [f"{MIG_STATE}=failed on {node.labels.get('nvidia.com/gpu.product', node.name)}"], False
    for pod in node.pods.get(roles.MIG_MANAGER, ()):
        mounted = {at(volume, "configMap", "name") for volume in pod.spec.get("volumes") or ()}
        if not pod.outdated and (not config or config in mounted):
            attempt = (case.fleet.log(pod.main) or "").rpartition("Updating to MIG config: ")[2]
            final = bool(re.match(rf'{re.escape(layout)}["\s].*level=error', attempt, re.DOTALL))
            evidence += last_words(case.fleet, pod.main)
    return replace(MIG_FAILED.hit([node.name], "\n".join(evidence), layout=layout), permanent=final)
