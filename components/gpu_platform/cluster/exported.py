"""Clusters that Argo CD or Flux deploys from an export."""

from collections.abc import Iterable

from gpu_platform.cluster.objects import Object, is_pulumi, labels_of, writers_of

EXPORT_LABEL = "gpu-platform/export"
"""On each namespace of an export: `argocd` or `flux`."""


def exporting_tool(namespaces: Iterable[Object]) -> str | None:
    """None if no export was applied, or if Pulumi has since written those namespaces too."""
    marked = (each for each in namespaces if not any(map(is_pulumi, writers_of(each))))
    return next(filter(None, (labels_of(each).get(EXPORT_LABEL) for each in marked)), None)
