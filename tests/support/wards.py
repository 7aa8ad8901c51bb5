"""Simulated wards, tallied as the service would, for the monitor's error rates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from plurisk.core.matrix import Feature
from plurisk.core.monitoring.baseline import INPUT_BINS, RISK_EDGES, Baseline, Input
from plurisk.core.monitoring.tallies import Cases, Tally
from plurisk.core.monitoring.watching import Course

DAYS_A_MONTH, PATIENTS_A_MONTH = 30, 250
# A risk of 18%, and an AUC of 0.78.
INTERCEPT, WEIGHTS = -1.9, np.array([0.8, 0.6, 0.5, 0.3, 0.2, 0, 0, 0, 0, 0])


def patients(rng, count):
    """The last five values are skewed as a laboratory's are, and one in ten lacks the very last."""
    matrix = rng.normal(size=(count, len(WEIGHTS)))
    odds = INTERCEPT + matrix @ WEIGHTS
    matrix[:, 5:] = np.exp(0.5 * matrix[:, 5:])
    matrix[rng.random(count) < 0.1, -1] = np.nan
    return matrix, odds


def baseline_of(matrix, fitted_to):
    inputs = [Input.of(Feature(f"x{j}"), j, own[own == own]) for j, own in enumerate(matrix.T)]
    fields = {"scale": "risk", "lower_is_riskier": False, "class_name": None, "output": 0, "horizon": None}
    fields |= {
        "codes": {"0": 0, "1": 1},
        "labels": {},
        "edges": RISK_EDGES.tolist(),
        "mean": 0.18,
        "error": 1,
    }
    fields |= {"uncertainty": np.clip(np.sqrt(1 / 0.12 / (fitted_to or np.inf)), 0.04, 0.09)}
    bins = [one.marks(matrix)[:, :INPUT_BINS].sum(axis=0).tolist() for one in inputs]
    return Baseline(**fields, rows=len(matrix), inputs=inputs, bins=bins)


@dataclass
class Ward:
    baseline: Baseline
    day: np.ndarray
    matrix: np.ndarray
    odds: np.ndarray
    value: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, seed, months, fall=0.0, since=0, fitted_to=None):
        """The log odds `fall` from the month `since`. The model is true, or else `fitted_to` so many."""
        rng = np.random.default_rng(seed)
        cohort, odds = patients(rng, fitted_to or 1000)
        coefficients = np.r_[INTERCEPT, WEIGHTS[:5]]
        design, y = np.c_[np.ones(len(odds)), cohort[:, :5]], rng.random(len(odds)) < expit(odds)
        for _ in range(8 * bool(fitted_to)):
            risk = expit(design @ coefficients)
            coefficients += np.linalg.solve(design.T * (risk * (1 - risk)) @ design, design.T @ (y - risk))
        matrix, odds = patients(rng, count := months * PATIENTS_A_MONTH)
        day = np.sort(rng.integers(months * DAYS_A_MONTH, size=count))
        odds -= fall * (day >= since * DAYS_A_MONTH)
        value, y = expit(coefficients[0] + matrix[:, :5] @ coefficients[1:]), rng.random(count) < expit(odds)
        return cls(baseline_of(cohort[:1000], fitted_to), day, matrix, odds, value, y.astype(float))

    def tally(self, places, rows=slice(None), shadow=None, time=None):
        none = np.full(len(self.y), np.nan)
        parts = self.value, none if shadow is None else shadow, self.y, none if time is None else time
        cases, tally = (
            Cases(*(one[rows] for one in parts)),
            Tally.empty(self.baseline, places.max(initial=-1) + 1),
        )
        tally.add_rows(places, self.matrix[rows], cases, 1)
        tally.add_outcomes(places, cases, 1)
        return tally

    def course(self, **more):
        days, places = np.unique(self.day, return_inverse=True)
        return Course("mdl", days, ["shadow"] * len(days), self.tally(places, **more), days[-1])

    def alarms(self, latest=0, **more):
        """All that there ever were. The `latest` patients came in requests of their own."""
        rows = slice(len(self.y) - latest, None)
        return self.course(**more).alarms(self.day[rows], self.tally(np.arange(latest), rows))
