"""`gpu-platform drift`, on a fake API server."""

import json
from copy import deepcopy

import pytest
import yaml

from gpu_platform.cli import main
from gpu_platform.core.leaves import Secret, map_leaves
from gpu_platform.core.values import merge, nest
from gpu_platform.drift.fields import mismatches
from gpu_platform.plan.planner import make_plan
from support.fake_api import Refusal
from support.helm_records import PULUMI, helm_record
from support.previews import node, pod
from support.stack import as_config

SETTINGS = {"driver": {"version": "580.105.08"}}
OWNER = {"meta.helm.sh/release-name": "gpu-operator", "meta.helm.sh/release-namespace": "gpu-operator"}
POLICY = {
    "apiVersion": "nvidia.com/v1",
    "kind": "ClusterPolicy",
    "metadata": {"name": "cluster-policy"},
    "spec": {"driver": {"enabled": True, "version": "580.105.08"}, "gds": {"enabled": False}},
}
MAIN = {"name": "main", "image": "operator:1", "env": [{"name": "MODE", "value": "hush-mode"}], "args": []}
DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "gpu-operator", "namespace": "gpu-operator"},
    "spec": {"replicas": 1, "paused": False, "template": {"spec": {"containers": [MAIN]}}},
}
IN_MAIN = ("spec", "template", "spec", "containers", 0)


class Install:
    def __init__(self, api, folder, capsys, settings):
        self.api, self._folder, self._capsys, self.settings = api, folder, capsys, settings
        plan = make_plan(settings)
        step = plan.releases["operator"]
        values = map_leaves(step.values, lambda leaf: leaf.value if isinstance(leaf, Secret) else leaf)
        self.release = {key: getattr(step, key) for key in ("name", "namespace", "chart", "version")} | {
            "values": values
        }
        added = {
            "metadata": {"annotations": OWNER, "labels": {"app.kubernetes.io/managed-by": "Helm"}, "generation": 2}
        }
        self.policy, self.deployment = (merge(each, added) for each in (POLICY, DEPLOYMENT))
        del self.deployment["spec"]["paused"], self.deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        patches = [deepcopy(step.patch) for step in plan.steps.values() if hasattr(step, "patch")]
        api.objects = [helm_record(self.release, POLICY, DEPLOYMENT), self.policy, self.deployment, *patches]

    def edit(self, live, location, value, by="kubectl-edit"):
        """Set a field, and make `by` its owner. None removes it."""
        holder, names = live, []
        for key in location:
            names.append(f"f:{key}" if isinstance(key, str) else "k:" + json.dumps({"name": holder[key]["name"]}))
            parent, holder = holder, holder.setdefault(key, {}) if isinstance(key, str) else holder[key]
        parent[location[-1]] = value
        if value is None:
            del parent[location[-1]]
        else:
            entry = {"manager": by, "time": "2026-09-01T12:00:00Z", "fieldsV1": nest(tuple(names), {})}
            live["metadata"].setdefault("managedFields", []).append(entry)

    def upgrade(self, values, **how):
        changed = self.release | {"values": merge(self.release["values"], values)}
        self.api.objects.append(helm_record(changed, POLICY, DEPLOYMENT, revision=2, **how))

    def run(self, *flags, **settings):
        path = self._folder / "Pulumi.site.yaml"
        path.write_text(yaml.safe_dump({"config": as_config(self.settings | settings)}))
        code = main(["drift", "--config", str(path), *self.api.flags(self._folder), *flags])
        return code, "".join(self._capsys.readouterr())

    def found(self, **settings):
        listed = json.loads(self.run("--json", **settings)[1])["differences"]
        return [(each["field"], each["stack"], each["cluster"], each["by"]) for each in listed]


@pytest.fixture
def install(api, tmp_path, capsys):
    return lambda **settings: Install(api, tmp_path, capsys, SETTINGS | settings)


def test_an_install_as_it_was_made_has_no_drift(install):
    assert install().run() == (0, "No drift: the cluster is what the stack says.\n")


def test_a_patch_is_listed_with_both_values_and_its_writer(install):
    live = install()
    live.edit(live.policy, ("spec", "driver", "version"), "580.126.20", "kubectl-patch")
    code, out = live.run()
    assert code == 1
    said = 'spec.driver.version: the stack has "580.105.08", the cluster "580.126.20", set by kubectl-patch at 2026'
    assert f"ClusterPolicy/cluster-policy\n  {said}" in out


@pytest.mark.parametrize(
    ("location", "value", "by", "is_drift"),
    [
        (("spec", "replicas"), 0, "kubectl", True),
        (("spec", "replicas"), 3, "kube-controller-manager", False),
        (("spec", "replicas"), 3, "argocd-controller", True),
        ((*IN_MAIN, "image"), "operator:2", "alice", True),
        ((*IN_MAIN, "image"), "mirror/operator:1", PULUMI, False),
        ((*IN_MAIN, "image"), None, "", True),
        ((*IN_MAIN, "workingDir"), "/tmp", "kubectl-edit", True),
        ((*IN_MAIN, "imagePullPolicy"), "IfNotPresent", PULUMI, False),
        (("spec", "paused"), True, "kubectl-rollout", True),
        (("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"), "now", "kubectl", False),
        (("metadata", "labels", "team"), "ml", "kubectl-label", False),
        (("status", "replicas"), 1, "anyone", False),
    ],
)
def test_defaults_and_controllers_fields_are_no_drift(install, location, value, by, is_drift):
    live = install()
    live.edit(live.deployment, location, value, by)
    assert [each[2] for each in live.found()] == [value] * is_drift


def test_a_false_that_was_removed_from_a_custom_resource_is_drift(install):
    live = install()
    live.edit(live.policy, ("spec", "gds"), None)
    assert live.found() == [("spec.gds.enabled", False, None, None)]


def test_a_field_that_the_server_prunes_is_no_drift(install):
    live = install()
    live.edit(live.policy, ("spec", "gds"), None)
    live.api.before = lambda call: call.body and call.body["spec"].pop("gds")
    assert live.found() == []


def test_a_login_that_may_only_read_is_enough(install):
    def refuse(call):
        if call.method != "GET":
            raise Refusal(403)

    live = install()
    live.api.before = refuse
    live.edit(live.policy, ("spec", "driver", "version"), "1")
    assert len(live.found()) == 1


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("Deployment/gpu-operator:spec.replicas", 1),
        ("Deployment/*", 0),
        ("*/gpu-*:spec.template", 1),
        ("Deployment/gpu", 2),
    ],
)
def test_a_user_can_name_what_to_leave_alone(install, pattern, left):
    live = install()
    live.edit(live.deployment, ("spec", "replicas"), 2)
    live.edit(live.deployment, (*IN_MAIN, "image"), "operator:2")
    assert len(live.found(ignoreDrift=[pattern])) == left


def test_a_pattern_that_names_no_object_is_refused(install):
    code, out = install().run(ignoreDrift=["spec.replicas"])
    assert (code, "ignoreDrift[0]: `spec.replicas` names no object" in out) == (1, True)


def test_a_release_changed_with_helm_differs_and_one_the_stack_has_left_behind_is_pending(install):
    live = install()
    assert "(not deployed yet)" in live.run(driver={"version": "580.126.20"})[1]
    live.upgrade({"driver": {"version": "570.1.2"}, "gfd": {"enabled": False}}, by="helm")
    assert live.found() == [
        ("values.driver.version", "580.105.08", "570.1.2", "helm"),
        ("values.gfd.enabled", None, False, "helm"),
    ]


def test_what_is_gone_is_listed(install):
    live = install()
    live.api.objects.remove(live.deployment)
    assert "Deployment/gpu-operator in gpu-operator\n  it is missing" in live.run()[1]
    live.api.objects.pop(0)
    assert "Release/gpu-operator in gpu-operator\n  it is missing" in live.run()[1]


def test_a_secret_is_never_shown_even_when_it_has_changed(install):
    live = install(operator={"values": {"operator": {"env": [{"name": "MODE", "value": Secret("hush-mode")}]}}})
    live.settings["operator"] = {"values": {"operator": {"env": [{"name": "MODE", "value": {"secure": "x"}}]}}}
    assert live.found() == []
    live.edit(live.deployment, (*IN_MAIN, "env", 0, "value"), "hush-next")
    assert [each[1:3] for each in live.found()] == [("[secret]", "[secret]")]
    live.upgrade({"operator": {"env": [{"name": "MODE", "value": "hush-other"}]}}, by="helm")
    out = live.run("--repair")[1]
    assert "values.operator.env" in out
    assert "hush" not in out


def test_a_repair_names_the_pods_that_it_evicts_and_does_nothing_unasked(install):
    live = install()
    live.api.objects += [node("a"), pod("train", "a")]
    live.edit(live.policy, ("spec", "driver", "version"), "580.126.20")
    live.edit(live.policy, ("spec", "driver", "rdma", "enabled"), True)
    code, out = live.run("--repair")
    assert (code, live.policy["spec"]["driver"]["version"]) == (1, "580.126.20")
    assert all(said in out for said in ("ml/train", "Verdict: evicts", "add --yes", "Nothing was changed"))
    code, out = live.run("--repair", "--yes")
    assert (code, live.policy["spec"]) == (0, POLICY["spec"])


def test_a_repair_labels_a_node_and_makes_an_object_again(install):
    live = install(pools={"shared": {"nodes": ["a"], "timeSlicing": 2}})
    labels = live.api.objects[-1]["metadata"]["labels"]
    wanted = dict(labels)
    labels.clear()
    live.api.objects.remove(live.deployment)
    assert live.run("--repair", "--yes")[0] == 0
    labelled, made = live.api.objects[-2:]
    assert (labelled["metadata"]["labels"], made["metadata"]["annotations"]) == (wanted, OWNER)


def test_a_repair_never_downgrades_the_operator(install):
    live = install(operator={"version": "v26.3.3"})
    live.release["version"] = "v26.7.0"
    live.upgrade({}, by="helm")
    code, out = live.run("--repair", "--yes")
    assert (code, "Set `operator.version: v26.7.0`" in out) == (1, True)


def test_a_key_that_a_program_keeps_in_its_secret_is_no_drift():
    wanted = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "licence"}, "data": {"token": "YQ=="}}
    written = {"manager": "unknown", "fieldsV1": {"f:data": {"f:cached": {}, "f:token": {}}}}
    live = merge(wanted, {"metadata": {"managedFields": [written]}, "data": {"token": "Yg==", "cached": "Yw=="}})
    assert [each.location for each in mismatches(wanted, live)] == [("data", "token")]


@pytest.mark.parametrize(("field", "code", "version"), [("state", 0, "580.105.08"), ("version", 2, "2")])
def test_a_repair_outlasts_a_write_of_another_field_and_gives_way_to_one_of_its_own(install, field, code, version):
    def write_first(call):
        if call.method == "PUT" and "dryRun" not in call.query:
            live.api.before = lambda call: None
            (live.policy["spec"]["driver"] if code else live.policy.setdefault("status", {}))[field] = "2"
            raise Refusal(409)

    live = install()
    live.edit(live.policy, ("spec", "driver", "version"), "1")
    live.api.before = write_first
    assert (live.run("--repair", "--yes")[0], live.policy["spec"]["driver"]["version"]) == (code, version)
