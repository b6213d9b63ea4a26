"""Pools for the groups of nodes that NVIDIADrivers already tell apart."""

from gpu_platform.charts.gpu_operator.pools.labels import POOL_LABEL
from gpu_platform.cluster.objects import at, labels_of, name_of
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.adopt.install import Choice, Install, owner_of, title_of


def with_pools(draft: Draft, install: Install, choice: Choice) -> Draft:
    """The drivers stay as they are. Under another name, an NVIDIADriver would swap its nodes' driver with no drain."""
    ours = {record.title for record in choice.releases.values()}
    for item in install.cluster.objects("NVIDIADriver"):
        name, selector = labels_of(item).get(POOL_LABEL) or name_of(item), at(item, "spec", "nodeSelector")
        tried = draft.set(("pools", name, "nodeSelector"), selector or None)
        is_pool = bool(selector) and tried.is_no_worse_than(draft)
        draft = tried if is_pool else draft
        if owner_of(item) not in ours:
            fix = "Keep managing it as you do now."
            if is_pool:
                fix += f" The stack knows its nodes as pool {name}."
            choice.leave(title_of(item), "taking it over would reload its nodes' driver", fix)
    return draft
