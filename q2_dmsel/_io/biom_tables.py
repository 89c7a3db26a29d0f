"""BIOM tables: HDF5, JSON and biom.Table."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from .cells import as_text
from .files import Contents
from .lineages import clean_lineage, lineage_columns
from .table import Table

if TYPE_CHECKING:
    import biom

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_biom(contents: Contents) -> bool:
    start = contents.data[:64].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    return contents.data.startswith(_HDF5_SIGNATURE) or start.startswith(b"{")


def parse_biom(contents: Contents) -> "biom.Table":
    import biom
    import h5py
    from biom.err import errstate

    try:
        # Duplicate IDs are reported later, by name.
        with errstate(obsdup="ignore", sampdup="ignore"):
            if not contents.data.startswith(_HDF5_SIGNATURE):
                return biom.Table.from_json({"type": None, "date": "", **json.loads(contents.utf8())})
            with h5py.File(BytesIO(contents.data)) as file:
                if "observation/ids" in file:
                    return biom.Table.from_hdf5(file, axis="observation")
    except Exception as error:  # biom lets the errors of h5py, json and SciPy through
        raise InputError(f"Cannot read {contents.name} as BIOM: it is damaged or incomplete ({error}).") from error
    raise InputError(f"Cannot read {contents.name}: it is an HDF5 file, but no BIOM table.")


def from_biom(table: "biom.Table") -> Table:
    values = table.matrix_data.T.tocsr(copy=True).astype(float, copy=False)
    values.sum_duplicates()
    values.eliminate_zeros()
    sample_ids, feature_ids = (
        [as_text(name) for name in table.ids(axis).tolist()] for axis in ("sample", "observation")
    )
    annotations = [entry or {} for entry in table.metadata(axis="observation") or [{}] * len(feature_ids)]
    keys = list(dict.fromkeys(key for entry in annotations for key in entry))
    places, ranks = lineage_columns(keys)
    lineages = [_lineage(entry, [keys[place] for place in places]) for entry in annotations]
    return Table(values, sample_ids, feature_ids, lineages, rank_names=ranks)


def _lineage(annotation: Mapping[str, Any], keys: list[str]) -> str:
    entries = (annotation.get(key) for key in keys)
    return clean_lineage(
        as_text(rank) for entry in entries for rank in (entry if isinstance(entry, list | tuple) else [entry])
    )
