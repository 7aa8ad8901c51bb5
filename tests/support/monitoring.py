"""Cohorts that run over time, and the plain way to bring a model to a frame."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter
from scipy.special import expit

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.cohort.question import Question
from plurisk.core.families.imported import AnyImport
from plurisk.core.tables.table import Table
from tests.support.cohorts import OUTCOMES, table_of
from tests.support.families import bring_in

DIED = {"type": "binary", "column": "died"}
SURVIVAL = {"type": "time_to_event", "time": "days", "event": "event", "horizon": 365}


def admissions(rows=4000, seed=0, fall=0.0, base=-1.8):
    """16 quarters of a vendor's score. From 2022 the true log odds are lower by `fall`.

    `days` and `event` hold the same risk by a year, with follow-up that stops when the series does.
    """
    rng = np.random.default_rng(seed)
    day, age = rng.integers(0, 1461, rows), rng.normal(65, 12, rows).round()
    stated = base + (age - 65) / 20 + rng.normal(0, 0.8, rows)
    risk = expit(stated - fall * (day >= 731))
    time, left = rng.exponential(365 / -np.log1p(-risk)), 1461 - day
    return pd.DataFrame(
        {
            "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "age": age,
            "sex": rng.choice(["f", "m"], rows, p=[0.4, 0.6]),
            "vendor": (100 * expit(stated)).round(2),
            "points": np.round(2 * stated + 10),
            "died": (time <= 365).astype(int),
            "days": np.minimum(time, left).round(1),
            "event": (time <= left).astype(int),
        }
    )


def dated_table(frame):
    plain = table_of(frame.drop(columns="admitted"))
    data = plain.arrow().append_column("admitted", pa.array(frame["admitted"]))
    return Table.of(data, [*(column.type for column in plain.columns), "date"])


def brought(frame, spec, outcome="binary", **question):
    table = dated_table(frame) if "admitted" in frame else table_of(frame)
    asked = Question(outcome=OUTCOMES[outcome] if isinstance(outcome, str) else outcome, **question)
    return bring_in(TypeAdapter(AnyImport).validate_python(spec), table, asked)[0]


def predicted(model, frame):
    return model.predict(read_dataset(table_of(frame), model.features, model.conventions).matrix)
