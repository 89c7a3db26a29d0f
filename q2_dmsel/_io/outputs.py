"""Writing files so that a failure never costs the user an existing one."""

import glob
import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import InputError


def check_output(path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of the inputs."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"The output {path} is a folder or a device; name a file.")
    if target.exists() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError(f"The output {path} is also an input; choose another name.")
    try:
        _create_beside(target).unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror} ({target.parent}).") from error


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    check_output(path)
    target = Path(path).resolve()
    partial = _create_beside(target)
    try:
        if target.exists():
            shutil.copymode(target, partial)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def _create_beside(target: Path) -> Path:
    partial = target.with_name(f".{_tag(target)}.{secrets.token_hex(4)}.partial")
    partial.touch(exist_ok=False)
    return partial


def _tag(target: Path) -> str:
    """Stand for an output in its temporary name, which must stay short enough and yet not be another output's."""
    return f"{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}"


def remove_partials(path: str | os.PathLike[str]) -> None:
    """Delete what a killed process left half-written beside `path`."""
    target = Path(path).resolve()
    for partial in target.parent.glob(f".{glob.escape(_tag(target))}.{'[0-9a-f]' * 8}.partial"):
        partial.unlink(missing_ok=True)
