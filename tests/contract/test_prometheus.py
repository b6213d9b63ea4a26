"""The alerts, the panels and `status --idle`, on a real Prometheus that holds made-up series."""

import json
import shutil
import socket
import subprocess
import time

import pytest
import urllib3

from gpu_platform.cli import main
from gpu_platform.plan.planner import make_plan
from support.clusters import Cluster
from support.stack import eventually

pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is not installed"
    ),
    pytest.mark.xdist_group("prometheus"),
]

MINUTES = 240
POOLS = {
    "named": {"nodes": ["gpu-1"]},
    "shared": {"timeSlicing": 2},
    "train": {"nodeSelector": {"karpenter.sh/nodePool": "train"}},
}
STEPS = make_plan({"monitoring": {}, "pools": POOLS}).steps
# pod, node, GPU, MIG instance, minutes since it got the device, minutes since the device last worked
HOLDERS = [
    ("busy", "gpu-1", 0, "", 200, 0),
    ("forgotten", "gpu-1", 1, "", 200, 130),
    ("new", "gpu-1", 2, "", 45, 200),
    ("half-busy", "gpu-1", 3, "", 200, 0),
    ("half-busy", "gpu-1", 4, "", 200, 200),
    ("sharer-a", "gpu-2", 0, "", 200, 0),
    ("sharer-b", "gpu-2", 0, "", 200, 0),
    ("slice-idle", "gpu-3", 0, "1", 200, 70),
    ("slice-busy", "gpu-3", 0, "2", 200, 0),
]


def series():
    """Each as its name, its labels, and its value so many minutes ago."""
    for pod, node, gpu, instance, held, rested in HOLDERS:
        device = {
            "node": node,
            "gpu": gpu,
            "UUID": f"{node}-{gpu}",
            "GPU_I_ID": instance,
            "pod": "nvidia-dcgm-exporter-x",
        }
        holder = device | {"exported_namespace": "team", "exported_pod": pod}
        load, full = ("PROF_GR_ENGINE_ACTIVE", 0.8) if instance else ("DEV_GPU_UTIL", 80)
        if pod != "sharer-b":
            yield f"DCGM_FI_{load}", device, lambda ago, rested=rested, full=full: full * (ago >= rested)
        if pod.startswith("sharer"):  # The exporter's copy for each pod, which cannot see its processes.
            yield f"DCGM_FI_{load}", holder, lambda ago: 0
        for field in ("FB_FREE", "FB_USED", "GPU_TEMP"):
            yield f"DCGM_FI_DEV_{field}", holder, lambda ago, held=held: 50 if ago <= held else None
    for node in ("gpu-1", "gpu-2", "gpu-3"):
        yield "up", {"job": "nvidia-dcgm-exporter", "node": node}, lambda ago: 1
    yield "kube_node_labels", {"node": "gpu-2", "label_nvidia_com_device_plugin_config": "pool-shared"}, lambda ago: 1
    yield "kube_node_labels", {"node": "gpu-3", "label_karpenter_sh_node_pool": "train"}, lambda ago: 1


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, now, lines = tmp_path_factory.mktemp("prometheus"), int(time.time()), []
    for name, labels, value_at in sorted(series(), key=lambda each: each[0]):
        spelt = ",".join(f'{key}="{text}"' for key, text in labels.items() if text != "")
        values = ((ago, value_at(ago)) for ago in range(MINUTES, -1, -1))
        lines += [f"{name}{{{spelt}}} {value} {now - 60 * ago}" for ago, value in values if value is not None]
    (folder / "series").write_text("\n".join([*lines, "# EOF\n"]))
    (folder / "prometheus.yml").write_text("{}")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "series", "data"], cwd=folder, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def is_ready():
        try:
            return urllib3.request("GET", f"http://{address}/-/ready", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    with subprocess.Popen(["prometheus", f"--web.listen-address={address}"], cwd=folder) as server:
        try:
            eventually(is_ready)
            yield f"http://{address}"
        finally:
            server.terminate()


def ask(url, query, label=None):
    query = query.replace("$node", ".*").replace("$__rate_interval", "5m")
    answer = urllib3.request("GET", f"{url}/api/v1/query", fields={"query": query}).json()
    assert answer["status"] == "success", (query, answer)
    return {each["metric"].get(label): float(each["value"][1]) for each in answer["data"]["result"]}


def panels():
    board = json.loads(STEPS["gpu-dashboard"].body["data"]["gpu-fleet.json"])
    return {panel["title"]: panel["targets"][0]["expr"] for panel in board["panels"]}


def test_every_alert_and_panel_runs_and_only_idle_devices_raise_one(url):
    rules = {
        rule["alert"]: rule["expr"]
        for rule in STEPS["gpu-alerts"].body["spec"]["groups"][0]["rules"]
        if "alert" in rule
    }
    assert sum(bool(ask(url, query)) for query in panels().values()) > 12
    assert [name for name, query in rules.items() if ask(url, query)] == ["GpuAllocatedButIdle"]
    assert ask(url, rules["GpuAllocatedButIdle"], "exported_pod").keys() == {
        "forgotten",
        "new",
        "half-busy",
        "slice-idle",
    }


@pytest.mark.parametrize(
    ("title", "label", "expected"),
    [
        ("Devices held, by pool", "pool", {"named": 5, "shared": 1, "train": 2}),
        ("Use, by pool", "pool", {"named": 32, "shared": 80, "train": 40}),
        ("Devices held, by namespace", "exported_namespace", {"team": 8}),
        ("Use of held devices, by namespace", "exported_namespace", {"team": 40}),
        ("Devices held, by pod", "exported_pod", {"half-busy": 2, "sharer-b": 1}),
        ("Use of held devices, by pod", "exported_pod", {"half-busy": 40, "sharer-b": 80, "slice-idle": 0}),
    ],
)
def test_allocation_and_use(url, title, label, expected):
    found = ask(url, panels()[title], label)
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_idle_pods_are_listed_with_how_long(url, tmp_path, capsys):
    cluster = Cluster(3)
    for pod, node in {*((pod, node) for pod, node, *_ in HOLDERS), ("unnamed", "gpu-3")}:
        cluster.job(pod, node)
    command = ["status", "--snapshot", str(cluster.write(tmp_path)), "--prometheus", url]
    assert main([*command, "--json", "--idle"]) == 0
    found = json.loads(capsys.readouterr().out)
    minutes = {pod["name"]: pod["seconds"] / 60 for pod in found["idle"]}
    assert list(minutes) == ["forgotten", "slice-idle", "new"]
    assert minutes == pytest.approx({"forgotten": 130, "slice-idle": 70, "new": 45}, abs=7)
    assert found["unmeasured"] == ["team/unnamed"]

    assert main([*command, "--idle", "100"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith("team/")] == [
        "team/forgotten"
    ]

    assert main([*command[:-1], url.replace("//", "//me:hush@") + "/elsewhere"]) == 2
    said = capsys.readouterr().err
    assert "does not answer like a Prometheus" in said
    assert "hush" not in said
