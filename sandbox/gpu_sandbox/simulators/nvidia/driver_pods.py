"""The driver's DaemonSets, as the operator makes them of a ClusterPolicy or of an NVIDIADriver."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.nvidia import pod_parts
from gpu_sandbox.simulators.nvidia.nfd import KERNEL, OS_NAME, OS_VERSION
from gpu_sandbox.simulators.nvidia.policy import COMPONENT, DEPLOY, DRIVER_OWNER, PRESENT, Feature, Policy
from gpu_sandbox.simulators.objects import dig, env_of, labels_of, name_of, uid_of

NAME = "nvidia-driver-daemonset"
MANAGER = "k8s-driver-manager"
PRECOMPILED = "nvidia.com/precompiled"
_DIGEST = "DRIVER_CONFIG_DIGEST"
_MANAGER_ENV = {
    "ENABLE_GPU_POD_EVICTION": "true",
    "ENABLE_AUTO_DRAIN": "false",
    "DRAIN_USE_FORCE": "false",
    "DRAIN_POD_SELECTOR_LABEL": "",
    "DRAIN_DELETE_EMPTYDIR_DATA": "false",
}
_ALONE_ON_ITS_NODE = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {COMPONENT: "nvidia-driver"}}, "topologyKey": "kubernetes.io/hostname"}
        ]
    }
}


def for_policy(policy: Policy, nodes: Sequence[Obj]) -> list[Obj]:
    """One DaemonSet, whose image suits the first node's OS; or if precompiled, one for each kernel."""
    spec, shared = policy.get("driver", {}), policy.get("daemonsets", {})
    if not spec.get("usePrecompiled"):
        return [_daemon_set(policy, spec, shared, labels_of(nodes[0]), NAME, NAME, {})]
    made = []
    for kernel, node in {labels_of(node)[KERNEL]: labels_of(node) for node in nodes}.items():
        name = f"{NAME}-{_in_a_name(kernel)}-{_os_tag(policy, node)}"
        made.append(_daemon_set(policy, spec, shared, node, name, NAME, {KERNEL: kernel}))
    return made


def for_driver_object(policy: Policy, driver: Obj, nodes: Sequence[Obj]) -> list[Obj]:
    """One DaemonSet for each OS among its nodes, and if precompiled, for each kernel."""
    spec, made = driver["spec"], {}
    shared = spec | {"tolerations": [pod_parts.GPU_TOLERATION, *spec.get("tolerations", [])]}
    selector = spec.get("nodeSelector", {}) | {PRESENT: "true"}
    if policy.has(Feature.DRIVER_OWNERS):
        selector[DRIVER_OWNER] = name_of(driver)
    keys = (OS_NAME, OS_VERSION, KERNEL) if spec.get("usePrecompiled") else (OS_NAME, OS_VERSION)
    for node in map(labels_of, nodes):
        alike = {key: node[key] for key in keys}
        name = f"nvidia-gpu-driver-{_os_tag(policy, node)}-{_hash([uid_of(driver), alike.get(KERNEL)])}"
        if name not in made:
            made[name] = _daemon_set(policy, spec, shared, node, name, name, selector | alike)
    return list(made.values())


def digest_of(pod: Obj) -> str:
    """Of a driver pod or its template. Empty under an operator that makes none."""
    return env_of(pod["spec"]["containers"][0]).get(_DIGEST, "")


def _daemon_set(
    policy: Policy, spec: Obj, shared: Obj, node: Mapping[str, str], name: str, app: str, selector: Obj
) -> Obj:
    """`spec` describes the driver, and `shared` has its labels, annotations, tolerations and priority."""
    pod = _pod(policy, spec, node) | pod_parts.placement(shared)
    pod["nodeSelector"] = {f"{DEPLOY}driver": "true"} | selector
    labels = {"app": app, COMPONENT: "nvidia-driver", PRECOMPILED: str(spec.get("usePrecompiled", False)).lower()}
    metadata = {"labels": shared.get("labels", {}) | labels, "annotations": shared.get("annotations", {})}
    return pod_parts.daemon_set(policy, name, metadata, {"type": "OnDelete"}, pod)


def _pod(policy: Policy, spec: Obj, node: Mapping[str, str]) -> Obj:
    driver = pod_parts.container("nvidia-driver-ctr", spec, spec)
    if "@" not in driver["image"]:
        driver["image"] += (f"-{node[KERNEL]}" if spec.get("usePrecompiled") else "") + f"-{_os_tag(policy, node)}"
    if (modules := spec.get("kernelModuleType", "auto")) != "auto":
        pod_parts.set_env(driver, {"KERNEL_MODULE_TYPE": modules})
    if spec.get("secretEnv"):
        driver["envFrom"] = [{"secretRef": {"name": spec["secretEnv"]}}]
    manager_spec = spec.get("manager") or policy.get("driver.manager", {})
    manager = pod_parts.container(MANAGER, manager_spec, manager_spec)
    pod_parts.set_env(manager, _MANAGER_ENV | env_of(manager))
    if dig(spec, "rdma.enabled"):
        on_host = {"USE_HOST_MOFED": "true"} if dig(spec, "rdma.useHostMofed") else {}
        pod_parts.set_env(manager, {"GPU_DIRECT_RDMA_ENABLED": "true"} | on_host)
    lends_secrets = not (policy.has(Feature.OWN_PULL_SECRETS) or policy.uses_driver_objects)
    validator = policy.get("validator", {}) if lends_secrets else {}
    pod: Obj = {
        "hostPID": True,
        "affinity": _ALONE_ON_ITS_NODE,
        "imagePullSecrets": pod_parts.pull_secrets(spec, manager_spec, validator),
        "initContainers": [manager],
        "containers": [driver, driver | {"name": "nvidia-peermem-ctr"}] if dig(spec, "rdma.enabled") else [driver],
        "volumes": [],
    }
    pod_parts.mount(pod, "run-nvidia-validations", "/run/nvidia/validations")
    pod_parts.mount(pod, "host-root", policy.get("hostPaths.rootFS", "/"))
    pod_parts.mount_config(pod, "repo-config", dig(spec, "repoConfig.configMapName") or dig(spec, "repoConfig.name"))
    pod_parts.mount_config(pod, "cert-config", dig(spec, "certConfig.name"))
    pod_parts.mount_config(pod, "kernel-module-config", dig(spec, "kernelModuleConfig.name"))
    if policy.has(Feature.CONFIG_DIGEST):
        # It covers what decides the module that is loaded, and nothing of where or how the pod runs.
        parts = [
            [each.get(key) for key in ("image", "args", "env", "envFrom")] for each in (manager, *pod["containers"])
        ]
        digest = _hash([parts, pod["volumes"], policy.release])
        for each in (manager, driver):
            pod_parts.set_env(each, {_DIGEST: digest})
    if probe := spec.get("startupProbe"):
        driver["startupProbe"] = probe | {"exec": {"command": ["nvidia-smi"]}}
    return pod


def _os_tag(policy: Policy, node: Mapping[str, str]) -> str:
    is_major_only = node[OS_NAME] == "rhel" and policy.has(Feature.MAJOR_RHEL_TAG)
    return node[OS_NAME] + (node[OS_VERSION].partition(".")[0] if is_major_only else node[OS_VERSION])


def _in_a_name(kernel: str) -> str:
    return re.sub("x86_64|aarch64", "", kernel).replace("_", ".").removesuffix(".").lower()


def _hash(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:10]
