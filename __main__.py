"""The gpu-platform program: a GPU platform as the stack's config describes it."""

import pulumi

from gpu_platform import GpuPlatform, settings_from_config

platform = GpuPlatform("platform", settings_from_config())

for name, value in platform.outputs.items():
    pulumi.export(name, value)
