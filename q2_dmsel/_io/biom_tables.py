"""BIOM tables: HDF5, JSON and biom.Table."""

import json
import os
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import InputError
from .cells import as_text
from .files import Contents
from .lineages import clean_lineage, lineage_columns
from .table import Table, check_table_size

if TYPE_CHECKING:
    import biom

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5_file(path: Any) -> bool:
    import h5py

    return isinstance(path, str | os.PathLike) and os.access(path, os.R_OK) and h5py.is_hdf5(path)


def from_contents(contents: Contents) -> Table | None:
    """Read a BIOM table, or return None if this is some other kind of file."""
    if contents.data.startswith(_HDF5_SIGNATURE):
        return from_hdf5(BytesIO(contents.data), contents.name)
    if not contents.data[:64].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
        return None
    import biom
    from biom.err import errstate

    try:
        with errstate(obsdup="ignore", sampdup="ignore"):  # duplicate IDs are reported later, by name
            return from_biom(biom.Table.from_json({"type": None, "date": "", **json.loads(contents.utf8())}))
    except Exception as error:  # biom lets the errors of json and SciPy through
        raise _damaged(contents.name, error) from error


def from_hdf5(source: Any, name: str) -> Table:
    """Read BIOM 2's matrix by sample as it lies in the file. biom.Table would hold it three times on the way."""
    import h5py
    from scipy.sparse import csr_matrix

    try:
        with h5py.File(source, "r") as file:
            if "observation/ids" not in file:
                raise InputError(f"Cannot read {name}: it is an HDF5 file, but no BIOM table.")
            samples, features, matrix = file["sample/ids"], file["observation/ids"], file["sample/matrix"]
            check_table_size(max(len(part) for part in matrix.values()), len(samples), len(features))
            arrays = matrix["data"].astype(float)[:], matrix["indices"][:], matrix["indptr"][:]
            values = csr_matrix(arrays, shape=(len(samples), len(features)))
            values.check_format(full_check=True)
            annotations = file.get("observation/metadata", {})
            return _table(values, samples[:], features[:], annotations)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise _damaged(name, error) from error


def from_biom(table: "biom.Table") -> Table:
    entries = [entry or {} for entry in table.metadata(axis="observation") or ()]
    keys = dict.fromkeys(key for entry in entries for key in entry)
    values = table.matrix_data.T.tocsr(copy=True).astype(float, copy=False)
    annotations = {key: [entry.get(key) for entry in entries] for key in keys}
    return _table(values, table.ids(), table.ids("observation"), annotations)


def _table(values: Any, samples: np.ndarray, features: np.ndarray, annotations: Mapping[str, Sequence[Any]]) -> Table:
    values.sum_duplicates()
    values.eliminate_zeros()
    keys = list(annotations)
    places, ranks = lineage_columns(keys)
    entries = zip(*(annotations[keys[place]][:] for place in places))
    lineages = [clean_lineage(as_text(rank) for part in entry for rank in np.ravel(part).tolist()) for entry in entries]
    sample_ids, feature_ids = (list(map(as_text, ids.tolist())) for ids in (samples, features))
    return Table(values, sample_ids, feature_ids, lineages or [""] * len(features), rank_names=ranks)


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"Cannot read {name} as BIOM: it is damaged or incomplete ({error}).")
