"""Where the time and memory of a large fit go, and those of what follows it."""

import pkgutil
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import q2_dmsel as dmsel
from q2_dmsel._models import model_class

from .measure import Stopwatch, Usage, apart, call, counter
from .studies import SIZES, Study, load_libraries
from .tables import Table, figure

SAMPLING, OTHER = "Sampling", "Set-up and summaries"
INSIDE_A_FIT = {
    "Reading": "q2_dmsel._design.prepare.prepare_study",
    SAMPLING: "q2_dmsel._sampling.runner._advance_all",
    "Diagnostics": "q2_dmsel._sampling.runner.diagnose",
    "Writing the store": "q2_dmsel.Posterior.save",
}


def stages_of_fit(study: Study, store: Path) -> tuple[dict[str, Usage], int]:
    """Return the usage of each stage, and the sweeps of each chain, in the shortest fit that the defaults allow."""
    used: dict[str, Usage] = defaultdict(Usage)

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            used[OTHER] = used[OTHER].then(watch.lap())
            result = function(*arguments, **keywords)
            used[stage] = used[stage].then(watch.lap())
            return result

        return run

    with ExitStack() as patches:
        for stage, name in INSIDE_A_FIT.items():
            patches.enter_context(mock.patch(name, timed(stage, pkgutil.resolve_name(name))))
        watch = Stopwatch()
        posterior = study.fit(output=store, draws=model_class(study.model).first_check)
    used[OTHER] = used[OTHER].then(watch.lap())
    sweeps = posterior.diagnostics["warmup"] + posterior.diagnostics["draws"]
    return {stage: used[stage] for stage in [*INSIDE_A_FIT, OTHER]}, sweeps.item()


def loading(store: Path) -> Usage:
    posterior = dmsel.load(store)
    return call(lambda: [posterior.group(name) for name in posterior.groups])


def selecting(store: Path) -> tuple[Usage, int]:
    """Return the usage, and the bytes read."""
    before = counter("io", "rchar")
    return call(lambda: dmsel.select(store)), counter("io", "rchar") - before


def reporting(store: Path) -> Usage:
    return call(lambda: dmsel.summarize(store, "report.html"))


def stages(options: Namespace) -> Table:
    load_libraries(options.models)
    table, store = Table("stages", [], options.clock), Path("stages.h5")
    for model in options.models:
        used, sweeps = apart(stages_of_fit, Study.simulated(model, SIZES["large"]), store)
        seconds = {stage: usage.seconds(options.clock) for stage, usage in used.items()}
        selection, bytes_read = apart(selecting, store)
        cells = {
            "Model": f"`{model}`",
            "Sweeps per chain": f"{sweeps:,}",
            **{stage: usage.text(options.clock) for stage, usage in used.items()},
            "Outside the sampler": f"{1 - seconds[SAMPLING] / sum(seconds.values()):.0%}",
            "Loading the whole store": apart(loading, store).text(options.clock),
            "`select`": selection.text(options.clock),
            "`select` reads": f"{figure(bytes_read / 2**20, 2)} of {figure(store.stat().st_size / 2**20, 2)} MB",
            "Report": apart(reporting, store).text(options.clock),
        }
        table.header = list(cells)
        table.add(*cells.values())
    return table
