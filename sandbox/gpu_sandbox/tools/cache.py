"""The per-user cache, and what every download into it shares."""

import fcntl
import os
import shutil
import sys
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_folder() -> Path:
    """`GPU_SANDBOX_CACHE`, or else `gpu-sandbox` in the user's cache folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GPU_SANDBOX_CACHE") or user_cache / "gpu-sandbox").absolute()


def say(message: str) -> None:
    """Show progress on standard error, which leaves standard output to `gpu-sandbox env`."""
    print(message, file=sys.stderr, flush=True)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache entry `name`, filled on first use. An interrupted fill is never taken for a finished one."""
    folder = cache_folder() / name
    done = folder / ".complete"
    if not done.exists():
        with _locked(folder):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                done.touch()
    return folder


def is_cached(name: str) -> bool:
    return (cache_folder() / name / ".complete").exists()


def reachable(url: str) -> bool:
    """Whether a server answers within seconds. Installers retry for minutes, so ask this first."""
    try:
        urllib.request.urlopen(urllib.request.Request(url, method="HEAD"), timeout=3).close()
    except urllib.error.HTTPError as error:
        # A proxy refuses with 403, 407 or 5xx; a real server may merely dislike the request.
        return error.code in (401, 404, 405)
    except OSError:
        return False
    return True


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process to finish {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
