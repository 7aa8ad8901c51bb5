"""Expectations hold for every patient, in every family that takes them."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
from sklearn.linear_model import Lasso as TheirLasso

from plurisk.core.encoding.gaps import Gaps
from plurisk.core.expectations import Expectation
from plurisk.core.families.constraints import turn_of
from plurisk.core.families.regression.ga2m import PairedAdditive
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.lasso import Lasso
from plurisk.core.families.regression.penalised import FAVOUR
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.sparse.points import PointsScore
from plurisk.core.families.sparse.regression import SparseRegression
from plurisk.core.families.timing import fit_timing
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.models.averaging import averaged
from tests.support.cohorts import OUTCOMES, clinic, study_of
from tests.support.expectations import HARD, hard_cohort, moved, wrong_way
from tests.support.truths import DIED, known_truth

FAMILIES = [
    Ridge(penalty=1),
    Lasso(penalty=0.3),
    GeneralisedAdditive(penalty=1, likelihood="horizon"),
    PairedAdditive(likelihood="horizon"),
    XGBoost(rounds=40, eta=0.2),
    SparseRegression(),
    SparseRegression(curved=True),
    PointsScore(require=["a", "b", "c"]),
]


def expecting(cohort, expectations):
    return replace(cohort, expectations=tuple(Expectation(**one) for one in expectations), derived={})


@pytest.mark.parametrize("kind", ["binary", "continuous", "time_to_event"])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda one: one.family)
def test_no_patient_goes_the_wrong_way(family, kind):
    if kind not in family.outcomes:
        return
    free = study_of(hard_cohort(), OUTCOMES[kind], features=list("abcdef")).cohort
    cohort = expecting(free, HARD)
    fit, gaps = family.fit(cohort, 0, "cpu"), Gaps.of(cohort)
    pipeline = fit.export()
    np.testing.assert_allclose(pipeline.predict(cohort.matrix), fit.predict(cohort.matrix), atol=1e-4)
    assert pipeline.predict(cohort.matrix).std() > 0.05
    for one in HARD:
        assert wrong_way(lambda rows: averaged(pipeline, gaps, rows), cohort, one) < 1e-6, one


def test_these_expectations_are_not_met_by_chance():
    free = study_of(hard_cohort(), DIED, features=list("abcdef")).cohort
    pipeline = XGBoost(rounds=40, eta=0.2).refit(free, 0, "cpu")
    assert all(wrong_way(pipeline.predict, free, one) > 0.01 for one in HARD)
    # A constrained fit isn't enough: a gap's draws follow the features that are known.
    held = Ridge(penalty=1).refit(expecting(free, HARD), 0, "cpu")
    assert wrong_way(lambda rows: averaged(held, Gaps.of(free), rows), free, HARD[0]) > 0.01


def test_signed_fits_are_the_optimum():
    frame = (
        known_truth("linear", 300, 0)[0].assign(y=lambda f: f.x0 - f.x1 + f.x2 + f.died).drop(columns="died")
    )
    free = study_of(frame, {"type": "continuous", "column": "y"}, known_at_prediction=list(frame)).cohort
    x, y = (free.matrix - free.matrix.mean(axis=0)) / free.matrix.std(axis=0), free.target.y
    rising = [{"feature": f"x{j}", "shape": "increasing"} for j in range(10)]

    low = np.where(np.arange(10) < 2, 0, -np.inf)
    padded = (
        np.vstack([x, np.diag(np.sqrt(5) / np.where(low == 0, FAVOUR, 1))]),
        np.pad(y - y.mean(), (0, 10)),
    )
    theirs = x @ scipy.optimize.lsq_linear(*padded, (low, np.inf), tol=1e-12).x + y.mean()
    ours = Ridge(penalty=5).refit(expecting(free, rising[:2]), 0, "cpu").predict(free.matrix)
    np.testing.assert_allclose(ours[:, 0], theirs, atol=1e-5)

    theirs = TheirLasso(3 / FAVOUR * y.std() / 300, positive=True, tol=1e-10).fit(x, y).predict(x)
    ours = Lasso(penalty=3).refit(expecting(free, rising), 0, "cpu").predict(free.matrix)
    np.testing.assert_allclose(ours[:, 0], theirs, atol=1e-3)


def test_a_turn_is_found_beside_a_confounder():
    rng = np.random.default_rng(1)
    frame = known_truth("linear", 3000, 0)[0].assign(x1=lambda f: f.x0 + rng.normal(size=3000))
    frame["died"] = 1 * (rng.random(3000) < scipy.special.expit(0.6 * (frame.x0 - 0.5) ** 2 + frame.x1 - 1.5))
    turn = turn_of(study_of(frame, DIED).cohort, 0, Expectation(feature="x0", shape="u_shaped"))
    assert turn == pytest.approx(0.5, abs=0.35)


@pytest.mark.parametrize("features", [["age"], ["age", "smoker"]])
def test_it_holds_at_every_horizon(features):
    free = study_of(clinic(), OUTCOMES["time_to_event"], features=features).cohort
    cohort = expecting(free, [{"feature": "age", "shape": "increasing"}])
    timing, rows = fit_timing(cohort, 0), moved(cohort.matrix[:1], 0, np.arange(30, 90))
    risks = XGBoost(rounds=30).refit(cohort, 0, "cpu").predict(rows)[:, 0]
    curves = timing.anchored(timing.incidence(rows, np.array([0.5, 3, 5, 8])), risks)
    np.testing.assert_allclose(curves[:, 0, 1], risks)
    assert (np.diff(curves[:, 0], axis=0) >= -1e-12).all()
    assert (np.diff(curves[:, 0]) > 0).all()
    assert (np.diff(curves[:, 1]) < 0).all()
    assert (curves.sum(axis=1) <= 1 + 1e-12).all()


def test_pairs_are_found_where_they_are_and_nowhere_else():
    def pairs(truth):
        cohort = study_of(known_truth(truth, 1000, 1)[0], DIED).cohort
        encoder, found = PairedAdditive(likelihood="horizon").found(cohort, 0.05)
        return sorted(encoder.source[list(one.columns)].tolist() for one in found)

    assert pairs("interacting") == [[0, 1], [3, 9]]
    assert pairs("curved") == pairs("kinked") == pairs("linear") == []


def test_pairs_bring_the_risk_near_the_truth():
    cohort = study_of(known_truth("interacting", 1000, 1)[0], DIED).cohort
    unseen, risk = known_truth("interacting", 1000, 2)
    rows, fit = unseen.to_numpy()[:, :10], PairedAdditive().fit(cohort, 0, "cpu")
    np.testing.assert_allclose(fit.export().predict(rows), fit.predict(rows), atol=1e-9)
    additive = GeneralisedAdditive(adaptive=True).refit(cohort, 0, "cpu")
    assert (
        np.abs(fit.predict(rows)[:, 0] - risk).mean() < np.abs(additive.predict(rows)[:, 0] - risk).mean() / 3
    )
