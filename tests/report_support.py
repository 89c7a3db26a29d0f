"""Posteriors for the tests of the report, and a reader of its page."""

import base64
import gzip
import io
import warnings
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pandas as pd
from support import frames, small_study

import q2_dmsel as dmsel
from q2_dmsel._io.store import Variable, labels

HOSTILE_TAXA = ["<script>alert(1)</script>", "$x$ and $\\frac{$", "=1+1", '"quoted"\tand & 腸内細菌']
HOSTILE_TERM, HOSTILE_LEVEL = "<b>$dose$", "@c vs </svg>"
LINEAGES = [f"k__Bacteria; p__Phylum{j % 2}; f__Family{j % 4}; g__Genus{j}" for j in range(8)]


def quietly(action, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dmsel.UnsettledWarning)
        return action(*args, **options)


def fit(table, metadata, formula, **options):
    return quietly(dmsel.fit, table, metadata, formula, **{"model": "dm", "chains": 2, "threads": 1} | options)


def fit_outcome(table, metadata, outcome, **options):
    return quietly(dmsel.fit_outcome, table, metadata, outcome, **{"chains": 2, "threads": 1} | options)


@cache
def counts_posterior(model="dm"):
    """Genus0 rises with dose and Genus1 is raised in group c. A sample and a feature are dropped."""
    table, metadata = small_study(samples=60)
    taxonomy = pd.Series([*LINEAGES, "k__Bacteria"], [*table.columns, "rare"])
    table["rare"] = [5] + [0] * 59
    metadata.loc["s0003", "dose"] = np.nan
    return fit(table, metadata, "dose + group + noise", taxonomy=taxonomy, model=model)


@cache
def outcome_posterior(model="log-ratio"):
    """`acid` follows f0002, or its twin f0003; `dose` and the binary `sick` follow f0000."""
    table, metadata = small_study(samples=80, features=30)
    table["f0003"] = table["f0002"]
    logs = np.log(table + 1)
    metadata["acid"] = logs["f0002"] + 0.3 * metadata["noise"]
    metadata["sick"] = np.where(logs["f0000"] + 0.2 * metadata["noise"] > logs["f0000"].median(), "yes", "no")
    metadata.loc["s0001", "acid"] = np.nan
    outcomes = ["acid", "dose", "sick"] if model == "log-ratio" else ["acid", "dose"]
    return fit_outcome(table, metadata, outcomes, model=model, draws=1000)


@cache
def hostile_posterior():
    table, metadata = small_study(samples=60)
    table.columns = [*HOSTILE_TAXA, *table.columns[4:]]
    table["-<img src=x>"] = 0
    metadata = metadata.rename(columns={"dose": HOSTILE_TERM}).replace({"group": {"c": HOSTILE_LEVEL}})
    return fit(table, metadata, f"`{HOSTILE_TERM}` + group", draws=200)


def with_arrays(posterior, group, **arrays):
    """Copy a posterior, with some arrays of a group replaced or added."""
    groups = {name: dict(posterior.group(name)) for name in posterior.groups if name != "sampler"}
    axes = {"associations": ("feature", "contrast"), "features": ("feature",), "terms": ("term",)}[group]
    shape = [len(groups["associations"][axis].values) if axis != "term" else -1 for axis in axes]
    for name, values in arrays.items():
        values = np.asarray(values) if group == "terms" else np.broadcast_to(values, shape).copy()
        groups[group][name] = Variable(axes, values)
    groups["terms"] |= labels("term", posterior.study.selectable.terms)
    return dmsel.Posterior(posterior.header, groups)


def crowded_posterior(features, terms, hits, samples=30):
    """Give a brief fit of a large table the results of a study with many discoveries."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.5, 20, (samples, 2 * features)) * np.resize([1, 0], 2 * features))
    table, metadata = frames(counts, **{f"covariate_number_{k}": rng.normal(size=samples) for k in range(terms)})
    table.columns = [rng.bytes(16).hex() for _ in table]
    lineages = [f"k__Bacteria; p__P{j % 5}; f__Family{j % 45}; g__Genus{j % 315}" for j in range(2 * features)]
    posterior = fit(table, metadata, ".", taxonomy=pd.Series(lineages, table.columns), chains=1, warmup=1, draws=6)
    probability = rng.beta(0.2, 8, (features, terms))
    probability.ravel()[rng.choice(probability.size, hits, replace=False)] = rng.uniform(0.9, 1, hits)
    effect, noise = rng.normal(size=(2, features, terms))
    return with_arrays(
        posterior,
        "associations",
        probability=probability,
        probability_error=abs(noise) / 100,
        direction=np.sign(effect).astype(int),
        effect=effect,
        effect_low=effect - abs(noise),
        effect_high=effect + abs(noise),
    )


class Page(HTMLParser):
    """A report's prose, the text of each figure, its tables as downloaded, and all its tags."""

    def __init__(self, path):
        super().__init__()
        self.html = path.read_text(encoding="utf-8")
        self.tags, self.figures, self.downloads, self._prose, self._inside = [], {}, {}, [], None
        self.feed(self.html)
        self.prose = " ".join("".join(self._prose).split())

    def table(self, name):
        return pd.read_csv(io.StringIO(self.downloads[f"{name}.tsv"]), sep="\t")

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "figure":
            self._figure = self.figures[attributes["data-file"].removesuffix(".svg")] = []
        if tag in ("text", "script", "style"):
            self._inside = tag
        if "data-packed" in attributes:
            packed = base64.b64decode(attributes["data-packed"])
            self.downloads[attributes["data-file"]] = gzip.decompress(packed).decode()

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "text":
            self._figure.append(data)
        elif not self._inside:
            self._prose.append(data)


def report(posterior, folder, **options):
    quietly(dmsel.summarize, posterior, folder / "report.html", **options)
    return Page(folder / "report.html")
