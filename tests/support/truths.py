"""Simulated cohorts in which every patient's true risk is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

COST, DIED = {"type": "continuous", "column": "cost"}, {"type": "binary", "column": "died"}

LOG_ODDS = {
    "linear": lambda x: -1 + x[0] - 0.7 * x[1] + 0.5 * x[2] + 0.3 * x[3] + 0.6 * x[9],
    "curved": lambda x: -1.5 + 0.6 * x[0] ** 2 + np.sin(1.5 * x[1]) + 0.7 * x[2] + 0.6 * x[9],
    "kinked": lambda x: (
        -1.7 + 1.5 * np.maximum(x[0], 0) + 0.8 * np.abs(x[1]) - np.tanh(2 * x[2]) + 0.3 * x[3]
    ),
    "interacting": lambda x: -1 + 1.2 * x[0] * x[1] + 0.7 * x[2] + 1.2 * x[3] * (2 * x[9] - 1),
}


def known_truth(truth, rows, seed):
    """Nine correlated normal features and a yes-or-no one, with the outcome, and each row's true risk."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(0.8) * rng.normal(size=(10, rows)) + np.sqrt(0.2) * rng.normal(size=rows)
    x[9] = x[9] > 0.3
    risk = expit(LOG_ODDS[truth](x.round(3)))
    return pd.DataFrame(x.round(3).T).add_prefix("x").assign(died=1 * (rng.random(rows) < risk)), risk


def costs(rows, seed=0, spread=1.6):
    """The mean rises 25-fold over the quartiles of x, and a tenth of the patients cost nothing."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows)).round(3)
    noise = rng.lognormal(-(spread**2) / 2, spread, rows) * (rng.random(rows) > 0.1) / 0.9
    return pd.DataFrame({"x": x, "z": z, "cost": (2000 * np.exp(1.25 * x) * noise).round()})
