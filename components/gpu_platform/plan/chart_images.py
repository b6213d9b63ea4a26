"""Finding and moving the images in a chart's values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gpu_platform.core.chart import Fields, Images, joined_name
from gpu_platform.core.leaves import printable
from gpu_platform.core.registry import moved
from gpu_platform.core.values import Location, Values, dig, key_path, within
from gpu_platform.plan.indexing.index import ImageSlot, Index


@dataclass(frozen=True)
class Image:
    name: str
    tag: str
    digest: str | None = None


def move_images(values: Values, own: Images, index: Index | None, registry: str) -> None:
    """Point every image at `registry`, also those that are off, so that turning one on needs nothing more."""
    if key := own.registry_key:
        values.set(key, registry, by="images.registry")
        return
    for path, slot in index.images.items() if index else ():
        fields = _defaults(own, path, slot)
        key = "registry" if fields.get("registry") else "repository"
        if fields.get(key) and dig(values.tree, f"{path}.{key}") is None:
            values.set(f"{path}.{key}", moved(fields[key], registry))


def add_pull_secrets(values: Values, own: Images, index: Index | None, names: list[Any]) -> None:
    by = "images.pullSecrets"
    if key := own.pull_secrets:
        entries = names if own.bare_names else [{"name": name} for name in names]
        values.set(key, [*dig(values.tree, key, []), *entries], by=by)
    operands = list(own.operands)
    if operands and index:
        sections = index.keys.keys
        operands = [name for name in sections if name in index.images and "imagePullSecrets" in sections[name].keys]
    for section in operands:
        values.set(f"{section}.imagePullSecrets", names, by=by)


def images_in_use(own: Images, index: Index, values: Fields) -> dict[str, Image]:
    """By path, the images of what these values leave enabled. An opaque leaf shows as a word in brackets."""
    values, images = printable(values), {}
    for path, slot in index.images.items():
        own_switch = {switch: False for section, switch in own.switches.items() if within(path, section)}
        if not all(dig(values, switch, default) for switch, default in {**slot.switches, **own_switch}.items()):
            continue
        given = dig(values, path)
        defaults = _defaults(own, path, slot)
        entries = given.items() if isinstance(given, dict) else ()
        fields = defaults | {key: value for key, value in entries if not isinstance(value, dict | list)}
        tag = str(fields.get("tag") or fields.get("version") or defaults.get("tag") or slot.app_version)
        digest = tag if tag.startswith("sha256:") else fields.get("digest") or fields.get("sha")
        images[path] = Image(
            own.name(fields, values),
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
    elif isinstance(tree, dict) and is_named_so and (name := joined_name(tree, {})):
        yield location, name
    elif isinstance(tree, dict | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _image_texts(child, (*location, key if isinstance(tree, list) else str(key)))


def _defaults(own: Images, path: str, slot: ImageSlot) -> dict[str, Any]:
    implied = own.implied.get(path, own.implied.get("*", {}))
    facts = {"app": slot.app_version, "name": slot.defaults.get("name")}
    fields = {key: text.format_map(facts) for key, text in implied.items()}
    return fields | {key: value for key, value in slot.defaults.items() if value != ""}
