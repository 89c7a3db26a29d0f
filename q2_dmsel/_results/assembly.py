"""Summarising finished runs into the groups of a posterior, and taking their chains out again."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._io.store import Group, Groups, Variable, labels
from .._models.base import Columns, Model
from .._sampling.diagnostics import conditional_moments
from .._sampling.packing import pack, unpack, with_records
from .._sampling.runner import Run
from .study_group import study_to_group

LEAST_DRAWS_FOR_QUANTILES = 200  # with fewer, a normal interval from all the sweeps is the more accurate
_ROWS = ("feature", "contrast")
_JOINING_AXES = ("term", "contrast", "run")


def assemble(runs: Sequence[Run]) -> Groups:
    models = [run.model for run in runs]
    study = models[0].study
    parts = [_summarise(run) for run in runs]
    terms = [model.terms[term] for model in models for term in model.contrast_terms]
    contrasts = [contrast for model in models for contrast in model.contrasts]
    axes = (
        labels("feature", study.feature_ids)
        | labels("sample", study.sample_ids)
        | labels("term", [term for model in models for term in model.terms])
        | labels("contrast", [f"{term}: {contrast}" if contrast else term for term, contrast in zip(terms, contrasts)])
        | labels("run", [model.terms[0] if study.outcomes else "all terms" for model in models])
    )
    groups = {name: _join([part[name] for part in parts], axes) for name in parts[0]}
    groups["associations"] |= {
        "taxon": Variable(("feature",), np.array(study.taxa, dtype=object)),
        "term_name": Variable(("contrast",), np.array(terms, dtype=object)),
        "contrast_name": Variable(("contrast",), np.array(contrasts, dtype=object)),
    }
    return {**groups, "study": partial(study_to_group, study), "sampler": partial(_sampler_group, runs)}


def reopen(models: Sequence[Model], sampler: Group, recorded: Mapping[str, Group]) -> list[Run]:
    """Rebuild the runs of a posterior. `recorded` has the groups that hold their "draws" and "traces"."""
    runs = unpack(dict(np.load(io.BytesIO(sampler["chains"].values.tobytes()), allow_pickle=False)), models)
    for number, run in enumerate(runs):
        state = run.chains[0].state
        names: dict[str, Iterable[str]] = {"draws": run.model.draw(state), "traces": run.model.trace(state)}
        for index, chain in enumerate(run.chains):
            series = dict(chain.series)
            for kind, group in recorded.items():
                count = chain.sweeps // series[kind].stride
                columns = {name: _part(group[name], number, len(runs), count)[index] for name in names[kind]}
                series[kind] = with_records(series[kind], columns)
            run.chains[index] = replace(chain, series=series)
    return runs


def _summarise(run: Run) -> dict[str, Group]:
    model, chains, diagnosis = run.model, run.chains, run.diagnosis
    assert diagnosis is not None
    draws, traces = (_stacked(run, name) for name in ("draws", "traces"))
    findings = model.findings([chain.state for chain in chains], run.target, draws)
    effects: Columns = {}
    for index, name in enumerate(model.effects):
        _, mean, variance = conditional_moments(chains, index)
        low, high = _interval(draws[name], mean, variance)
        effects |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    direction = np.where(effects["effect"] < 0, -1, 1)
    rows = diagnosis.rows | {"direction": direction} | effects | findings.associations
    overall = {"warmup": run.warmup, "draws": run.target, **diagnosis.overall}
    overall |= {"unsettled": int((~rows["settled"]).sum()), "converged": diagnosis.converged}
    return {
        "associations": {name: Variable(_ROWS, values) for name, values in rows.items()},
        "terms": {name: Variable(("term",), np.asarray(values)) for name, values in findings.terms.items()},
        "features": {name: Variable(("feature", "term")[: v.ndim], v) for name, v in findings.features.items()},
        "samples": {name: Variable(("sample", "term")[: v.ndim], v) for name, v in findings.samples.items()},
        "diagnostics": {name: Variable(("run",), np.array([value])) for name, value in overall.items()},
        "posterior": {name: Variable(("chain", "draw", *model.draw_axes[name]), v) for name, v in draws.items()},
        "sample_stats": {name: Variable(("chain", "draw", "run"), v[..., None]) for name, v in traces.items()},
    }


def _stacked(run: Run, series: str) -> Columns:
    records = [chain.series[series].records for chain in run.chains]
    return {name: np.array([[record[name] for record in chain] for chain in records]) for name in records[0][0]}


def _interval(draws: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the 95% interval of each effect, given that it is present."""
    interval = mean + 1.959964 * np.sqrt(variance) * np.array([-1, 1])[:, None, None]
    draws = draws.reshape(-1, *mean.shape)
    present = np.count_nonzero(draws, axis=0)
    enough = present >= LEAST_DRAWS_FOR_QUANTILES
    ordered = np.ascontiguousarray(draws[:, enough].T)
    ordered[ordered == 0] = np.inf
    ordered.sort(axis=1)
    for bound, level in zip(interval, (0.025, 0.975)):
        position = level * (present[enough] + 1) - 1
        below, rows = position.astype(int), np.arange(len(ordered))
        bound[enough] = ordered[rows, below] + (position - below) * (ordered[rows, below + 1] - ordered[rows, below])
    return interval


def _join(parts: Sequence[Group], axes: Group) -> Group:
    """Put the runs' variables side by side, and label their axes."""
    joined: Group = {}
    for name, (names, values) in parts[0].items():
        position = _joining_position(names)
        if len(parts) > 1 and position is not None:
            arrays = [part[name].values for part in parts]
            if "draw" in names:  # runs stop at different lengths
                arrays = [_evenly(array, min(array.shape[1] for array in arrays)) for array in arrays]
            values = np.concatenate(arrays, axis=position)
        joined[name] = Variable(names, values)
    lengths = {axis: length for names, values in joined.values() for axis, length in zip(names, values.shape)}
    return {axis: axes.get(axis) or Variable((axis,), np.arange(length)) for axis, length in lengths.items()} | joined


def _part(variable: Variable, number: int, runs: int, count: int) -> np.ndarray:
    """Undo `_join` for one run. Where joining left draws out, their neighbours stand in for them."""
    position = _joining_position(variable.axes)
    values = variable.values if runs == 1 else variable.values.take([number], axis=position)
    return _evenly(values[..., 0] if variable.axes[-1] == "run" else values, count)


def _joining_position(axes: tuple[str, ...]) -> int | None:
    return next((position for position, axis in enumerate(axes) if axis in _JOINING_AXES), None)


def _evenly(draws: np.ndarray, count: int) -> np.ndarray:
    return draws[:, np.linspace(0, draws.shape[1] - 1, count).round().astype(int)]


def _sampler_group(runs: Sequence[Run]) -> Group:
    archive = io.BytesIO()
    np.savez(archive, **pack(runs, leave_out=("draws", "traces")))  # type: ignore[arg-type]
    return {"chains": Variable(("byte",), np.frombuffer(archive.getvalue(), np.uint8))}
