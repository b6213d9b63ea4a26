"""End-to-end tests run the real Pulumi CLI against a sandbox, offline. CHARTS and OPERATOR swap in the real things."""

import fcntl
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from gpu_sandbox import Workspace
from gpu_sandbox.deploy import options_for
from gpu_sandbox.workspace import read_stack
from support.samples import ROOT
from support.sandboxes import BASE, running
from support.stack import Stack, as_config


@pytest.fixture
def start_stack(tmp_path):
    """`start_stack(settings, **options)`: a Stack, not yet up, on a new sandbox whose nodes suit it.

    `settings` is a dict, or the name of a sample stack. `options` override the sandbox's Options.
    """
    with ExitStack() as cleanup:
        if lock := os.environ.get("GPU_TEST_LOCK"):  # Lets several test runs take turns on a small machine.
            fcntl.flock(cleanup.enter_context(Path(lock).open("a")), fcntl.LOCK_EX)

        def start(settings, *, project=ROOT, folder="sandbox", **options):
            name = settings if isinstance(settings, str) else "test"
            config = read_stack(project, name) if isinstance(settings, str) else as_config(settings)
            suited = replace(options_for(config, BASE), **options)
            sandbox = cleanup.enter_context(running(tmp_path / folder, suited))
            return Stack(Workspace.prepare(sandbox, project, name, config))

        yield start
