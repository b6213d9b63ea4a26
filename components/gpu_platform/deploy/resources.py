"""One Pulumi resource for each step."""

import re
from importlib import metadata
from typing import Any

import pulumi
from pulumi_kubernetes.helm import v3 as helm

from gpu_platform.core import steps
from gpu_platform.core.leaves import without_unset
from gpu_platform.deploy import sdk

_FORCE = {"pulumi.com/patchForce": "true"}
"""Take over a label that someone once set by hand, rather than fail on the conflict."""
_PROVIDER_VERSION = metadata.version("pulumi_kubernetes")


def inputs(step: steps.Step) -> dict[str, Any]:
    """A step's resource's inputs, as plain data."""
    match step:
        case steps.Release():
            return _release_inputs(step)
        case steps.Manifest():
            return dict(step.body)
        case steps.Patch() | steps.Namespace() | steps.NodeLabels():
            return {**step.patch, "metadata": {**step.patch["metadata"], "annotations": _FORCE}}
        case steps.Password():
            return {"length": 32, "special": False}
    raise TypeError(f"no resource is known for {type(step).__name__}")


def create(step: steps.Step, name: str, given: dict[str, Any], opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
    """`given` is the step's `inputs`, with their Outputs."""
    if isinstance(step, steps.Release):
        only_at_install = pulumi.ResourceOptions(ignore_changes=["disableOpenapiValidation"])
        return helm.Release(name, opts=opts.merge(only_at_install), **given)
    if isinstance(step, steps.Password):
        from pulumi_random import RandomPassword

        return RandomPassword(name, opts=opts, **given)
    if isinstance(step, steps.Manifest) and step.first_only:
        opts = opts.merge(pulumi.ResourceOptions(ignore_changes=list(step.first_only)))
    if isinstance(step, steps.Manifest) and "name" not in step.body["metadata"]:
        # Pulumi makes an unnamed object's name from the resource's, which must then suit Kubernetes.
        name = re.sub(r"[^a-z0-9.-]", "-", name.lower()).strip("-")
    return _kubernetes_object(name, given, opts, patch=not isinstance(step, steps.Manifest))


def _kubernetes_object(
    name: str, body: dict[str, Any], opts: pulumi.ResourceOptions, *, patch: bool
) -> pulumi.CustomResource:
    """Any object, under the provider's own type token. Importing the SDK's typed classes would cost half a second."""
    group, _, version = body["apiVersion"].rpartition("/")
    token = f"kubernetes:{group or 'core'}/{version}:{body['kind']}{'Patch' if patch else ''}"
    own = pulumi.ResourceOptions(
        version=_PROVIDER_VERSION,
        retain_on_delete=patch or None,  # Deleting a patch whose object is gone would create the object.
        additional_secret_outputs=["data", "stringData"] if body["kind"] == "Secret" else None,
    )
    return pulumi.CustomResource(token, name, dict(body), opts.merge(own))


def generated_by(resource: Any) -> Any:
    """What `Generated` stands for: an object's name, or a password."""
    if hasattr(resource, "result"):
        return resource.result
    # Mocks that only return their inputs generate no name.
    mocked = resource.pulumi_resource_name
    name = sdk.output_of(resource, "metadata").apply(lambda known: (known or {}).get("name", mocked))
    # Pulumi marks all outputs of a Secret as secret, and a name that is secret would hide the diffs of others.
    return pulumi.Output.unsecret(name)


def _release_inputs(step: steps.Release) -> dict[str, Any]:
    source = step.source
    repository = without_unset(
        repo=source.repository, username=source.username, password=source.password, ca_file=source.ca_file
    )
    return {
        "name": step.name,
        "namespace": step.namespace,
        "chart": source.chart,
        "version": step.version,
        "repository_opts": repository or None,
        "values": step.values,
        "description": step.description,
        "timeout": step.timeout,
        # Helm leaves this check to any API server since 1.27, yet parses the server's schema anew for each object.
        "disable_openapi_validation": True,
        "reset_values": True,  # Or Helm keeps the old values when the last one is removed.
        "max_history": 10,
    }
