"""Cox regression with standard errors on 100,000 rows by 50 columns, beside lifelines."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Row, faster, report, run_peer, study_of, timed
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.matrix import Cohort
from plurisk.core.values import Floats

ROWS, COLUMNS = 100_000, 50


def estimate(cohort: Cohort) -> Floats:
    """All that a model's body holds: the baseline hazard and the proportional-hazards check as well."""
    fit = Cox().fit(cohort.take(slice(None)), 0, "cpu")
    fit.export()
    return np.array([[row.estimate.value, row.std_error] for row in fit.infer().coefficients or []])


def compare(*, whole_days: bool) -> Row:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, COLUMNS)) + 0.5 * rng.normal(size=(ROWS, 1))
    onset = rng.exponential(2000 * np.exp(-x @ rng.normal(0, 0.15, COLUMNS)))
    end = rng.uniform(100, 3650, ROWS)
    time, event = np.minimum(onset, end), 1 * (onset <= end)
    time = np.ceil(time) if whole_days else time
    frame = pd.DataFrame(x).add_prefix("x").assign(time=time, event=event)
    outcome = {"type": "time_to_event", "time": "time", "event": "event", "horizon": 1825}
    cohort = study_of(frame, outcome=outcome, patient_id=None).cohort

    seconds, table = timed(partial(estimate, cohort), repeats=3)
    peer = run_peer("lifelines_cox.py", x=x, time=time, event=event)
    gap = np.abs(table - peer["table"]).max()
    assert gap < 1e-5, f"The estimates differ by {gap}."
    work = f"Cox with standard errors, {ROWS:,} by {COLUMNS}, {'times in days' if whole_days else 'no ties'}"
    note = f"coefficients and standard errors within {gap:.0e}"
    return faster(work, "lifelines", seconds, float(peer["seconds"]), 5, note)


def main() -> None:
    report("cox", [compare(whole_days=False), compare(whole_days=True)])


if __name__ == "__main__":
    main()
