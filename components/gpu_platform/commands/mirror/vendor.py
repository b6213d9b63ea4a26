"""Downloading a stack's charts into `charts.directory`, with helm."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_platform.commands.mirror.inventory import release_pairs
from gpu_platform.core.findings import CannotRunError, Finding
from gpu_platform.core.parsing import decode
from gpu_platform.core.steps import Release
from gpu_platform.plan.planner import Plan

_SECONDS = 300


def vendor(plan: Plan) -> Iterator[Finding]:
    """Fetch each chart that is not there yet, with a finding for each that could not be."""
    if not plan.settings.charts.directory:
        fix = "Run `pulumi config set --path gpu-platform:charts.directory charts`."
        raise CannotRunError(f"--vendor needs a folder. {fix}")
    for published, actual in release_pairs(plan):
        path = actual.source.path
        if path and not path.exists() and (reason := _pull(published, path.parent)):
            summary = f"{published.section}: {published.source.reference} could not be downloaded."
            fix = "Check the version and the network. For a private registry, run `helm registry login` first."
            yield Finding("chart-download-failed", "error", summary, fix, (published.section,), (reason,))


def _pull(release: Release, directory: Path) -> str | None:
    """Why it failed, if it did. No login is passed on: helm uses its own."""
    helm, source = shutil.which("helm"), release.source
    if not helm:
        raise CannotRunError("--vendor runs `helm pull`, and helm is not on PATH. Install it from https://helm.sh.")
    options = {"repo": source.repository, "version": release.version}
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # A download that is cut short must not look like a chart.
        with TemporaryDirectory(dir=directory, prefix=".") as staging:
            command = [helm, "pull", *flags, f"--destination={staging}", "--", source.chart]
            result = subprocess.run(command, capture_output=True, timeout=_SECONDS, check=False)
            if result.returncode:
                return decode(result.stderr).strip() or f"helm exited with {result.returncode}"
            for archive in Path(staging).glob("*.tgz"):
                archive.replace(directory / archive.name)
    except subprocess.TimeoutExpired:
        return f"no answer in {_SECONDS} s"
    except OSError as problem:
        raise CannotRunError(f"Cannot vendor into {directory}: {problem.strerror}.") from None
    return None
