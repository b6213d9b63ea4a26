"""Where an export will lie, and where its charts come from."""

import re
from dataclasses import dataclass

from gpu_platform.core.steps import Release

NO_REPOSITORY = "https://git.invalid/run-export-with--repo"


@dataclass(frozen=True)
class Place:
    path: str
    """Of the export's folder in its Git repository."""
    repository: str
    """Its URL for Argo CD, and the name of its GitRepository for Flux."""
    namespace: str
    """Where the tool runs."""


def repository_of(release: Release) -> tuple[str, str]:
    """The URL of the chart's repository, and the chart's name there."""
    repository, _, name = release.source.reference.rpartition("/")
    return repository, name


def login_name(release: Release) -> str:
    """Of the Secret for a chart repository that needs a login or a CA. Empty if it needs neither."""
    if release.source.password is None and not release.source.ca_file:
        return ""
    host = repository_of(release)[0].partition("://")[2]
    return "charts-" + re.sub(r"[^a-z0-9]+", "-", host.lower())[:56].strip("-")
