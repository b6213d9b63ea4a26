"""`charts.mirror`, `images`, and the driver's proxy and package mirror."""

import json

import pytest

from gpu_platform.core.leaves import Generated, printable
from gpu_platform.core.registry import moved
from gpu_platform.core.values import dig, env_of
from gpu_platform.plan.planner import make_plan
from support.charts import concrete
from support.full_stacks import FULL_STACKS, IMAGES, REGISTRY
from support.samples import GREENTHREAD, findings_of, values_of


@pytest.mark.parametrize(
    ("source", "path"),
    [
        ("nvcr.io/nvidia/driver:580-rhel9", "/nvidia/driver:580-rhel9"),
        ("host:5000/app@sha256:ab", "/app@sha256:ab"),
        ("localhost/app", "/app"),
        ("library/debian:12.1", "/library/debian:12.1"),
        ("debian:12.1", "/debian:12.1"),
        ("quay.io", ""),
    ],
)
def test_the_registry_takes_the_place_of_an_images_host(source, path):
    assert moved(source, REGISTRY) == REGISTRY + path


@pytest.mark.parametrize("mirror", ["oci://mirror.test/charts", "https://mirror.test/charts"])
@pytest.mark.parametrize("login", [{}, {"username": "reader", "password": "hush-mirror"}])
def test_a_mirror_serves_every_chart_and_never_gets_the_licence(mirror, login):
    plan = make_plan(GREENTHREAD | {"charts": {"mirror": f"{mirror}/", **login}})
    for release in plan.releases.values():
        assert release.source.reference == f"{mirror}/{release.chart}"
        assert (release.source.repository is None) == mirror.startswith("oci")
        assert concrete(release.source.password) == login.get("password")


@pytest.mark.parametrize(
    ("stack", "key", "words"),
    [
        ({"charts": {"mirror": "mirror.test/charts"}}, "charts.mirror", "`oci://host/path`"),
        ({"charts": {"mirror": "https://me:hush@mirror.test"}}, "charts.mirror", "`charts.password`"),
        ({"charts": {"mirror": "oci://m.test", "username": "me"}}, "charts.password", "--secret"),
        ({"charts": {"mirror": "oci://m.test", "caFile": __file__}}, "charts.caFile", "only along with a login"),
        ({"charts": {"mirror": "https://m.test", "caFile": "absent.pem"}}, "charts.caFile", "no such file"),
        ({"charts": {"mirror": "https://m.test", "directory": "charts"}}, "charts.mirror", "Keep one"),
        ({"images": {"registry": "https://registry.test"}}, "images.registry", "no scheme"),
        ({"images": {"registry": "me:hush@registry.test"}}, "images.registry", "`images.password`"),
        ({"images": {"username": "me", "password": "hush"}}, "images.registry", "missing"),
        ({"driver": {"proxy": {"http": "me:hush@proxy.test:3128"}}}, "driver.proxy.http", "http://"),
    ],
)
def test_a_bad_source_is_refused_without_showing_its_password(stack, key, words):
    found = findings_of(stack)
    assert (found[0].severity, found[0].subjects[0]) == ("error", key)
    assert words in str(found[0])
    assert "hush" not in str(found)


def test_each_release_waits_for_its_own_pull_secret_which_waits_for_the_namespace():
    plan = make_plan(FULL_STACKS["traefik"] | IMAGES)
    for release in (plan.releases[id] for id in ("operator", "ingress", "cert-manager", "prometheus")):
        secret = plan.steps[f"{release.id}-pull-secret"]
        assert secret in plan.needs(release)
        assert [step.name for step in plan.needs(secret)] == [release.namespace]
        assert printable(secret.body["stringData"]) == {".dockerconfigjson": "[secret]"}
        config = json.loads(concrete(secret.body)["stringData"][".dockerconfigjson"])
        assert config["auths"]["registry.corp.test:5000"]["password"] == "hush-pull"


def test_the_acme_solver_can_pull_wherever_we_ask_for_a_certificate():
    plan, name = make_plan(FULL_STACKS["traefik"] | IMAGES), Generated("cert-manager-pull-secret")
    solver = plan.steps["issuer"].body["spec"]["acme"]["solvers"][-1]
    assert dig(solver, "http01.ingress.podTemplate.spec.imagePullSecrets") == [{"name": "theirs"}, {"name": name}]
    for namespace in ("team", "monitoring"):
        assert plan.steps[f"{name.step}-{namespace}"].body["metadata"] == {"name": name, "namespace": namespace}


def test_greenthread_keeps_its_own_pull_secret_beside_the_registrys():
    entries = values_of(GREENTHREAD | IMAGES, "greenthread")["global"]["imagePullSecrets"]
    assert [entry["name"] for entry in entries][:2] == [Generated("greenthread-registry"), "theirs"]


@pytest.mark.parametrize(
    ("stack", "key"),
    [
        ({"driver": {"repository": "other.test/nvidia"}}, "driver.repository"),
        ({"operator": {"values": {"gfd": {"repository": "other.test/a"}}}}, "operator.values.gfd"),
        (
            {"ingress": {"values": {"deployment": {"initContainers": [{"name": "a", "image": "busybox"}]}}}},
            "ingress.values.deployment.initContainers[0].image",
        ),
        ({"operator": {"version": "v27.1.0"}}, "operator.values"),
    ],
)
def test_an_image_that_the_registry_does_not_reach_is_a_warning(stack, key):
    found = findings_of(stack | {"images": {"registry": REGISTRY}})
    assert [finding.subjects[0] for finding in found if finding.code == "image-not-moved"] == [key]


def test_an_unindexed_patch_release_is_moved_as_its_siblings_are():
    values = values_of({"operator": {"version": "v26.7.1"}, **IMAGES})
    assert values["toolkit"]["repository"] == f"{REGISTRY}/nvidia/k8s"


def test_a_proxy_reaches_the_driver_in_both_cases():
    values = values_of({"driver": {"proxy": {"http": "http://proxy.test:3128", "noProxy": [".svc", "10.0.0.0/8"]}}})
    variables = env_of(values, "driver")
    assert variables["HTTPS_PROXY"] == variables["http_proxy"] == "http://proxy.test:3128"
    assert variables["NO_PROXY"] == variables["no_proxy"] == ".svc,10.0.0.0/8"


@pytest.mark.parametrize(("version", "key"), [("v26.7.0", "secretEnv"), ("v24.9.0", "env")])
def test_a_proxys_password_stays_secret(version, key):
    plan = make_plan({"driver": {"proxy": {"http": "http://me:hush@proxy.test"}}, "operator": {"version": version}})
    values = plan.releases["operator"].values
    assert values["driver"].keys() & {"secretEnv", "env"} == {key}
    assert "hush" not in str(printable([values, *(getattr(step, "body", {}) for step in plan.steps.values())]))
