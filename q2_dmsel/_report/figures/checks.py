"""Figures of whether the model fits the table, and whether the sampler ran long enough."""

import numpy as np

from ..._errors import InputError
from ..._sampling.diagnostics import LEAST_EFFECTIVE_SIZE, MOST_PROBABILITY_ERROR, MOST_R_HAT
from .. import phrases
from ..digest import Digest
from ..sheet import HIGHER, LOWER, MUTED, SERIES, WIDTH, Plot, Sheet, distinct_points, dots, grid, guide, styled

_STATISTICS = {"zeros": "share of zeros", "spread": "spread"}
_TRIVIAL_ZEROS, _TRIVIAL_SPREAD = 0.02, 0.1  # a share of the samples, and of the fitted spread
_MOST_TRACE_POINTS = 500
_GOOD, _BAD = {"color": LOWER}, {"color": HIGHER, "marker": "x", "markeredgewidth": 0.8}


def misfits(digest: Digest) -> dict[str, np.ndarray]:
    """Tell, for each statistic of the predictive check, which taxa lie outside the range that the model gives.

    The range shrinks to nothing as samples are added, so a difference must also be large enough to matter.
    """
    arrays = digest.posterior.arrays("features")
    if "observed_zeros" not in arrays:
        return {}
    least = {
        "zeros": max(_TRIVIAL_ZEROS, 1.001 / len(digest.study.sample_ids)),
        "spread": _TRIVIAL_SPREAD * arrays["fitted_spread"],
    }
    outside = {}
    for name, trivial in least.items():
        observed, mean, low, high = (
            arrays[key] for key in (f"observed_{name}", f"fitted_{name}", f"fitted_{name}_low", f"fitted_{name}_high")
        )
        outside[name] = ((observed < low) | (observed > high)) & (np.abs(observed - mean) > trivial)
    return outside


@styled
def predictive_check(digest: Digest) -> Plot:
    arrays, outside = digest.posterior.arrays("features"), misfits(digest)
    if not outside:
        raise InputError("This posterior has no predictive check of the counts; it comes with `fit`.")
    sheet, panels = grid(len(outside), 2, height=2.8, top=0.55, bottom=0.5)
    for axes, (name, bad) in zip(panels, outside.items()):
        observed, predicted, label = arrays[f"observed_{name}"], arrays[f"fitted_{name}"], _STATISTICS[name]
        dots(axes, predicted[~bad], observed[~bad], size=3.2, alpha=0.6, color=LOWER)
        dots(axes, predicted[bad], observed[bad], HIGHER, 3.5, marker="x", markeredgewidth=0.8)
        guide(axes.axline, (0, 0), slope=1)
        reach = 1 if name == "zeros" else np.nanmax([observed, predicted]) or 1
        limits = (-0.03 * reach, 1.04 * reach)
        axes.set(xlim=limits, ylim=limits)
        title = f"{label.capitalize()}: {bad.mean():.0%} of taxa outside"
        sheet.name_axes(axes, f"Fitted {label}", f"Observed {label}", title)
    sheet.key(0.68, 0.13, [("within the model's range", _GOOD), ("outside it", _BAD)])
    caption = (
        "Each point is a taxon: what the table shows, against the mean of tables drawn from the fitted model. The "
        "spread is the standard deviation of log(1 + count) at equal depth. The range is two standard deviations of "
        f"the drawn tables, and at least {_TRIVIAL_ZEROS:.0%} of the samples or {_TRIVIAL_SPREAD:.0%} of the spread. "
        "A model that fits keeps the points along the diagonal. A taxon above it has more zeros, or more spread, "
        "than the model gives it."
    )
    return Plot(sheet, "Posterior predictive check", caption)


@styled
def model_size(digest: Digest) -> Plot:
    runs = digest.posterior.diagnostics
    worst = int(np.lexsort((-runs["r_hat"].fillna(0), runs["converged"]))[0])
    trace = digest.posterior.traces["model_size"][..., worst]
    sweeps = np.arange(1, trace.shape[1] + 1) * runs["draws"][worst] / max(trace.shape[1], 1)
    sheet = Sheet(2.5)
    lines, shares = sheet.panel(0.68, 0.3, WIDTH - 2.2, 1.7), sheet.panel(WIDTH - 1.4, 0.3, 1.25, 1.7)
    low, high = np.floor(trace.min()) - 0.5, np.ceil(trace.max()) + 0.5
    width = np.ceil((high - low) / 30)
    edges, stride = np.arange(low, high + width, width), -(-trace.shape[1] // _MOST_TRACE_POINTS)
    shown = trace[: len(SERIES)]
    for sizes, color in zip(shown, SERIES):
        lines.plot(
            sweeps[::stride], sizes[::stride], color=color, linewidth=0.6, alpha=0.8, marker="." * (len(sizes) < 3)
        )
        shares.stairs(np.histogram(sizes, edges)[0], edges, orientation="horizontal", color=color, linewidth=0.9)
    lines.set(xlim=(0, sweeps[-1]), ylim=(low - 0.1, edges[-1] + 0.6))
    lines.locator_params(integer=True)
    shares.set(ylim=lines.get_ylim(), xticks=[], yticks=[])
    sheet.name_axes(lines, "Sweep after warm-up", "Model size")
    sheet.name_axes(shares, "How often")
    sheet.key(0.68, 0.13, [(f"chain {k + 1}", {"color": color}) for k, color in enumerate(SERIES[: len(shown)])])
    caption = phrases.sentences(
        "The number of associations in the model, sweep by sweep. Chains that agree wander over the same range, "
        "with no trend.",
        (f"This is {runs['run'][worst]}, the outcome whose chains agree least.", len(runs) > 1),
        (f"The first {len(shown)} of {len(trace)} chains are drawn.", len(shown) < len(trace)),
    )
    return Plot(sheet, "Trace of the model size", caption)


@styled
def diagnostics(digest: Digest) -> Plot:
    rows = digest.rows
    sheet, (errors, mixing) = grid(2, 2, height=2.0, top=0.55, bottom=0.5)
    settled = rows["settled"].to_numpy()
    for axes, x, y in ((errors, "probability", "probability_error"), (mixing, "effective_size", "r_hat")):
        across, up = rows[x].to_numpy(float), rows[y].to_numpy(float)
        dots(axes, *distinct_points(across[settled], up[settled]), LOWER, 3, alpha=0.6)
        dots(axes, *distinct_points(across[~settled], up[~settled]), HIGHER, marker="x", markeredgewidth=0.8)
    guide(errors.axhline, MOST_PROBABILITY_ERROR)
    guide(mixing.axhline, MOST_R_HAT)
    guide(mixing.axvline, LEAST_EFFECTIVE_SIZE)
    errors.set(xlim=(-0.02, 1.02), ylim=(0, 1.1 * max(MOST_PROBABILITY_ERROR, errors.dataLim.y1)))
    mixing.set(xlim=(0, 1.1 * max(2 * LEAST_EFFECTIVE_SIZE, mixing.dataLim.x1)))
    mixing.set(ylim=(0.997, 1 + 1.1 * (max(MOST_R_HAT, mixing.dataLim.y1) - 1)))
    if not np.isfinite(rows["r_hat"]).any():
        mixing.text(0.75, 0.5, "No effect to check", transform=mixing.transAxes, ha="center", color=MUTED)
    sheet.name_axes(errors, "Probability", "Monte Carlo error", "Every probability")
    sheet.name_axes(mixing, "Effective sample size", "Split R-hat", "Effects with a probability of 0.5 or more")
    sheet.key(0.68, 0.13, [("settled", _GOOD), ("unsettled", _BAD)])
    caption = (
        f"A result is settled when the Monte Carlo error of its probability is at most {MOST_PROBABILITY_ERROR}, its "
        f"effect has an R-hat of at most {MOST_R_HAT} and an effective size of at least {LEAST_EFFECTIVE_SIZE} "
        "(dashed lines), and the model size passes its own checks."
    )
    return Plot(sheet, "Precision of the results", caption)
