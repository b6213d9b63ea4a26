"""Checks that are no one part's: of `charts` and `images`, and of what can be wrong with any release."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from gpu_platform.core.fields import Model
from gpu_platform.core.findings import Finding, conflict, error, errors, warning
from gpu_platform.core.registry import is_host, secret_names
from gpu_platform.core.settings import ChartSources
from gpu_platform.core.steps import Release, is_held_back
from gpu_platform.core.validation import independent_of, required
from gpu_platform.core.values import flatten, key_path
from gpu_platform.plan import chart_images
from gpu_platform.plan.clashes import Replan, clashes
from gpu_platform.plan.indexing.lookup import index_for
from gpu_platform.plan.parts import chart_named
from gpu_platform.plan.raw_values import check_values
from gpu_platform.plan.settings import PlatformSettings


def check_sources(settings: PlatformSettings, folder: Path) -> Iterator[Finding]:
    yield from _logins(settings)
    yield from _charts(settings.charts, folder)
    if (registry := settings.images.registry) and not is_host(registry.partition("/")[0]):
        cause = f"its host has no dot or port, so nodes will read it as docker.io/{registry}."
        yield warning("registry-without-host", "images.registry", cause, "Write the host's full name, or its port.")


def _logins(settings: PlatformSettings) -> Iterator[Finding]:
    for section, source in (("charts", "mirror"), ("images", "registry")):
        own = getattr(settings, section)
        has_user, has_password = own.username is not None, own.password is not None
        if has_user and not has_password:
            yield required(f"{section}.password", f"It goes with `{section}.username`.", secret=True)
        if has_password and not has_user:
            yield required(f"{section}.username", f"It goes with `{section}.password`.")
        if (has_user or has_password) and not getattr(own, source):
            yield required(f"{section}.{source}", "It says where the login is for.")


def _charts(charts: ChartSources, folder: Path) -> Iterator[Finding]:
    if charts.mirror and charts.directory:
        cause = "charts come from one place, and `charts.directory` is set too."
        yield conflict("charts.mirror", cause, "Keep one.", "charts.directory")
    if not charts.ca_file:
        return
    if not charts.mirror:
        yield required("charts.mirror", "It names the server that `charts.caFile` is for.")
    elif not (folder / charts.ca_file).is_file():
        yield error("setting-invalid", "charts.caFile", "no such file.", "Give its path, relative to Pulumi.yaml.")
    elif charts.mirror.startswith("oci://") and charts.username is None:
        cause = "Pulumi gives an OCI registry the CA only along with a login."
        fix = "Set `charts.username` and `charts.password`, or add the CA to the machine's trust store instead."
        yield conflict("charts.caFile", cause, fix, "charts.username")


def check_releases(releases: Collection[Release], settings: PlatformSettings, replan: Replan) -> Iterator[Finding]:
    for release in releases:
        if release.source.path and not release.source.path.exists():
            version = f"{release.section}.version"
            fix = f"Run `gpu-platform mirror --vendor` to download it, or change `{version}`."
            yield error("chart-missing", "charts.directory", f"{release.source.chart} does not exist.", fix, version)
        yield from _held_back(release, settings)
        raw = [*check_values(release)]
        yield from raw
        yield from _images(release, settings)
        yield from independent_of(errors(raw), clashes(release, settings, replan))
    yield from _name_clashes(releases)


def _name_clashes(releases: Iterable[Release]) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for each in releases:
        name = f"{each.namespace}/{each.name}"
        if (owner := owners.setdefault(name, each.section)) != each.section:
            key, cause = f"{each.section}.releaseName", f"`{owner}` is the release {name} too."
            yield conflict(key, cause, "Give each its own name.", f"{owner}.releaseName")


def _held_back(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    """Entries that hold nothing back, and settings that an entry robs of their effect."""
    key = f"{release.section}.holdBack"
    for entry in release.hold_back:
        if not any(is_held_back(path, [entry]) for path, _ in flatten(release.held_back.tree)):
            yield warning("setting-unused", key, f"these settings give `{entry}` no value.", "Remove that line.")
    for pin in release.held_back.missing_from(release.values):
        if _is_given(settings, pin.setting):
            cause = f"it does not reach `{key_path(pin.path)}`, which is held back."
            yield warning("setting-held-back", pin.setting, cause, f"To apply it, remove that line from `{key}`.", key)


def _is_given(model: Any, key: str) -> bool:
    for part in key.split("."):
        given = model.model_fields_set if isinstance(model, Model) else ()
        name = next((name for name in given if model.key_of(name) == part), None)
        if name is None:
            return False
        model = getattr(model, name)
    return not isinstance(model, Model)


def _images(release: Release, settings: PlatformSettings) -> Iterator[Finding]:
    own, key = chart_named(release.chart).images, f"{release.section}.values"
    if not own:
        return
    if secret_names(settings.images, release.id) and not own.pull_secrets:
        cause = f"we know of no value by which {release.chart} takes pull Secrets, so its pods get none."
        fix = "Give the nodes the registry's login, or add a pull Secret to the release's service account."
        yield warning("pull-secrets-unused", key, cause, fix)
    if not (registry := settings.images.registry):
        return
    index = index_for(release)
    if not own.documented:
        cause = f"{release.chart}'s images are not documented in full, so `images.registry` may not reach them."
        yield warning("image-not-moved", key, cause, "Set them here as the vendor says, then waive this code.")
    elif index is None and not own.registry_key:
        cause = f"there is no index of {release.chart} {release.version}, so `images.registry` may miss images."
        yield warning("image-not-moved", key, cause, "Put the chart in `charts.directory`, or use a checked version.")
    in_use = chart_images.images_in_use(own, index, release.values) if index else {}
    named = [*((path, image.name) for path, image in in_use.items()), *chart_images.stray_images(index, release.raw)]
    for path, name in named:
        if not name.startswith((f"{registry}/", "[")):
            typed = (pin.setting for pin in release.wanted.pins if pin.path == (*path.split("."), "repository"))
            subject = next(typed, f"{key}.{path}")
            cause = "this image is named outright, so `images.registry` does not move it."
            yield warning("image-not-moved", subject, cause, f"Point it under {registry}, or remove it.")
