"""The contents of an input file, out of its gzip or QIIME 2 wrapping."""

import gzip
import os
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any
from zipfile import ZipFile

from .._errors import InputError
from .qza import ZIP_ERRORS, find_payload

MAX_FILE_BYTES = 2**30
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as .xlsx or CSV",
    b"X\n\x00\x00\x00": "an R object. Export it from R with write.csv()",
    b"RDX": "an R workspace. Export the table from R with write.csv()",
    b"BZh9": "compressed with bzip2. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"PAR1": "a Parquet file. Save it as TSV, or pass it as a DataFrame",
}


@dataclass(frozen=True)
class Contents:
    role: str
    name: str  # for messages: "the table otus.tsv"
    data: bytes

    @property
    def is_workbook(self) -> bool:
        return self.data.startswith(b"PK\x03\x04")

    def utf8(self) -> bytes:
        """The contents as UTF-8 text without a byte-order mark."""
        from ftfy import guess_bytes

        advice = f"Cannot read {self.name}: it is not text, or not in a known encoding. Save it as UTF-8."
        try:
            encoded = guess_bytes(self.data)[0].removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise InputError(advice) from error
        if b"\0" in encoded:
            raise InputError(advice)
        return encoded


def read_file(path: Any, role: str, payload: str) -> Contents:
    """Read the file that plays `role` ("table"). From an artifact, take the data file that matches `payload`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The {role} cannot be of type {type(path).__name__}. Give the path of a file.")
    name = f"the {role} {os.fspath(path)}"
    try:
        with open(path, "rb") as file:
            _check_size(os.fstat(file.fileno()).st_size, name)
            data = _read_limited(file, name)
        if data.startswith(b"\x1f\x8b"):
            data = _read_limited(gzip.GzipFile(fileobj=BytesIO(data)), name)
        if Contents(role, name, data).is_workbook:
            with ZipFile(BytesIO(data)) as archive:
                if "xl/workbook.xml" in archive.namelist():
                    _check_size(sum(entry.file_size for entry in archive.infolist()), name)
                else:
                    member = find_payload(archive, payload, os.fspath(path))
                    _check_size(member.file_size, name)
                    data = archive.read(member)
    except ZIP_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or incomplete ({error})"
        raise InputError(f"Cannot read {name}: {cause}.") from error
    if not data or data.isspace():
        raise InputError(f"Cannot read {name}: it is empty.")
    for signature, kind in _UNSUPPORTED.items():
        if data.startswith(signature):
            raise InputError(f"Cannot read {name}: it is {kind}.")
    return Contents(role, name, data)


def _read_limited(file: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    data = BytesIO()
    while chunk := file.read(2**16):
        data.write(chunk)
        _check_size(data.tell(), name)
    return data.getvalue()


def _check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"Cannot read {name}: it holds more than {MAX_FILE_BYTES / 2**30:g} GiB, which is the limit. "
            "A large table is far smaller as BIOM (biom convert --to-hdf5), or without its rarest features."
        )
