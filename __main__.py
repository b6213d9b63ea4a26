"""The gpu-platform program, and the provider of the gpu-platform package. Pulumi starts both from this file."""

import gc

import pulumi

gc.set_threshold(50_000)  # Loading makes many objects and no garbage.


def program() -> None:
    """A GPU platform as the stack's config describes it."""
    from gpu_platform import GpuPlatform, settings_from_config

    platform = GpuPlatform("platform", settings_from_config())
    for name, value in platform.outputs.items():
        pulumi.export(name, value)


if pulumi.runtime.get_root_resource():  # Only a program starts inside a stack.
    program()
else:
    from gpu_platform.deploy.package.provider import main

    main()
