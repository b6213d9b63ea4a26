"""Each component takes arguments of its own, and learns from the components that it is given."""

import pulumi
import pulumi_kubernetes as k8s
import pytest

import gpu_platform
from gpu_platform import (
    CertManager,
    CertManagerArgs,
    ClusterIssuer,
    ClusterIssuerArgs,
    DraDriver,
    DraDriverArgs,
    DriverSettings,
    GpuOperator,
    GpuOperatorArgs,
    GpuPlatform,
    GreenThread,
    IngressController,
    Lilac,
    Mokka,
    Monitoring,
)
from gpu_platform.testing import record
from support.full_stacks import IMAGES, TOLERATIONS
from support.programs import COMPONENTS, LEAST_ARGS, inputs_of
from support.samples import GREENTHREAD

each_component = pytest.mark.parametrize("name", COMPONENTS)
DRA, ISSUER = "nvidia-dra-driver-gpu", "kubernetes:cert-manager.io/v1:ClusterIssuer"
OPERATOR = {"allocation": "dra", "driver": {"mode": "preinstalled"}, "tolerations": TOLERATIONS}


def refusal(program):
    with pytest.raises(pulumi.RunError) as raised:
        record(program)
    return str(raised.value)


@each_component
def test_args_and_a_dict_give_the_same_resources(name):
    def made(kind):
        args = getattr(gpu_platform, kind)(**LEAST_ARGS[name])
        return inputs_of(record(lambda: COMPONENTS[name]("it", args)))

    assert made(f"{name}Args") == made(f"{name}ArgsDict")
    assert len(made(f"{name}Args")) > 1


@each_component
def test_a_misspelt_argument_gets_a_suggestion(name):
    assert "Did you mean `waive`?" in refusal(lambda: COMPONENTS[name]("it", LEAST_ARGS[name] | {"waiv": []}))


@each_component
def test_a_component_exposes_its_children(name):
    made = []
    recording = record(lambda: made.append(COMPONENTS[name]("it", LEAST_ARGS[name])))
    children = {resource.name for resource in recording.resources if not resource.type.startswith("gpu-platform:")}
    assert {child.pulumi_resource_name for child in made[0].children.values()} == children
    assert len(made[0].releases) == len(recording.of_type("Release"))
    if name not in ("GpuPlatform", "ClusterIssuer"):
        assert made[0].release in made[0].releases.values()


def test_a_platforms_components_are_constructed_and_have_their_releases(monkeypatch):
    constructed, construct = [], GpuOperator.__init__
    monkeypatch.setattr(GpuOperator, "__init__", lambda *args: constructed.append(args[1]) or construct(*args))
    made = []
    record(lambda: made.append(GpuPlatform("gpu", {})))
    assert constructed == ["gpu-operator"]
    assert made[0].component(GpuOperator).release is made[0].releases["operator"]


def test_a_subclass_may_keep_its_own_attributes():
    class Ours(GpuOperator):
        def __init__(self, name, args):
            self._args = self._settings = args
            super().__init__(name, args)
            self.release = "stable"

    assert record(lambda: Ours("gpus", {"version": "v26.3.3"})).release("gpu-operator").inputs["version"] == "v26.3.3"


def test_a_components_own_keys_reach_its_release():
    made = record(lambda: CertManager("c", {"version": "v1.21.1", "releaseName": "certs", "namespace": "pki"}))
    assert (made.release("certs").inputs["version"], made.release("certs").inputs["namespace"]) == ("v1.21.1", "pki")


def test_a_mistake_is_named_as_the_component_takes_it():
    said = refusal(lambda: Lilac("lilac", {"cluster_name": "a", "timeout": "soon"}))
    assert "\ntimeout: `soon` is not a duration" in said
    assert "Give `apiKey` in the arguments" in said


def test_another_components_args_are_refused():
    assert "Pass a dict, or a MokkaArgs." in refusal(lambda: Mokka("m", CertManagerArgs()))


def test_a_section_that_no_component_uses_is_warned_of(caplog):
    def program():
        settings = {"driver": {"mode": "preinstalled"}, "certificates": {}, "ingress": {}}
        CertManager("c", settings)
        GpuOperator("gpus", settings)

    record(program)
    warned = caplog.text
    assert warned.count("[setting-unused]") == 1
    assert "ingress: " in warned


@pytest.mark.parametrize(
    "link",
    [
        lambda operator: DraDriver("dra", DraDriverArgs(operator=operator)),
        lambda operator: DraDriver("dra", {"operator": operator}),
        lambda operator: DraDriver("dra", {}, pulumi.ResourceOptions(depends_on=[operator])),
    ],
    ids=["args", "dict", "depends_on"],
)
def test_the_dra_driver_follows_its_operator(link):
    made = record(lambda: link(GpuOperator("gpus", GpuOperatorArgs(**OPERATOR, version="v25.10.1"))))
    whole = record(lambda: GpuPlatform("gpu", OPERATOR | {"operator": {"version": "v25.10.1"}}))
    assert made.release(DRA).inputs == whole.release(DRA).inputs
    assert made.release(DRA).inputs["values"]["nvidiaDriverRoot"] == "/"
    assert made.waits_for(made.release(DRA), made.release("gpu-operator"))


def test_linked_components_install_what_a_platform_does():
    def program():
        monitoring = Monitoring("m", {"labels": {"team": "gpu"}})
        operator = GpuOperator("o", {"allocation": "dra", "monitoring": monitoring, "mokka": Mokka("k")})
        ingress = IngressController("i", {"class_name": "public", "monitoring": monitoring})
        manager = CertManager("c", {"monitoring": monitoring})
        issuer = ClusterIssuer("s", {**GREENTHREAD["certificates"], "cert_manager": manager, "ingress": ingress})
        links = {"gpus": DraDriver("d", {"operator": operator}), "ingress": ingress, "issuer": issuer}
        GreenThread("g", GREENTHREAD["greenthread"] | links | {"monitoring": monitoring})

    settings = GREENTHREAD | {
        "distribution": "generic",
        "driver": {"mode": "mock"},
        "ingress": {"className": "public"},
        "monitoring": {"labels": {"team": "gpu"}},
    }
    made, whole = record(program), record(lambda: GpuPlatform("gpu", settings))
    for name in ("gpu-operator", DRA, "nvml-mock", "traefik", "cert-manager", "liquidcompute", "ai-console"):
        assert made.release(name).inputs["values"] == whole.release(name).inputs["values"]
    assert made.one(ISSUER).inputs == whole.one(ISSUER).inputs
    assert made.waits_for(made.one(ISSUER), made.release("cert-manager"))
    assert made.waits_for(made.one(ISSUER), made.release("traefik"))
    assert made.waits_for(made.release("greenthread"), made.release(DRA))


def test_an_issuer_takes_its_cert_managers_namespace_and_pull_secret():
    def program():
        manager = CertManager("c", CertManagerArgs(namespace="pki", **IMAGES))
        ClusterIssuer("i", ClusterIssuerArgs(cert_manager=manager, issuer="letsencrypt", ingress_class_name="public"))
        ClusterIssuer("ca", ClusterIssuerArgs(cert_manager=manager, issuer="ca"))

    made = record(program)
    assert made.one("Secret").name + "-generated" in str(made.under("i").one(ISSUER).inputs)
    assert made.one("Certificate").inputs["metadata"]["namespace"] == "pki"


def test_a_link_brings_its_cluster_and_its_mirror():
    def program():
        options = pulumi.ResourceOptions(provider=k8s.Provider("east"))
        operator = GpuOperator("gpus", {"charts": {"mirror": "oci://mirror.test/gpu"}}, options)
        Lilac("lilac", LEAST_ARGS["Lilac"] | {"gpus": operator})

    east = record(program).on("east")
    assert "mirror.test/gpu" in east.release("lilac-gpu-operator").inputs["chart"]
    assert east.waits_for(east.release("lilac-gpu-operator"), east.release("gpu-operator"))


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda: DraDriver("d", {"operator": GpuOperator("o")}), "allocation: "),
        (
            lambda: DraDriver("d", {"operator": GpuOperator("o", OPERATOR), "driver": DriverSettings(mode="mock")}),
            "driver.mode: this differs from that of GpuOperator `o`",
        ),
        (lambda: Lilac("l", LEAST_ARGS["Lilac"] | {"gpus": GpuOperator("o", OPERATOR)}), "device-plugin"),
        (lambda: GreenThread("g", LEAST_ARGS["GreenThread"] | {"gpus": GpuPlatform("p")}), "allocation: "),
        (
            lambda: DraDriver("d", {"operator": Mokka("m")}),
            "this is a Mokka. [setting-invalid]\n  Fix: Give it a GpuOp",
        ),
    ],
)
def test_a_link_that_cannot_work_is_refused(program, words):
    assert words in refusal(program)


def test_the_fabric_never_waits_for_gpus_and_says_what_the_operator_lacks():
    def program(values):
        operator = GpuOperator("gpus", {"values": values, "pools": {"train": {"nodeSelector": {"pool": "train"}}}})
        gpu_platform.Fabric("net", {"operator": operator, "kind": "roce", "gpu_direct": "peermem", "pools": ["train"]})

    assert "Give GpuOperator `gpus` `driver.rdma.enabled: true` in its `values`" in refusal(lambda: program({}))
    made = record(lambda: program({"driver": {"rdma": {"enabled": True}}}))
    assert made.release("gpu-operator").urn in made.release("network-operator").dependencies


def test_compute_domains_and_queues_beside_an_operator():
    def program():
        operator = GpuOperator("gpus", {"pools": {"a": {"time_slicing": 2, "rename": True}}})
        domains = DraDriver("domains", {"operator": operator, "compute_domains": True})
        teams = {"lab": {"namespaces": ["lab"], "gpus": {"a": 4}}}
        queues = gpu_platform.Queues("queues", {"gpus": domains, "teams": teams})
        assert queues.outputs["queues"]["lab"]["quota"] == {"a": {"nvidia.com/gpu.shared": 4}}

    made = record(program)
    assert made.release(DRA).inputs["values"]["resources"]["gpus"] == {"enabled": False}
    assert "compute-domain-default-channel" in str(made.release("kueue").inputs["values"])
