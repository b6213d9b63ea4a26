"""The types of the fields that we read. An API server keeps to them, but a snapshot may have been edited by hand."""

from typing import Any

from gpu_platform.cluster.snapshot import Snapshot

# A shape is a type, a list of one shape, or a map of shapes. `*` is every key of a map, and `!` marks a required one.
_TEXTS = {"*": str}
_SELECTOR = {"matchLabels": _TEXTS, "matchExpressions": [{"key!": str, "values": [str]}]}
_TOLERATIONS = [_TEXTS | {"tolerationSeconds": int}]
_ENV = [{"name!": str, "value": str}]
_METADATA = {
    "namespace": str,
    "labels": _TEXTS,
    "annotations": _TEXTS,
    "generation": int,
    "ownerReferences": [{"name": str, "kind": str}],
    "managedFields": [{"manager": str}],
}
_CONTAINERS = [{"name": str, "image": str, "env": _ENV, "resources": {"limits": dict, "requests": dict}}]
_NODE_TERMS = {"nodeSelectorTerms": [_SELECTOR | {"matchFields": [{"key!": str, "values": [str]}]}]}
_POD_SPEC = {
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "nodeName": str,
    "nodeSelector": _TEXTS,
    "tolerations": _TOLERATIONS,
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": _NODE_TERMS}},
    "volumes": [{"name": str, "hostPath": _TEXTS, "configMap": {"name": str}}],
    "resourceClaims": [_TEXTS],
    "schedulingGates": [_TEXTS],
}
_STATE = {"*": {"reason": str, "startedAt": str, "finishedAt": str}}
_STATUSES = [{"name": str, "image": str, "restartCount": int, "state": _STATE, "lastState": _STATE}]
_POD_STATUS = {"containerStatuses": _STATUSES, "initContainerStatuses": _STATUSES, "resourceClaimStatuses": [_TEXTS]}
_WORKLOAD = {
    "spec": {"template": {"metadata": _METADATA, "spec": _POD_SPEC}, "updateStrategy": {"rollingUpdate": dict}},
    "status": {"*": int, "conditions": list},
}
_OPERAND = {"env": _ENV, "config": {"name": str}, "serviceMonitor": dict, "tolerations": _TOLERATIONS, "labels": _TEXTS}
_DEVICE = {"name": str, "attributes": {"*": {"string": str}}, "taints": [_TEXTS]}
_REQUEST = {"deviceClassName": str, "count": int, "selectors": [{"cel": dict}]}
_UPGRADE = {"upgradePolicy": {"podDeletion": dict, "drain": dict, "waitForCompletion": _TEXTS}}
_SOLVER = {"http01": {"ingress": {"class": str, "ingressClassName": str}}}
_ISSUER = {"spec": {"acme": {"server": str, "email": str, "solvers": [_SOLVER]}}}
_EVERY_KIND = {
    "metadata": _METADATA | {"creationTimestamp": str},
    "status": {
        "conditions": [
            {"type": str, "reason": str, "lastTransitionTime": str, "lastHeartbeatTime": str, "lastUpdateTime": str}
        ]
    },
}
_QUOTAS = [{"name!": str, "resources": [{"name!": str}]}]
_BY_KIND: dict[str, Any] = {
    "Node": {
        "spec": {"taints": [{"key": str, "value": str}], "providerID": str},
        "status": {"nodeInfo": dict, "allocatable": dict, "capacity": dict},
    },
    "Pod": {"spec!": _POD_SPEC, "status": _POD_STATUS},
    "DaemonSet": _WORKLOAD,
    "Deployment": _WORKLOAD,
    "ControllerRevision": {"revision!": int},
    "Event": {
        "involvedObject": _TEXTS,
        "reason": str,
        "lastTimestamp": str,
        "eventTime": str,
        "series": {"lastObservedTime": str},
    },
    "ClusterPolicy": {"spec": {"*": _OPERAND, "driver": _OPERAND | _UPGRADE}},
    "NVIDIADriver": {"spec": {"nodeSelector": _TEXTS} | _UPGRADE},
    "PodDisruptionBudget": {"spec": {"selector": _SELECTOR}},
    "DeviceClass": {"spec": {"extendedResourceName": str}},
    "ResourceSlice": {"spec": {"nodeName": str, "pool": {"name": str}, "devices": [_DEVICE | {"basic": _DEVICE}]}},
    "ResourceClaim": {
        "spec": {"devices": {"requests": [_REQUEST | {"exactly": _REQUEST, "firstAvailable": [_REQUEST]}]}},
        "status": {"allocation": {"devices": {"results": [{"pool": str, "device": str}]}}, "reservedFor": [_TEXTS]},
    },
    "ResourceQuota": {"spec": {"hard": dict}},
    "Service": {"spec": {"ports": [{"name": str}]}},
    "ServiceMonitor": {
        "spec": {"selector": _SELECTOR, "endpoints": [{"port": str}], "namespaceSelector": {"matchNames": [str]}}
    },
    "Prometheus": {"spec": {"serviceMonitorSelector": _SELECTOR, "serviceMonitorNamespaceSelector": _SELECTOR}},
    "ClusterIssuer": _ISSUER,
    "Issuer": _ISSUER,
    "Certificate": {"spec": {"issuerRef": dict}},
    "Challenge": {"spec": {"solver": _SOLVER}, "status": {"reason": str}},
    "ResourceFlavor": {"spec": {"nodeLabels": _TEXTS, "tolerations": _TOLERATIONS}},
    "ClusterQueue": {
        "spec": {"resourceGroups": [{"flavors": _QUOTAS}], "namespaceSelector": _SELECTOR},
        "status": {"flavorsUsage": _QUOTAS, "pendingWorkloads": int},
    },
    "Workload": {"spec": {"queueName": str}},
    "NicClusterPolicy": {"spec": {"ofedDriver": dict}, "status": {"appliedStates": [_TEXTS]}},
    "GPUPool": {"spec": {"nodeSelector": _TEXTS}},
}
_WORDS = {dict: "a map", list: "a list", str: "text", int: "a whole number"}


def remove_malformed(snapshot: Snapshot) -> list[str]:
    """Remove each field that no API server would have sent. It says which those were, and never their values."""
    found = []
    for kind, items in snapshot.by_kind.items():
        kept = []
        for item in items:
            faults: list[str] = []
            if _prune(item, _EVERY_KIND, "", faults) and _prune(item, _BY_KIND.get(kind, {}), "", faults):
                kept.append(item)
            found += [f"{kind} {str(item['metadata'].get('name'))[:100]!r} {fault}" for fault in faults]
        items[:] = kept
    return found


def _prune(value: Any, shape: Any, path: str, faults: list[str]) -> bool:
    """Remove what is malformed inside a value. False if the value itself must go."""
    wanted: Any = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, wanted):
        faults.append(f"needs {_WORDS[wanted]} at {path[1:200]!r}")
        return False
    if isinstance(shape, list):
        value[:] = [item for place, item in enumerate(value) if _prune(item, shape[0], f"{path}[{place}]", faults)]
    elif isinstance(shape, dict):
        every = dict.fromkeys(value, shape["*"]) if "*" in shape else {}
        for key, inner in (every | shape).items():
            name, is_required = key.removesuffix("!"), key.endswith("!")
            is_checked = value.get(name) is not None or is_required or (name in every and key not in shape)
            if is_checked and not _prune(value.get(name), inner, f"{path}.{name}", faults):
                if is_required:
                    return False
                value.pop(name, None)
    return True
