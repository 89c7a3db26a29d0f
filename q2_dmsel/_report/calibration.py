"""What `calibrate` found: the section of the report, its figure, and its sentence of the methods."""

import numpy as np

from .._errors import InputError
from .._results.decoys import CUTS, decoys_of, reaching
from .._results.posterior import term_probabilities
from .._results.wording import counted
from .blocks import Column, Section, Text, picture, table
from .digest import Digest
from .phrases import sentences
from .sheet import HIGHER, LOWER, Plot, Sheet, guide, styled

_COLUMNS = [
    Column("cut", "Probability of at least", "probability"),
    Column("observed", "Observed", "count"),
    Column("noise", "Noise, mean and range", interval=True),
    Column("permutation_fdr", "Estimated false share", "probability"),
]


def calibration(digest: Digest) -> Section:
    cuts = digest.posterior.calibration
    if cuts is None:
        return Section("Calibration", [])
    limit = (
        "This tests only whether any taxon matters. Where one does, it cannot tell which of the others are false."
        if digest.study.outcomes
        else "Decoys show what chance gives. They cannot show an association that a missing confounder causes."
    )
    caption = "The false share is the decoys' total plus one, per refit, over the number observed."
    return Section(
        "Calibration",
        [
            Text(sentences(method(digest), limit)),
            picture("calibration", against_noise(digest)),
            table("calibration", "Discoveries at each cut", caption, cuts, _COLUMNS, rest=""),
        ],
    )


def method(digest: Digest) -> str:
    if not digest.posterior.calibrated:
        return ""
    study, refits = digest.study, decoys_of(digest.posterior)[1]
    decoys = "a permuted outcome" if study.outcomes else "a permuted copy of each term beside the real ones"
    kept = ["the subjects"] * bool(study.subject_columns) + ["the adjustment"] * bool(study.adjust.terms)
    return sentences(
        f"The model was refitted {counted(refits, 'time')} with {decoys}.",
        (f"Permutations respected {' and '.join(kept)}.", kept),
        "Each q-value is the larger of the Bayesian estimate and the one from the number of these decoys that were as "
        "probable.",
    )


@styled
def against_noise(digest: Digest) -> Plot:
    if not digest.posterior.calibrated:
        raise InputError("This posterior has not been calibrated. Run `calibrate` on it first.")
    (decoys, refits), cuts = decoys_of(digest.posterior), np.linspace(CUTS[0], 1, 281)
    curves = {
        "observed": (reaching(term_probabilities(digest.posterior), cuts), LOWER),
        "noise, per refit": (reaching(decoys, cuts) / refits, HIGHER),
    }
    sheet = Sheet(2.8, 5.0)
    axes = sheet.panel(0.68, 0.35, 4.1, 1.95)
    for counts, color in curves.values():
        axes.plot(cuts, counts, drawstyle="steps-pre", color=color, linewidth=1.5, clip_on=False)
    if len(digest.discoveries):
        guide(axes.axvline, digest.discoveries["probability"].min())
    axes.set(xlim=(cuts[0], 1), ylim=(0, max(4, *(1.08 * counts[0] for counts, _ in curves.values()))))
    axes.locator_params(axis="y", integer=True)
    sheet.key(0.68, 0.13, [(label, {"color": color, "marker": "s"}) for label, (_, color) in curves.items()])
    sheet.name_axes(axes, "Probability", "Associations that reach it")
    caption = sentences(
        "Where the curve of noise comes near the observed one, the discoveries are no more than chance gives.",
        ("The dashed line is the lowest selected probability.", len(digest.discoveries)),
    )
    return Plot(sheet, "Discoveries against noise", caption)
