"""What `check` says about raw values."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.charts.gpu_operator.chart import GPU_OPERATOR
from gpu_platform.charts.gpu_operator.versions import CHECKED
from gpu_platform.core.leaves import Secret
from gpu_platform.core.values import key_path, merge, nest
from gpu_platform.plan.indexing.lookup import shipped_versions
from gpu_platform.plan.planner import make_plan
from support.guides import MOCK_OVERLAY, RKE2_VALUES, env
from support.samples import LILAC, findings_of

SECTIONS = {
    "operator": {},
    "dra": {"allocation": "dra"},
    "mokka": {"driver": {"mode": "mock"}},
    "nginx": {"ingress": {"controller": "nginx"}, "waive": ["ingress-nginx-retired"]},
}


def check(section, path, value, **own):
    values = nest(tuple(path.split(".")), value)
    key = "ingress" if section == "nginx" else section
    return findings_of(merge(SECTIONS.get(section, {}), {key: {"values": values, **own}}))


@pytest.mark.parametrize(
    ("section", "path", "value", "fix"),
    [
        ("operator", "drivers.enabled", True, "Did you mean `driver`?"),
        ("operator", "driver.upgradePolicy.drain.enabled", True, "Did you mean `enable`?"),
        ("operator", "driver.upgradePolicy.podDeletion.force", True, "Did you mean `gpuPodDeletion`?"),
        ("operator", "toolkit.resources.limts.cpu", 1, "Did you mean `limits`?"),
        (
            "operator",
            "daemonsets.tolerations",
            [{"key": "nvidia.com/gpu", "efect": "NoSchedule"}],
            "Did you mean `effect`?",
        ),
        ("operator", "node-feature-discovery.worker.nodeSelectors", {"a": "b"}, "Did you mean `nodeSelector`?"),
        ("operator", "driver", {"rdma.enabled": True}, "Nest it"),
        ("operator", "validator.cuda", env(WITH_WORKLOAD=False), "Put it in quotes."),
        ("operator", "gfd.env", {"A": "b"}, "Write a list."),
        ("operator", "gds.enabled", "false", "Write true or false, without quotes."),
        ("operator", "gds", True, "Write a map."),
        ("operator", "gds", False, "Write a map."),
        ("operator", "driver.startupProbe.periodSeconds", "10s", "Write a number"),
        ("operator", "mig.strategy", "mixd", "Did you mean `mixed`?"),
        ("operator", "migManager.config.default", "all-1g.10gb", "Use one of: all-disabled."),
        ("dra", "kubeletPlugin.containers.gpus", env(PORT=8080), "Put it in quotes."),
        ("dra", "kubeletPlugin.tolerations", {"key": "a"}, "Write a list."),
        ("mokka", "gpu.dynamicMetric.enabled", True, "Did you mean `dynamicMetrics`?"),
        ("ingress", "service.type", "NodePort", "Set `ingress.serviceType`"),
        ("ingress", "logs.general.level", "DEBUG", "Use `log` and `accessLog`."),
        ("ingress", "ports.web.redirections.entryPoint.to", "websecure", "`ports.web.http.redirections`"),
        ("ingress", "ports.web.hostport", 80, "Did you mean `hostPort`?"),
        ("nginx", "controller.image.tga", "v1", "Did you mean `tag`?"),
        ("certificates", "prometheus.serviceMonitor.enabled", True, "Did you mean `servicemonitor`?"),
        ("certificates", "nothingLikeIt", 1, "list `nothingLikeIt` under `certificates.unchecked`"),
        ("certificates", "affinity", [], "Write null."),
        ("certificates", "installCRDs", True, "Remove it."),
        ("monitoring", "grafana.persistance.enabled", True, "Did you mean `persistence`?"),
        ("monitoring", "prometheus.prometheusSpec.retentionSzie", "9GB", "Did you mean `retentionSize`?"),
    ],
)
def test_a_mistake_is_one_error_with_its_fix(section, path, value, fix):
    [finding] = check(section, path, value)
    assert finding.severity == "error"
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("section", "path", "value"),
    [
        ("operator", "operator.defaultRuntime", "containerd"),
        ("operator", "cdi.default", True),
        ("operator", "toolkit", env(NVIDIA_DRIVER_ROOT="/")),
        ("operator", "toolkit", env(CONTAINERD_SET_AS_DEFAULT="true")),
        ("operator", "toolkit", env(CONTAINERD_RUNTIME_CLASS="nvidia")),
        ("operator", "dcgmExporter", env(DCGM_EXPORTER_COLLECT_INTERVAL="5000")),
        ("operator", "devicePlugin.config.name", ""),
        ("operator", "daemonsets.tolerations", [{"key": "dedicated", "operator": "Exists"}]),
        ("operator", "node-feature-discovery.worker.tolerations", []),
        ("dra", "kubeletPlugin.tolerations", [{"key": "dedicated", "operator": "Exists"}]),
        ("dra", "controller.nodeSelector", None),
        ("dra", "controller.affinity", {}),
        ("nginx", "controller.metrics.serviceMonitor.enabled", True),
        ("monitoring", "crds.upgradeJob.enabled", True),
        ("monitoring", "prometheusOperator.admissionWebhooks.enabled", False),
        ("monitoring", "prometheus.prometheusSpec", {"ruleSelector": {}, "ruleSelectorNilUsesHelmValues": True}),
    ],
)
def test_a_dead_key_is_one_warning(section, path, value):
    [finding] = check(section, path, value)
    assert (finding.code, finding.severity) == ("values-ignored", "warning")
    assert finding.subjects[0].partition(".values.")[2].startswith(path)


@pytest.mark.parametrize(
    ("section", "path", "value"),
    [
        ("operator", "validator.driver", env(ANY="text")),
        ("operator", "driver.livenessProbe.periodSeconds", 30),
        ("operator", "dcgmExporter.serviceMonitor.relabelings", [{"action": "drop", "regex": "a"}]),
        ("operator", "daemonsets.labels", {"enable": "a"}),
        ("operator", "daemonsets.rollingUpdate.maxUnavailable", 2),
        ("operator", "toolkit.resources.limits", {"cpu": 1, "memory": "1Gi"}),
        ("operator", "node-feature-discovery.worker.config.core.sleepInterval", "60s"),
        ("operator", "daemonsets.tolerations", [{"operator": "Exists"}]),
        ("operator", "daemonsets.tolerations", [{"key": "a"}, {"key": "nvidia.com/gpu", "operator": "Exists"}]),
        ("operator", "operator.affinity", None),
        ("operator", "gds.enabled", Secret(None)),
        ("operator", "driver", env(ANY=Secret(None))),
        ("dra", "controller.affinity", None),
        ("dra", "controller.affinity", []),
        ("dra", "featureGates.MPSSupport", True),
        ("ingress", "ports.web2", {"port": 9000, "expose": {"default": True}}),
        ("nginx", "controller.config.proxy-read-timeouts", 5),
        ("monitoring", "grafana", {"grafana.ini": {"auth.github": {"enabled": True}}, "env": {"GF_A": True}}),
        ("monitoring", "prometheus.prometheusSpec.enforcedSampleLimit", 5000),
        ("monitoring", "global.anything", 1),
    ],
)
def test_what_the_chart_reads_passes(section, path, value):
    assert check(section, path, value) == []


def test_a_warning_about_a_list_does_not_hide_a_typo_in_it():
    found = check("operator", "daemonsets.tolerations", [{"key": "a", "efect": "NoSchedule"}])
    assert {(each.severity, each.code) for each in found} == {
        ("error", "values-unknown"),
        ("warning", "values-ignored"),
    }


def test_a_key_unlike_any_other_is_a_warning_that_says_where_it_may_belong():
    [finding] = check("operator", "usePrecompiled", True)
    assert (finding.code, finding.severity) == ("values-unknown", "warning")
    assert "`driver.usePrecompiled`" in finding.fix


def test_a_key_is_dead_only_in_the_versions_that_ignore_it():
    values = {"cdi": {"default": True}, "toolkit": env(CONTAINERD_SET_AS_DEFAULT="true")}
    found = findings_of({"operator": {"version": "v24.9.0", "values": values}})
    assert [finding.code for finding in found] == ["operator-version"]


@pytest.mark.parametrize(
    "stack",
    [
        {"driver": {"mode": "mock"}, "operator": {"values": MOCK_OVERLAY}},
        {"distribution": "rke2", "driver": {"mode": "preinstalled"}, "operator": {"values": RKE2_VALUES}},
    ],
)
def test_the_guides_values_only_warn_of_their_leftovers(stack):
    assert {finding.code for finding in make_plan(stack).warnings} - {"containerd-template"} == {"values-ignored"}


@pytest.mark.parametrize("waiver", ["driver.rdma.enable", "driver.rdma", "operator.values.driver"])
def test_a_waiver_covers_its_path_and_all_under_it(waiver):
    assert check("operator", "driver.rdma.enable", True, unchecked=[waiver]) == []


def test_a_waiver_covers_neither_a_longer_name_nor_a_clash():
    assert check("operator", "driver.rdma.enable", True, unchecked=["driver.rd"])
    assert [found.code for found in check("operator", "driver.enabled", False, unchecked=["driver"])] == [
        "values-clash"
    ]


def test_no_message_repeats_a_value():
    found = findings_of({"operator": {"values": {"mig": {"strategy": "hush"}, "gds": "hush", "gfd": {"evn": "hush"}}}})
    assert len(found) == 3
    assert "hush" not in str(found)


@pytest.mark.parametrize(
    "stack",
    [merge(LILAC, {"lilac": {"values": {"any": 1}}}), {"operator": {"version": "v27.1.0", "values": {"any": 1}}}],
)
def test_values_with_no_index_are_said_to_be_unchecked(stack):
    found = [finding for finding in make_plan(stack).warnings if finding.code.startswith("values-")]
    assert [(finding.code, finding.severity) for finding in found] == [("values-unchecked", "info")]


def test_every_operator_version_that_we_checked_has_an_index():
    assert shipped_versions(GPU_OPERATOR.name) == sorted(CHECKED)


KEYS = st.sampled_from(["driver", "toolkit", "env", "name", "value", "enabled", "image", "repository", "a.b", "*", ""])
TREES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(KEYS, TREES, max_size=3))
def test_any_values_get_findings_about_their_own_keys_and_never_a_crash(values):
    found = findings_of({"operator": {"values": values}, "images": {"registry": "registry.test"}})
    roots = tuple(key_path(["operator", "values", key]) for key in values)
    assert all(finding.subjects[0].startswith(roots) for finding in found if finding.code.startswith("values-"))
