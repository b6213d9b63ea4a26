"""`gpu-platform check`."""

from argparse import ArgumentParser, Namespace

from gpu_platform.cli import options as common
from gpu_platform.cli import output
from gpu_platform.plan import plan_stack


def add_arguments(parser: ArgumentParser) -> None:
    common.add_settings(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    stack = common.stack(options)
    plan = plan_stack(stack)
    releases = ", ".join(f"{release.name} {release.version or '(unpinned)'}" for release in plan.releases.values())
    return output.findings(plan.warnings, as_json=options.json, all_clear=f"{stack.path} is valid: {releases}.")
