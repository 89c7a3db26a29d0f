"""The models and the baselines, behind one call that gives selections for `score`."""

import warnings
from importlib import import_module
from typing import Any

import biom
import numpy as np
import pandas as pd
from parts import Row, Trial
from scipy import stats

import q2_dmsel as dmsel

COUNT_MODELS, OUTCOME_MODELS = ("dm", "logistic-normal"), ("bracod", "log-ratio")
MEASURES = ["mcc", "tpr", "fpr", "fnr", "accuracy", "precision", "fdr", "auc", "true_positives", "false_positives"]
FDR = 0.1
AT_FDR = f"FDR {FDR}"
FALSE_RATES = np.unique(np.r_[np.linspace(0, 1, 101), np.geomspace(4e-4, 0.1, 40)])  # where ROC curves are averaged
LIBRARIES = {"clr-lasso": ("sklearn.linear_model", "LassoCV"), "ancom-bc": ("skbio.stats.composition", "ancombc")}


def installed(method: str) -> bool:
    if method not in LIBRARIES:
        return True
    module, name = LIBRARIES[method]
    try:
        return hasattr(import_module(module), name)
    except ImportError:
        return False


def fit(trial: Trial, table: biom.Table, metadata: pd.DataFrame, **options: Any) -> dmsel.Posterior:
    """Fit every feature and column with one chain."""
    options = {"chains": 1, "draws": trial.draws, "random_seed": trial.seed, "min_prevalence": 0} | options
    action, terms = (dmsel.fit, ".") if trial.method in COUNT_MODELS else (dmsel.fit_outcome, list(metadata))
    return action(table, metadata, terms, model=trial.method, threads=1, progress=False, **options)


def selections(
    trial: Trial,
    table: biom.Table,
    metadata: pd.DataFrame,
    threshold: float | None = None,
    test_level: float = FDR,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Return a selection for each rule that the method has: a model's are the default and the paper's threshold."""
    if trial.method in COUNT_MODELS + OUTCOME_MODELS:
        posterior = fit(trial, table, metadata, **options)
        published = {f"p ≥ {threshold}": dmsel.select(posterior, threshold=threshold)} if threshold else {}
        return published | {AT_FDR: dmsel.select(posterior, fdr=FDR)}
    counts = table.matrix_data.T.toarray()
    values = pd.get_dummies(metadata, drop_first=True).to_numpy(float)
    pairs = pd.MultiIndex.from_product([table.ids("observation"), metadata], names=["feature_id", "term"])
    pairs = pairs.to_frame(index=False)
    if trial.method == "clr-lasso":
        selected, entry = _lasso(_clr(counts), values[:, 0])
        return {"cross-validation": pairs.assign(selected=selected, probability=entry)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a feature that is constant has no p-value
        p = np.nan_to_num(TESTS[trial.method](counts, values).ravel(), nan=1)
    return {f"FDR {test_level}": pairs.assign(selected=_benjamini_hochberg(p, test_level), probability=-p)}


def scored(selection: pd.DataFrame, truth: pd.DataFrame) -> Row:
    """Return the measures over pairs, those over taxa, and the ROC curve."""
    scores, curve = dmsel.score(selection, truth)[MEASURES], dmsel.roc_curve(selection, truth)
    return {
        **scores.loc["overall"],
        **scores.loc["taxon"].add_prefix("taxon_"),
        "roc": np.interp(FALSE_RATES, curve["fpr"], curve["tpr"]).round(4).tolist(),
    }


def _clr(counts: np.ndarray) -> np.ndarray:
    logs = np.log(counts + 0.5)
    return logs - logs.mean(axis=1, keepdims=True)


def _lasso(logs: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features at the penalty of least cross-validated error, and the penalty at which each enters."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LassoCV, lasso_path
    from sklearn.preprocessing import scale

    logs = scale(logs)  # or the penalty favours the taxa that vary most
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # at the least penalties, which interpolate
        model = LassoCV().fit(logs, outcome)
        penalties, path, _ = lasso_path(logs, outcome - outcome.mean(), alphas=model.alphas_)
    return model.coef_ != 0, ((path != 0) * penalties).max(axis=1)


def _spearman(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    shares = counts / counts.sum(axis=1, keepdims=True)
    varying, p = np.ptp(shares, axis=0) > 0, np.ones((counts.shape[1], values.shape[1]))
    p[varying] = stats.spearmanr(shares[:, varying], values).pvalue[: varying.sum(), varying.sum() :]
    return p


def _clr_t_test(counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    logs, treated = _clr(counts), groups[:, 0] > 0
    return stats.ttest_ind(logs[treated], logs[~treated]).pvalue


def _ancom_bc(counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    from skbio.stats.composition import ancombc

    result = ancombc(pd.DataFrame(counts + 1), pd.DataFrame({"group": groups[:, 0]}), "group")
    return getattr(result, "result", result).xs("group", level=1)["pvalue"].to_numpy()  # a bare table before 0.7.4


def _benjamini_hochberg(p: np.ndarray, level: float) -> np.ndarray:
    return p <= p[p <= level * stats.rankdata(p, "max") / len(p)].max(initial=-1)


TESTS = {"spearman": _spearman, "clr-t-test": _clr_t_test, "ancom-bc": _ancom_bc}
