"""A paragraph for a paper's methods, with its references and every setting."""

from collections.abc import Sequence

import pandas as pd

from .._models import model_class
from .._results.wording import counted
from .._sampling.diagnostics import LEAST_EFFECTIVE_SIZE, MOST_GEWEKE_Z, MOST_PROBABILITY_ERROR, MOST_R_HAT
from . import calibration
from .blocks import Item, Items, Section, Text, plain_columns, table
from .citations import references
from .digest import Digest
from .phrases import joined, sentences

_PRIORS = {"prior_inclusion": "the prior probability of an association", "slab_variance": "the slab variance"}
_TRANSFORMS = {
    "log": "log-transformed",
    "rank": "replaced by normal scores of the ranks",
    "clip": "clipped to limit outliers",
    "presence": "reduced to two classes, with a probit link",
    "probit": "modelled by a probit link",
}


def methods(digest: Digest) -> Section:
    posterior = digest.posterior
    keys = [*model_class(posterior.model).citations, "geweke1992", "newton2004"]
    cited = [references()[key] for key in dict.fromkeys(keys)]
    paragraph = sentences(*(part(digest) for part in (_model, _transforms, _data, _priors, _sampling, _selection)))
    values = {"model": posterior.model, **posterior.options, **vars(digest.cut), **posterior.header["versions"]}
    settings = pd.DataFrame(
        [(name, _setting(value)) for name, value in values.items() if value is not None], columns=["setting", "value"]
    )
    bibtex = "".join(f"{reference.bibtex}\n\n" for reference in cited)
    return Section(
        "Methods",
        [
            Text(paragraph, "quotation"),
            Items([Item(entry.full, link=entry.link) for entry in cited], "References", ("references.bib", bibtex)),
            table(
                "settings",
                "Settings and versions",
                "The options of the fit and of this report, with the defaults filled in.",
                settings,
                plain_columns(settings),
                rest="`posterior.options` has them all",
                page_rows=50,
            ),
        ],
    )


def _cite(keys: Sequence[str]) -> str:
    return f" ({'; '.join(references()[key].short for key in keys)})" if keys else ""


def _setting(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def _model(digest: Digest) -> str:
    posterior, study, names = digest.posterior, digest.study, list(digest.terms.index)
    model = model_class(posterior.model)
    terms = joined(names) if len(names) <= 8 else f"{len(names):,} {'outcomes' if study.outcomes else 'covariates'}"
    return sentences(
        f"Associations of taxa with {terms} were selected with q2-dmsel {posterior.header['versions']['q2-dmsel']}, "
        f"using {model.description}{_cite(model.citations)}.",
        (f"The model was adjusted for {joined(study.adjust.terms, 20)}.", study.adjust.terms),
        (
            f"Repeated samples were modelled by random effects of {joined(study.subject_columns)}.",
            study.subject_columns,
        ),
    )


def _transforms(digest: Digest) -> str:
    if "transform" not in digest.terms:
        return ""
    used = digest.terms["transform"][digest.terms["transform"] != "none"].value_counts()
    if len(digest.terms) == 1:
        return "".join(f"The outcome was {_TRANSFORMS[name]}." for name in used.index)
    clauses = [f"{count:,} {'was' if count == 1 else 'were'} {_TRANSFORMS[name]}" for name, count in used.items()]
    return f"Of the outcomes, {joined(clauses)}." if clauses else ""


def _data(digest: Digest) -> str:
    study, options = digest.study, digest.posterior.options
    level, prevalence, abundance = options["level"], options["min_prevalence"], options["min_abundance"]
    depth = options["min_depth"] if study.is_counts else 0
    rarity = f"less than {100 * prevalence:g}% of the" if prevalence * len(study.sample_ids) > 1 else "fewer than two"
    samples = "had missing values or " + (f"fewer than {depth:,} reads" if depth else "were empty")
    features = f"were present in {rarity} samples" if prevalence else "were absent from every sample"
    if abundance:
        features += f" or had a mean relative abundance below {abundance:g}"
    dropped = study.dropped["kind"].value_counts()
    sizes = [
        f"{kept:,} of {counted(kept + dropped[kind], kind)}" if kind in dropped else f"all {counted(kept, kind)}"
        for kind, kept in (("sample", len(study.sample_ids)), ("feature", len(study.feature_ids)))
    ]
    return sentences(
        (f"Features were summed to the taxonomic rank {level}.", level),
        f"We excluded any samples that {samples}, and any features that {features}; this left {joined(sizes)}.",
    )


def _priors(digest: Digest) -> str:
    options = digest.posterior.options
    values = {_PRIORS.get(name, name): options[name] for name in model_class(digest.posterior.model).prior_defaults}
    learned = [name for name, value in values.items() if value == "learn"]
    fixed = [f"{name} at {value:g}" for name, value in values.items() if isinstance(value, int | float)]
    return sentences(
        (f"We fixed {joined(fixed, 20)}.", fixed), (f"We learned {joined(learned, 20)} from the data.", learned)
    )


def _sampling(digest: Digest) -> str:
    posterior = digest.posterior
    runs, options = posterior.diagnostics, posterior.options
    least, most = runs["draws"].min(), runs["draws"].max()
    sweeps = counted(most, "sweep") if least == most else f"{least:,} to {most:,} sweeps"
    missed = f"Of the {len(digest.rows):,} results, {runs['unsettled'].sum():,} did not meet"
    return (
        f"{'Each' if len(runs) > 1 else 'The'} posterior was sampled by {counted(options['chains'], 'Markov chain')} "
        f"of {sweeps} after {runs['warmup'].max():,} of warm-up (random seed {options['random_seed']}). "
        f"{'All results met' if posterior.converged else missed} these criteria: a split R-hat of at most "
        f"{MOST_R_HAT} and an effective sample size of at least {LEAST_EFFECTIVE_SIZE} for the model size and the "
        f"probable effects, an absolute Geweke z of at most {MOST_GEWEKE_Z:g} for the model size"
        f"{_cite(['geweke1992'])}, and a Monte Carlo error of at most {MOST_PROBABILITY_ERROR} for every probability."
    )


def _selection(digest: Digest) -> str:
    cut, citation = digest.cut, _cite(["newton2004"])
    rule = f"at a Bayesian false discovery rate of {cut.fdr:g}{citation}, with a posterior probability of at least 0.5"
    if cut.threshold is not None:
        rule = f"with a posterior probability of at least {cut.threshold:g}"
        rule += f", which gave a Bayesian false discovery rate of {digest.expected_fdr:.2g}{citation}"
    return sentences(
        f"Associations were selected {rule}.",
        calibration.method(digest),
        (
            "A category counted as one association, whatever its number of contrasts.",
            "contrast_credible" in digest.rows,
        ),
        "Effects are posterior means with 95% credible intervals, given an association.",
    )
