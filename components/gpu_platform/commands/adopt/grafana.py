"""Keeping an adopted Grafana's login, and its pod."""

import base64
from typing import Any

import yaml

from gpu_platform.cluster.records import Record
from gpu_platform.commands.adopt.install import Install
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.leaves import Secret
from gpu_platform.core.parsing import decode
from gpu_platform.core.values import dig, nest

_CHECKSUM = "checksum/secret"


def steadied(record: Record, install: Install) -> tuple[dict[str, Any], list[Change]]:
    """Values that keep the first upgrade from restarting Grafana, and that difference.

    With no password given, the chart makes one for its Secret and another for the pod's checksum of that Secret. An
    upgrade reads the real one back, so the checksum would change although the password does not.
    """
    path = ("grafana", "podAnnotations", _CHECKSUM)
    sums = [
        dig(item, ("spec", "template", "metadata", "annotations", _CHECKSUM))
        for item in install.workloads(record)
        if _is_grafana(item)
    ]
    if not any(sums) or dig(record.values, path) or dig(record.effective, "grafana.adminPassword"):
        return {}, []
    reason = "It repeats the pod's live checksum, which the chart's first upgrade would change for no cause."
    where = f'values.grafana.podAnnotations["{_CHECKSUM}"]'
    return nest(path, sums[0]), [Change(record.title, where, "harmless", reason, None, sums[0])]


def password(record: Record) -> Secret | None:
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
