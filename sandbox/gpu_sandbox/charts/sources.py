"""Finds each chart: in the user's folder, else upstream, else as a stand-in."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from gpu_sandbox.charts.catalog import CHARTS, Chart
from gpu_sandbox.charts.standin import package
from gpu_sandbox.options import Options
from gpu_sandbox.tools.cache import cached, is_cached, reachable, say
from gpu_sandbox.tools.conda import cluster_programs

_reachable = cache(reachable)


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
    repository, entry = chart.repository, f"charts/{chart.name}-{chart.version}"
    if repository is None:
        return None
    oci = repository.startswith("oci://")
    probe = f"https://{repository.split('/')[2]}/v2/" if oci else f"{repository}/index.yaml"

    def pull(folder: Path) -> None:
        source = [f"{repository}/{chart.name}"] if oci else [chart.name, f"--repo={repository}"]
        command = [str(cluster_programs() / "helm"), "pull", *source, f"--version={chart.version}"]
        homes = {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        subprocess.run(command, cwd=folder, env=os.environ | homes, capture_output=True, check=True, timeout=120)
        shutil.rmtree(folder / "helm", ignore_errors=True)

    if not (is_cached(entry) or _reachable(probe)):
        return None
    try:
        return next(cached(entry, pull).glob("*.tgz"))
    except subprocess.SubprocessError:
        say(f"Could not download {chart.name} {chart.version} from {repository}")
        return None
