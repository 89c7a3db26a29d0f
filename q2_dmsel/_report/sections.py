"""The sections of the report. To add one, write a function from a `Digest` to a `Section` and list it below."""

import numpy as np
import pandas as pd

from .._results.wording import counted
from . import phrases
from .answer import answer
from .blocks import Block, Column, Item, Items, Section, Table, Text, picture, plain_columns, table
from .calibration import calibration
from .digest import Digest
from .figures import checks, evidence, intervals, patterns, samples
from .methods import methods

_MOST_NOTES = 12
_SELECTION_COLUMNS = [
    Column("taxon", "Taxon", "text", below="lineage"),
    Column("term", "Term", "text", below="contrast"),
    Column("probability", "Probability", "probability"),
    Column("q_value", "q‑value", "probability"),
    Column("selected", "Selected", "flag"),
    Column("effect", "Effect", interval=True),
    Column("prevalence_effect", "Presence effect", interval=True),
    Column("direct_effect", "Direct effect"),
    Column("credible_set", "Credible set", "text"),
    Column("mean_abundance", "Mean share", "percent"),
]
_RUN_LABELS = {
    "warmup": "Warm‑up",
    "draws": "Sweeps",
    "r_hat": "Largest R‑hat",
    "effective_size": "Smallest effective size",
    "probability_error": "Largest error of a probability",
}


def associations(digest: Digest) -> Section:
    blocks: list[Block] = [picture("effects", intervals.effects(digest))]
    if len(digest.discoveries):
        blocks.append(picture("association-map", patterns.association_map(digest)))
        blocks.append(picture("association-graph", patterns.association_graph(digest)))
    blocks.append(picture("raw-data", samples.raw_data(digest)))
    if "credible_set" in digest.rows:
        if len(members := intervals.set_members(digest)):
            blocks += [picture("credible-sets", intervals.credible_sets(digest)), _set_table(members)]
        else:
            blocks.append(Text(intervals.NO_SETS))
    return Section("Associations", blocks)


def tables(digest: Digest) -> Section:
    return Section("Tables", [_selection_table(digest), _term_table(digest)])


def weight_of_evidence(digest: Digest) -> Section:
    return Section(
        "Evidence",
        [
            picture("probabilities", evidence.probabilities(digest)),
            picture("probability-against-effect", evidence.probability_against_effect(digest)),
            picture("discoveries", evidence.discoveries(digest)),
        ],
    )


def model_fit(digest: Digest) -> Section:
    blocks = []
    if checks.misfits(digest):
        blocks.append(picture("predictive-check", checks.predictive_check(digest)))
    if "fitted" in digest.posterior.arrays("samples"):
        blocks.append(picture("observed-against-predicted", samples.observed_against_predicted(digest)))
    return Section("Model fit", blocks)


def sampling(digest: Digest) -> Section:
    runs = digest.posterior.diagnostics.sort_values("converged", kind="stable")
    caption = "The worst value among the model size and the results. Geweke's z is that of the model size."
    columns = plain_columns(runs, _RUN_LABELS)
    return Section(
        "Sampling",
        [
            picture("model-size", checks.model_size(digest)),
            picture("diagnostics", checks.diagnostics(digest)),
            table("diagnostics", "Diagnostics", caption, runs, columns, rest="`posterior.diagnostics` has them all"),
        ],
    )


def data(digest: Digest) -> Section:
    study, rest = digest.study, "`posterior.study` has them all"
    reasons = study.dropped.groupby(["kind", "reason"], sort=False).size()
    lines = [f"Dropped {counted(count, kind)}: {reason}." for (kind, reason), count in reasons.items()]
    lines = (lines or ["Nothing was dropped."]) + study.notes
    blocks: list[Block] = [Items([Item(line) for line in lines[:_MOST_NOTES]])]
    if len(lines) > _MOST_NOTES:
        notes = pd.DataFrame({"note": lines})
        blocks.append(table("notes", "All notes", "These include the above.", notes, plain_columns(notes), rest=rest))
    if len(reasons):
        # Features are the many, so they come last and are the ones to be cut short.
        dropped = study.dropped.take(np.argsort(study.dropped["kind"].to_numpy() == "feature", kind="stable"))
        caption = "Every sample, feature and column that was left out, and why."
        blocks.append(table("dropped", "Dropped", caption, dropped, plain_columns(dropped), kilobytes=600, rest=rest))
    return Section("Data", blocks)


SECTIONS = [answer, associations, tables, weight_of_evidence, calibration, model_fit, sampling, data, methods]


def _selection_table(digest: Digest) -> Table:
    study, feature = digest.study, digest.rows["feature"]
    rows = digest.selection.assign(
        unit=digest.contrasts["unit"].to_numpy()[digest.rows["column"]],
        mean_abundance=digest.mean_abundance[feature],
        lineage=np.array(study.lineages, dtype=object)[feature],
    )
    caption = phrases.sentences(
        "The most probable come first. Under each effect is its 95% interval.",
        "Effects are per unit of natural-log abundance, in the units that the next table gives."
        if study.outcomes
        else "Effects are natural-log fold changes, per unit of a numeric term, or of b against the baseline a.",
        (
            "The presence effect is on the probit scale, and the stronger of the two is in bold.",
            "prevalence_effect" in rows,
        ),
        ("The direct effect leaves out the shift of the whole community.", "direct_effect" in rows),
        (
            "The contrasts of a category share one probability; “as a whole” marks one whose interval includes zero.",
            "contrast_credible" in rows,
        ),
        phrases.unsettled_note(rows),
        "The download has more columns.",
    )
    columns = [c._replace(label=digest.noun.capitalize()) if c.name == "term" else c for c in _SELECTION_COLUMNS]
    only = {"Selected only": "selected"} if len(digest.discoveries) else {}
    rest = "`dmsel select` gives them all"
    return table(
        "selection", "Associations", caption, rows, columns, rest=rest, kilobytes=1500, page_rows=15, filter=only
    )


def _term_table(digest: Digest) -> Table:
    found, terms = digest.discoveries, digest.terms.drop(columns="scale", errors="ignore")
    summary = pd.DataFrame(
        {
            "selected": found["term"].value_counts().reindex(terms.index, fill_value=0),
            "highest_probability": digest.pairs.groupby("term")["probability"].first().reindex(terms.index),
            "unit": digest.contrasts.groupby("term")["unit"].first().reindex(terms.index),
        }
    )
    rows = summary.join(terms.drop(columns=summary.columns, errors="ignore")).rename_axis(digest.noun).reset_index()
    rows = rows.sort_values(["selected", "highest_probability"], ascending=False)
    caption = phrases.sentences(
        f"How many taxa were selected for each {digest.noun}, and the unit of its effects.",
        ("The community probability is that of a shift of the whole community.", "community_probability" in rows),
    )
    name = f"{digest.noun}s"
    return table(name, name.capitalize(), caption, rows, plain_columns(rows), rest="`posterior.terms` has them all")


def _set_table(members: pd.DataFrame) -> Table:
    named = members.assign(taxa=members["taxon"] + members["probability"].map(" ({:.2f})".format))
    rows = named.groupby("set").agg(
        outcome=("term", "first"),
        credible_set=("credible_set", "first"),
        probability=("credible_set_probability", "first"),
        size=("taxa", "size"),
        taxa=("taxa", "; ".join),
    )
    rows = rows.reset_index(drop=True)
    caption = "The probability that each set holds a contributor, and in brackets that of each member."
    return table(
        "credible-sets", "Credible sets", caption, rows, plain_columns(rows), rest="`dmsel select` gives them all"
    )
