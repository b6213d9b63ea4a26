"""`gpu-platform adopt`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gpu_platform.commands import options as common
from gpu_platform.commands import output
from gpu_platform.commands.adopt import install, report, writing
from gpu_platform.commands.adopt.proposal import propose
from gpu_platform.core import findings
from gpu_platform.core.findings import CannotRunError
from gpu_platform.plan import stack_file


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-s", "--stack", metavar="NAME", help="write Pulumi.NAME.yaml, with this stack's encryption")
    parser.add_argument("-o", "--output", "--config", metavar="FILE", type=Path, help="write this file instead")
    parser.add_argument("--dry-run", action="store_true", help="print the file, and write nothing")
    parser.add_argument("--take-suggestions", action="store_true", help="apply our defaults too, which restarts pods")
    parser.add_argument(
        "--skip", action="append", default=[], metavar="NAME", help="leave out NAMESPACE/RELEASE, or an object"
    )
    common.add_cluster(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    path = None if options.dry_run else _destination(options)
    client = common.client(options)
    proposal = propose(install.read(client), options.skip, take_suggestions=options.take_suggestions)
    text, notes = writing.render(proposal, client.context), proposal.notes
    if path:
        writing.write(path, text)
        notes = [*writing.store_secrets(proposal, path, options.stack), *notes]
    notes.sort(key=lambda note: findings.SEVERITIES.index(note.severity))
    if options.json:
        output.print_json({"file": path and str(path), **report.as_json(proposal), **findings.as_json(notes)})
        return 1 if findings.errors(notes) else 0
    print(output.inert("\n".join([*([] if path else [text]), *report.as_text(proposal)])))
    code = output.findings(notes, as_json=False, all_clear="No warnings.")
    print(f"Wrote {path}. Look it over, then run `pulumi up`." if path else "Nothing was written.")
    return code


def _destination(options: Namespace) -> Path:
    if not (options.output or options.stack):
        raise CannotRunError("Say what to write, with --stack NAME or -o FILE, or use --dry-run.")
    path: Path = options.output or stack_file.path_of(options.stack)
    writing.refuse_to_overwrite(path)
    return path
