"""`gpu-platform doctor` as a user meets it."""

import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.cli import main
from gpu_platform.doctor import diagnosis
from gpu_platform.doctor.model.case import Case
from support.clusters import Cluster
from support.snapshots import snapshot_of


@pytest.fixture
def doctor(tmp_path, capsys):
    def run(cluster, *flags):
        status = main(["doctor", "--snapshot", str(cluster.write(tmp_path / "snapshot")), *flags])
        return status, *capsys.readouterr()

    return run


def test_json_holds_every_field_of_a_finding_and_an_error_exits_1(doctor):
    status, out, _ = doctor(Cluster().fail("driver", log="Key was rejected by service"), "--json")
    first = json.loads(out)["findings"][0]
    assert (status, first["code"], first["subjects"]) == (1, "secure-boot", ["gpu-1", "gpu-2"])
    assert first.keys() == {"code", "severity", "summary", "fix", "subjects", "evidence"}


def test_the_table_of_1000_nodes_has_a_row_for_each_fate_with_the_worst_first(doctor):
    _, out, _ = doctor(Cluster(1000, off=["gfd", "dcgmExporter"]).fail("toolkit", nodes=["gpu-77"], log="?"))
    rows = [line.split() for line in out.splitlines()]
    assert rows[1][:6] == ["gpu-77", "ok", "ok", "ok", "FAIL", "."]
    assert rows[2][:2] == ["gpu-1", "+998"]
    assert len(rows) < 20


def test_a_partial_snapshot_is_never_called_healthy(doctor):
    cluster = Cluster()
    cluster.remove(*(item for item in cluster.objects if item["kind"] != "Node"))
    status, out, _ = doctor(cluster)
    assert status == 0
    assert "[not-seen]" in out
    assert out.endswith("No fault found in what was checked.\n")


def test_cluster_text_cannot_steer_the_terminal(doctor):
    cluster = Cluster(0)
    cluster.add_node("a\x1b[2Jb")
    assert "\x1b" not in doctor(cluster.fail("driver", log="\x1b]0;title\x07 {x}"))[1]


@pytest.mark.parametrize(("settings", "code"), [("allocation: dra", "dra-kubernetes"), ("alocation: dra", "setting")])
def test_a_stack_file_is_judged_with_the_cluster(doctor, tmp_path, settings, code):
    (tmp_path / "stack.yaml").write_text(f"config:\n  gpu-platform:{settings}\n")
    status, out, _ = doctor(Cluster(bare=True, version="1.33.1"), "--json", "--config", str(tmp_path / "stack.yaml"))
    assert status == 1
    assert code in json.loads(out)["findings"][0]["code"]


def test_a_malformed_object_gives_one_line_and_exit_2(doctor):
    cluster = Cluster()
    cluster.nodes["gpu-1"]["spec"]["taints"] = ["dedicated"]
    status, out, err = doctor(cluster)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "Node 'gpu-1' needs a map at 'spec.taints[0]'" in err


def test_a_bug_in_a_rule_is_not_blamed_on_the_snapshot(doctor, monkeypatch):
    cluster = Cluster(on=["dra"]).fail("driver", log="?")
    cluster.nodes["gpu-1"]["status"]["conditions"][0]["lastProbeTime"] = None  # The API server does send nulls.
    monkeypatch.setattr(diagnosis, "RUNNING", [lambda case: {}["ours"]])
    with pytest.raises(KeyError, match="ours"):
        doctor(cluster)


def test_nor_on_a_malformed_field_that_did_no_harm(doctor, monkeypatch):
    cluster = deepcopy(Cluster())
    cluster.nodes["gpu-1"]["metadata"]["labels"]["rack"] = 7
    assert doctor(cluster)[0] == 0
    monkeypatch.setattr(diagnosis, "RUNNING", [lambda case: [{}["ours"] for _ in case.reports["gpu-1"].passed]])
    with pytest.raises(KeyError, match="ours"):
        doctor(cluster)


def fields_of(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        yield tree, key
        yield from fields_of(value)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.randoms(use_true_random=True), st.sampled_from([None, "x", 7, ["x"], {"x": "y"}]))
def test_no_wrong_field_in_a_snapshot_ends_in_a_traceback(tmp_path_factory, chance, wrong):
    cluster = Cluster(on=["dra"]).fail("driver", nodes=["gpu-2"], log="?")
    cluster.job("waits", nodeSelector={"a": "b"})
    cluster.hold(cluster.job("crashes", "gpu-1"), log="?")
    cluster.claiming_job("claims", count=2)
    cluster.claiming_job("holds", "gpu-1", device="gpu-0")
    cluster = deepcopy(cluster)  # Clusters share constants.
    parent, key = chance.choice(list(fields_of(cluster.objects)))
    parent[key] = wrong
    folder = str(cluster.write(tmp_path_factory.mktemp("snapshot")))
    assert {main([command, "--snapshot", folder]) for command in ("doctor", "status")} <= {0, 1, 2}


def test_a_cluster_with_no_gpu_on_offer_never_exits_0(doctor):
    for cluster in (Cluster(0), Cluster(0, bare=True), Cluster(1, age=60).fail("driver", how="running")):
        status, out, _ = doctor(cluster)
        assert (status, "[nothing-offered]" in out) == (1, True)


def test_unless_its_stack_scales_from_zero(doctor, tmp_path):
    (tmp_path / "stack.yaml").write_text("config:\n  gpu-platform:readiness: {minNodes: 0}\n")
    assert doctor(Cluster(0), "--config", str(tmp_path / "stack.yaml"))[0] == 0


def test_a_login_that_may_list_nothing_does_not_pass():
    case = Case(snapshot_of([], unseen={"Node": "nodes is forbidden", "Pod": "pods is forbidden"}))
    first = diagnosis.concluded(case, diagnosis.diagnose(case))[0]
    assert (first.severity, first.evidence) == ("error", ("nodes is forbidden",))


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("runs", 0, "the pod runs, and has its GPUs"),
        ("waits", 0, "every GPU is in use"),
        ("greedy", 1, "asks for 9 of nvidia.com/gpu"),
        ("on-broken", 1, "[secure-boot]"),
        ("plain", 0, "asks for no GPU"),
        ("wiats", 2, "Did you mean `team/waits`?"),
    ],
)
def test_one_pod_gets_its_own_answer_and_no_other_pods(doctor, name, status, said):
    cluster = Cluster().fail("driver", nodes=["gpu-2"], log="Key was rejected by service")
    first, second = ({"kubernetes.io/hostname": node} for node in ("gpu-1", "gpu-2"))
    cluster.job("runs", "gpu-1", {"nvidia.com/gpu": "8"})
    cluster.job("waits", nodeSelector=first)
    cluster.job("greedy", limits={"nvidia.com/gpu": "9"}, nodeSelector=first)
    cluster.job("on-broken", nodeSelector=second)
    cluster.job("plain", "cpu-1", {})
    result, out, err = doctor(cluster, "--pod", f"team/{name}")
    assert (result, said in out + err, "greedy" in out) == (status, True, name == "greedy")
