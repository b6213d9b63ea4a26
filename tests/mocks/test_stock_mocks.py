"""The components run under the mocks of Pulumi's own manual, which only return the inputs."""

import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pulumi
import pulumi_kubernetes as k8s
import pytest

from gpu_platform import GpuPlatform
from gpu_platform.testing import record
from support.full_stacks import FULL_STACKS, IMAGES
from support.programs import COMPONENTS, LEAST_ARGS

both_ways = pytest.mark.parametrize("preview", [False, True], ids=["up", "preview"])


class StockMocks(pulumi.runtime.Mocks):
    def __init__(self):
        self.types = []

    def new_resource(self, args):
        self.types.append(args.typ)
        return [args.name + "_id", args.inputs]

    def call(self, args):
        return {}


def types_made(make, preview):
    mocks = StockMocks()

    def run():
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        pulumi.runtime.set_mocks(mocks, preview=preview)
        pulumi.runtime.test(lambda: make().ready.apply(lambda _: None))()
        loop.close()

    with ThreadPoolExecutor(1) as thread:  # Mocks stay set in the thread that set them.
        thread.submit(contextvars.Context().run, run).result()
    return sorted(mocks.types)


def assert_all_is_made(make, preview):
    assert types_made(make, preview) == sorted(resource.type for resource in record(make).resources)


@both_ways
@pytest.mark.parametrize("name", COMPONENTS)
def test_each_component(name, preview):
    assert_all_is_made(lambda: COMPONENTS[name]("it", LEAST_ARGS[name]), preview)


@both_ways
@pytest.mark.parametrize("stack", ["nri", "traefik", "nginx", "greenthread", "lilac"])
def test_a_platform_with_generated_names_and_passwords(stack, preview):
    assert_all_is_made(lambda: GpuPlatform("gpu", FULL_STACKS[stack] | IMAGES), preview)


def test_the_test_kit_tells_two_clusters_apart():
    def program():
        for name, version in {"east": "v26.3.3", "west": "v26.7.0"}.items():
            options = pulumi.ResourceOptions(provider=k8s.Provider(f"{name}-cluster"))
            GpuPlatform(name, {"operator": {"version": version}}, options)

    made = record(program)
    assert made.on("east-cluster").release("gpu-operator").inputs["version"] == "v26.3.3"
    assert made.under("west").release("gpu-operator").inputs["version"] == "v26.7.0"
    with pytest.raises(LookupError, match=r"Choose with `\.on\(provider\)`"):
        made.release("gpu-operator")
    with pytest.raises(LookupError, match="nothing with the provider north"):
        made.on("north")
