"""When a wait ends, and what is said of Helm's own."""

from gpu_platform.cluster.transport import UnreachableError
from gpu_platform.gates import releases
from gpu_platform.gates.waiting import Poll, Wait
from gpu_platform.plan.planner import make_plan
from support.clusters import Cluster

RELEASES = make_plan({"ingress": {}}).releases


def outcomes(*polls):
    """Look once a minute, with a timeout of 150 s."""
    now, remaining = [0], list(polls)

    def poll():
        now[0] += 60
        if isinstance(result := remaining.pop(0), Exception):
            raise result
        return result

    wait = Wait(poll, "GPUs are not ready", 150, "readiness.timeout", lambda: now[0])
    return [wait.look() for _ in polls]


def test_a_wait_with_no_progress_times_out_and_names_its_setting():
    *waiting, last = outcomes(*[Poll(False, "gpu-3: waiting for the driver")] * 3)
    assert waiting == [None, None]
    assert last.status == (
        "GPUs are not ready after 150 s without progress (`readiness.timeout`): gpu-3: waiting for the driver"
    )


def test_progress_starts_the_timeout_again():
    *waiting, last = outcomes(*(Poll(False, "rolling", progress=step) for step in range(9)), Poll(True, "ready"))
    assert not any(waiting)
    assert last.done


def test_an_absent_api_server_is_waited_out_but_a_fatal_cause_is_not():
    away, fatal = outcomes(UnreachableError("Cannot reach the cluster"), Poll(False, "no headers", fatal=True))
    assert away is None
    assert (fatal.done, fatal.status) == (False, "GPUs are not ready: no headers")


def test_a_load_balancer_that_never_comes_is_named_before_helm_gives_up():
    cluster = Cluster()
    cluster.add("Service", "traefik", "traefik", spec={"type": "LoadBalancer"})
    early, late = (releases.judge(cluster.snapshot(), RELEASES["ingress"], nearly_over=over) for over in (False, True))
    assert (early.status, early.findings) == ("Helm is waiting for Service traefik", ())
    assert "no load balancer has given it an address" in str(late.findings[0])


def test_a_known_cause_in_a_releases_pods_is_named_at_once_and_only_for_that_release():
    cluster = Cluster(bare=True)
    pod = cluster.deploy("gpu-operator", "gpu-operator")
    cluster.hold(pod, how="pull", message="429 Too Many Requests")
    assert releases.judge(cluster.snapshot(), RELEASES["operator"], nearly_over=False).findings[0].code == "image-pull"
    assert releases.judge(cluster.snapshot(), RELEASES["ingress"], nearly_over=True).findings == ()
