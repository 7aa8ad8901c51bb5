"""Every remedy that a question's refusal or warning offers is followed, and ends that refusal or warning."""

import numpy as np
import pandas as pd
import pytest

from plurisk.core.cohort.feature_checks import few_events
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.settling import settle_cohort
from plurisk.core.errors import InputError
from tests.core.tables.files import read
from tests.support.cohorts import OUTCOMES, clinic

BASE = clinic(300)
FIRST = pd.Timestamp("2015-01-01") + pd.to_timedelta(BASE.index, "D")
FRAME = BASE.assign(
    mrn=[f"A{i // 2}" for i in range(300)],
    vital=np.array(["dead", "alive"])[1 - BASE.died],
    coded=BASE.status + 1,
    CNSR=1 * (BASE.status != 1),
    rare=1 * (BASE.index < 3),
    race=BASE.index % 3 + 1,
    futime=(BASE.noise.abs() * 100).round(),
    discharge=BASE.died * 5 + 1.5,
    seen=FIRST,
    last=FIRST + pd.to_timedelta((BASE.years * 365).round(), "D"),
    waited=[f"{24 * time:g} hours" for time in BASE.years],
    early=BASE.noise.where(BASE.index < 150),
    late=BASE.noise.where(BASE.index >= 150),
    one_site="a",
)
TABLE = read(FRAME.to_csv(index=False)).table
BINARY, TIMED = OUTCOMES["binary"], OUTCOMES["time_to_event"]
PLAIN = TIMED | {"competing": []}
KEPT = ["age", "mrn", "died"]


def advice(body):
    """By the code of a warning or a doubt, or else a refusal's pointer."""
    try:
        prepared = settle_cohort(TABLE, Question(**body))
    except InputError as error:
        return {f"/{error.doubts[0].code}" if error.doubts else error.pointer: error.remedies}
    return {notice.code: notice.remedies for notice in [*prepared.warnings, *few_events(prepared)]}


@pytest.mark.parametrize(
    ("cause", "fields"),
    [
        ("/outcome/positive", {"outcome": BINARY | {"column": "vital"}}),
        ("/outcome/positive", {"outcome": BINARY | {"column": "vital", "positive": "died"}}),
        ("/outcome/column", {"outcome": BINARY | {"column": "stage", "positive": "I"}}),
        ("/outcome/classes", {"outcome": OUTCOMES["multiclass"] | {"classes": ["I", "II"]}}),
        ("/outcome/event", {"outcome": PLAIN}),
        ("/outcome/positive", {"outcome": PLAIN | {"event": "coded"}}),
        ("/outcome/event", {"outcome": PLAIN | {"event": "coded", "positive": 2}}),
        ("/outcome", {"outcome": TIMED | {"positive": 2}}),
        ("/censoring_flag", {"outcome": PLAIN | {"event": "CNSR"}}),
        ("/outcome/horizon", {"outcome": TIMED | {"horizon": 365}}),
        ("/outcome/time", {"outcome": TIMED | {"time": "last", "horizon": 900}}),
        ("/outcome/time", {"outcome": TIMED | {"start": "seen"}}),
        ("/outcome/start", {"outcome": TIMED | {"time": "seen", "start": "last", "horizon": 900}}),
        ("/units/waited", {"outcome": TIMED | {"time": "waited", "horizon": 6}, "units": {"waited": "days"}}),
        ("/features", {"features": ["age", "died"]}),
        ("/features", {"features": ["age", "seen"]}),
        ("/missing", {"features": ["early", "late"], "missing": "drop_rows"}),
        ("/folds", {"outcome": BINARY | {"column": "rare"}}),
        ("/fold_by", {"fold_by": "one_site"}),
        ("patients_grouped", {"features": None, "exclude": [name for name in FRAME if name not in KEPT]}),
        ("/possible_leak", {"features": ["age", "discharge", "vital"], "exclude": ["vital"]}),
        ("/follow_up_as_feature", {"features": ["age", "futime"]}),
        ("codes_as_levels", {"features": ["age", "race", "smoker"], "categorical": ["smoker"]}),
    ],
)
def test_each_remedy_ends_what_it_was_offered_for(cause, fields):
    body = {"outcome": BINARY, "features": ["age", "smoker"]} | fields
    remedies = advice(body)[cause]
    assert remedies
    for remedy in remedies:
        mended = remedy.applied_to(body)
        assert all(
            set(body.get(key) or ()) <= set(mended[key]) for key in {"exclude", "categorical"} & {*body}
        )
        after = advice(mended)
        assert not any(key.startswith("/") for key in after), remedy.label
        assert not after.get(cause), remedy.label


@pytest.mark.parametrize(
    ("outcome", "events"),
    [
        (BINARY | {"column": "vital"}, BASE.died == 1),
        (PLAIN | {"event": "coded", "horizon": 3}, (BASE.status == 1) & (BASE.years <= 3)),
        (PLAIN | {"event": "CNSR"}, (BASE.status == 1) & (BASE.years <= 3)),
    ],
)
def test_the_first_remedy_takes_the_usual_code_for_the_event(outcome, events):
    body = {"outcome": outcome, "features": ["age"]}
    ((first, *_),) = advice(body).values()
    assert (
        settle_cohort(TABLE, Question(**first.applied_to(body))).cohort.target.y.tolist() == events.tolist()
    )


def test_times_of_day_become_durations_by_an_upload_option():
    minutes = (BASE.years * 100).round().astype(int)
    text = BASE.assign(years=[f"{m // 60:02}:{m % 60:02}" for m in minutes]).to_csv(index=False)
    question = Question(outcome=TIMED, features=["age"])
    with pytest.raises(InputError, match="If its times are durations") as caught:
        settle_cohort(read(text).table, question)
    prepared = settle_cohort(read(text, **caught.value.remedies[0].options).table, question)
    assert prepared.cohort.target.follow_up.time == pytest.approx(minutes / 60)
    assert prepared.question.outcome.unit == "hours"
