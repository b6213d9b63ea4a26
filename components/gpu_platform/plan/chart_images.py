"""How each chart names its images and pull Secrets. The index says where they are; this says what it cannot."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_platform.core import charts
from gpu_platform.core.leaves import printable
from gpu_platform.core.registry import moved
from gpu_platform.core.validation import Location, key_path
from gpu_platform.core.values import Values, dig
from gpu_platform.plan.indexing.index import ImageSlot, Index

Fields = Mapping[str, Any]


def _joined(fields: Fields, _: Fields) -> str:
    return "/".join(str(fields[key]) for key in ("registry", "repository", "image") if fields.get(key))


def _nginx_name(fields: Fields, values: Fields) -> str:
    host = dig(values, "global.image.registry") or "registry.k8s.io"
    return str(fields.get("repository") or _joined({"registry": host, **fields}, values))


def _prometheus_name(fields: Fields, values: Fields) -> str:
    return _joined({**fields, "registry": dig(values, "global.imageRegistry") or fields.get("registry")}, values)


@dataclass(frozen=True)
class Conventions:
    pull_secrets: str | None = None
    """The key that takes a list of `{name}`."""
    registry_key: str | None = None
    """The one key that moves every image. Without one, each image is moved by its own key."""
    name: Callable[[Fields, Fields], str] = _joined
    """An image's name, from its own fields and all of the values."""
    implied: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Defaults that only the templates know, by the image's path, or `*` for all."""
    surprises: tuple[str, ...] = ()
    """Keys that make the templates choose an image that we cannot name."""
    has_images: bool = True


_V_TAG = {"tag": "v{app}"}
CONVENTIONS = {
    charts.GPU_OPERATOR.name: Conventions("node-feature-discovery.imagePullSecrets"),
    charts.DRA_DRIVER.name: Conventions("imagePullSecrets", implied={"image": _V_TAG}),
    charts.MOKKA.name: Conventions(surprises=("nri.image",)),
    charts.TRAEFIK.name: Conventions(
        "deployment.imagePullSecrets",
        "image.registry",
        implied={"image": {"registry": "docker.io", "repository": "traefik"}},
        surprises=("hub.token", "hub.enabled", "hub.hardened"),
    ),
    charts.INGRESS_NGINX.name: Conventions(
        "imagePullSecrets", "global.image.registry", _nginx_name, surprises=("controller.image.chroot",)
    ),
    charts.CERT_MANAGER.name: Conventions(
        "global.imagePullSecrets",
        implied={"*": {"repository": "quay.io/jetstack/{name}"}},
        surprises=("imageRegistry", "imageNamespace"),
    ),
    charts.PROMETHEUS_CRDS.name: Conventions(has_images=False),
    charts.PROMETHEUS_STACK.name: Conventions(
        "global.imagePullSecrets",
        "global.imageRegistry",
        _prometheus_name,
        implied={"kube-state-metrics.image": _V_TAG, "prometheus-node-exporter.image": _V_TAG},
        surprises=("crds.upgradeJob.enabled",),
    ),
    charts.GREENTHREAD.name: Conventions("global.imagePullSecrets"),
}


def conventions(chart: str) -> Conventions:
    return CONVENTIONS.get(chart, Conventions())


def is_public(chart: str) -> bool:
    """Whether we have seen the chart's templates, and so know all the ways in which it names an image."""
    return chart in CONVENTIONS and chart != charts.GREENTHREAD.name


@dataclass(frozen=True)
class Image:
    name: str
    tag: str
    digest: str | None = None


def move_images(values: Values, chart: str, index: Index | None, registry: str) -> None:
    """Point every image at `registry`, also those that are off, so that turning one on needs nothing more."""
    if key := conventions(chart).registry_key:
        values.set(key, registry, by="images.registry")
        return
    for path, slot in index.images.items() if index else ():
        fields = _defaults(chart, path, slot)
        key = "registry" if fields.get("registry") else "repository"
        if fields.get(key) and dig(values.tree, f"{path}.{key}") is None:
            values.set(f"{path}.{key}", moved(fields[key], registry))


def add_pull_secrets(values: Values, chart: str, index: Index | None, names: list[Any]) -> None:
    by = "images.pullSecrets"
    if key := conventions(chart).pull_secrets:
        values.set(key, [*dig(values.tree, key, []), *({"name": name} for name in names)], by=by)
    if chart == charts.GPU_OPERATOR.name:  # Each operand has its own list, of bare names.
        for section in _OPERANDS if index is None else index.keys.names:
            if index is None or (section in index.images and "imagePullSecrets" in index.keys.keys[section].keys):
                values.set(f"{section}.imagePullSecrets", names, by=by)


_OPERANDS = ("operator", "validator", "driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager")


def images_in_use(chart: str, index: Index, values: Fields) -> dict[str, Image]:
    """By path, the images of what these values leave enabled. An opaque leaf shows as a word in brackets."""
    values, images = printable(values), {}
    for path, slot in index.images.items():
        if not all(dig(values, switch, default) for switch, default in slot.switches.items()):
            continue
        given = dig(values, path)
        defaults = _defaults(chart, path, slot)
        own = {key: value for key, value in given.items() if _is_scalar(value)} if isinstance(given, dict) else {}
        fields = defaults | own
        tag = str(fields.get("tag") or fields.get("version") or defaults.get("tag") or slot.app_version)
        digest = tag if tag.startswith("sha256:") else fields.get("digest") or fields.get("sha")
        images[path] = Image(
            conventions(chart).name(fields, values),
            "" if tag == digest else tag + ("-distroless" if fields.get("distroless") else ""),
            f"sha256:{str(digest).removeprefix('sha256:')}" if digest else None,
        )
    return images


def stray_images(index: Index | None, raw: Fields) -> Iterator[tuple[str, str]]:
    """The key and text of each image that raw values name outside the chart's own image keys, as in a sidecar."""
    slots = index.images if index else {}
    for location, text in _image_texts(printable(raw), ()):
        if not any(".".join(map(str, place)) in slots for place in (location, location[:-1])):
            yield key_path(location), text


def _image_texts(tree: Any, location: Location) -> Iterator[tuple[Location, str]]:
    is_named_so = bool(location) and str(location[-1]).lower().endswith("image")
    if isinstance(tree, str):
        # Some charts take whole containers as a block of YAML.
        found = [tree] if is_named_so else re.findall(r"^[\s-]*image:\s*[\"']?([^\s\"']+)", tree, re.MULTILINE)
        yield from ((location, text) for text in found if text)
    elif isinstance(tree, dict) and is_named_so and (name := _joined(tree, {})):
        yield location, name
    elif isinstance(tree, dict | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _image_texts(child, (*location, key if isinstance(tree, list) else str(key)))


def _defaults(chart: str, path: str, slot: ImageSlot) -> dict[str, Any]:
    implied = conventions(chart).implied
    facts = {"app": slot.app_version, "name": slot.defaults.get("name")}
    fields = {key: text.format_map(facts) for key, text in implied.get(path, implied.get("*", {})).items()}
    return fields | {key: value for key, value in slot.defaults.items() if value != ""}


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)
