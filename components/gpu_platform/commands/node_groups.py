"""The labels that a pool's nodes need from birth, as each cloud's node groups take them."""

import textwrap
from collections.abc import Iterator, Mapping

import yaml

from gpu_platform.charts.gpu_operator.pools.labels import NO_POOL
from gpu_platform.charts.gpu_operator.pools.offer import Offer
from gpu_platform.core.phrases import assignments


def snippets(pool: Offer) -> str:
    title = "Nodes in no pool" if pool.name == NO_POOL else f"Pool {pool.name}"
    if not pool.labels or pool.nodes:
        return f"{title}: {'`up` labels the nodes that it names' if pool.nodes else 'no label is needed'}."
    forms = (f"  {where}\n{textwrap.indent(text.rstrip(), '    ')}" for where, text in _forms(pool.labels))
    return "\n".join([f"{title}:", *forms])


def _forms(labels: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    yield "Karpenter NodePool", yaml.safe_dump({"spec": {"template": {"metadata": {"labels": dict(labels)}}}})
    yield "EKS: aws eks create-nodegroup", f"--labels {assignments(labels, ',')}"
    yield "GKE: gcloud container node-pools create", f"--node-labels={assignments(labels, ',')}"
    yield "AKS: az aks nodepool add", f"--labels {assignments(labels)}"
