"""Settings for the live ClusterIssuer, and for the objects that come with a part's release."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gpu_platform.charts.issuer.part import SERVERS
from gpu_platform.cluster.objects import is_ready, name_of, namespace_of
from gpu_platform.cluster.snapshot import Object
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.adopt.install import OBJECTS, Choice, Install, gitops_manager, owner_of, title_of
from gpu_platform.core import credentials
from gpu_platform.core.findings import warning
from gpu_platform.core.leaves import without_unset
from gpu_platform.core.parts import Objects
from gpu_platform.core.steps import Manifest
from gpu_platform.core.values import KeyPath, dig, flatten, unflatten

_Candidate = tuple[str, KeyPath, dict[str, Any], Object]
"""A step's id, the key and the settings that should give it, and the live object."""
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def describe(draft: Draft, install: Install, choice: Choice, skip: Collection[str]) -> tuple[Draft, dict[str, Object]]:
    """The draft with each object that it can reproduce exactly, and those objects by step id."""
    adopted: dict[str, Object] = {}
    base = draft  # Each is tried alone, so that many objects do not take quadratic time.
    for id, key, section, item in _candidates(base, install, choice, skip):
        if id in adopted:
            choice.leave(title_of(item), f"{title_of(adopted[id])} has its place", "Choose between them with `--skip`.")
        elif not _reproduces(base.set(key, section), base, id, item):
            choice.leave(title_of(item), "no settings would give exactly this object")
        else:
            draft, adopted[id] = draft.set(key, section), item
            _note_risks(item, choice)
    return draft, adopted


def _candidates(base: Draft, install: Install, choice: Choice, skip: Collection[str]) -> Iterator[_Candidate]:
    def usable(kind: str, release: str) -> Iterator[Object]:
        for item in install.cluster.objects(kind) if release in choice.releases else ():
            why = "you skipped it" if title_of(item) in skip else _why_not(item)
            if why:
                choice.leave(title_of(item), why)
            else:
                yield item

    for item in sorted(usable("ClusterIssuer", "cert-manager"), key=_issuer_rank):
        yield "issuer", ("certificates",), _issuer(base, item), item
    for release, objects in OBJECTS.items():
        yield from (_mirrored(base, release, objects, item) for item in usable(objects.kind, release))


def _why_not(item: Object) -> str | None:
    if manager := gitops_manager(item):
        return f"{manager} manages it"
    if release := owner_of(item):
        return f"it belongs to the release {release}"
    if dig(item, "metadata.ownerReferences") or dig(item, ("metadata", "labels", "liquidcompute.io/project")):
        return "a controller made it"
    if any(credentials.secrets_in(credentials.mark(item.get("spec") or {}))):
        return "its spec holds a credential, which an import would write to state in clear"
    return None


def _issuer_rank(issuer: Object) -> tuple[bool, ...]:
    """A stack has one issuer. The one that signs real certificates comes first."""
    spec = issuer.get("spec") or {}
    return not is_ready(issuer), "selfSigned" in spec, dig(spec, "acme.server") == SERVERS["letsencrypt-staging"]


def _note_risks(item: Object, choice: Choice) -> None:
    title = title_of(item)
    if item["kind"] == "ClusterIssuer" and not is_ready(item):
        fix = "Fix it first; `gpu-platform doctor` says how."
        choice.notes.append(warning("adopt-issuer-not-ready", title, "it is not Ready, and `up` waits for that.", fix))
    marks = {*(dig(item, "metadata.labels") or ()), *(dig(item, "metadata.annotations") or ())} - {_LAST_APPLIED}
    if marks:
        cause = f"settings cannot hold its labels and annotations, so `up` may remove {', '.join(sorted(marks))}."
        choice.notes.append(warning("adopt-metadata", title, cause, f"If they matter, use `--skip {title}`."))


def _body(draft: Draft, id: str) -> Mapping[str, Any]:
    step = draft.steps.get(id)
    return step.body if isinstance(step, Manifest) else {}


def _reproduces(draft: Draft, base: Draft, id: str, item: Object) -> bool:
    same = all(
        dig(_body(draft, id), path) == dig(item, path) for path in ("spec", "metadata.name", "metadata.namespace")
    )
    return same and draft.is_no_worse_than(base)


def _with_rest(draft: Draft, id: str, key: KeyPath, section: dict[str, Any], item: Object) -> dict[str, Any]:
    """A section, with whatever it does not yet produce as its raw `spec`."""
    ours = _body(draft.set(key, section), id).get("spec")
    rest = unflatten((path, leaf) for path, leaf in flatten(item.get("spec") or {}) if dig(ours, path) != leaf)
    return section | without_unset(spec=rest or None)


def _issuer(draft: Draft, item: Object) -> dict[str, Any]:
    key, spec = ("certificates",), item.get("spec") or {}
    section: dict[str, Any] = {"name": item["metadata"]["name"]}
    if server := dig(spec, "acme.server"):
        kind = next((kind for kind, url in SERVERS.items() if url == server), "acme")
        section |= without_unset(issuer=kind, server=server if kind == "acme" else None)
        with_email = section | without_unset(email=dig(spec, "acme.email"))
        section = with_email if draft.set(key, with_email).is_no_worse_than(draft.set(key, section)) else section
    elif "ca" in spec:
        section |= {"issuer": "ca", "caSecret": dig(spec, "ca.secretName")}
    return _with_rest(draft, "issuer", key, section, item)


def _mirrored(draft: Draft, release: str, objects: Objects, item: Object) -> _Candidate:
    """Each field of the spec is tried as a setting of the same name."""
    id, key, spec = objects.step_prefix + name_of(item), (*objects.key, name_of(item)), item.get("spec") or {}
    required = {name: value for name, value in spec.items() if name == objects.required}
    section = dict(required)
    if namespace_of(item) != draft.release(release).namespace:
        section["namespace"] = namespace_of(item)
    for name, value in spec.items():
        tried = draft.set(key, required | {name: value})
        if dig(_body(tried, id), ("spec", name)) == value and tried.is_no_worse_than(draft):
            section[name] = value
    return id, key, _with_rest(draft, id, key, section, item), item
