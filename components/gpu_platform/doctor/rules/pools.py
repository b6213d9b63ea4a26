"""Nodes whose MIG layout or sharing config cannot be applied."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import yaml

from gpu_platform.charts.gpu_operator.pools.configs import mig_layout
from gpu_platform.charts.gpu_operator.pools.labels import ENTRY_PREFIX, MIG_LABEL, PLUGIN_LABEL, WHOLE_GPUS
from gpu_platform.charts.gpu_operator.pools.offer import Offer, claims_on
from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.gpus import MIG_STATE
from gpu_platform.cluster.objects import at, moment
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.values import dig
from gpu_platform.doctor.causes import MIG_FAILED
from gpu_platform.doctor.hits import Cause, Hit, Hits
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.setup import Setup
from gpu_platform.doctor.model.stages import DRIVER_STUCK_AFTER
from gpu_platform.doctor.reading import RETRIES, describe_failure, last_lines, recognise

LAYOUT_GONE = Cause(
    "layout-gone",
    "gpus",
    "the node is labelled for `{layout}`, a layout that {fate}.",
    "For whole GPUs, drain it and run `kubectl label node NODE --overwrite {reset}`, and take the labels off its node "
    "group. Or bring the layout back in `pools`.",
    "add it to `migManager.config` or `devicePlugin.config`.",
)
NO_MANAGER = Cause(
    "mig-not-managed",
    "layout",
    "the node is labelled for the MIG layout `{layout}`, but no MIG manager runs on it to apply that.",
    "If its GPUs have no MIG, remove the label. Otherwise check that `operands.migManager` is on, and that GPU Feature "
    "Discovery has labelled the node nvidia.com/mig.capable=true.",
)
_Known = Mapping[str, set[str] | None]
"""By label, the layouts in its custom config: none if there is no such config, and None if it cannot be read."""
_LOG_TIME = re.compile(r'time="([^"]+)"')
_RESET = f"{MIG_LABEL}={WHOLE_GPUS[MIG_LABEL]} {PLUGIN_LABEL}-"


def layouts(case: Case) -> Hits:
    known = _known(case, case.setup)
    for node in case.gpu_nodes:
        if gone := _gone(node, known):
            yield _stranded(node, gone, "no longer exists").error_if(_suffers(node, gone, known))
        elif (MIG_LABEL in known or not case.policy) and node.labels.get(MIG_STATE) == "failed":
            yield _failure(case, node)


def hung_layouts(case: Case) -> Hits:
    """The label `pending` has no timestamp. The MIG manager's log has, and its pod shows if it keeps crashing."""
    for node in (report.node for report in case.stuck if report.node.labels.get(MIG_STATE) == "pending"):
        for pod in node.pods.get(roles.MIG_MANAGER, ()):
            stamps = _LOG_TIME.findall(case.log(pod.main) or "")
            silent = stamps and case.age(moment(stamps[-1])) > DRIVER_STUCK_AFTER
            if silent or (not pod.ready and pod.main.restarts >= RETRIES):
                evidence = f"{MIG_STATE} stays pending\n{describe_failure(case, pod.main)}"
                yield _with_cause(case, node, _failed(node, evidence))


def unbegun_layouts(case: Case) -> Hits:
    """The MIG manager has announced a layout and gone silent, so the node's state is still what it was."""
    for node in filter(None, map(case.nodes.get, sorted(case.nodes_with_logs))):
        for pod in node.pods.get(roles.MIG_MANAGER, ()) if node.labels.get(MIG_STATE) in ("success", None) else ():
            last = "".join(case.current_log(pod.main).splitlines()[-1:])
            stamps = _LOG_TIME.findall(last)
            if "Updating to MIG config" in last and stamps and case.age(moment(stamps[0])) > DRIVER_STUCK_AFTER:
                fix = "Delete the node's MIG manager pod. If it hangs again, as on an OS with no systemd, use v0.12.3."
                summary = "the MIG manager hangs before it changes the layout."
                yield MIG_FAILED.hit([node.name], last).worded(summary, fix)


def unmanaged_layouts(case: Case) -> Hits:
    """A pool's label is on its nodes whether or not it has a MIG layout."""
    for node in (report.node for report in case.reports.values() if report.works and case.has_operator):
        layout = node.labels.get(MIG_LABEL, WHOLE_GPUS[MIG_LABEL])
        is_asked = layout != WHOLE_GPUS[MIG_LABEL] and not layout.startswith(ENTRY_PREFIX)
        if is_asked and MIG_STATE not in node.labels and roles.MIG_MANAGER not in node.pods:
            yield from () if node.is_cut or node.devices else [NO_MANAGER.hit([node.name], layout=layout)]


def planned_layouts(case: PlannedCase) -> Hits:
    """Nodes that `up` would strand. It only warns, so that it never blocks an `up` that fixes something else."""
    running, planned = _known(case, case.running), _known(case, case.setup)
    for node in case.gpu_nodes:
        if (
            not claims_on(case.pools, node.name, node.labels)
            and (gone := _gone(node, planned))
            and not _gone(node, running)
        ):
            yield _stranded(node, gone, "these settings do not have").error_if(False)


def _stranded(node: Node, gone: list[str], fate: str) -> Hit:
    evidence = (f"{label}={node.labels[label]}" for label in gone)
    return LAYOUT_GONE.hit([node.name], *evidence, layout=node.labels[gone[0]], fate=fate, reset=_RESET)


def _known(case: Case, setup: Setup) -> _Known:
    known: dict[str, set[str] | None] = {}
    for label, role, read in ((MIG_LABEL, roles.MIG_MANAGER, mig_configs), (PLUGIN_LABEL, roles.PLUGIN, _data)):
        if setup.spec and setup.has(role):
            config = setup.get(f"{role.section}.config", {})
            known[label] = (set(read(case, config)) or None) if config.get("name") else set()
    return known


def _data(case: Case, config: Mapping[str, Any]) -> Mapping[str, Any]:
    data = config.get("data") or case.named("ConfigMap", config.get("name")).raw.get("data")
    return data if isinstance(data, Mapping) else {}


def mig_configs(case: Case, config: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of each layout in `migManager.config`."""
    try:
        configs = dig(Parser().yaml_document(str(_data(case, config).get("config.yaml"))), "mig-configs")
    except (UnreadableError, yaml.YAMLError, ValueError):
        return {}
    return {str(name): entries for name, entries in configs.items()} if isinstance(configs, Mapping) else {}


def partitions_now(case: Case, node: Node) -> Any:
    """What the node's label asks of the MIG manager that runs, to compare. None for whole GPUs."""
    layout = node.labels.get(MIG_LABEL, WHOLE_GPUS[MIG_LABEL])
    if entries := mig_configs(case, case.running.get("migManager.config", {})).get(layout):
        return entries if any(dig(entry, "mig-enabled") is not False for entry in entries) else None
    return None if layout == WHOLE_GPUS[MIG_LABEL] else layout


def partitions_of(pool: Offer) -> Any:
    """The same for a pool."""
    return mig_layout(pool.pool) if pool.pool.mig else None


def _gone(node: Node, known: _Known) -> list[str]:
    """Its labels that name no layout. With no custom config, only a pool's name is surely not a built-in one."""
    return [
        label
        for label, names in known.items()
        if (value := node.labels.get(label))
        and names is not None
        and (value not in names if names else value.startswith(ENTRY_PREFIX))
    ]


def _suffers(node: Node, gone: list[str], known: _Known) -> bool:
    """A label does no harm while nothing reads it: a plugin with no config, or a GPU with no MIG manager."""
    return (PLUGIN_LABEL in gone and bool(known[PLUGIN_LABEL])) or (MIG_LABEL in gone and MIG_STATE in node.labels)


def _failure(case: Case, node: Node) -> Hit:
    """`failed` outlasts a fixed layout for a moment, so it is final only if the log shows this very layout failing."""
    layout, config = node.labels.get(MIG_LABEL, ""), case.setup.get("migManager.config.name")
    evidence, final = [f"{MIG_STATE}=failed on {node.labels.get(PRODUCT_LABEL, node.name)}"], False
    for pod in node.pods.get(roles.MIG_MANAGER, ()):
        mounted = {at(volume, "configMap", "name") for volume in pod.spec.get("volumes") or ()}
        if not pod.outdated and (not config or config in mounted):
            attempt = (case.log(pod.main) or "").rpartition("Updating to MIG config: ")[2]
            final = bool(re.match(rf'{re.escape(layout)}["\s].*level=error', attempt, re.DOTALL))
            evidence += last_lines(case, pod.main)
    return replace(_with_cause(case, node, _failed(node, "\n".join(evidence))), permanent=final)


def _failed(node: Node, evidence: str) -> Hit:
    summary = f"the MIG manager could not apply the layout `{node.labels.get(MIG_LABEL, '')}`."
    return MIG_FAILED.hit([node.name], evidence).worded(summary)


def _with_cause(case: Case, node: Node, failure: Hit) -> Hit:
    """The log may tell why."""
    current = [pod.main for pod in node.pods.get(roles.MIG_MANAGER, ()) if not pod.outdated]
    if not (known := recognise(case, node.name, current, settled=False)):
        return failure
    summary = f"{failure.summary} {known.summary[0].upper()}{known.summary[1:]}"
    return replace(known, summary=summary, stage=failure.stage)
