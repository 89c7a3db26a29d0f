"""The result of a fit."""

import os
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from .._design.study import Study
from .._errors import InputError
from .._io.store import Group, Groups, read_store, write_store
from .._options import FilePath
from .study_group import study_from_group


class Posterior:
    """Everything that a fit found and used. Pass it to `select`, `summarize` or `predict`, or `save` it.

    Attributes
    ----------
    model
        The model's name.
    options
        The options of the fit, with the defaults filled in.
    associations
        A row for each feature and contrast; `select` adds the q-values.
    terms, features, samples
        What the model reports for each of these.
    diagnostics
        A row for each independent run: one for `fit`, and one per outcome for `fit_outcome`.
    draws, traces
        Thinned draws of the effects and of scalars such as the model size, with chains and draws as first axes.
    calibration
        After `calibrate`: at each cut, the number of discoveries beside the number that noise gives.
    study
        The prepared data, with what was dropped and why.
    """

    def __init__(self, header: dict[str, Any], groups: Groups) -> None:
        self.header, self.groups = header, groups
        self.model: str = header["model"]
        self.options: dict[str, Any] = header["options"]

    def group(self, name: str) -> Group:
        """Return a group of the store, reading it if need be."""
        group = self.groups[name]
        if callable(group):
            group = self.groups[name] = group()
        return group

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """Return a group's arrays, without the labels of its axes."""
        return {key: values for key, (axes, values) in self.group(name).items() if key not in axes}

    @property
    def associations(self) -> pd.DataFrame:
        columns = _long_columns(self.group("associations"), "feature", "contrast")
        del columns["contrast"]
        names = {"feature": "feature_id", "term_name": "term", "contrast_name": "contrast", "taxon": "taxon"}
        return pd.DataFrame({new: columns.pop(old) for old, new in names.items()} | columns)

    @property
    def terms(self) -> pd.DataFrame:
        return self._frame("terms", "term")

    @property
    def features(self) -> pd.DataFrame:
        return self._frame("features", "feature", "term").rename(columns={"feature": "feature_id"})

    @property
    def samples(self) -> pd.DataFrame:
        return self._frame("samples", "sample", "term").rename(columns={"sample": "sample_id"})

    @property
    def diagnostics(self) -> pd.DataFrame:
        return self._frame("diagnostics", "run")

    @property
    def converged(self) -> bool:
        return bool(self.group("diagnostics")["converged"].values.all())

    @property
    def calibrated(self) -> bool:
        return "calibration" in self.groups

    @property
    def calibration(self) -> pd.DataFrame | None:
        return self._frame("calibration", "cut") if self.calibrated else None

    @property
    def draws(self) -> dict[str, np.ndarray]:
        return self.arrays("posterior")

    @property
    def traces(self) -> dict[str, np.ndarray]:
        return self.arrays("sample_stats")

    @cached_property
    def study(self) -> Study:
        return study_from_group(self.group("study"))

    def save(self, path: FilePath) -> None:
        """Write the posterior to one HDF5 file. An existing file is replaced only once the new one is whole."""
        write_store(os.path.expanduser(path), self.header, self._all_groups())

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any], dict[str, Group]]]:
        return Posterior, (self.header, self._all_groups())

    def __repr__(self) -> str:
        from .wording import overview

        return "\n".join(overview(self))

    def _repr_html_(self) -> str:
        from .selection import select_associations

        columns = ["taxon", "term", "contrast", "probability", "q_value", "effect", "effect_low", "effect_high"]
        top = select_associations(self).head(10)[columns].to_html(index=False, float_format="{:.3g}".format, border=0)
        lines = "<br>".join(escape(line) for line in repr(self).splitlines())
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p><p>Most probable:</p>{top}</div>'

    def _all_groups(self) -> dict[str, Group]:
        return {name: self.group(name) for name in self.groups}

    def _frame(self, name: str, *axes: str) -> pd.DataFrame:
        return pd.DataFrame(_long_columns(self.group(name), *axes))


def load(path: FilePath) -> Posterior:
    """Open a stored posterior: an HDF5 file, or a .qza made by the QIIME 2 plugin."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The posterior cannot be of type {type(path).__name__}. Give a fit's result, or its path.")
    return Posterior(*read_store(os.path.expanduser(path)))


def as_posterior(source: FilePath | Posterior) -> Posterior:
    return source if isinstance(source, Posterior) else load(source)


def contrast_terms(posterior: Posterior) -> np.ndarray:
    """Return the number of each contrast's term."""
    return pd.factorize(posterior.group("associations")["term_name"].values)[0]


def term_probabilities(posterior: Posterior) -> np.ndarray:
    """Return features x terms probabilities: a category counts once, however many contrasts it has."""
    first = np.unique(contrast_terms(posterior), return_index=True)[1]
    return posterior.group("associations")["probability"].values[:, first]


def _long_columns(group: Group, *axes: str) -> dict[str, np.ndarray]:
    """Spread a group's variables over one row for each combination of the axes that it has."""
    shape = [len(group[axis].values) if axis in group else 1 for axis in axes]
    return {
        name: np.broadcast_to(values[tuple(slice(None) if axis in own else None for axis in axes)], shape).ravel()
        for name, (own, values) in group.items()
    }
