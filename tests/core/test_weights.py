"""Over every family and metric: whole weights are repeated rows, and the weights' unit doesn't matter."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from plurisk.core.encoding.gaps import Gaps
from plurisk.core.evaluate.appraisal import metric_statistics
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.recalibration import recalibrate
from plurisk.core.families.regression.pairs import Pair
from plurisk.core.metrics.resampling import Samples
from tests.support.cohorts import OUTCOMES, clinic_study
from tests.support.families import SHAPED, quick

PAIRS = [
    (name, kind, {}) for name, family in FAMILIES.items() for kind in OUTCOMES if kind in family.outcomes
]
REDUCED = [("logistic", "binary", {"reduce": {"method": how, "components": 3}}) for how in ("pca", "svd")]
# These draw rows, or have fixed priors and least counts of patients, which repeated rows would outweigh.
ROUGH = {"random_forest": 0.35, "svm": 0.25, "points": 0.35, "sparse_regression": 0.2}


@cache
def cohorts(kind):
    """As sampled, with weights, with those in another unit, and repeated. The weights tell of the outcome."""
    cohort = clinic_study(kind).cohort
    target = cohort.target
    old, high = cohort.matrix[:, 0] > 60, target.y > np.median(target.y)
    copies = 1 + (np.random.default_rng(0).random(len(cohort)) < 0.3) + 3 * (old & ~high)
    weighted, scaled = (replace(cohort, target=target.weighted(copies * by), derived={}) for by in (1, 37.3))
    return cohort, weighted, scaled, cohort.take(np.arange(len(cohort)).repeat(copies))


def settings_for(name, rows):
    """A setting that counts rows is in proportion to what the `rows` add up to."""
    penalty = {"penalty": rows / 100, "likelihood": "horizon"}
    network = {"weight_decay": 0.02}
    return {
        "ridge": penalty,
        "lasso": penalty,
        "gam": penalty,
        "ga2m": penalty | {"adaptive": False},
        "cox": {"ties": "breslow"},
        "neural_network": network,
        "projection_pursuit": network,
        "neural_cox": network | {"ties": "breslow"},
        "svm": {"cost": 400 / rows},
        "random_forest": {"trees": 150, "leaf_size": 1, "sample_fraction": 60 / rows},
        "xgboost": {"subsample": 1, "max_bin": 512, "reg_lambda": rows / 400, "min_child_weight": rows / 400},
    }.get(name, {})


@pytest.mark.parametrize(("name", "kind", "more"), PAIRS + SHAPED + REDUCED)
def test_a_fit_with_whole_weights_is_that_of_repeated_rows_in_any_unit(name, kind, more, monkeypatch):
    # Which pairs are beyond chance is a test, to which repeated rows would add evidence. So one is given.
    monkeypatch.setattr("plurisk.core.families.regression.ga2m.find_pairs", lambda *_: [Pair((1, 7), 1, 3)])
    plain, weighted, scaled, repeated = (
        quick(name, **settings_for(name, one.target.counts.sum()) | more)
        .fit(one, 0, "cpu")
        .predict(clinic_study(kind, seed=1).cohort.matrix)
        for one in cohorts(kind)
    )
    assert np.array_equal(scaled, weighted)
    errors = np.array([weighted, plain]) - repeated
    if name == "random_forest":  # its draws differ, which the mean of its predictions hides
        errors = errors.mean(axis=1, keepdims=True)
    left, unweighted = np.abs(errors).mean(axis=(1, 2))
    assert left < ROUGH.get(name, 1e-3) * unweighted


@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_metric_is_that_of_repeated_rows(kind):
    predict = quick("ridge").fit(clinic_study(kind, seed=1).cohort, 0, "cpu").predict
    plain, weighted, scaled, repeated = (
        {
            name: statistic(Samples.whole(one.target))[0]
            for name, statistic in metric_statistics(one.target, predict(one.matrix).round(9)).items()
        }
        for one in cohorts(kind)
    )
    assert weighted == scaled == pytest.approx(repeated, rel=1e-7)
    assert all(plain[name] != pytest.approx(value) for name, value in repeated.items())


@pytest.mark.parametrize("kind", ["binary", "continuous", "time_to_event"])
def test_a_recalibration_is_that_of_repeated_rows(kind):
    _, weighted, scaled, repeated = (
        recalibrate("slope", one.matrix[:, 0] / 100, one.target, one.patients, False) for one in cohorts(kind)
    )
    assert (weighted.intercept, weighted.slope) == pytest.approx((repeated.intercept, repeated.slope))
    assert scaled.p_values == pytest.approx(weighted.p_values)


def test_gaps_are_drawn_from_the_population():
    plain, weighted, _, repeated = (Gaps.of(one).copula for one in cohorts("binary"))
    middle = slice(20, -20)
    np.testing.assert_allclose(weighted.quantiles[:2, middle], repeated.quantiles[:2, middle], atol=0.051)
    assert np.abs(plain.quantiles[0] - repeated.quantiles[0]).max() > 5
    assert (weighted.joined == repeated.joined).all()
    np.testing.assert_allclose(*(np.linalg.inv(one.precision) for one in (weighted, repeated)), atol=0.04)
