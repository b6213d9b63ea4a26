"""What a gate reports each time it looks at the cluster."""

from dataclasses import dataclass

from gpu_platform.core.findings import Finding


@dataclass(frozen=True)
class Poll:
    done: bool
    status: str
    """One line, such as "2 of 3 GPU nodes ready; gpu-3: waiting for the driver"."""
    findings: tuple[Finding, ...] = ()
    """Shown as warnings if the gate passes, and as the reason if it fails now or times out."""
    fatal: bool = False
    """The cause will not heal, so waiting is useless."""
    progress: int = 0
    """Whenever this beats its best so far, the timeout starts again."""
