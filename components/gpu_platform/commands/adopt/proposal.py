"""From a live install to a stack's settings, with all that differs between the two."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from gpu_platform.cluster.objects import labels_of, name_of
from gpu_platform.commands.adopt import monitoring, objects, pools
from gpu_platform.commands.adopt.draft import Draft, Proposal, typed_settings
from gpu_platform.commands.adopt.install import Choice, Install, choose, title_of
from gpu_platform.commands.adopt.reconcile import reconcile
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core import steps
from gpu_platform.core.findings import Finding, FindingsError, errors, warning
from gpu_platform.core.values import dig, flatten
from gpu_platform.plan.settings import PlatformSettings

_ENFORCE = "pod-security.kubernetes.io/enforce"


def propose(install: Install, skip: Collection[str] = (), *, take_suggestions: bool = False) -> Proposal:
    """Raises FindingsError if the install cannot be adopted."""
    choice, proposal = choose(install, skip), Proposal()
    draft = pools.with_pools(typed_settings(install, choice.releases), install, choice)
    if stack := choice.releases.get("prometheus"):
        draft = monitoring.settings(draft, stack, proposal, take=take_suggestions)
    for id, record in choice.releases.items():
        live, steadying = record.values, list[Change]()
        if record is stack:
            live, steadying = monitoring.live_values(record, install, take=take_suggestions)
        draft = reconcile(draft, id, record, live, proposal, take_suggestions)
        proposal.differences += steadying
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
    levels = {name_of(item): labels_of(item).get(_ENFORCE) for item in install.cluster.objects("Namespace")}
    for step in (step for step in draft.steps.values() if step.id not in imports):
        match step:
            case steps.Release():
                reason = "Every stack has this release and the cluster does not, so `up` installs it."
                yield Change("unknown", reason, f"{step.namespace}/{step.name}")
            case steps.Manifest(body=body):
                title = title_of(dict(body)) if dig(body, "metadata.name") else f"{body['kind']}/{step.id}"
                yield Change("harmless", "It is created.", title)
            case steps.Namespace(name=name, privileged=True) if levels.get(name) != "privileged":
                reason = "Pod Security admits privileged pods there, which the release needs."
                yield Change("harmless", reason, f"Namespace/{name}", "labels", levels.get(name), "privileged")


def _nulls(choice: Choice) -> Iterator[Finding]:
    for record in choice.releases.values():
        if paths := [".".join(path) for path, leaf in flatten(record.values) if leaf is None]:
            cause = f"{', '.join(paths)} must stay null, and Kubernetes providers before 4.30 drop nulls."
            fix = "Run `up` with the provider that this project pins."
            yield warning("adopt-null-values", record.title, cause, fix)
