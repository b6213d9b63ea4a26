"""What we set fits the pinned charts and the real CRDs, for every kind of stack."""

import json
from functools import cache
from itertools import product

import jsonschema
import pytest

from gpu_platform.charts.gpu_operator.versions import CHECKED
from gpu_platform.core.distributions import DISTRIBUTIONS
from gpu_platform.core.findings import FindingsError
from gpu_platform.core.steps import Manifest
from gpu_platform.core.values import dig, flatten, merge
from gpu_platform.plan import raw_values as check
from gpu_platform.plan.indexing.lookup import shipped
from gpu_platform.plan.parts import CHARTS
from gpu_platform.plan.planner import make_plan
from support.charts import chart_crds, chart_document, chart_files, concrete, has_chart_files, misfits, render
from support.full_stacks import FULL_STACKS, IMAGES

AXES = ("container", "preinstalled", "mock"), ("device-plugin", "dra"), DISTRIBUTIONS, CHECKED
BUILT_IN_APIS = "v1", "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
GROUPS = [*(f"operator-{version}" for version in CHECKED), *FULL_STACKS]
READ_ONLY_BY_TEMPLATES = (
    "dcgmExporter.config.",
    "updateStrategy.rollingUpdate.",
    "migManager.config.",
    "serviceAccount.annotations.",
    "grafana.ingress.ingressClassName",
    "grafana.persistence.annotations.",
    "grafana.persistence.storageClassName",
)
"""Upstream's values only show these in comments. The index, made from the templates too, vouches for them."""

pytestmark = pytest.mark.parametrize("group", GROUPS)


@cache
def plans(group):
    """A full stack, with and without a private registry, or each valid combination for one operator version."""
    if group in FULL_STACKS:
        return [make_plan(FULL_STACKS[group]), make_plan(FULL_STACKS[group] | IMAGES)]
    found, version = [], group.removeprefix("operator-")
    for mode, allocation, distribution in product(*AXES[:3]):
        settings = {"driver": {"mode": mode}, "allocation": allocation, "distribution": distribution}
        is_valid = (mode, distribution) != ("container", "kind") and (allocation, version[:3]) != ("dra", "v24")
        try:
            found.append(make_plan(settings | {"operator": {"version": version}}))
        except FindingsError:
            assert not is_valid, settings
    return found


def public_releases(group):
    releases = (release for plan in plans(group) for release in plan.releases.values())
    distinct = {(each.chart, json.dumps(concrete(each.values))): each for each in releases}
    return [release for release in distinct.values() if shipped(release.chart, release.version)]


def test_each_key_that_we_set_is_in_the_index_with_the_right_type_and_is_not_dead(group):
    releases = public_releases(group)
    assert releases
    for release in releases:
        values = concrete(release.values)
        assert list(check.against(shipped(release.chart, release.version).keys, values)) == []
        assert list(check.dead_keys(release.chart, release.version, values, values)) == []


def in_subcharts(chart, version, file):
    """Each subchart's name, and its file of that name."""
    paths = (path.split("/") for path in chart_files(chart, version))
    return {path[1]: "/".join(path) for path in paths if path[0] == "charts" and path[2:] == [file]}


@cache
def upstream_defaults(chart, version):
    paths = in_subcharts(chart, version, "values.yaml")
    subcharts = {name: chart_document(chart, version, path) or {} for name, path in paths.items()}
    return merge(subcharts, chart_document(chart, version))


def is_in_defaults(defaults, path):
    """The key is there, or lies in a map that the chart leaves empty, or names a label or the like."""
    for key in path:
        if not defaults or any(char in key for char in "./"):
            return True
        if key not in defaults:
            return False
        defaults = defaults[key]
    return True


def is_in_schema(schema, path):
    for key in path:
        schema = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
        if not isinstance(schema, dict):
            return False
    return True


@pytest.mark.upstream
def test_each_key_that_we_set_is_in_upstreams_values_or_crd_and_passes_its_schema(group):
    """This does not go through the index, so a fault there cannot hide one here."""
    for release in public_releases(group):
        chart, values = release.chart, concrete(release.values)
        # The unpacked files start at v24.9.0, where they lack the subchart.
        is_absent = release.version == "v24.6.1" and not has_chart_files(chart, release.version)
        version = "v24.9.0" if is_absent else release.version
        files, defaults, known = chart_files(chart, version), upstream_defaults(chart, version), {}
        if release.id == "operator":
            policy = chart_crds(chart, version)["ClusterPolicy"]
            known = dig(policy["spec"]["versions"][0], "schema.openAPIV3Schema.properties.spec")
        schemas = {(name,): path for name, path in in_subcharts(chart, version, "values.schema.json").items()}
        for prefix, path in ({(): "values.schema.json"} | schemas).items():
            if path in files:
                schema = json.loads(files[path])
                jsonschema.validators.validator_for(schema)(schema).validate(dig(merge(defaults, values), prefix))
                known = known or schema
        paths = [
            path for path, _ in flatten(values) if not (is_in_defaults(defaults, path) or is_in_schema(known, path))
        ]
        lacks_nfd = "node-feature-discovery" not in in_subcharts(chart, version, "values.yaml")
        excused = (*READ_ONLY_BY_TEMPLATES, *(["node-feature-discovery."] if lacks_nfd else []))
        assert [key for key in map(".".join, paths) if not key.startswith(excused)] == [], release.chart


@cache
def upstream_crds():
    charts = (CHARTS[name] for name in ("cert-manager", "kube-prometheus-stack", "network-operator", "kueue"))
    return {kind: crd for chart in charts for kind, crd in chart_crds(chart.name, chart.version).items()}


@pytest.mark.upstream
def test_each_custom_resource_fits_its_real_crd(group):
    bodies = [
        concrete(step.body) for plan in plans(group) for step in plan.steps.values() if isinstance(step, Manifest)
    ]
    for body in bodies:
        if body["kind"] in upstream_crds():
            assert misfits(body, upstream_crds()[body["kind"]]) == []
        else:  # Kubernetes' own kinds, and the two whose vendors publish no CRD.
            assert body["apiVersion"] in BUILT_IN_APIS or body["kind"] in ("Model", "GPUPool")


@pytest.mark.upstream
def test_the_real_charts_render_and_cluster_policy_fits_its_crd(group):
    for release in public_releases(group):
        objects = render(release)
        assert objects
        if release.id == "operator":
            [policy] = [item for item in objects if item["kind"] == "ClusterPolicy"]
            assert misfits(policy, chart_crds(release.chart, release.version)["ClusterPolicy"]) == []
