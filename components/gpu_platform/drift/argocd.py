"""A release that Argo CD deploys. It leaves no Helm record, so its Application and its workloads speak for it."""

import re
from collections.abc import Iterator

import yaml

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, at, labels_of, name_of
from gpu_platform.core.leaves import is_opaque
from gpu_platform.core.steps import Release
from gpu_platform.core.values import ABSENT, key_path
from gpu_platform.drift.differences import MISSING, PRESENT, RELEASE, Difference
from gpu_platform.drift.masking import safe_pair, secret_texts
from gpu_platform.drift.releases import unequal_values
from gpu_platform.plan.parts import chart_named


def application_name(release: Release) -> str:
    return f"gpu-platform-{release.id}"


def differences(client: Client, step: Release, applications: list[Object]) -> list[Difference]:
    """Argo CD may run in another cluster, and then has no Application here."""
    own = [each for each in applications if name_of(each) == application_name(step)]
    found = [difference for each in own for difference in (*_of_spec(step, each), *_out_of_sync(each))]
    return list({(each.title, each.field): each for each in (*_of_workloads(client, step), *found)}.values())


def _of_workloads(client: Client, step: Release) -> Iterator[Difference]:
    chart, place = chart_named(step.chart), (RELEASE, step.namespace, step.name)
    if not chart.images:  # It holds only CRDs.
        crds = client.list("CustomResourceDefinition", metadata_only=True)
        if not any(name_of(crd).endswith(f".{chart.crd_group}") for crd in crds):
            yield Difference(*place, "", PRESENT, MISSING)
        return
    workloads = [each for kind in ("Deployment", "DaemonSet") for each in client.list(kind, step.namespace)]
    labels = (labels_of(each).get("helm.sh/chart") or labels_of(each).get("chart") or "" for each in workloads)
    versions = {found[1] for label in labels if (found := re.fullmatch(rf"{re.escape(step.chart)}-v?(\d.*)", label))}
    if not (versions if chart.images.documented else workloads):
        yield Difference(*place, "", PRESENT, MISSING)
    elif step.version and versions and step.version.lstrip("v") not in versions:
        yield Difference(*place, "version", step.version, max(versions))


def _of_spec(step: Release, application: Object) -> Iterator[Difference]:
    source, place = at(application, "spec", "source") or {}, (RELEASE, step.namespace, step.name)
    if step.version and step.version.lstrip("v") != str(source.get("targetRevision")).lstrip("v"):
        yield Difference(*place, "version", step.version, source.get("targetRevision"))
    try:
        given = at(source, "helm", "valuesObject") or yaml.safe_load(at(source, "helm", "values") or "{}")
    except yaml.YAMLError:
        given = "(not YAML)"
    for location, wanted, found in unequal_values(_as_exported(step.values, given), given, given, ()):
        pair = safe_pair(location, wanted, found, secret_texts(step.values, given))
        yield Difference(*place, key_path(("values", *location)), *pair)


def _as_exported(wanted: object, given: object) -> object:
    """An export leaves out what is secret."""
    if isinstance(wanted, dict):
        known = given if isinstance(given, dict) else {}
        kept = (key for key, value in wanted.items() if key in known or not is_opaque(value))
        return {key: _as_exported(wanted[key], known.get(key, ABSENT)) for key in kept}
    if isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        return list(map(_as_exported, wanted, given))
    return wanted


def _out_of_sync(application: Object) -> Iterator[Difference]:
    """Only Argo CD has the rendered chart to compare with."""
    for each in at(application, "status", "resources") or ():
        if each.get("status") == "OutOfSync":
            place = each.get("kind", ""), each.get("namespace", ""), each.get("name", "")
            yield Difference(*place, "(as Argo CD compares it)", "Synced", "OutOfSync")
