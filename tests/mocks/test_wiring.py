"""Which resources exist, in what order, and with whose options."""

import pulumi
import pulumi_kubernetes as k8s
import pytest

import gpu_platform
from gpu_platform import ClusterIssuer, DraDriver, GpuOperator, GpuPlatform, PlatformSettings
from gpu_platform.testing import UNKNOWN, record
from support.samples import EDGE, GREENTHREAD, LILAC


def platform(settings, **options):
    return record(lambda: GpuPlatform("gpu", settings), **options)


def workload(name, *depends_on):
    return pulumi.CustomResource(f"team:index:{name}", name, {}, pulumi.ResourceOptions(depends_on=list(depends_on)))


@pytest.fixture(scope="module")
def full():
    return platform(GREENTHREAD)


def test_the_default_platform_is_the_operator_in_a_privileged_namespace():
    made = platform({})
    assert sorted(resource.type.rpartition(":")[2] for resource in made.resources) == [
        "GpuOperator",
        "GpuPlatform",
        "NamespacePatch",
        "Release",
    ]
    namespace, operator = made.one("NamespacePatch"), made.release("gpu-operator")
    assert namespace.inputs["metadata"]["labels"] == {"pod-security.kubernetes.io/enforce": "privileged"}
    assert namespace.retain_on_delete
    assert made.waits_for(operator, namespace)
    assert operator.inputs["repositoryOpts"] == {"repo": "https://helm.ngc.nvidia.com/nvidia"}
    assert operator.inputs["version"] == "v26.7.0"


def test_mokka_comes_before_the_operator_and_the_operator_before_dra():
    made = platform({"driver": {"mode": "mock"}, "allocation": "dra"})
    assert made.waits_for(made.release("gpu-operator"), made.release("nvml-mock"))
    assert made.waits_for(made.release("nvidia-dra-driver-gpu"), made.release("gpu-operator"))


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("gpu-operator", "prometheus-operator-crds"),
        ("kube-prom", "prometheus-operator-crds"),
        ("traefik", "prometheus-operator-crds"),
        ("cert-manager", "prometheus-operator-crds"),
        ("greenthread", "nvidia-dra-driver-gpu"),
        ("liquidcompute", "greenthread"),
        ("liquidcompute", "traefik"),
        ("liquidcompute", "cert-manager"),
        ("ai-console", "liquidcompute"),
    ],
)
def test_a_release_waits_for_what_it_needs(full, later, earlier):
    assert full.waits_for(full.release(later), full.release(earlier))


@pytest.mark.parametrize("release", ["traefik", "cert-manager", "kube-prom"])
def test_the_edge_and_monitoring_install_beside_the_gpus(full, release):
    assert not full.waits_for(full.release(release), full.release("gpu-operator"))
    assert not full.waits_for(full.release("gpu-operator"), full.release(release))


def test_gkes_quotas_come_before_their_releases(full):
    for name in ("gpu-operator", "nvidia-dra-driver-gpu"):
        (quota,) = (quota for quota in full.of_type("ResourceQuota") if quota.inputs["metadata"]["namespace"] == name)
        assert full.waits_for(full.release(name), quota)


def test_custom_resources_depend_on_their_operators_so_they_are_deleted_first(full):
    lilac = platform(LILAC)
    assert lilac.release("lilac-gpu-operator").urn in lilac.one("GPUPool").dependencies
    assert full.release("cert-manager").urn in full.one("kubernetes:cert-manager.io/v1:ClusterIssuer").dependencies
    assert [full.release("greenthread").urn in model.dependencies for model in full.of_type("Model")] == [True, True]


def test_the_callers_options_reach_every_child():
    def program():
        provider = k8s.Provider("cluster", kubeconfig="{}")
        options = pulumi.ResourceOptions(provider=provider, protect=True, depends_on=[workload("Nodes")])
        GpuPlatform("gpu", GREENTHREAD, options)

    made = record(program)
    children = [resource for resource in made.resources if resource.type.startswith("kubernetes:")]
    assert len(children) > 20
    assert {child.provider for child in children} == {made.one("pulumi:providers:kubernetes").urn}
    assert all(child.protect and made.one("Nodes").urn in child.dependencies for child in children)
    assert all("gpu-platform:index:" in child.parent and child.name.startswith("gpu-") for child in children)


def test_protect_covers_the_gpu_releases_and_no_others():
    made = platform({"protect": True, "driver": {"mode": "mock"}, "allocation": "dra", **EDGE})
    protected = {resource.inputs.get("name") for resource in made.resources if resource.protect}
    assert protected == {"nvml-mock", "gpu-operator", "nvidia-dra-driver-gpu"}


def test_gpus_ready_orders_a_workload_after_the_gpus_alone():
    made = record(lambda: workload("Training", GpuPlatform("gpu", GREENTHREAD).gpus_ready))
    assert made.waits_for(made.one("Training"), made.release("nvidia-dra-driver-gpu"))
    assert not made.waits_for(made.one("Training"), made.release("traefik"))


def test_under_dra_the_operator_points_to_the_dra_drivers_gate():
    with pytest.raises(pulumi.RunError, match=r"Depend on `DraDriver\.gpus_ready`"):
        record(lambda: GpuOperator("gpu", {"allocation": "dra"}).gpus_ready)


def test_outputs_say_what_to_request_and_where_things_are():
    made = {}
    record(lambda: made.update(dra=GpuPlatform("a", GREENTHREAD), plugin=GpuPlatform("b", {})))
    assert (made["plugin"].resource_name, made["plugin"].device_class) == ("nvidia.com/gpu", None)
    assert (made["dra"].resource_name, made["dra"].device_class) == (None, "gpu.nvidia.com")
    assert made["dra"].namespaces["greenthread"] == "greenthread-system"
    assert made["dra"].versions["dra"] == "25.12.0"
    assert made["dra"].component(ClusterIssuer).issuer_name == "letsencrypt-production"
    assert made["plugin"].component(DraDriver) is None


@pytest.mark.parametrize(
    ("component", "args", "releases"),
    [
        ("Mokka", {}, ["nvml-mock"]),
        ("GpuOperator", {"allocation": "dra"}, ["gpu-operator"]),
        ("DraDriver", {}, ["nvidia-dra-driver-gpu"]),
        ("IngressController", {"distribution": "kind"}, ["traefik"]),
        ("CertManager", {}, ["cert-manager"]),
        ("ClusterIssuer", EDGE, []),
        ("Monitoring", {}, ["kube-prom", "prometheus-operator-crds"]),
        ("GreenThread", {"greenthread": {"licence_token": "hush"}}, ["greenthread"]),
        ("Lilac", LILAC, ["lilac-gpu-operator"]),
    ],
)
def test_each_component_works_alone_and_installs_only_itself(component, args, releases):
    made = record(lambda: getattr(gpu_platform, component)("alone", args))
    assert sorted(release.inputs["name"] for release in made.of_type("Release")) == releases
    owner = made.one(f"gpu-platform:index:{component}")
    assert {resource.parent for resource in made.resources if resource is not owner} == {owner.urn}


def test_the_settings_model_and_a_dict_give_the_same_resources():
    def inputs(args):
        return {resource.urn: resource.inputs for resource in platform(args).resources}

    assert inputs(PlatformSettings.model_validate(GREENTHREAD)) == inputs(GREENTHREAD)


def test_two_platforms_share_a_program_without_clashing():
    def program():
        for name in ("East_1", "west"):
            GpuPlatform(name, GREENTHREAD, pulumi.ResourceOptions(provider=k8s.Provider(name, context=name)))

    made = record(program)
    assert len({resource.urn for resource in made.resources}) == len(made.resources)
    assert all(
        secret.name == secret.name.lower()
        for secret in made.of_type("Secret")
        if "name" not in secret.inputs["metadata"]
    )


def test_an_unknown_leaf_hides_nothing_else_in_a_preview():
    def program():
        role = pulumi.CustomResource("aws:iam:Role", "role", {"arn": None}).arn
        dns01 = {"route53": {"serviceAccountRole": role}}
        GpuPlatform("gpu", {"certificates": {"issuer": "letsencrypt", "dns01": dns01}})

    values = record(program, preview=True).release("cert-manager").inputs["values"]
    assert values == {
        "crds": {"enabled": True},
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": UNKNOWN}},
    }


def test_a_storage_class_and_a_cas_secret_may_come_from_other_resources():
    def program():
        name = pulumi.Output.from_input("made-here")
        storage = {"size": "1Gi", "storageClass": name}
        GpuPlatform("gpu", {"certificates": {"issuer": "ca", "caSecret": name}, "monitoring": {"storage": storage}})

    assert sum("made-here" in str(made.inputs) for made in record(program).resources) == 2


def test_an_output_is_checked_once_it_is_known():
    with pytest.raises(pulumi.RunError, match="email was given an Output"):
        record(
            lambda: GpuPlatform(
                "gpu",
                {
                    **EDGE,
                    "certificates": {"issuer": "letsencrypt", "email": pulumi.Output.from_input("ops@example.com")},
                },
            )
        )


def test_an_output_cannot_decide_what_is_installed():
    with pytest.raises(pulumi.RunError, match="distribution: this is needed to plan the install"):
        record(lambda: GpuPlatform("gpu", {"distribution": pulumi.Output.from_input("eks")}))


def test_a_raw_null_reaches_helm():
    made = platform({"allocation": "dra", "dra": {"values": {"controller": {"affinity": None}}}})
    assert made.release("nvidia-dra-driver-gpu").inputs["values"]["controller"]["affinity"] is None


def test_separate_components_share_a_cluster_whose_pools_differ():
    def program():
        pools = {"train": {"nodeSelector": {"team": "train"}, "allocation": "dra"}}
        operator = GpuOperator("operator", {"pools": pools, "allocation": "device-plugin", "rollout": {}})
        dra = DraDriver("dra", {"operator": operator})
        gpu_platform.GreenThread("engine", {"gpus": dra, "licence_token": "hush", "version": "1.0.0"})
        gpu_platform.Lilac("lilac", {"gpus": dra, "api_key": "hush", "cluster_name": "night"})

    made = record(program)
    dra = made.release("nvidia-dra-driver-gpu")
    assert dra.inputs["values"]["kubeletPlugin"]["nodeSelector"]["gpu-platform/allocation"] == "dra"
    assert all(made.waits_for(made.release(name), dra) for name in ("greenthread", "lilac-gpu-operator"))
