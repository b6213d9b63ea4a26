"""The dashboard's panels of allocation and use, by pool, namespace and pod. A device is a GPU or a MIG instance."""

import json
import re

from gpu_platform.charts.gpu_operator import metrics, series
from gpu_platform.charts.gpu_operator.part import operator_release
from gpu_platform.charts.gpu_operator.pools.labels import ENTRY_PREFIX, WHOLE_GPUS
from gpu_platform.charts.gpu_operator.pools.offer import offers
from gpu_platform.charts.monitoring.settings import WithMonitoring

_CHOSEN = 'node=~"$node"'
_DEVICE = f"node, {series.DEVICE}"
_MOST_PODS = 20
_Panel = tuple[str, str, str, str]
"""Title, query, unit and legend."""


def usage_rows(settings: WithMonitoring) -> list[list[_Panel]]:
    prefix = metrics.label_prefix(operator_release(settings).values)
    namespace, pod = f"{prefix}namespace", f"{prefix}pod"
    holders = f'{series.HOLDERS}{{{_CHOSEN}, {pod}!~"|nvidia-dcgm-exporter-.*"}}'
    busy = f"max by ({_DEVICE}) ({series.busy(matcher=_CHOSEN)})"

    def held(*labels: str) -> str:
        return f"group by ({', '.join([_DEVICE, *labels])}) ({holders})"

    def use(*labels: str) -> str:
        return f"avg by ({', '.join(labels)}) ({held(*labels)} * on ({_DEVICE}) group_left () {busy})"

    by_namespace, by_pod = f"{{{{{namespace}}}}}", f"{{{{{namespace}}}}}/{{{{{pod}}}}}"
    of_pods = f"topk({_MOST_PODS}, count by ({namespace}, {pod}) ({held(namespace, pod)}))"
    return [
        [
            ("Devices held, by pool", f"count by (pool) ({_with_pool(held(), settings)})", "short", "{{pool}}"),
            ("Devices held, by namespace", f"count by ({namespace}) ({held(namespace)})", "short", by_namespace),
            ("Devices held, by pod", of_pods, "short", by_pod),
        ],
        [
            ("Use, by pool", f"avg by (pool) ({_with_pool(busy, settings)})", "percent", "{{pool}}"),
            ("Use of held devices, by namespace", use(namespace), "percent", by_namespace),
            ("Use of held devices, by pod", f"bottomk({_MOST_PODS}, {use(namespace, pod)})", "percent", by_pod),
        ],
    ]


def selectors(settings: WithMonitoring) -> dict[str, dict[str, str]]:
    """By name, those of the pools that are told neither by their nodes' names nor by a layout's label."""
    others = (each for each in offers(settings).values() if not each.nodes)
    found = {each.name: each.node_selector for each in others if each.node_selector.keys().isdisjoint(WHOLE_GPUS)}
    return {name: dict(sorted(found[name].items())) for name in sorted(found)}


def _exported(key: str) -> str:
    """A node's label, as kube-state-metrics spells it."""
    plain = re.sub(r"\W", "_", key)
    return "label_" + re.sub("([a-z0-9])([A-Z])", r"\1_\2", plain).lower()


def _with_pool(query: str, settings: WithMonitoring) -> str:
    """A pool's nodes are those that it names, and those that kube-state-metrics shows with its label."""
    members = []
    for name, pool in sorted(settings.pools.items()):
        if named := "|".join(re.escape(node) for node in pool.nodes):
            members.append(
                f'label_replace(group by (node) (up{{node=~{json.dumps(named)}}}), "pool", "{name}", "", "")'
            )
    for name, selector in selectors(settings).items():
        matchers = ",".join(f"{_exported(key)}={json.dumps(value)}" for key, value in selector.items())
        members.append(f'label_replace(group by (node) (kube_node_labels{{{matchers}}}), "pool", "{name}", "", "")')
    for label in map(_exported, WHOLE_GPUS if settings.pools else ()):
        labelled = f'kube_node_labels{{{label}=~"{ENTRY_PREFIX}.+"}}'
        members.append(
            f'group by (node, pool) (label_replace({labelled}, "pool", "$1", "{label}", "{ENTRY_PREFIX}(.+)"))'
        )
    members.append(f'label_replace(group by (node) ({series.HOLDERS}), "pool", "(none)", "", "")')
    return f"{query} * on (node) group_left (pool) ({' or on (node) '.join(members)})"
