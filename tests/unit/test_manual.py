"""The manual and the schema stay true of the code."""

import json
import re
import runpy

import jsonschema
import pytest
import yaml

from gpu_platform.charts.gpu_operator import xids
from gpu_platform.cli import main
from gpu_platform.plan import stack_file
from gpu_platform.plan.planner import make_plan, plan_stack
from support.samples import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SAMPLES = [
    pytest.param(block, id=f"{page.name}-{index}")
    for page in PAGES
    for index, block in enumerate(re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S))
    if "gpu-platform:" in block
]
STACKS = sorted(ROOT.glob("Pulumi.*.yaml"))
TEAM = {"namespaces": ["a"], "gpus": {"default": 1}}
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "stack.schema.json").read_text()))


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_config_sample_passes_check_and_the_schema(sample, tmp_path, capsys):
    (tmp_path / "stack.yaml").write_text(sample)
    assert sample.startswith("config:")
    main(["check", "--json", "--config", str(tmp_path / "stack.yaml")])
    findings = json.loads(capsys.readouterr().out)["findings"]
    # A sample may name files, which only its reader has.
    assert [f["summary"] for f in findings if f["severity"] == "error" and not f["code"].endswith("-missing")] == []
    SCHEMA.validate(yaml.safe_load(sample))


@pytest.mark.parametrize(("flags", "path"), [([], "stack.schema.json"), (["--markdown"], "docs/reference/config.md")])
def test_generated_files_are_current(flags, path, capsys):
    main(["schema", *flags])
    assert capsys.readouterr().out == (ROOT / path).read_text(), "Run `make generate`."


def test_every_setting_is_explained():
    assert re.findall(r"^\| (`\S+`) .*\|  \|$", (ROOT / "docs/reference/config.md").read_text(), re.M) == []


def test_every_finding_has_a_fix():
    assert re.findall(r"(`\S+`)[^#]*\*\*Fix\.\*\*$", (ROOT / "docs/reference/findings.md").read_text(), re.M) == []


def test_the_schema_accepts_the_sample_stacks_and_refuses_a_typo():
    for path in STACKS:
        SCHEMA.validate(yaml.safe_load(path.read_text()))
    assert not SCHEMA.is_valid({"config": {"gpu-platform:driver": {"mod": "mock"}}})
    assert not SCHEMA.is_valid({"config": {"gpu-platform:drivers": {}}})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_pages_that_the_code_names_exist():
    files = [*ROOT.glob("components/**/*.py"), *ROOT.glob("examples/*/*.yaml"), *ROOT.glob(".github/*/*.yml"), *STACKS]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_readme_lists_every_page():
    pages = (str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
    assert [page for page in pages if f"({page})" not in (ROOT / "README.md").read_text()] == []


def test_the_page_of_commands_is_current():
    tool = runpy.run_path(str(ROOT / "tools/commands.py"))
    assert tool["TARGET"].read_text() == tool["page"](), "Run `make generate`."


def test_the_page_of_alerts_has_every_alert_and_xid():
    text = (ROOT / "docs/reference/alerts.md").read_text()
    plan = make_plan({"monitoring": {}, "fabric": {"kind": "roce"}, "queues": {"teams": {"a": TEAM}}})
    rules = [step.body for step in plan.steps.values() if getattr(step, "body", {}).get("kind") == "PrometheusRule"]
    alerts = {
        (each["alert"], each["labels"]["severity"])
        for rule in rules
        for each in rule["spec"]["groups"][0]["rules"]
        if "alert" in each
    }
    assert set(re.findall(r"^\| `(\w+)` \| (critical|warning|info) ", text, re.M)) == alerts
    fatal = " ".join(re.findall(r"^\| fatal .*", text, re.M))
    assert sorted(map(int, re.findall(r"\d+", fatal))) == xids.codes("fatal")


def test_renovate_finds_every_chart_pin_at_its_real_repository():
    (manager,) = json.loads((ROOT / "renovate.json").read_text())["customManagers"]
    stacks = "\n".join(path.read_text() for path in STACKS)
    found = [
        m.groupdict() for rule in manager["matchStrings"] for m in re.finditer(rule.replace("(?<", "(?P<"), stacks)
    ]
    references = {
        f"{pin['registryUrl']}/{pin['depName']}" if "registryUrl" in pin else f"oci://{pin['depName']}" for pin in found
    }
    assert len(found) == stacks.count("# renovate:")
    releases = [
        release
        for path in STACKS
        for release in plan_stack(stack_file.read(path), overlook={"secret-required"}).releases.values()
    ]
    assert references == {release.source.reference for release in releases if release.version}
