"""The opening of the report: what was found, and whether it can be trusted."""

import numpy as np

from .._results import wording
from .._results.wording import counted
from . import phrases
from .blocks import Item, Items, Section, Text
from .digest import Digest
from .figures.checks import misfits
from .figures.intervals import set_members

MOST_FINDINGS = 5
LEAST_SHIFT = 0.9  # the probability from which a shift of the community is mentioned
# A model that fits leaves up to 10% of taxa outside its range, as few tables are drawn from it.
MOST_MISFITS, LEAST_MISFITS = 0.25, 4


def headline(digest: Digest) -> str:
    found = len(digest.discoveries)
    return f"{counted(found, 'association') if found else 'No association'} {digest.cut_phrase}"


def answer(digest: Digest) -> Section:
    posterior = digest.posterior
    leading = digest.leading(MOST_FINDINGS)
    title = "The clearest associations" if len(digest.discoveries) else "The nearest candidates, none of them selected"
    blocks = [
        Text(phrases.sentences(_what_was_found(digest), _shared_signals(digest), _community_shifts(digest)), "lead"),
        Text(wording.agreement(posterior), "plain" if posterior.converged else "warning", "Sampling"),
        _model_fit(digest),
        Text(wording.calibration(posterior), label="Calibration"),
        Text(wording.caution(posterior), "warning", "Caution"),
        Text(f"{wording.kept(posterior)} {_what_was_dropped(digest)}", label="Data"),
    ]
    findings = Items([Item(*phrases.finding(digest, row)) for row in leading.itertuples()], title)
    return Section("Summary", [*(block for block in blocks if block.text), findings])


def _what_was_found(digest: Digest) -> str:
    found, possible = digest.discoveries, len(digest.pairs)
    if found.empty:
        best = phrases.probability(digest.pairs["probability"].iloc[0])
        return (
            f"None of the {possible:,} possible associations passed the cut; the highest probability is {best}. "
            "This is a result, though it does not show that there are no effects: they may be too small for this study."
        )
    taxa, by_term = found["feature"].nunique(), found["term"].value_counts()
    terms = by_term.index[0]
    if len(by_term) > 1:
        listed = phrases.joined([f"{term} ({count:,})" for term, count in by_term.items()], 5)
        terms = f"{counted(len(by_term), digest.noun)}: {listed}"
    false = (1 - found["probability"]).sum()
    expected = f"about {false:,.0f} of them to be false" if false >= 1 else "less than one false discovery"
    unsettled = digest.rows[digest.rows["selected"] & ~digest.rows["settled"]].drop_duplicates(["feature", "term"])
    return phrases.sentences(
        f"Of {possible:,} possible associations, {len(found):,} {'was' if len(found) == 1 else 'were'} selected, "
        f"linking {taxa:,} {'taxon' if taxa == 1 else 'taxa'} to {terms}. The model expects {expected}.",
        (f"Sampling left {len(unsettled):,} of them unsettled, marked with a dagger (†).", len(unsettled)),
    )


def _shared_signals(digest: Digest) -> str:
    if "credible_set" not in digest.rows:
        return ""
    hidden = (~set_members(digest).groupby("set")["selected"].any()).sum()
    if not hidden:
        return ""
    sets = f"{counted(hidden, 'credible set')} of correlated taxa"
    return f"There is very probably a contributor in {'each of ' if hidden > 1 else ''}{sets}, with no member selected."


def _community_shifts(digest: Digest) -> str:
    if "community_probability" not in digest.terms:
        return ""
    chances = digest.terms["community_probability"].sort_values(ascending=False, kind="stable")
    shifts = [f"{term} (probability {phrases.probability(p)})" for term, p in chances.items() if p >= LEAST_SHIFT]
    return f"The community as a whole shifts with {phrases.joined(shifts, 4)}." if shifts else ""


def _model_fit(digest: Digest) -> Text:
    outside = misfits(digest)
    if not outside:
        return Text("")
    shares = phrases.joined([f"{bad.mean():.0%} of taxa in their {name}" for name, bad in outside.items()])
    evidence = f"Tables drawn from the fit differ from the real one for {shares}; up to 10% is expected."
    if any(bad.mean() > MOST_MISFITS and np.sum(bad) >= LEAST_MISFITS for bad in outside.values()):
        verdict = f"The model does not fit this table. {evidence} Its probabilities may be too high or too low."
        return Text(verdict, "warning", "Model fit")
    return Text(f"The predictive check shows no serious misfit. {evidence}", label="Model fit")


def _what_was_dropped(digest: Digest) -> str:
    study = digest.study
    kinds = [counted(count, kind) for kind, count in study.dropped["kind"].value_counts(sort=False).items()]
    details = ["the names and reasons"] * bool(kinds)
    details += [f"{counted(len(study.notes), 'note')} on the input"] * bool(study.notes)
    return phrases.sentences(
        f"Dropped {phrases.joined(kinds)}." if kinds else "Nothing was dropped.",
        (f"The section Data has {', and '.join(details)}.", details),
    )
