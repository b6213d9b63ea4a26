"""`gpu-platform schema`."""

from argparse import ArgumentParser, Namespace

from gpu_platform.commands import output
from gpu_platform.core.settings import ReleaseSettings
from gpu_platform.plan.schema import reference, stack_schema
from gpu_platform.plan.settings import PlatformSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="print the config reference instead")


def run(options: Namespace) -> int:
    if options.markdown:
        print(reference(PlatformSettings, ReleaseSettings))
    else:
        output.print_json(stack_schema(PlatformSettings))
    return 0
