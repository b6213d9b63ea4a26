"""A disposable Kubernetes cluster with simulated GPU nodes, for trying and testing `gpu-platform`."""

from gpu_sandbox.errors import SandboxError
from gpu_sandbox.options import FAULTS, NodeGroup, Options
from gpu_sandbox.sandbox import Sandbox
from gpu_sandbox.tools.conda import conda_programs
from gpu_sandbox.workspace import Workspace

__all__ = ["FAULTS", "NodeGroup", "Options", "Sandbox", "SandboxError", "Workspace", "conda_programs"]
