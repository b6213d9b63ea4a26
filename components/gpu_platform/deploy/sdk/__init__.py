"""All that we use of Pulumi's private or undeclared API. A test runs it on the oldest and the newest SDK."""

import asyncio
import contextvars
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar, cast

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.resource import DependencyResource
from pulumi.runtime import mocks, rpc, settings
from pulumi.runtime.config import CONFIG, get_config_env
from pulumi.runtime.stack import run_pulumi_func

from gpu_platform.core.fields import whole
from gpu_platform.core.leaves import Secret

T = TypeVar("T")
UNKNOWN = rpc.UNKNOWN


class Settled(NamedTuple):
    """What an Output came to."""

    value: Any
    is_known: bool
    is_secret: bool
    resources: set[pulumi.Resource]


async def settled(value: Any) -> Settled:
    """Wait for an Output. Unlike `apply`, this also returns when it is unknown."""
    output = pulumi.Output.from_input(value)
    return Settled(await output.future(), await output.is_known(), await output.is_secret(), await output.resources())


def later(value: Awaitable[T]) -> pulumi.Output[T]:
    """`Output.from_input`, whose own annotation loses the type of an awaitable."""
    return pulumi.Output.from_input(cast(Any, value))


class Sent(NamedTuple):
    """One value as a caller in another language sent it, out of the wrappers that mark it."""

    content: Any
    is_known: bool = True
    is_secret: bool = False
    dependencies: tuple[str, ...] = ()
    urn: str = ""
    """If it is a resource."""


def unwrapped(sent: Any) -> Sent:
    kind = sent.get(rpc._special_sig_key) if isinstance(sent, Mapping) else None
    if kind == rpc._special_resource_sig:
        return Sent(None, urn=sent["urn"])
    if kind not in (rpc._special_secret_sig, rpc._special_output_value_sig):
        return Sent(sent, is_known=sent != UNKNOWN)
    inner = unwrapped(sent.get("value", UNKNOWN))
    is_secret = inner.is_secret or kind == rpc._special_secret_sig or bool(sent.get("secret"))
    return inner._replace(is_secret=is_secret, dependencies=(*inner.dependencies, *sent.get("dependencies", ())))


def resource_named(urn: str) -> pulumi.Resource:
    return DependencyResource(urn)


def unknown() -> pulumi.Output[Any]:
    return pulumi.Output.from_input(pulumi.UNKNOWN)


def output_of(resource: pulumi.Resource, name: str) -> pulumi.Output[Any]:
    """An output that the resource has, and its class does not declare."""
    if name not in vars(resource):
        raise pulumi.RunError(f"Cannot read `{name}` of `{resource.pulumi_resource_name}`. Make it in this program.")
    return pulumi.Output.from_input(vars(resource)[name])


def for_this_run(kind: type[T]) -> T:
    """The one instance that a run has. A process can have many runs, under the Automation API or in tests."""
    root = settings.get_root_resource()
    found: T = (vars(root) if root else {}).setdefault(f"_gpu_platform_{kind.__name__}", kind())
    return found


def all_config() -> dict[str, Any]:
    return {**get_config_env(), **CONFIG.get()}


def is_mocked() -> bool:
    return isinstance(settings.get_monitor(), mocks.MockMonitor)


def run_mocked(
    program: Callable[[], object],
    stand_ins: pulumi.runtime.Mocks,
    config: Mapping[str, Any],
    secret_keys: Iterable[str],
    project: str,
    stack: str,
    preview: bool,
) -> list[dict[str, Any]]:
    """Run a program to its end, and return each resource as it was asked for."""
    monitor = _Monitor(stand_ins)
    as_text = {key: value if isinstance(value, str) else json.dumps(value) for key, value in config.items()}

    def call() -> None:
        program()  # Pulumi would await what it returns, and an Output cannot be awaited.

    async def run() -> None:
        settings.reset_options(project=project, stack=stack)
        pulumi.runtime.set_all_config(as_text, list(secret_keys))
        mocks.set_mocks(stand_ins, project, stack, preview, monitor=monitor)
        await run_pulumi_func(call)

    # Pulumi keeps its state in context variables, so a thread and a context of its own leave the caller's untouched.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(contextvars.Context().run, asyncio.run, run()).result()
    return monitor.asked


class _Monitor(mocks.MockMonitor):
    """Pulumi's mocks see no parent, dependencies or options, and lose nulls. The requests have them all."""

    def __init__(self, stand_ins: mocks.Mocks) -> None:
        super().__init__(stand_ins)
        self.asked: list[dict[str, Any]] = []

    def RegisterResource(self, request: Any) -> Any:
        response = super().RegisterResource(request)  # type: ignore[no-untyped-call]
        asked = {
            "urn": response.urn,
            "type": request.type,
            "name": request.name,
            "inputs": _decoded(MessageToDict(request.object)),
            "parent": request.parent,
            "dependencies": frozenset(request.dependencies),
            "provider": request.provider.rpartition("::")[0],
            "protect": request.protect,
            "retain_on_delete": request.retainOnDelete,
        }
        if request.type != "pulumi:pulumi:Stack":
            self.asked.append(asked)
        return response


def _decoded(value: Any) -> Any:
    if rpc.is_rpc_secret(value):
        return Secret(_decoded(value["value"]))
    if isinstance(value, Mapping):
        return {key: _decoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return whole(value)
