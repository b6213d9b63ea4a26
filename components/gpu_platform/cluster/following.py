"""A list of objects, kept current from a watch's events."""

from collections.abc import Callable, Iterable

from pydantic_core import from_json

from gpu_platform.cluster.objects import Object, name_of, namespace_of


class Followed:
    def __init__(self, items: Iterable[Object], version: str) -> None:
        self._items = {_key(item): item for item in items}
        self.version = version

    def objects(self) -> list[Object]:
        return [self._items[key] for key in sorted(self._items)]

    def catch_up(self, events: bytes, each: Callable[[Object], Object]) -> bool:
        """False if the list must be read again: the version has expired, or the answer was cut short."""
        try:
            parsed = [from_json(line) for line in events.splitlines()]
        except ValueError:
            return False
        for event in parsed:
            if event.get("type") not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
                return False
            item = event["object"]
            self.version = item["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._items.pop(_key(item), None)
            elif event["type"] != "BOOKMARK":
                self._items[_key(item)] = each(item)
        return True


def _key(item: Object) -> tuple[str, str]:
    return namespace_of(item), name_of(item)
