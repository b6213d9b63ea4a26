"""A Pulumi stack on a sandbox, driven as a user would drive it."""

import json
import re
import time

from gpu_sandbox import Workspace
from gpu_sandbox.pool_nodes import add_pool_nodes
from gpu_sandbox.workspace import read_stack


def as_config(settings):
    """Settings as a stack file's keys."""
    return {f"gpu-platform:{key}": value for key, value in settings.items()}


def eventually(condition, seconds=60):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.2)
    return result


def codes_in(output):
    """The codes of the findings in a command's output."""
    return set(re.findall(r" \[(drift|[a-z]+(?:-[a-z]+)+)\]$", output, re.MULTILINE))


class Stack:
    def __init__(self, workspace: Workspace):
        self.workspace, self.sandbox = workspace, workspace.sandbox

    def configure(self, settings):
        """Replace all settings. Charts come from the sandbox, and missing secrets get throwaway values."""
        self.workspace.configure(as_config(settings))

    def add_pool_nodes(self):
        if pools := read_stack(self.workspace.folder, self.workspace.stack).get("gpu-platform:pools"):
            add_pool_nodes(self.sandbox, pools, self.workspace.ask("check")["pools"])

    def run(self, *command, fails=False):
        """A command's whole output. It must succeed, or with `fails` it must fail, and never with a traceback."""
        result = self._finished(command, fails)
        return result.stdout + result.stderr

    def json(self, *command):
        return json.loads(self._finished(command, fails=False).stdout)

    def up(self, *flags, fails=False):
        return self.run("pulumi", "up", "--yes", "--skip-preview", "--non-interactive", *flags, fails=fails)

    def up_changes_nothing(self):
        return self.up("--expect-no-changes")

    def preview(self):
        return self.json("pulumi", "preview", "--json")

    def destroy(self):
        return self.run("pulumi", "destroy", "--yes", "--skip-preview", "--non-interactive")

    def outputs(self):
        return self.json("pulumi", "stack", "output", "--json")

    def get(self, *what):
        """`kubectl get`: one object, or the list of them."""
        found = self.json("kubectl", "get", *what, "--output=json")
        return found["items"] if found["kind"] == "List" else found

    def names(self, *what):
        return sorted(item["metadata"]["name"] for item in self.get(*what))

    def apply(self, *objects):
        path = self.workspace.folder / "objects.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        self.run("kubectl", "apply", "--filename", str(path))

    def releases(self):
        """Helm's releases in every state, by name."""
        listed = self.json("helm", "list", "--all", "--all-namespaces", "--output=json")
        return {release["name"]: release for release in listed}

    def start_gpu_pods(self, count, *, dra=False, gpus=1, prefix="job"):
        """Pods in `default` that each ask for GPUs, by claim or as a resource."""
        container = {"name": "main", "image": "registry.test/training"}
        if dra:
            request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": gpus}}
            claim = {"spec": {"devices": {"requests": [request]}}}
            self.apply(_object("resource.k8s.io/v1", "ResourceClaimTemplate", prefix, claim))
            spec = {
                "containers": [container | {"resources": {"claims": [{"name": "gpu"}]}}],
                "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": prefix}],
            }
        else:
            spec = {"containers": [container | {"resources": {"limits": {"nvidia.com/gpu": gpus}}}]}
        self.apply(*(_object("v1", "Pod", f"{prefix}-{index}", spec) for index in range(count)))

    def _finished(self, command, fails):
        result = self.workspace.run("timeout", "--signal=KILL", "150", *command)  # A stuck gate would wait 20 minutes.
        output = result.stdout + result.stderr
        assert result.returncode not in (-9, 137), f"{' '.join(command)} hung:\n{output}"
        assert bool(result.returncode) == fails, f"{' '.join(command)} exited {result.returncode}:\n{output}"
        assert "Traceback" not in output, output
        return result


def _object(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}
