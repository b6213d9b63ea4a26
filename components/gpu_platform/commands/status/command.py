"""The command line of `status`. What needs the network is imported late, so a run on a snapshot starts sooner."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from gpu_platform.cluster import archive
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.commands.status import census, idle, tables
from gpu_platform.core.findings import CannotRunError
from gpu_platform.doctor.model.case import Case

_KINDS = (
    *("Node", "Pod", "DaemonSet", "ClusterPolicy", "NVIDIADriver"),
    *("ResourceSlice", "ResourceClaim", "Prometheus", "ClusterQueue"),
)
_IDLE_MINUTES = 30


def add_arguments(parser: ArgumentParser) -> None:
    common.add_snapshot(parser)
    parser.add_argument(
        "--idle",
        metavar="MINUTES",
        nargs="?",
        const=_IDLE_MINUTES,
        type=common.matching(r"0*[1-9]\d*", "a whole number of minutes above 0", int),
        help="also list the pods whose GPUs have done no work for this long (default: %(const)s)",
    )
    parser.add_argument(
        "--prometheus", metavar="URL", help="for --idle (default: the cluster's, through the API server)"
    )
    common.add_settings(parser)
    common.add_cluster(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    plan, _ = settings.cluster_plan(options)
    client = None if options.snapshot else common.client(options)
    with output.status_line() as show:
        if client:
            from gpu_platform.cluster.collect import collect

            seen = collect(client, _KINDS, logs=False, progress=show)
        else:
            seen = archive.load(options.snapshot)
    _check_seen(seen)

    def count(snapshot: Snapshot) -> tuple[Case, census.Census]:
        case = Case(snapshot, plan)
        output.leave_to_exit(case)
        return case, census.take(case)

    case, counted = archive.examine(seen, options.snapshot, count)
    document: dict[str, Any] = {name: list(map(vars, rows)) for name, rows in vars(counted).items()}
    texts = [tables.render(counted)]
    if minutes := options.idle or (options.prometheus and _IDLE_MINUTES):
        from gpu_platform.commands.status.prometheus import at_url, in_cluster

        ask = at_url(options.prometheus) if options.prometheus else in_cluster(client, seen.objects("Prometheus"))
        pods, unmeasured = idle.find(case, ask, minutes * 60)
        document |= {"idle": list(map(asdict, pods)), "unmeasured": unmeasured}
        texts.append(tables.render_idle(pods, unmeasured, minutes))
    if options.json:
        output.print_json(document)
    else:
        print(output.inert("\n\n".join(texts)))
    return 0


def _check_seen(snapshot: Snapshot) -> None:
    """A count that left some out would pass GPUs that are held for free ones."""
    needed = ["Node", "Pod", *(["ResourceClaim"] if snapshot.objects("ResourceSlice") else [])]
    for kind in (*needed, *{"ResourceSlice"}.intersection(snapshot.unseen)):
        if not snapshot.knows(kind):
            why = snapshot.unseen.get(kind, "the snapshot has no list of them")
            raise CannotRunError(
                f"Cannot count the GPUs without seeing each {kind}: {why.rstrip('.')}. See docs/reference/snapshots.md."
            )
