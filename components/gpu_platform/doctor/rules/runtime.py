"""The container toolkit's settings against each node's container runtime."""

import re
from dataclasses import replace

from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.cluster.objects import at, condition, explanation, grouped
from gpu_platform.core.chart import version_numbers
from gpu_platform.core.distributions import OWN_SOCKETS, RANCHER_SOCKET
from gpu_platform.core.phrases import some
from gpu_platform.doctor.causes import RUNTIME_CONFIG, SOCKET
from gpu_platform.doctor.hits import Cause, Hits, warning
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case, PlannedCase
from gpu_platform.doctor.model.nodes import Node
from gpu_platform.doctor.model.setup import DEFAULT_SOCKET, socket_in
from gpu_platform.doctor.model.stages import NodeReport
from gpu_platform.doctor.rules.stuck import SETTLED

_RUNTIME_DOWN = re.compile("container runtime (is down|status check)|containerd.{0,60}(refused|is down)|no runtime for")
_NO_CNI = re.compile(r"failed to find plugin .{1,40} in path")

TEMPLATE = warning(
    "containerd-template",
    "toolkit",
    "the toolkit's CONTAINERD_CONFIG names a template. RKE2 and k3s then build on the toolkit's output, "
    "and a node can lose its network, or not come back from a reboot.",
    "Remove it: with `distribution: rke2` or `k3s`, the socket is all the toolkit needs. "
    "Then delete the config.toml.tmpl that the toolkit wrote on each node.",
    "keep only CONTAINERD_SOCKET in `toolkit.env`.",
)
NRI = Cause(
    "nri-unsupported",
    "toolkit",
    "the toolkit's NRI plugin needs containerd 1.7.30, or 2.1 and later.",
    "Remove `toolkit.nri`, or upgrade containerd.",
    "`cdi.nriPluginEnabled=false`.",
)
NO_CDI = warning(
    "containerd-without-cdi",
    "toolkit",
    "pods get their GPUs through CDI, which containerd before 2.0 leaves off, and the toolkit will not turn it on.",
    "Upgrade containerd, or set `enable_cdi = true` in its config. `gpu-platform verify` shows whether pods get a GPU.",
)


def _containerd(node: Node) -> tuple[int, ...]:
    runtime = node.info("containerRuntimeVersion")
    return version_numbers(runtime) if runtime.startswith("containerd") else ()


def _edits_config(case: Case) -> bool:
    return case.setup.has(roles.TOOLKIT) and not case.setup.get("cdi.nriPluginEnabled")


def _builds_on_dump(case: Case) -> bool:
    return _edits_config(case) and not str(case.setup.toolkit_env.get("RUNTIME_CONFIG_SOURCE")).startswith("file")


def socket(case: Case) -> Hits:
    if not _edits_config(case) or not (case.setup.spec or case.setup.toolkit_env):
        return
    given = re.sub("^/var/run/", "/run/", socket_in(case.setup.toolkit_env))
    by_socket = grouped(case.at_risk("toolkit"), lambda node: _socket_of(node, given))
    by_socket.pop(given, None)
    for right, nodes in by_socket.items():
        evidence = f"the toolkit uses {given}; {nodes[0].distribution or 'this distribution'} has it at {right}"
        yield SOCKET.hit((node.name for node in nodes), evidence, socket=right).error_if(case.cannot_spare(nodes))


def _socket_of(node: Node, given: str) -> str:
    """Where a node's socket is. Where that cannot be told, whoever gave one is believed."""
    runtime = node.info("containerRuntimeVersion")
    if "k3s" in runtime:
        return RANCHER_SOCKET
    if runtime and not runtime.startswith("containerd"):
        return given
    if node.distribution in OWN_SOCKETS:
        return OWN_SOCKETS[node.distribution] if given in (DEFAULT_SOCKET, *OWN_SOCKETS.values()) else given
    return DEFAULT_SOCKET if given == RANCHER_SOCKET and node.info("kubeletVersion") else given


def config_version(case: Case) -> Hits:
    """By default the toolkit builds on `containerd config dump`, whose version can outrank the file's."""
    if not _builds_on_dump(case):
        return
    down = [] if case.planned else [report for report in case.stuck if _killed_by_toolkit(case, report)]
    for report in down:
        node = report.node
        evidence = f"{node.info('containerRuntimeVersion')} went down; {explanation(condition(node.raw, 'Ready'))}"
        yield replace(RUNTIME_CONFIG.hit([node.name], evidence).at("node"), permanent=report.waited > SETTLED)
    untouched = (node for node in case.at_risk("toolkit") if roles.TOOLKIT not in node.pods)
    nodes = [node for node in untouched if _containerd(node) >= (2, 3) and node.distribution not in OWN_SOCKETS]
    if nodes and not down and (case.planned or nodes[0].distribution == "aks"):
        evidence = f"the nodes run {some(node.info('containerRuntimeVersion') for node in nodes)}"
        certain = nodes[0].distribution in ("aks", "gke") and case.cannot_spare(nodes)
        yield RUNTIME_CONFIG.hit((node.name for node in nodes), evidence).error_if(certain)


def _killed_by_toolkit(case: Case, report: NodeReport) -> bool:
    node = report.node
    validators = node.pods.get(roles.VALIDATOR, ())
    validated = any(pod.first_unready().name == "nvidia-operator-validator" for pod in validators)
    runs_containerd = node.info("containerRuntimeVersion").startswith("containerd")
    if node.ready or node.distribution in ("rke2", "k3s") or not runs_containerd:
        return False
    all_down = roles.TOOLKIT in node.pods and not any(other.ready for other in case.gpu_nodes)
    if all_down and len(case.gpu_nodes) > 1 and _containerd(node) >= (2, 3):
        return True  # What their pods last reported is stale.
    # k0s and MicroK8s keep their config elsewhere, so the toolkit can break it on any version.
    if validated or (_containerd(node)[:1] == (1,) and node.distribution not in OWN_SOCKETS):
        return False
    about = [node.raw, *(pod.raw for pod in node.all_pods)]
    said = [condition(node.raw, "Ready"), *(event for item in about for event in case.warnings(item))]
    if any(_RUNTIME_DOWN.search(explanation(entry)) for entry in said):
        return not node.offers_gpus or node.distribution == "aks"
    return all_down and not node.offers_gpus


def lost_network(case: Case) -> Hits:
    """The toolkit's own pod got a network, and those that came after its rewrite find no CNI plugin."""
    if not _builds_on_dump(case) or any(template(case)):
        return
    for report in case.stuck:
        pods = report.node.all_pods
        if report.overdue and any(pod.ready and pod.role is roles.TOOLKIT for pod in pods):
            said = (text for pod in pods if not pod.ready for text in case.messages_about(pod.first_unready()))
            if lost := next(filter(_NO_CNI.search, said), None):
                yield RUNTIME_CONFIG.hit([report.node.name], lost)


def template(case: Case) -> Hits:
    env = case.setup.toolkit_env
    config = str(env.get("RUNTIME_CONFIG") or env.get("CONTAINERD_CONFIG"))
    if _edits_config(case) and config.endswith(".tmpl"):
        down = [report.node.name for report in case.stuck if report.stage == "node"]
        hit = TEMPLATE.hit(down or [node.name for node in case.gpu_nodes], f"CONTAINERD_CONFIG={config}")
        yield replace(hit, severity="error", stage="node", permanent=False) if down else hit


def nri(case: Case) -> Hits:
    if case.setup.get("cdi.nriPluginEnabled"):
        found = {node: version for node in case.at_risk("toolkit") if (version := _containerd(node))}
        if old := [node for node, version in found.items() if version < (1, 7, 30) or version[:2] == (2, 0)]:
            evidence = f"the nodes run {some(node.info('containerRuntimeVersion') for node in old)}"
            never = [node for node in old if found[node] < (2,)]  # 2.0 has NRI, and is only untested.
            yield NRI.hit((node.name for node in old), evidence).error_if(bool(never) and case.cannot_spare(never))


def nri_without_toolkit(case: Case) -> Hits:
    """`check` refuses this in a stack, but the chart takes it."""
    stuck = [report.node.name for report in case.stuck if report.stage == "toolkit"]
    if stuck and case.running.get("cdi.nriPluginEnabled") and not case.running.has(roles.TOOLKIT):
        yield NRI.hit(stuck).worded(
            "the NRI plugin is part of the toolkit, which is off, so the operands get no driver.",
            "Set `toolkit.enabled: true`, or remove `toolkit.nri`. With Helm: `cdi.nriPluginEnabled=false`.",
        )


def planned_cdi(case: PlannedCase) -> Hits:
    """RKE2 and k3s write containerd's config themselves, and with the toolkit off it is the node image's."""
    uses_cdi = case.plan.settings.operator_version.has(Feature.CDI_BY_DEFAULT) and at(case.setup.spec, "cdi", "enabled")
    if not case.setup.spec or uses_cdi is False or case.setup.has(roles.MOKKA):
        return
    old = (node for node in case.candidates if _containerd(node)[:1] == (1,))
    if nodes := [node for node in old if node.distribution in ("rke2", "k3s") or not case.setup.has(roles.TOOLKIT)]:
        evidence = f"the nodes run {some(node.info('containerRuntimeVersion') for node in nodes)}"
        yield NO_CDI.hit((node.name for node in nodes), evidence)
