"""Adopting kube-prometheus-stack: Grafana keeps its login and its pod, and no new alert starts paging."""

import base64
from typing import Any

import yaml

from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.draft import Draft, Proposal
from gpu_platform.commands.adopt.install import Install
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.leaves import Secret, copy_tree
from gpu_platform.core.parsing import decode
from gpu_platform.core.values import dig, merge, nest

_EXTRAS = {"alerts": "Adds the GPU alerts, which may start paging.", "dashboard": "Adds the GPU fleet dashboard."}
_CHECKSUM = "checksum/secret"


def settings(draft: Draft, record: Record, proposal: Proposal, *, take: bool) -> Draft:
    if take:  # Our login Secret then replaces the chart's, and must hold the same password.
        return draft.set("monitoring.grafana.adminPassword", _password(record))
    for name, reason in _EXTRAS.items():
        key = f"monitoring.{name}"
        draft = draft.set(key, False)
        proposal.suggestions["monitoring", name] = Change("harmless", reason, record.title, key, False, True)
    return draft


def live_values(record: Record, install: Install, *, take: bool) -> tuple[dict[str, Any], list[Change]]:
    """The values to keep, with one that stops the first upgrade from restarting Grafana; and that difference.

    With no password given, the chart makes one for its Secret and another for the pod's checksum of that Secret. An
    upgrade reads the real one back, so the checksum would change although the password does not.
    """
    live, path = copy_tree(record.values), ("grafana", "podAnnotations", _CHECKSUM)
    pods = [dig(item, "spec.template") for item in install.workloads(record) if _is_grafana(item)]
    sums = [dig(pod, ("metadata", "annotations", _CHECKSUM)) for pod in pods]
    if take:
        (live.get("grafana") or {}).pop("adminPassword", None)  # It has become the typed setting.
    if take or not any(sums) or dig(live, path) or dig(record.effective, "grafana.adminPassword"):
        return live, []
    reason = "It repeats the pod's live checksum, which the chart's first upgrade would change for no cause."
    where = f'values.grafana.podAnnotations["{_CHECKSUM}"]'
    return merge(live, nest(path, sums[0])), [Change("harmless", reason, record.title, where, None, sums[0])]


def _password(record: Record) -> Secret | None:
    """The admin password that was given, or else the one in the Secret that the chart rendered."""
    if isinstance(given := dig(record.values, "grafana.adminPassword"), Secret):
        return given
    for document in record.manifest.split("\n---"):
        secret = yaml.safe_load(document) if "admin-password:" in document else None
        if _is_grafana(secret) and (encoded := dig(secret, "data.admin-password")):
            return Secret(decode(base64.b64decode(encoded)))
    return None


def _is_grafana(item: Any) -> bool:
    return bool(dig(item, ("metadata", "labels", "app.kubernetes.io/name")) == "grafana")
