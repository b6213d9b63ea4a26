"""The state of our Helm releases, from the labels of Helm's records."""

from concurrent.futures import ThreadPoolExecutor

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.records import HelmRelease, helm_histories, listed
from gpu_platform.core.findings import Finding
from gpu_platform.core.steps import Release
from gpu_platform.doctor.rules.releases import INTERRUPTED, interrupted
from gpu_platform.plan.planner import Plan

Histories = dict[str, list[HelmRelease]]
"""The records of each planned release that has any, oldest first, by step id."""


def before_up(client: Client, found: Histories) -> list[Finding]:
    """Releases that a killed run left locked. Neither Helm nor Pulumi unlocks them."""
    flags = ["--kube-context", client.context] if client.context else []
    flags += ["--kubeconfig", str(client.kubeconfig)] if client.kubeconfig else []
    return [interrupted(history, *flags) for history in found.values() if history[-1].status in INTERRUPTED]


def unfinished(release: Release, status: str) -> Finding | None:
    """For a release whose step has ended. After a refresh, Pulumi takes a failed one for finished."""
    if status == "deployed":
        return None
    # With no change to its inputs, Pulumi would never run Helm again. The timeout is the one that touches no object.
    longer = f"pulumi config set --path gpu-platform:{release.section}.timeout {release.timeout // 60 + 1}m"
    return Finding(
        "release-unfinished",
        "error",
        f"Helm release {release.namespace}/{release.name} is `{status}`, and Pulumi has no change left to make to it.",
        f"See why with `helm history {release.name} --namespace {release.namespace}`, and mend that. "
        f"Then have Helm try again: `{longer} && pulumi up`. If helm shows it as deployed, run `pulumi up --refresh`.",
        (f"{release.namespace}/{release.name}",),
    )


def histories(client: Client, plan: Plan) -> Histories:
    def read(release: Release) -> list[HelmRelease]:
        records = listed(client, release.namespace, release.name)
        return helm_histories(records).get((release.namespace, release.name), [])

    with ThreadPoolExecutor() as pool:
        found = zip(plan.releases, pool.map(read, plan.releases.values()), strict=True)
        return {id: history for id, history in found if history}
