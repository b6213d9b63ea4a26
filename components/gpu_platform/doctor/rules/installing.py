"""What must hold before a plan's releases are installed. These rules only run on a plan."""

from gpu_platform.charts.gpu_operator.versions import OperatorVersion
from gpu_platform.charts.issuer import part as issuer
from gpu_platform.charts.kueue import removal
from gpu_platform.cluster.objects import Object, at, helm_owner, name_of, namespace_of, tag, title
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.distributions import DISTRIBUTIONS
from gpu_platform.core.phrases import some
from gpu_platform.core.steps import Release
from gpu_platform.core.values import dig
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.plan.parts import chart_named

DISTRIBUTION = warning(
    "distribution-mismatch",
    "cluster",
    "`distribution` is {declared}, but this cluster is {actual}.",
    "Set `distribution: {actual}`, or check that `kubernetes:context` names the right cluster.",
)
AUTOPILOT = Cause(
    "gke-autopilot",
    "cluster",
    "GKE Autopilot forbids the privileged pods of the GPU Operator and the DRA driver.",
    "Use a GKE Standard cluster.",
)
KUBERNETES = Cause(
    "kubernetes-version",
    "cluster",
    "{release} is made for Kubernetes {wanted}, and this is {found}.",
    "Upgrade Kubernetes, or choose another `{section}.version`.",
)
RELEASE_CLASH = Cause(
    "release-clash",
    "cluster",
    "{part} is already installed by something else, and a cluster can only have one.",
    "Take it over with `gpu-platform adopt`, or uninstall it first. {otherwise}",
)
CRD_OWNER = Cause(
    "crd-owned",
    "cluster",
    "the {group} CRDs exist and do not belong to release {release}, so Helm will refuse to install it.",
    "Keep them with `{keep}`, or take the install over with `gpu-platform adopt`. "
    "Do not delete them: that deletes every object of their kinds.",
)
CLASS_TAKEN = Cause(
    "ingress-class-taken",
    "services",
    "it exists already, so Helm will refuse to install a second controller under that name.",
    "Use it, with `ingress: {{controller: existing, className: {name}}}`, or choose another `ingress.className`.",
)
TWO_DEFAULTS = warning(
    "ingress-default-taken",
    "services",
    "it is the default class already, and ours would take its class-less Ingresses.",
    "Remove `ingress.defaultClass`.",
)
NOT_THERE = Cause(
    "existing-missing",
    "services",
    "the settings say to use the cluster's own {thing}, but there is none.",
    "{fix}",
)
OPERATOR_JUMP = Cause(
    "operator-upgrade-path",
    "cluster",
    "going from operator {old} to {new} is {kind}, which NVIDIA does not support.",
    "{fix} To go ahead anyway, add `operator-upgrade-path` to `waive`.",
)


def distribution(case: PlannedCase) -> Hits:
    plan, nodes = case.plan, case.nodes.values()
    if not {"operator", "dra"} & plan.releases.keys():
        return
    found = {node.distribution for node in nodes} & DISTRIBUTIONS.keys()
    if found and plan.settings.distribution not in found:
        yield DISTRIBUTION.hit(["distribution"], declared=plan.settings.distribution, actual=min(map(str, found)))
    if nodes and all(node.name.startswith("gk3-") for node in nodes):
        yield AUTOPILOT.hit(["distribution"], "every node is named gk3-")


def kubernetes(case: PlannedCase) -> Hits:
    found = case.snapshot.server_version or next((n.info("kubeletVersion") for n in case.nodes.values()), "")
    if len(version := version_numbers(found)) < 2:
        return
    for id, release in case.plan.releases.items():
        fields = {"release": f"{release.chart} {release.version}", "found": found, "section": release.section}
        chart = chart_named(release.chart)
        is_older = version_numbers(release.version or "") < version_numbers(chart.version or "")
        if version[1] < chart.lowest_kubernetes and not is_older:
            yield KUBERNETES.hit([release.section], wanted=f"1.{chart.lowest_kubernetes} or later", **fields)
        elif id == "operator" and (supported := OperatorVersion(release.version).kubernetes):
            low, high = supported
            if not low <= version[1] <= high:
                yield KUBERNETES.hit([release.section], wanted=f"1.{low} to 1.{high}", **fields).error_if(False)
    if removal.GUARD in case.plan.steps and version[1] < removal.LOWEST_KUBERNETES:
        wanted = f"1.{removal.LOWEST_KUBERNETES} or later"
        hit = KUBERNETES.hit(["queues"], release="their admission policy", wanted=wanted, found=found, section="queues")
        yield hit.worded(fix="Upgrade Kubernetes, or remove `queues`.")


def _whose(item: Object) -> str:
    owner = helm_owner(item)
    return f"{title(item)} belongs to {'release ' + '/'.join(owner) if owner else 'no Helm release'}"


def clashes(case: PlannedCase) -> Hits:
    for id, release in case.plan.releases.items():
        if (chart := chart_named(release.chart)).only_one:
            role = roles.BY_STEP[id]
            found = [workload.raw for workload in case.workloads.get(role, ())]
            found += [case.policy] if id == "operator" and case.policy else []
            # A partial snapshot may lack Helm's annotations. In our namespace, Helm itself will then say so.
            foreign = (item for item in found if helm_owner(item) or namespace_of(item) not in ("", release.namespace))
            if others := [item for item in foreign if not case.is_of_release(item, release)]:
                otherwise = f"Or keep it, with `{chart.keep_theirs}`." if chart.keep_theirs else ""
                yield RELEASE_CLASH.hit(map(title, others), _whose(others[0]), part=role.title, otherwise=otherwise)


def crd_owners(case: PlannedCase) -> Hits:
    for release in case.plan.releases.values():
        chart = chart_named(release.chart)
        if (group := chart.crd_group) and dig(release.values, "crds.enabled", True):
            crds = case.snapshot.objects("CustomResourceDefinition")
            own = (group, f"acme.{group}")
            if others := [
                c for c in crds if name_of(c).partition(".")[2] in own and not case.is_of_release(c, release)
            ]:
                fields = {"group": group, "keep": chart.keep_theirs, "release": f"{release.namespace}/{release.name}"}
                yield CRD_OWNER.hit(map(title, others), _whose(others[0]), **fields)


def ingress_class(case: PlannedCase) -> Hits:
    plan, snapshot = case.plan, case.snapshot
    ingress, release = plan.settings.ingress, plan.releases.get("ingress")
    if not ingress or "ingress" not in plan.steps_by_part or not snapshot.knows("IngressClass"):
        return
    classes = {name_of(item): item for item in snapshot.objects("IngressClass")}
    if release is None:
        if ingress.ingress_class not in classes:
            fix = f"Set `ingress.className` to one that exists ({some(classes, 9) or 'none'}), or install a controller."
            yield NOT_THERE.hit(["ingress.className"], thing=f"IngressClass {ingress.ingress_class}", fix=fix)
        return
    for name, item in classes.items():
        default = at(item, "metadata", "annotations", "ingressclass.kubernetes.io/is-default-class") == "true"
        if name == ingress.ingress_class and not case.is_of_release(item, release):
            yield CLASS_TAKEN.hit([title(item)], _whose(item), name=name)
        elif default and ingress.default_class and not case.is_of_release(item, release):
            yield TWO_DEFAULTS.hit([title(item)])


def existing(case: PlannedCase) -> Hits:
    certificates, monitoring = case.plan.settings.certificates, case.plan.settings.monitoring
    issuing = issuer.PART in case.plan.parts
    if issuing and certificates and certificates.existing and case.serves("ClusterIssuer") is False:
        yield NOT_THERE.hit(["certificates.existing"], thing="cert-manager", fix="Remove `certificates.existing`.")
    if _leaves_out_crds(case.plan.releases.get("cert-manager")) and case.serves("ClusterIssuer") is False:
        key = "certificates.values.crds.enabled"
        hit = NOT_THERE.hit([key], thing="set of cert-manager's CRDs", fix=f"Remove `{key}`, or apply the CRDs first.")
        yield hit.error_if(False)  # The user's program may be about to apply them.
    if monitoring and monitoring.existing and "monitoring" in case.plan.steps_by_part:
        hit = NOT_THERE.hit(["monitoring.existing"], thing="Prometheus", fix="Remove `monitoring.existing`.")
        if case.serves("ServiceMonitor") is False:
            yield hit
        elif case.snapshot.knows("Prometheus") and not case.snapshot.objects("Prometheus"):
            yield hit.error_if(False)  # Other agents read ServiceMonitors too.


def _leaves_out_crds(release: Release | None) -> bool:
    return bool(release and dig(release.values, "crds.enabled") is False and not release.values.get("installCRDs"))


def operator_path(case: PlannedCase) -> Hits:
    if release := case.plan.releases.get("operator"):
        yield from unsupported_path(OperatorVersion(_operator_version(case)), OperatorVersion(release.version))


def unsupported_path(old: OperatorVersion, new: OperatorVersion) -> Hits:
    if not old.is_release:
        return
    fields = {"old": old, "new": new}
    if new.is_before(old):
        fix = f"Keep `operator.version` at {old}: Helm never takes CRDs back."
        yield OPERATOR_JUMP.hit(["operator.version"], kind="a downgrade", fix=fix, **fields)
    elif skipped := old.majors_before(new):
        fix = f"Raise `operator.version` one major release at a time, through {', '.join(skipped)}."
        yield OPERATOR_JUMP.hit(["operator.version"], kind="a jump over a major release", fix=fix, **fields)


def _operator_version(case: Case) -> str:
    """That of the operator that runs. One that never came up can be replaced by any."""
    for workload in case.workloads.get(roles.OPERATOR, ()):
        if workload.count("updatedReplicas") and not workload.count("unavailableReplicas"):
            chart = workload.labels.get("helm.sh/chart", "").removeprefix("gpu-operator-")
            images = (container.get("image") or "" for container in workload.pod_spec.get("containers") or ())
            return chart or tag(next(images, ""))
    return ""
