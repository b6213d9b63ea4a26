"""`python -m gpu_platform.deploy.offline_preview PROGRAM PROJECT STACK` previews with no login and no cluster.

Standard input is the stack's config as JSON, and then the keys that hold a secret.
"""

import json
import runpy
import sys
from functools import partial
from typing import Any

import pulumi

from gpu_platform.deploy import sdk
from gpu_platform.deploy.providers import CLUSTER_KEYS


class _NothingExists(pulumi.runtime.Mocks):
    def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[None, dict[str, Any]]:
        # An output that is left out would look unknown.
        unset = dict.fromkeys(CLUSTER_KEYS, "") if args.typ == "pulumi:providers:kubernetes" else {}
        return None, unset | args.inputs

    def call(self, args: pulumi.runtime.MockCallArgs) -> tuple[dict[str, Any], None]:
        return {}, None


def main(program: str, project: str, stack: str) -> None:
    config, secret_keys = json.load(sys.stdin)
    run = partial(runpy.run_path, program, run_name="__main__")
    try:
        sdk.run_mocked(run, _NothingExists(), config, secret_keys, project, stack, preview=True)
    except pulumi.RunError as problem:
        sys.exit(str(problem))


if __name__ == "__main__":
    main(*sys.argv[1:])
