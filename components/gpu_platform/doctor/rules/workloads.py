"""What runs on the GPUs: Lilac, GreenThread, and the teams' own pods."""

import re

from gpu_platform.charts.gpu_operator.workloads import PRODUCT_LABEL
from gpu_platform.cluster.objects import at, containers, env, explanation, title
from gpu_platform.core.phrases import some
from gpu_platform.doctor.hits import Cause, Hits, note, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case

_SYNCED = "control plane sync successful"
_NOT_SYNCED = re.compile(
    r"(sync|control.plane|heartbeat|api\.getlilac).*(fail|error|refused|timeout|unauthori|no such host)"
    r"|(fail|error).*(sync|control.plane|api\.getlilac)|\b(degraded|disconnected)\b|invalid api.?key",
    re.I,
)
_UNLICENSED = re.compile(r"unlicen[cs]ed|Licen[cs]eExpired|licen[cs]e.{0,40}(invalid|expired|failed)", re.I)
_LICENSED = re.compile(r"licen[cs]e.{0,30}\b(valid|validated|succe\w+|refreshed)\b", re.I)

DISCONNECTED = Cause(
    "lilac-disconnected",
    "services",
    "Lilac's operator cannot sync with its control plane. After ten minutes it stops its inference pods.",
    "Check `lilac.apiKey`, and that the pod can reach Lilac's control plane (api.getlilac.com by default).",
    "`apiKey` and `controlPlaneUrl`.",
)
UNCONFIRMED = note(
    "lilac-unconfirmed",
    "services",
    f"no `{_SYNCED}` was seen in its log, so its connection is not known.",
    "Look for the cluster in Lilac's dashboard.",
)
EMPTY_POOL = warning(
    "lilac-pool-empty",
    "services",
    "the pool's nodeSelector matches no GPU node.",
    "Use a label that the nodes really have. GPU Feature Discovery writes full names, such as NVIDIA-B200.",
)
WRONG_ALLOCATOR = warning(
    "workload-allocator",
    "services",
    "{part} needs GPUs offered by {needs}, and no node offers any that way.",
    "Set `allocation: {allocation}`.",
)
UNLICENSED = Cause(
    "greenthread-unlicensed",
    "services",
    "GreenThread's licence is not valid, so it refuses Models and new pods.",
    "Check `greenthread.licenceToken`, and that the controller can reach licence.greenthread.ai.",
    "`licence.token`.",
)
NO_RUNTIME_CLASS = warning(
    "runtime-class-missing",
    "toolkit",
    "these pods get GPUs from the scheduler but see none, as the NVIDIA runtime is not the default and CDI is off.",
    "Give them `runtimeClassName: nvidia`, or remove `cdi.enabled: false` from `operator.values`.",
    "CONTAINERD_SET_AS_DEFAULT=true in `toolkit.env`, or `cdi.enabled=true`.",
)


def lilac(case: Case) -> Hits:
    for pod in (pod for pod in case.pods.get(roles.LILAC, ()) if pod.main.running or pod.main.crash):
        log = case.log(pod.main) or ""
        lines = [line for line in log.splitlines() if _SYNCED in line or _NOT_SYNCED.search(line)]
        if lines and _SYNCED not in lines[-1]:
            blip = len(lines) > 1 and _SYNCED in lines[-2]  # One good sync clears one failure.
            yield DISCONNECTED.hit([title(pod.raw)], lines[-1][:300]).error_if(not blip)
        elif not lines and pod.ready:
            yield UNCONFIRMED.hit([title(pod.raw)])
    products = some(filter(None, (node.labels.get(PRODUCT_LABEL) for node in case.gpu_nodes)))
    for pool in case.snapshot.objects("GPUPool") if products else ():
        selector = at(pool, "spec", "nodeSelector") or {}
        if not any(selector.items() <= node.labels.items() for node in case.gpu_nodes):
            yield EMPTY_POOL.hit([title(pool)], f"it selects {selector}; the nodes' GPUs are {products}")


def allocators(case: Case) -> Hits:
    by_plugin = any(node.resources for node in case.gpu_nodes)
    by_claim = any(node.devices for node in case.gpu_nodes)
    if case.setup.has(roles.LILAC) and by_claim and not by_plugin:
        yield WRONG_ALLOCATOR.hit([], part=roles.LILAC.title, needs="the device plugin", allocation="device-plugin")
    no_dra = case.snapshot.knows("DaemonSet") and not case.setup.has(roles.DRA_PLUGIN)
    surely_no_claims = not by_claim and (no_dra or case.snapshot.knows("ResourceSlice"))
    if case.setup.has(roles.GREENTHREAD) and by_plugin and surely_no_claims:
        yield WRONG_ALLOCATOR.hit([], part=roles.GREENTHREAD.title, needs="DRA", allocation="dra")


def licence(case: Case) -> Hits:
    controllers = [pod for pod in case.pods.get(roles.GREENTHREAD, ()) if "controller" in pod.owner]
    lines = (line for pod in controllers for line in (case.log(pod.main) or "").splitlines())
    verdicts = [line for line in lines if _UNLICENSED.search(line) or _LICENSED.search(line)]
    events = (explanation(event) for event in case.snapshot.objects("Event"))
    verdicts = verdicts or [said for said in events if re.search("cluster is unlicenced|^LicenceExpired", said)]
    if verdicts and _UNLICENSED.search(verdicts[-1]):
        yield UNLICENSED.hit([title(pod.raw) for pod in controllers], verdicts[-1][:300])


def runtime_class(case: Case) -> Hits:
    toolkit = [container for spec in case.setup.pods.get(roles.TOOLKIT, ()) for container in containers(spec)]
    settings = dict(case.setup.toolkit_env) | env(*toolkit)
    default = settings.get("NVIDIA_RUNTIME_SET_AS_DEFAULT") or settings.get("CONTAINERD_SET_AS_DEFAULT")
    cdi = case.setup.get("cdi.enabled") or settings.get("CDI_ENABLED") == "true"
    if case.setup.has(roles.TOOLKIT) and str(default).lower() in ("false", "0") and not cdi:
        unfinished = (pod.raw for pod in case.demand.pods if pod.requests and pod.phase != "Succeeded")
        if blind := [pod for pod in unfinished if not at(pod, "spec", "runtimeClassName")]:
            yield NO_RUNTIME_CLASS.hit(map(title, blind))
