"""Points scores, held to brute force and to known truths."""

from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.families.sparse.band_kernels import best_bands
from plurisk.core.families.sparse.binning import round_cuts
from plurisk.core.families.sparse.points import PointsScore
from plurisk.core.families.sparse.regression import SparseRegression
from tests.support.cohorts import OUTCOMES, study_of


def cohort_of(log_odds, **columns):
    died = 1 * (np.random.default_rng(9).random(len(log_odds)) < expit(log_odds))
    return study_of(pd.DataFrame(columns).assign(died=died), OUTCOMES["binary"]).cohort


def points_of(cohort, **settings):
    card = PointsScore(**settings).fit(cohort, 0, "cpu").infer()
    return {own.feature: own for own in card.points}


def earned(own):
    return [band.points for band in own.bands[:-1]]


@pytest.mark.parametrize(("rising", "turns", "seed"), list(product([True, False], [0, 1], range(3))))
def test_one_features_bands_are_the_best_there_are(rising, turns, seed):
    rng = np.random.default_rng(seed)
    losses, sizes = rng.normal(size=(6, 3)), rng.integers(1, 4, 6).astype(float)

    def loss(points):
        runs = [(value, sum(sizes[k] for k in own)) for value, own in groupby(range(6), points.__getitem__)]
        ups = [up for up, _ in groupby(np.diff([value for value, _ in runs]) > 0)]
        turned = len(ups) - (ups[:1] == [rising])
        allowed = 2 <= len(runs) <= 3 and turned <= turns and min(size for _, size in runs) >= 3
        return losses[range(6), points].sum() + 0.1 * len(runs) if allowed else np.inf

    least, points = best_bands(
        losses, sizes, 3.0, np.array([2, 3]), 0.1, rising, turns, np.ones((len(sizes) - 1, 2), dtype=bool)
    )
    assert least == pytest.approx(min(map(loss, product(range(3), repeat=6))))
    assert least == pytest.approx(loss(points.tolist()))


def test_cuts_are_round_numbers():
    rng = np.random.default_rng(0)
    ages = round_cuts(rng.integers(18, 95, 500).astype(float))
    assert {30, 40, 50, 60, 70, 80} <= set(ages)
    assert np.mean(ages % 5 == 0) > 0.8
    assert all(len(f"{cut:g}".strip("0.")) <= 2 for cut in round_cuts(rng.lognormal(-4, 1, 500)))
    assert round_cuts(np.array([0, 0, 0, 1.0])).tolist() == [1]
    assert len(round_cuts(np.append(np.zeros(2000), np.arange(1.0, 20))))


def test_a_true_score_is_found_again():
    rng = np.random.default_rng(0)
    age, smoker, diabetic, idle = rng.integers(30, 90, 6000), *rng.integers(0, 2, (3, 6000))
    cohort = cohort_of(
        0.8 * (3 * smoker + diabetic + 2 * (age >= 60)) - 3,
        age=age,
        smoker=smoker,
        diabetic=diabetic,
        idle=idle,
    )
    fit = PointsScore().fit(cohort, 0, "cpu")
    points = {own.feature: own for own in fit.infer().points}
    assert set(points) == {"age", "smoker", "diabetic"}
    assert 60 in [band.low for band in points["age"].bands]
    assert points["smoker"].labels() == ["0", "1", "missing"]
    truth = expit(0.8 * (3 * smoker + diabetic + 2 * (age >= 60)) - 3)
    assert np.abs(fit.predict(cohort.matrix)[:, 0] - truth).mean() < 0.03


def test_points_turn_only_where_the_data_clearly_do_and_no_direction_was_asked_for():
    rng = np.random.default_rng(1)
    potassium, age = rng.normal(4.2, 0.6, 1000).round(1), rng.normal(60, 12, 1000).round()
    cohort = cohort_of(2 * (potassium - 4.2) ** 2 + (age - 60) / 15 - 2, potassium=potassium, age=age)
    free = points_of(cohort)
    assert earned(free["potassium"])[0] > 0 == min(earned(free["potassium"])) < earned(free["potassium"])[-1]
    assert earned(free["age"]) == sorted(earned(free["age"]))
    held = points_of(cohort, monotone={"potassium": "increasing", "age": "decreasing"})
    assert list(held) == ["potassium"]
    assert earned(held["potassium"]) == sorted(earned(held["potassium"]))
    forced = points_of(cohort, monotone={"age": "decreasing"}, require=["age"])
    assert earned(forced["age"]) == [1, 0]


@pytest.mark.parametrize("curved", [False, True])
def test_a_regression_keeps_a_direction_and_passes_over_a_feature_that_cannot(curved):
    x = np.random.default_rng(2).normal(size=(3, 500))
    cohort = cohort_of(x.T @ [2, 1, 0.7], a=x[0], b=x[1], c=x[2])
    family = SparseRegression(curved=curved, max_features=2, monotone={"a": "decreasing", "b": "increasing"})
    pipeline = family.fit(cohort, 0, "cpu").export()
    assert set(pipeline.encoder.source) == {1, 2}
    assert (
        np.diff(pipeline.partial_dependence(cohort.matrix, {1: np.linspace(-4, 4, 50)})[1][:, 0]) >= 0
    ).all()


def test_a_gap_gets_points_of_its_own_only_if_it_says_something():
    rng = np.random.default_rng(3)
    x, gaps = rng.normal(size=(2, 1500)), rng.random((2, 1500)) < [[0.3], [0.02]]
    shown = np.where(gaps, np.nan, x)
    points = points_of(cohort_of(np.where(gaps, 0, x).sum(axis=0) + 3 * gaps[0] - 1, a=shown[0], b=shown[1]))
    assert points["a"].bands[-1].points >= max(earned(points["a"]))
    usual = next(
        band for band in points["b"].bands if band.high is None or np.nanmedian(shown[1]) < band.high
    )
    assert points["b"].bands[-1].points == usual.points


def test_risks_are_cumulative_incidences_under_censoring_and_competing_events():
    rng = np.random.default_rng(4)
    a, b = rng.integers(0, 2, (2, 5000))
    rate, other = 0.05 * np.exp(1.2 * a + 0.6 * b), 0.2
    times = np.array([rng.uniform(0, 8, 5000), rng.exponential(1 / rate), rng.exponential(1 / other, 5000)])
    frame = pd.DataFrame({"a": a, "b": b, "years": times.min(axis=0), "status": times.argmin(axis=0)})
    cohort = study_of(frame, OUTCOMES["time_to_event"]).cohort
    fit = PointsScore().fit(cohort, 0, "cpu")
    truth = rate / (rate + other) * -np.expm1(-3 * (rate + other))
    assert np.abs(fit.predict(cohort.matrix)[:, 0] - truth).max() < 0.03
    low, high = fit.uncertainty().interval(fit.export(), cohort.matrix).T
    assert ((low < truth) & (truth < high) & (high - low < 0.07)).mean() > 0.7
