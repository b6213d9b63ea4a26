"""The settings that `adopt` writes for a live install."""

import base64
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.commands.adopt import writing
from gpu_platform.core.findings import FindingsError
from gpu_platform.core.leaves import Secret, map_leaves
from gpu_platform.core.values import dig, flatten, merge, nest
from gpu_platform.plan import stack_file
from gpu_platform.plan.planner import make_plan
from support.guides import API_KEY, GUIDES, ISSUER, LILAC, OFF, OPERATOR, POOL, ByHand, env
from support.live_install import CHART_DEFAULTS, READY, Cluster, record, workload

DRA_STACK = GUIDES["greenthread"].releases
NGINX, CERT_MANAGER, PROMETHEUS = DRA_STACK[2:]
ENGINE = ByHand(
    "greenthread",
    "1.4.0",
    "greenthread-system",
    {"licence": {"token": "gthread_live"}, "global": {"imagePullSecrets": [{"name": "greenthread-registry"}]}},
)


def revealed(tree):
    return map_leaves(tree, lambda leaf: leaf.value if isinstance(leaf, Secret) else leaf)


def assert_keeps_what_is_live(releases, proposal, written=None):
    """Each release gets its live values, and beyond them only chart defaults that the proposal reports."""
    plan = make_plan(written or proposal.settings, by_name=False)
    planned = {release.chart: release for release in plan.releases.values()}
    assert set(planned) == {release.chart for release in releases}
    for live in releases:
        ours, expected = planned[live.chart], live.values
        assert (ours.name, ours.namespace, ours.version) == (live.name or live.chart, live.namespace, live.version)
        for change in proposal.differences:
            if change.resource == f"{ours.namespace}/{ours.name}":
                path = tuple(change.path.split(".")[1:])
                assert (change.verdict, change.new) == ("harmless", dig(CHART_DEFAULTS[live.chart], path))
                expected = merge(nest(path, change.new), expected)
        assert revealed(ours.values) == expected


def written_and_read_back(proposal):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "Pulumi.test.yaml")
        writing.write(path, writing.render(proposal, "by-hand"))
        return stack_file.read(path).settings


@pytest.mark.parametrize("name", GUIDES)
def test_each_guide_keeps_its_live_values_and_objects(name):
    guide = GUIDES[name]
    proposal = Cluster(guide.releases, [item | READY for item in guide.objects]).propose()
    assert_keeps_what_is_live(guide.releases, proposal)
    bodies = [getattr(step, "body", None) for step in make_plan(proposal.settings).steps.values()]
    assert [body for body in bodies if body] == guide.objects
    assert len(proposal.settings["adopt"]) == len(guide.releases) + len(guide.objects)


TEXT = st.sampled_from(["", "true", "no", "1e3", "0o17", "007", "18:00", "a: b # c", "x\n y\n", "é\x85", "null", "~"])
ANYTHING = st.one_of(TEXT, st.none(), st.booleans(), st.integers(0, 3), st.just([]), st.just({}))
ENV = st.lists(
    st.sampled_from(["CONTAINERD_SOCKET", "RUNTIME_CONFIG_SOURCE", "GFD_MACHINE_TYPE_FILE", "X"]), unique=True
).map(lambda names: env(**dict.fromkeys(names, "/some/path"))["env"])
VARIED = {
    "gpu-operator": {
        **dict.fromkeys(("driver.enabled", "toolkit.enabled", "gfd.enabled", "nfd.enabled"), st.booleans()),
        **dict.fromkeys(("toolkit.env", "gfd.env", "validator.driver.env"), ENV),
        **dict.fromkeys(("mig.strategy", "dcgmExporter.serviceMonitor", "dcgmExporter.config.data", "x.y"), ANYTHING),
        "driver.version": st.sampled_from(["580.105.08", "595.91.07"]),
        "driver.upgradePolicy.maxUnavailable": st.sampled_from([2, "2", "25%", 0]),
        "driver.upgradePolicy.drain.timeoutSeconds": st.sampled_from([0, 90, "90"]),
    },
    "nvml-mock": {"gpu.profile": st.sampled_from(["t4", "custom"]), "gpu.count": ANYTHING, "tolerations": ANYTHING},
    "ingress-nginx": {
        **dict.fromkeys(("controller.replicaCount", "controller.config", "controller.hostPort.enabled"), ANYTHING),
        "controller.service.type": st.sampled_from(["NodePort", "ExternalName"]),
        "controller.service.annotations": st.dictionaries(st.sampled_from(["a.io/b", "c"]), ANYTHING),
    },
    "kube-prometheus-stack": {
        **dict.fromkeys(("crds.enabled", "kubeEtcd", "grafana.admin.existingSecret", "grafana.persistence"), ANYTHING),
        "prometheus.prometheusSpec.retention": st.sampled_from(["30d", "15d", "forever"]),
    },
}


@st.composite
def installs(draw):
    optional = draw(st.lists(st.sampled_from([GUIDES["mokka"].releases[0], NGINX, PROMETHEUS]), unique_by=id))
    releases = []
    for release in [OPERATOR, *optional]:
        values = {}
        for path, leaf in draw(st.fixed_dictionaries({}, optional=VARIED[release.chart])).items():
            values = merge(values, nest(tuple(path.split(".")), leaf))
        place = {"name": st.sampled_from([release.name, f"my-{release.chart}"]), "namespace": st.just("infra")}
        releases.append(replace(release, values=values, **draw(st.fixed_dictionaries({}, optional=place))))
    return releases


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(installs(), st.sampled_from(["v1.34.3", "v1.34.3+rke2r1", "v1.34.3-gke.1"]))
def test_the_written_file_plans_exactly_the_live_values(releases, server):
    proposal = Cluster(releases, version=server).propose()
    assert_keeps_what_is_live(releases, proposal, written_and_read_back(proposal))


def test_live_values_become_typed_settings_where_we_have_them():
    policy = {"maxParallelUpgrades": 2, "drain": {"enable": True, "timeoutSeconds": 90}}
    values = {"driver": {"version": "580.105.08", "upgradePolicy": policy}, "nfd": OFF, "psa": {"enabled": True}}
    found = Cluster([replace(OPERATOR, values=values, name="gpus", namespace="nvidia")]).propose().settings
    upgrade = {"maxParallel": 2, "drain": {"enabled": True, "timeout": "90s"}}
    assert found["driver"] == {"mode": "container", "version": "580.105.08", "upgrade": upgrade}
    assert found["operands"] == {"nfd": False}
    raw = {"psa": {"enabled": True}}
    assert found["operator"] == {"version": "v26.7.0", "releaseName": "gpus", "namespace": "nvidia", "values": raw}


def test_deleting_a_line_takes_that_suggestion_alone():
    proposal = Cluster(DRA_STACK).propose()
    suggestion = proposal.suggestions["ingress", "controller.config"]
    assert f"- controller.config # {suggestion.verdict}: " in writing.render(proposal, None)
    before = make_plan(proposal.settings).releases["ingress"].values
    proposal.settings["ingress"]["holdBack"].remove("controller.config")
    after = make_plan(proposal.settings).releases["ingress"].values
    assert after == merge(before, {"controller": {"config": suggestion.new}}) != before


def test_merely_reordering_an_env_list_is_held_back_and_not_suggested():
    proposal = Cluster(GUIDES["rke2"].releases, version="v1.34.3+rke2r1").propose(take_suggestions=True)
    assert proposal.settings["operator"]["holdBack"] == ["toolkit.env"]
    assert not proposal.suggestions


def test_taking_all_suggestions_reports_them_and_keeps_grafanas_password():
    encoded = base64.b64encode(b"live-login").decode()
    login = (
        f"kind: Secret\nmetadata: {{labels: {{app.kubernetes.io/name: grafana}}}}\ndata: {{admin-password: {encoded}}}"
    )
    cluster = Cluster(DRA_STACK[:-1], [record(PROMETHEUS, manifest=f"---\nkind: Service\n---\n{login}")])
    held, taken = cluster.propose(), cluster.propose(take_suggestions=True)
    assert not taken.suggestions
    assert {change for change in (c.path for c in held.suggestions.values()) if change.startswith("values.")} <= {
        change.path for change in taken.differences
    }
    assert taken.settings["monitoring"]["grafana"]["adminPassword"].value == "live-login"
    assert "grafana-password" not in make_plan(taken.settings).steps


def test_an_adopted_grafana_keeps_its_pod_its_login_and_the_stacks_crds():
    labels, pod = {"app.kubernetes.io/name": "grafana"}, {"checksum/secret": "abc"}
    grafana = workload("monitoring", "grafana", release="kube-prom", labels=labels, pod_annotations=pod)
    plan = make_plan(Cluster([OPERATOR, PROMETHEUS], [grafana]).propose().settings)
    assert plan.releases["prometheus"].values["grafana"] == {"podAnnotations": pod}
    assert not {"grafana-password", "grafana-admin", "prometheus-crds"} & set(plan.steps)
    assert "grafanaPassword" not in plan.outputs()


def test_a_setting_that_is_held_back_says_so():
    found = merge(Cluster([OPERATOR, PROMETHEUS]).propose().settings, {"monitoring": {"holdBack": ["prometheus", "x"]}})
    said = [warning.summary for warning in make_plan(merge(found, {"monitoring": {"retention": "30d"}})).warnings]
    assert "monitoring.holdBack: these settings give `x` no value." in said
    assert any(line.startswith("monitoring.retention: it does not reach") for line in said)


def test_a_value_that_check_would_refuse_is_kept_and_listed():
    proposal = Cluster([replace(OPERATOR, values={"driver": {"verison": "1"}})]).propose()
    assert proposal.settings["operator"]["unchecked"] == ["driver.verison"]
    assert "adopt-unchecked" in [note.code for note in proposal.notes]


@pytest.mark.parametrize(
    "values",
    [
        {"grafana": {"adminPassword": "HIDDEN"}},
        {"grafana": {"adminPassword": 8675309}},
        {"grafana": {"additionalDataSources": [{"name": "db", "secureJsonData": {"header1": "HIDDEN"}}]}},
        {"grafana": {"grafana.ini": {"auth.github": {"client_secret": "HIDDEN"}}}},
        {"prometheusOperator": env(OAUTH_SECRET="HIDDEN")},
        {"alertmanager": {"config": {"global": {"slack_api_url": "https://chat.test/HIDDEN"}}}},
        {"alertmanager": {"config": {"receivers": [{"webhook_configs": [{"url": "https://hook.test/HIDDEN"}]}]}}},
        {"alertmanager": {"stringConfig": "HIDDEN"}},
        {"prometheus": {"prometheusSpec": {"additionalScrapeConfigs": "- basic_auth:\n    password: HIDDEN"}}},
        {"extraManifests": [{"kind": "Secret", "stringData": {"anything": "HIDDEN"}}]},
    ],
    ids=lambda values: ".".join(next(flatten(values))[0]),
)
def test_credentials_in_raw_values_stay_out_of_the_file(values):
    proposal = Cluster([OPERATOR, replace(PROMETHEUS, values=values)]).propose()
    shown = writing.render(proposal, None) + repr(proposal)
    assert "HIDDEN" not in shown
    assert "8675309" not in shown
    assert len(writing.store_secrets(proposal, Path("unwritten"), None)) == 1


def model(name, namespace, spec, **metadata):
    return {"kind": "Model", "metadata": {"name": name, "namespace": namespace, **metadata}, "spec": spec}


def test_greenthread_keeps_its_pull_secret_and_the_models_that_are_yours():
    spec = {"modelName": "org/llm", "replicas": 2, "sleep": {"drainTimeout": "30s"}, "quantization": "fp8"}
    models = [
        model("llm", "team", spec),
        model("made", "team", spec, labels={"liquidcompute.io/project": "p"}),
        model("gated", "team", spec | env(HF_TOKEN="HIDDEN")),
    ]
    proposal = Cluster([*DRA_STACK[:2], ENGINE], models).propose()
    raw = {"sleep": {"drainTimeout": "30s"}, "quantization": "fp8"}
    typed = {"modelName": "org/llm", "namespace": "team", "replicas": 2, "spec": raw}
    assert proposal.settings["greenthread"]["models"] == {"llm": typed}
    assert_keeps_what_is_live([*DRA_STACK[:2], ENGINE], proposal)
    assert not any(id.startswith("greenthread-registry") for id in make_plan(proposal.settings).steps)
    left = {note.subjects[0] for note in proposal.notes if note.code == "adopt-left-alone"}
    assert left == {"Model/team/made", "Model/team/gated"}


@pytest.mark.parametrize(
    "spec",
    [
        {"selfSigned": {}},
        {"ca": {"secretName": "root", "crlDistributionPoints": ["http://crl.test"]}},
        {"vault": {"path": "pki/sign/x", "server": "https://vault.test"}},
        merge(ISSUER["spec"], {"acme": {"email": "ops@example.com", "server": "https://acme.test/directory"}}),
    ],
    ids=lambda spec: next(iter(spec)),
)
def test_any_issuer_is_reproduced_exactly(spec):
    proposal = Cluster([OPERATOR, CERT_MANAGER], [ISSUER | {"spec": spec}]).propose()
    assert make_plan(proposal.settings).steps["issuer"].body == ISSUER | {"spec": spec}
    assert "adopt-issuer-not-ready" in [note.code for note in proposal.notes]


def test_of_several_issuers_the_real_one_is_adopted_unless_skipped():
    bootstrap = ISSUER | READY | {"metadata": {"name": "bootstrap"}, "spec": {"selfSigned": {}}}
    cluster = Cluster([OPERATOR, CERT_MANAGER], [bootstrap, ISSUER | READY])
    assert cluster.propose().imports["issuer"] == "ClusterIssuer/letsencrypt-production"
    assert cluster.propose("ClusterIssuer/letsencrypt-production").imports["issuer"] == "ClusterIssuer/bootstrap"


def test_a_pool_that_settings_would_alter_is_left_alone():
    bare = POOL | {"spec": {"nodeSelector": {"pool": "spare"}}}
    proposal = Cluster([OPERATOR, LILAC], [bare]).propose()
    assert proposal.settings["lilac"] == {
        "apiKey": Secret(API_KEY, True),
        "clusterName": "my-gpu-cluster",
        "version": "0.3.5",
    }
    assert "no settings would give exactly this object" in proposal.notes[-1].summary


def test_the_distributions_own_controller_is_used_and_not_adopted():
    bundled = ByHand("traefik", "37.1.1+up37.1.0", "kube-system")
    its_class = {"kind": "IngressClass", "metadata": {"name": "traefik"}}
    found = Cluster([OPERATOR, bundled], [its_class], "v1.34.3+k3s1").propose().settings
    assert (found["distribution"], found["ingress"]) == ("k3s", {"controller": "existing", "className": "traefik"})


def refusals(cluster, *skip):
    with pytest.raises(FindingsError) as raised:
        cluster.propose(*skip)
    return {(finding.code, finding.subjects[0]): finding.summary for finding in raised.value.findings}


def test_every_reason_to_refuse_is_given_at_once_and_each_can_be_skipped():
    argo = {"argocd.argoproj.io/tracking-id": "certs:apps/Deployment:certs/cert-manager"}
    cluster = Cluster(
        [OPERATOR, NGINX, ByHand("traefik", "41.3.0", "traefik")],
        [
            workload("ingress-nginx", "edge", release="ingress-nginx", labels={"helm.toolkit.fluxcd.io/name": "x"}),
            workload("certs", "cert-manager", labels={"helm.sh/chart": "cert-manager-v1.21.1"}, annotations=argo),
            workload("mokka", "nvml-mock", labels={"helm.sh/chart": "nvml-mock-0.3.0"}),
            record(PROMETHEUS),
            record(PROMETHEUS, revision=2, status="pending-upgrade"),
            record(LILAC),
            {"kind": "HelmChart", "metadata": {"name": LILAC.chart}, "spec": {"targetNamespace": LILAC.namespace}},
        ],
    )
    found = refusals(cluster)
    assert "Flux manages it" in found["adopt-managed-elsewhere", "ingress-nginx/ingress-nginx"]
    assert "Argo CD manages it" in found["adopt-managed-elsewhere", "certs/cert-manager"]
    assert "HelmChart" in found["adopt-managed-elsewhere", "lilac-system/lilac-gpu-operator"]
    assert "pending-upgrade" in found["adopt-not-deployed", "monitoring/kube-prom"]
    assert "traefik/traefik" in found["adopt-ambiguous", "ingress-nginx/ingress-nginx"]
    assert ("adopt-not-helm", "mokka/nvml-mock") in found
    assert list(cluster.propose(*(title for _, title in found)).imports) == ["operator", "ingress"]


@pytest.mark.parametrize(
    ("releases", "skip", "code"),
    [
        ([], [], "adopt-nothing"),
        ([OPERATOR], ["gpu-operator/typo"], "setting-invalid"),
        ([OPERATOR, LILAC], ["gpu-operator/gpu-operator"], "adopt-not-helm"),
        ([*DRA_STACK[:2], LILAC], [], "setting-conflict"),
    ],
)
def test_an_install_that_no_valid_stack_describes_is_refused(releases, skip, code):
    assert [found for found, _ in refusals(Cluster(releases), *skip)] == [code]


def test_a_missing_operator_is_reported_as_an_install():
    changes = Cluster([CERT_MANAGER]).propose().differences
    assert [change.resource for change in changes if change.verdict == "unknown"] == ["gpu-operator/gpu-operator"]


def test_taking_all_suggestions_leaves_no_raw_grafana_password_behind():
    with_password = replace(PROMETHEUS, values={"grafana": {"adminPassword": "live-login"}})
    settings = Cluster([OPERATOR, with_password]).propose(take_suggestions=True).settings
    assert dig(settings, "monitoring.values.grafana.adminPassword") is None
    assert settings["monitoring"]["grafana"]["adminPassword"].value == "live-login"


def test_nvidia_drivers_are_left_alone_and_their_nodes_become_pools():
    specs = {"a100": {"nodeSelector": {"team": "a"}}, "default": {"default": True}}
    theirs = [{"kind": "NVIDIADriver", "metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]
    values = merge(OPERATOR.values, {"driver": {"nvidiaDriverCRD": {"enabled": True, "deployDefaultCR": False}}})
    releases = [replace(OPERATOR, values=values)]
    proposal = Cluster(releases, theirs).propose()
    assert proposal.settings["pools"] == {"a100": {"nodeSelector": {"team": "a"}}}
    assert [note.subjects[0] for note in proposal.notes if note.code == "adopt-left-alone"] == [
        "NVIDIADriver/a100",
        "NVIDIADriver/default",
    ]
    assert_keeps_what_is_live(releases, proposal)
