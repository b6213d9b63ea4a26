"""Typed settings for live releases. A wrong or missed guess costs only elegance, as raw values make up the rest."""

from collections.abc import Callable, Mapping
from typing import Any

from gpu_platform.charts.gpu_operator.common import GUIDE_DRA_LABEL
from gpu_platform.charts.gpu_operator.settings import Operands
from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.draft import Draft
from gpu_platform.commands.adopt.install import Choice, Install, helm_owner
from gpu_platform.core import charts
from gpu_platform.core.values import dig, env_of, flatten

_Reader = Callable[[Mapping[str, Any]], Any]


def _duration(path: str) -> _Reader:
    return lambda values: f"{dig(values, path)}s" if type(dig(values, path)) is int else None


def _toolkit_env(name: str) -> _Reader:
    return lambda values: env_of(values, "toolkit").get(name)


def _upgrade(key: str, path: str) -> dict[str, str | _Reader]:
    path = f"driver.upgradePolicy.{path}"
    return {f"driver.upgrade.{key}": _duration(path) if key.endswith("timeout") else path}


def _removal(key: str, path: str) -> dict[str, str | _Reader]:
    fields = {"force": "force", "timeout": "timeoutSeconds", "deleteEmptyDir": "deleteEmptyDir"}
    return {k: v for ours, theirs in fields.items() for k, v in _upgrade(f"{key}.{ours}", f"{path}.{theirs}").items()}


def _volume(spec: Any, size_path: str) -> dict[str, Any] | None:
    size = dig(spec, size_path)
    return {"size": size, "storageClass": dig(spec, "storageClassName")} if size else None


_CLAIM = "prometheus.prometheusSpec.storageSpec.volumeClaimTemplate.spec"
_GUESSES: dict[str, dict[str, str | _Reader]] = {
    charts.GPU_OPERATOR.name: {
        "toolkit.enabled": "toolkit.enabled",
        "toolkit.version": "toolkit.version",
        "toolkit.nri": "cdi.nriPluginEnabled",
        "toolkit.containerdSocket": _toolkit_env("CONTAINERD_SOCKET"),
        "toolkit.configSource": _toolkit_env("RUNTIME_CONFIG_SOURCE"),
        "driver.root": "hostPaths.driverInstallDir",
        **{f"driver.{key}": f"driver.{key}" for key in ("version", "repository", "image", "kernelModuleType")},
        "driver.precompiled": "driver.usePrecompiled",
        **_upgrade("auto", "autoUpgrade"),
        **_upgrade("maxParallel", "maxParallelUpgrades"),
        **_upgrade("maxUnavailable", "maxUnavailable"),
        **_upgrade("waitForPods.selector", "waitForCompletion.podSelector"),
        **_upgrade("waitForPods.timeout", "waitForCompletion.timeoutSeconds"),
        **_removal("podDeletion", "gpuPodDeletion"),
        **_removal("drain", "drain"),
        **_upgrade("drain.enabled", "drain.enable"),
        **_upgrade("drain.podSelector", "drain.podSelector"),
        **{f"operands.{operand}": f"{operand}.enabled" for operand in map(Operands.key_of, Operands.model_fields)},
    },
    charts.DRA_DRIVER.name: {
        "driver.root": "nvidiaDriverRoot",
        "dra.computeDomains": "resources.computeDomains.enabled",
        "dra.nodeLabel": lambda values: (
            "dra-kubelet-plugin" if dig(values, ("kubeletPlugin", "nodeSelector", GUIDE_DRA_LABEL)) else None
        ),
    },
    charts.MOKKA.name: {
        "mokka.profile": "gpu.profile",
        "mokka.count": "gpu.count",
        "mokka.nodeSelector": "nodeSelector",
    },
    charts.TRAEFIK.name: {
        "ingress.defaultClass": "ingressClass.isDefaultClass",
        "ingress.hostPorts": lambda values: dig(values, "ports.web.hostPort") == 80 or None,
        "ingress.serviceType": "service.spec.type",
        "ingress.annotations": "service.annotations",
        "ingress.replicas": "deployment.replicas",
    },
    charts.INGRESS_NGINX.name: {
        "ingress.defaultClass": "controller.ingressClassResource.default",
        "ingress.serviceType": "controller.service.type",
        "ingress.hostPorts": "controller.hostPort.enabled",
        "ingress.annotations": "controller.service.annotations",
        "ingress.replicas": "controller.replicaCount",
    },
    charts.PROMETHEUS_STACK.name: {
        "monitoring.retention": "prometheus.prometheusSpec.retention",
        "monitoring.storage": lambda values: _volume(dig(values, _CLAIM), "resources.requests.storage"),
        "monitoring.grafana.storage": lambda values: _volume(dig(values, "grafana.persistence"), "size"),
    },
    charts.GREENTHREAD.name: {"greenthread.huggingFaceToken": "controller.huggingFaceToken"},
    charts.LILAC.name: {
        **{f"lilac.{key}": key for key in ("controlPlaneUrl", "disconnectTimeout", "resources")},
        "lilac.imageTag": "image.tag",
    },
}
"""By chart: each setting, and where in the values its answer would be."""


def describe(install: Install, choice: Choice) -> Draft:
    """Settings that turn on these releases, under their live names and versions."""
    draft = _sections(install, choice.releases)
    for id, record in choice.releases.items():
        draft = draft.set(f"{draft.release(id).section}.version", record.version)
    for id in sorted(choice.releases, key=lambda id: id == "prometheus-crds"):  # Its namespace follows the stack's.
        record, ours = choice.releases[id], draft.release(id)
        draft = draft.set(f"{ours.section}.releaseName", record.name if record.name != ours.name else None)
        draft = draft.set(f"{ours.section}.namespace", record.namespace if record.namespace != ours.namespace else None)
    if install.distribution != "generic":
        placed = Draft({"distribution": install.distribution, **draft.data})
        draft = placed if placed.is_no_worse_than(draft) else draft
    for id, record in choice.releases.items():
        for key, where in _GUESSES.get(draft.release(id).chart, {}).items():
            draft = _guess(draft, id, record, key, where)
    return draft


def _guess(draft: Draft, id: str, record: Record, key: str, where: str | _Reader) -> Draft:
    """Take a setting if it changes our values, and only towards what is live."""

    def read(values: Mapping[str, Any]) -> Any:
        return dig(values, where) if isinstance(where, str) else where(values)

    before = draft.release(id).ours
    # A chart's default is only worth a setting where ours would differ.
    overruled = any(pin.setting == key for pin in before.missing_from(record.effective))
    value = read(record.effective if overruled else record.values)
    if isinstance(value, dict):
        value = {name: item for name, item in value.items() if item is not None}
    if value is None or dig(draft.data, key) is not None:
        return draft
    tried = draft.set(key, value)
    after = tried.release(id).ours
    changed = [path for path, leaf in flatten(after.tree) if dig(before.tree, path) != leaf]
    misses = [pin for pin in after.missing_from(record.effective) if pin.setting == key or pin.path in changed]
    return tried if after.tree != before.tree and not misses and tried.is_no_worse_than(draft) else draft


def _sections(install: Install, releases: Mapping[str, Record]) -> Draft:
    def live(id: str, path: str) -> Any:
        return dig(releases[id].effective, path) or None if id in releases else None

    draft = Draft({})
    if "operator" in releases:
        mode = "mock" if "mokka" in releases else "container" if live("operator", "driver.enabled") else "preinstalled"
        draft = draft.set("driver.mode", mode)
    elif "mokka" in releases:
        draft = draft.set("driver.mode", "mock")
    if "dra" in releases:
        renamed = releases["dra"].chart != charts.DRA_DRIVER.name
        draft = draft.set("allocation", "dra").set("dra.chart", charts.RENAMED_DRA_DRIVER if renamed else None)
    draft = draft.set("ingress", _ingress(install, releases.get("ingress")))
    draft = draft.set("certificates", {} if "cert-manager" in releases else None)
    if "prometheus" in releases:
        draft = draft.set("monitoring", {} if "prometheus-crds" in releases else {"crds": {"enabled": False}})
    if "greenthread" in releases:
        token = live("greenthread", "licence.token") or live("greenthread", "licenceToken")
        draft = draft.set("greenthread", {}).set("greenthread.licenceToken", token)
    if "lilac" in releases:
        draft = draft.set("lilac", {}).set("lilac.apiKey", live("lilac", "apiKey"))
        draft = draft.set("lilac.clusterName", live("lilac", "clusterName"))
    return draft


def _ingress(install: Install, record: Record | None) -> dict[str, Any] | None:
    """The release's controller, or else the class that something else serves."""
    classes = install.cluster.objects("IngressClass")
    if record is None:
        default = ("metadata", "annotations", "ingressclass.kubernetes.io/is-default-class")
        usable = [item for item in classes if dig(item, default) == "true"] or classes
        return {"controller": "existing", "className": usable[0]["metadata"]["name"]} if len(usable) == 1 else None
    controller = "traefik" if record.chart == charts.TRAEFIK.name else "nginx"
    name = next((item["metadata"]["name"] for item in classes if helm_owner(item) == record.title), controller)
    return {"controller": controller} | ({} if name == controller else {"className": name})
