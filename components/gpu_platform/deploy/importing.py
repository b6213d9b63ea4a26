"""Imports what the `adopt` setting lists."""

import asyncio
from collections.abc import Mapping
from typing import Any

import pulumi

from gpu_platform.core import steps
from gpu_platform.core.findings import CannotRunError
from gpu_platform.deploy.providers import Provider, known_cluster_config


class Importer:
    """Whether to import is only known once the cluster has answered, so a transform sets it as Pulumi registers."""

    def __init__(self, adopted: Mapping[str, str], provider: Provider) -> None:
        self._adopted, self._provider = adopted, provider
        self._ids: dict[str, str | None] = {}

    async def prepare(self, step: steps.Step, owner: pulumi.Resource) -> None:
        """To be awaited last before the step's resource is registered."""
        if step.id not in self._adopted:
            return
        from gpu_platform.cluster.client import Client
        from gpu_platform.cluster.transport import UnreachableError
        from gpu_platform.gates import handover

        config, preview = await known_cluster_config(self._provider), pulumi.runtime.is_dry_run()
        try:
            client = await asyncio.to_thread(Client.from_kubeconfig, *config)
            found = await asyncio.to_thread(handover.prepare, step, self._adopted[step.id], client, preview=preview)
        except CannotRunError as problem:
            if not (preview and isinstance(problem, UnreachableError)):
                raise pulumi.RunError(f"adopt.{step.id}: {problem}") from None
            pulumi.log.warn(f"adopt.{step.id}: this preview cannot show whether `up` imports it. {problem}", owner)
            return
        self._ids[step.id] = found.import_id
        if found.is_deferred:
            note = "shown as a create, but `up` imports it. Previewing that would print its live secrets."
            pulumi.log.warn(f"adopt.{step.id}: {note}", owner)

    def options(self, step: steps.Step, inputs: Mapping[str, Any]) -> pulumi.ResourceOptions:
        if step.id not in self._adopted:
            return pulumi.ResourceOptions()
        # A transform is handed its inputs without their nulls, which mean something to Helm.
        exact: dict[str, Any] = {"values": inputs["values"]} if isinstance(step, steps.Release) else {}

        def transform(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
            if not (id := self._ids.get(step.id)):
                return None
            args.opts.import_ = id
            return pulumi.ResourceTransformResult({**args.props, **exact}, args.opts)

        return pulumi.ResourceOptions(transforms=[transform])
