"""Numbers and results in words, for captions and for the opening of the report."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .digest import Digest, contrast_levels
from .sheet import UNSETTLED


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


def taxon_name(row: Any) -> str:
    return row.taxon if row.settled else f"{row.taxon} {UNSETTLED}"


def unsettled_note(rows: pd.DataFrame) -> str:
    return "" if rows["settled"].all() else f" {UNSETTLED} marks a result that is unsettled."


def directions(digest: Digest) -> tuple[str, str]:
    """Name a positive and a negative association, for a legend."""
    return ("higher outcome", "lower outcome") if digest.study.outcomes else ("higher", "lower")


def effect_axis(digest: Digest, rows: pd.DataFrame) -> tuple[str, str]:
    """Return the label of an axis of these rows' effects, and a sentence on its unit."""
    mixed = digest.scales(rows)[1]
    units = digest.contrasts["unit"].take(rows["column"].unique()).unique()
    if digest.study.outcomes:
        if mixed or len(units) > 1:
            return "Effect on the outcome", (
                "Effects are per unit of a taxon's natural log abundance"
                + ", in standard deviations of each numeric outcome" * mixed
                + "; the table of outcomes gives their own units."
            )
        return "Effect on the outcome", f"Effects are in {units[0]}."
    if mixed:
        return "Log fold change", (
            "Log fold changes are natural logarithms. To share one axis, those of a numeric term are drawn per "
            "standard deviation of the term."
        )
    unit = units[0].removeprefix("log fold change") if len(units) == 1 else ""
    return f"Log fold change{unit}", "Log fold changes are natural logarithms: 0.69 is a doubling."


def finding(digest: Digest, row: Any) -> tuple[str, str]:
    """Return a statement of one association with its direction and baseline, and the figures behind it."""
    unit, more = digest.contrasts["unit"][row.column], "more" if row.direction > 0 else "less"
    if digest.study.outcomes:
        levels = digest.study.outcome_levels.get(row.term)
        change = (
            f"{more} often {levels[1]} (against {levels[0]})" if levels else "higher" if row.direction > 0 else "lower"
        )
        statement = f"{row.term} is {change} where {taxon_name(row)} is more abundant"
    else:
        recipe = digest.recipe(row.term)
        change = f"{more} abundant"
        if row.part == "prevalence":
            change, unit = f"{more} often present", f"change in the probit of presence {recipe['unit']}".strip()
        if recipe["kind"] == "category":
            level, baseline = contrast_levels(row.contrast, recipe["levels"])
            condition = f"where {row.term} is {level} than where it is {baseline}"
        elif recipe["kind"] == "numeric":
            condition = f"as {row.term} rises"
        else:
            condition = f"with the interaction {digest.contrasts['label'][row.column]}"
        statement = f"{taxon_name(row)} is {change} {condition}"
    size = f"effect {number(row.estimate)}, 95% interval {number(row.low)} to {number(row.high)} ({unit})"
    if row.estimate != row.estimate:  # no sweep included it, so it has no direction either
        return f"{taxon_name(row)} with {row.term}", f"Probability {probability(row.probability)}"
    return statement, f"Probability {probability(row.probability)}; {size}"
