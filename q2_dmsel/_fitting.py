"""What every fit does once its study is prepared: sample, keep checkpoints, and make a posterior."""

import dataclasses
import hashlib
import json
import os
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ._design.study import Study
from ._errors import InputError
from ._io.checkpoints import checkpoint_path, read_checkpoint, write_checkpoint
from ._io.outputs import remove_partials
from ._models import model_class
from ._models.base import Model
from ._options import Preparation, Priors, Resources, Sampling, Saving
from ._results import wording
from ._results.assembly import assemble, reopen
from ._results.decoys import with_decoys
from ._results.posterior import Posterior, load
from ._results.study_group import study_to_group
from ._sampling.limits import check_size
from ._sampling.packing import pack, unpack
from ._sampling.progress import is_watched
from ._sampling.runner import Run, sample, start_runs
from ._sampling.workers import connected, serial_blas
from ._version import __version__


def fit_options(model: str, preparation: Preparation, priors: Priors, sampling: Sampling) -> dict[str, Any]:
    """Gather the options that decide a result, with the model's own defaults filled in."""
    defaults = model_class(model).prior_defaults
    given = {name: value for name, value in vars(priors).items() if value is not None}
    if foreign := given.keys() - defaults.keys():
        raise InputError(f"The {model} model has no option {min(foreign)}.")
    preparing = {name: value for name, value in vars(preparation).items() if name != "taxonomy"}
    return {**preparing, **defaults, **given, **vars(sampling)}


def fit_study(
    study: Study, model: str, options: Mapping[str, Any], resources: Resources, saving: Saving | None = None
) -> Posterior:
    """Sample a study's posterior, in silence. `options` is as `fit_options` or `Posterior.options` gives it."""
    check_size(study, options["chains"], len(model_class(model).effects))
    with connected(resources) as resources, serial_blas():
        models = build_models(study, model, options)
        return _finish(models, model, options, resources, saving, lambda: start_runs(models, _sampling(options)))


def extend_posterior(posterior: Posterior, draws: int | None, resources: Resources, saving: Saving) -> Posterior:
    """Add `draws` sweeps to each chain, or sample until the diagnostics pass."""
    longest = int(posterior.diagnostics["draws"].max())
    with connected(resources) as resources, serial_blas():
        models = build_models(posterior.study, posterior.model, posterior.options)
        if draws is None:
            options = posterior.options | {"draws": None, "max_draws": longest + max(longest, models[0].most_sweeps)}
        else:
            options = posterior.options | {"draws": longest + draws}

        def reopened() -> list[Run]:
            recorded = {"draws": posterior.group("posterior"), "traces": posterior.group("sample_stats")}
            runs = reopen(models, posterior.group("sampler"), recorded)
            for run in runs:
                run.target += draws or 0
            return runs

        return _finish(models, posterior.model, options, resources, saving, reopened, earlier=posterior)


def build_models(study: Study, model: str, options: Mapping[str, Any]) -> Sequence[Model]:
    kind = model_class(model)
    return kind.for_study(study, {name: options[name] for name in kind.prior_defaults})


def announced(posterior: Posterior, resources: Resources) -> Posterior:
    """Give a person who is watching the closing summary, and a script a warning if results are unsettled."""
    if resources.progress and is_watched():
        print(posterior, file=sys.stderr)
    else:
        wording.warn_if_unsettled(posterior)
    return posterior


def _finish(
    models: Sequence[Model],
    model: str,
    options: Mapping[str, Any],
    resources: Resources,
    saving: Saving | None,
    first_runs: Callable[[], list[Run]],
    earlier: Posterior | None = None,
) -> Posterior:
    libraries = {library.__name__: library.__version__ for library in (np, scipy, pd)}
    versions = {"q2-dmsel": __version__, "python": platform.python_version(), **libraries}
    header = {"model": model, "options": dict(options), "versions": versions}

    def posterior_of(runs: Sequence[Run]) -> Posterior:
        posterior = Posterior(header, assemble(runs))
        if earlier is not None and earlier.calibrated:  # its decoys come from fits of their own, and still hold
            return with_decoys(posterior, earlier.group("decoys"), earlier.header["calibration"])
        return posterior

    if saving is None or saving.output is None:
        if saving and saving.resume:
            raise InputError("resume needs the output of the interrupted run.")
        runs = first_runs()
        sample(runs, _sampling(options), resources)
        return posterior_of(runs)

    path, fingerprint = checkpoint_path(saving.output), _fingerprint(models[0].study, header)
    found, arrays = read_checkpoint(path) if path.exists() else (None, {})
    if saving.resume and found is None and os.path.exists(saving.output):
        finished = load(saving.output)
        found = _fingerprint(finished.study, finished.header)
        if found == fingerprint:
            return finished
    if saving.resume and found not in (None, fingerprint):
        raise InputError(
            f"Cannot resume: the run of {saving.output} had other data or options, or another version of q2-dmsel. "
            "Repeat its command exactly, leave out --resume to start afresh, or use `extend` for more draws."
        )
    # The same data and options give the same result either way, so a matching checkpoint is never wasted.
    if found == fingerprint and arrays:
        runs = unpack(arrays, models)
    else:
        runs = first_runs()
        write_checkpoint(path, fingerprint, {})
    del arrays
    for written in (path, saving.output):
        remove_partials(written)

    def checkpoint() -> None:
        write_checkpoint(path, fingerprint, pack(runs))

    sample(runs, _sampling(options), resources, checkpoint)
    posterior = posterior_of(runs)
    posterior.save(saving.output)
    path.unlink(missing_ok=True)
    return posterior


def _sampling(options: Mapping[str, Any]) -> Sampling:
    return Sampling(**{field.name: options[field.name] for field in dataclasses.fields(Sampling)})


def _fingerprint(study: Study, header: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([header["model"], header["options"], header["versions"]["q2-dmsel"]]).encode())
    for _, values in study_to_group(study).values():
        digest.update(json.dumps(values.tolist()).encode() if values.dtype == object else values.tobytes())
    return digest.hexdigest()
