"""Which resources of a preview count, and what each operation on them means."""

import pytest

from support.previews import RELEASE, UNKNOWN, operator, report_of, step, upgrade

NEW_DRIVER = {"driver": {"version": "580.105.08"}}
CONFIG_MAP, SECRET = "kubernetes:core/v1:ConfigMap", "kubernetes:core/v1:Secret"
NODE, POOL = "kubernetes:core/v1:NodePatch", "kubernetes:gpu.getlilac.com/v1alpha1:GPUPool"
PARTITIONED = {"metadata": {"name": "gpu-1", "labels": {"nvidia.com/mig.config": "all-1g.10gb"}}}
A, B = {"data": {"a": "1"}}, {"data": {"a": "2"}}


@pytest.mark.parametrize(
    "source",
    [
        {"chart": "gpu-operator"},
        {"chart": "nvidia/gpu-operator"},
        {"chart": "oci://mirror.test:5000/charts/gpu-operator"},
        {"chart": "oci://mirror.test/charts/gpu-operator:v26.3.3", "version": None},
        {"chart": "https://mirror.test/gpu-operator-v26.3.3.tgz?x=1", "version": ""},
        {"chart": "charts/gpu-operator-v26.3.3.tgz", "version": None},
        {"chart": "..\\charts\\gpu-operator\\"},
    ],
)
def test_a_release_is_known_by_its_chart_and_moving_it_to_another_source_is_harmless(source):
    moved = operator(repositoryOpts={"repo": "https://other.test"}, **source)
    inside = "acme:index:Cluster$"
    assert report_of(step("update", RELEASE, operator(), moved, parent=inside)).verdict == "harmless"
    assert report_of(step("update", RELEASE, moved, moved | {"values": NEW_DRIVER}, parent=inside)).verdict == "evicts"


def test_a_renamed_copy_of_the_chart_is_known_by_its_component():
    old, new = operator(chart="oci://h/ours"), operator(NEW_DRIVER, chart="oci://h/ours")
    assert report_of(step("update", RELEASE, old, new, parent="gpu-platform:index:GpuOperator$")).verdict == "evicts"


def test_a_larger_programs_other_resources_stay_out_of_the_verdict():
    report = report_of(
        step("delete", "aws:s3/bucket:Bucket", A, parent="", name="gpu-operator"),
        step("delete", RELEASE, {"chart": "amd-gpu-operator"}, parent=""),
        step("delete", CONFIG_MAP, A, parent="acme:index:App$"),
        step("delete", "gpu-platform:index:Monitoring", parent=""),
    )
    assert (report.verdict, report.changes) == ("none", [])
    assert report.notes == ["The verdict leaves out changes to 3 other resources of this program."]


@pytest.mark.parametrize(
    ("planned", "verdict"),
    [
        *((step(op, RELEASE, operator(), operator()), "none") for op in ("same", "read", "refresh", "discard")),
        (step("create", RELEASE, None, operator()), "harmless"),
        (step("import", RELEASE, operator(), operator()), "harmless"),
        (step("import", RELEASE, operator(), operator(NEW_DRIVER)), "evicts"),
        (step("import-replacement", RELEASE, operator(), operator()), "destroys"),
        (step("delete", RELEASE, operator()), "destroys"),
        (step("delete", RELEASE, operator(), retained=True), "harmless"),
        (step("delete-replaced", RELEASE, operator()), "destroys"),
        (step("replace", RELEASE, operator(), operator(namespace="b"), replaceReasons=["namespace"]), "destroys"),
        (step("delete", RELEASE, {}, parent=""), "unknown"),
        (step("update", RELEASE, {"chart": "[secret]"}, {"chart": "[secret]", "values": A}, parent=""), "unknown"),
        (step("create", RELEASE, None, {"chart": UNKNOWN}, parent=""), "none"),
        (step("update", RELEASE, operator(), operator(), diffReasons=["version"]), "unknown"),
        (step("create", NODE, None, PARTITIONED, parent=""), "evicts"),
        (step("create", NODE, None, {"metadata": {"name": "a", "labels": {"team": "ml"}}}, parent=""), "none"),
        (step("teleport", RELEASE, operator(), operator()), "unknown"),
        (step("update", RELEASE, operator(), operator()), "unknown"),
        (step("update", RELEASE, None, operator()), "unknown"),
        (step("update", RELEASE, operator(), operator(postrender="./patch")), "unknown"),
        (step("update", RELEASE, operator(), operator(description="pool-nodes-1", timeout=900)), "harmless"),
        (step("update", RELEASE, operator(), operator(version=UNKNOWN)), "evicts"),
        (step("update", RELEASE, operator(), operator(UNKNOWN)), "unknown"),
        (step("update", RELEASE, {"chart": "traefik"}, {"chart": "ingress-nginx"}), "destroys"),
        (
            step("update", RELEASE, {"chart": "traefik", "values": A}, {"chart": "traefik", "values": UNKNOWN}),
            "unknown",
        ),
        (step("replace", CONFIG_MAP, A, B, replaceReasons=["data"]), "harmless"),
        (step("replace", CONFIG_MAP, A, A, replaceReasons=["provider"]), "destroys"),
        (step("replace", SECRET, {"data": "[secret]"}, {"data": "[secret]"}, replaceReasons=["data"]), "harmless"),
        (step("delete", CONFIG_MAP, A), "destroys"),
        (step("replace", "random:index/randomPassword:RandomPassword", A, B), "destroys"),
        (step("create", NODE, None, PARTITIONED), "evicts"),
        (step("delete", NODE, PARTITIONED, retained=True), "harmless"),
        (step("update", POOL, A | {"spec": {}}, A | {"spec": {"workloads": {"inference": False}}}), "evicts"),
        (step("update", "kubernetes:apps/v1:Deployment", A, B), "unknown"),
    ],
)
def test_each_operation_gets_its_verdict(planned, verdict):
    assert report_of(planned).verdict == verdict


def test_labelling_nodes_evicts_nothing_on_a_first_install():
    report = report_of(step("create", RELEASE, None, operator()), step("create", NODE, None, PARTITIONED))
    assert report.verdict == "harmless"


@pytest.mark.parametrize(("type", "verdict"), [(RELEASE, "destroys"), (CONFIG_MAP, "harmless")])
def test_the_three_steps_of_a_replacement_are_one_change(type, verdict):
    steps = [step(op, type, A, B, replaceReasons=["data"]) for op in ("create-replacement", "replace")]
    assert [change.verdict for change in report_of(*steps, step("delete-replaced", type, A)).changes] == [verdict]


def test_a_secret_counts_as_changed_only_where_the_provider_says_so():
    values = {"driver": {"secretEnv": "[secret]"}, "dcgmExporter": {"env": "[secret]"}}
    report = report_of(upgrade(values, values, detailedDiff={"values.dcgmExporter.env[0].value": {"kind": "update"}}))
    assert [(change.path, change.verdict) for change in report.changes] == [("values.dcgmExporter.env", "restarts")]


def test_values_that_are_one_secret_cannot_be_assessed():
    assert report_of(upgrade("[secret]", "[secret]", diffReasons=["values"])).verdict == "unknown"


def test_a_leaf_that_is_not_known_yet_is_taken_to_change_and_hides_no_other():
    report = report_of(upgrade({}, {"driver": {"repository": UNKNOWN}, "gfd": {"version": "v1"}}))
    assert [(change.verdict, change.new) for change in report.changes] == [("evicts", "[unknown]"), ("restarts", "v1")]
    assert "only known during `up`" in report.changes[0].reason
