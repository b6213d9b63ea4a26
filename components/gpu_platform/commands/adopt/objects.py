"""Settings for the live objects that come with a part's release."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gpu_platform.cluster.objects import Object, is_ready, name_of, namespace_of
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.adopt.install import OBJECTS, Choice, Install, gitops_manager, owner_of, title_of
from gpu_platform.core.findings import warning
from gpu_platform.core.leaves import without_unset
from gpu_platform.core.parts import Objects, Reading
from gpu_platform.core.secrets import mark_live, secrets_in
from gpu_platform.core.steps import Manifest
from gpu_platform.core.values import dig, flatten, unflatten

_COMPARED = ("spec", "metadata.name", "metadata.namespace")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def describe(draft: Draft, install: Install, choice: Choice, skip: Collection[str]) -> tuple[Draft, dict[str, Object]]:
    """The draft with each object that it can reproduce exactly, and those objects by step id."""
    adopted: dict[str, Object] = {}
    base = draft  # Each is tried alone, so that many objects do not take quadratic time.
    for objects, item in _candidates(install, choice, skip):
        id, key, section = _as_settings(base, objects, item)
        tried = base.set(key, section)
        is_same = all(dig(_body(tried, id), path) == dig(item, path) for path in _COMPARED)
        if id in adopted:
            choice.leave(title_of(item), f"{title_of(adopted[id])} has its place", "Choose between them with `--skip`.")
        elif not (is_same and tried.is_no_worse_than(base)):
            choice.leave(title_of(item), "no settings would give exactly this object")
        else:
            draft, adopted[id] = draft.set(key, section), item
            _note_risks(objects, item, choice)
    return draft, adopted


def _candidates(install: Install, choice: Choice, skip: Collection[str]) -> Iterator[tuple[Objects, Object]]:
    for objects in (each for each in OBJECTS if each.release in choice.releases):
        usable = []
        for item in install.cluster.objects(objects.kind):
            if why := "you skipped it" if title_of(item) in skip else _why_not(item):
                choice.leave(title_of(item), why)
            else:
                usable.append(item)
        if rank := objects.rank:
            usable.sort(key=lambda item: (not is_ready(item), rank(item.get("spec") or {})))
        yield from ((objects, item) for item in usable)


def _why_not(item: Object) -> str | None:
    if manager := gitops_manager(item):
        return f"{manager} manages it"
    if release := owner_of(item):
        return f"it belongs to the release {release}"
    if dig(item, "metadata.ownerReferences") or dig(item, ("metadata", "labels", "liquidcompute.io/project")):
        return "a controller made it"
    if any(secrets_in(mark_live(item.get("spec") or {}))):
        return "its spec holds a credential, which an import would write to state in clear"
    return None


def _note_risks(objects: Objects, item: Object, choice: Choice) -> None:
    title = title_of(item)
    if objects.rank and not is_ready(item):
        fix = "Fix it first; `gpu-platform doctor` says how."
        choice.notes.append(warning("adopt-issuer-not-ready", title, "it is not Ready, and `up` waits for that.", fix))
    marks = {*(dig(item, "metadata.labels") or ()), *(dig(item, "metadata.annotations") or ())} - {_LAST_APPLIED}
    if marks:
        cause = f"settings cannot hold its labels and annotations, so `up` may remove {', '.join(sorted(marks))}."
        choice.notes.append(warning("adopt-metadata", title, cause, f"If they matter, use `--skip {title}`."))


def _body(draft: Draft, id: str) -> Mapping[str, Any]:
    step = draft.steps.get(id)
    return step.body if isinstance(step, Manifest) else {}


def _as_settings(draft: Draft, objects: Objects, item: Object) -> Reading:
    """Each field is tried as a setting of the same name. What no setting gives goes in the raw `spec`."""
    spec = item.get("spec") or {}
    id, key, needed = objects.read(name_of(item), spec)
    least, section = draft.set(key, needed), dict(needed)
    if namespace_of(item) not in ("", draft.release(objects.release).namespace):
        section["namespace"] = namespace_of(item)
    for name, value in (dig(spec, objects.fields_at) or {}).items():
        tried = draft.set(key, needed | {name: value})
        if dig(_body(tried, id), ("spec", *objects.fields_at, name)) == value and tried.is_no_worse_than(least):
            section[name] = value
    ours = _body(draft.set(key, section), id).get("spec")
    rest = unflatten((path, leaf) for path, leaf in flatten(spec) if dig(ours, path) != leaf)
    return id, key, section | without_unset(spec=rest or None)
