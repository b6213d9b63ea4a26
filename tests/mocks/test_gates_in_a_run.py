"""An `up` runs preflight and the gates against its provider's cluster. Here the engine is mocked and the API a fake."""

import json

import pulumi
import pulumi_kubernetes as k8s
import pytest

from gpu_platform import GpuOperator
from gpu_platform.deploy import sdk
from support.clusters import Cluster
from support.fake_api import FakeApi
from support.helm_records import helm_record
from support.programs import output_of_a_resource


class Engine(pulumi.runtime.Mocks):
    """It puts what it makes in the cluster, as the provider and Helm would."""

    def __init__(self):
        self.made, self.objects = [], []

    def new_resource(self, args):
        self.made.append(args.name)
        if args.typ.endswith(":Release"):
            self.objects.append(helm_record(args.inputs))
        elif args.typ.endswith("Patch"):
            self.objects.append(args.inputs)
        status = {"status": {"status": "deployed", "revision": 0}} if args.typ.endswith(":Release") else {}
        return args.name, args.inputs | status

    def call(self, args):
        return {}


@pytest.fixture
def up(monkeypatch, tmp_path):
    monkeypatch.setattr(sdk, "is_mocked", lambda: False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))

    def up(engine, cluster, args):
        def program():
            provider = k8s.Provider("cluster", kubeconfig=output_of_a_resource(json.dumps(api.kubeconfig())))
            operator = GpuOperator("gpus", args(), pulumi.ResourceOptions(provider=provider))
            pulumi.CustomResource("team:index:Job", "job", {}, pulumi.ResourceOptions(depends_on=[operator.gpus_ready]))

        with FakeApi(cluster.objects) as api:
            engine.objects = api.objects
            sdk.run_mocked(program, engine, config={}, secret_keys=(), project="ours", stack="test", preview=False)

    return up


def test_working_gpus_let_a_workload_start(up):
    engine = Engine()
    up(engine, Cluster(), dict)
    assert engine.made[-2:] == ["gpus", "job"]


def test_the_gate_holds_a_workload_to_the_value_of_an_output(up):
    engine, readiness = Engine(), {"timeout": "1s"}
    cluster = Cluster(nodes=2)
    cluster.withdraw("gpu-1")
    with pytest.raises(pulumi.RunError, match="GPUs are not ready"):
        up(engine, cluster, lambda: {"readiness": readiness | {"minNodes": pulumi.Output.from_input("all")}})
    assert "job" not in engine.made


def test_preflight_stops_the_run_before_any_child_is_made(up):
    engine = Engine()
    with pytest.raises(pulumi.RunError, match="the cluster has no node called gpu-9"):
        up(engine, Cluster(), lambda: {"pools": {"shared": {"nodes": ["gpu-9"], "timeSlicing": 2}}})
    assert engine.made == ["thing", "cluster", "gpus"]  # The last is the component itself.


def test_a_release_that_is_not_what_pulumi_believes_stops_the_run(up):
    class RolledBack(Engine):
        def new_resource(self, args):
            made = super().new_resource(args)
            if args.typ.endswith(":Release"):
                self.objects.append(helm_record(args.inputs | {"version": "v26.3.3"}, revision=2, by="helm"))
            return made

    engine = RolledBack()
    with pytest.raises(pulumi.RunError, match=r'the stack has "v26.7.0", the cluster "v26.3.3", set by helm'):
        up(engine, Cluster(), dict)
    assert "job" not in engine.made
