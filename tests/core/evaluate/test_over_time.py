import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from plurisk.core.errors import InputError
from plurisk.core.evaluate.evaluation import evaluate_model
from plurisk.core.evaluate.groups.periods import OverTime
from plurisk.core.evaluate.spec import EvaluationSpec
from tests.support.monitoring import DIED, SURVIVAL, admissions, brought, dated_table

VENDOR = {"family": "score", "column": "vendor", "scale": "percent"}


def judged(frame, outcome=DIED, spec=VENDOR, subgroups=(), **over_time):
    asked = EvaluationSpec(
        over_time={"column": "admitted"} | over_time, subgroups=list(subgroups), thresholds=[0.2]
    )
    part = evaluate_model(asked, "m", brought(frame, spec, outcome), dated_table(frame), None, None)
    return part.findings.entry


def test_each_period_has_the_figures_of_its_own_rows():
    frame = admissions(2000, seed=1)
    entry = judged(frame, subgroups=["sex"], period="year")
    for period, (year, rows) in zip(entry.periods, frame.groupby(frame.admitted.dt.year), strict=True):
        assert (period.period, period.rows, period.events) == (str(year), len(rows), rows.died.sum())
        assert period.metrics["roc_auc"].value == pytest.approx(roc_auc_score(rows.died, rows.vendor))
        assert period.metrics["observed_expected"].value == pytest.approx(
            100 * rows.died.mean() / rows.vendor.mean()
        )
        rate = period.thresholds[0].alert_rate
        assert rate.low < rate.value == pytest.approx((rows.vendor / 100 >= 0.2).mean(), abs=0.003)
    assert not entry.drift.detected
    women, men = entry.subgroups
    gap = women.gap.metrics["roc_auc"]
    assert (men.gap, women.gap.reference) == (None, "m")
    assert gap.value == pytest.approx(women.metrics["roc_auc"].value - men.metrics["roc_auc"].value)
    widths = [one.metrics["roc_auc"].high - one.metrics["roc_auc"].low for one in (women, men)]
    assert gap.high - gap.low == pytest.approx(np.hypot(*widths), rel=0.15)


def test_a_fall_in_risk_is_dated_and_named():
    drift = judged(admissions(fall=1)).drift
    assert (drift.detected, drift.since) == (True, "2022-Q1")
    assert set(drift.kinds) == {"calibration", "outcome_rate"}
    assert all(change.after < change.before for change in drift.changes)


def test_a_fault_that_was_always_there_is_no_drift():
    frame = admissions()
    assert not judged(frame.assign(vendor=frame.vendor / 3)).drift.detected


def test_a_score_that_stops_ranking_and_an_input_that_stops_coming_are_told_apart():
    frame = admissions()
    late = frame.admitted >= "2023"
    shuffled = frame.assign(vendor=np.where(late, np.roll(frame.vendor, 1), frame.vendor))
    assert "discrimination" in (kinds := judged(shuffled).drift.kinds)
    assert "inputs" not in kinds
    spec = {"family": "equation", "intercept": -5, "coefficients": {"age": 0.05, "sex": {"m": 0}}}
    (change,) = judged(frame.assign(sex=frame.sex.where(~late)), spec=spec).drift.changes
    assert (change.feature, change.measure, change.since, change.after) == ("sex", "missing", "2023-Q1", 1)


def test_patients_whose_horizon_has_not_passed_are_no_drift():
    frame = admissions()
    recent = frame.admitted > "2023-01-01"
    for entry in (
        judged(frame, SURVIVAL),
        judged(
            frame.assign(
                died=frame.event.where(~recent | (frame.event == 1), np.nan).where(recent, frame.died)
            )
        ),
        judged(frame.assign(died=frame.event.where(recent, frame.died)), delay_days=364),
    ):
        assert [period.complete for period in entry.periods] == [True] * 12 + [False] * 4
        assert entry.periods[-1].metrics["observed_expected"].value is None
        assert not entry.drift.detected, entry.drift


@pytest.mark.parametrize(
    ("asked", "cause"), [({"column": "age"}, "dates or years"), ({"column": "year"}, "the period is 'year'")]
)
def test_a_column_without_dates_is_refused(asked, cause):
    frame = admissions(50)
    table = dated_table(frame.assign(year=frame.admitted.dt.year))
    assert len(OverTime(column="year", period="year").periods(table)[1]) == 4
    with pytest.raises(InputError, match=cause):
        OverTime(**asked).periods(table)
