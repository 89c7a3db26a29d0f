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
OptionalMetadata: TypeAlias = Annotated["FilePath | pd.DataFrame | None", File("metadata")]
TaxonomySource: TypeAlias = Annotated["FilePath | pd.DataFrame | pd.Series | None", File("taxonomy")]
TreeSource: TypeAlias = Annotated["FilePath | skbio.TreeNode | None", File("tree")]
PosteriorSource: TypeAlias = Annotated["FilePath | Posterior", File("posterior")]
Output: TypeAlias = Annotated["FilePath | None", File("output")]

Share: TypeAlias = Annotated[float, Range(0, 1)]
Probability: TypeAlias = Annotated[float, Range(0, 1, open=True)]
Positive: TypeAlias = Annotated[float, Range(0, open=True)]
Chains: TypeAlias = Annotated[int, Range(1, 256)]
Warmup: TypeAlias = Annotated[int, Range(0)] | None
Seed: TypeAlias = Annotated[int, Range(0)]


@dataclass(frozen=True)
class OutcomeInputs:
    """What a model of outcomes is fitted to.

    Parameters
    ----------
    table
        Read counts or relative abundances of the features in each sample.
    metadata
        A row for each sample, with the outcomes.
    outcome
        A column of numbers or of two categories; or several columns, or a pattern such as 'm_*'.
    """

    table: TableSource
    metadata: MetadataSource
    outcome: list[str]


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
class OutcomePriors(Priors):
    """Options of the models of an outcome. None stands for the model's own default.

    Parameters
    ----------
    transform
        What is done to a numeric outcome. 'auto', the default of log-ratio, leaves it alone unless it is skewed or
        has extreme values, and reports what it chose. 'clip' pulls in outliers, 'rank' takes normal scores, and
        'presence' asks only whether it is above its lowest value. The default of bracod is 'none'.
    spike_sd
        For bracod: the standard deviation of an excluded taxon's effect (tau), or 'learn', the default.
    slab_ratio
        For bracod: how many times larger the standard deviation of an included effect is (g). The default is 500.
    spike_scale
        For bracod: the scale of the half-normal prior on spike_sd. The default is 1.
    noise_scale
        For bracod: the scale of the half-normal prior on the noise variance. The default is 5.
    intercept_sd
        For bracod: the prior standard deviation of the intercept and of the terms in adjust. The default is 100.
    total_mean
        For bracod: the mean of the unobserved log total abundance. The default is 5.
    total_variance
        For bracod: the variance of the unobserved log total abundance. The default is 1.
    pseudocount
        For bracod: zeros become this multiple of the table's smallest relative abundance. The default is 0.1.
    """

    transform: Literal["auto", "none", "log", "clip", "rank", "presence"] | None = None
    spike_sd: Positive | Literal["learn"] | None = None
    slab_ratio: Annotated[float, Range(1, 1e6, open=True)] | None = None
    spike_scale: Positive | None = None
    noise_scale: Positive | None = None
    intercept_sd: Annotated[float, Range(0, 1e6, open=True)] | None = None
    total_mean: Annotated[float, Range(-100, 100)] | None = None
    total_variance: Positive | None = None
    pseudocount: Annotated[float, Range(1e-9, 1)] | None = None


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

    chains: Chains = 4
    warmup: Warmup = None
    draws: Annotated[int, Range(1)] | None = None
    max_draws: Annotated[int, Range(1)] | None = None
    random_seed: Seed = 0


@dataclass(frozen=True)
class Refitting:
    """The length of each of many fits. Their results are pooled, so they can be shorter than a fit of its own.

    Parameters
    ----------
    chains
        Number of chains in each of the fits.
    warmup
        Sweeps that each chain discards while it adapts. The default is that of a fit.
    draws
        Sweeps that each chain keeps.
    random_seed
        The same seed gives the same result, for any number of threads or workers.
    """

    chains: Chains = 1
    warmup: Warmup = None
    draws: Annotated[int, Range(1)] = 500
    random_seed: Seed = 0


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


@dataclass(frozen=True)
class Implanting:
    """Which effects are implanted into a real table.

    Parameters
    ----------
    part
        What differs between two groups: the 'abundance' of a taxon, the default, or its 'prevalence'.
    pattern
        Which taxa differ between two groups: 'balanced', the default, has random ones go up and down; 'one-sided'
        has them all go down; 'guild' has a set of correlated ones go down.
    target_prevalence
        Implant effects only into features that are present in at least this share of the samples. The default is 0.25.
    """

    part: Literal["abundance", "prevalence"] | None = None
    pattern: Literal["balanced", "one-sided", "guild"] | None = None
    target_prevalence: Share | None = None
