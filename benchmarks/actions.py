"""Every action, through Python, the command line and the QIIME 2 plugin."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import q2_dmsel as dmsel

from .measure import Usage, apart, call, command
from .studies import SIZES, Study, load_libraries, simulation
from .tables import Table

SWEEPS = {"chains": 2, "warmup": 10, "draws": 20}  # fixed, so that sizes can be compared
REFIT = SWEEPS | {"chains": 1}
HELP_REPEATS = 7


class Job(NamedTuple):
    action: str
    options: dict[str, Any]
    outputs: dict[str, str]  # the plugin names its own


def jobs(study: Study) -> Iterator[Job]:
    """Yield the fit first, since the others read its store."""
    stored, table, store = {"posterior": "posterior.h5"}, {"output": "result.tsv"}, {"output": "result.h5"}
    yield Job(study.action, study.options | SWEEPS, {"output": stored["posterior"]})
    if study.has_outcome:
        yield Job("predict", stored | study.inputs, table)
        yield Job("cross_validate", study.options | REFIT | {"folds": 2}, table)
        return
    yield Job("extend", stored | {"draws": SWEEPS["draws"]}, store)
    yield Job("select", stored, table)
    yield Job("summarize", stored, {"output": "report.html"})
    yield Job("calibrate", stored | REFIT | {"refits": 2}, store)
    grid = {"sample_sizes": study.shape.samples, "effect_sizes": 4, "replicates": 2}
    yield Job("power", {"table": study.inputs["table"], "model": study.model} | grid | REFIT, table)
    files = {"output_table": "result.biom", "output_metadata": "result.tsv", "output_truth": "truth.tsv"}
    yield Job("simulate", simulation(study.model, study.shape), files)


def in_python(job: Job) -> Usage:
    return apart(_called, job)


def _called(job: Job) -> Usage:
    return call(partial(getattr(dmsel, job.action), **job.options, **job.outputs))


def on_command_line(job: Job) -> Usage:
    words: list[object] = []
    for name, value in (job.options | job.outputs).items():
        words += [value] if name == "posterior" else [f"--{_dashed(name)}", value]
    return command(sys.executable, "-m", "q2_dmsel", _dashed(job.action), *words)


def in_plugin(job: Job, python: Path) -> Usage:
    qiime, words = [python, "-m", "q2cli"], []
    for name, value in job.options.items():
        if name in ("table", "posterior"):
            artifact = Path(value).with_suffix(".qza")
            if name == "table" and not artifact.exists():
                kind = ["--type", "FeatureTable[Frequency]"]
                command(*qiime, "tools", "import", *kind, "--input-path", value, "--output-path", artifact)
            words += [f"--i-{name}", artifact]
        else:
            words += ["--m-metadata-file" if name == "metadata" else f"--p-{_dashed(name)}", value]
    if job.action.startswith("fit"):
        words += ["--o-posterior", Path(job.outputs["output"]).with_suffix(".qza")]
    else:
        words += ["--output-dir", f"plugin-{len(list(Path().glob('plugin-*')))}"]
    return command(*qiime, "dmsel", _dashed(job.action), *words)


def _dashed(name: str) -> str:
    return name.replace("_", "-")


def actions(options: Namespace) -> Table:
    """Run every action with the first model of its kind, and only the fit with the others."""
    interfaces = {"Python": in_python, "`dmsel`": on_command_line}
    if options.qiime:
        command(options.qiime, "-m", "q2cli", "dev", "refresh-cache")
        interfaces["`qiime dmsel`"] = partial(in_plugin, python=options.qiime)
    load_libraries(options.models)
    table = Table("actions", ["Samples × taxa", "Action", "Model", *interfaces], options.clock, keys=3)
    for size in options.sizes:
        done = set()
        for model in options.models:
            study = Study.simulated(model, SIZES[size])
            for job in list(jobs(study))[: 1 if study.action in done else None]:
                cells = [through(job).text(options.clock) for through in interfaces.values()]
                table.add(str(study.shape), f"`{_dashed(job.action)}`", f"`{model}`", *cells)
            done.add(study.action)
    return table


def startup(options: Namespace) -> Table:
    commands = {"dmsel --help": ["-m", "q2_dmsel", "--help"], 'python -c "import pandas"': ["-c", "import pandas"]}
    table = Table("startup", ["Command", f"Best of {HELP_REPEATS}"], options.clock)
    for name, words in commands.items():
        runs = [command(sys.executable, *words) for _ in range(HELP_REPEATS)]
        table.add(f"`{name}`", min(runs, key=lambda run: run.seconds(options.clock)).text(options.clock))
    return table
