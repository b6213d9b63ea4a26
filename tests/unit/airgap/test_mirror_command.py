"""`gpu-platform mirror`."""

import json

import pytest
import yaml

from gpu_platform.cli import main
from support.samples import GREENTHREAD, LILAC, ROOT
from support.stack import as_config

AIR_GAP = {"images": {"registry": "reg.test/gpu"}, "charts": {"mirror": "oci://reg.test/charts"}}
UBUNTU = ("--os", "ubuntu22.04")


@pytest.fixture
def mirror(tmp_path, capsys):
    def run(settings, *flags):
        path = tmp_path / "Pulumi.site.yaml"
        path.write_text(yaml.safe_dump({"config": as_config(settings)}))
        return main(["mirror", "--config", str(path), *flags]), *capsys.readouterr()

    return run


def test_it_prints_a_source_and_a_target_on_each_line(mirror):
    code, out, err = mirror(AIR_GAP | {"certificates": {}}, *UBUNTU, "--os", "rhel9")
    copies = dict(line.split(" ") for line in out.splitlines())
    assert (code, err) == (0, "")
    assert copies["https://charts.jetstack.io/cert-manager:v1.21.1"] == "oci://reg.test/charts/cert-manager:v1.21.1"
    for host, path in [
        ("nvcr.io", "nvidia/driver:595.91.07-ubuntu22.04"),
        ("nvcr.io", "nvidia/driver:595.91.07-rhel9"),
        ("nvcr.io", "nvidia/k8s/cuda-sample:vectoradd-cuda11.7.1"),
        ("quay.io", "jetstack/cert-manager-acmesolver:v1.21.1"),
        ("registry.k8s.io", "nfd/node-feature-discovery:v0.19.0"),
    ]:
        assert copies[f"{host}/{path}"] == f"reg.test/gpu/{path}"


def test_a_precompiled_driver_has_a_tag_for_each_kernel(mirror):
    stack = AIR_GAP | {"driver": {"version": "580", "precompiled": True}}
    code, out, _ = mirror(stack, *UBUNTU, "--kernel", "6.8.0-60-generic")
    assert code == 0
    assert "nvcr.io/nvidia/driver:580-6.8.0-60-generic-ubuntu22.04 " in out


def test_a_preinstalled_driver_needs_no_os_and_no_driver_image(mirror):
    code, out, _ = mirror(AIR_GAP | {"driver": {"mode": "preinstalled"}}, "--only", "images")
    assert code == 0
    assert "/driver:" not in out
    assert "://" not in out


def test_an_image_pinned_by_digest_is_read_by_digest_and_written_under_its_tag(mirror):
    _, out, _ = mirror(AIR_GAP | {"ingress": {"controller": "nginx"}}, *UBUNTU, "--json")
    [copy] = [copy for copy in json.loads(out)["images"] if "nginx/controller" in copy["source"]]
    assert copy["source"].startswith("registry.k8s.io/ingress-nginx/controller@sha256:")
    assert copy["target"] == "reg.test/gpu/ingress-nginx/controller:v1.15.1"


@pytest.mark.parametrize(
    ("stack", "flags", "key"),
    [
        ({}, (), "driver"),
        ({"driver": {"version": "580", "precompiled": True}}, UBUNTU, "driver.precompiled"),
        ({"operator": {"version": "v26.7.1"}}, UBUNTU, "operator.version"),
        ({"operator": {"values": {"gfd": {"repository": "other.test/a"}}}}, UBUNTU, "operator.values.gfd"),
        ({"ingress": {"values": {"hub": {"token": "hush"}}}}, UBUNTU, "ingress.values.hub.token"),
        (
            {"monitoring": {"values": {"grafana": {"extraContainers": "- name: a\n  image: other.test/a:1"}}}},
            UBUNTU,
            "monitoring.values.grafana.extraContainers",
        ),
        (LILAC, UBUNTU, "lilac"),
        (GREENTHREAD, UBUNTU, "greenthread"),
    ],
)
def test_a_list_that_may_be_incomplete_says_what_is_missing_and_exits_1(mirror, stack, flags, key):
    code, out, err = mirror(AIR_GAP | stack, *flags)
    assert code == 1
    assert err.startswith(f"error: {key}: ")
    assert all(len(line.split(" ")) == 2 for line in out.splitlines())
    assert "hush" not in out + err


def test_it_lists_charts_that_are_not_vendored_yet_but_refuses_other_mistakes(mirror):
    stack = {"charts": {"directory": "charts"}}
    _, out, _ = mirror(stack, "--only", "charts")
    assert out == "https://helm.ngc.nvidia.com/nvidia/gpu-operator:v26.7.0 ./charts/gpu-operator-v26.7.0.tgz\n"
    code, out, _ = mirror(stack | {"alocation": "dra"}, "--json")
    assert (code, [finding["code"] for finding in json.loads(out)["findings"]]) == (1, ["setting-unknown"])


@pytest.mark.parametrize(("charts", "words"), [({}, "charts.directory"), ({"directory": "charts"}, "not on PATH")])
def test_vendoring_says_what_it_lacks(mirror, monkeypatch, tmp_path, charts, words):
    monkeypatch.setenv("PATH", str(tmp_path))
    code, _, err = mirror({"charts": charts}, "--vendor")
    assert code == 2
    assert words in err


def test_the_list_needs_none_of_the_stacks_secrets(capsys):
    assert main(["mirror", "--only", "charts", "--config", str(ROOT / "Pulumi.rke2.yaml")]) == 0
    assert "oci://public.ecr.aws/lilac/lilac-gpu-operator:0.3.5" in capsys.readouterr().out


def test_before_v26_7_a_rhel_driver_needs_the_minor_version(mirror):
    settings = AIR_GAP | {"operator": {"version": "v26.3.3"}}
    code, out, err = mirror(settings, "--os", "rhel9")
    assert (code, "-rhel9" in out, "--os rhel9.6" in err) == (1, False, True)
    assert "nvidia/driver:580.126.20-rhel9.6" in mirror(settings, "--os", "rhel9.6")[1]
