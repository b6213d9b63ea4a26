"""Objects with fixed names, which someone else may hold."""

import pytest

from gpu_platform.gates import names
from gpu_platform.plan.planner import make_plan
from support.fake_api import item
from support.samples import findings_of

CORP = {"existing": True, "name": "corp-ca"}


def written_by(manager, kind="ClusterIssuer", name="corp-ca", namespace=None):
    return item(kind, name, namespace, metadata={"uid": "u-1", "managedFields": [{"manager": manager}]})


def taken(api, settings, in_state=False):
    return names.taken(api.client(), make_plan(settings), lambda uid: in_state)


def test_a_teams_own_issuer_is_refused_with_the_way_to_use_it(api):
    api.objects = [written_by("kubectl-client-side-apply")]
    [found] = taken(api, {"certificates": CORP})
    assert (found.code, found.severity) == ("name-taken", "error")
    assert "ClusterIssuer corp-ca: it exists already, written by kubectl-client-side-apply" in found.summary
    assert "`certificates.issuer: existing`" in found.fix


def test_every_fixed_name_is_checked_whatever_its_kind(api):
    rule = written_by("argocd", "ConfigMap", "gpu-alerts", "monitoring")
    api.objects = [
        rule | {"kind": "PrometheusRule", "apiVersion": "monitoring.coreos.com/v1"},
        written_by("helm", "ConfigMap", "gpu-dashboard", "monitoring"),
        written_by("helm", "Certificate", "web", "team"),
    ]
    issue = {"web": {"namespace": "team", "dnsNames": ["web.gpu-fleet.io"]}}
    found = taken(api, {"monitoring": {}, "certificates": {"issue": issue}})
    assert sorted(each.subjects[0].split()[0] for each in found) == ["Certificate", "ConfigMap", "PrometheusRule"]


@pytest.mark.parametrize(
    ("manager", "settings", "in_state"),
    [("pulumi-kubernetes-1a2b", {}, False), ("kubectl", {"adopt": {"issuer": "u-1"}}, False), ("kubectl", {}, True)],
    ids=["written", "to be adopted", "adopted"],
)
def test_our_own_is_not_refused(api, manager, settings, in_state):
    api.objects = [written_by(manager)]
    assert taken(api, {"certificates": CORP} | settings, in_state) == []


@pytest.mark.parametrize(
    ("manager", "in_state", "codes"),
    [
        (None, False, ["existing-missing"]),
        ("kubectl", False, []),
        ("pulumi-kubernetes-1a2b", False, []),
        ("pulumi-kubernetes-1a2b", None, ["issuer-would-be-deleted"]),
        ("kubectl", True, ["issuer-would-be-deleted"]),
    ],
)
def test_an_existing_issuer_must_be_there_and_not_in_this_stack(api, manager, in_state, codes):
    api.objects = [written_by(manager)] if manager else []
    assert [each.code for each in taken(api, {"certificates": CORP | {"issuer": "existing"}}, in_state)] == codes


def test_an_existing_issuer_is_only_waited_for_and_needs_its_name():
    steps = make_plan({"certificates": CORP | {"issuer": "existing"}}).steps_by_part["issuer"]
    assert [step.id for step in steps] == ["issuer-ready"]
    assert [each.subjects for each in findings_of({"certificates": {"issuer": "existing"}})] == [("certificates.name",)]
