"""Layouts of times to an event, follow-up from dates, and its summary."""

import numpy as np
import pandas as pd
import pytest

from plurisk.core.cohort.description.summary import summarise_follow_up
from plurisk.core.cohort.outcome.kinds import same_outcome
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.settling import outline_cohort, settle_cohort
from plurisk.core.errors import InputError
from plurisk.core.metrics.target import FollowUp
from tests.core.tables.files import read
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, data_file, table_of

FRAME = clinic(200)[["age", "noise", "years", "status"]].assign(status=lambda frame: 1 * (frame.status == 1))
TIMED = {"type": "time_to_event", "time": "years", "event": "status", "horizon": 3}


def design(frame, patient_id=None, **outcome):
    table = read(frame.to_csv(index=False)).table
    question = Question(outcome=TIMED | outcome, features=["age"], patient_id=patient_id)
    return settle_cohort(table, question).design


def codes(frame, **outcome):
    return [notice.code for notice in design(frame, **outcome).warnings]


def intervals():
    """Each patient's follow-up, cut at the whole years."""
    rows = [
        (f"p{i}", start, min(start + 1, one.years), one.status * (one.years <= start + 1), one.age)
        for i, one in FRAME.iterrows()
        for start in range(int(np.ceil(one.years)))
    ]
    return pd.DataFrame(rows, columns=["patient_id", "t_in", "years", "status", "age"])


@pytest.mark.parametrize(
    "arrange",
    [
        pytest.param(lambda frame: frame, id="as it is"),
        pytest.param(lambda frame: frame.drop(columns="patient_id"), id="without ids"),
        pytest.param(lambda frame: frame.sample(frac=1, random_state=0), id="shuffled"),
    ],
)
def test_rows_that_are_intervals_are_refused(arrange):
    with pytest.raises(InputError, match=r"rows are intervals.*'t_in'.*one row for each patient"):
        design(arrange(intervals()))


def test_an_earlier_time_or_two_eyes_are_no_intervals():
    assert codes(FRAME.assign(noise=(FRAME.years / 2).round())) == []
    eyes = FRAME.assign(patient=np.arange(200) // 2, noise=0.9 * FRAME.years)
    assert codes(eyes, patient_id="patient") == []


@pytest.mark.parametrize("blank", [np.nan, 0])
def test_censored_rows_that_all_lack_a_time_are_refused(blank):
    with pytest.raises(InputError, match=f"no time for {(FRAME.status == 0).sum()} of .* last contact"):
        design(FRAME.assign(years=FRAME.years.where(FRAME.status == 1, blank)))


@pytest.mark.parametrize(("status", "bias"), [(0, "too high"), (1, "too low")])
def test_times_that_are_missing_for_one_kind_of_row_are_refused(status, bias):
    some = FRAME.index % 3 == 0
    with pytest.raises(InputError, match=bias):
        design(FRAME.assign(years=FRAME.years.mask(some & (FRAME.status == status))))
    assert codes(FRAME.assign(years=FRAME.years.mask(some))) == ["missing_outcome"]


def test_a_censoring_flag_is_never_taken_for_the_event_without_a_word():
    flagged = FRAME.assign(CNSR=1 - FRAME.status, os_cens=1 - FRAME.status).drop(columns="status")
    for name in ("CNSR", "os_cens"):
        with pytest.raises(InputError, match="may mean censored"):
            design(flagged, event=name)
    assert codes(flagged, event="CNSR", positive=1) == []
    right = design(flagged, event="CNSR", positive=0)
    assert (right.warnings, right.target.follow_up.cause.tolist()) == ([], FRAME.status.tolist())


def test_one_refusal_lists_every_code_that_needs_a_meaning():
    with pytest.raises(InputError, match=r"Say what '1', '2' and '3' mean\. Say which is the event"):
        design(FRAME.assign(status=clinic(200).status + 1))


@pytest.mark.parametrize(("unit", "days"), [(None, 1), ("weeks", 7), ("years", 365.25)])
def test_follow_up_comes_from_two_dates(unit, days):
    length = (FRAME.years * 365).round()
    first = pd.Timestamp("2015-02-27") + pd.to_timedelta(FRAME.index * 5, "D")
    dated = FRAME.drop(columns="years").assign(seen=first, last=first + pd.to_timedelta(length, "D"))
    found = design(dated, time="last", start="SEEN", unit=unit, horizon=1000 / days)
    assert found.target.follow_up.time == pytest.approx(length / days)
    assert (found.question.outcome.start, found.question.outcome.unit) == ("seen", unit or "days")
    assert found.warnings == []
    dated.loc[6, "last"] = pd.Timestamp("2001-01-01")
    with pytest.raises(InputError, match=r"In 1 row, 'last' comes before 'seen'\. It is row 8"):
        design(dated, time="last", start="seen")


def test_a_time_whose_unit_is_known_is_converted():
    hours = FRAME.assign(years=[f"{24 * time:g} hours" for time in FRAME.years])
    assert design(hours, unit="days").target.follow_up.time == pytest.approx(FRAME.years)
    assert design(hours).question.outcome.unit == "hours"


def test_the_order_of_competing_codes_means_nothing():
    frame = clinic(200).assign(status=lambda one: one.status.mask((one.status == 2) & (one.smoker == 1), 3))
    a, b, c = (
        outline_cohort(table_of(frame), Question(outcome=TIMED | fields, features=FEATURES)).question.outcome
        for fields in ({"competing": [2, 3]}, {"competing": [3, 2]}, {"competing": [2], "censored": [0, 3]})
    )
    assert same_outcome(a, b)
    assert not same_outcome(a, c)


def test_the_observed_risks_error_is_that_of_the_infinitesimal_jackknife():
    found = outline_cohort(
        table_of(clinic(80)), Question(outcome=OUTCOMES["time_to_event"], features=FEATURES)
    )
    own, y = found.target.follow_up, found.target.y

    def risk(counts):
        return FollowUp(own.time, own.cause, 3).censoring_weights(counts) @ y / counts.sum()

    influence = [(risk(1 + 1e-6 * row) - risk(np.ones(80))) / 1e-6 for row in np.eye(80)]
    summary = summarise_follow_up(own, found.question.outcome, found.patients)
    value, high = summary.observed_risk.value, summary.observed_risk.high
    reach = np.log(high / (1 - high) * (1 - value) / value) * value * (1 - value)
    assert value == pytest.approx(risk(np.ones(80)))
    assert reach / 1.959964 == pytest.approx(np.linalg.norm(influence), rel=1e-4)


def test_the_summary_of_mgus2_is_that_of_survfit():
    outcome = TIMED | {"time": "etime", "event": "event", "competing": [2], "horizon": 120}
    found = outline_cohort(table_of(pd.read_csv(data_file("mgus2.csv"))), Question(outcome=outcome))
    summary = summarise_follow_up(found.target.follow_up, found.question.outcome, found.patients)
    assert (summary.events, summary.competing[0].events, summary.censored) == (115, 860, 409)
    assert summary.median == 184
    assert [*dict(summary.observed_risk).values()] == pytest.approx([0.06372217, 0.05162886, 0.07841395])
