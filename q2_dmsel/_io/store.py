"""The HDF5 store: a JSON header and groups of labelled arrays, laid out as netCDF-4 so that ArviZ opens it."""

import functools
import io
import json
import os
import weakref
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._errors import InputError
from .._options import FilePath
from .checkpoints import SUFFIX, checkpoint_path
from .outputs import atomic_output

FORMAT = "q2-dmsel posterior"
FORMAT_VERSION = 1
FILENAME = "posterior.h5"  # inside a QIIME 2 artifact
_UNLABELLED = "This is a netCDF dimension but not a netCDF variable.{:10d}"
_FILTERS = {"fletcher32": True, "compression": "gzip", "compression_opts": 1, "shuffle": True}


class Variable(NamedTuple):
    """An array and the names of its axes. The variable that is named after an axis holds its labels."""

    axes: tuple[str, ...]
    values: np.ndarray


Group = dict[str, Variable]
Groups = dict[str, Group | Callable[[], Group]]  # a callable makes its group when it is first needed


def labels(axis: str, names: list[str]) -> Group:
    return {axis: Variable((axis,), np.array(names, dtype=object))}


def write_store(path: FilePath, header: Mapping[str, Any], groups: Mapping[str, Group]) -> None:
    import h5py

    # The file is built in memory, because HDF5 can crash the process when a write to a full disk fails.
    image = io.BytesIO()
    with h5py.File(image, "w", libver="v108") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, header=json.dumps(header))
        file.attrs["groups"] = " ".join(groups)
        for name, group in groups.items():
            _write_group(file.create_group(name, track_order=True), group)
    with atomic_output(path) as partial:
        partial.write_bytes(image.getvalue())


def read_store(path: FilePath) -> tuple[dict[str, Any], Groups]:
    """Open a store, or the QIIME 2 artifact that holds one. Each group is read when it is called for."""
    import h5py

    with ExitStack() as opened:
        if str(path).endswith(SUFFIX) or (not os.path.exists(path) and checkpoint_path(path).exists()):
            raise InputError(f"The run of {path} is unfinished. Repeat its command with --resume.")
        if not os.path.isfile(path):
            raise InputError(f"There is no file {path}.")
        if not h5py.is_hdf5(path) and zipfile.is_zipfile(path):
            from .qza import qza_member

            stream = opened.enter_context(qza_member(path, FILENAME))
        elif h5py.is_hdf5(path):
            stream = opened.enter_context(open(path, "rb"))
        else:
            raise InputError(f"{path} is not a q2-dmsel posterior. Give the output of `fit` or `fit-outcome`.")
        with _reading(path):
            file = opened.enter_context(h5py.File(stream, "r"))
            _check_format(path, dict(file.attrs))
            header = json.loads(file.attrs["header"])
            members = {name: file[name] for name in file.attrs["groups"].split()}
        # The open handle keeps this very file readable, even after its path is replaced or deleted.
        source = _Source(path, members)
        weakref.finalize(source, opened.pop_all().close)
    return header, {name: functools.partial(source.read, name) for name in members}


class _Source:
    def __init__(self, path: FilePath, members: dict[str, Any]) -> None:
        self.path, self.members = path, members

    def read(self, name: str) -> Group:
        with _reading(self.path):
            datasets = self.members[name].items()
            return {key: _read_variable(dataset) for key, dataset in datasets if "axes" in dataset.attrs}


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy it again, or repeat the fit.") from error


def _check_format(path: FilePath, attributes: dict[str, Any]) -> None:
    if str(attributes.get("format")) != FORMAT:
        raise InputError(f"{path} is an HDF5 file, but not a q2-dmsel posterior.")
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {attributes['format_version']}, and this q2-dmsel reads up to "
            f"{FORMAT_VERSION}. Upgrade q2-dmsel."
        )


def _write_group(target: Any, group: Group) -> None:
    import h5py

    for name, (axes, values) in group.items():
        is_text, is_flag = values.dtype.kind in "OU", values.dtype == bool
        # Variable-length text cannot carry a checksum.
        filters = _FILTERS if values.size and values.ndim and not is_text else {}
        dtype = h5py.string_dtype() if is_text else np.int8 if is_flag else values.dtype
        dataset = target.create_dataset(name, data=values.astype(dtype, copy=False), dtype=dtype, **filters)
        dataset.attrs["axes"] = " ".join(axes)
        if is_flag:
            dataset.attrs["dtype"] = "bool"  # xarray's convention
    lengths = {axis: length for axes, values in group.values() for axis, length in zip(axes, values.shape, strict=True)}
    for axis, length in lengths.items():
        if axis in group:
            target[axis].make_scale(axis)
        else:
            target.create_dataset(axis, (length,), np.int8).make_scale(_UNLABELLED.format(length))
    for name in group.keys() - lengths.keys():
        for dimension, axis in zip(target[name].dims, group[name].axes):
            dimension.attach_scale(target[axis])


def _read_variable(dataset: Any) -> Variable:
    values = np.asarray(dataset.asstr()[()], dtype=object) if dataset.dtype.kind == "O" else np.asarray(dataset[()])
    return Variable(tuple(dataset.attrs["axes"].split()), values.astype(bool) if "dtype" in dataset.attrs else values)
