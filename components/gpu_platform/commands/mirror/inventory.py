"""Every chart and image that a stack uses: where it is published, and where the stack looks for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

from gpu_platform.charts.fabric.part import nccl_image
from gpu_platform.charts.gpu_operator.driver_support import os_tag
from gpu_platform.charts.gpu_operator.impact.drivers import driver_specs
from gpu_platform.charts.gpu_operator.versions import OperatorVersion
from gpu_platform.core.chart import Fields, Images
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.registry import moved
from gpu_platform.core.settings import ChartSources, ImageSettings
from gpu_platform.core.steps import Release
from gpu_platform.core.values import dig, merge
from gpu_platform.gates.verify.workload import DEVICE_LIST, VECTOR_ADD
from gpu_platform.plan import chart_images
from gpu_platform.plan.chart_images import Image
from gpu_platform.plan.indexing.index import Index
from gpu_platform.plan.indexing.lookup import index_for
from gpu_platform.plan.parts import GPU_RELEASES, chart_named
from gpu_platform.plan.planner import Plan, unchecked_plan
from gpu_platform.plan.settings import PlatformSettings

_missing = partial(error, "mirror-incomplete")


@dataclass(frozen=True, order=True)
class Copy:
    source: str
    target: str | None
    """None if the stack uses the source itself."""


class Nodes(NamedTuple):
    """What the driver's tag depends on."""

    systems: Sequence[str] = ()
    kernels: Sequence[str] = ()
    architectures: Sequence[str] = ("amd64",)


class Inventory(NamedTuple):
    charts: list[Copy]
    images: list[Copy]
    missing: list[Finding]
    """Why the list may be incomplete."""


def release_pairs(plan: Plan) -> list[tuple[Release, Release]]:
    """Each release as it would be with the internet at hand, and as it is."""
    return list(zip(unchecked_plan(_online(plan), plan.only).releases.values(), plan.releases.values(), strict=True))


def _online(plan: Plan) -> PlatformSettings:
    return plan.settings.model_copy(update={"charts": ChartSources(), "images": ImageSettings()})


def inventory(plan: Plan, nodes: Nodes, *, nccl: bool = False) -> Inventory:
    """`nccl` adds the image of `verify --nccl`, which a stack with a fabric has anyway."""
    settings, registry = plan.settings, plan.settings.images.registry
    found: list[Copy | Finding] = []
    charts = []
    for published, actual in release_pairs(plan):
        source, target = _chart(published), _chart(actual)
        charts.append(Copy(source, None if target == source else target))
        found += _images(published, actual, registry, nodes)
    test_image = DEVICE_LIST if settings.driver.mode == "mock" else VECTOR_ADD
    if plan.releases.keys() & GPU_RELEASES:
        found.append(Copy(test_image, registry and moved(test_image, registry)))
    named = [
        name for part in plan.parts for name in zip(part.images(_online(plan)), part.images(settings), strict=True)
    ]
    for source_name, target_name in [*named, *([(nccl_image(_online(plan)), nccl_image(settings))] if nccl else [])]:
        found += _of_a_part(source_name, target_name, registry, nodes)
    images = sorted({entry for entry in found if isinstance(entry, Copy)})
    return Inventory(charts, images, [entry for entry in dict.fromkeys(found) if isinstance(entry, Finding)])


def _of_a_part(source: str, target: str, registry: str | None, nodes: Nodes) -> Iterator[Copy | Finding]:
    """An image that a part names outside its charts, as it is published and as the stack pulls it."""
    if registry and source.startswith(f"{registry}/"):
        return
    if target != moved(source, registry):
        cause = "this image is named outright, and not under `images.registry`."
        yield _missing(source, cause, "Copy it yourself, and point its setting at the copy.")
    elif "{os}" not in source:
        yield Copy(source, registry and target)
    elif not nodes.systems:
        yield _needs_os(source.partition(":")[0], source.partition(":")[0])
    else:
        for system, arch in product(nodes.systems, nodes.architectures):
            name = source.replace("{os}", system).replace("{arch}", arch)
            yield Copy(name, registry and moved(name, registry))


def _needs_os(key: str, image: str) -> Finding:
    cause = f"{image} has a tag for each OS, and the nodes' OS is not known offline."
    return _missing(key, cause, "Name each with --os, like `--os ubuntu22.04`.")


def _chart(release: Release) -> str:
    is_remote = "://" in release.source.reference
    return release.source.reference + (f":{release.version}" if is_remote and release.version else "")


def _images(published: Release, actual: Release, registry: str | None, nodes: Nodes) -> Iterator[Copy | Finding]:
    chart, section = actual.chart, actual.section
    if not (own := chart_named(chart).images):
        return
    index = index_for(actual)
    if not own.documented:
        yield _missing(section, f"{chart}'s images are not documented in full.", "Ask the vendor for its list.")
    elif index is None:
        cause = f"there is no index of {chart} {actual.version}, so its images are not listed."
        yield _missing(f"{section}.version", cause, "Set `charts.directory`, and run this with --vendor.")
    yield from _unplaced(actual, own, registry)
    if index is None:
        return
    for pair in zip(_for_each_driver(published), _for_each_driver(actual), strict=True):
        yield from _listed(own, index, actual, *pair, registry, nodes)


def _for_each_driver(release: Release) -> list[Fields]:
    """Its values, with each pool's driver in turn as the cluster's."""
    specs = driver_specs(release.values).values()
    own = (
        {key: spec[key] for key in ("repository", "image", "version", "usePrecompiled") if "{{" not in str(spec[key])}
        for spec in specs
    )
    return [merge(release.values, {"driver": driver}) for driver in own] or [release.values]


def _listed(
    own: Images, index: Index, release: Release, published: Fields, actual: Fields, registry: str | None, nodes: Nodes
) -> Iterator[Copy | Finding]:
    targets = chart_images.images_in_use(own, index, actual)
    for path, image in chart_images.images_in_use(own, index, published).items():
        key, target = f"{release.section}.values.{path}", targets[path].name
        if registry and image.name.startswith(f"{registry}/"):
            continue  # The user's own, and in place already.
        if "[" in f"{image.name}{image.tag}" or target != moved(image.name, registry):
            cause = "this image is a secret, or is named outright and not under `images.registry`."
            yield _missing(key, cause, "Copy it yourself and point the value at the copy, or remove the value.")
        elif path in own.built_per_os and not image.digest:
            precompiled = path == "driver" and dig(actual, "driver.usePrecompiled") is True
            yield from _per_os(image, path, registry, nodes, precompiled, OperatorVersion(release.version))
        else:
            yield _copy(image, registry)


def _unplaced(release: Release, own: Images, registry: str | None) -> Iterator[Finding]:
    key, fix = f"{release.section}.values", "Copy it yourself, and point the value at the copy."
    for path, name in chart_images.stray_images(index_for(release), release.raw):
        if not (registry and name.startswith(f"{registry}/")):
            yield _missing(f"{key}.{path}", "this image is not one of the chart's own, and is not listed.", fix)
    for path in own.untraceable:
        if dig(release.values, path):
            cause = "this changes an image in a way that we cannot follow."
            yield _missing(f"{key}.{path}", cause, "Find the image with `helm template`, and copy it yourself.")


def _per_os(
    image: Image, path: str, registry: str | None, nodes: Nodes, precompiled: bool, operator: OperatorVersion
) -> Iterator[Copy | Finding]:
    tags = {system: os_tag(system, operator) for system in nodes.systems}
    for system in (system for system, tag in tags.items() if tag is None):
        cause = f"operator {operator} pulls a tag with the OS's minor version, and `{system}` has none."
        yield _missing(path, cause, f"Give VERSION_ID from the nodes' /etc/os-release, like `--os {system}.6`.")
    if not nodes.systems:
        yield _needs_os(path, image.name)
    if precompiled and not nodes.kernels:
        cause = "a precompiled driver has a tag for each kernel."
        yield _missing("driver.precompiled", cause, "Name each with --kernel, as `uname -r` prints it.")
    for build in [f"{image.tag}-{kernel}" for kernel in nodes.kernels] if precompiled else [image.tag]:
        yield from (_copy(replace(image, tag=f"{build}-{tag}"), registry) for tag in tags.values() if tag)


def _copy(image: Image, registry: str | None) -> Copy:
    """skopeo refuses a tag beside a digest, so a pinned image is read by its digest and written under its tag."""
    by_digest = f"{image.name}@{image.digest}" if image.digest else None
    by_tag = f"{image.name}:{image.tag}" if image.tag else None
    return Copy(by_digest or by_tag or image.name, registry and moved(by_tag or by_digest or image.name, registry))
