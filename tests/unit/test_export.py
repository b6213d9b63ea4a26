"""What `gpu-platform export` writes, keeps and refuses."""

import json

import pytest
import yaml

from support.charts import documents
from support.exports import export
from support.samples import GREENTHREAD, LILAC

both = pytest.mark.parametrize("tool", ["argocd", "flux"])
PROXIED = {"driver": {"proxy": {"https": "http://me:hush@proxy.test:3128"}}}
STAGED = {"pools": {"a": {"nodeSelector": {"pool": "a"}}}, "rollout": {"order": ["a"]}}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def reversed_keys(tree):
    return {key: reversed_keys(tree[key]) for key in reversed(tree)} if isinstance(tree, dict) else tree


@both
def test_the_same_stack_gives_the_same_files_in_any_key_order(tool, tmp_path):
    first = contents(export(tmp_path, tool, GREENTHREAD))
    assert contents(export(tmp_path, tool, reversed_keys(GREENTHREAD))) == first


@both
@pytest.mark.parametrize("settings", [GREENTHREAD, LILAC, PROXIED])
def test_no_secret_is_written_and_the_readme_asks_for_it(tool, settings, tmp_path, capsys):
    files = contents(export(tmp_path, tool, settings))
    assert "hush" not in json.dumps(files) + "".join(capsys.readouterr())
    assert "SECRET" in files.pop("README.md")
    objects = [each for name, text in files.items() if name.endswith(".yaml") for each in documents(text)]
    assert "Secret" not in {each.get("kind") for each in objects}


def test_the_report_names_the_secrets_to_supply(tmp_path, capsys):
    export(tmp_path, "flux", {"monitoring": {}}, "--json")
    (secret,) = json.loads(capsys.readouterr().out)["secrets"]
    assert (secret["namespace"], secret["keys"]) == ("monitoring", ["admin-password", "admin-user"])
    assert f"existingSecret: {secret['name']}" in (tmp_path / "gpu/prometheus/objects.yaml").read_text()


@both
def test_a_null_and_text_that_looks_like_a_number_survive(tool, tmp_path):
    raw = {"daemonsets": {"priorityClassName": None, "labels": {"a": "1e3", "b": "no", "c": "0o17"}}}
    folder = export(tmp_path, tool, {"operator": {"values": raw}})
    if tool == "argocd":
        text = documents((folder / "manifests/operator.yaml").read_text())[0]["spec"]["source"]["helm"]["values"]
    else:
        text = documents((folder / "operator/objects.yaml").read_text())[1]["data"]["values.yaml"]
    assert raw["daemonsets"].items() <= yaml.safe_load(text)["daemonsets"].items()
    assert "a: 1e3" not in text  # Helm would read a number, though PyYAML does not.


def test_argo_does_not_install_a_release_until_it_has_its_secrets(tmp_path):
    folder = export(tmp_path, "argocd", GREENTHREAD)
    policies = {
        name: documents((folder / f"manifests/{name}.yaml").read_text())[0]["spec"]["syncPolicy"]
        for name in ("operator", "greenthread")
    }
    assert ("automated" in policies["operator"], "automated" in policies["greenthread"]) == (True, False)
    assert "argocd app set gpu-platform-greenthread " in (folder / "README.md").read_text()


def test_argo_leaves_the_operators_policy_for_the_server_to_check(tmp_path):
    """Argo CD users have reported that kubectl refuses v25's ClusterPolicy for lacking `defaultRuntime`."""
    folder = export(tmp_path, "argocd", {"operator": {"version": "v25.10.1"}})
    application = documents((folder / "manifests/operator.yaml").read_text())[0]
    assert "Validate=false" in application["spec"]["syncPolicy"]["syncOptions"]


@both
def test_only_our_own_stale_files_are_removed(tool, tmp_path, capsys):
    folder = export(tmp_path, tool, {"ingress": {}})
    (ours,) = [path for path in folder.rglob("*.yaml") if "chart: traefik" in path.read_text()]
    ours.with_name("mine.yaml").write_text("mine")
    export(tmp_path, tool, {"distribution": "generic"})
    assert (ours.exists(), ours.with_name("mine.yaml").read_text()) == (False, "mine")
    assert f"Removed {ours.relative_to(folder)}" in capsys.readouterr().out


@pytest.mark.parametrize(("was_exported", "cause"), [(False, "we did not write it"), (True, "changed since we wrote")])
def test_a_file_of_the_users_stops_the_export_before_any_change(was_exported, cause, tmp_path, capsys):
    folder = export(tmp_path, "flux", {"ingress": {}}) if was_exported else tmp_path / "gpu"
    folder.mkdir(exist_ok=True)
    (folder / "README.md").write_text("mine")
    before = contents(folder)
    export(tmp_path, "flux", {"monitoring": {}}, status=1)
    assert cause in "".join(capsys.readouterr())
    assert contents(folder) == before


def test_a_list_that_names_a_file_outside_the_folder_removes_nothing(tmp_path):
    folder = export(tmp_path, "flux", {"ingress": {}})
    listed = json.loads((folder / ".gpu-platform-export").read_text())
    (tmp_path / "outside").write_text((folder / "README.md").read_text())
    listed["files"]["../outside"] = listed["files"]["README.md"]
    (folder / ".gpu-platform-export").write_text(json.dumps(listed))
    export(tmp_path, "flux", {"ingress": {}}, status=1)
    assert (tmp_path / "outside").exists()


@both
def test_a_staged_rollout_is_refused_unless_waived(tool, tmp_path, capsys):
    assert not export(tmp_path, tool, STAGED, status=1).exists()
    assert "only `pulumi up` stages a rollout" in "".join(capsys.readouterr())
    readme = (export(tmp_path, tool, STAGED | {"waive": ["export-unsafe"]}) / "README.md").read_text()
    assert ("stages a rollout" in readme, "the gates do not run" in readme) == (True, True)


def test_a_missing_secret_needs_no_pulumi(tmp_path, capsys):
    export(tmp_path, "flux", {"lilac": {"clusterName": "a"}}, status=1)
    assert "Write `{secure: supplied}`" in capsys.readouterr().out
    export(tmp_path, "flux", {"lilac": {"clusterName": "a", "apiKey": {"secure": "supplied"}}})


def test_another_format_needs_replace(tmp_path, capsys):
    before = contents(export(tmp_path, "flux", {"ingress": {}}))
    assert contents(export(tmp_path, "argocd", {"ingress": {}}, status=1)) == before
    assert "it holds the export `flux stack`, and this is `argocd stack`" in capsys.readouterr().out
    assert "units.yaml" not in contents(export(tmp_path, "argocd", {"ingress": {}}, "--replace"))


@pytest.mark.parametrize(
    ("tool", "repository", "cause"),
    [
        ("argocd", "flux-system", "is the URL"),
        ("argocd", "https://me:hush@git.test/a.git", "holds a login"),
        ("flux", "https://me:hush@git.test/a.git", "name of a GitRepository"),
    ],
)
def test_a_repository_that_the_tool_cannot_use_is_refused(tool, repository, cause, tmp_path, capsys):
    assert not export(tmp_path, tool, {"ingress": {}}, f"--repo={repository}", status=2).exists()
    said = capsys.readouterr().err
    assert (cause in said, "hush" in said) == (True, False)


def test_the_readme_shows_a_pull_secrets_form_and_an_unpinned_chart(tmp_path):
    settings = GREENTHREAD | {"greenthread": {"licenceToken": "hush"}}
    readme = (export(tmp_path, "flux", settings) / "README.md").read_text()
    assert '{"auths": {"licence.greenthread.ai": {"username": ' in readme
    assert "greenthread.version: no version is pinned" in readme
