"""Packages stand-in charts.

A stand-in is one file in `standins/`: its default values, a line of three dashes, then its template.
A chart without such a file gets `generic.yaml`.
"""

import gzip
import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path
from string import Template

from gpu_sandbox.charts.catalog import OPERATOR_VERSIONS, Chart

_SOURCES = Path(__file__).parent / "standins"
_MONITORING = (
    "monitoring.coreos.com/v1",
    "Alertmanager PodMonitor Probe Prometheus/prometheuses PrometheusRule ServiceMonitor",
)
# chart -> the folder for its CRDs, their API version, and their kinds with any irregular plural. Helm installs
# `crds` once and never removes it; `definitions` are rendered by the chart's template.
_CRDS = {
    "gpu-operator": ("crds", "nvidia.com/v1", "ClusterPolicy/clusterpolicies"),
    "kube-prometheus-stack": ("charts/crds/crds", *_MONITORING),
    "prometheus-operator-crds": ("definitions", *_MONITORING),
    "cert-manager": ("definitions", "cert-manager.io/v1", "Certificate ClusterIssuer Issuer"),
    "network-operator": ("crds", "mellanox.com/v1alpha1", "NicClusterPolicy/nicclusterpolicies"),
    "kueue": ("definitions", "kueue.x-k8s.io/v1beta2", "ResourceFlavor ClusterQueue LocalQueue Workload"),
    "lilac-gpu-operator": ("crds", "gpu.getlilac.com/v1alpha1", "GPUPool"),
    "greenthread": ("crds", "greenthread.ai/v1alpha1", "Model GPUShareClaim GPU"),
}
_CLUSTER_SCOPED = (
    "ClusterPolicy",
    "NVIDIADriver",
    "ClusterIssuer",
    "GPU",
    "NicClusterPolicy",
    "ResourceFlavor",
    "ClusterQueue",
)
_ANY_FIELDS = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_IMMUTABLE = {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "this is an immutable field"}]}
_DRIVER_FIELDS = {
    "driverType": {"type": "string", "default": "gpu"} | _IMMUTABLE,
    "usePrecompiled": {"type": "boolean"} | _IMMUTABLE,
}


def package(chart: Chart, folder: Path) -> None:
    """Write the stand-in for `chart` into `folder`; the same bytes every time."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, text in _files(chart).items():
            entry = tarfile.TarInfo(f"{chart.name}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    (folder / chart.file_name).write_bytes(gzip.compress(buffer.getvalue(), mtime=0))


def _files(chart: Chart) -> dict[str, str]:
    sources = {path.stem: path for path in _SOURCES.glob("*.yaml")}
    values, _, template = sources.get(chart.name, sources["generic"]).read_text().partition("\n---\n")
    metadata: dict[str, object] = {
        "apiVersion": "v2",
        "name": chart.name,
        "version": chart.version,
        "appVersion": chart.version,
        "description": "A stand-in from gpu-sandbox. It runs nothing.",
    }
    files = {
        "values.yaml": _operator_values(values, chart.version) if chart.name == "gpu-operator" else values,
        "templates/objects.yaml": template,
        "templates/_shared.tpl": (_SOURCES / "_shared.tpl").read_text(),
    }
    if chart.name in _CRDS:
        place, api_version, kinds = _CRDS[chart.name]
        for kind, _, plural in (entry.partition("/") for entry in kinds.split()):
            files[f"{place}/{kind}.json"] = _crd(api_version, kind, plural or f"{kind.lower()}s")
    if chart.name == "gpu-operator":
        files["crds/NVIDIADriver.json"] = _crd("nvidia.com/v1alpha1", "NVIDIADriver", "nvidiadrivers", _DRIVER_FIELDS)
    if chart.name == "kube-prometheus-stack":  # Only a subchart's `crds` can be turned off by a value.
        subchart = {"name": "crds", "version": "0.0.0"}
        files["charts/crds/Chart.yaml"] = json.dumps({"apiVersion": "v2"} | subchart)
        metadata["dependencies"] = [subchart | {"condition": "crds.enabled"}]
    return {"Chart.yaml": json.dumps(metadata)} | files


def _operator_values(values: str, version: str) -> str:
    """A version that we do not know gets the newest defaults."""
    known = version if version in OPERATOR_VERSIONS else list(OPERATOR_VERSIONS)[-1]
    names = ("driver", "manager", "toolkit", "plugin", "exporter", "mig")
    return Template(values).substitute(
        dict(zip(names, OPERATOR_VERSIONS[known].split(), strict=True)),
        operator=version,
        cdi=json.dumps(not known.startswith("v24")),
        monitor=json.dumps(known == "v26.7.0"),
    )


def _crd(api_version: str, kind: str, plural: str, fields: Mapping[str, object] | None = None) -> str:
    group, version = api_version.split("/")
    known = {"properties": {"spec": _ANY_FIELDS | {"properties": fields}}} if fields else {}
    schema = {"openAPIV3Schema": _ANY_FIELDS | known}
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": plural},
        "scope": "Cluster" if kind in _CLUSTER_SCOPED else "Namespaced",
        "versions": [
            {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
        ],
    }
    header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return json.dumps(header | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
