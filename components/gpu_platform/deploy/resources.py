"""One Pulumi resource for each step."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib import metadata
from typing import Any

import pulumi
from pulumi_kubernetes.helm import v3 as helm

from gpu_platform.core import steps
from gpu_platform.core.leaves import without_unset

Resolver = Callable[[Any], Any]

_FORCE = {"pulumi.com/patchForce": "true"}
"""Take over a label that someone once set by hand, rather than fail on the conflict."""


class KubernetesObject(pulumi.CustomResource):
    """Any object, under the provider's own type token. Importing the SDK's typed classes would cost half a second."""

    def __init__(
        self, name: str, body: Mapping[str, Any], opts: pulumi.ResourceOptions, *, patch: bool = False
    ) -> None:
        group, _, version = body["apiVersion"].rpartition("/")
        token = f"kubernetes:{group or 'core'}/{version}:{body['kind']}{'Patch' if patch else ''}"
        own = pulumi.ResourceOptions(
            version=_provider_version(),
            # Deleting a patch whose object is gone would create the object.
            retain_on_delete=patch or None,
            additional_secret_outputs=["data", "stringData"] if body["kind"] == "Secret" else None,
        )
        super().__init__(token, name, dict(body), opts.merge(own))


@cache
def _provider_version() -> str:
    return metadata.version("pulumi_kubernetes")


def create(step: steps.Step, name: str, resolve: Resolver, opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
    match step:
        case steps.Release():
            return _release(step, name, resolve, opts)
        case steps.Manifest():
            # Pulumi makes an unnamed object's name from the resource's, which must then suit Kubernetes.
            name = name if "name" in step.body["metadata"] else re.sub(r"[^a-z0-9.-]", "-", name.lower()).strip("-")
            return KubernetesObject(name, resolve(step.body), opts)
        case steps.Namespace():
            labels = {"pod-security.kubernetes.io/enforce": "privileged"} if step.privileged else {}
            return _labelled("Namespace", step.name, labels, name, opts)
        case steps.NodeLabels():
            return _labelled("Node", step.node, step.labels, name, opts)
        case steps.Password():
            from pulumi_random import RandomPassword

            return RandomPassword(name, length=32, special=False, opts=opts)
    raise TypeError(f"no resource is known for {type(step).__name__}")


def generated_by(resource: Any) -> Any:
    """What `Generated` stands for: an object's name, or a password."""
    if isinstance(resource, KubernetesObject):
        # Pulumi marks all outputs of a Secret as secret, and a name that is secret would hide the diffs of others.
        return pulumi.Output.unsecret(vars(resource)["metadata"].apply(lambda known: known["name"]))
    return resource.result


def _labelled(
    kind: str, target: str, labels: Mapping[str, str], name: str, opts: pulumi.ResourceOptions
) -> KubernetesObject:
    body = steps.manifest("v1", kind, target, None, labels=dict(labels), annotations=_FORCE)
    return KubernetesObject(name, body, opts, patch=True)


def _has_empty_list(tree: Any) -> bool:
    if isinstance(tree, list):
        return not tree or any(map(_has_empty_list, tree))
    return isinstance(tree, Mapping) and any(map(_has_empty_list, tree.values()))


def _release(step: steps.Release, name: str, resolve: Resolver, opts: pulumi.ResourceOptions) -> helm.Release:
    source = step.source
    repository: Any = without_unset(
        repo=source.repository, username=source.username, password=source.password, ca_file=source.ca_file
    )
    return helm.Release(
        name,
        name=step.name,
        namespace=step.namespace,
        chart=source.chart,
        version=step.version,
        repository_opts=resolve(repository) or None,
        values=resolve(step.values),
        # Providers before 4.30 otherwise drop an empty list like a null, and the chart's default comes back.
        allow_null_values=_has_empty_list(step.values) or None,
        description=step.description,
        timeout=step.timeout,
        disable_openapi_validation=step.upgrades_own_crds or None,
        reset_values=True,  # Or Helm keeps the old values when the last one is removed.
        max_history=10,
        opts=opts,
    )
