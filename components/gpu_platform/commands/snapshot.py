"""`gpu-platform snapshot`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gpu_platform.cluster import archive, files
from gpu_platform.cluster.collect import collect
from gpu_platform.commands import options as common
from gpu_platform.commands.output import inert, status_line


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="PATH", type=Path, required=True, help="a new folder, or a name that ends in .tar.gz"
    )
    common.add_settings(parser)
    common.add_cluster(parser)


def run(options: Namespace) -> int:
    files.check_free(options.output)
    client = common.client(options)
    with status_line() as show:
        snapshot = collect(client, progress=show)
        show(f"Writing {options.output}")
        archive.save(snapshot, options.output)
    objects, nodes = sum(map(len, snapshot.by_kind.values())), len(snapshot.objects("Node"))
    print(inert(f"Saved {options.output} (nodes: {nodes:,}, objects: {objects:,}, logs: {len(snapshot.logs)})."))
    for kind, why in snapshot.unseen.items():
        print(inert(f"Not seen: {kind}: {why}"))
    print("Credentials were taken out by rule. Names and addresses remain, so look it over before you share it.")
    return 0
