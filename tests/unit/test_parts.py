"""Each part carries all that the commands need to know of its charts."""

import runpy
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import gpu_platform
from gpu_platform.cluster.components import is_platform
from gpu_platform.cluster.kinds import KINDS
from gpu_platform.commands.impact.resources import RULES
from gpu_platform.commands.impact.verdicts import assess_values
from gpu_platform.core.leaves import is_opaque, map_leaves
from gpu_platform.core.registry import secret_step
from gpu_platform.core.settings import CommonSettings
from gpu_platform.core.steps import Manifest, Namespace
from gpu_platform.core.validation import validate
from gpu_platform.core.values import dig, merge, nest
from gpu_platform.deploy.components import all_components
from gpu_platform.doctor.model.roles import ROLES
from gpu_platform.plan.chart_images import Image, images_in_use
from gpu_platform.plan.indexing.lookup import shipped
from gpu_platform.plan.parts import CHARTS, PARTS
from gpu_platform.plan.planner import make_plan, plan_stack, unchecked_plan
from gpu_platform.plan.settings import PlatformSettings
from gpu_platform.plan.stack_file import StackFile
from support.full_stacks import FULL_STACKS, IMAGES
from support.guides import ByHand
from support.live_install import Cluster
from support.samples import GREENTHREAD, ROOT

each_part = pytest.mark.parametrize("part", PARTS, ids=lambda part: part.name)
each_chart = pytest.mark.parametrize("chart", CHARTS.values(), ids=list(CHARTS))


def plan_of(settings):
    """Even if they lack what a user must supply."""
    return unchecked_plan(validate(PlatformSettings, settings, by_name=False)[0])


@pytest.fixture(scope="module")
def plans():
    """Between them they yield every step."""
    acme = {"issuer": "letsencrypt", "issue": {"web": {"namespace": "shop", "dnsNames": ["shop.gpu-fleet.io"]}}}
    labelled = {"certificates": acme, "monitoring": {"labels": {"team": "gpu"}}, "pools": {"a": {"nodes": ["n1"]}}}
    stacks = [*FULL_STACKS.values(), *(part.implies for part in PARTS), GREENTHREAD | labelled]
    stacks.append({"allocation": "dra", "pools": labelled["pools"], "readiness": {"enabled": False}})
    return [plan_of(stack | IMAGES) for stack in stacks]


def test_every_folder_of_charts_is_in_the_list_of_parts():
    folders = {path.parent for path in Path(gpu_platform.__file__).parent.glob("charts/*/__init__.py")}
    assert folders == {part.folder for part in PARTS}


def test_the_platforms_settings_are_those_of_the_parts():
    tool = runpy.run_path(str(ROOT / "tools/platform_settings.py"))
    assert tool["TARGET"].read_text() == tool["settings_module"](), "Run `make generate`."


def test_no_two_parts_declare_one_key():
    owners = [CommonSettings, *(part.settings for part in PARTS)]
    declared = [name for owner in owners for name in vars(owner).get("__annotations__", {})]
    assert sorted(declared) == sorted(PlatformSettings.model_fields)


@each_part
def test_what_a_part_implies_turns_it_on(part):
    assert part in plan_of(part.implies).parts


@each_part
def test_a_part_names_the_steps_that_it_yields_and_no_others(part, plans):
    ids = {step.id for plan in plans for step in plan.steps_by_part.get(part.name, ())}
    ids -= {added for id in ids for added in (secret_step(id), f"{id}-login")}  # The plan adds those.
    assert [id for id in ids if not part.may_yield(id)] == []
    assert [pattern for pattern in part.step_ids.split() if not any(fnmatchcase(id, pattern) for id in ids)] == []


def test_an_after_that_names_no_possible_step_is_an_error():
    def waiting_for(id):
        return replace(PARTS[0], steps=lambda _: [Namespace("mokka-namespace", "mokka", after=(id,))])

    assert make_plan({}, waiting_for("cert-manager")).needs(Namespace("a", "a", after=("cert-manager",))) == []
    with pytest.raises(ValueError, match="`mokka-namespace` comes after `cert-manger`"):
        make_plan({}, waiting_for("cert-manger"))


@each_part
def test_a_part_lists_the_charts_that_it_installs(part, plans):
    installed = {
        (release.chart, release.id, release.section)
        for plan in plans
        for release in plan.releases.values()
        if release in plan.steps_by_part.get(part.name, ())
    }
    from_the_user = {"liquidcompute", "ai-console"}  # The vendor gives each customer their references.
    listed = {(chart.name, chart.step, chart.section) for chart in part.charts}
    assert {entry for entry in installed if entry[0] not in from_the_user} == listed


@each_chart
def test_check_has_an_index_of_a_public_chart(chart):
    is_public = chart.images is None or chart.images.documented
    assert bool(shipped(chart.name, chart.version)) == is_public, "See CONTRIBUTING.md."


@each_chart
def test_mirror_and_doctor_know_a_chart_that_runs_pods(chart):
    index = shipped(chart.name, chart.version)
    runs_pods = index is None or bool(index.images)
    assert (chart.images is not None, chart.pods is not None) == (runs_pods, runs_pods)


@pytest.mark.parametrize("chart", [chart for chart in CHARTS.values() if chart.pods], ids=lambda chart: chart.name)
def test_a_snapshot_keeps_the_pods_that_run_a_charts_images(chart):
    index = shipped(chart.name, chart.version)
    images = (
        images_in_use(chart.images, index, {}).values() if index else [Image(f"vendor/{chart.name}/controller", "1")]
    )
    pods = [{"metadata": {"name": chart.name}, "spec": {"containers": [{"image": image.name}]}} for image in images]
    assert any(map(is_platform, pods))


@each_chart
def test_impact_can_judge_a_new_version_of_a_chart(chart):
    (change,) = assess_values(chart.name, "1.0.0", "2.0.0", {}, {})
    assert not change.reason.startswith("No rule")


def test_impact_has_rules_for_each_kind_of_object_that_a_part_makes(plans):
    kinds = {step.body["kind"] for plan in plans for step in plan.steps.values() if isinstance(step, Manifest)}
    assert [kind for kind in kinds if not RULES.get(kind)] == []


@each_part
def test_a_part_has_a_component(part):
    assert [cls._part for cls in all_components()].count(part) == 1, "Write its file in deploy/components."


@each_chart
def test_the_component_that_a_chart_names_exists(chart):
    assert chart.component is None or chart.component in gpu_platform.__all__


@each_part
def test_preflight_reads_what_a_parts_charts_ask_it_to_judge(part):
    for chart in part.charts:
        assert not chart.only_one or "Deployment" in part.preflight_kinds
        assert not chart.crd_group or ("CustomResourceDefinition" in part.preflight_kinds and chart.keep_theirs)


@each_chart
def test_doctor_knows_the_role_that_a_chart_gives_its_pods(chart):
    role = chart.pods and chart.pods.role
    assert role is None or set(role.kinds) <= KINDS.keys()
    assert role or not chart.only_one, "Preflight finds another install by its role."
    assert role is None or role in ROLES


@each_part
def test_the_client_can_read_the_kinds_that_a_part_names(part):
    named = [*part.preflight_kinds, *([part.adopt_objects.kind] if part.adopt_objects else [])]
    assert [kind for kind in named if kind not in KINDS] == [], "Add them to cluster/kinds.py."


def as_installed(plan):
    def known(leaf):
        return "hush" if is_opaque(leaf) else leaf

    releases = [release for release in plan.releases.values() if release.chart in CHARTS]
    return Cluster(
        [ByHand(r.chart, r.version or "1.0.0", r.namespace, map_leaves(r.values, known), r.name) for r in releases]
    )


@each_part
def test_adopt_takes_over_what_a_part_installs(part):
    plan = plan_of(FULL_STACKS.get(part.name, part.implies))
    assert {chart.step for chart in part.charts} <= as_installed(plan).propose().imports.keys()


@pytest.mark.parametrize(
    ("base", "key", "value"),
    [
        ({}, "driver.upgrade.drain.timeout", "90s"),
        ({}, "driver.kernelModuleType", "open"),
        ({}, "operands.dcgm", True),
        ({}, "toolkit.containerdSocket", "/run/own.sock"),
        ({"driver": {"mode": "preinstalled"}, "toolkit": {"enabled": True}}, "toolkit.version", "v1.18.1"),
        ({"driver": {"mode": "preinstalled"}}, "driver.root", "/opt/nvidia"),
        ({"driver": {"mode": "mock"}}, "mokka.profile", "t4"),
        ({"allocation": "dra"}, "dra.nodeLabel", "dra-kubelet-plugin"),
        ({"ingress": {"controller": "traefik"}}, "ingress.hostPorts", True),
        ({"ingress": {"controller": "nginx"}}, "ingress.hostPorts", True),
        ({"ingress": {}}, "ingress.replicas", 3),
        ({}, "monitoring.storage", {"size": "50Gi", "storageClass": "fast"}),
        ({}, "monitoring.grafana.storage", {"size": "5Gi"}),
        (FULL_STACKS["lilac"], "lilac.clusterName", "day-shift"),
    ],
)
def test_adopt_reads_a_setting_back_from_the_value_that_it_gives(base, key, value):
    plan = make_plan(merge(base, nest(tuple(key.split(".")), value)))
    assert dig(as_installed(plan).propose().settings, key) == value


def test_relative_paths_start_from_the_project_without_a_change_of_folder(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").touch()
    (tmp_path / "charts").mkdir()
    (tmp_path / "charts" / "gpu-operator-v26.7.0.tgz").touch()
    with monkeypatch.context() as patch:
        patch.delattr("os.chdir")
        plan = plan_stack(StackFile(tmp_path / "Pulumi.dev.yaml", {"gpu-platform:charts": {"directory": "charts"}}))
    assert plan.releases["operator"].source.chart == "./charts/gpu-operator-v26.7.0.tgz"
