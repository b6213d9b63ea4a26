"""The environment in which plain pulumi, kubectl and helm use a sandbox and nothing of the user's."""

import os
import shlex
import sys
from pathlib import Path

from gpu_sandbox.cluster.state import State
from gpu_sandbox.tools.pulumi import Pulumi


def build_environment(state: State, cluster_programs: Path, pulumi: Pulumi) -> dict[str, str]:
    """Lay out the sandbox's own `bin` and Pulumi folders; return the variables, apart from PATH."""
    folder = state.folder
    programs, home, backend = folder / "bin", folder / "pulumi" / "home", folder / "pulumi" / "state"
    for made in (programs, home, backend):
        made.mkdir(parents=True)
    for program in (cluster_programs / "kubectl", cluster_programs / "helm", pulumi.cli):
        (programs / program.name).symlink_to(program)
    env = {
        "KUBECONFIG": str(state.kubeconfig),
        "KUBECACHEDIR": str(folder / "kubectl"),
        "GPU_SANDBOX_CHARTS": str(folder / "charts"),
        "HELM_CACHE_HOME": str(folder / "helm" / "cache"),
        "HELM_CONFIG_HOME": str(folder / "helm" / "config"),
        "HELM_DATA_HOME": str(folder / "helm" / "data"),
        "PULUMI_HOME": str(home),
        "PULUMI_BACKEND_URL": f"file://{backend}",
        "PULUMI_CONFIG_PASSPHRASE": "gpu-sandbox",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }
    if pulumi.providers.is_dir():
        (home / "plugins").symlink_to(pulumi.providers)
        return env
    _plugin(home, "kubernetes").symlink_to(pulumi.providers)
    random = _plugin(home, "random")
    script = Path(__file__).parent / "tools" / "random_provider.py"
    random.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", str(script)])} "$@"\n')
    random.chmod(0o755)
    switches = ("DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "DISABLE_REGISTRY_RESOLVE", "ENABLE_LEGACY_PLUGIN_SEARCH")
    return env | {f"PULUMI_{switch}": "true" for switch in switches}


def _plugin(home: Path, name: str) -> Path:
    """Where a provider goes so that it serves any version of its SDK: the legacy search accepts a newer plugin."""
    folder = home / "plugins" / f"resource-{name}-v4.99.0"
    folder.mkdir(parents=True)
    return folder / f"pulumi-resource-{name}"


def search_path(state: State) -> str:
    """PATH, led by the sandbox's programs and by those of this Python, such as `gpu-platform`."""
    folders = [str(state.folder / "bin"), str(Path(sys.executable).parent), *os.get_exec_path()]
    return os.pathsep.join(dict.fromkeys(folders))
