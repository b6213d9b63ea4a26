"""The command line of `export`."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gpu_platform.cluster.objects import title
from gpu_platform.commands import options as common
from gpu_platform.commands import output, settings
from gpu_platform.commands.export import argocd, flux, folder, gaps
from gpu_platform.commands.export.bundle import bundle_of
from gpu_platform.commands.export.places import NO_REPOSITORY, Place
from gpu_platform.commands.export.readme import readme
from gpu_platform.commands.export.text import as_documents
from gpu_platform.core.findings import CannotRunError, Finding, FindingsError, as_json, warning
from gpu_platform.core.phrases import counted
from gpu_platform.plan.planner import Plan, unchecked_plan

_TITLES = {"argocd": "Argo CD", "flux": "Flux"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--format", required=True, choices=_TITLES, help="the tool that will apply the files")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", type=Path, help="a folder in a Git repository")
    parser.add_argument("--repo", help="its URL for Argo CD, or its GitRepository's name for Flux (flux-system)")
    parser.add_argument("--path", help="the folder's path in that repository (default: as it lies in its checkout)")
    namespace = common.matching(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", "a namespace")
    parser.add_argument("--namespace", type=namespace, help="where the tool runs (default: argocd or flux-system)")
    parser.add_argument("--replace", action="store_true", help="write over the export of another stack or format")
    common.add_settings(parser)
    common.add_json(parser)


def run(options: Namespace) -> int:
    given = _plan(options)
    if unknown := [each.subjects[0] for each in given.warnings if each.code == settings.LEFT_OUT]:
        raise CannotRunError(f"The program gives {', '.join(unknown)} as a secret or an Output. Export a stack file.")
    unsafe = list(gaps.refusals(given))
    if unsafe and gaps.UNSAFE not in given.settings.waive:
        raise FindingsError(unsafe)
    tool, place = argocd if options.format == "argocd" else flux, _place(options)
    bundle = bundle_of(_with_remote_charts(given), options.format)
    lost = [replace(each, severity="warning", fix="") for each in unsafe]
    lost += gaps.losses(
        bundle, options.format, options.stack or "NAME", has_local_charts=bool(given.settings.charts.directory)
    )
    to_supply = [*tool.to_supply(bundle, place), *bundle.to_supply]
    files = {name: as_documents(objects) for name, objects in tool.files(bundle, place).items()}
    files["README.md"] = readme(_TITLES[options.format], tool.first_steps(bundle, place), to_supply, lost)
    stack = options.stack or (options.config.stem.removeprefix("Pulumi.") if options.config else "")
    source = " ".join(filter(None, [options.format, stack, options.component]))
    removed = folder.update(options.output, files, source, replace=options.replace)

    found = given.unwaived([*given.warnings, *_unplaced(place, options), *lost[len(unsafe) :]])
    if options.json:
        secrets = [
            {"kind": item["kind"], **item["metadata"], "keys": sorted(item.get("stringData", ()))} for item in to_supply
        ]
        output.print_json({"files": sorted(files), "removed": removed, "secrets": secrets} | as_json(found))
        return 0
    for finding in found:
        print(f"{finding.severity}: {output.inert(str(finding))}\n")
    lines = [f"Wrote {counted(len(files), 'file')} to {options.output}. Its README.md says how to install them."]
    lines += [*(f"Removed {name}" for name in removed), *(f"You must supply {title(item)}" for item in to_supply)]
    print(output.inert("\n".join(lines)))
    return 0


def _plan(options: Namespace) -> Plan:
    """Who deploys with Argo CD or Flux may have no Pulumi to encrypt a secret with."""
    fix = "Write `{secure: supplied}` as its value. An export only needs to know that there is one."
    try:
        return settings.whole_plan(options)
    except FindingsError as invalid:
        found = (replace(each, fix=fix) if each.code == "secret-required" else each for each in invalid.findings)
        raise FindingsError(found) from None


def _with_remote_charts(plan: Plan) -> Plan:
    if not plan.settings.charts.directory:
        return plan
    charts = plan.settings.charts.model_copy(update={"directory": None})
    remote = unchecked_plan(plan.settings.model_copy(update={"charts": charts}), plan.only)
    steps = {part: own for part, own in remote.steps_by_part.items() if part in plan.steps_by_part}
    return replace(plan, steps_by_part=steps)


def _checkout(path: Path) -> Path | None:
    return next((each for each in (path, *path.parents) if (each / ".git").exists()), None)


def _place(options: Namespace) -> Place:
    full, repository = options.output.resolve(), options.repo or ""
    path = options.path or full.relative_to(_checkout(full) or full.parent).as_posix()
    path = path.removeprefix("./").strip("/") or "."
    if options.format == "flux":
        if not re.fullmatch(r"[a-z0-9.-]*", repository):
            raise CannotRunError("For Flux, --repo is the name of a GitRepository. `flux get sources git` lists them.")
        return Place(path, repository or "flux-system", options.namespace or flux.NAMESPACE)
    if re.match(r"\w+://[^/]*:[^/]*@|https?://[^/]*@", repository):
        raise CannotRunError("--repo holds a login. Leave it out, and give it to Argo CD with `argocd repo add`.")
    if repository and not re.fullmatch(r"\w+://\S+|\S+@\S+:\S+", repository):
        raise CannotRunError("For Argo CD, --repo is the URL of the Git repository that will hold the folder.")
    return Place(path, repository or NO_REPOSITORY, options.namespace or argocd.NAMESPACE)


def _unplaced(place: Place, options: Namespace) -> Iterator[Finding]:
    if place.repository == NO_REPOSITORY:
        yield warning(
            gaps.LOST, "--repo", "application.yaml names no Git repository.", "Export again with `--repo URL`."
        )
    if not (options.path or _checkout(options.output.resolve())):
        cause = f"the folder is in no Git checkout, so the files assume that it will lie at `{place.path}`."
        yield warning(gaps.LOST, "--path", cause, "If it will not, export again with `--path PATH`.")
