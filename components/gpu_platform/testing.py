"""Run a Pulumi program against mocks, and look at what it registered. No cluster is contacted, and no gate waits.

```python
recording = record(lambda: GpuPlatform("gpu", {"distribution": "eks"}))
assert recording.release("gpu-operator").inputs["values"]["driver"]["enabled"]
```
"""

import asyncio
import contextvars
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import mocks, rpc, settings
from pulumi.runtime.stack import run_pulumi_func

from gpu_platform.core.leaves import Secret

__all__ = ["UNKNOWN", "Recorded", "Recording", "Secret", "record"]

UNKNOWN = rpc.UNKNOWN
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
        direct = (resource for resource in self.resources if resource.urn in later.dependencies)
        return any(resource is earlier or self.waits_for(resource, earlier) for resource in direct)


def record(
    program: Callable[[], object],
    *,
    config: Mapping[str, Any] | None = None,
    secret_keys: Iterable[str] = (),
    preview: bool = False,
    stack: str = "test",
) -> Recording:
    """Run `program` to its end. `config` has a stack file's keys; `secret_keys` names those that hold a secret."""
    monitor = _Monitor(_Mocks(preview))
    as_text = {key: value if isinstance(value, str) else json.dumps(value) for key, value in (config or {}).items()}

    def call() -> None:
        program()  # Pulumi would await what it returns, and an Output cannot be awaited.

    async def run() -> None:
        settings.reset_options(project="gpu-platform", stack=stack)
        pulumi.runtime.set_all_config(as_text, list(secret_keys))
        mocks.set_mocks(monitor.mocks, "gpu-platform", stack, preview, monitor=monitor)
        await run_pulumi_func(call)

    # Pulumi keeps its state in context variables, so a thread and a context of its own leave the caller's untouched.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(contextvars.Context().run, asyncio.run, run()).result()
    return Recording(tuple(monitor.recorded))


def _only(found: list[Recorded], what: str) -> Recorded:
    if len(found) != 1:
        raise LookupError(f"expected one {what}, and the program made {len(found)}")
    return found[0]


def _decoded(value: Any) -> Any:
    if rpc.is_rpc_secret(value):
        return Secret(_decoded(value["value"]))
    if isinstance(value, dict):
        return {key: _decoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Mocks(mocks.Mocks):
    def __init__(self, preview: bool) -> None:
        self._preview = preview

    def new_resource(self, args: mocks.MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        outputs = dict(args.inputs)
        if isinstance(outputs.get("metadata"), dict):
            outputs["metadata"] = {"name": f"{args.name}-generated", **outputs["metadata"]}
        if args.typ.endswith(":RandomPassword") and not self._preview:
            outputs["result"] = "a-random-password"
        return None if self._preview else f"{args.name}-id", outputs

    def call(self, args: mocks.MockCallArgs) -> tuple[dict[str, Any], None]:
        return {}, None


class _Monitor(mocks.MockMonitor):
    """Pulumi's mocks see no parent, dependencies or options, and lose nulls. The requests have them all."""

    def __init__(self, stand_ins: mocks.Mocks) -> None:
        super().__init__(stand_ins)
        self.recorded: list[Recorded] = []

    def RegisterResource(self, request: Any) -> Any:
        response = super().RegisterResource(request)  # type: ignore[no-untyped-call]
        if request.type != "pulumi:pulumi:Stack":
            self.recorded.append(
                Recorded(
                    urn=response.urn,
                    type=request.type,
                    name=request.name,
                    inputs=_decoded(MessageToDict(request.object)),
                    parent=request.parent,
                    dependencies=frozenset(request.dependencies),
                    provider=request.provider.rpartition("::")[0],
                    protect=request.protect,
                    retain_on_delete=request.retainOnDelete,
                )
            )
        return response
