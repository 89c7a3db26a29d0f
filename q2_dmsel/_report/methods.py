"""A paragraph for a paper's methods, with its references and every setting."""

from collections.abc import Sequence

import pandas as pd

from .._models import model_class
from .._results.wording import counted
from .._sampling.diagnostics import LEAST_EFFECTIVE_SIZE, MOST_GEWEKE_Z, MOST_PROBABILITY_ERROR, MOST_R_HAT
from .blocks import Item, Items, Section, Text, plain_columns, table
from .citations import references
from .digest import Digest
from .phrases import joined

_PRIORS = {"prior_inclusion": "the prior probability of an association", "slab_variance": "the slab variance"}
_TRANSFORMS = {
    "log": "log-transformed",
    "rank": "replaced by the normal scores of its ranks",
    "clip": "clipped to limit its outliers",
    "presence": "reduced to two classes and modelled by a probit link",
    "probit": "modelled by a probit link",
}


def methods(digest: Digest) -> Section:
    posterior = digest.posterior
    keys = [*model_class(posterior.model).citations, "geweke1992", "newton2004"]
    cited = [references()[key] for key in dict.fromkeys(keys)]
    paragraph = " ".join(filter(None, (part(digest) for part in (_model, _data, _priors, _sampling, _selection))))
    values = {"model": posterior.model, **posterior.options, **vars(digest.cut), **posterior.header["versions"]}
    settings = pd.DataFrame([(name, _setting(value)) for name, value in values.items()], columns=["setting", "value"])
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
            ),
        ],
    )


def _cite(keys: Sequence[str]) -> str:
    return f" ({'; '.join(references()[key].short for key in keys)})" if keys else ""


def _setting(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _model(digest: Digest) -> str:
    posterior, study, names = digest.posterior, digest.study, list(digest.terms.index)
    model = model_class(posterior.model)
    terms = joined(names) if len(names) <= 8 else f"{len(names):,} {'outcomes' if study.outcomes else 'covariates'}"
    text = (
        f"Associations of taxa with {terms} were selected with q2-dmsel {posterior.header['versions']['q2-dmsel']}, "
        f"using {model.description}{_cite(model.citations)}."
    )
    standing = [f"was adjusted for {joined(study.adjust.terms, 20)}"] * bool(study.adjust.terms)
    standing += [f"had random effects of {joined(study.subject_columns)}"] * bool(study.subject_columns)
    text += f" The model {joined(standing)}." * bool(standing)
    if "transform" in digest.terms:
        used = digest.terms["transform"][digest.terms["transform"] != "none"].value_counts()
        if len(names) == 1:
            text += "".join(f" The outcome was {_TRANSFORMS.get(name, name)}." for name in used.index)
        elif len(used):
            text += f" Outcomes were transformed as follows: {joined([f'{name} ({n})' for name, n in used.items()])}."
    return text


def _data(digest: Digest) -> str:
    study, options = digest.study, digest.posterior.options
    level, prevalence, abundance = options["level"], options["min_prevalence"], options["min_abundance"]
    steps = [f"Features were summed to {f'rank {level}' if str(level).isdigit() else f'the rank {level}'}."] * bool(
        level
    )
    rules = [f"were present in less than {100 * prevalence:g}% of the samples"] * bool(prevalence)
    rules += [f"had a mean relative abundance below {abundance:g}"] * bool(abundance)
    filters = [f"samples with fewer than {options['min_depth']:,} reads"] * bool(
        study.is_counts and options["min_depth"]
    )
    filters += [f"features that {' or '.join(rules)}"] * bool(rules)
    steps += [f"We removed {joined(filters)}."] * bool(filters)
    dropped = study.dropped["kind"].value_counts()
    sizes = [
        f"{kept:,} of {counted(kept + dropped[kind], kind)}" if kind in dropped else f"all {counted(kept, kind)}"
        for kind, kept in (("sample", len(study.sample_ids)), ("feature", len(study.feature_ids)))
    ]
    return " ".join([*steps, f"The analysis used {joined(sizes)}."])


def _priors(digest: Digest) -> str:
    options = digest.posterior.options
    values = {_PRIORS.get(name, name): options[name] for name in model_class(digest.posterior.model).prior_defaults}
    learned = [name for name, value in values.items() if value == "learn"]
    fixed = [f"{name} at {value:g}" for name, value in values.items() if isinstance(value, int | float)]
    clauses = [f"fixed {joined(fixed, 20)}"] * bool(fixed)
    clauses += [f"learned {joined(learned, 20)} from the data"] * bool(learned)
    return f"We {', and '.join(clauses)}." * bool(clauses)


def _sampling(digest: Digest) -> str:
    posterior = digest.posterior
    runs, options = posterior.diagnostics, posterior.options
    least, most = runs["draws"].min(), runs["draws"].max()
    criteria = (
        f"split R-hat of at most {MOST_R_HAT} and effective sample size of at least {LEAST_EFFECTIVE_SIZE} for the "
        f"model size and the probable effects, Geweke's |z| of at most {MOST_GEWEKE_Z:g} for the model size"
        f"{_cite(['geweke1992'])}, and a Monte Carlo error of at most {MOST_PROBABILITY_ERROR} for every probability"
    )
    verdict = (
        "All results met"
        if posterior.converged
        else f"{runs['unsettled'].sum():,} of {len(digest.rows):,} results did not meet"
    )
    return (
        f"The posterior{' of each outcome' * (len(runs) > 1)} was sampled by {counted(options['chains'], 'Markov chain')} "
        f"of {f'{least:,} to ' * int(least < most)}{counted(most, 'sweep')} after {runs['warmup'].max():,} of warm-up "
        f"(random seed {options['random_seed']}). {verdict} these criteria: {criteria}."
    )


def _selection(digest: Digest) -> str:
    cut, citation = digest.cut, _cite(["newton2004"])
    rule = f"at a Bayesian false discovery rate of {cut.fdr:g}{citation}, with a posterior probability of at least 0.5"
    if cut.threshold is not None:
        rate = digest.discoveries["q_value"].to_numpy().max(initial=0)
        rule = f"with a posterior probability of at least {cut.threshold:g}"
        rule += f", which gives a Bayesian false discovery rate of {rate:.2g}{citation}" * bool(len(digest.discoveries))
    return (
        f"Associations were selected {rule}. "
        + "A category counted as one association, whatever its number of contrasts. "
        * ("contrast_credible" in digest.rows)
        + "Effects are posterior means with 95% credible intervals, given an association."
    )
