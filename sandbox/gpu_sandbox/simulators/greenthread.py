"""Plays GreenThread as its documentation describes it: a licence that takes a moment, and an agent on each GPU node."""

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.host import Host, Outcome, Program, Result
from gpu_sandbox.simulators.nvidia.dra import publish
from gpu_sandbox.simulators.objects import namespace_of, uid_of
from gpu_sandbox.simulators.store import Cluster

_POLICY = "greenthread-licence"
_BINDING = manifest(
    "ValidatingAdmissionPolicyBinding", _POLICY, spec={"policyName": _POLICY, "validationActions": ["Deny"]}
)
_LICENCE_DELAY = 3


def refuse_models(cluster: Cluster) -> None:
    """Play the webhook with a policy. It is there from the start, as a new policy takes a second to bite."""
    rule = {
        "apiGroups": ["greenthread.ai"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["models", "gpushareclaims"],
    }
    refusal = {"expression": "false", "reason": "Forbidden", "message": "greenthread cluster is unlicenced"}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]}
    cluster.create(manifest("ValidatingAdmissionPolicy", _POLICY, spec=spec))
    cluster.ensure(_BINDING)


def reconcile(cluster: Cluster) -> None:
    controller = cluster.running("greenthread-controller")
    licence = controller and cluster.get("Secret", "greenthread-licence", namespace_of(controller))
    has_token = licence and any(licence.get("data", {}).values())
    if not (licence and has_token and not cluster.has_fault("licence")):
        cluster.ensure(_BINDING)
    elif cluster.elapsed(uid_of(licence), _LICENCE_DELAY):
        if "cached-jwt" not in licence["data"]:
            cluster.patch(licence, {"stringData": {"cached-jwt": "simulated"}})
        if binding := cluster.get("ValidatingAdmissionPolicyBinding", _POLICY):
            cluster.delete(binding)


def publish_gpus(host: Host) -> None:
    gpus = range(len(host.gpus)) if host.driver and host.running("greenthread-agent") else ()
    publish(host, "greenthread.ai", [{"name": f"gpu-{index}"} for index in gpus])


def _engine(host: Host, pod: Obj, container: Obj) -> Outcome:
    secrets = (entry["name"] for entry in pod["spec"].get("imagePullSecrets", []))
    logged_in = any(host.cluster.get("Secret", name, namespace_of(pod)) for name in secrets)
    if container["image"].startswith("licence.greenthread.ai/") and not logged_in:
        return Outcome(Result.CANNOT_PULL, "failed to authorize: 401 Unauthorized")
    if container["name"] == "greenthread-controller" and host.cluster.has_fault("licence"):
        return Outcome(text="ERROR licence validation failed: 401 Unauthorized")
    return Outcome()


PROGRAMS: dict[str, Program] = {f"greenthread-{part}": _engine for part in ("controller", "webhook", "agent")}
