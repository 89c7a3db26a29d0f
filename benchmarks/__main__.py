"""Measure q2-dmsel's time and memory, and print the tables of docs/benchmarks.md. It needs Linux."""

import argparse
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import q2_dmsel as dmsel

from . import actions, large_table, parallel, stages, sweeps
from .peers import counts, samplers
from .studies import MODELS, SIZES
from .tables import MANUAL

OWN_PARTS = {
    "startup": actions.startup,
    "large-table": large_table.large_table,
    "actions": actions.actions,
    "stages": stages.stages,
    "growth": sweeps.growth,
    "portable": sweeps.portable,
    "threads": parallel.threads,
    "cluster": parallel.cluster,
}
PARTS = OWN_PARTS | {"peer-samplers": samplers.peer_samplers, "peer-counts": counts.peer_counts}
PROGRAMS = {
    "qiime": "a Python with QIIME 2 and this plugin",
    "portable": "a folder with q2_dmsel built under CFLAGS=-DDMSEL_PORTABLE",
    "dmbvs": "the dmbvs executable",
    "bracod": "a Python with BRACoD",
    "rscript": "an Rscript with BoomSpikeSlab",
    "pertpy": "a Python with pertpy and numpyro, for scCODA",
}


def existing(path: str) -> Path:
    if not os.path.exists(path):
        raise argparse.ArgumentTypeError(f"there is no {path}")
    return Path(path).absolute()  # not resolved: a virtual environment's Python is a link


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all but the peers")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES), help="for the part actions")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu suits a busy machine")
    parser.add_argument("--update", action="store_true", help="also write the tables into docs/benchmarks.md")
    programs = parser.add_argument_group("programs", "What is not given is skipped.")
    for name, text in PROGRAMS.items():
        programs.add_argument(f"--{name}", type=existing, metavar="PATH", help=text)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part {min(unknown)}; choose from {', '.join(PARTS)}")
    return options


def main() -> None:
    options = parse()
    warnings.simplefilter("ignore", dmsel.UnsettledWarning)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CONFIG_HOME"] = folder  # for QIIME 2's cache of its plugins
        for name in options.parts or OWN_PARTS:
            began = time.perf_counter()
            table = PARTS[name](options)
            if table.rows:
                print(table.markdown(), flush=True)
                if options.update:
                    table.write_into(MANUAL)
            outcome = f"{time.perf_counter() - began:.0f} s" if table.rows else "skipped, for want of a program"
            print(f"{name}: {outcome}\n", file=sys.stderr)


if __name__ == "__main__":
    main()
