"""Turning a chart, its settings and our values into a release, and checking the result."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from gpu_platform.config.fields import seconds
from gpu_platform.config.validation import key_path
from gpu_platform.findings import Finding, error, warning
from gpu_platform.helm import hold_back
from gpu_platform.helm.charts import Chart, version_numbers
from gpu_platform.helm.settings import ReleaseSettings
from gpu_platform.helm.values import Values, dig
from gpu_platform.leaves import Secret, printable
from gpu_platform.settings import PlatformSettings
from gpu_platform.steps import Release, Source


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
    if settings.charts.directory:
        source = Source(_in_directory(Path(settings.charts.directory), name, version))
    elif repository.startswith("oci://"):
        source = Source(f"{repository}/{name}", None, *login or ())
    else:
        source = Source(name, repository, *login or ())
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


def check(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    if settings.charts.directory and not Path(release.source.chart).exists():
        yield error(
            "chart-missing",
            "charts.directory",
            f"{release.source.chart} does not exist.",
            f"Put the chart there (`helm pull` names it so), or change `{release.section}.version`.",
            f"{release.section}.version",
        )
    yield from hold_back.check(release, settings)
    for pin in release.ours.contradicted_by(release.raw):
        wanted = yaml.safe_dump(printable(dig(release.ours.tree, pin.path)), default_flow_style=True, width=999)
        yield error(
            "values-clash",
            key_path([*release.section.split("."), "values", *pin.path]),
            f"this contradicts `{pin.setting}`, which needs {wanted.splitlines()[0]} here.",
            f"Remove it from `{release.section}.values`, and say what you want with `{pin.setting}`.",
            pin.setting,
        )


def unused_when_existing(section: str, own: ReleaseSettings, fields: Iterable[str]) -> Iterator[Finding]:
    """Warnings for those of `fields` that are set, in a section that installs nothing."""
    for name in sorted(own.model_fields_set.intersection(fields)):
        key = f"{section}.{type(own).model_fields[name].alias}"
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
