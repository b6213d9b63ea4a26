"""Opening snapshots as people make them, and refusing those that are broken or too large."""

import gzip
import io
import json
import tarfile
from datetime import UTC, datetime

import pytest
import yaml

from gpu_platform.cluster import files
from gpu_platform.cluster.archive import load
from gpu_platform.cluster.snapshot import LogKey
from gpu_platform.core.findings import CannotRunError
from support.fake_api import item

NODES = [
    item("Node", name, labels={"gpu": "true", "os": "22.04"}, metadata={"creationTimestamp": "2026-01-02T03:04:05Z"})
    for name in ("a", "b")
]
LIST = {"apiVersion": "v1", "kind": "List", "items": NODES}
TYPED = {"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": node["metadata"]} for node in NODES]}
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def folder(path, contents):
    for name, content in contents.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict | list) else content
        (path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def tar_gz(path, contents):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def refusal(path):
    with pytest.raises(CannotRunError) as failure:
        load(path)
    assert "\n" not in str(failure.value)
    assert "hush" not in str(failure.value)
    return str(failure.value)


@pytest.mark.parametrize(
    "contents",
    [
        {"all.json": LIST},
        {"typed.json": TYPED},
        {"deep/er/a.json": NODES[0], "deep/er/b.yml": yaml.safe_dump(NODES[1])},
        {"many.yaml": f"---\n{yaml.safe_dump_all(NODES)}---\n"},
        {"bare-time.yaml": yaml.safe_dump(LIST).replace("'2026-01-02T03:04:05Z'", "2026-01-02T03:04:05Z")},
        {"appended.json": "\n".join(map(json.dumps, NODES))},
        {"bom.json": json.dumps(LIST, indent=4).replace("\n", "\r\n").encode("utf-8-sig")},
        {"powershell.json": json.dumps(LIST).encode("utf-16")},
        {"powershell.yaml": yaml.safe_dump(LIST).replace("\n", "\r\n").encode("utf-16")},
        {"twice.json": LIST, "twice.yaml": json.dumps(LIST)},
        {"a.json": LIST, "._a.json": b"\0\5", "notes.txt": "{", "other.json": {"a": 1}, "empty.json": ""},
        {"stray.yaml": "a: !Ref b\nc: !Join [d]\ne: <<", "a.json": LIST},
    ],
    ids=lambda contents: next(iter(contents)),
)
def test_kubectl_output_is_read_however_it_was_saved(tmp_path, contents):
    snapshot = load(folder(tmp_path, contents))
    assert snapshot.by_kind == {"Node": NODES}
    assert snapshot.now == datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


def test_one_file_is_a_snapshot_whatever_its_name(tmp_path):
    assert load(folder(tmp_path, {"nodes.txt": yaml.safe_dump(LIST)}) / "nodes.txt").objects("Node") == NODES


def test_an_archive_may_have_a_top_folder_a_version_and_logs(tmp_path):
    contents = {
        "./ticket/nodes.json": json.dumps(LIST).encode(),
        "ticket/version.json": b'{"clientVersion": {"major": "1"}, "serverVersion": {"gitVersion": "v1.34.1"}}',
        "ticket/logs/gpu/pod.a/main.log": "now\r\n".encode("utf-16"),
        "ticket/logs/gpu/pod.a/main.previous.log": b"before \xff token=hush",
    }
    snapshot = load(tar_gz(tmp_path / "ticket.tar.gz", contents))
    assert (snapshot.server_version, snapshot.api_versions) == ("v1.34.1", None)
    assert snapshot.logs.get(LogKey("gpu", "pod.a", "main")) == "now\n"
    assert snapshot.logs.get(LogKey("gpu", "pod.a", "main", previous=True)) == "before \ufffd token=[redacted]"
    assert snapshot.logs.get(LogKey("gpu", "pod.a", "other")) is None


def test_only_objects_or_a_typed_list_make_a_kind_known(tmp_path):
    kyverno = item("ClusterPolicy", "rules") | {"apiVersion": "kyverno.io/v1"}
    contents = {"pods.json": LIST | {"items": []}, "nodes.json": TYPED | {"items": []}, "policies.json": kyverno}
    assert load(folder(tmp_path, contents)).by_kind == {"Node": []}


def test_now_is_the_newest_thing_that_has_happened(tmp_path):
    ended = {"lastState": {"terminated": {"finishedAt": "2026-03-01T00:00:00Z"}}}
    pod = item(
        "Pod", "a", metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"}, status={"containerStatuses": [ended]}
    )
    certificate = item("Certificate", "a", status={"notAfter": "2031-01-01T00:00:00Z"})
    assert load(folder(tmp_path, {"a.json": [*NODES, pod, certificate]})).now == datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ({}, "it has no Kubernetes objects"),
        ({"a.json": '{"items": [\n"hush'}, "in 'a.json', it is not valid JSON (line 2)"),
        ({"a.yaml": "a: hush: b"}, "in 'a.yaml', it is not valid YAML (line 1)"),
        ({"a.yaml": b"\0\1\2"}, "not valid YAML"),
        ({"a.yaml": "? [a]\n: b"}, "key that is not text"),
        ({"a.yaml": "a: &a [*a]"}, "alias that names no finished anchor"),
        ({"a.yaml": ALIAS_BOMB}, "aliases stand for more than the limit"),
        ({"a.yaml": "- " * 100_000}, "nests deeper than the limit of 100"),
        ({"a.json": "[" * 100_000}, "nests deeper than the limit of 100"),
        ({"a.json": '{"a":' * 101 + "1" + "}" * 101}, "nests deeper than the limit of 100"),
        ({"a.json": {"kind": "Node", "metadata": "hush"}}, "a 'Node' has no name"),
        ({"a.json": item("Node", "a", status="hush")}, "the `status` of a Node is not a map"),
        ({"a.json": item("Node", "a", status={"conditions": ["hush"]})}, "a field of the wrong type"),
        ({"a.json": TYPED | {"items": [1]}}, "has an item that is no object"),
    ],
)
def test_a_broken_snapshot_is_one_line_that_quotes_nothing(tmp_path, contents, words):
    assert words in refusal(folder(tmp_path, contents))


def test_a_missing_or_damaged_archive_is_refused(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent")
    whole = tar_gz(tmp_path / "a.tar.gz", {"a.json": json.dumps(LIST).encode()}).read_bytes()
    for damaged in (whole[:-30], whole[:-8] + bytes(8), b"text", gzip.compress(b"text")):
        assert "damaged or cut short" in refusal(folder(tmp_path, {"a.tar.gz": damaged}) / "a.tar.gz")


def test_an_archive_writes_nothing_and_links_are_not_followed(tmp_path):
    assert "leads outside" in refusal(tar_gz(tmp_path / "a.tar.gz", {"../escaped.json": b"{}"}))
    assert [path.name for path in tmp_path.parent.glob("escaped*")] == []
    inside = folder(tmp_path, {"outside.json": item("Pod", "a"), "in/nodes.json": LIST}) / "in"
    (inside / "link.json").symlink_to(tmp_path / "outside.json")
    with tarfile.open(tmp_path / "b.tar.gz", "w:gz") as tar:
        tar.add(inside, "in")
    assert [list(load(path).by_kind) for path in (inside, tmp_path / "b.tar.gz")] == [["Node"]] * 2


@pytest.mark.parametrize("entry", [tarfile.REGTYPE, tarfile.XHDTYPE])
@pytest.mark.parametrize(("size", "words"), [(3 * 2**30, "limit of 2 GiB"), (2**30, "limit of 500 times")])
def test_a_bomb_is_refused_from_its_header(tmp_path, entry, size, words):
    member = tarfile.TarInfo("ignored.bin")
    member.size, member.type = size, entry
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(member.tobuf(tarfile.USTAR_FORMAT)))
    message = refusal(tmp_path / "a.tar.gz")
    # Newer Pythons read a tar header's data in pieces, and so meet the end of this stub first.
    assert words in message or (entry == tarfile.XHDTYPE and "cut short" in message)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES", "MAX_VALUES"])
def test_limits_are_on_the_whole_snapshot(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 20)
    contents = {f"{index}.json": b"[1,2]" for index in range(21)}
    assert "the limit of" in refusal(folder(tmp_path / "folder", contents))
    assert "the limit of" in refusal(tar_gz(tmp_path / "a.tar.gz", contents))


def test_the_limit_on_values_counts_values_and_not_length(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_VALUES", 1000)
    contents = {"a.json": json.dumps(["x" * 5000]).encode(), "nodes.json": LIST}
    assert load(folder(tmp_path / "long", contents)).objects("Node") == NODES
    both = {"a.json": json.dumps([0] * 600).encode(), "b.yaml": json.dumps([0] * 600).encode(), "nodes.json": LIST}
    assert "the limit of 1,000 values" in refusal(folder(tmp_path / "many", both))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_large_file_reads_the_same_in_each_encoding(tmp_path, encoding):
    node = {"kind": "Node", "metadata": {"name": "gpu-1", "annotations": {"note": "é" * 2**22}}}
    snapshot = load(folder(tmp_path, {"a.json": json.dumps(node, ensure_ascii=False).encode(encoding)}))
    assert snapshot.objects("Node") == [node]


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize("text", ["", '[[{"', "\\"])
def test_nesting_is_allowed_up_to_the_limit_and_brackets_inside_strings_do_not_count(tmp_path, name, text):
    def nested(depth):
        return folder(tmp_path, {"nodes.json": LIST, name: f"{'[' * depth}{json.dumps(text * 200)}{']' * depth}"})

    assert load(nested(100)).objects("Node") == NODES
    assert "nests deeper than the limit of 100" in refusal(nested(101))


def test_yaml_means_what_the_same_json_would(tmp_path):
    data = "{<<: &base {a: 1.5, b: 0}, b: -2, 1: no, on: 0755, time: 18:00, day: 2026-01-02, none: , flag: true}"
    snapshot = load(folder(tmp_path, {"a.yaml": f"kind: ConfigMap\nmetadata: {{name: a}}\ndata: {data}"}))
    texts = {"1": "no", "on": "0755", "time": "18:00", "day": "2026-01-02"}
    assert snapshot.objects("ConfigMap")[0]["data"] == {"a": 1.5, "b": -2, "none": None, "flag": True} | texts
