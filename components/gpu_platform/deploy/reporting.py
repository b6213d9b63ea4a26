"""Reporting a component's settings to a command that has started this program."""

import os
from pathlib import Path
from typing import Any
from uuid import uuid4

import pulumi

from gpu_platform.core.findings import Finding
from gpu_platform.core.leaves import is_opaque, is_output, leaves_of, map_leaves
from gpu_platform.deploy import sdk
from gpu_platform.deploy.providers import Provider, cluster_config
from gpu_platform.deploy.request import Request
from gpu_platform.plan.component_report import FOLDER_VARIABLE, ComponentReport

_HIDDEN = {"secure": None}


def is_asked() -> bool:
    """If so, mistakes go to the command, and the preview carries on to the program's other components."""
    return FOLDER_VARIABLE in os.environ and pulumi.runtime.is_dry_run()


async def report(kind: str, name: str, request: Request, findings: list[Finding]) -> None:
    final, provider = await request.plans.final, request.provider
    made = ComponentReport(
        kind=kind,
        name=name,
        part=final.plan.only.name if final.plan.only else None,
        settings=await _without_secrets(final.open_settings()),
        left_out=[leaf.key for leaf in final.hidden],
        findings=findings,
        folder=Path.cwd(),
        provider=provider.pulumi_resource_name if provider else None,
        cluster=await _cluster(provider),
    )
    Path(os.environ[FOLDER_VARIABLE], f"{uuid4()}.json").write_text(made.model_dump_json(), encoding="utf-8")


async def _cluster(provider: Provider) -> dict[str, Any]:
    settled = {key: await sdk.settled(value) for key, value in cluster_config(provider).items()}
    # A real preview also calls a key unknown that was never given. One known key is then enough to name the cluster.
    is_named = not sdk.is_mocked() and any(its.is_known for its in settled.values())
    hidden = [key for key, its in settled.items() if its.is_secret or not (its.is_known or is_named)]
    return {key: _HIDDEN if key in hidden else its.value for key, its in settled.items()}


async def _without_secrets(tree: Any) -> Any:
    settled = {id(leaf): await sdk.settled(leaf) for leaf in leaves_of(tree) if is_output(leaf)}

    def shown(leaf: Any) -> Any:
        if (its := settled.get(id(leaf))) and its.is_known and not its.is_secret:
            return its.value
        return _HIDDEN if is_opaque(leaf) else leaf

    return map_leaves(tree, shown)
