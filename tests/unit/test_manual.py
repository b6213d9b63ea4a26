"""The manual and the schema stay true of the code."""

import json
import re

import jsonschema
import pytest
import yaml

from gpu_platform.cli import main
from gpu_platform.plan import stack_file
from gpu_platform.plan.planner import plan_stack
from support.samples import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SAMPLES = [
    pytest.param(block, id=f"{page.name}-{index}")
    for page in PAGES
    for index, block in enumerate(re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S))
    if "gpu-platform:" in block
]
STACKS = sorted(ROOT.glob("Pulumi.*.yaml"))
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


@pytest.mark.parametrize(("flags", "path"), [([], "stack.schema.json"), (["--markdown"], "docs/config.md")])
def test_generated_files_are_current(flags, path, capsys):
    main(["schema", *flags])
    assert capsys.readouterr().out == (ROOT / path).read_text(), "Run `make generate`."


def test_every_setting_is_explained():
    assert re.findall(r"^\| (`\S+`) .*\|  \|$", (ROOT / "docs/config.md").read_text(), re.M) == []


def test_the_schema_accepts_the_sample_stacks_and_refuses_a_typo():
    for path in STACKS:
        SCHEMA.validate(yaml.safe_load(path.read_text()))
    assert not SCHEMA.is_valid({"config": {"gpu-platform:driver": {"mod": "mock"}}})
    assert not SCHEMA.is_valid({"config": {"gpu-platform:drivers": {}}})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in (ROOT / "README.md").read_text()
    ] == []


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
