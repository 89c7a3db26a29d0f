"""The least that a model of each kind must provide. test_new_model.py installs this as q2_dmsel/_models/toy.py."""

import numpy as np
from scipy import special

from q2_dmsel._models.base import Model
from q2_dmsel._models.outcome import OutcomeModel, Regressors, baseline_rows


class Kernel:
    """Independent draws, as if each estimate were the only one and normal about its effect."""

    def __init__(self, estimates, errors, state, bit_generator):
        self.estimates, self.errors, self.state = estimates, errors, state
        self.rng = np.random.Generator(bit_generator)

    def warm_up(self, sweeps):
        pass

    def advance(self, sweeps):
        for _ in range(sweeps):
            included = self.rng.random(self.errors.shape) < special.expit((self.estimates / self.errors) ** 2 / 2 - 7)
            effect = self.state["effect"][:] = included * self.rng.normal(self.estimates, self.errors)
            self.state["evidence"] += included
            self.state["moments"][0] += included, effect, effect**2


def slopes(x, y):
    """Regress each column of y on each column of x, and return y x x slopes and their standard errors."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    squares = (x * x).sum(axis=0)
    estimates = y.T @ x / squares
    return estimates, np.sqrt(((y * y).sum(axis=0)[:, None] / squares - estimates**2) / (len(x) - 2))


def centred_logs(counts):
    return np.log1p(counts) - np.median(np.log1p(counts), axis=1, keepdims=True)


class Toy:
    description = "a toy regression"

    def start(self, rng):
        return self.empty_tallies() | {"effect": np.zeros((len(self.study.feature_ids), len(self.contrasts)))}

    def trace(self, state):
        return {"model_size": np.count_nonzero(state["effect"])}


class ToyCounts(Toy, Model):
    def kernel(self, state, bit_generator):
        return Kernel(*slopes(self.study.selectable.matrix, centred_logs(self.study.counts)), state, bit_generator)

    def draw(self, state):
        return {"effect": state["effect"]}


class ToyOutcome(Toy, OutcomeModel):
    @classmethod
    def regressors_of(cls, study, priors):
        logs = centred_logs(study.counts)
        return Regressors(np.vstack([baseline_rows(study), logs.T]), np.ones(logs.shape[1]), {})

    @classmethod
    def log_abundances(cls, study, fitted):
        return centred_logs(study.counts)

    def kernel(self, state, bit_generator):
        estimates, errors = slopes(self.regressors.design[1:].T, self.values[:, None])
        return Kernel(estimates.T, errors.T, state, bit_generator)

    def draw(self, state):
        intercept = self.centre - self.regressors.design[1:].mean(axis=1) @ state["effect"]
        return {"effect": state["effect"], "baseline": intercept[None], "residual_sd": np.array([self.sd])}
