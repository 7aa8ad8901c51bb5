"""A cohort whose data go against every expectation, and the brute-force check that one holds."""

import numpy as np
import pandas as pd
from scipy.special import expit

HARD = [
    {"feature": "a", "shape": "increasing"},
    {"feature": "b", "shape": "u_shaped"},
    {"feature": "c", "shape": "decreasing", "start": 0},
    {"feature": "c", "shape": "flat", "start": -1, "end": -0.3},
]


def hard_cohort(rows=500, seed=0):
    """`d` follows `a`, lowers the risk, and is often missing. So are some of `a` and `b`."""
    rng = np.random.default_rng(seed)
    a, b, c, d, e = rng.normal(size=(5, rows))
    d, f = 0.8 * a + 0.6 * d, rng.choice(["x", "y", "z"], rows)
    signal = (
        np.sin(2 * a) - 1.2 * d + 0.4 * b**2 + np.cos(3 * b) + np.sin(2 * c) + e * (f == "x") + 0.5 * a * e
    )
    times = np.array(
        [rng.exponential(5 * np.exp(-0.8 * signal)), rng.exponential(15, rows), rng.uniform(2, 10, rows)]
    )
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e}).round(3)
    return frame.mask(rng.random((rows, 5)) < [0.03, 0.01, 0, 0.2, 0.02]).assign(
        f=f,
        died=1 * (rng.random(rows) < expit(signal - 0.7)),
        stay=(20 + 2 * signal + 2 * rng.normal(size=rows)).round(2),
        years=times.min(axis=0).round(2),
        status=np.array([1, 2, 0])[times.argmin(axis=0)],
    )


def moved(matrix, position, grid):
    """Each row at each point of the grid, one row after another."""
    rows = np.repeat(matrix, len(grid), axis=0)
    rows[:, position] = np.tile(grid, len(matrix))
    return rows


def departure(curves, shape):
    """The largest move the wrong way, along any of the curves (..., points)."""
    fallen = np.maximum.accumulate(curves, axis=-1) - curves
    risen = curves - np.minimum.accumulate(curves, axis=-1)
    if shape == "u_shaped":
        to_fall = curves - np.minimum.accumulate(curves[..., ::-1], axis=-1)[..., ::-1]
        return np.minimum(risen, to_fall).max()
    return {"increasing": fallen, "decreasing": risen, "flat": fallen + risen}[shape].max()


def wrong_way(predict, cohort, expectation, seed=0):
    """For patients made of random others' values, with more gaps, and beyond the range that was seen."""
    rng, names = np.random.default_rng(seed), [feature.name for feature in cohort.features]
    if expectation["feature"] not in names:
        return 0.0
    patients = rng.permuted(cohort.matrix, axis=0)[:30]
    patients[rng.random(patients.shape) < 0.15] = np.nan
    ends = expectation.get("start", -5), expectation.get("end", 5)
    grid = np.sort([*ends, *rng.uniform(*ends, 40)])
    outputs = predict(moved(patients, names.index(expectation["feature"]), grid))
    return departure(outputs.reshape(len(patients), len(grid), -1).swapaxes(1, 2), expectation["shape"])
