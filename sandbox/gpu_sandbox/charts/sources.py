"""Finds each chart: in the user's folder, else upstream, else as a stand-in."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_sandbox.charts.catalog import CHARTS, Chart
from gpu_sandbox.charts.standin import package
from gpu_sandbox.errors import SandboxError
from gpu_sandbox.options import Options
from gpu_sandbox.tools.cache import cache_folder, reachable, say
from gpu_sandbox.tools.conda import cluster_programs

_reachable = cache(reachable)


def pulled_charts() -> Path:
    """The cache's folder of upstream's charts, as `<name>-<version>.tgz`."""
    return cache_folder() / "charts"


def pull_charts(charts: Iterable[Chart] = CHARTS) -> Path:
    """Fill that folder with every public chart."""
    public = [chart for chart in charts if chart.repository]
    with ThreadPoolExecutor(len(CHARTS)) as pool:
        missing = [chart for chart, file in zip(public, pool.map(_download, public), strict=True) if file is None]
    if missing:
        lines = "".join(f"\n  {chart.file_name} from {chart.repository}" for chart in missing)
        raise SandboxError(
            f"Could not pull these charts:{lines}\n"
            f"Check the network and run it again, or copy them into {pulled_charts()}."
        )
    return pulled_charts()


def is_real(chart: Chart, options: Options) -> bool:
    """Whether a sandbox would have this chart itself, and not a stand-in."""
    is_given = options.charts is not None and (options.charts / chart.file_name).exists()
    return is_given or (not options.offline and _download(chart) is not None)


def stock_charts(folder: Path, options: Options, wanted: Iterable[Chart] = CHARTS) -> None:
    """Put the `wanted` charts into `folder`, with all of the user's, and say where each came from."""
    folder.mkdir(exist_ok=True)
    given = {path.name: path for path in options.charts.glob("*.tgz")} if options.charts else {}
    for path in given.values():
        shutil.copyfile(path, folder / path.name)

    def stock(chart: Chart) -> str:
        if chart.file_name in given:
            return f"from {options.charts}"
        if not options.offline and (download := _download(chart)):
            shutil.copyfile(download, folder / chart.file_name)
            return "from upstream"
        package(chart, folder)
        return "as stand-ins"

    charts = list(wanted)
    with ThreadPoolExecutor(len(CHARTS)) as pool:
        _report(dict(zip(charts, pool.map(stock, charts), strict=True)))


def _report(origins: dict[Chart, str]) -> None:
    """One line for each origin. A version is named only where a chart's versions differ in origin."""

    def label(chart: Chart) -> str:
        mixed = any(other.name == chart.name and origins[other] != origins[chart] for other in origins)
        return f"{chart.name} {chart.version}" if mixed else chart.name

    for origin in sorted(set(origins.values())):
        labels = dict.fromkeys(label(chart) for chart in origins if origins[chart] == origin)
        say(f"Charts {origin}: {', '.join(labels)}")


def _download(chart: Chart) -> Path | None:
    repository, file = chart.repository, pulled_charts() / chart.file_name
    if repository is None or file.exists():
        return file if repository else None
    oci = repository.startswith("oci://")
    if not _reachable(f"https://{repository.split('/')[2]}/v2/" if oci else f"{repository}/index.yaml"):
        return None
    source = [f"{repository}/{chart.name}"] if oci else [chart.name, f"--repo={repository}"]
    command = [str(cluster_programs() / "helm"), "pull", *source, f"--version={chart.version}"]
    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent) as scratch:
        homes = {f"HELM_{kind}_HOME": f"{scratch}/helm" for kind in ("CACHE", "CONFIG", "DATA")}
        try:
            subprocess.run(command, cwd=scratch, env=os.environ | homes, capture_output=True, check=True, timeout=120)
        except subprocess.SubprocessError:
            say(f"Could not download {chart.name} {chart.version} from {repository}")
            return None
        return next(Path(scratch).glob("*.tgz")).replace(file)  # Only a whole file gets its name.
