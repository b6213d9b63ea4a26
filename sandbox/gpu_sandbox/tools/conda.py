"""Programs from conda-forge. Users need no conda."""

import asyncio
import re
import sys
import time
from pathlib import Path

from gpu_sandbox.errors import SandboxError
from gpu_sandbox.tools.cache import cached, say

KUBERNETES_VERSION = "1.34.3"
_CHANNELS = ["conda-forge"]


def conda_programs(*specs: str, dependencies: bool = True) -> Path:
    """The folder that holds the programs of conda-forge packages, such as `"helmfile ==1.5.2"`."""

    def fill(folder: Path) -> None:
        say(f"Installing {', '.join(specs)} from conda-forge")
        try:
            asyncio.run(_install(specs, folder, dependencies))
        except Exception as error:  # rattler's errors share no base class
            raise SandboxError(
                f"Could not install {', '.join(specs)} from conda-forge: {error}\n"
                "Check the network and run the command again; finished downloads are kept."
            ) from error
        finally:
            time.sleep(1)  # rattler's thread still needs Python after it answers, and aborts one that is exiting.

    return cached("conda/" + re.sub(r"[^\w.]+", "-", " ".join(specs)), fill) / "bin"


def cluster_programs() -> Path:
    """The folder with etcd, the Kubernetes control plane, kubectl and helm."""
    return conda_programs(
        "etcd ==3.4.16",
        f"kubernetes-server =={KUBERNETES_VERSION}",
        f"kubernetes-client =={KUBERNETES_VERSION}",
        "kubernetes-helm ==3.19.0",
    )


async def _install(specs: tuple[str, ...], prefix: Path, dependencies: bool) -> None:
    import rattler  # Slow to load, and needed only while the cache is empty.

    if dependencies:
        records = await rattler.solve(_CHANNELS, specs, virtual_packages=rattler.VirtualPackage.detect())
    else:
        found = await rattler.Gateway().query(_CHANNELS, [rattler.Subdir.current()], specs, recursive=False)
        records = list({record.name.normalized: record for source in found for record in source}.values())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
