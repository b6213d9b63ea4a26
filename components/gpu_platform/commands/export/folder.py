"""Bringing a folder up to date. It keeps a list of what we wrote, so that nothing else is changed or removed."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from gpu_platform.core.findings import CannotRunError, Finding, FindingsError, error

_LIST = ".gpu-platform-export"


class _Listing(BaseModel):
    source: str
    """The format, the stack and the component."""
    files: dict[str, str]
    """Each one's digest."""


def update(folder: Path, files: Mapping[str, str], source: str, *, replace: bool) -> list[str]:
    """Returns the files that it removed. Raises FindingsError, before any change, if another's file is in the way."""
    try:
        earlier = _earlier(folder) or _Listing(source=source, files={})
        if earlier.source != source and not replace:
            cause = f"it holds the export `{earlier.source}`, and this is `{source}`. Nothing was written."
            fix = "Give another folder. Or add --replace, if your tool is to uninstall what only the old one has."
            raise FindingsError([error("export-file-taken", str(folder), cause, fix)])
        return _update(folder, {name: text.encode() for name, text in files.items()}, source, earlier.files)
    except OSError as problem:
        raise CannotRunError(
            f"Cannot write {problem.filename}: {problem.strerror}. Give another folder with -o."
        ) from None


def _update(folder: Path, files: Mapping[str, bytes], source: str, earlier: Mapping[str, str]) -> list[str]:
    is_ours = {
        name: _is_as_written(folder, name, [earlier.get(name), _digest(files.get(name))]) for name in {*files, *earlier}
    }
    blocked = sorted(name for name, ours in is_ours.items() if not ours and ((folder / name).exists() or name in files))
    if blocked:
        raise FindingsError(_in_the_way(folder / name, was_ours=name in earlier) for name in blocked)
    stale = sorted(name for name in earlier.keys() - files.keys() if (folder / name).exists())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name in stale:
        (folder / name).unlink()
        with suppress(OSError):  # It holds other files.
            (folder / name).parent.rmdir()
    listing = {"source": source, "files": {name: _digest(files[name]) for name in sorted(files)}}
    (folder / _LIST).write_text(json.dumps(listing, indent=1) + "\n")
    return stale


def _earlier(folder: Path) -> _Listing | None:
    if not (folder / _LIST).exists():
        return None
    try:
        return _Listing.model_validate_json((folder / _LIST).read_bytes())
    except ValidationError:
        raise CannotRunError(
            f"{folder / _LIST} is damaged. Restore it from Git, or export to an empty folder."
        ) from None


def _is_as_written(folder: Path, name: str, digests: list[str | None]) -> bool:
    """A file that is missing is no one's. One that a link leads out of the folder is someone else's."""
    path = folder / name
    if path.is_symlink() or not path.resolve().is_relative_to(folder.resolve()):
        return False
    return not path.exists() or (path.is_file() and _digest(path.read_bytes()) in digests)


def _digest(content: bytes | None) -> str | None:
    """Git may have changed the line endings."""
    return None if content is None else hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _in_the_way(path: Path, *, was_ours: bool) -> Finding:
    cause = "it was changed since we wrote it." if was_ours else "the export needs this name, and we did not write it."
    fix = "Put the change in the stack file, then delete this file." if was_ours else "Move it, or give another folder."
    return error("export-file-taken", str(path), f"{cause} Nothing was written.", fix)
