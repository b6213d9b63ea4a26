"""Finding the index of a release's chart."""

import json
from functools import cache
from pathlib import Path

from gpu_platform.core.chart import version_numbers
from gpu_platform.core.steps import Release
from gpu_platform.plan.indexing.index import ImageSlot, Index, Shape
from gpu_platform.plan.parts import CHARTS, PARTS


def index_for(release: Release) -> Index | None:
    """The shipped index of its version, else that of the chart itself if that is a readable one on disk."""
    if found := shipped(release.chart, release.version):
        return found
    path = release.source.path
    return _read(path.absolute(), path.stat().st_mtime_ns) if path and path.exists() else None


@cache
def _read(path: Path, modified: int) -> Index | None:
    from gpu_platform.plan.indexing import reader

    try:
        return reader.index_of(reader.open_chart(path))
    except reader.UnreadableChartError:
        return None


@cache
def shipped(chart: str, version: str | None) -> Index | None:
    if version not in shipped_versions(chart):
        return None
    data = json.loads(shipped_file(chart, version).read_bytes())
    return Index(Shape.from_json(data["keys"]), {path: ImageSlot(**slot) for path, slot in data["images"].items()})


def shipped_versions(chart: str) -> list[str]:
    if chart not in CHARTS:
        return []
    any_version = shipped_file(chart, "*")
    return sorted(path.stem.removeprefix(f"{chart}-") for path in any_version.parent.glob(any_version.name))


def shipped_file(chart: str, version: str | None) -> Path:
    """Its place is in the folder of the chart's part."""
    part = next(part for part in PARTS if CHARTS[chart] in part.charts)
    return part.folder / "indexes" / f"{chart}-{version}.json"


def sibling(chart: str, version: str | None) -> Index | None:
    """The index of another patch of the same release, whose images have the same names."""
    line = version_numbers(version or "")[:2]
    patches = [known for known in shipped_versions(chart) if version_numbers(known)[:2] == line]
    return shipped(chart, patches[0]) if patches else None
