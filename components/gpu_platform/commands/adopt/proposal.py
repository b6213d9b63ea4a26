"""From a live install to a stack's settings, with all that differs between the two."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpu_platform.commands.adopt import grafana, objects, typed
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.adopt.install import Choice, Install, choose, title_of
from gpu_platform.commands.adopt.reconcile import reconcile
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core import steps
from gpu_platform.core.findings import Finding, FindingsError, errors, warning
from gpu_platform.core.values import dig, flatten, merge
from gpu_platform.plan.settings import PlatformSettings

_EXTRAS = {"alerts": "Adds the GPU alerts, which may start paging.", "dashboard": "Adds the GPU fleet dashboard."}


@dataclass
class Proposal:
    settings: dict[str, Any] = field(default_factory=dict)
    """The `gpu-platform:` keys. Each secret is a Secret, with its live value."""
    imports: dict[str, str] = field(default_factory=dict)
    """The title of each adopted release and object, by step id."""
    differences: list[Change] = field(default_factory=list)
    suggestions: dict[tuple[str, str], Change] = field(default_factory=dict)
    """By the section and the line in it to delete."""
    notes: list[Finding] = field(default_factory=list)


def propose(install: Install, skip: Collection[str] = (), *, take_suggestions: bool = False) -> Proposal:
    """Raises FindingsError if the install cannot be adopted."""
    choice, proposal = choose(install, skip), Proposal()
    draft = _monitoring(typed.describe(install, choice), choice, proposal, take=take_suggestions)
    for id, record in choice.releases.items():
        keeps_login = id == "prometheus" and not take_suggestions
        steadying, differences = grafana.steadied(record, install) if keeps_login else ({}, [])
        live = merge(record.values, steadying)
        if id == "prometheus" and take_suggestions:
            (live.get("grafana") or {}).pop("adminPassword", None)  # It has become the typed setting.
        done = reconcile(draft, id, record, live, take=take_suggestions)
        draft = done.draft
        proposal.differences += [*done.differences, *differences]
        proposal.suggestions |= done.suggestions
        proposal.notes += done.notes
    draft, adopted = objects.describe(draft, install, choice, skip)
    uids = {id: record.uid for id, record in choice.releases.items()}
    draft = draft.set("adopt", uids | {id: item["metadata"]["uid"] for id, item in adopted.items()})
    _refuse_conflicts(draft)
    proposal.imports = {id: record.title for id, record in choice.releases.items()}
    proposal.imports |= {id: title_of(item) for id, item in adopted.items()}
    proposal.differences += _additions(draft, proposal.imports, install)
    proposal.notes += [*_nulls(choice), *draft.findings, *choice.notes]
    keys = map(PlatformSettings.key_of, PlatformSettings.model_fields)
    proposal.settings = {key: draft.data[key] for key in keys if key in draft.data}
    return proposal


def _monitoring(draft: Draft, choice: Choice, proposal: Proposal, *, take: bool) -> Draft:
    if not (record := choice.releases.get("prometheus")):
        return draft
    if take:  # Our login Secret then replaces the chart's, and must hold the same password.
        return draft.set("monitoring.grafana.adminPassword", grafana.password(record))
    for key, reason in _EXTRAS.items():
        draft = draft.set(f"monitoring.{key}", False)
        proposal.suggestions["monitoring", key] = Change(
            record.title, f"monitoring.{key}", "harmless", reason, False, True
        )
    return draft


def _refuse_conflicts(draft: Draft) -> None:
    """A secret that the live values lack can be set afterwards. Any other error would make the stack unusable."""
    hint = "Change the live release to match, or leave it out with `--skip`, then adopt again."
    conflicts = [
        replace(found, summary=f"As settings, this install is not valid. {found.summary}", fix=f"{found.fix} {hint}")
        for found in errors(draft.findings)
        if found.code != "secret-required"
    ]
    if conflicts:
        raise FindingsError(conflicts)


def _additions(draft: Draft, imports: Mapping[str, str], install: Install) -> Iterator[Change]:
    """What the next `up` creates or labels beside its imports."""
    levels = {
        item["metadata"]["name"]: dig(item, ("metadata", "labels", "pod-security.kubernetes.io/enforce"))
        for item in install.cluster.objects("Namespace")
    }
    for step in draft.steps.values():
        match step:
            case _ if step.id in imports:
                pass
            case steps.Release():
                reason = "Every stack has this release and the cluster does not, so `up` installs it."
                yield Change(f"{step.namespace}/{step.name}", "", "unknown", reason)
            case steps.Manifest():
                title = (
                    title_of(dict(step.body)) if dig(step.body, "metadata.name") else f"{step.body['kind']}/{step.id}"
                )
                yield Change(title, "", "harmless", "It is created.")
            case steps.Namespace(privileged=True) if levels.get(step.name) != "privileged":
                reason = "Pod Security admits privileged pods there, which the release needs."
                yield Change(
                    f"Namespace/{step.name}", "labels", "harmless", reason, levels.get(step.name), "privileged"
                )


def _nulls(choice: Choice) -> Iterator[Finding]:
    for record in choice.releases.values():
        if paths := [".".join(path) for path, leaf in flatten(record.values) if leaf is None]:
            cause = f"{', '.join(paths)} must stay null, and Kubernetes providers before 4.30 drop nulls."
            yield warning(
                "adopt-null-values", record.title, cause, "Run `up` with the provider that this project pins."
            )
