"""The GPU quotas in Kueue's queues."""

from collections.abc import Iterator
from typing import NamedTuple

from gpu_platform.cluster.objects import Object, at, grouped, quantity


class Share(NamedTuple):
    flavor: str
    resource: str
    quota: int
    used: int
    borrowed: int


def gpu_shares(queue: Object) -> Iterator[Share]:
    """A ClusterQueue's quotas. One of 0 is left out while it is unused, unless its flavor has no other."""
    usage = {
        (flavor["name"], entry["name"]): entry
        for flavor in at(queue, "status", "flavorsUsage") or ()
        for entry in flavor.get("resources") or ()
    }
    shares = []
    for flavor in (each for group in at(queue, "spec", "resourceGroups") or () for each in group.get("flavors") or ()):
        for entry in (each for each in flavor.get("resources") or () if "nvidia.com" in each["name"]):
            use = usage.get((flavor["name"], entry["name"]), {})
            counts = (entry.get("nominalQuota"), use.get("total"), use.get("borrowed"))
            shares.append(Share(flavor["name"], entry["name"], *(int(quantity(count)) for count in counts)))
    for own in grouped(shares, lambda share: share.flavor).values():
        yield from [share for share in own if share.quota or share.used] or own[:1]
