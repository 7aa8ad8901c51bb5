"""Recalibrating across a drift, and the dates along which one is looked for."""

import numpy as np
import pandas as pd
import pytest

from plurisk.core.values import Remedy
from tests.support.api import expect
from tests.support.monitoring import DIED, SURVIVAL, admissions
from tests.support.stepper import open_stepper

VENDOR = {"family": "score", "column": "vendor", "scale": "percent"}
DRIFTING = admissions(4000, fall=0.8, base=-1)
STEADY = admissions(4000, base=-1)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("recent")) as stepper:
        yield stepper


def run(api, path, body):
    return api.result(api.start(path, body))


def recalibrating(api, frame, model=VENDOR, outcome=DIED, **question):
    """The route, and the least that it must be sent."""
    sent = {"dataset_id": api.upload(frame)["id"]}
    parent = run(api, "/v1/models", sent | {"outcome": outcome, "model": model} | question)
    return f"/v1/models/{parent['id']}/recalibrations", sent


def remedies(api, path, sent):
    """The requests that a refusal leads to, whether it comes at once or from the job."""
    answer = api.post(path, json=sent)
    problem = api.finish(answer.json())["error"] if answer.status_code == 202 else answer.json()
    assert problem["status"] == 422
    return [Remedy(**one).applied_to(sent) for one in problem["remedies"]]


def observed_over_expected(api, model):
    """Among many new patients like today's."""
    today = admissions(8000, seed=1, fall=0.8, base=-1).query("admitted >= '2022'")
    judged = run(api, "/v1/evaluations", {"model_ids": [model["id"]], "dataset_id": api.upload(today)["id"]})
    return judged["models"][0]["metrics"]["observed_expected"]["value"]


def test_a_recalibration_uses_the_patients_since_the_change_unless_told_to_pool(api):
    path, sent = recalibrating(api, DRIFTING)
    given = run(api, path, sent | {"over_time": {"column": "admitted", "period": "year"}})
    recent = int((DRIFTING.admitted >= "2022").sum())
    since = {"column": "admitted", "period": "2022", "rows": recent, "earlier": 4000 - recent, "awaited": 0}
    assert (given["recalibration"]["since"], given["rows_used"]) == (since, recent)
    found, pooled = run(api, path, sent), run(api, path, sent | {"pool": True})
    assert "2021-10" <= found["recalibration"]["since"]["period"] <= "2022-04"
    assert (pooled["recalibration"]["since"], pooled["rows_used"]) == (None, 4000)
    ratios = [observed_over_expected(api, model) for model in (given, found, pooled)]
    assert ratios == pytest.approx([1, 1, 0.76], abs=0.08)
    said = {one["code"]: one["message"] for one in api.fetch(f"/v1/models/{given['id']}/findings")["items"]}
    assert f"the {recent:,} rows from 2022 on" in said["recalibration"]

    # Whatever follows speaks of those patients too.
    both = run(api, "/v1/evaluations", {"model_ids": [given["id"], *given["parent_ids"]]})
    assert [one["rows"] for one in both["models"]] == [recent, 4000]
    assert both["models"][0]["exclusions"] == given["exclusions"]
    assert [one["code"] for one in both["warnings"]] == ["other_periods", "different_rows"]
    method = {"type": "permutation", "repeats": 1}
    explained = run(api, "/v1/explanations", {"model_ids": [given["id"]], "method": method})
    assert (explained["models"][0]["rows_used"], explained["warnings"]) == (recent, [])
    assert run(api, f"/v1/models/{given['id']}/recalibrations", sent)["rows_used"] == recent
    assert api.get(f"/v1/models/{given['id']}/report").status_code == 200


@pytest.mark.parametrize(
    ("model", "outcome", "question"),
    [
        ({"family": "score", "column": "points", "scale": "points"}, DIED, {}),
        ({"family": "logistic"}, DIED, {"features": ["points"]}),
        (VENDOR, SURVIVAL, {}),
    ],
)
def test_so_does_that_of_points_of_a_fit_and_of_a_time_to_event(api, model, outcome, question):
    mended = run(api, *recalibrating(api, DRIFTING, model, outcome, **question))
    assert "2021-09" <= mended["recalibration"]["since"]["period"] <= "2022-05"


def test_other_dates_do_not_pass_for_that_of_the_prediction(api):
    """The score is steady, and too low for the old."""
    rng = np.random.default_rng(0)
    frame = STEADY.assign(died=np.where((STEADY.age > 70) & (rng.random(4000) < 0.4), 1, STEADY.died))
    last_seen = frame.admitted + pd.to_timedelta(
        np.where(frame.died, 20, 700) + rng.integers(0, 30, 4000), "D"
    )
    frame = frame.assign(
        d0=frame.admitted - pd.to_timedelta(frame.age * 365, "D"),
        last_seen=last_seen,
        died_on=last_seen.where(frame.died == 1),
    )
    path, sent = recalibrating(api, frame)
    assert run(api, path, sent)["recalibration"]["since"] is None

    for column in ("last_seen", "died_on"):
        asked = {"model_ids": [path.split("/")[3]], "over_time": {"column": column, "period": "year"}}
        first, *_, as_sent = remedies(api, "/v1/evaluations", asked)
        assert first["over_time"]["column"] == "admitted"
        assert not run(api, "/v1/evaluations", first)["models"][0]["drift"]["detected"]
        assert "periods_by_outcome" in [
            one["code"] for one in run(api, "/v1/evaluations", as_sent)["warnings"]
        ]
    expect(api.post(path, json=sent | {"over_time": {"column": "last_seen"}}), 422)


def test_a_fall_at_the_very_end_may_be_outcomes_that_are_not_in_yet(api):
    frame = admissions(8000, base=-1)
    path, sent = recalibrating(api, frame.assign(died=frame.died.mask(frame.admitted >= "2023-11", 0)))
    waiting, _, pooled = remedies(api, path, sent)
    mended = run(api, path, waiting)["recalibration"]
    assert (mended["chosen"], mended["since"]["period"]) == ("none", None)
    assert mended["since"]["awaited"] == (frame.admitted >= "2023-11").sum()
    assert run(api, path, pooled)["rows_used"] == 8000
