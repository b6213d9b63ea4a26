"""Mistakes in `charts` and `images`, and images that `images.registry` does not reach."""

from collections.abc import Iterator
from pathlib import Path

from gpu_platform.core.charts import version_numbers
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.registry import is_host, secret_names
from gpu_platform.core.settings import ChartSources
from gpu_platform.core.steps import Release
from gpu_platform.core.validation import required
from gpu_platform.plan import chart_images
from gpu_platform.plan.indexing.index import index_for
from gpu_platform.plan.settings import PlatformSettings


def check_sources(settings: PlatformSettings) -> Iterator[Finding]:
    yield from _logins(settings)
    yield from _charts(settings.charts)
    if (registry := settings.images.registry) and not is_host(registry.partition("/")[0]):
        cause = f"its host has no dot or port, so nodes will read it as docker.io/{registry}."
        yield warning("registry-without-host", "images.registry", cause, "Write the host's full name, or its port.")


def _logins(settings: PlatformSettings) -> Iterator[Finding]:
    for section, source in (("charts", "mirror"), ("images", "registry")):
        own = settings.section(section)
        has_user, has_password = own.username is not None, own.password is not None
        if has_user and not has_password:
            yield required(f"{section}.password", f"It goes with `{section}.username`.", secret=True)
        if has_password and not has_user:
            yield required(f"{section}.username", f"It goes with `{section}.password`.")
        if (has_user or has_password) and not getattr(own, source):
            yield required(f"{section}.{source}", "It says where the login is for.")


def _charts(charts: ChartSources) -> Iterator[Finding]:
    if charts.mirror and charts.directory:
        cause = "charts come from one place, and `charts.directory` is set too."
        yield error("setting-conflict", "charts.mirror", cause, "Keep one.", "charts.directory")
    if not charts.ca_file:
        return
    if not charts.mirror:
        yield required("charts.mirror", "It names the server that `charts.caFile` is for.")
    elif not Path(charts.ca_file).is_file():
        yield error("setting-invalid", "charts.caFile", "no such file.", "Give its path, relative to Pulumi.yaml.")
    elif charts.mirror.startswith("oci://") and charts.username is None:
        cause = "Pulumi gives an OCI registry the CA only along with a login."
        fix = "Set `charts.username` and `charts.password`, or add the CA to the machine's trust store instead."
        yield error("setting-conflict", "charts.caFile", cause, fix, "charts.username")


def _pull_secrets(release: Release, key: str) -> Iterator[Finding]:
    fix = "Give the nodes the registry's login, or add a pull Secret to the release's service account."
    if not chart_images.conventions(release.chart).pull_secrets:
        cause = f"we know of no value by which {release.chart} takes pull Secrets, so its pods get none."
        yield warning("pull-secrets-unused", key, cause, fix)
    if release.id == "operator" and version_numbers(release.version or "") < (25,):
        cause = f"in {release.version} the Job that prunes node labels on uninstall takes no pull Secret."
        yield warning("pull-secrets-unused", "operator.version", cause, "Upgrade the operator, or log the nodes in.")


def check_images(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    conventions, key = chart_images.conventions(release.chart), f"{release.section}.values"
    if not conventions.has_images:
        return
    if secret_names(settings.images, release.id):
        yield from _pull_secrets(release, key)
    if not (registry := settings.images.registry):
        return
    index = index_for(release.chart, release.version, release.source.chart)
    if not chart_images.is_public(release.chart):
        cause = f"{release.chart}'s images are not documented in full, so `images.registry` may not reach them."
        yield warning("image-not-moved", key, cause, "Set them here as the vendor says, then waive this code.")
    elif index is None and not conventions.registry_key:
        cause = f"there is no index of {release.chart} {release.version}, so `images.registry` may miss images."
        yield warning("image-not-moved", key, cause, "Put the chart in `charts.directory`, or use a checked version.")
    in_use = chart_images.images_in_use(release.chart, index, release.values) if index else {}
    named = [*((path, image.name) for path, image in in_use.items()), *chart_images.stray_images(index, release.raw)]
    for path, name in named:
        if not name.startswith((f"{registry}/", "[")):
            is_typed = (release.id, path) == ("operator", "driver") and settings.driver.repository is not None
            subject = "driver.repository" if is_typed else f"{key}.{path}"
            cause = "this image is named outright, so `images.registry` does not move it."
            yield warning("image-not-moved", subject, cause, f"Point it under {registry}, or remove it.")
