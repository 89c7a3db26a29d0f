"""A posterior in plain sentences, for the terminal, a notebook and the report."""

import warnings

from .._errors import UnsettledWarning, listing
from .._models import model_class
from .._options import Cut
from .posterior import Posterior
from .selection import count_discoveries, select_associations


def overview(posterior: Posterior) -> list[str]:
    """Say what was kept, what was dropped, whether the chains agree and what was found."""
    found = count_discoveries(select_associations(posterior))
    lines = [
        kept(posterior),
        *dropped(posterior),
        *posterior.study.notes,
        agreement(posterior),
        f"{counted(found, 'association')} at a false discovery rate of {Cut().fdr:g}.",
        calibration(posterior),
        caution(posterior),
    ]
    return [line for line in lines if line]


def kept(posterior: Posterior) -> str:
    study = posterior.study
    terms = counted(len(study.outcomes), "outcome") if study.outcomes else counted(len(study.selectable.terms), "term")
    sizes = f"{counted(len(study.sample_ids), 'sample')}, {counted(len(study.feature_ids), 'feature')} and {terms}"
    return f"Fitted the {posterior.model} model to {sizes}."


def dropped(posterior: Posterior, most_lines: int = 8) -> list[str]:
    groups = list(posterior.study.dropped.groupby(["kind", "reason"], sort=False)["name"])
    lines = [
        f"Dropped {counted(len(names), kind)} ({reason}): {listing(names.tolist(), 3)}."
        for (kind, reason), names in groups[:most_lines]
    ]
    if rest := sum(len(names) for _, names in groups[most_lines:]):
        lines.append(f"Dropped {rest:,} more for other reasons; the report lists them all.")
    return lines or ["Nothing was dropped."]


def agreement(posterior: Posterior) -> str:
    from .._sampling import diagnostics  # brings SciPy, which `select` otherwise does without

    runs = posterior.diagnostics
    chains = posterior.options["chains"]
    figures = [  # the name, the worst value and its format, which way is bad, and the limit
        ("R-hat", runs["r_hat"].max(), ".3f", 1, diagnostics.MOST_R_HAT),
        ("effective size", runs["effective_size"].min(), ",.0f", -1, diagnostics.LEAST_EFFECTIVE_SIZE),
        ("Geweke z", runs["geweke_z"].abs().max(), ".1f", 1, diagnostics.MOST_GEWEKE_Z),
        ("error of a probability", runs["probability_error"].max(), ".3f", 1, diagnostics.MOST_PROBABILITY_ERROR),
    ]
    worst = ", ".join(
        f"{name} {value:{style}}"
        + (f" (needs at {'most' if bad > 0 else 'least'} {limit:g})" if bad * (value - limit) > 0 else "")
        for name, value, style, bad, limit in figures
        if value == value  # not NaN
    )
    length = f"{'up to ' * (runs['draws'].nunique() > 1)}{counted(runs['draws'].max(), 'sweep')}"
    if posterior.converged:
        subject = f"The {chains} chains agree" if chains > 1 else "The two halves of the chain agree"
        return f"{subject} after {length}. At worst: {worst}."
    rows = posterior.associations
    unsettled = rows[~rows["settled"]].sort_values("probability", ascending=False)
    names = (unsettled["taxon"] + " with " + unsettled["term"]).unique().tolist()
    return (
        f"Not converged after {length}: {len(unsettled):,} of {len(rows):,} results are unsettled "
        f"({listing(names, 3)}), and marked so in the column 'settled'. {f'At worst: {worst}. ' * bool(worst)}"
        "Run `extend` to sample for longer."
    )


def caution(posterior: Posterior) -> str:
    return "" if posterior.calibrated else model_class(posterior.model).caution


def calibration(posterior: Posterior) -> str:
    """Set the number of discoveries beside the number that noise gives."""
    table = posterior.calibration
    if table is None:
        return ""
    cuts = table[table["cut"].isin([0.5, 0.9, 0.99])].itertuples()
    counts = "; ".join(f"at {row.cut:g}, {row.observed:,} against {row.noise:,.1f}" for row in cuts)
    decoys = "permuted outcomes" if posterior.study.outcomes else "permuted copies of the terms"
    return (
        f"Calibrated by {counted(posterior.header['calibration']['refits'], 'refit')} with {decoys}, and q-values "
        f"allow for them. Associations that reach a probability, against what noise gives: {counts}."
    )


def warn_if_unsettled(posterior: Posterior) -> None:
    if not posterior.converged:
        warnings.warn(agreement(posterior), UnsettledWarning, stacklevel=4)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
