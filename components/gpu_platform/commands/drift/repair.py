"""Restoring the stack's values: what each repair disturbs, and carrying it out."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gpu_platform.charts.gpu_operator.versions import OperatorVersion
from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, at, title
from gpu_platform.cluster.records import Record
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.cluster.transport import ApiError
from gpu_platform.commands.drift import disturbance
from gpu_platform.commands.impact.verdicts import Change
from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.parsing import decode
from gpu_platform.core.secrets import set_command
from gpu_platform.core.steps import Manifest, Namespace, Release, Step
from gpu_platform.core.values import dig
from gpu_platform.drift import releases, survey
from gpu_platform.drift.differences import RELEASE, Drift
from gpu_platform.drift.fields import rebased
from gpu_platform.plan.planner import Plan

_BY_UP = "Only Pulumi can write this. Run `gpu-platform impact`, then `pulumi up --refresh`."


@dataclass(frozen=True)
class Repair:
    title: str
    changes: list[Change]
    run: Callable[[], object]
    is_of_release: bool = False


@dataclass(frozen=True)
class Repairer:
    client: Client
    plan: Plan
    stack: str | None
    config: Path | None

    def repair_of(self, drift: Drift) -> Repair | str:
        """Or else what the user must do."""
        first, step = drift.differences[0], drift.step
        if first.kind == RELEASE and isinstance(step, Release):
            found = self._of_release(step)
        elif drift.restored:
            found = Repair(
                "", disturbance.of_object(drift, self.plan), partial(self._write, drift.live, drift.restored)
            )
        elif not first.field and _has_fixed_name(step):
            run = partial(self._create_by_pulumi, first.kind, first.namespace, first.name)
            found = Repair("", [Change("harmless", "Pulumi makes it again.")], run)
        elif first.kind == "Node" and not first.field:
            found = "The cluster has no such node. Remove it from its pool's `nodes`."
        else:
            found = _BY_UP
        if isinstance(found, str):
            return found
        return replace(
            found, title=first.title, changes=[replace(each, resource=first.title) for each in found.changes]
        )

    def _of_release(self, step: Release) -> Repair | str:
        if (live := survey.record_of(self.client, step)) is None:
            run = partial(self._create_by_pulumi, RELEASE, step.namespace, step.name)
            return Repair("", disturbance.of_reinstall(step), run, is_of_release=True)
        if live.status.startswith(("pending", "uninstalling")):
            return "Helm is at work on it, or was killed. `gpu-platform doctor` says how to unlock it."
        is_downgrade = step.id == "operator" and OperatorVersion(step.version).is_before(OperatorVersion(live.version))
        if is_downgrade and "operator-upgrade-path" not in self.plan.settings.waive:
            return f"NVIDIA supports no downgrade. Set `operator.version: {live.version}`, and run `pulumi up`."
        if (good := next(self._matching(step), None)) is None:
            longer = set_command(f"{step.section}.timeout", secret=False).replace("VALUE", f"{step.timeout // 60 + 1}m")
            return (
                f"No revision has the stack's values. Run `pulumi up`; if it has no change to make, first `{longer}`."
            )
        changes = disturbance.of_rollback(step, live, good)
        return Repair("", changes, partial(self._roll_back, step, good), is_of_release=True)

    def _matching(self, step: Release) -> Iterator[Record]:
        for record in releases.earlier_records(self.client, step):
            if all(each.field == "status" for each in releases.record_differences(step, record, None)):
                yield record

    def _roll_back(self, step: Release, good: Record) -> None:
        file, context = self.client.kubeconfig, self.client.context
        if Client.from_kubeconfig(file, context).server != self.client.server:
            raise CannotRunError("helm would find another cluster than the stack's. Give --kubeconfig FILE.")
        command = ["helm", "rollback", step.name, str(good.revision), f"--namespace={step.namespace}"]
        command += [
            f"--{flag}={value}" for flag, value in {"kube-context": context, "kubeconfig": file}.items() if value
        ]
        _run(*command, f"--timeout={step.timeout}s")

    def _write(self, live: Object | None, restored: Object) -> None:
        """We then give up the fields, or Pulumi would meet a conflict when it next changes them."""
        written = self._replace(live, restored) if live else self.client.create(restored)
        entries = at(written, "metadata", "managedFields") or []
        written["metadata"]["managedFields"] = [each for each in entries if each["manager"] != "gpu-platform"] or [{}]
        with suppress(ApiError):  # A controller has written it meanwhile.
            self.client.replace(written)

    def _replace(self, live: Object, restored: Object, tries: int = 5) -> Object:
        """Controllers write other fields of the object at any moment, such as its status or a node's labels."""
        try:
            return self.client.replace(restored)
        except ApiError as refusal:
            if refusal.status != 409:
                raise
        fresh = self.client.find(live)
        if not (tries and fresh and (again := rebased(live, restored, fresh))):
            raise CannotRunError(f"{title(live)} was changed during the repair, and is left as it is. Run this again.")
        return self._replace(fresh, again, tries - 1)

    def _create_by_pulumi(self, kind: str, namespace: str, name: str) -> None:
        """Only this resource is refreshed and deployed, so nothing else of the stack changes."""
        stack = [f"--stack={self.stack}"] if self.stack else []
        resources = dig(json.loads(_run("pulumi", "stack", "export", *stack)), "deployment.resources") or ()
        id = f"{namespace}/{name}".removeprefix("/")
        urns = [
            each["urn"]
            for each in resources
            if each.get("id") == id and each["type"].removesuffix("Patch").endswith(f":{kind}")
        ]
        if not urns:
            raise CannotRunError(f"The stack has never deployed {kind} {id}. Run `pulumi up`.")
        flags = [
            *stack,
            *([f"--config-file={self.config}"] if self.config else []),
            *(f"--target={urn}" for urn in urns),
        ]
        _run("pulumi", "up", "--refresh", "--yes", "--skip-preview", "--non-interactive", *flags)


def _has_fixed_name(step: Step) -> bool:
    return isinstance(step, Namespace) or (isinstance(step, Manifest) and bool(dig(step.body, "metadata.name")))


def _run(*command: str) -> bytes:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as problem:
        raise CannotRunError(f"Cannot run `{command[0]}`: {problem.strerror}. Install it, and try again.") from None
    if done.returncode:
        said = redact_text(decode(done.stdout + done.stderr)).strip().splitlines()[-20:]
        raise CannotRunError("\n".join([f"`{' '.join(command[:2])}` failed:", *said]))
    return done.stdout
