"""A proxy's password is hidden however its URL is written."""

import json

import pytest

from gpu_platform.cli import main
from gpu_platform.cluster.redact import redact
from gpu_platform.cluster.redact_text import redact_log
from gpu_platform.core.leaves import Secret, printable
from gpu_platform.core.secrets import is_credential, mark_live
from gpu_platform.plan.planner import make_plan
from support.previews import document, upgrade

URLS = ["http://me@corp.test:hush@proxy:3128", "http://me:hush@hush@proxy:3128", "https://a@b@c.test:@hush@proxy"]
LOOSE = [*URLS, "me@corp.test:hush@proxy:3128", "me:hush@proxy", "http://me@corp.test:hush/hush@proxy:3128"]


def values(url):
    return {"driver": {"env": [{"name": "HTTPS_PROXY", "value": url}]}}


@pytest.mark.parametrize("url", URLS)
def test_the_proxy_setting_goes_through_a_secret(url, tmp_path, capsys):
    operator = make_plan({"driver": {"proxy": {"http": url}}}).releases["operator"]
    assert "secretEnv" in operator.values["driver"]
    (tmp_path / "stack.yaml").write_text(json.dumps({"config": {"gpu-platform:driver": {"proxy": {"http": url}}}}))
    assert main(["values", "--config", str(tmp_path / "stack.yaml")]) == 0
    assert "hush" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("url", LOOSE)
def test_raw_and_adopted_values_are_secret(url):
    operator = make_plan({"operator": {"values": values(url)}}).releases["operator"]
    assert "hush" not in str(printable(operator.values))
    assert isinstance(mark_live(values(url))["driver"]["env"][0]["value"], Secret)


@pytest.mark.parametrize("url", LOOSE)
@pytest.mark.parametrize("form", [[], ["--json"], ["--markdown"]])
def test_impact_hides_one_that_the_state_holds_in_clear(url, form, tmp_path, capsys):
    (tmp_path / "preview.json").write_text(document(upgrade(values(url), values("http://other:3128"))))
    assert main(["impact", str(tmp_path / "preview.json"), *form]) == 0
    assert "hush" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("url", LOOSE)
def test_a_snapshot_hides_it_in_objects_and_logs(url):
    assert "hush" not in str(redact({"kind": "ClusterPolicy", "metadata": {}, "spec": values(url)}))
    assert "hush" not in redact_log(f"+ export https_proxy={url}\n")


@pytest.mark.parametrize("url", ["http://proxy:3128", "http://me@corp.test@proxy:3128", "proxy:3128"])
def test_a_proxy_with_no_password_stays_readable(url):
    assert not is_credential("HTTP_PROXY", url)
    assert redact_log(f"http_proxy={url}") == f"http_proxy={url}"
