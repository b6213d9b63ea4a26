"""What a pod does for the platform, and how it is recognised."""

from dataclasses import dataclass
from typing import Literal

Stage = Literal["cluster", "node", "labels", "driver", "toolkit", "cuda", "gpus", "operands", "layout", "services"]
POD_HASH = r"-[a-f]*\d\w*(-\w+)?"
"""What a Deployment adds to the names of its pods."""


@dataclass(frozen=True, eq=False)
class Role:
    """One part of the platform. A pod plays it if any of the patterns matches the whole of what it stands for."""

    title: str
    stage: Stage
    called: str = ""
    """The pod's name, an app label, or a container's name."""
    name: str = ""
    app: str = ""
    container: str = ""
    image: str = ""
    """The last two parts of an image's path, with no tag."""
    family: str = ""
    """If given, one of those must also contain this."""
    section: str = ""
    """For an operand, its key in ClusterPolicy and in the operator's values."""
    label: str = ""
    """For an operand, the node label that places it."""
