"""Whether `up` imports a step, and what Pulumi gets to read when it does."""

import json
from dataclasses import replace

import pytest

from gpu_platform.cluster import records
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.leaves import Secret
from gpu_platform.gates.handover import Handover, prepare, unadopted
from gpu_platform.plan.planner import make_plan
from support.guides import API_KEY, LILAC, OPERATOR, POOL
from support.live_install import Cluster, record


def hand_over(cluster, settings, id, *, preview=False):
    return prepare(make_plan(settings).steps[id], settings["adopt"][id], cluster, preview=preview)


def test_what_adopt_read_is_imported_and_nothing_else():
    cluster = Cluster([OPERATOR, LILAC], [POOL])
    settings, untouched = cluster.propose().settings, list(cluster.objects)
    assert hand_over(cluster, settings, "operator") == Handover("gpu-operator/gpu-operator")
    assert hand_over(cluster, settings, "lilac-pool-b200-gpu-pool") == Handover("lilac-system/b200-gpu-pool")
    assert cluster.objects == untouched
    cluster.create(record(OPERATOR, revision=2))
    assert hand_over(cluster, settings, "operator") == Handover()
    assert [hand_over(Cluster(), settings, id) for id in settings["adopt"]] == [Handover()] * 3


def test_a_release_with_secrets_is_imported_from_a_revision_without_them():
    cluster = Cluster([OPERATOR, replace(LILAC, values=LILAC.values | {"site": "only-we-know"})])
    settings, untouched = cluster.propose().settings, list(cluster.objects)
    settings["lilac"]["values"]["site"] = Secret("only-we-know")
    assert hand_over(cluster, settings, "lilac", preview=True) == Handover(is_deferred=True)
    assert cluster.objects == untouched
    for _ in range(2):  # As after an `up` that was killed between the two.
        assert hand_over(cluster, settings, "lilac") == Handover("lilac-system/lilac-gpu-operator")
    (last,) = records.newest(cluster, "lilac-system")
    assert last.content["config"] == {"clusterName": "my-gpu-cluster"}
    assert API_KEY not in json.dumps(last.content)
    statuses = [item["metadata"]["labels"]["status"] for item in cluster.list("Secret", "lilac-system")]
    assert statuses == ["superseded", "deployed"]


def test_a_secret_that_was_never_stored_stops_the_import():
    cluster = Cluster([OPERATOR, replace(LILAC, values=LILAC.values | {"proxy": {"password": "HIDDEN"}})])
    settings = cluster.propose().settings
    settings["lilac"]["values"] = {"proxy": {}}
    with pytest.raises(CannotRunError, match=r"--secret --path gpu-platform:lilac\.values\.proxy\.password`"):
        hand_over(cluster, settings, "lilac", preview=True)


def test_a_plain_up_onto_a_hand_made_release_points_at_adopt():
    cluster = Cluster([OPERATOR])
    adopted = make_plan(cluster.propose().settings)
    assert "gpu-platform adopt" in unadopted(cluster, make_plan({}))[0].fix
    assert not unadopted(cluster, adopted)
    cluster.create(record(OPERATOR, revision=2))
    assert "changed by hand since" in unadopted(cluster, adopted)[0].summary
    cluster.create(record(OPERATOR, revision=3, writer="pulumi-resource-kubernetes"))
    assert not unadopted(cluster, make_plan({}))
