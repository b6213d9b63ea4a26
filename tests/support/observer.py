"""Watches a sandbox, and says what the GPU Operator did to it."""

import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from gpu_sandbox.cluster.api import url
from gpu_sandbox.cluster.state import State

STATE = "nvidia.com/gpu-driver-upgrade-state"


@dataclass
class Observed:
    changed: set = field(default_factory=set)
    """The operator's DaemonSets whose template changed; `+name` was created and `-name` deleted."""
    cordoned: set = field(default_factory=set)
    evicted: set = field(default_factory=set)
    """The workloads in `default` that lost a pod which had a node."""
    states: dict = field(default_factory=dict)
    """The upgrade states that each GPU node went through."""
    lost_driver: dict = field(default_factory=dict)
    """How many driver pods each node lost."""


def short_name(daemon_set):
    metadata = daemon_set["metadata"]
    owner = metadata["ownerReferences"][0]
    if owner["kind"] == "NVIDIADriver":
        return f"driver/{owner['name']}"
    if metadata["labels"].get("nvidia.com/precompiled") == "true":
        return "precompiled-driver"
    return metadata["name"].removeprefix("nvidia-").removesuffix("-daemonset").removeprefix("device-plugin-")


def is_operand(daemon_set):
    owners = daemon_set["metadata"].get("ownerReferences", [])
    return any(owner["kind"] in ("ClusterPolicy", "NVIDIADriver") for owner in owners)


def is_driver(pod):
    return pod["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "nvidia-driver"


class Observer:
    """Sees every change from the API server's watches, so no state is too short for it."""

    def __init__(self, sandbox):
        self._state = State(sandbox.folder)
        self._changes = []
        for kind in ("Node", "Pod", "DaemonSet"):
            listed = self._state.connect().get(url(kind))
            threading.Thread(target=self._follow, args=[kind, listed], daemon=True).start()

    def forget(self):
        self._changes.clear()

    def observed(self):
        seen, lost = Observed(), Counter()
        for kind, old, new in list(self._changes):
            if kind == "DaemonSet" and is_operand(old or new):
                if not (old and new):
                    seen.changed.add(("+" if new else "-") + short_name(old or new))
                elif old["spec"]["template"] != new["spec"]["template"]:
                    seen.changed.add(short_name(old))
            elif kind == "Node" and old and new and old["metadata"]["name"] != "cpu-1":
                _note_node(seen, old, new)
            elif kind == "Pod" and new is None and (node := old["spec"].get("nodeName")):
                if is_driver(old):
                    lost[node] += 1
                elif old["metadata"]["namespace"] == "default":
                    seen.evicted.add(old["metadata"]["labels"]["app"])
        seen.lost_driver = dict(lost)
        return seen

    def cordon_order(self):
        nodes = ((old, new) for kind, old, new in list(self._changes) if kind == "Node" and old and new)
        return [
            new["metadata"]["name"]
            for old, new in nodes
            if new["spec"].get("unschedulable") and not old["spec"].get("unschedulable")
        ]

    def nodes_with_both_allocators(self):
        """Those on which the device plugin and the DRA plugin ever ran at the same time."""
        running, found = {}, set()
        for _, old, new in (change for change in list(self._changes) if change[0] == "Pod"):
            pod = new or old
            names = {container["name"] for container in pod["spec"]["containers"]} & {"gpus", "nvidia-device-plugin"}
            is_up = new and new["status"]["phase"] == "Running"
            running[pod["metadata"]["uid"]] = {(pod["spec"].get("nodeName"), name) for name in names if is_up}
            now = set().union(*running.values())
            found |= {node for node, name in now if name == "gpus" and (node, "nvidia-device-plugin") in now}
        return found

    def most_cordoned_at_once(self):
        cordoned, most = {}, 0
        for kind, _, new in list(self._changes):
            if kind == "Node" and new:
                cordoned[new["metadata"]["name"]] = new["spec"].get("unschedulable", False)
                most = max(most, sum(cordoned.values()))
        return most

    def _follow(self, kind, listed):
        known = {item["metadata"]["uid"]: item for item in listed["items"]}
        path = f"{url(kind)}?watch=true&timeoutSeconds=86400&resourceVersion={listed['metadata']['resourceVersion']}"
        with suppress(Exception):  # The watch breaks when the sandbox stops.
            for event in self._state.connect().watch(path, "application/json"):
                uid = event["object"]["metadata"]["uid"]
                new = None if event["type"] == "DELETED" else event["object"]
                self._changes.append((kind, known.get(uid), new))
                known[uid] = new


def _note_node(seen, old, new):
    name = new["metadata"]["name"]
    if new["spec"].get("unschedulable") and not old["spec"].get("unschedulable"):
        seen.cordoned.add(name)
    before, after = (node["metadata"]["labels"].get(STATE) for node in (old, new))
    if before != after:
        seen.states.setdefault(name, []).append(after)
