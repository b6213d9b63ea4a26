"""Options that several commands take."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gpu_platform.commands import settings
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.leaves import Secret

if TYPE_CHECKING:
    from gpu_platform.cluster.client import Client


def add_settings(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("-s", "--stack", metavar="NAME", help="take settings from Pulumi.NAME.yaml in this folder")
    source.add_argument("--config", metavar="FILE", type=Path, help="take settings from any stack file")
    in_code = parser.add_argument_group("settings that your own program gives in code")
    in_code.add_argument("--program", action="store_true", help="run the stack's program offline, and take them")
    in_code.add_argument("--component", metavar="NAME", help="the same, for the component NAME or KIND/NAME")
    in_code.add_argument(
        "--preview", dest="by_preview", action="store_true", help="run it through `pulumi preview`, with its login"
    )
    parser.set_defaults(reports=None)


def add_cluster(parser: ArgumentParser) -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", type=Path, help="the kubeconfig to use, as for kubectl")
    parser.add_argument("--context", metavar="NAME", help="the kubeconfig context to use")


def add_snapshot(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--snapshot", metavar="PATH", type=Path, help="read a snapshot, or a folder of kubectl output, not a cluster"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def matching(pattern: str, what: str, convert: Callable[[str], object] = str) -> Callable[[str], object]:
    """An argument's type."""

    def parse(text: str) -> object:
        if not re.fullmatch(pattern, text):
            raise ArgumentTypeError(f"`{text}` is not {what}")
        return convert(text)

    return parse


def client(options: Namespace) -> "Client":
    """For the cluster that the options name, or else the one that `pulumi up` would use with the stack."""
    from gpu_platform.cluster.client import Client  # Commands that work offline should not pay for it.

    config, why_hidden = settings.provider(options) if "config" in options and not options.kubeconfig else ({}, "")
    given = {"kubeconfig": options.kubeconfig, "context": options.context, "cluster": None}
    for key in ("kubeconfig",) if options.context else given:
        if isinstance(value := config.get(key), Secret):
            raise CannotRunError(f"`kubernetes:{key}` is {why_hidden}. Give --kubeconfig FILE.")
        if value:
            given[key] = json.dumps(value) if isinstance(value, dict) else str(value)
    return Client.from_kubeconfig(**given)
