"""Time the main actions through Python, the command line and the plugin, on a small and a large simulated study.

Usage: python benchmarks/actions.py [--sizes small large] [--qiime "qiime"]

It needs an idle machine. Peak memory is that of the whole command.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import q2_dmsel as dmsel
from q2_dmsel._models import COUNT_MODELS, OUTCOME_MODELS

SIZES = {"small": (100, 100), "large": (1000, 1000)}  # samples, features
DRAWS = 500  # fixed, so that sizes can be compared
SEED = 20_270


def seconds(job: Callable[[], object]) -> str:
    began = time.perf_counter()
    job()
    return f"{time.perf_counter() - began:.2f} s"


def command(*words: object) -> str:
    """Run a program under a small parent, since a child's peak memory starts from its parent's."""
    measure = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    wall, kilobytes = subprocess.check_output([sys.executable, "-c", measure, *map(str, words)]).split()
    return f"{float(wall):.2f} s, {int(kilobytes) / 1024:,.0f} MB"


def rows(size: str, model: str, qiime: list[str]) -> Iterator[list[str]]:
    samples, features = SIZES[size]
    if model in COUNT_MODELS:
        action, option, value, settings = dmsel.fit, "formula", ".", {"generator": "wadsworth", "covariates": 5}
    else:
        action, option, value, settings = dmsel.fit_outcome, "outcome", "outcome", {"generator": "verster"}
    files = {"output_table": "table.biom", "output_metadata": "metadata.tsv"}
    dmsel.simulate(samples=samples, features=features, random_seed=SEED, **settings, **files)
    name = action.__name__.replace("_", "-")
    flags = {option: value, "model": model, "draws": DRAWS}
    if qiime:
        importing = "tools import --type FeatureTable[Frequency] --input-path table.biom --output-path table.qza"
        command(*qiime, *importing.split())
    steps = {
        name: (
            lambda: action("table.biom", "metadata.tsv", **flags, progress=False, output="fit.h5"),
            "--table table.biom --metadata metadata.tsv --output fit.h5 "
            + " ".join(f"--{flag} {setting}" for flag, setting in flags.items()),
            "--i-table table.qza --m-metadata-file metadata.tsv --o-posterior fit.qza "
            + " ".join(f"--p-{flag} {setting}" for flag, setting in flags.items()),
        ),
        "select": (lambda: dmsel.select("fit.h5"), "fit.h5", f"--i-posterior fit.qza --output-dir {size}-{model}"),
        "summarize": (
            lambda: dmsel.summarize("fit.h5", "report.html"),
            "fit.h5 --output report.html",
            "--i-posterior fit.qza --o-visualization report.qzv",
        ),
    }
    for step, (call, arguments, plugin_arguments) in steps.items():
        yield [
            f"{samples:,} × {features:,}",
            model,
            step,
            seconds(call),
            command(sys.executable, "-m", "q2_dmsel", step, *arguments.split()),
            command(*qiime, "dmsel", step, *plugin_arguments.split()) if qiime else "",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--qiime", type=shlex.split, default=[], help="the command that starts QIIME 2")
    options = parser.parse_args()
    warnings.simplefilter("ignore", dmsel.UnsettledWarning)
    print("dmsel --help:", command(sys.executable, "-m", "q2_dmsel", "--help"))
    print("import pandas:", command(sys.executable, "-c", "import pandas"))
    print("\n| Samples × taxa | Model | Action | Python | Command | QIIME 2 |\n|---|---|---|---|---|---|")
    origin = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        dmsel.summarize(dmsel.fit(*dmsel.simulate()[:2], "x01", draws=10, progress=False), "report.html")  # imports
        for size in options.sizes:
            for model in COUNT_MODELS | OUTCOME_MODELS:
                for row in rows(size, model, options.qiime):
                    print(f"| {' | '.join(row)} |", flush=True)
        os.chdir(origin)


if __name__ == "__main__":
    main()
