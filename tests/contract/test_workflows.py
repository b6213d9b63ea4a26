"""The GitHub workflows are valid and grant little, and their comment step blocks what it should."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from support.samples import ROOT

WORKFLOWS = {
    name: yaml.safe_load((ROOT / f".github/workflows/{name}.yml").read_text())
    for name in ("preview", "deploy", "drift")
}
JOBS = WORKFLOWS["preview"]["jobs"] | WORKFLOWS["deploy"]["jobs"] | WORKFLOWS["drift"]["jobs"]
LABEL = "accept-disruption"
# Answers the two listings from files, and records every other call.
GH = """#!/bin/sh
case "$*" in
  *--paginate*/comments) cat comments.json ;;
  *--paginate*/labels) cat labels.json ;;
  *) echo "$4 $5" >> calls ;;
esac
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on the PATH")


@needs("actionlint")
def test_actionlint_finds_nothing():
    result = subprocess.run(["actionlint"], cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_each_job_has_only_the_permissions_that_it_needs():
    cloud = {"contents": "read", "id-token": "write"}
    assert [workflow["permissions"] for workflow in WORKFLOWS.values()] == [{}, {}, {}]
    assert {name: job["permissions"] for name, job in JOBS.items()} == {
        "check": {"contents": "read"},
        "preview": cloud,
        "impact": {"pull-requests": "write"},
        "up": cloud,
        "drift": cloud,
    }


def test_a_fork_gets_no_secret_and_no_expression_reaches_a_script():
    assert list(WORKFLOWS["preview"][True]) == ["pull_request"]  # YAML 1.1 reads `on` as true.
    assert [name for name, job in JOBS.items() if "secrets." in str(job)] == ["preview", "up", "drift"]
    assert "head.repo.full_name == github.repository" in JOBS["preview"]["if"]
    assert not [step for job in JOBS.values() for step in job["steps"] if "${{" in step.get("run", "")]


@pytest.fixture
def comment_step(tmp_path):
    """Runs the step on a pull request that remembers our comment. Gives whether it passed, and its calls to GitHub."""
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    comments = [{"id": 1, "user": {"login": "someone"}, "body": "<!-- gpu-platform-impact accepted=second -->"}]

    def run(verdicts, commit="first", labels=(), just_added=""):
        for stack, verdict in verdicts.items():
            (tmp_path / f"{stack}.verdict").write_text(verdict and f"{verdict}\n")
            (tmp_path / f"{stack}.md").write_text(verdict and f"Report on {stack}\n")
        (tmp_path / "comments.json").write_text(json.dumps(comments))
        (tmp_path / "labels.json").write_text(json.dumps([{"name": name} for name in labels]))
        (tmp_path / "calls").write_text("")
        step = JOBS["impact"]["steps"][-1]
        env = step["env"] | {
            "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_REPOSITORY": "o/r",
            "NUMBER": "7",
            "COMMIT": commit,
            "JUST_ADDED": just_added,
            "PREVIEWS": "success",
            "STACKS": json.dumps([{"stack": stack} for stack in verdicts]),
        }
        result = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], cwd=tmp_path, env=env, check=False)
        body = (tmp_path / "comment").read_text()
        comments[1:] = [{"id": 2, "user": {"login": "github-actions[bot]"}, "body": body}]
        return result.returncode == 0, (tmp_path / "calls").read_text().replace("repos/o/r/issues/", ""), body

    return run


@needs("jq")
def test_one_comment_covers_every_stack_and_leads_with_the_gravest_verdict(comment_step):
    passed, calls, body = comment_step({"dev": "none", "prod": "restarts"})
    assert (passed, calls) == (True, "POST 7/comments\n")
    assert body.splitlines()[1].startswith("**Verdict: restarts**")
    assert "Report on dev" in body
    assert "Report on prod" in body
    assert comment_step({"dev": "unknown", "prod": "restarts"})[:2] == (False, "PATCH comments/2\n")


@needs("jq")
def test_the_label_accepts_one_commit_and_a_later_push_loses_it(comment_step):
    evicts = {"prod": "evicts"}
    assert not comment_step(evicts)[0]
    assert comment_step(evicts, labels=[LABEL], just_added=LABEL)[0]
    assert comment_step(evicts, labels=[LABEL, "docs"], just_added="docs")[0]
    passed, calls, _ = comment_step(evicts, commit="second", labels=[LABEL])
    assert (passed, calls) == (False, f"DELETE 7/labels/{LABEL}\nPATCH comments/2\n")


@needs("jq")
def test_the_label_cannot_accept_a_stack_that_was_not_previewed(comment_step):
    passed, _, body = comment_step({"dev": "none", "prod": ""}, labels=[LABEL], just_added=LABEL)
    assert not passed
    assert "**Verdict: unknown**" in body
