"""A raw value that contradicts a setting gets the line to write in its place."""

import pytest

from gpu_platform.core.leaves import Secret
from support.samples import LILAC, findings_of


def fix_for(settings):
    (found,) = [each for each in findings_of(settings) if each.code == "values-clash"]
    return found.fix


@pytest.mark.parametrize(
    ("section", "values", "line"),
    [
        ("operator", {"driver": {"enabled": False}}, "`mode: preinstalled` under `gpu-platform:driver`"),
        ("operator", {"devicePlugin": {"enabled": False}}, "`gpu-platform:allocation: dra`"),
        ("operator", {"toolkit": {"enabled": False}}, "`enabled: false` under `gpu-platform:toolkit`"),
        ("ingress", {"ingressClass": {"name": "web"}}, "`className: web` under `gpu-platform:ingress`"),
        ("monitoring", {"crds": {"enabled": True}}, "`crds: {enabled: false}` under `gpu-platform:monitoring`"),
    ],
)
def test_the_fix_gives_the_line(section, values, line):
    assert (
        fix_for({section: {"values": values}})
        == f"Remove it from `{section}.values`. To keep its effect, write {line}."
    )


def test_a_value_that_the_setting_would_refuse_is_not_offered():
    assert "say what you want" in fix_for({"ingress": {"values": {"ingressClass": {"name": "Not A Name"}}}})


def test_a_list_is_to_keep_our_entries():
    raw = {"daemonsets": {"tolerations": [{"key": "b", "operator": "Exists"}]}}
    settings = {"tolerations": [{"key": "a", "operator": "Exists"}], "operator": {"values": raw}}
    assert "add our entries" in fix_for(settings)


@pytest.mark.parametrize("key", ["hush-other", Secret("hush-other")])
def test_a_secret_gets_the_command_and_is_not_repeated(key):
    fix = fix_for({"lilac": LILAC["lilac"] | {"values": {"apiKey": key}}})
    assert ("pulumi config set --secret --path gpu-platform:lilac.apiKey" in fix, "hush" in fix) == (True, False)


def test_your_own_object_is_kept_by_holding_ours_back():
    monitoring = {"values": {"grafana": {"admin": {"existingSecret": "mine"}}}}
    assert "add `grafana.admin.existingSecret` to `monitoring.holdBack`" in fix_for({"monitoring": monitoring})
    assert findings_of({"monitoring": monitoring | {"holdBack": ["grafana.admin.existingSecret"]}}) == []


def test_nginxs_values_under_traefik_name_the_setting():
    (found,) = findings_of({"ingress": {"values": {"controller": {"replicaCount": 2}}}})
    assert "`controller: nginx`" in found.fix
