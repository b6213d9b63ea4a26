"""Runs preflight and the gates during `up`, against the cluster that the caller's provider points at."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, TypeVar

import pulumi

from gpu_platform.core import steps
from gpu_platform.core.findings import CannotRunError, Finding, errors
from gpu_platform.deploy import sdk
from gpu_platform.deploy.own_state import state_reader
from gpu_platform.deploy.providers import Provider, known_cluster_config
from gpu_platform.deploy.two_pass_plan import FinalPlan

T = TypeVar("T")


def warn_unchecked(gate: steps.Gate, owner: pulumi.Resource) -> None:
    if isinstance(gate, steps.GpusReady):
        pulumi.log.warn("GPUs were not checked, as `--target` left out what they need. Run a whole `pulumi up`.", owner)


class Gatekeeper:
    """Imports what reads a cluster only as it runs, so that a preview never loads it."""

    def __init__(self, final: FinalPlan) -> None:
        self._plan, self._hide = final.plan, final.text_without_secrets
        self._failure: pulumi.RunError | None = None
        self._reported: set[str] = set()
        self._compares = self._plan.settings.readiness.enabled and "drift" not in self._plan.settings.waive
        self._matching: dict[str, Future[int | None]] = {}
        """By release, the revision that matched the stack as the run began."""

    async def preflight(self, root: pulumi.Resource, provider: Provider) -> None:
        """Refuse, before anything changes, what cannot work on this cluster."""
        from gpu_platform.cluster.client import Client
        from gpu_platform.gates import entry, matching

        await sdk.settled(root.urn)  # Known once all that the caller depends on exists, the cluster included.
        config = await known_cluster_config(provider)
        self._client = await self._in_thread(lambda: Client.from_kubeconfig(*config))
        context = f"context {self._client.context} at " if self._client.context else ""
        pulumi.log.info(self._hide(f"Cluster: {context}{self._client.server}"), root)
        in_state = state_reader()
        found = await self._in_thread(lambda: entry.check(self._client, self._plan, in_state))
        self._warn([finding for finding in found if finding.severity == "warning"], root)
        if refused := [finding for finding in errors(found) if finding.code not in self._plan.settings.waive]:
            self._fail("These settings cannot work on this cluster. Nothing was changed.", refused)
        # Most releases will not change, so they are compared while Pulumi is busy finding that out.
        ahead = ThreadPoolExecutor(1)
        for id, step in self._plan.releases.items() if self._compares else ():
            self._matching[id] = ahead.submit(matching.matching_revision, self._client, self._plan, step)
        ahead.shutdown(wait=False)

    async def confirm(self, step: steps.Release, owner: pulumi.Resource, release: Any) -> None:
        """Say what Helm waits for while it does. Then check its status, as a refresh makes Pulumi forget a failure."""
        from gpu_platform.gates import matching, releases

        installed = asyncio.ensure_future(sdk.settled(release.status))
        nearly_over = time.monotonic() + step.timeout * 0.6
        while not (await asyncio.wait([installed], timeout=min(30, step.timeout / 5)))[0]:
            with suppress(CannotRunError):  # This only comments, so it must never fail the run.
                late = time.monotonic() > nearly_over
                poll = await asyncio.to_thread(releases.poll, self._client, step, nearly_over=late)
                pulumi.log.info(self._hide(poll.status), owner, ephemeral=True)
                self._warn(poll.findings, owner)
        if not (status := installed.result().value):
            return  # `--target` left it out.
        if unfinished := releases.unfinished(step, status["status"]):
            self._fail(f"Release {step.name} is not installed.", [unfinished])
        if step.id in self._matching and await asyncio.wrap_future(self._matching[step.id]) == status["revision"]:
            return
        await self._match(partial(matching.of_release, self._client, self._plan, step, status["revision"]), owner)

    async def confirm_object(self, step: steps.Step, owner: pulumi.Resource, resource: pulumi.CustomResource) -> None:
        from gpu_platform.gates import matching

        if id := (await sdk.settled(resource.id)).value:  # Or `--target` left it out.
            name = str(id).rpartition("/")[2]
            await self._match(partial(matching.of_object, self._client, self._plan, step, name), owner)

    async def _match(self, compare: Callable[[str], list[Finding]], owner: pulumi.Resource) -> None:
        if not self._compares:
            return
        stack = pulumi.get_stack()
        found = await self._in_thread(lambda: compare(stack))
        if drift := errors(found):
            self._fail("The cluster was changed outside this stack, and Pulumi does not undo that.", drift)
        self._warn(found, owner)

    async def hold(self, gate: steps.Gate, owner: pulumi.Resource, before: Sequence[Any]) -> None:
        """Wait at a gate, showing its progress."""
        from gpu_platform.gates import entry

        if not all([(await sdk.settled(resource.id)).is_known for resource in before]):
            warn_unchecked(gate, owner)
            return
        wait = entry.begin(gate, self._client, self._plan, state_reader())
        shown = None
        while not (outcome := await self._in_thread(wait.look)):
            if self._failure:
                raise self._failure
            if wait.last.status != shown:
                shown = wait.last.status
                pulumi.log.info(self._hide(shown), owner, ephemeral=True)
            await asyncio.sleep(wait.pause)
        if not outcome.done:
            self._fail(outcome.status, outcome.findings)
        self._warn(outcome.findings, owner)
        pulumi.log.info(self._hide(outcome.status), owner, ephemeral=not isinstance(gate, steps.GpusReady))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(work)
        except CannotRunError as problem:
            self._fail(str(problem), [])

    def _warn(self, found: Iterable[Finding], owner: pulumi.Resource) -> None:
        for finding in found:
            is_new = finding.summary not in self._reported
            if is_new and finding.severity != "info" and finding.code not in self._plan.settings.waive:
                self._reported.add(finding.summary)
                pulumi.log.warn(self._hide(str(finding)), owner)

    def _fail(self, headline: str, found: Iterable[Finding]) -> NoReturn:
        """Fail the run. The other gates see this and stop, or Pulumi would sit out their timeouts."""
        self._failure = self._failure or pulumi.RunError(self._hide("\n\n".join([headline, *map(str, found)])))
        raise self._failure
