"""Turning a chart, its settings and our values into a release."""

from collections.abc import Iterable, Iterator
from typing import Any

from gpu_platform.core.chart import Chart
from gpu_platform.core.fields import seconds
from gpu_platform.core.findings import Finding, warning
from gpu_platform.core.leaves import Secret
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.core.steps import Release, Source
from gpu_platform.core.values import Values


def release(
    chart: Chart,
    values: Values,
    own: ReleaseSettings,
    *,
    after: tuple[str, ...],
    login: tuple[str, Secret] | None = None,
    protect: bool = False,
) -> Release:
    """The release of `chart` from its vendor. The plan then points it at the stack's own sources, if there are any."""
    repository, _, name = (own.chart or f"{chart.repository}/{chart.name}").rpartition("/")
    return Release(
        chart.step,
        section=chart.section,
        chart=chart.name,
        version=chart.spelling_of(own.version) if own.version else chart.version,
        source=remote_source(repository, name, *(login or ())),
        name=own.release_name or chart.release,
        namespace=own.namespace or chart.namespace,
        wanted=values,
        hold_back=own.hold_back,
        raw=own.values,
        unchecked=own.unchecked,
        timeout=seconds(own.timeout),
        after=after,
        protect=protect,
    )


def remote_source(
    repository: str, name: str, username: Any = None, password: Any = None, ca_file: str | None = None
) -> Source:
    if repository.startswith("oci://"):
        return Source(f"{repository}/{name}", None, username, password, ca_file)
    return Source(name, repository, username, password, ca_file)


def unused_when_existing(section: str, own: ReleaseSettings, fields: Iterable[str]) -> Iterator[Finding]:
    """Warnings for those of `fields` that are set, in a section that installs nothing."""
    for name in sorted(own.model_fields_set.intersection(fields)):
        key = f"{section}.{own.key_of(name)}"
        yield warning("setting-unused", key, "this has no effect on an existing install.", "Remove it.")
