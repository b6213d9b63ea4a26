"""Upstream's files and the real charts, for contract tests. Each function skips the test if its input is absent."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml

from gpu_platform.core.leaves import Derived, Generated, Secret, map_leaves
from gpu_sandbox.tools.conda import cluster_programs
from support.samples import ROOT

UPSTREAM = ROOT.parent / "shared/upstream"


class _Loader(yaml.CSafeLoader):
    """To PyYAML a bare `=`, which Alertmanager's CRD has, is a type of its own."""


_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_scalar)


def upstream(*path):
    found = UPSTREAM.joinpath(*path)
    if not found.exists():
        pytest.skip(f"{found} is absent")
    return found


@cache
def load(path):
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)


def real_chart(name, version):
    if not os.environ.get("CHARTS"):
        pytest.skip("set CHARTS to a folder of the real, packaged charts")
    return Path(os.environ["CHARTS"]) / f"{name}-{version}.tgz"


def concrete(tree):
    """What Pulumi would make of a plan's data."""
    return map_leaves(tree, _concrete_leaf)


def _concrete_leaf(leaf):
    if isinstance(leaf, Derived):
        return leaf.function(*concrete(leaf.inputs))
    if isinstance(leaf, Generated):
        return f"{leaf.step}-0a1b2c3d"
    return concrete(leaf.value) if isinstance(leaf, Secret) else leaf


def render(release):
    """The objects that `helm template` makes of a release, hooks included."""
    chart = real_chart(release.chart, release.version)
    return _render(chart, release.name, release.namespace, json.dumps(concrete(release.values)))


@cache
def _render(chart, name, namespace, values):
    apis = [f"--api-versions={api}" for api in ("resource.k8s.io/v1", "monitoring.coreos.com/v1")]
    command = [helm(), "template", name, chart, f"--namespace={namespace}", "--kube-version=1.34.3", *apis, "-f-"]
    result = subprocess.run(command, input=values, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return [item for item in yaml.load_all(result.stdout, _Loader) if item]


@cache
def helm():
    return cluster_programs() / "helm"


def misfits(body, crd):
    """Where an object breaks its CRD. A field that the API server would silently drop counts."""
    version = next(each for each in crd["spec"]["versions"] if body["apiVersion"].endswith(f"/{each['name']}"))
    validator = jsonschema.Draft7Validator(_closed(version["schema"]["openAPIV3Schema"]))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(_without_nulls(body))]


def _closed(schema):
    inner = {
        key: _closed(schema[key]) for key in ("items", "additionalProperties") if isinstance(schema.get(key), dict)
    }
    if "properties" in schema:
        inner["properties"] = {key: _closed(child) for key, child in schema["properties"].items()}
        inner.setdefault("additionalProperties", schema.get("x-kubernetes-preserve-unknown-fields", False))
        # The server fills in defaults before it validates.
        inner["required"] = [key for key in schema.get("required", ()) if "default" not in schema["properties"][key]]
    return schema | inner


def _without_nulls(tree):
    if isinstance(tree, dict):
        return {key: _without_nulls(value) for key, value in tree.items() if value is not None}
    return list(map(_without_nulls, tree)) if isinstance(tree, list) else tree
