"""The Pulumi CLI and its providers: from PATH, else from Pulumi's own downloads, else built with Go."""

import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from gpu_sandbox.errors import SandboxError
from gpu_sandbox.tools.cache import cache_folder, cached, is_cached, reachable, say
from gpu_sandbox.tools.conda import conda_programs

_MODULE = Path(__file__).parent / "gobuild"
_CLI_VERSION = "3.215.0"
_PROVIDER_VERSION = "4.25.0"
_GO_NEEDED = (1, 24, 7)
_PROVIDER = "pulumi-resource-kubernetes"
_YAML_HOST = "pulumi-language-yaml"
_PACKAGES = {
    _PROVIDER: f"./{_PROVIDER}",
    "pulumi": "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi",
    _YAML_HOST: f"github.com/pulumi/pulumi-yaml/cmd/{_YAML_HOST}",
    "typescript-sdk": "./typescript-sdk",
}


@dataclass(frozen=True)
class Pulumi:
    """A working set of Pulumi programs."""

    origin: str
    cli: Path
    providers: Path
    """A folder of downloaded plugins, or else the one Kubernetes provider that we built."""


def pulumi_programs(*, offline: bool, optimised: bool) -> Pulumi:
    """Find or install Pulumi. `optimised` asks the Go build for a faster provider, at twice the build time."""
    own = _users_cli()
    downloads = f"pulumi/downloads-{version('pulumi-kubernetes')}-{version('pulumi-random')}"
    if is_cached(downloads) or (not offline and reachable("https://get.pulumi.com")):
        cli = own or cached("pulumi/cli", _download_cli) / "bin" / "pulumi"
        plugins = cached(downloads, lambda home: _download_providers(cli, home)) / "plugins"
        return Pulumi(f"{cli}, with Pulumi's own providers", cli, plugins)

    provider = _build(_PROVIDER, optimised)
    providers = f"Kubernetes provider {_PROVIDER_VERSION} built from source, and a stand-in random provider"
    if own:
        return Pulumi(f"{own}, with {providers}", own, provider)
    return Pulumi(f"CLI {_CLI_VERSION} and {providers}", _bundle(optimised), provider)


def typescript_generator() -> Path:
    """A program that writes a package's TypeScript SDK, given its schema and a folder."""
    return _build("typescript-sdk", optimised=False)


def _bundle(optimised: bool) -> Path:
    """The CLI with its language hosts beside it, where it looks. No Go module is published for Python's or Node's."""
    cli, yaml_host = _build("pulumi", optimised), _build(_YAML_HOST, optimised)

    def fill(folder: Path) -> None:
        for built in (cli, yaml_host):
            (folder / built.name).hardlink_to(built)
        for program in conda_programs("pulumi-sdk-python ==3.125.0", dependencies=False).glob("pulumi-language-*"):
            shutil.copy(program, folder)

    return cached(f"pulumi/{cli.parent.name}-with-hosts", fill) / cli.name


def _users_cli() -> Path | None:
    """Pulumi on PATH, unless `gpu-sandbox env` put it there."""
    found = shutil.which("pulumi")
    cli = Path(found).resolve() if found else None
    return None if cli is None or cli.is_relative_to(cache_folder().resolve()) else cli


def _download_cli(folder: Path) -> None:
    from pulumi.automation import PulumiCommand  # Slow to load.

    say("Installing the Pulumi CLI")
    try:
        PulumiCommand.install(root=str(folder))
    except Exception as error:  # The installer raises whatever its download or script does.
        raise SandboxError(f"Could not install Pulumi: {error}\nTry again, or pass --offline to build it.") from error


def _download_providers(cli: Path, home: Path) -> None:
    for name in ("kubernetes", "random"):
        command = [str(cli), "plugin", "install", "resource", name, version(f"pulumi-{name}")]
        _run(f"Installing Pulumi's {name} provider", command, {"PULUMI_HOME": str(home)})


def _build_name(program: str, optimised: bool) -> str:
    return f"pulumi/{program}-{_CLI_VERSION}-{_PROVIDER_VERSION}-{'optimised' if optimised else 'quick'}"


def _build(program: str, optimised: bool) -> Path:
    def fill(folder: Path) -> None:
        command = [
            _go(),
            "build",
            "-trimpath",
            "-buildvcs=false",
            f"-gcflags=all={'' if optimised else '-N -l '}-dwarf=false",
            f"-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{_CLI_VERSION}",
            f"-o={folder / program}",
            _PACKAGES[program],
        ]
        title = f"Building {program} with Go (once; several minutes, and it resumes if interrupted)"
        _run(title, command, {"CGO_ENABLED": "0", "GOGC": "400", "GOWORK": "off"})

    return cached(_build_name(program, optimised), fill) / program


def _go() -> str:
    if go := shutil.which("go"):
        output = subprocess.run([go, "version"], capture_output=True, text=True, check=False).stdout
        found = re.search(r"go(\d+(?:\.\d+)+)", output)
        if found and tuple(map(int, found[1].split("."))) >= _GO_NEEDED:
            return go
    return str(conda_programs("go-nocgo >=1.25") / "go")


def _run(title: str, command: list[str], env: dict[str, str]) -> None:
    """Run an installer, with a sign of life every half minute."""
    say(title)
    start = time.monotonic()
    with subprocess.Popen(
        command, cwd=_MODULE, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        while True:
            try:
                output, _ = process.communicate(timeout=30)
                break
            except subprocess.TimeoutExpired:
                say(f"  still working, {time.monotonic() - start:.0f} s")
    if process.returncode:
        raise SandboxError(f"{title} failed:\n{output[-2000:]}\nMend the cause and run the command again.")
