"""The messages that wrong settings get."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.core.leaves import Secret
from support.samples import EDGE, GREENTHREAD, LILAC, findings_of

DRA = {"allocation": "dra"}
MOCK = {"driver": {"mode": "mock"}}


def raw(**values):
    return {"operator": {"values": values}}


def pool(**fields):
    return {"lilac": {**LILAC["lilac"], "pools": {"a": {"nodeSelector": {"pool": "a"}, **fields}}}}


def window(**fields):
    return pool(schedule={"windows": [{"days": ["mon"], **fields}]})


def acme(**fields):
    return {**EDGE, "certificates": {"issuer": "letsencrypt", **fields}}


def receiver(**fields):
    return {"monitoring": {"receivers": {"a": fields}}}


def engine(**fields):
    return {**DRA, "greenthread": {"licenceToken": "t", "version": "1.0.0", **fields}}


WILDCARD = {"all": {"namespace": "web", "dnsNames": ["*.gpu-fleet.io"]}}
CLOUDFLARE = {"cloudflare": {"apiToken": "t"}}
APEX = {"ca-root": {"namespace": "cert-manager", "dnsNames": ["gpu-fleet.io"]}}
REFUSED = [
    ({"distrbution": "eks"}, "distrbution", "Did you mean `distribution`?"),
    ({"distribution": "rke"}, "distribution", "Did you mean `rke2`?"),
    ({"minNodes": 2}, "minNodes", "Did you mean `readiness.minNodes`?"),
    ({"driver.mode": "mock"}, '["driver.mode"]', "Nest it"),
    ({"readiness": {"min_nodes": 2}}, "readiness.min_nodes", "Did you mean `minNodes`?"),
    ({"readiness": {"minNodes": -1}}, "readiness.minNodes", "a number of nodes, or `all`"),
    ({"readiness": {"timeout": 20}}, "readiness.timeout", "`20m`"),
    ({"driver": "mock"}, "driver", "must be a map of keys"),
    ({"driver": {"enabled": False}}, "driver.enabled", "`preinstalled` or `mock` for false"),
    ({"dra": {"enabled": True}}, "dra.enabled", "`allocation: dra`"),
    ({"mokka": True}, "mokka", "`driver.mode: mock`"),
    ({"operands": {"devicePlugin": False}}, "operands.devicePlugin", "Set `allocation`"),
    ({"operator": {"enabled": False}}, "operator.enabled", "The keys here are"),
    ({"monitoring": {"enabled": False}}, "monitoring.enabled", "off when it is absent or null"),
    (acme(issue={"a": {"namespace": "b"}}), "certificates.issue.a.dnsNames", "dnsNames[0]' VALUE"),
    (pool(nodeSelector=None), "lilac.pools.a.nodeSelector", 'nodeSelector["KEY"]'),
    ({"driver": {"version": 580.10}}, "driver.version", "YAML read this version as the number 580.1"),
    ({"driver": {"version": 580}}, "driver.version", "only a branch"),
    ({"driver": {"precompiled": True}}, "driver.version", "tagged by driver branch"),
    (raw(driver={"version": 570.1}), "operator.values.driver.version", "Put it in quotes"),
    ({"operator": {"version": 25.1}}, "operator.version", "in quotes"),
    ({"operator": {"version": "latest"}}, "operator.version", "not a chart version"),
    ({"operator": {"version": "v23.9.1"}}, "operator.version", "older than any"),
    ({**MOCK, "mokka": {"count": True}}, "mokka.count", "not true or false"),
    ({**MOCK, "mokka": {"profile": "t4", "count": 8}}, "mokka.count", "has 4 GPUs"),
    ({"tolerations": [{"value": "x"}]}, "tolerations[0]", "needs `operator: Exists`"),
    ({"distribution": "kind"}, "driver.mode", "cannot load a driver"),
    ({**DRA, "driver": {"version": "550.90.07"}}, "driver.version", "580 or later"),
    ({**DRA, **raw(driver={"version": "570.1.2"})}, "operator.values.driver.version", "580 or later"),
    ({**DRA, "operator": {"version": "v24.9.0"}}, "operator.version", "v25.10.0 or later"),
    ({**DRA, **raw(cdi={"enabled": False})}, "operator.values.cdi.enabled", "DRA needs CDI"),
    (
        {**DRA, **raw(devicePlugin={"enabled": True})},
        "operator.values.devicePlugin.enabled",
        "contradicts `allocation`",
    ),
    ({**DRA, **raw(devicePlugin={"config": {"name": "x"}})}, "operator.values.devicePlugin.config", "off under DRA"),
    ({**DRA, "dra": {"values": {"nvidiaDriverRoot": "/"}}}, "dra.values.nvidiaDriverRoot", "needs /run/nvidia/driver"),
    ({**DRA, "dra": {"namespace": "default"}}, "dra.namespace", "refuses `default`"),
    ({**DRA, **MOCK, "dra": {"computeDomains": True}}, "dra.computeDomains", "Mokka cannot"),
    ({**MOCK, **raw(mig={"strategy": "mixed"})}, "operator.values.mig.strategy", "contradicts `driver.mode`"),
    ({**MOCK, "toolkit": {"enabled": True}}, "toolkit.enabled", "Mokka stages"),
    ({"toolkit": {"nri": True}, "operator": {"version": "v25.10.1"}}, "toolkit.nri", "came in operator v26.3"),
    ({"toolkit": {"nri": True, "enabled": False}}, "toolkit.nri", "part of the toolkit"),
    ({"toolkit": {"nri": True}, **raw(cdi={"enabled": False})}, "toolkit.nri", "needs CDI"),
    ({"charts": {"directory": "no-such-folder"}}, "charts.directory", "gpu-operator-v26.7.0.tgz does not exist"),
    ({"ingress": {"controller": "existing"}}, "ingress.className", "pulumi config set --path"),
    (acme(email="ops@example.com"), "certificates.email", "its domain is reserved"),
    (acme(email="ops@mail.Example.ORG"), "certificates.email", "its domain is reserved"),
    (acme(email="mailto:ops@gpu-fleet.io"), "certificates.email", "not one e-mail address"),
    (acme(issue=WILDCARD), "certificates.issue.all.dnsNames", "HTTP-01 cannot prove `*.gpu-fleet.io`"),
    (acme(issue=WILDCARD, dns01={**CLOUDFLARE, "zones": ["b.io"]}), "certificates.issue.all.dnsNames", "cannot prove"),
    (acme(dns01={}), "certificates.dns01", "exactly one DNS provider"),
    (acme(dns01={"cloudflare": {}}), "certificates.dns01.cloudflare.apiToken", "pulumi config set --secret --path"),
    ({"certificates": {"issuer": "letsencrypt"}}, "certificates.issuer", "need an ingress class"),
    ({"certificates": {"email": "ops@gpu-fleet.io"}}, "certificates.email", "`self-signed` issuer does not use it"),
    ({"monitoring": {"grafana": {"host": "g.gpu-fleet.io"}}}, "monitoring.grafana.host", "no ingress would serve it"),
    ({"monitoring": {"retention": "15 days"}}, "monitoring.retention", "`15d`"),
    ({"monitoring": {"receivers": {"ops": {}}}}, "monitoring.receivers.ops", "would drop its alerts"),
    ({**engine(), "allocation": "device-plugin"}, "greenthread", "Set `allocation: dra`"),
    (engine(licenceToken=None), "greenthread.licenceToken", "--secret --path gpu-platform:greenthread.licenceToken"),
    (engine(licenceToken=None, licenseToken="t"), "greenthread.licenseToken", "Did you mean `licenceToken`?"),
    (engine(models={"a": {}}), "greenthread.models.a.modelName", "missing"),
    (engine(models={"a": {"modelName": "m", "modelTyp": "chat"}}), "greenthread.models.a.modelTyp", "`modelType`?"),
    (
        engine(models={"a": {"modelName": "m", "spec": {"modelName": "n"}}}),
        "greenthread.models.a.spec.modelName",
        "Keep",
    ),
    ({**EDGE, **engine(liquidCompute={"version": "1.0.0"})}, "greenthread.liquidCompute.chart", "missing"),
    ({**LILAC, **DRA}, "lilac", "Set `allocation: device-plugin`"),
    ({**LILAC, **engine()}, "lilac", "on a pool of its own, as GreenThread needs DRA"),
    (window(start=1080, end="08:00"), "lilac.pools.a.schedule.windows[0].start", "read as the number 1080"),
    (window(start="25:00", end="08:00"), "lilac.pools.a.schedule.windows[0].start", "not a time"),
    (window(start="18:00"), "lilac.pools.a.schedule.windows[0]", "a start and a different end"),
    (pool(schedule={"timezone": "America/NewYork"}), "lilac.pools.a.schedule.timezone", "`America/New_York`?"),
    (pool(cache={"capacity": "1000GB"}), "lilac.pools.a.cache.capacity", "not a Kubernetes quantity"),
    (pool(capacity={"maxUtilizationPct": 101}), "lilac.pools.a.capacity.maxUtilizationPct", "equal to 100"),
    (pool(cache={"capacity": 1000}), "lilac.pools.a.cache.capacity", "with its unit"),
    (pool(nodeSelector={}), "lilac.pools.a.nodeSelector", "Give at least one entry"),
    (pool(priority=1), "lilac.pools.a.priority", "other fields go under `spec`"),
    (pool(huggingFaceToken="t", spec={"hfTokenSecretRef": {}}), "lilac.pools.a.spec.hfTokenSecretRef", "Keep one"),
    (window(days=["monday"]), "lilac.pools.a.schedule.windows[0].days[0]", "Did you mean `mon`?"),
    ({"lilac": {"apiKey": "t", "clusterName": " "}}, "lilac.clusterName", "this is empty"),
    (engine(licenceToken=Secret("")), "greenthread.licenceToken", "this is empty"),
    (engine(models={"a": {"modelname": "m"}}), "greenthread.models.a.modelname", "Did you mean `modelName`?"),
    (acme(issuer="letsencrypt-production"), "certificates.issuer", "Did you mean `letsencrypt`?"),
    (acme(issuer="letsencrypt-stage"), "certificates.issuer", "Did you mean `letsencrypt-staging`?"),
    (acme(email="ops@corp.internal"), "certificates.email", "its domain is reserved"),
    (acme(email="a..b@gpu-fleet.io"), "certificates.email", "not one e-mail address"),
    (acme(dns01={**CLOUDFLARE, "zones": ["*.b.io"]}), "certificates.dns01.zones", "Remove the `*.`"),
    (
        {**acme(issue=APEX, dns01={**CLOUDFLARE, "zones": ["b.io"]}), "ingress": None},
        "certificates.issue.ca-root.dnsNames",
        "HTTP-01 has no ingress",
    ),
    ({"certificates": {"issuer": "ca", "issue": APEX}}, "certificates.issue.ca-root", "the CA's own certificate"),
    ({"ingress": {"controller": "ingress-nginx"}}, "ingress.controller", "Did you mean `nginx`?"),
    ({"ingress": {"controller": "nginx", "requestTimeout": 0}}, "ingress.requestTimeout", "no time at all"),
    ({"ingress": {"namespace": "gpu-operator", "releaseName": "gpu-operator"}}, "ingress.releaseName", "`operator` is"),
    ({"ingress": {"releaseName": "a" * 54}}, "ingress.releaseName", "this must have at most 53"),
    ({"monitoring": False}, "monitoring", "off when it is absent or null"),
    ({"monitoring": {"enabled": False}}, "monitoring.enabled", "off when it is absent or null"),
    ({"monitoring": {"storage": "100Gi"}}, "monitoring.storage", "The keys here are: size, storageClass"),
    ({"monitoring": {"storage": {"size": "100m"}}}, "monitoring.storage.size", "`100Gi`"),
    (receiver(slackUrl="u", severities=[]), "monitoring.receivers.a.severities", "this is empty"),
    (receiver(webhookUrl="u", slackChannel="#a"), "monitoring.receivers.a.slackUrl", "goes with `slackChannel`"),
    (
        {"monitoring": {"values": {"grafana": {"adminPassword": "hush"}}}},
        "monitoring.values.grafana.adminPassword",
        "Set `monitoring.grafana.adminPassword`",
    ),
    ({"readiness": {"timeout": "0s"}}, "readiness.timeout", "cannot be 0"),
    ({"readiness": {"timeout": "\u0663m"}}, "readiness.timeout", "not a duration"),
    ({"operator": {"timeout": "9999999h"}}, "operator.timeout", "nor endless"),
    ({"operator": {"chart": "https://me:hush@a.io/b"}}, "operator.chart", "`[secret]@a.io/b` is not"),
    ({"driver": {"upgrade": {"maxUnavailable": "250%"}}}, "driver.upgrade.maxUnavailable", "`25%`"),
    ({"driver": {"upgrade": {"drain": {"podSelector": "a: b"}}}}, "driver.upgrade.drain.podSelector", "`app=training"),
    (raw(driver={"enabled": "true"}), "operator.values.driver.enabled", "without quotes"),
    ({"charts": {"directory": "a\0"}}, "charts.directory", "not a path"),
    ({"[key]": 1}, '["[key]"]', "unknown key"),
    ({"pools": {"a": {"nodes": {"Node 1"}}}}, "pools.a.nodes[0]", "not a Kubernetes name"),
    (acme(email=Secret("hush")), "certificates.email", "its value, not shown here, is not valid"),
    ({**DRA, "driver": {"mode": "preinstalled", "version": "550.90.07"}}, "driver.version", "the nodes' driver"),
    (
        {"certificates": {"issuer": "ca", "values": {"clusterResourceNamespace": "pki"}}},
        "certificates.values.clusterResourceNamespace",
        "Secrets are made in cert-manager",
    ),
    (
        {"monitoring": {**receiver(slackUrl="u")["monitoring"], "values": {"alertmanager": {"enabled": False}}}},
        "monitoring.values.alertmanager.enabled",
        "turns off what `monitoring.receivers` is for",
    ),
    (
        {"pools": {"a": {"mig": "all-1g.10gb"}}, **raw(mig={"strategy": Secret(None)})},
        "operator.values.mig.strategy",
        "Write a plain value",
    ),
    ("eks", "args", "Pass a dict"),
]


@pytest.mark.parametrize(
    ("given", "key", "words"), REFUSED, ids=[f"{key}-{i}" for i, (_, key, _) in enumerate(REFUSED)]
)
def test_a_mistake_gets_one_error_with_its_key_cause_and_fix(given, key, words):
    (found,) = (finding for finding in findings_of(given) if finding.severity == "error")
    assert found.subjects[0] == key
    assert words in str(found)


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"operator": {"version": "24.6.1"}}, "operator-version"),
        ({"driver": {"mode": "preinstalled", "version": "580.65.06"}}, "setting-unused"),
        ({"mokka": {"profile": "t4"}}, "setting-unused"),
        (raw(toolkit={"env": [{"name": "CONTAINERD_CONFIG", "value": "/a/config.toml.tmpl"}]}), "containerd-template"),
        ({"ingress": {"controller": "nginx"}}, "ingress-nginx-retired"),
        ({"distribution": "k3s", "ingress": {}}, "ingress-bundled"),
        (engine(version=None), "chart-unpinned"),
        (pool(nodeSelector={"nvidia.com/gpu.product": "B200"}), "gpu-product-short"),
        ({"images": {"registry": "host/path"}}, "registry-without-host"),
        ({"toolkit": {"enabled": False, "version": "v1.18.1"}}, "setting-unused"),
        ({"toolkit": {"nri": True, "containerdSocket": "/run/c.sock"}}, "setting-unused"),
        (acme(existing=True, dns01={"route53": {"serviceAccountRole": "arn"}}), "setting-unused"),
    ],
)
def test_a_doubtful_setting_warns_until_its_code_is_waived(given, code):
    assert [(finding.code, finding.severity) for finding in findings_of(given)] == [(code, "warning")]
    assert findings_of({**given, "waive": [code]}) == []


@pytest.mark.parametrize(
    "given",
    [
        GREENTHREAD,
        LILAC,
        {
            "distribution": "EKS",
            "allocation": "DRA",
            "operator": {"version": "25.10.1"},
            "dra": {"version": "v25.12.0"},
        },
        {"readiness": {"minNodes": "ALL", "enabled": "false"}, "driver": None, "ingress": None},
        raw(driver={"enabled": True}),
        acme(issue=WILDCARD, dns01={**CLOUDFLARE, "zones": ["gpu-fleet.io"]}),
        pool(nodeSelector={"nvidia.com/gpu.product": "NVIDIA-B200", "nvidia.com/gpu.present": True}),
        pool(nodeSelector={"nvidia.com/gpu.product": "Tesla-T4"}),
        window(start="8:00", end="02:30"),
        pool(preemption={"gracePeriod": "1.5m"}),
        {"monitoring": {"holdBack": ["grafana.admin"], "values": {"grafana": {"admin": {"existingSecret": "ours"}}}}},
        acme(issuer="acme", server="https://ca.corp.internal/directory", email="ops@corp.internal"),
        {**acme(issue=APEX, dns01={**CLOUDFLARE, "zones": ["gpu-fleet.io"]}), "ingress": None},
        {"ingress": {"annotations": {"a": ""}, "values": {"service": {"spec": {"type": "NodePort"}}}}},
        {"monitoring": {"values": {"prometheus": {"prometheusSpec": {"retention": "30d"}}}}},
    ],
)
def test_sound_settings_get_no_finding(given):
    assert findings_of(given) == []


def test_wrong_types_unknown_keys_and_conflicts_are_reported_together():
    given = {"distribution": "kind", "readyness": {}, "ingress": {"replicas": "two"}, "lilac": {"clusterName": "a"}}
    keys = {finding.subjects[0] for finding in findings_of(given)}
    assert keys == {"readyness", "ingress.replicas", "driver.mode", "lilac.apiKey"}


def test_a_misspelt_value_is_not_blamed_for_what_its_default_would_break():
    assert [f.subjects[0] for f in findings_of({"distribution": "kind", "driver": {"mode": "mok"}})] == ["driver.mode"]


def test_a_typo_inside_a_section_does_not_hide_that_the_section_cannot_work():
    given = {**engine(licenceTimout="1m"), "allocation": "device-plugin"}
    assert [f.subjects[0] for f in findings_of(given)] == ["greenthread.licenceTimout", "greenthread"]


def test_an_error_cannot_be_waived():
    assert findings_of({"distribution": "kind", "waive": ["setting-conflict"]})[0].severity == "error"


@pytest.mark.parametrize(
    ("code", "fix"), [("secureboot", "Did you mean `secure-boot`?"), ("everything", "Copy the code from the brackets")]
)
def test_a_waived_code_that_no_finding_has_warns(code, fix):
    (found,) = findings_of({"waive": ["kernel-headers", code]})
    assert (found.severity, found.subjects) == ("warning", ("waive[1]",))
    assert found.fix.startswith(fix)


KEYS = st.sampled_from(
    re.findall(
        r"\w+",
        """driver mode version operator dra values env name value toolkit cdi enabled tolerations key lilac pools
        schedule windows days greenthread models spec certificates dns01 route53 issue ingress monitoring receivers
        grafana crds devicePlugin config data mig strategy charts images readiness""",
    )
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 600) | st.sampled_from([1.5, "", "dra", "mock", "a.b", "v1.2.3"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(KEYS, JUNK, max_size=4))
def test_any_data_gives_findings_with_a_fix_and_never_a_crash(data):
    assert all(finding.fix and finding.subjects for finding in findings_of(data))
