"""What the edge, monitoring and the workloads get, and how they are wired to each other."""

import base64

import pytest

from gpu_platform.core.leaves import Generated
from gpu_platform.core.values import dig
from gpu_platform.plan.planner import make_plan
from support.samples import EDGE, GREENTHREAD, LILAC, values_of


def spec_of(settings, step):
    return make_plan(settings).steps[step].body["spec"]


@pytest.mark.parametrize(
    ("distribution", "ingress", "service"),
    [
        ("eks", {}, "LoadBalancer"),
        ("rke2", {}, "NodePort"),
        ("eks", {"hostPorts": True}, "ClusterIP"),
        ("rke2", {"serviceType": "loadbalancer"}, "LoadBalancer"),
    ],
)
def test_the_service_type_is_one_that_helm_will_not_wait_on_for_ever(distribution, ingress, service):
    for controller, path in {"traefik": "service.spec.type", "nginx": "controller.service.type"}.items():
        settings = {"distribution": distribution, "ingress": {**ingress, "controller": controller}}
        assert dig(values_of(settings, "ingress"), path) == service


def test_host_ports_get_a_privileged_namespace_and_an_upgrade_that_frees_them_first():
    plan = make_plan({"ingress": {"hostPorts": True}})
    values = plan.releases["ingress"].values
    assert (values["ports"]["web"]["hostPort"], values["ports"]["websecure"]["hostPort"]) == (80, 443)
    assert values["updateStrategy"]["rollingUpdate"] == {"maxUnavailable": 1, "maxSurge": 0}
    assert plan.steps["ingress-namespace"].privileged
    assert not make_plan({"ingress": {}}).steps["ingress-namespace"].privileged


def test_a_pod_outlives_the_streams_it_drains():
    traefik = values_of({"ingress": {"drainTimeout": "10m"}}, "ingress")
    assert traefik["ports"]["websecure"]["transport"]["lifeCycle"]["graceTimeOut"] == "600s"
    assert traefik["deployment"]["terminationGracePeriodSeconds"] > 600
    nginx = values_of({"ingress": {"controller": "nginx", "drainTimeout": "10m"}}, "ingress")["controller"]
    assert (nginx["config"]["worker-shutdown-timeout"], nginx["config"]["proxy-read-timeout"]) == ("600s", "3600")
    assert nginx["terminationGracePeriodSeconds"] > 600


def test_an_existing_class_reaches_the_issuer_grafana_and_both_layers():
    plan = make_plan({**GREENTHREAD, "ingress": {"controller": "existing", "className": "alb"}})
    assert "ingress" not in plan.releases
    assert plan.steps["issuer"].body["spec"]["acme"]["solvers"] == [
        {"http01": {"ingress": {"ingressClassName": "alb"}}}
    ]
    assert plan.releases["liquidcompute"].values == {"ingress": {"class": "alb"}}
    assert plan.releases["ai-console"].values == {"ingress": {"className": "alb"}}
    grafana = plan.releases["prometheus"].values["grafana"]["ingress"]
    assert grafana["ingressClassName"] == "alb"
    assert grafana["annotations"] == {"cert-manager.io/cluster-issuer": "letsencrypt-production"}
    assert grafana["tls"][0]["hosts"] == grafana["hosts"] == ["grafana.gpu-fleet.io"]


def test_dns01_takes_its_zones_and_http01_the_rest():
    dns01 = {"cloudflare": {"apiToken": "t"}, "zones": ["gpu-fleet.io"]}
    by_dns, by_http = spec_of({**EDGE, "certificates": {"issuer": "letsencrypt", "dns01": dns01}}, "issuer")["acme"][
        "solvers"
    ]
    assert by_dns["selector"] == {"dnsZones": ["gpu-fleet.io"]}
    assert by_dns["dns01"]["cloudflare"]["apiTokenSecretRef"]["name"] == Generated("issuer-credentials")
    assert "http01" in by_http


def test_any_acme_server_can_be_trusted_by_its_own_ca():
    certificates = {"issuer": "acme", "server": "https://ca.test/acme", "caBundle": "PEM"}
    acme = spec_of({**EDGE, "certificates": certificates}, "issuer")["acme"]
    assert (acme["server"], base64.b64decode(acme["caBundle"])) == ("https://ca.test/acme", b"PEM")


def test_a_private_ca_signs_with_a_root_made_in_cert_managers_namespace():
    steps = make_plan({"certificates": {"issuer": "ca", "namespace": "pki"}}).steps
    root = steps["issuer-root"].body
    assert (root["metadata"]["namespace"], root["spec"]["isCA"]) == ("pki", True)
    assert root["spec"]["issuerRef"]["name"] == steps["issuer-bootstrap"].body["metadata"]["name"]
    assert steps["issuer"].body["spec"] == {"ca": {"secretName": root["spec"]["secretName"]}}
    assert "issuer-root" not in make_plan({"certificates": {"issuer": "ca", "caSecret": "ours"}}).steps


@pytest.mark.parametrize(
    ("release", "monitor", "labels"),
    [
        ("operator", "dcgmExporter.serviceMonitor", "additionalLabels"),
        ("ingress", "metrics.prometheus.serviceMonitor", "additionalLabels"),
        ("cert-manager", "prometheus.servicemonitor", "labels"),
    ],
)
def test_monitors_follow_monitoring_and_carry_an_existing_prometheuss_labels(release, monitor, labels):
    assert dig(values_of(EDGE, release), monitor) is None
    plan = make_plan({**EDGE, "monitoring": {"existing": True, "labels": {"release": "theirs"}}})
    assert "prometheus" not in plan.releases
    found = dig(plan.releases[release].values, monitor)
    assert (found["enabled"], found[labels]) == (True, {"release": "theirs"})
    assert plan.steps["operator-monitor"].body["metadata"]["labels"] == {"release": "theirs"}


def test_prometheus_selects_every_monitor_and_ignores_hidden_control_planes():
    plan = make_plan(GREENTHREAD)
    values = plan.releases["prometheus"].values
    assert values["prometheus"]["prometheusSpec"]["serviceMonitorSelectorNilUsesHelmValues"] is False
    assert not any(values[name]["enabled"] for name in ("kubeEtcd", "kubeProxy", "kubeScheduler", "crds"))
    assert plan.releases["greenthread"].values["serviceMonitor"] == {"enabled": True}


def test_each_receiver_gets_its_severities_and_the_watchdog_gets_none():
    receivers = {"pager": {"pagerdutyKey": "k", "severities": ["critical"]}, "chat": {"slackUrl": "u"}}
    config = values_of({"monitoring": {"receivers": receivers}}, "prometheus")["alertmanager"]["config"]
    assert [(route["receiver"], *route["matchers"]) for route in config["route"]["routes"]] == [
        ("null", 'alertname = "Watchdog"'),
        ("pager", 'severity =~ "critical"'),
        ("chat", 'severity =~ "critical|warning"'),
    ]
    assert [receiver["name"] for receiver in config["receivers"].value] == ["null", "pager", "chat"]


def test_a_model_has_only_the_fields_given_and_its_raw_spec():
    model = {"modelName": "org/m", "parallelism": {"tensor": 2}, "spec": {"parallelism": {"expert": 4}}}
    settings = {"allocation": "dra", "greenthread": {"licenceToken": "t", "models": {"m": model}}}
    assert spec_of(settings, "model-m") == {"modelName": "org/m", "parallelism": {"tensor": 2, "expert": 4}}


def test_a_lilac_pool_uses_the_vendors_field_names():
    pool = {
        **LILAC["lilac"]["pools"]["idle"],
        "capacity": {"maxGPUs": 4},
        "schedule": {"windows": [{"days": ["Mon"], "start": "8:00", "end": "18:00"}]},
    }
    assert spec_of({"lilac": {**LILAC["lilac"], "pools": {"idle": pool}}}, "lilac-pool-idle") == {
        "nodeSelector": {"pool": "idle"},
        "capacity": {"maxGPUs": 4},
        "schedule": {"mode": "scheduled", "windows": [{"days": ["mon"], "start": "08:00", "end": "18:00"}]},
        "workloads": {"inference": True},
        "hfTokenSecretRef": {"name": Generated("lilac-token-idle"), "key": "token"},
    }
