"""`gpu-platform check`."""

from argparse import ArgumentParser, Namespace

from gpu_platform.charts.gpu_operator.pools.offer import offers
from gpu_platform.commands import options as common
from gpu_platform.commands import output
from gpu_platform.core.findings import as_json
from gpu_platform.plan.planner import plan_stack


def add_arguments(parser: ArgumentParser) -> None:
    common.add_settings(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    stack = common.stack(options)
    plan = plan_stack(stack)
    pools = offers(plan.settings)
    if options.json:
        extra = {"pools": {name: pool.as_output() for name, pool in pools.items()}} if pools else {}
        output.print_json(as_json(plan.warnings) | extra)
        return 0
    for pool in pools.values():
        print(f"{pool}\n")
    releases = ", ".join(f"{release.name} {release.version or '(unpinned)'}" for release in plan.releases.values())
    return output.findings(plan.warnings, as_json=False, all_clear=f"{stack.path} is valid: {releases}.")
