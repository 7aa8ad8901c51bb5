from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.core.explain.kernels.neighbours import nearest
from tests.support.scenes import explain, formula_scene


def shapley_shares(count, worth):
    shares = np.zeros(count)
    for j in range(count):
        for size in range(count):
            for others in combinations(set(range(count)) - {j}, size):
                shares[j] += (worth([*others, j]) - worth(list(others))) / (count * comb(count - 1, size))
    return shares / shares.sum()


def estimated(columns, function, **settings):
    scene = formula_scene({f"x{j}": column for j, column in enumerate(columns)}, m=function)
    result = explain(scene, "shapley_effects", **settings)
    return np.array([feature.importance.value for feature in result.models[0].features]), result


@pytest.mark.parametrize(
    ("beta", "correlation"),
    [([1, 0], 0.9), ([1, 1, 0], 0.8), ([1, -2, 0.5, 0, 1], 0.6), ([2, 1, 0, -1, 0, 0.5, 1], 0.7)],
)
def test_a_linear_function_of_correlated_gaussians_has_its_closed_form(beta, correlation):
    beta, count = np.array(beta), len(beta)
    covariance = correlation ** np.abs(np.subtract.outer(range(count), range(count)))

    def worth(known):
        shared = covariance[known] @ beta
        return shared @ np.linalg.solve(covariance[np.ix_(known, known)], shared)

    x = np.random.default_rng(0).multivariate_normal(np.zeros(count), covariance, 4000)
    shares, result = estimated(x.T, lambda *columns: beta @ np.array(columns))
    exact = shapley_shares(count, worth)
    print(f"Gaussian, {count} features: largest error {np.abs(shares - exact).max():.4f}")
    np.testing.assert_allclose(shares, exact, atol=0.03)
    assert (shares.sum(), result.warnings) == (pytest.approx(1, abs=1e-12), [])


@pytest.mark.parametrize("count", [4, 6])
def test_a_discrete_dependent_non_linear_function_matches_enumeration(count):
    rng = np.random.default_rng(1)
    x = rng.integers(0, 3, (count, 3000))
    for j in range(1, count):
        x[j] = np.where(rng.random(3000) < 0.6, x[j - 1], x[j])

    def function(a, b, c, *rest):
        return (a == c) * 2.0 + b * b * (c > 0) - a

    frame, y = pd.DataFrame(x.T), pd.Series(function(*x))
    exact = shapley_shares(
        count, lambda known: y.groupby([frame[j] for j in known]).transform("mean").var() if known else 0
    )
    shares, _ = estimated([np.array(list("abc"))[x[0]], *x[1:]], function)
    print(f"Discrete, {count} features: largest error {np.abs(shares - exact).max():.4f}")
    np.testing.assert_allclose(shares, exact, atol=0.03)


def test_many_features_get_a_warning_and_intervals_that_cover_independent_ones():
    beta = np.linspace(0, 1, 40)
    x = np.random.default_rng(2).normal(size=(40, 1000))
    _, result = estimated(x, lambda *columns: beta @ np.array(columns), budget=100_000)
    estimates, exact = [f.importance for f in result.models[0].features], beta**2 / (beta @ beta)
    assert sum(e.low <= share <= e.high for e, share in zip(estimates, exact, strict=True)) >= 35
    assert [notice.code for notice in result.warnings] == ["too_many_features"]


def test_sampling_stops_at_the_precision_asked_for():
    x = np.random.default_rng(3).normal(size=(2, 500))
    entries = [estimated(x, np.add, precision=p, budget=30_000)[1].models[0] for p in (0.1, 1e-6)]
    assert [entry.samples for entry in entries] == [2500, 10_000]
    assert entries[0].features[0].importance.high - entries[0].features[0].importance.value <= 0.1


def test_one_feature_has_all_the_variance_and_a_constant_model_has_none():
    x = np.random.default_rng(4).normal(size=(1, 100))
    assert estimated(x, np.square, budget=1000)[0].tolist() == [1]
    shares, result = estimated(x, np.ones_like, budget=1000)
    assert (shares.tolist(), result.warnings[0].code) == ([None], "constant_model")


@given(seed=st.integers(0, 1000), count=st.integers(2, 70))
def test_the_neighbours_are_those_that_brute_force_finds(seed, count):
    rng = np.random.default_rng(seed)
    places, jitter = rng.integers(0, 6, (4, count)).astype(np.float32), rng.random(100, dtype=np.float32) / 2
    rows, shifts, added = rng.integers(count, size=5), rng.integers(30, size=5), rng.integers(4, size=(5, 3))
    found = nearest(places, rows, added, np.array([0, 1, 0]), np.array([1, 0, 1]), jitter, shifts)
    for row, shift, features, answers in zip(rows, shifts, added, found, strict=True):
        terms = np.minimum((places[features] - places[features, row, None]) ** 2, 9)
        distances = np.vstack([jitter[shift : shift + count], terms]).cumsum(axis=0)
        distances[:, row] = np.inf
        assert answers.tolist() == distances.argmin(axis=1).tolist()
