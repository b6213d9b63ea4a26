"""What a component in a user's program reports to the command that ran the program. It holds no secret."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gpu_platform.core.findings import Finding

FOLDER_VARIABLE = "GPU_PLATFORM_REPORTS"
"""The environment variable by which a command asks. It names the folder to write to."""


class ComponentReport(BaseModel, defer_build=True):
    """In `settings` and `cluster`, a secret or unknown leaf is `{"secure": null}`, as in a stack file."""

    kind: str
    name: str
    part: str | None
    """None for a GpuPlatform."""
    settings: dict[str, Any]
    left_out: list[str]
    """Keys that planning needs, and that `settings` lacks, as they are secret or not known yet."""
    findings: list[Finding]
    folder: Path
    """What relative paths start from."""
    provider: str | None
    """Its name. None is the default one."""
    cluster: dict[str, Any]
    """The provider's `kubeconfig`, `context` and `cluster`."""

    @property
    def title(self) -> str:
        return f"{self.kind} `{self.name}`"
