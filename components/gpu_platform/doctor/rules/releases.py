"""Helm releases that failed, or that an interrupted run left locked."""

import shlex
from collections.abc import Iterator

from gpu_platform.cluster.objects import helm_owner
from gpu_platform.cluster.records import HelmRelease, helm_histories
from gpu_platform.core.findings import Finding
from gpu_platform.doctor.model.case import Case
from gpu_platform.plan.parts import CHARTS

INTERRUPTED = ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling")
_HELM_SECONDS = 900


def unfinished(case: Case) -> Iterator[Finding]:
    """Only the platform's: those that own one of its workloads, are in the plan, or have a chart's usual name."""
    ours = {helm_owner(workload.raw) for workload in case.all_workloads}
    ours |= {(release.namespace, release.name) for release in case.plan.releases.values()} if case.plan else set()
    usual = {chart.release for chart in CHARTS.values()}
    for (namespace, name), history in helm_histories(case.snapshot.objects("Secret")).items():
        last = history[-1]
        if (namespace, name) not in ours and name not in usual:
            continue
        if last.status == "failed":
            summary = f"Helm release {namespace}/{name} failed at revision {last.revision}, so it may be half applied."
            fix = f"See why with `helm history {name} --namespace {namespace}`, fix that, and upgrade it again."
            yield Finding("release-failed", "warning", summary, fix, (f"{namespace}/{name}",))
        elif last.status in INTERRUPTED and case.snapshot.now.timestamp() - last.modified > _HELM_SECONDS:
            yield interrupted(history)


def interrupted(history: list[HelmRelease], *flags: str) -> Finding:
    """`flags` point helm at the cluster."""
    last = history[-1]
    if last.status in ("pending-install", "uninstalling"):
        action = ["uninstall", last.name]
    else:
        good = [record for record in history if record.status in ("deployed", "superseded")]
        action = ["rollback", last.name, str((good or history[:-1] or history)[-1].revision)]
    command = ["helm", *action, "--namespace", last.namespace, *flags]
    # Pulumi still has the release in its state, and must learn that it is gone.
    again = "pulumi up --refresh" if last.status == "uninstalling" else "pulumi up"
    title = f"{last.namespace}/{last.name}"
    state = f"`{last.status}` at revision {last.revision}"
    summary = f"Helm release {title} is {state}: a run was killed, or is still going."
    fix = f"If no other run is going, recover with `{shlex.join(command)}`, then run `{again}`."
    return Finding("release-interrupted", "error", summary, fix, (title,))
