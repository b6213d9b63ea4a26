"""State that a release wrote must preview cleanly under today's code. A fixture is never edited once it is released.

`SAVE_STATE=1 pytest tests/e2e/test_released_state.py` saves the current version's.
"""

import gzip
import json
import os
import shutil
from importlib import metadata
from pathlib import Path

FIXTURES = Path(__file__).parent / "released"
SAMPLES = ("dev", "prod", "rke2", "fleet", "training")
NEW_ALERTS_AND_PANELS = {("update", "PrometheusRule"), ("create", "ConfigMapPatch")}


def link_charts(stack):
    """With a relative folder, the state names no path on the machine that made it."""
    link = stack.workspace.folder / "charts"
    if not link.exists():
        link.symlink_to(stack.sandbox.charts)


def save(stack, folder):
    link_charts(stack)
    stack.run("pulumi", "config", "set", "--path", "gpu-platform:charts.directory", "charts")
    stack.up()
    state = stack.json("pulumi", "stack", "export")
    for resource in state["deployment"]["resources"]:
        for key in ("sourcePosition", "stackTrace"):
            resource.pop(key, None)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(stack.workspace.stack_file, folder)
    (folder / f"{stack.workspace.stack}.json.gz").write_bytes(gzip.compress(json.dumps(state).encode(), mtime=0))


def test_released_state_previews_with_no_replacement_and_no_new_release(start_stack):
    for name in SAMPLES if os.environ.get("SAVE_STATE") else ():
        stack = start_stack(name)
        stack.add_pool_nodes()
        save(stack, FIXTURES / metadata.version("gpu-platform"))
        stack.sandbox.stop()

    stack = start_stack({})
    link_charts(stack)
    stack.sandbox.stop()  # The objects in the state are not on this cluster, and a preview needs none.
    saved = sorted(FIXTURES.glob("*/*.json.gz"))
    assert {path.name.split(".")[0] for path in saved} == set(SAMPLES)
    for path in saved:
        name, state = path.name.split(".")[0], stack.workspace.folder / "state.json"
        shutil.copy(path.with_name(f"Pulumi.{name}.yaml"), stack.workspace.folder)
        state.write_bytes(gzip.decompress(path.read_bytes()))
        stack.run("pulumi", "stack", "select", "--create", name)
        stack.run("pulumi", "stack", "import", f"--file={state}")
        steps = stack.json("pulumi", "preview", "--json", "--show-sames")["steps"]

        changes = {
            (step["op"], step["urn"].split("::")[2].rpartition(":")[2]) for step in steps if step["op"] != "same"
        }
        assert changes <= (NEW_ALERTS_AND_PANELS if path.parent.name == "0.1.0" else set()), path
        assert any(":Release::" in step["urn"] for step in steps)
