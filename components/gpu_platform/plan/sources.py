"""Pointing releases at the stack's own sources of charts and images."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from gpu_platform.core.chart import version_numbers
from gpu_platform.core.leaves import Generated
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.registry import own_secret, secret_names
from gpu_platform.core.settings import ChartSources, CommonSettings, ImageSettings
from gpu_platform.core.steps import Manifest, Patch, Release, Source, Step
from gpu_platform.core.values import dig
from gpu_platform.plan import chart_images
from gpu_platform.plan.indexing.lookup import index_for, sibling
from gpu_platform.plan.parts import chart_named

_CONTENT = ("stringData", "data")


def with_own_sources(steps: Iterable[Step], settings: CommonSettings, folder: Path) -> Iterator[Step]:
    """The steps, with each release's pull Secret before it. Relative paths start from `folder`."""
    for step in steps:
        if isinstance(step, Release):
            moved = replace(step, source=_source(step, settings.charts, folder))
            yield from _with_own_images(moved, settings.images)
        else:
            yield step


def _source(release: Release, sources: ChartSources, folder: Path) -> Source:
    name = release.source.chart.rpartition("/")[2]
    if sources.directory:
        path = Path(sources.directory, _file_name(folder / sources.directory, name, release.version))
        # A relative path stays so, or state would depend on the checkout's place.
        return Source(str(path) if path.is_absolute() else f"./{path}", path=folder / path)
    if sources.mirror:  # A vendor's login is never sent to a mirror.
        return Source.remote(sources.mirror, name, sources.username, sources.password, sources.ca_file)
    return release.source


def _with_own_images(release: Release, images: ImageSettings) -> Iterator[Step]:
    own, names = chart_named(release.chart).images, secret_names(images, release.id)
    if not own or not (images.registry or names):
        yield release
        return
    values, after = release.wanted.copy(), release.after
    index = index_for(release) or sibling(release.chart, release.version)
    if images.registry:
        chart_images.move_images(values, own, index, images.registry)
    if names and own.pull_secrets:
        chart_images.add_pull_secrets(values, own, index, names)
        for made in (name for name in names if isinstance(name, Generated)):
            # The release waits for it, so it is there for the first and the last hook.
            namespaces = tuple(id for id in release.after if id.endswith("-namespace"))
            yield Manifest(made.step, own_secret(images, release.namespace), after=namespaces, first_only=_CONTENT)
            # A new password must not rename it: pods name it, the driver's too, and would all be replaced.
            login = Patch(f"{release.id}-login", own_secret(images, release.namespace, made), after=(made.step,))
            yield login
            after += (made.step, login.id)
    yield replace(release, wanted=values, after=after)


def _file_name(directory: Path, name: str, version: str | None) -> str:
    """Of the chart's archive or folder, or of the archive that is missing."""
    archives = {path.stem.removeprefix(f"{name}-"): path for path in directory.glob(f"{name}-*.tgz")}
    archives = {found.lstrip("v"): path for found, path in archives.items() if found.lstrip("v")[:1].isdigit()}
    wanted = version.lstrip("v") if version else max(archives, key=version_numbers, default=None)
    if wanted in archives:
        return archives[wanted].name
    with suppress(OSError, UnreadableError, yaml.YAMLError):
        unpacked = dig(Parser().yaml_document((directory / name / "Chart.yaml").read_bytes()), "version")
        if (found := str(unpacked).lstrip("v")) and wanted in (None, found):
            return name
    return f"{name}-{version or 'VERSION'}.tgz"
