"""The checkpoint that a run keeps beside its output until it is finished."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .._errors import InputError
from .._options import FilePath
from .outputs import atomic_output

SUFFIX = ".checkpoint"


def checkpoint_path(output: FilePath) -> Path:
    return Path(f"{output}{SUFFIX}")


def write_checkpoint(path: Path, fingerprint: str, arrays: Mapping[str, np.ndarray]) -> None:
    with atomic_output(path) as partial, partial.open("wb") as stream:
        np.savez(stream, fingerprint=np.array(fingerprint), **arrays)  # type: ignore[arg-type]


def read_checkpoint(path: Path) -> tuple[str, dict[str, np.ndarray]]:
    """Return the fingerprint of the run's data and options, and its arrays."""
    try:
        with path.open("rb") as stream:
            arrays = dict(np.load(stream, allow_pickle=False))
        return str(arrays.pop("fingerprint")), arrays
    except (zipfile.BadZipFile, ValueError, TypeError, KeyError, EOFError) as error:
        raise InputError(f"{path} is not a usable checkpoint. Delete or rename it to start afresh.") from error
