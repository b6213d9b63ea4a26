"""`gpu-platform impact`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from gpu_platform.cluster import archive, records
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.collect import collect
from gpu_platform.cluster.snapshot import Snapshot
from gpu_platform.cluster.transport import ApiError
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.commands.impact import affected, markdown, preview, terminal
from gpu_platform.commands.impact.report import Report
from gpu_platform.core.findings import CannotRunError, FindingsError
from gpu_platform.core.impact import VERDICTS, severity
from gpu_platform.plan.planner import Plan


def add_arguments(parser: ArgumentParser) -> None:
    saved = "what `pulumi preview --json` printed, or - for standard input; without it, --stack runs the preview"
    parser.add_argument("preview", nargs="?", metavar="PREVIEW.json", help=saved)
    common.add_settings(parser)
    common.add_cluster(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--cluster", action="store_true", help="name the nodes and pods, from the stack's cluster")
    source.add_argument("--snapshot", metavar="PATH", type=Path, help="name the nodes and pods, from a snapshot")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--markdown", action="store_true", help="print a comment for a pull request")
    parser.add_argument(
        "--max-bytes", metavar="N", type=int, default=markdown.COMMENT_BYTES, help="the size of the Markdown, at most"
    )
    failing = "exit 1 at this verdict or a graver one: %(choices)s"
    parser.add_argument("--fail-on", metavar="VERDICT", choices=VERDICTS[1:], help=failing)


def run(options: Namespace) -> int:
    if options.max_bytes < markdown.LEAST_BYTES:
        raise CannotRunError(f"--max-bytes leaves no room for a report. Give {markdown.LEAST_BYTES} or more.")
    if options.snapshot and (options.kubeconfig or options.context):
        raise CannotRunError("Give --snapshot, or --kubeconfig and --context, but not both.")
    previewed, plan = _preview(options), _plan(options)
    client = common.client(options) if _reads_cluster(options) else None
    snapshot = _collect(client, plan) if client else options.snapshot and archive.load(options.snapshot)
    if settings.from_program(options):
        providers = {report.provider for report in settings.components(options)}
        previewed = previewed.without_providers(providers - {settings.one_cluster(options).provider})

    def judge(seen: Snapshot) -> Report:
        return Report.of(previewed, affected.GpuWork(seen, plan), partial(_record, client) if client else None, plan)

    report = archive.examine(snapshot, options.snapshot, judge) if snapshot else Report.of(previewed, plan=plan)
    if options.json:
        output.print_json(report.as_json())
    elif options.markdown:
        sys.stdout.buffer.write(markdown.render(report, options.max_bytes).encode())
    else:
        print(output.inert("\n".join(terminal.lines(report))))
    is_too_grave = options.fail_on and severity(report.verdict) >= severity(options.fail_on)
    return 1 if is_too_grave or not report.is_complete else 0


def _preview(options: Namespace) -> preview.Preview:
    if options.preview not in (None, "-"):
        try:
            return preview.parse(Path(options.preview).read_bytes(), options.preview)
        except OSError as problem:
            fix = "Save a preview with `pulumi preview --json > preview.json`."
            raise CannotRunError(f"Cannot read {options.preview}: {problem.strerror}. {fix}") from None
    if options.preview is None and (options.stack or options.config):
        return preview.run(options.stack, options.config)
    if sys.stdin is None or (options.preview is None and sys.stdin.isatty()):
        raise CannotRunError("Give a saved preview, pipe in `pulumi preview --json`, or name a stack with --stack.")
    return preview.parse(sys.stdin.buffer.read(), "Standard input")


def _plan(options: Namespace) -> Plan | None:
    """For preflight's rules. If the settings are invalid, the preview has failed and says so."""
    with suppress(FindingsError, CannotRunError):
        return settings.cluster_plan(options)[0]
    return None


def _reads_cluster(options: Namespace) -> bool:
    return bool(options.cluster or options.kubeconfig or options.context)


def _collect(client: Client, plan: Plan | None) -> Snapshot:
    for_preflight = (kind for part in (plan.parts if plan else ()) for kind in part.preflight_kinds)
    with output.status_line() as show:
        return collect(client, sorted({*affected.KINDS, "Secret", *for_preflight}), logs=False, progress=show)


def _record(client: Client, namespace: str, name: str) -> records.Record | None:
    with suppress(ApiError):  # The login may not read Secrets. ClusterPolicy then has to do.
        return next(records.newest(client, namespace, name), None)
    return None
