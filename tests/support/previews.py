"""Previews in the shape that `pulumi preview --json` prints, and clusters for them to reach."""

import json

from gpu_platform.commands.impact import preview
from gpu_platform.commands.impact.affected import GpuWork
from gpu_platform.commands.impact.report import Report
from gpu_platform.core.leaves import printable
from gpu_platform.core.steps import NodeLabels
from gpu_platform.plan.planner import make_plan
from support.snapshots import snapshot_of

RELEASE = "kubernetes:helm.sh/v3:Release"
OURS = "gpu-platform:index:GpuPlatform$gpu-platform:index:Monitoring$"
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


def step(op, type, old=None, new=None, *, name="thing", parent=OURS, retained=False, **fields):
    states = {key: {"inputs": inputs} for key, inputs in {"oldState": old, "newState": new}.items() if inputs}
    if retained:
        states["oldState"]["retainOnDelete"] = True
    return {"op": op, "urn": f"urn:pulumi:prod::project::{parent}{type}::{name}", **states, **fields}


def operator(values=None, version="v26.3.3", **inputs):
    repository = {"repo": "https://helm.ngc.nvidia.com/nvidia"}
    return {"chart": "gpu-operator", "version": version, "repositoryOpts": repository, "values": values or {}} | inputs


def upgrade(old, new, version="v26.3.3", **fields):
    """An update of the GPU Operator's values, in a program that does not use our components."""
    return step("update", RELEASE, operator(old, version), operator(new, version), name="gpu", parent="", **fields)


def steps_between(old_settings, new_settings):
    """The steps for the operator and for named nodes, from one stack's settings to another's."""
    old, new = make_plan(old_settings), make_plan(new_settings)
    patches = [
        {
            id: {"metadata": {"name": s.node, "labels": s.labels}}
            for id, s in p.steps.items()
            if isinstance(s, NodeLabels)
        }
        for p in (old, new)
    ]
    return [
        upgrade(*(printable(plan.releases["operator"].values) for plan in (old, new)), diffReasons=["description"]),
        *(
            step("update" if id in patches[0] else "create", "kubernetes:core/v1:NodePatch", patches[0].get(id), patch)
            for id, patch in patches[1].items()
            if patch != patches[0].get(id)
        ),
    ]


def document(*steps, **fields):
    return json.dumps({"config": {}, "steps": steps, **fields}, indent=4)


def report_of(*steps, cluster=None, **fields):
    fleet = None if cluster is None else GpuWork(snapshot_of(cluster))
    return Report.of(preview.parse(document(*steps, **fields).encode(), "test"), fleet)


def node(name, **labels):
    """A GPU node. Each keyword is a label under `nvidia.com/`."""
    labels = {f"nvidia.com/{key}": value for key, value in {"gpu.present": "true", **labels}.items()}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}


def pod(name, on, resource="nvidia.com/gpu", *, phase="Running", owned=True, status=None, **spec):
    containers = [{"name": "main", "resources": {"limits": {resource: "1"}}}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "ml", "ownerReferences": [{"controller": True}] if owned else []},
        "spec": {"nodeName": on, "containers": containers} | spec,
        "status": {"phase": phase, **(status or {})},
    }
