"""QIIME 2 artifacts without QIIME 2: a zip of UUID/metadata.yaml, UUID/data/ and UUID/provenance/."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from os import PathLike
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from .._errors import InputError

# What zipfile raises for a damaged, encrypted or unusually compressed archive.
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, RuntimeError, OSError, UnicodeDecodeError)


@contextmanager
def qza_member(path: str | PathLike[str], filename: str) -> Iterator[IO[bytes]]:
    """Yield a payload as an open binary file. It is a temporary copy, because seeking inside a zip is slow."""
    with TemporaryFile() as copy:
        try:
            with ZipFile(path) as archive, archive.open(find_payload(archive, filename, str(path))) as payload:
                shutil.copyfileobj(payload, copy)
        except ZIP_ERRORS as error:
            raise InputError(f"Cannot read {path} as a QIIME 2 artifact: {error}.") from error
        copy.seek(0)
        yield copy


def find_payload(archive: ZipFile, pattern: str, name: str) -> ZipInfo:
    """Find the data file whose name matches, or say what the artifact holds instead."""
    # The provenance has a metadata.yaml for every ancestor; only the one at the top describes this artifact.
    description = next((entry for entry in archive.namelist() if re.fullmatch(r"[^/]+/metadata\.yaml", entry)), None)
    if description is None:
        raise InputError(f"{name} is a zip archive, but no QIIME 2 artifact or .xlsx workbook. Unpack it first.")
    folder = description.replace("metadata.yaml", "data/")
    for entry in archive.infolist():
        if entry.filename.startswith(folder) and fnmatchcase(entry.filename.removeprefix(folder), pattern):
            return entry
    with archive.open(description) as file:
        kind = re.search(r"^type: *(.*)", file.read(4096).decode(errors="replace"), re.MULTILINE)
    raise InputError(f"{name} is a QIIME 2 artifact of type {kind[1] if kind else 'unknown'}, with no {pattern} in it.")
