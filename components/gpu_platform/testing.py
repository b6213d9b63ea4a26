"""Run a Pulumi program against mocks, and look at what it registered. No cluster is contacted, and no gate waits.

```python
recording = record(lambda: GpuPlatform("gpu", {"distribution": "eks"}))
assert recording.release("gpu-operator").inputs["values"]["driver"]["enabled"]
```
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pulumi.runtime import MockCallArgs, MockResourceArgs, Mocks, is_dry_run

from gpu_platform.core.leaves import Secret
from gpu_platform.deploy import sdk

__all__ = ["UNKNOWN", "Recorded", "Recording", "Secret", "record"]

UNKNOWN = sdk.UNKNOWN
"""What an input holds in a preview when its value is not known yet."""


@dataclass(frozen=True)
class Recorded:
    """One resource, as the program asked for it."""

    urn: str
    type: str
    name: str
    inputs: dict[str, Any]
    """As they go to the provider, nulls included. Each secret is a `Secret`, with its `value`."""
    parent: str
    dependencies: frozenset[str]
    provider: str
    protect: bool
    retain_on_delete: bool


@dataclass(frozen=True)
class Recording:
    resources: tuple[Recorded, ...]
    _whole: "Recording | None" = field(default=None, repr=False, compare=False)

    def on(self, provider: str) -> "Recording":
        """Only what goes to one cluster, by the name of its provider."""
        return self._part(lambda resource: resource.provider.rpartition("::")[2] == provider, f"provider {provider}")

    def under(self, component: str) -> "Recording":
        """Only what is inside one component, at any depth, by its name."""
        by_urn = {resource.urn: resource for resource in (self._whole or self).resources}

        def is_inside(resource: Recorded) -> bool:
            parent = by_urn.get(resource.parent)
            return parent is not None and (parent.name == component or is_inside(parent))

        return self._part(is_inside, f"component {component}")

    def _part(self, belongs: Callable[[Recorded], bool], what: str) -> "Recording":
        if not (found := tuple(filter(belongs, self.resources))):
            raise LookupError(f"the program made nothing with the {what}")
        return Recording(found, self._whole or self)

    def of_type(self, kind: str) -> list[Recorded]:
        """By type token, or by its last part: `Release`, `Secret`, `GpuOperator`."""
        return [resource for resource in self.resources if kind in (resource.type, resource.type.rpartition(":")[2])]

    def one(self, kind: str) -> Recorded:
        return _only(self.of_type(kind), kind)

    def release(self, name: str) -> Recorded:
        """By the Helm release's name."""
        return _only([release for release in self.of_type("Release") if release.inputs["name"] == name], name)

    def waits_for(self, later: Recorded, earlier: Recorded) -> bool:
        """Whether `later` depends on `earlier`, directly or through others."""
        direct = (resource for resource in (self._whole or self).resources if resource.urn in later.dependencies)
        return any(resource is earlier or self.waits_for(resource, earlier) for resource in direct)


def record(
    program: Callable[[], object],
    *,
    config: Mapping[str, Any] | None = None,
    secret_keys: Iterable[str] = (),
    preview: bool = False,
    stack: str = "test",
    project: str = "gpu-platform",
) -> Recording:
    """Run `program` to its end. `config` has a stack file's keys; `secret_keys` names those that hold a secret."""
    asked = sdk.run_mocked(program, _Mocks(), config or {}, secret_keys, project, stack, preview)
    return Recording(tuple(Recorded(**resource) for resource in asked))


def _only(found: list[Recorded], what: str) -> Recorded:
    if len(found) != 1:
        hint = " Choose with `.on(provider)` or `.under(component)`." if found else ""
        raise LookupError(f"expected one {what}, and the program made {len(found)}.{hint}")
    return found[0]


class _Mocks(Mocks):
    def new_resource(self, args: MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        outputs, preview = dict(args.inputs), is_dry_run()
        if isinstance(outputs.get("metadata"), dict):
            outputs["metadata"] = {"name": f"{args.name}-generated", **outputs["metadata"]}
        if args.typ.endswith(":RandomPassword") and not preview:
            outputs["result"] = "a-random-password"
        return None if preview else f"{args.name}-id", outputs

    def call(self, args: MockCallArgs) -> tuple[dict[str, Any], None]:
        return {}, None
