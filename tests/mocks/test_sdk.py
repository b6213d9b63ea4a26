"""The adapter for Pulumi's private API. `make test` runs this on the oldest SDK as well as the newest."""

import ast

import pulumi
import pulumi_kubernetes as k8s
import pytest

from gpu_platform.deploy import sdk
from gpu_platform.deploy.providers import cluster_config
from gpu_platform.testing import record
from support.programs import output_of_a_resource
from support.samples import ROOT

PRIVATE_CALLS = {"future", "is_known", "is_secret", "resources", "get_monitor", "get_root_resource"}


def settle(make, **options):
    found = []

    async def wait(value):
        found.append(await sdk.settled(value))

    record(lambda: sdk.later(wait(make())), **options)
    return found[0]


def test_an_output_settles_with_its_value_its_secrecy_and_its_source():
    value, is_known, is_secret, (source,) = settle(lambda: pulumi.Output.secret(output_of_a_resource("a")))
    assert (value, is_known, is_secret, source.pulumi_resource_name) == ("a", True, True, "thing")


@pytest.mark.parametrize("make", [output_of_a_resource, sdk.unknown])
def test_an_unknown_output_settles_too(make):
    assert not settle(make, preview=True).is_known


@pytest.mark.parametrize(
    ("key", "expected"),
    [("context", ("east", True)), ("kubeconfig", (None, False))],
)
def test_a_providers_cluster_is_read_in_a_preview(key, expected):
    def config():
        return cluster_config(k8s.Provider("p", context="east", kubeconfig=output_of_a_resource()))[key]

    assert settle(config, preview=True)[:2] == expected


def test_an_output_that_a_resource_lacks_is_an_error_and_never_the_ambient_cluster():
    with pytest.raises(pulumi.RunError, match="Cannot read `kubeconfig` of `p`"):
        record(lambda: cluster_config(pulumi.ProviderResource("kubernetes", "p")))


def test_each_run_has_state_of_its_own():
    seen = []
    for _ in range(2):
        record(lambda: seen.extend([sdk.for_this_run(list), sdk.for_this_run(list)]))
    assert seen[0] is seen[1]
    assert seen[1] is not seen[2]


def test_a_run_knows_its_config_and_that_it_is_mocked():
    seen = []
    record(lambda: seen.append((sdk.all_config(), sdk.is_mocked())), config={"ours:size": 2})
    assert seen == [({"ours:size": "2"}, True)]
    assert not sdk.is_mocked()


def uses_private_api(node):
    if isinstance(node, ast.ImportFrom):
        return (node.module or "").startswith(("pulumi.runtime.", "pulumi._"))
    return isinstance(node, ast.Call) and getattr(node.func, "attr", None) in PRIVATE_CALLS


def test_only_the_adapter_uses_private_api():
    library = ROOT / "components" / "gpu_platform"
    files = [library / "testing.py", *library.glob("deploy/**/*.py")]
    users = [path.parent.name for path in files if any(map(uses_private_api, ast.walk(ast.parse(path.read_bytes()))))]
    assert set(users) == {"sdk"}
