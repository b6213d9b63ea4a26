"""Which cluster a component deploys to."""

from collections.abc import Mapping
from typing import Any

import pulumi

from gpu_platform.core.findings import FindingsError
from gpu_platform.deploy import sdk
from gpu_platform.plan.stack_file import misspelt_cluster_keys

Provider = pulumi.ProviderResource | None
"""None is the default one."""
CLUSTER_KEYS = ("kubeconfig", "context", "cluster")
"""The arguments of `Client.from_kubeconfig`."""


def provider_in(opts: pulumi.ResourceOptions) -> Provider:
    """The Kubernetes provider that a component's options give its children."""
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    for provider in [*listed, opts.provider]:
        if provider and provider.package == "kubernetes":
            return provider
    return opts.parent.get_provider("kubernetes:helm.sh/v3:Release") if opts.parent else None


def cluster_config(provider: Provider) -> dict[str, Any]:
    """What names the provider's cluster. Values may be Outputs."""
    if provider:
        return {key: sdk.output_of(provider, key) for key in CLUSTER_KEYS}
    config = pulumi.Config("kubernetes")
    is_secret = pulumi.runtime.is_config_secret
    return {key: config.get_secret(key) if is_secret(config.full_key(key)) else config.get(key) for key in CLUSTER_KEYS}


async def known_cluster_config(provider: Provider) -> list[Any]:
    return [(await sdk.settled(value)).value for value in cluster_config(provider).values()]


def refuse_misspelt_cluster(provider: Provider) -> None:
    """For the default provider, in a program that may never read the stack's settings."""
    if not provider and (found := list(misspelt_cluster_keys(sdk.all_config(), pulumi.get_project()))):
        raise pulumi.RunError(str(FindingsError(found)))
