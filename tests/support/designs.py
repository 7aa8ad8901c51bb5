"""Cohorts of the designs that clinical studies have, each with its true risks."""

import numpy as np
import pandas as pd

_TURN = 0.5


def _rates(frame):
    """Before the turn and after it."""
    return 0.4 * np.exp(1.5 * frame.early + 0.5 * frame.always), 0.2 * np.exp(
        0.8 * frame.late + 0.5 * frame.always
    )


def crossing(rows, seed=0):
    """One feature matters only early in follow-up, one only later, and one throughout."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-1.7, 1.7, (rows, 3)).round(3), columns=["early", "late", "always"])
    first, second = (rng.exponential(1 / rate) for rate in _rates(frame))
    time, end = np.where(first < _TURN, first, _TURN + second), rng.uniform(1, 9, rows)
    return frame.assign(time=np.minimum(time, end).round(4), event=1 * (time <= end))


def crossing_risk(frame, times):
    early, late = _rates(frame)
    hazards = np.outer(early, np.minimum(times, _TURN)) + np.outer(late, np.subtract(times, _TURN).clip(0))
    return -np.expm1(-hazards)


def waiting_list(rows=400, seed=0):
    """Whole days. Some get a graft, which does nothing, on the day in `wait`: if they live so long."""
    rng = np.random.default_rng(seed)
    age, wait = rng.integers(30, 70, rows), np.ceil(rng.exponential(150, rows))
    death, end = np.ceil(rng.exponential(250 * np.exp((50 - age) / 12))), rng.integers(100, 900, rows)
    days = np.minimum(death, end)
    columns = {
        "id": np.arange(rows),
        "age": age,
        "graft": 1 * (wait < days),
        "wait": np.where(wait < days, wait, np.nan),
    }
    return pd.DataFrame(columns | {"days": days, "died": 1 * (death <= end)})


def start_stop(patients):
    """The `waiting_list`, with a row before each graft and a row after it."""
    before = patients[patients.graft == 1].assign(graft=0, died=0, days=patients.wait, start=0)
    rows = pd.concat([before, patients.assign(start=patients.wait.fillna(0))]).sort_values(["id", "start"])
    return rows.rename(columns={"days": "stop"})[["id", "start", "stop", "died", "age", "graft"]]


def late_entrants(rows=1500, seed=0):
    """Those who were still alive, and so were seen, when they came. The rate is 0.2 exp(0.7 x)."""
    rng = np.random.default_rng(seed)
    x, entry = rng.normal(size=rows).round(2), (rng.uniform(-1, 4, rows).clip(0)).round(3)
    death, end = rng.exponential(5 * np.exp(-0.7 * x)).round(3), (entry + rng.uniform(1, 8, rows)).round(3)
    frame = pd.DataFrame(
        {"x": x, "entry": entry, "years": np.minimum(death, end), "died": 1 * (death <= end)}
    )
    return frame[frame.entry < frame.years]
