"""The vendors' files, for contract tests. Each function skips the test if its input is absent.

Packaged charts come from CHARTS=DIR, or else from the cache that `make charts` fills. Where there is none, values and
CRDs can also come unpacked from `../shared/upstream/<chart>/<version>/`.
"""

import json
import os
import subprocess
import tarfile
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml

from gpu_platform.core.leaves import Derived, Generated, Secret, map_leaves
from gpu_sandbox.charts.sources import pulled_charts
from gpu_sandbox.tools.conda import cluster_programs
from support.samples import ROOT
from support.sandboxes import CHARTS, OPERATOR

UNPACKED = ROOT.parent / "shared/upstream"
_FILED_APART = {"kube-prometheus-stack": {"grafana": "12.11.1", "prometheus-node-exporter": "4.56.1"}}
"""Subcharts that have unpacked folders of their own."""
_READ = ("values.yaml", "values.schema.json")


class _Loader(yaml.CSafeLoader):
    """To PyYAML a bare `=`, which Alertmanager's CRD has, is a type of its own."""


_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_scalar)


def documents(text):
    return [item for item in yaml.load_all(text, _Loader) if item]


def lacks_chart(name, version):
    message = f"{name} {version} is absent: run `make charts`, or set CHARTS to a folder of the packaged charts"
    (pytest.fail if os.environ.get("REQUIRE_CHARTS") else pytest.skip)(message)


def _archive(name, version):
    path = (CHARTS or pulled_charts()) / f"{name}-{version}.tgz"
    return path if path.exists() else None


def real_chart(name, version):
    return _archive(name, version) or lacks_chart(name, version)


@cache
def chart_files(name, version):
    """A chart's values, schemas and `crds`, with those of its subcharts, as bytes by path."""
    if archive := _archive(name, version):
        with tarfile.open(archive) as tar:
            wanted = [each for each in tar if each.isfile() and (each.name.endswith(_READ) or "/crds/" in each.name)]
            return {each.name.partition("/")[2]: tar.extractfile(each).read() for each in wanted}
    folder = UNPACKED / name / version
    if not folder.exists():
        lacks_chart(name, version)
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for subchart, its_version in _FILED_APART.get(name, {}).items():
        files |= {f"charts/{subchart}/{path}": data for path, data in chart_files(subchart, its_version).items()}
    return files


def has_chart_files(name, version):
    return bool(_archive(name, version)) or (UNPACKED / name / version).exists()


@cache
def chart_document(name, version, path="values.yaml"):
    return yaml.load(chart_files(name, version)[path], _Loader)


@cache
def chart_crds(name, version):
    """A chart's CRDs by kind. cert-manager's are templates in its package."""
    files = chart_files(name, version)
    texts = [data for path, data in files.items() if path.split("/")[-2:-1] == ["crds"] and path.endswith(".yaml")]
    found = [each for text in texts for each in documents(text)]
    found = found or _render(real_chart(name, version), name, name, json.dumps({"crds": {"enabled": True}}))
    return {each["spec"]["names"]["kind"]: each for each in found if each.get("kind") == "CustomResourceDefinition"}


def built_in_mig_layouts(version):
    """The operator's own ConfigMap, which is in its image and in no chart."""
    places = [UNPACKED / "gpu-operator" / version / "mig-layouts.yaml"]
    places += [OPERATOR / version / "assets/state-mig-manager/0400_configmap.yaml"] if OPERATOR else []
    found = next(filter(Path.exists, places), None) or pytest.skip(f"set OPERATOR to a folder with {version}")
    return yaml.load(found.read_bytes(), _Loader)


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
    return documents(result.stdout)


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
