"""A generator's study as a table, metadata and the truth, and as files."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import biom
import numpy as np
import pandas as pd

from .._errors import InputError
from .._io.exports import to_tsv
from .._io.outputs import atomic_output
from .._io.table import Table
from .._io.tables import read_table
from .._options import FilePath
from .._sampling.workers import serial_blas
from .._version import __version__
from .generators import Generated, numbered, verster, wadsworth
from .implants import implant, implant_outcome

GENERATORS: dict[str, Callable[..., Generated]] = {
    "wadsworth": wadsworth,
    "verster": verster,
    "implant": implant,
    "implant-outcome": implant_outcome,
}


def simulate_study(
    name: str, source: Any, settings: Mapping[str, Any], seed: int
) -> tuple[biom.Table, pd.DataFrame, pd.DataFrame]:
    generator = GENERATORS[name]
    parameters = inspect.signature(generator).parameters
    given = {option: value for option, value in settings.items() if value is not None}
    if foreign := given.keys() - parameters.keys():
        raise InputError(f"The {name} generator has no option {min(foreign)}.")
    for option, value in given.items():
        if isinstance(value, list) and len(value) not in (1, 2):
            raise InputError(f"{option} takes one value, or the two ends of a range, not {len(value)} values.")
    if source is None and parameters["template"].annotation is Table:
        raise InputError(f"The {name} generator needs a template: the real table to implant effects into.")
    template = None if source is None else read_table(source).sorted()
    rng = np.random.default_rng([seed, *name.encode()])  # independent of a template that was made with this seed
    with serial_blas():
        return _labelled(generator(rng, template, **given), template)


def _labelled(study: Generated, template: Table | None) -> tuple[biom.Table, pd.DataFrame, pd.DataFrame]:
    samples, features = numbered("sample", len(study.counts)), numbered("feature", len(study.effects))
    taxonomy = None
    if template and study.columns is not None:
        used = template.take(study.rows, study.columns)
        samples, features = samples if study.rows is None else used.sample_ids, used.feature_ids
        if any(used.lineages):
            taxonomy = [{"taxonomy": (lineage or "Unassigned").split("; ")} for lineage in used.lineages]
    truth = pd.DataFrame(
        {
            "feature_id": np.repeat(np.array(features, dtype=object), len(study.variables)),
            "term": list(study.variables) * len(features),
            "associated": study.effects.ravel() != 0,
            "effect": study.effects.ravel(),
        }
    )
    if study.partners:
        leaders = {follower: features[leader] for follower, leader in study.partners.items()}
        truth["correlated_with"] = [leaders.get(column, "") for column in range(len(features))]
    table = biom.Table(study.counts.T, features, samples, taxonomy, type="OTU table")
    return table, pd.DataFrame(study.variables, pd.Index(samples, name="sample-id")), truth


def write_simulation(
    table: biom.Table, metadata: pd.DataFrame, truth: pd.DataFrame, paths: Sequence[FilePath | None]
) -> None:
    """Write the parts that have a path. No file is replaced until all are whole."""
    import h5py

    with ExitStack() as stack:
        partials = [None if path is None else stack.enter_context(atomic_output(path)) for path in paths]
        if partials[0]:
            with partials[0].open("rb+") as stream, h5py.File(stream, "w") as file:
                table.to_hdf5(file, f"q2-dmsel {__version__}")
        if partials[1]:  # in full precision, and with IDs exactly as the table has them
            metadata.to_csv(partials[1], sep="\t", lineterminator="\n")
        if partials[2]:
            partials[2].write_text(to_tsv(truth), encoding="utf-8")
