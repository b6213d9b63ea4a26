"""Turning a chart, its settings and our values into a release, and checking the result."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from gpu_platform.core import hold_back
from gpu_platform.core.charts import Chart, version_numbers
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, error, errors, warning
from gpu_platform.core.leaves import Generated, Secret, is_opaque, printable
from gpu_platform.core.registry import secret_names
from gpu_platform.core.settings import ChartSources, ImageSettings, ReleaseSettings
from gpu_platform.core.steps import Release, Source
from gpu_platform.core.validation import independent_of, key_path
from gpu_platform.core.values import Values, dig
from gpu_platform.plan import chart_images
from gpu_platform.plan.indexing.index import index_for, sibling
from gpu_platform.plan.raw_values import check_values
from gpu_platform.plan.settings import PlatformSettings
from gpu_platform.plan.source_checks import check_images


def release(
    id: str,
    chart: Chart,
    values: Values,
    settings: PlatformSettings,
    section: str,
    *,
    after: tuple[str, ...],
    login: tuple[str, Secret] | None = None,
    protect: bool = False,
) -> Release:
    """The release of `chart` that the settings under the key `section` describe."""
    own: ReleaseSettings = settings.section(section)
    repository, _, name = (own.chart or f"{chart.repository}/{chart.name}").rpartition("/")
    version = chart.spelling_of(own.version) if own.version else chart.version
    source = _source(settings.charts, repository, name, version, login)
    after += _use_own_registry(id, chart.name, version, source, values, settings.images)
    values, held_back = hold_back.split(values, own.hold_back)
    return Release(
        id,
        section=section,
        chart=chart.name,
        version=version,
        source=source,
        name=own.release_name or chart.release,
        namespace=own.namespace or chart.namespace,
        ours=values,
        held_back=held_back,
        raw=own.values,
        timeout=seconds(own.timeout),
        after=after,
        protect=protect,
    )


def _source(
    sources: ChartSources, repository: str, name: str, version: str | None, login: tuple[Any, Any] | None
) -> Source:
    if sources.directory:
        return Source(_in_directory(Path(sources.directory), name, version))
    if sources.mirror:  # A vendor's login is never sent to a mirror.
        repository, login = sources.mirror, (sources.username, sources.password)
    username, password = login or (None, None)
    if repository.startswith("oci://"):
        return Source(f"{repository}/{name}", None, username, password, sources.ca_file)
    return Source(name, repository, username, password, sources.ca_file)


def _use_own_registry(
    id: str, chart: str, version: str | None, source: Source, values: Values, images: ImageSettings
) -> tuple[str, ...]:
    """Add what `images` says to the values. Returns the steps that the release must then wait for."""
    names = secret_names(images, id)
    if not (images.registry or names):
        return ()
    index = index_for(chart, version, source.chart) or sibling(chart, version)
    if images.registry:
        chart_images.move_images(values, chart, index, images.registry)
    if not (names and chart_images.conventions(chart).pull_secrets):
        return ()
    chart_images.add_pull_secrets(values, chart, index, names)
    return tuple(name.step for name in names if isinstance(name, Generated))


def check(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    if settings.charts.directory and not Path(release.source.chart).exists():
        yield error(
            "chart-missing",
            "charts.directory",
            f"{release.source.chart} does not exist.",
            f"Run `gpu-platform mirror --vendor` to download it, or change `{release.section}.version`.",
            f"{release.section}.version",
        )
    yield from hold_back.check(release, settings)
    raw = [*check_values(release, settings.section(release.section).unchecked)]
    yield from raw
    yield from check_images(release, settings)
    yield from independent_of(errors(raw), _contradictions(release))


def name_clashes(releases: Iterable[Release]) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for each in releases:
        name = f"{each.namespace}/{each.name}"
        if (owner := owners.setdefault(name, each.section)) != each.section:
            key, cause = f"{each.section}.releaseName", f"`{owner}` is the release {name} too."
            yield error("setting-conflict", key, cause, "Give each its own name.", f"{owner}.releaseName")


def _contradictions(release: Release) -> Iterator[Finding]:
    for pin in release.ours.contradicted_by(release.raw):
        ours = dig(release.ours.tree, pin.path)
        wanted = yaml.safe_dump(printable(ours), default_flow_style=True, width=999).splitlines()[0]
        yield error(
            "values-clash",
            key_path([*release.section.split("."), "values", *pin.path]),
            f"this contradicts `{pin.setting}`, which {'sets it' if is_opaque(ours) else f'needs {wanted} here'}.",
            f"Remove it from `{release.section}.values`, and say what you want with `{pin.setting}`.",
            pin.setting,
        )


def unused_when_existing(section: str, own: ReleaseSettings, fields: Iterable[str]) -> Iterator[Finding]:
    """Warnings for those of `fields` that are set, in a section that installs nothing."""
    for name in sorted(own.model_fields_set.intersection(fields)):
        key = f"{section}.{own.key_of(name)}"
        yield warning("setting-unused", key, "this has no effect on an existing install.", "Remove it.")


def _in_directory(directory: Path, name: str, version: str | None) -> str:
    """The chart's path. It stays relative if the folder is, so that state does not depend on the checkout's place."""
    archives = {path.stem.removeprefix(f"{name}-"): path for path in directory.glob(f"{name}-*.tgz")}
    archives = {found.lstrip("v"): path for found, path in archives.items() if found.lstrip("v")[:1].isdigit()}
    wanted = version.lstrip("v") if version else max(archives, key=version_numbers, default=None)
    if wanted in archives:
        path = archives[wanted]
    elif (unpacked := _unpacked_version(directory / name)) and wanted in (None, unpacked):
        path = directory / name
    else:
        path = directory / f"{name}-{version or 'VERSION'}.tgz"
    return str(path) if path.is_absolute() else f"./{path}"


def _unpacked_version(folder: Path) -> str | None:
    try:
        return str(dig(yaml.safe_load((folder / "Chart.yaml").read_bytes()), "version")).lstrip("v")
    except (OSError, yaml.YAMLError):
        return None
