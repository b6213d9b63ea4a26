"""The files of a snapshot: a folder, a .tar.gz or one file. Archives are read in memory, and never unpacked."""

import gzip
import io
import math
import os
import shutil
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from gpu_platform.core.findings import CannotRunError
from gpu_platform.core.parsing import UnreadableError

MAX_BYTES = 2 * 2**30
MAX_FILES = 100_000
MAX_VALUES = 60_000_000
MAX_ALIASED_VALUES = 5_000_000
MAX_RATIO = 500
"""Of an archive's content to its size, once the content passes 256 MiB."""

_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz")


def read(path: Path, wanted: Callable[[PurePosixPath], bool]) -> Iterator[tuple[PurePosixPath, bytes]]:
    """The name and content of each wanted file. Regular files only: a link could lead to anything on this machine."""
    if path.is_dir():
        for file in _files_in(path):
            if wanted(name := PurePosixPath(file.relative_to(path))):
                yield name, file.read_bytes()
    elif _is_archive(path):
        yield from _read_archive(path, wanted)
    else:
        _check_limits(path.stat().st_size)
        yield PurePosixPath(path.name), path.read_bytes()


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b" or path.name.endswith(_ARCHIVE_SUFFIXES)


def _files_in(folder: Path) -> list[Path]:
    def fail(problem: OSError) -> None:
        raise problem

    files, total = [], 0
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if (path := Path(parent, name)).is_file() and not path.is_symlink():
                files.append(path)
                _check_limits(total := total + path.stat().st_size, len(files))
    return files


def _check_limits(size: int, files: int = 0, packed_size: float = math.inf) -> None:
    if size > MAX_BYTES:
        raise UnreadableError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    if size > max(2**28, packed_size * MAX_RATIO):
        raise UnreadableError(f"it expands past the limit of {MAX_RATIO} times its size")
    if files > MAX_FILES:
        raise UnreadableError(f"it has more than the limit of {MAX_FILES:,} files")


class _Bounded(gzip.GzipFile):
    """Refuses to go past the limits, before it tries. This also covers tar's own headers, which can be any size."""

    def read(self, size: int | None = -1) -> bytes:
        end = self.tell() + size if size is not None and size >= 0 else MAX_BYTES + 1
        _check_limits(end, packed_size=os.fstat(self.fileno()).st_size)
        return super().read(size)


def _read_archive(path: Path, wanted: Callable[[PurePosixPath], bool]) -> Iterator[tuple[PurePosixPath, bytes]]:
    try:
        with _Bounded(path) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            total, packed_size = 0, path.stat().st_size
            for number, member in enumerate(tar, 1):
                _check_limits(total := total + member.size, number, packed_size)
                name = PurePosixPath(member.name.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts:
                    raise UnreadableError(f"the name {member.name[:200]!r} leads outside the archive")
                if member.isfile() and wanted(name) and (content := tar.extractfile(member)):
                    yield name, content.read()
            while stream.read(2**20):  # gzip checks its sum at the very end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError):
        raise UnreadableError("it is not a .tar.gz, or is damaged or cut short") from None


def check_free(path: Path) -> None:
    """Raise unless `write` may use this path. An empty folder will do."""
    try:
        is_empty_folder = path.is_dir() and not path.name.endswith(_ARCHIVE_SUFFIXES) and not any(path.iterdir())
    except OSError as problem:
        raise CannotRunError(f"Cannot write {path}: {problem.strerror}.") from None
    if os.path.lexists(path) and not is_empty_folder:
        raise CannotRunError(f"{path} exists already, and a snapshot never overwrites. Choose another path.")


def write(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """A .tar.gz if the name ends so, and otherwise a folder. It appears whole or not at all."""
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".snapshot-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        if path.name.endswith(_ARCHIVE_SUFFIXES):
            _write_archive(draft, path.name.removesuffix(".tar.gz").removesuffix(".tgz") or "snapshot", files)
        else:
            for name, content in files:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
        check_free(path)
        for source in list(draft.iterdir()) if path.is_dir() else [draft]:
            shutil.move(source, path)


def _write_archive(path: Path, folder: str, files: Iterable[tuple[str, bytes]]) -> None:
    with tarfile.open(path, "w:gz", compresslevel=6) as tar:
        for name, content in files:
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size, member.mtime = len(content), int(time.time())
            tar.addfile(member, io.BytesIO(content))
