"""`gpu-platform values`."""

from argparse import ArgumentParser, Namespace

import yaml

from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.leaves import printable


class _Dumper(yaml.SafeDumper):
    """Prints embedded files, such as MIG layouts, as blocks and not as one escaped line."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("release", nargs="?", help="show only this release, which makes a values file for helm")
    common.add_settings(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    plan = settings.plan(options)
    settings.warn_of_gaps(plan.warnings)
    releases = [
        {
            "name": release.name,
            "namespace": release.namespace,
            "chart": release.source.reference,
            "version": release.version,
            "values": printable(release.values),
            "dependsOn": [earlier.name for earlier in plan.releases_before(release)],
        }
        for release in plan.releases.values()
        if options.release in (None, release.name)
    ]
    if not releases:
        names = ", ".join(release.name for release in plan.releases.values())
        raise CannotRunError(f"This stack has no release `{options.release}`. It has: {names}.")
    if options.json:
        output.print_json({"releases": releases})
        return 0
    for entry in releases:
        after = f", after {', '.join(entry['dependsOn'])}" if entry["dependsOn"] else ""
        title = f"{entry['namespace']}/{entry['name']}: {entry['chart']} {entry['version'] or '(unpinned)'}{after}"
        print(f"---\n# {output.inert(title)}\n{yaml.dump(entry['values'], Dumper=_Dumper, sort_keys=False)}", end="")
    return 0
