"""Small synthetic cohorts, and the way to the open clinical data."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit

from plurisk.core.cohort.question import Question
from plurisk.core.cohort.settling import settle_cohort
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.table import Table

OUTCOMES = {
    "binary": {"type": "binary", "column": "died"},
    "multiclass": {"type": "multiclass", "column": "stage"},
    "continuous": {"type": "continuous", "column": "stay"},
    "time_to_event": {
        "type": "time_to_event",
        "time": "years",
        "event": "status",
        "competing": [2],
        "horizon": 3,
    },
}
FEATURES = ["age", "Na [mmol/L]", "smoker", "ward", "age<65", "noise"]


def data_file(name):
    """A file of the open clinical data, or a skip if PLURISK_OPEN_DATA doesn't lead to it."""
    path = Path(os.environ.get("PLURISK_OPEN_DATA", ""), name)
    if not path.is_file():
        pytest.skip(f"{name} is not in the folder that PLURISK_OPEN_DATA names")
    return path


def clinic(rows=400, seed=0):
    """Every kind of outcome, with missing numbers and levels, a 0/1 column and awkward names."""
    rng = np.random.default_rng(seed)
    age, sodium = rng.integers(30, 90, rows), rng.normal(140, 4, rows).round(1)
    smoker, ward = rng.integers(0, 2, rows), rng.choice(["<65", "cardiac", "medical", "surgical"], rows)
    signal = (age - 60) / 15 - (sodium - 140) / 6 + 0.8 * (smoker - 0.5) + 1.0 * (ward == "medical") - 0.25
    times = np.array(
        [rng.exponential(6 * np.exp(-0.8 * signal)), rng.exponential(15, rows), rng.uniform(1, 10, rows)]
    )
    return pd.DataFrame(
        {
            "age": age,
            "Na [mmol/L]": np.where(rng.random(rows) < 0.15, np.nan, sodium),
            "smoker": smoker,
            "ward": np.where(rng.random(rows) < 0.05, None, ward),
            "age<65": np.where(rng.random(rows) < 0.5, "yes", "no"),
            "noise": rng.normal(size=rows).round(3),
            "died": (rng.random(rows) < expit(signal - 0.5)).astype(int),
            "stage": np.array(["I", "II", "III"])[np.digitize(signal + rng.logistic(size=rows), [-0.5, 1.5])],
            "stay": (20 + 3 * signal + rng.normal(size=rows)).round(2),
            "years": times.min(axis=0).round(2),
            "status": np.array([1, 2, 0])[times.argmin(axis=0)],
        }
    )


def table_of(frame):
    numeric = {name: pd.api.types.is_numeric_dtype(frame[name]) for name in frame}
    data = {
        name: pa.array(frame[name].astype(float) if number else frame[name], from_pandas=True)
        for name, number in numeric.items()
    }
    types = ["numeric" if number else "categorical" for number in numeric.values()]
    return screen_table(Table.of(pa.table(data), types))


def study_of(frame, outcome, **question):
    return settle_cohort(table_of(frame), Question(outcome=outcome, **question))


def study_as_sent(frame, outcome, **question):
    """For a test of arithmetic, on columns that no real cohort would have."""
    taken = {"as_sent": list(frame), "known_at_prediction": list(frame), "copies_by": []}
    return study_of(frame, outcome, **taken | question)


def clinic_study(kind="binary", rows=400, seed=0, **question):
    return study_of(clinic(rows, seed), OUTCOMES[kind], **{"features": FEATURES} | question)
