"""What `pulumi up` does that files cannot, and the stacks that are unsafe without it."""

import shlex
from collections.abc import Iterator

from gpu_platform.charts.gpu_operator.pools.offer import offers, unpooled
from gpu_platform.cluster.objects import title
from gpu_platform.commands.export.argocd import secret_parameters
from gpu_platform.commands.export.bundle import Bundle, releases_in
from gpu_platform.core.findings import Finding, error, warning
from gpu_platform.core.phrases import assignments, some
from gpu_platform.plan.planner import Plan

UNSAFE, LOST = "export-unsafe", "export-not-carried"
_ANYWAY = f"To export it all the same, add `{UNSAFE}` to `waive`."


def refusals(plan: Plan) -> Iterator[Finding]:
    settings = plan.settings
    if settings.rollout:
        held = f", also to {some(settings.rollout.hold)}, which it holds" if settings.rollout.hold else ""
        cause = f"only `pulumi up` stages a rollout. A new driver would go to every pool with no canary{held}."
        yield error(UNSAFE, "rollout", cause, f"Remove it, and give each pool its own `driver.version`. {_ANYWAY}")
    for name, pool in sorted(settings.pools.items()):
        if pool.mig and pool.on_mig_change != "fail":
            cause = "only `pulumi up` waits for a node's pods, or drains them, before it changes the layout."
            yield error(UNSAFE, f"pools.{name}.onMigChange", cause, f"Remove it, and drain by hand. {_ANYWAY}")


def losses(bundle: Bundle, tool: str, stack: str, *, has_local_charts: bool) -> Iterator[Finding]:
    settings = bundle.plan.settings
    cause = "preflight and the gates do not run, so a synced cluster may have no working GPU."
    fix = f"Run `gpu-platform doctor --stack {shlex.quote(stack)}` before a change, and with `--wait` after it."
    yield warning(LOST, "readiness", cause, fix)
    for release in (each for _, each in releases_in(bundle) if not each.version):
        cause = "no version is pinned, so each chart that the vendor publishes is installed at once, with no review."
        yield warning(LOST, f"{release.section}.version", cause, "Pin one, and export again.")
    if has_local_charts:
        cause = "a GitOps tool cannot read that folder, so the export names the vendors' repositories."
        yield warning(LOST, "charts.directory", cause, "In an air gap, set `charts.mirror` in its place.")
    if settings.charts.ca_file and tool == "argocd":
        fix = "Add it with `argocd cert add-tls HOST --from FILE`."
        yield warning(LOST, "charts.caFile", "Argo CD keeps its own list of authorities.", fix)
    yield from _labels(bundle.plan)
    if any(pool.mig for pool in settings.pools.values()):
        cause = "nothing keeps a new MIG layout from a node that runs GPU pods."
        yield warning(LOST, "pools", cause, "Drain a pool's nodes before you change its `mig`.")
    for item in bundle.to_supply:
        if item["kind"] not in ("Secret", "ConfigMap"):
            yield warning(LOST, title(item), "it holds a secret, so it is not written.", "Apply it yourself.")
    for unit, release in releases_in(bundle) if tool == "argocd" else ():
        if parameters := secret_parameters(unit):
            cause = f"Argo CD cannot read {some(parameters)} from a Secret, so this release is not synced by itself."
            fix = (
                "Set them as parameters, as the export's README shows. Whoever may read the Application can read them."
            )
            yield warning(LOST, release.section, cause, fix)


def _labels(plan: Plan) -> Iterator[Finding]:
    """A Node in Git would be made again after its machine has gone."""
    groups = {f"pools.{name}": offer for name, offer in sorted(offers(plan.settings).items())}
    for key, offer in (groups | {"pools": unpooled(plan.settings)} if groups else {}).items():
        own = {} if offer.pool.node_selector or key == "pools" else offer.node_selector
        if labels := assignments(dict(sorted((own | offer.labels).items()))):
            nodes = some(offer.nodes, 20) or ("its nodes" if key != "pools" else "the GPU nodes in no pool")
            yield warning(LOST, key, "nothing labels nodes.", f"Give {nodes} these labels: `{labels}`.")
