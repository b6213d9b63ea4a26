"""On real previews, `impact` gives each kind of change its verdict, and names the GPU pods that it would stop."""

import pytest

from gpu_platform.core.values import merge
from support.stack import eventually

SETTINGS = {
    "driver": {"version": "580.105.08"},
    "monitoring": {},
    "pools": {
        "small": {"nodes": ["gpu-1"], "gpu": "H100-80GB", "mig": {"1g.10gb": 7}},
        "large": {"nodes": ["gpu-2"], "gpu": "H100-80GB", "mig": {"3g.40gb": 2}},
    },
}
JOBS = {"gpu-1": "nvidia.com/mig-1g.10gb", "gpu-2": "nvidia.com/mig-3g.40gb", "gpu-3": "nvidia.com/gpu"}
EDIT_DASHBOARD = """
import pulumi

def edit(args):
    if args.type_.endswith((":ConfigMap", ":ConfigMapPatch")):
        data = {name: text.replace("GPU fleet", "Our GPUs") for name, text in args.props["data"].items()}
        return pulumi.ResourceTransformationResult({**args.props, "data": data}, args.opts)

pulumi.runtime.register_stack_transformation(edit)
"""


def job(name, node, limits):
    container = {"name": "main", "image": "registry.test/training", "resources": {"limits": limits}}
    spec = {"nodeSelector": {"kubernetes.io/hostname": node}, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec}


@pytest.mark.slow
def test_each_kind_of_change_gets_its_verdict_and_names_the_pods_it_evicts(start_stack):
    stack = start_stack(SETTINGS, nodes=3, gpu="H100-80GB", gpus_per_node=1)
    stack.up()
    stack.apply(job("web", "gpu-2", {}), *(job(f"on-{node}", node, {gpu: 1}) for node, gpu in JOBS.items()))
    eventually(lambda: {pod["status"]["phase"] for pod in stack.get("pods", "--namespace=default")} == {"Running"})

    def impact(change):
        stack.configure(merge(SETTINGS, change))
        report = stack.json("gpu-platform", "impact", "--stack=test", "--cluster", "--json")
        return report["verdict"], report["nodes"], [pod["name"] for pod in report["pods"]]

    program = stack.workspace.folder / "__main__.py"
    original = program.read_text()
    program.write_text(EDIT_DASHBOARD + original)
    assert impact({}) == ("harmless", [], [])
    program.write_text(original)

    exporter = {"dcgmExporter": {"env": [{"name": "DCGM_EXPORTER_INTERVAL", "value": "5000"}]}}
    assert impact({"operator": {"values": exporter}}) == ("restarts", [], [])
    assert impact({"driver": {"version": "580.126.20"}}) == ("evicts", [*JOBS], [f"on-{node}" for node in JOBS])
    assert impact({"pools": {"large": {"mig": {"3g.40gb": 1}}}}) == ("evicts", ["gpu-2"], ["on-gpu-2"])
    assert impact({"monitoring": None}) == ("destroys", [], [])
