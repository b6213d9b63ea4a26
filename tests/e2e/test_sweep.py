"""Drawn changes on drawn histories: `impact` names every pod that `up` evicts, and a green `up` has working GPUs.

SWEEP_WALKS and SWEEP_CASES make it longer, and SWEEP_SEED is the first walk's seed. Each walk's counts are printed.
"""

import os
import random
from collections import Counter

import pytest

from gpu_platform.core.values import merge, nest
from support.fleet import DRIVER, NODES, Fleet
from support.lab import pod_spec, workload

pytestmark = pytest.mark.slow

WALKS, CASES, SEED = (
    int(os.environ.get(f"SWEEP_{key}", usual)) for key, usual in (("WALKS", 1), ("CASES", 4), ("SEED", 0))
)
POOLS = ({"timeSlicing": 2}, {"timeSlicing": 4}, {"mig": "all-3g.40gb"}, {})
CHANGES = {
    "driver.version": lambda draw: f"580.{draw.randint(110, 199)}.01",
    "driver.kernelModuleType": lambda draw: draw.choice(["open", "proprietary", "auto"]),
    "driver.upgrade.auto": lambda draw: draw.random() < 0.7,
    "driver.upgrade.maxParallel": lambda draw: draw.randint(0, 3),
    "driver.upgrade.maxUnavailable": lambda draw: draw.choice(["25%", "2", "100%"]),
    "operator.timeout": lambda draw: f"{draw.randint(5, 50)}m",
    "operator.values.gfd.resources.limits.memory": lambda draw: f"{draw.randint(100, 900)}Mi",
    "operator.values.toolkit.env": lambda draw: [{"name": "SWEEP", "value": str(draw.randint(1, 99))}],
    "operator.values.driver.env": lambda draw: [{"name": "SWEEP", "value": str(draw.randint(1, 99))}],
    "operands.dcgmExporter": lambda draw: draw.random() < 0.5,
    "tolerations": lambda draw: [{"key": f"team-{draw.randint(1, 99)}", "operator": "Exists"}],
    "pools": lambda draw: {"last": {"nodes": ["gpu-3"], **draw.choice(POOLS)}},
}


def cordon(fleet, draw):
    fleet.stack.run("kubectl", "cordon", draw.choice(NODES))


def patch_driver(fleet, draw):
    fleet.patch_policy(driver={"version": f"580.{draw.randint(200, 299)}.01"})


def stall(fleet, draw):
    cordon(fleet, draw)
    patch_driver(fleet, draw)


def upgrade_by_hand(fleet, draw):
    chart = next(fleet.sandbox.charts.glob("gpu-operator-v26.7.0.tgz"))
    fleet.helm("upgrade", str(chart), "--reuse-values", f"--set=driver.version=580.{draw.randint(300, 399)}.01")


def roll_back(fleet, draw):
    fleet.helm("rollback")


HISTORIES = {
    "none": lambda fleet, draw: None,
    "cordon": cordon,
    "patched driver": patch_driver,
    "patched policy": lambda fleet, draw: fleet.patch_policy(driver={"upgradePolicy": {"autoUpgrade": True}}),
    "stalled rollout": stall,
    "helm upgrade": upgrade_by_hand,
    "helm rollback": roll_back,
    "bare pod": lambda fleet, draw: fleet.stack.apply(workload("Pod", "bare", pod_spec("gpu-1"))),
    "no plugin": lambda fleet, draw: fleet.stack.run(
        "kubectl", "delete", "daemonset", "nvidia-device-plugin-daemonset", "--namespace=gpu-operator"
    ),
}


def is_green(stack):
    result = stack.workspace.run("timeout", "240", "pulumi", "up", "--yes", "--skip-preview", "--non-interactive")
    assert result.returncode != 124, result.stdout
    assert "Traceback" not in result.stdout + result.stderr, result.stdout
    return result.returncode == 0


def heal(fleet, history, was_green):
    if history in ("cordon", "stalled rollout"):
        fleet.stack.run("kubectl", "uncordon", *NODES)
    if history == "bare pod":
        fleet.stack.run("kubectl", "delete", "pod", "bare", "--ignore-not-found", "--grace-period=1")
    if not was_green:
        fleet.retry_failed_nodes()
        fleet.command("drift", "--repair", "--yes")
        fleet.stack.up()


@pytest.mark.parametrize("seed", range(SEED, SEED + WALKS))
def test_impact_is_never_milder_than_up(start_stack, seed, capsys):
    draw, counts, faults = random.Random(seed), Counter(), []
    settings = {"driver": {"version": DRIVER}, "readiness": {"timeout": "60s"}}
    fleet = Fleet(start_stack(settings, nodes=len(NODES)))
    for case in range(CASES):
        # A rollback goes to the revision before, which the first case lacks. It must not lose a pool's config.
        can_roll_back = case > 0 and counts["changed"] > 0 and "pools" not in settings
        history = draw.choice([name for name in HISTORIES if can_roll_back or name != "helm rollback"])
        HISTORIES[history](fleet, draw)
        fleet.settle()
        key = draw.choice([*CHANGES])
        value = CHANGES[key](draw)
        settings = merge(settings | ({key: None} if key == "pools" else {}), nest(key, value))
        fleet.stack.configure(settings)

        before, (report, named) = fleet.gpu_pods(), fleet.impact()
        green = is_green(fleet.stack)
        fleet.settle()
        evicted = before - fleet.gpu_pods()
        title = f"seed {seed}, case {case}: {key}={value} after {history}"
        faults += [f"{title} evicted {evicted - named}"] * bool(evicted - named)
        faults += [f"{title} is green with no GPUs"] * (green and not fleet.runs_a_new_gpu_pod())
        counts.update(cases=1, green=green, evicting=bool(evicted), too_grave=bool(named and not evicted))
        counts.update(changed=bool(report["changes"]))
        with capsys.disabled():
            print(f"{title}: {report['verdict']}, named {len(named)}, evicted {len(evicted)}, green {green}")
        heal(fleet, history, green)
    with capsys.disabled():
        print(f"seed {seed}: {dict(counts)}")
    assert faults == []
