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
