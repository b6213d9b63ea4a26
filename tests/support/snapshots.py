"""Snapshots from loose objects."""

from datetime import UTC, datetime

from gpu_platform.cluster.snapshot import LogKey, Snapshot


def snapshot_of(objects, *, known=(), logs=None, now=None, unseen=None, server_version=None, api_versions=None):
    """`known` names the kinds that are known even if no object of theirs is given."""
    by_kind = {kind: [] for kind in known}
    for item in objects:
        by_kind.setdefault(item["kind"], []).append(item)
    logs = {LogKey(*key): text for key, text in (logs or {}).items()}
    served = None if api_versions is None else frozenset(api_versions)
    return Snapshot(by_kind, now or datetime.now(UTC), unseen or {}, logs, server_version, served)
