"""Cheap settings for each family, and the plain way to change one feature."""

import numpy as np

from plurisk.core.cohort.settling import settle_cohort
from plurisk.core.evaluate.appraisal import metric_estimates, metric_statistics
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.imported.base import import_model, imported_model
from plurisk.core.metrics.resampling import (
    bootstrap,
)
from plurisk.core.metrics.target import Target
from plurisk.core.values import Estimate, Floats, Ints

QUICK = {
    "ridge": {"penalty": 4},
    "lasso": {"penalty": 2},
    "gam": {"penalty": 4},
    "neural_network": {"epochs": 25},
    "neural_cox": {"epochs": 25},
    "projection_pursuit": {"epochs": 25},
    "svm": {"cost": 1},
    "random_forest": {"trees": 15},
    "xgboost": {"rounds": 20, "eta": 0.2},
}
TERMS = {
    "splines": {"age": 4, "Na [mmol/L]": [135, 140, 145]},
    "transforms": {"age": "log"},
    "reference": {"ward": "medical"},
    "interactions": [["age", "ward"], ["smoker", "Na [mmol/L]"], ["Na [mmol/L]", "age"]],
}
# A family, an outcome of the clinic, and settings that shape its terms.
SHAPED = [
    ("logistic", "binary", TERMS),
    ("logistic", "multiclass", {"splines": {"age": 3}, "interactions": [["age", "ward"]]}),
    ("linear", "continuous", TERMS),
    ("cox", "time_to_event", {"strata": "ward", "splines": {"age": 3}, "interactions": [["noise", "ward"]]}),
    ("fine_gray", "time_to_event", {"splines": {"age": 3}, "interactions": [["age", "smoker"]]}),
]


def quick(name, **settings):
    return FAMILIES[name](**QUICK.get(name, {}) | settings)


def usual_outcome(name):
    return next(kind for kind in ("binary", "continuous", "time_to_event") if kind in FAMILIES[name].outcomes)


def assert_varies_as_brute_force(pipeline, matrix, seed=0):
    """Hold partial dependence and per-row replacements to one whole prediction for each value."""
    rng = np.random.default_rng(seed)
    grids = {j: np.append(rng.choice(column, 4), np.nan) for j, column in enumerate(matrix.T)}
    shuffles = {j: rng.choice(column, (2, len(matrix))) for j, column in enumerate(matrix.T)}
    curves, varied = pipeline.partial_dependence(matrix, grids), pipeline.vary(matrix, shuffles)
    for j in grids:
        own = np.arange(matrix.shape[1]) == j
        plain = [pipeline.predict(np.where(own, np.c_[v], matrix)) for v in [*grids[j], *shuffles[j]]]
        np.testing.assert_allclose(curves[j], np.mean(plain[:-2], axis=1), rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(varied[j], plain[-2:], rtol=1e-9, atol=1e-9)


def estimates(inference):
    """The values and the standard errors, with any intercept first."""
    rows = [*inference.intercepts, *inference.coefficients]
    return np.array([[row.estimate.value, row.std_error] for row in rows], dtype=float).T


def estimate_metrics(target: Target, predictions: Floats, patients: Ints, seed: int) -> dict[str, Estimate]:
    """`predictions` are (rows, C), and rows that share a number in `patients` are resampled together."""
    draws = bootstrap(metric_statistics(target, predictions), target, patients, seed)
    return metric_estimates(draws, target, patients)


def bring_in(spec, table, question):
    """The model that an import makes, and what it brought."""
    brought, asked = import_model(spec, table, question)
    return imported_model(spec, brought, settle_cohort(table, asked, brought)), brought
