"""Options that several actions share: their types, defaults, bounds and help, each written once."""

from concurrent.futures import Executor
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from ._signature import File, PythonOnly, Range

if TYPE_CHECKING:
    import biom
    import pandas as pd
    import skbio

    from ._results.posterior import Posterior

FilePath: TypeAlias = str | PathLike[str]
TableSource: TypeAlias = Annotated["FilePath | biom.Table | pd.DataFrame", File("table")]
MetadataSource: TypeAlias = Annotated["FilePath | pd.DataFrame", File("metadata")]
TaxonomySource: TypeAlias = Annotated["FilePath | pd.DataFrame | pd.Series | None", File("taxonomy")]
TreeSource: TypeAlias = Annotated["FilePath | skbio.TreeNode | None", File("tree")]
PosteriorSource: TypeAlias = Annotated["FilePath | Posterior", File("posterior")]
Output: TypeAlias = Annotated["FilePath | None", File("output")]

Share: TypeAlias = Annotated[float, Range(0, 1)]
Probability: TypeAlias = Annotated[float, Range(0, 1, open=True)]
Positive: TypeAlias = Annotated[float, Range(0, open=True)]


@dataclass(frozen=True)
class Preparation:
    """How a table and its metadata become a study.

    Parameters
    ----------
    adjust
        Terms that are always in the model and never selected, as a formula.
    subject
        The column that groups repeated samples, or several (mouse and cage).
    reference_levels
        The baseline of a category, as column::level. The default is the first level in alphabetical order.
    taxonomy
        Lineages of the features. The default is the taxonomy inside the table, if it has one.
    level
        Sum features to this taxonomic rank, given by name (genus) or number (6).
    min_prevalence
        Drop features that are present in less than this share of the samples.
    min_abundance
        Drop features whose mean relative abundance is below this.
    min_depth
        Drop samples with fewer reads than this. It does not apply to relative abundances.
    drop_unmatched
        Drop samples of the table that have no metadata, instead of stopping.
    """

    adjust: str | None = None
    subject: list[str] | None = None
    reference_levels: list[str] | None = None
    taxonomy: TaxonomySource = None
    level: Annotated[int, Range(1)] | str | None = None
    min_prevalence: Share = 0.05
    min_abundance: Share = 0.0
    min_depth: Annotated[int, Range(0)] = 100
    drop_unmatched: bool = False


@dataclass(frozen=True)
class Priors:
    """Priors that every model has. None stands for the model's own default.

    Parameters
    ----------
    prior_inclusion
        Prior probability of each association, or 'learn'. The published models default to their published
        values, and the others learn it.
    slab_variance
        Prior variance of a standardised effect that is present, or 'learn'. The default depends on the model.
    """

    prior_inclusion: Probability | Literal["learn"] | None = None
    slab_variance: Positive | Literal["learn"] | None = None


@dataclass(frozen=True)
class Sampling:
    """What decides the draws.

    Parameters
    ----------
    chains
        Number of independent chains.
    warmup
        Sweeps that each chain discards while it adapts. The default depends on the model.
    draws
        Sweeps that each chain keeps. By default sampling goes on until the diagnostics pass.
    max_draws
        Without `draws`, stop at this many sweeps per chain even if the diagnostics have not passed. The default
        is 50,000 (150,000 for dm), and falls to 1,000 for the largest tables.
    random_seed
        The same seed gives the same result, for any number of threads or workers.
    """

    chains: Annotated[int, Range(1, 256)] = 4
    warmup: Annotated[int, Range(0)] | None = None
    draws: Annotated[int, Range(1)] | None = None
    max_draws: Annotated[int, Range(1)] | None = None
    random_seed: Annotated[int, Range(0)] = 0


@dataclass(frozen=True)
class Resources:
    """Where the work is done. None of this changes a result.

    Parameters
    ----------
    threads
        Number of threads; 0 uses every available core.
    scheduler
        The address of a Dask scheduler, such as tcp://node1:8786, whose workers do the work instead of threads.
    executor
        A concurrent.futures.Executor to use instead of threads.
    progress
        Show a progress bar and a closing summary on a terminal or in a notebook.
    """

    threads: Annotated[int, Range(0)] = 0
    scheduler: str | None = None
    executor: Annotated[Executor | None, PythonOnly()] = None
    progress: bool = True


@dataclass(frozen=True)
class Saving:
    """Where a fit is kept.

    Parameters
    ----------
    output
        The HDF5 file to store the posterior in. A long run keeps a checkpoint beside it.
    resume
        Go on from the checkpoint of an interrupted run with the same data and options.
    """

    output: Output = None
    resume: bool = False


@dataclass(frozen=True)
class Cut:
    """What counts as a discovery.

    Parameters
    ----------
    fdr
        Select associations at this Bayesian false discovery rate.
    threshold
        Select associations with at least this probability, instead of by `fdr`.
    """

    fdr: Share = 0.1
    threshold: Share | None = None
