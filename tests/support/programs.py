"""Each component's least arguments, and running programs as their authors' own tests would."""

import pulumi

from gpu_platform.deploy.components import all_components

COMPONENTS = {cls.__name__: cls for cls in sorted(all_components(), key=lambda cls: cls.__name__)}
LEAST_ARGS = {name: {} for name in COMPONENTS} | {
    "Fabric": {"kind": "infiniband"},
    "Queues": {"teams": {"lab": {"namespaces": ["lab"], "gpus": {"default": 8}}}},
    "GreenThread": {"licence_token": "hush", "version": "1.0.0"},
    "Lilac": {"api_key": "hush", "cluster_name": "night-shift"},
}


def output_of_a_resource(value=None):
    """With no value it is unknown in a preview."""
    return pulumi.CustomResource("cloud:index:Thing", "thing", {"value": value}).value


def inputs_of(recording):
    return {resource.urn: resource.inputs for resource in recording.resources}
