"""The pieces of which the imitation builds its DaemonSets."""

from collections.abc import Mapping

from gpu_sandbox.cluster.api import Obj, manifest
from gpu_sandbox.simulators.nvidia.policy import Policy

GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}


def daemon_set(policy: Policy, name: str, metadata: Obj, strategy: Obj, pod: Obj) -> Obj:
    # The real manifests are in the operator's image, so each release of it changes the templates by itself.
    release = {"gpu-sandbox/manifests": ".".join(map(str, policy.release))}
    template = {"metadata": metadata | {"annotations": metadata["annotations"] | release}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": metadata["labels"]["app"]}}, "updateStrategy": strategy}
    return manifest("DaemonSet", name, policy.namespace, metadata=metadata, spec=spec | {"template": template})


def placement(section: Obj) -> Obj:
    """The fields of a pod that ClusterPolicy's `daemonsets` decides."""
    return {
        "tolerations": section.get("tolerations") or [GPU_TOLERATION],
        "priorityClassName": section.get("priorityClassName") or "system-node-critical",
    }


def container(name: str, section: Obj, settings: Obj) -> Obj:
    """A container with the image and resources of `section`, and the `env` and `args` of `settings`."""
    repository, image, version = (section.get(key) for key in ("repository", "image", "version"))
    if repository and version:
        image = f"{repository}/{image}{'@' if str(version).startswith('sha256:') else ':'}{version}"
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": section.get("imagePullPolicy", "IfNotPresent"),
        "securityContext": {"privileged": True},
        "resources": section.get("resources"),
        "env": settings.get("env"),
        "args": settings.get("args"),
    }


def pull_secrets(*sections: Obj) -> list[Obj]:
    names = dict.fromkeys(name for section in sections for name in section.get("imagePullSecrets") or [])
    return [{"name": name} for name in names]


def set_env(container: Obj, env: Mapping[str, str]) -> None:
    others = [entry for entry in container["env"] or [] if entry["name"] not in env]
    container["env"] = others + [{"name": name, "value": value} for name, value in env.items()]


def mount(pod: Obj, name: str, path: str) -> None:
    pod["volumes"].append({"name": name, "hostPath": {"path": path}})


def mount_config(pod: Obj, name: str, config_map: str | None) -> None:
    if config_map:
        pod["volumes"].append({"name": name, "configMap": {"name": config_map}})
