"""Running `gpu-platform export` on settings."""

import json

from gpu_platform.cli import main
from support.stack import as_config


def export(folder, tool, settings, *flags, status=0):
    """Returns the export's folder, which is inside `folder`."""
    (folder / "stack.yaml").write_text(json.dumps({"config": as_config(settings)}))
    arguments = [f"--format={tool}", f"--output={folder / 'gpu'}", f"--config={folder / 'stack.yaml'}"]
    assert main(["export", *arguments, *flags]) == status
    return folder / "gpu"
