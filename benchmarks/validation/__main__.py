"""Repeat the studies of Wadsworth et al. (2017) and Verster et al. (2022), and test the models on real tables.

Results are kept in the output folder for each part and model, and a run replaces only those that it makes. The
Markdown tables that it prints, and the pictures in that folder, show all that are there.
"""

import argparse
import sys
import warnings
from pathlib import Path

import rat
import real
import verster
import wadsworth
from methods import installed
from output import markdown
from parts import Part
from threadpoolctl import threadpool_limits

import q2_dmsel as dmsel

PAPERS = wadsworth.PARTS | verster.PARTS | rat.PARTS
REAL = real.parts({})


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PAPERS, *REAL}:
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PAPERS | REAL)}")
    if options.draws < 1 or options.first_seed < 0 or (options.replicates is not None and options.replicates < 1):
        parser.error("--draws and --replicates must be at least 1, and --first-seed at least 0")
    tables = real.read_tables(options.studies) if options.studies else {}
    if not tables and not options.redraw and (options.studies or REAL.keys() & options.parts):
        parser.error(
            f"--studies must name a folder whose sub-folders hold a table.biom with {real.LEAST_SAMPLES} or more "
            f"samples of at least {real.LEAST_DEPTH} reads"
        )
    parts = PAPERS | (real.parts(tables) if tables or options.redraw else {})
    for name in options.parts or parts:
        if not options.redraw:
            _run(name, parts[name], options)
        _report(name, parts[name], options.output)


def _parser() -> argparse.ArgumentParser:
    parts = PAPERS | REAL
    parser = argparse.ArgumentParser("python benchmarks/validation", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; the default is all")
    models = sorted({method for part in parts.values() for method in part.methods})
    parser.add_argument("--models", nargs="+", choices=models, default=models, help="run only these")
    parser.add_argument("--replicates", type=int, help="studies for each setting; the default depends on the part")
    parser.add_argument("--draws", type=int, default=500, help="sweeps that a fit's one chain keeps (500)")
    parser.add_argument("--first-seed", type=int, default=0, help="the seed of the first replicate (0)")
    parser.add_argument("--studies", type=Path, help="for the real parts: a folder of folders with a table.biom")
    parser.add_argument("--output", type=Path, default=Path("build/validation"), help="(build/validation)")
    parser.add_argument("--redraw", action="store_true", help="fit nothing, and report the results that are there")
    return parser


def _run(name: str, part: Part, options: argparse.Namespace) -> None:
    seeds = range(options.first_seed, options.first_seed + (options.replicates or part.replicates))
    for method in (method for method in part.methods if method in options.models):
        if not installed(method):
            print(f"{name}: {method} is skipped; it needs the extra q2-dmsel[validation]", file=sys.stderr)
            continue
        print(f"{name}: {method}", file=sys.stderr)
        with threadpool_limits(1):
            part.run(method, seeds, options.draws, options.output / name)


def _report(name: str, part: Part, folder: Path) -> None:
    results = part.results(folder / name)
    if results.empty:
        return
    costs = markdown(
        {"Method": f"`{method}`", "Replicates": runs["seed"].nunique(), "--draws": runs["draws"].iloc[0]}
        | {"CPU seconds": round(runs["seconds"].iloc[0])}
        for method, runs in results.groupby("method", sort=False)
    )
    print(f"## {part.title}", *part.report(results, folder), costs, sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dmsel.UnsettledWarning)  # one short chain is enough for a mean over studies
    main()
