"""Numbers and results in words, for captions and for the opening of the report."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .digest import Digest, contrast_levels
from .sheet import UNSETTLED

LEAST_HINT = 0.1  # the probability below which a candidate's direction is not worth stating


def number(value: float) -> str:
    """Give three significant digits and a real minus sign."""
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:#.3g}".rstrip(".")
    return "–" if value != value else text.replace("-", "−")


def probability(value: float) -> str:
    """Never round to certainty."""
    return ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else f"{value:.2f}"


def percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def joined(items: Sequence[str], most: int = 8) -> str:
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else items
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def sentences(*parts: str | tuple[str, object]) -> str:
    """Join sentences. A pair is a sentence and whether it applies."""
    pairs = ((part, True) if isinstance(part, str) else part for part in parts)
    return " ".join(sentence for sentence, applies in pairs if sentence and applies)


def taxon_name(row: Any) -> str:
    return row.taxon if row.settled else f"{row.taxon} {UNSETTLED}"


def unsettled_note(rows: pd.DataFrame) -> str:
    return "" if rows["settled"].all() else f"A dagger ({UNSETTLED}) marks a result that is unsettled."


def directions(digest: Digest) -> tuple[str, str]:
    """Name a positive and a negative association, for a legend."""
    return ("higher outcome", "lower outcome") if digest.study.outcomes else ("higher", "lower")


def effect_axis(digest: Digest, rows: pd.DataFrame) -> tuple[str, str]:
    """Return the label of an axis of these rows' effects, and a sentence on its unit."""
    mixed = digest.scales(rows)[1]
    units = digest.contrasts["unit"].take(rows["column"].unique()).unique()
    if digest.study.outcomes:
        if len(units) == 1:
            return f"Effect on {rows['term'].iloc[0]}", f"Effects are in {units[0]}."
        scale = "standard deviations of each numeric outcome" if mixed else "the units of each outcome"
        return (
            "Standardised effect" if mixed else "Effect on the outcome",
            f"Effects are in {scale}, as it was modelled, per unit of natural-log abundance.",
        )
    label = units[0].partition(" of ")[0].capitalize() if len(units) == 1 else "Log fold change"
    if mixed:
        label += " (numeric terms per SD)"
    return label, sentences(
        "Log fold changes are natural logarithms: 0.69 is a doubling.",
        (f"Those of a numeric term are per {'standard deviation' if mixed else 'unit'} of it.", len(units) > 1),
    )


def finding(digest: Digest, row: Any) -> tuple[str, str]:
    """Return a statement of one association with its direction and baseline, and the figures behind it."""
    taxon, chance = taxon_name(row), f"Probability {probability(row.probability)}"
    if row.estimate != row.estimate or not (row.selected or row.probability >= LEAST_HINT):
        return f"{taxon} with {row.term}", chance
    unit, verb = digest.contrasts["unit"][row.column], "is" if row.selected else "may be"
    more, higher = ("more", "higher") if row.direction > 0 else ("less", "lower")
    if digest.study.outcomes:
        levels = digest.study.outcome_levels.get(row.term)
        change = f"{more} often {levels[1]} (against {levels[0]})" if levels else higher
        statement = f"{row.term} {verb} {change} where {taxon} is more abundant"
    else:
        recipe, change = digest.recipe(row.term), f"{more} abundant"
        if row.part == "prevalence":
            change, unit = f"{more} often present", f"change in the probit of presence {recipe['unit']}".strip()
        if recipe["kind"] == "category":
            level, baseline = contrast_levels(row.contrast, recipe["levels"])
            condition = f"where {row.term} is “{level}” than where it is “{baseline}”"
        elif recipe["kind"] == "numeric":
            condition = f"as {row.term} rises"
        else:
            change = f"subject to a {'positive' if row.direction > 0 else 'negative'} interaction"
            condition = f"of {digest.contrasts['label'][row.column]}"
        statement = f"{taxon} {verb} {change} {condition}"
    interval = f"95% interval {number(row.low)} to {number(row.high)}"
    return statement, f"{chance}; effect {number(row.estimate)}, {interval} ({unit})"
