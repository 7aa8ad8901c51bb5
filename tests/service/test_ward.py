"""Figures by stay, for a score that is given many times in each."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.support.api import expect
from tests.support.stepper import open_stepper


@pytest.fixture(scope="module")
def log():
    """Hourly scores. `sepsis` says that it comes within six hours, and some stays go on after it."""
    rng, stays = np.random.default_rng(0), []
    for stay in range(300):
        hour = np.arange(rng.integers(8, 30))
        onset = rng.uniform(2, len(hour)) if rng.random() < 0.25 else np.nan
        near = 1 * ((hour < onset) & (hour >= onset - 6))
        risk = expit(-3 + rng.normal() + 1.5 * near + 2 * (hour > onset) + rng.normal(size=len(hour)))
        own = {"hour": hour, "onset": onset, "sepsis": near, "risk": risk.round(4)}
        stays.append(pd.DataFrame({"patient_id": stay // 2, "encounter_id": stay} | own))
    return pd.concat(stays, ignore_index=True).assign(points=lambda rows: (10 * rows.risk).astype(int))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("ward")) as stepper:
        yield stepper


def judged(service, frame, outcome, score, **asked):
    body = {
        "dataset_id": service.upload(frame)["id"],
        "outcome": outcome,
        "model": {"family": "score", **score},
    }
    model = service.result(service.start("/v1/models", body))
    return service.result(service.start("/v1/evaluations", {"model_ids": [model["id"]], **asked}))


@pytest.mark.parametrize(
    ("score", "threshold", "ward"),
    [
        ({"column": "risk"}, 0.2, None),
        ({"column": "points", "scale": "points"}, 3, {"time": "hour", "event_time": "onset"}),
    ],
)
def test_the_view_of_a_ward_is_that_of_a_count_by_hand(service, log, score, threshold, ward):
    evaluation = judged(
        service, log, {"type": "binary", "column": "sepsis"}, score, thresholds=[threshold], ward=ward
    )
    found, values = evaluation["models"][0]["ward"], log[score["column"]]
    (at,), alerts, cases = (
        found["thresholds"],
        log[values >= threshold],
        log[log.sepsis == 1].groupby("encounter_id"),
    )
    first = alerts[alerts.sepsis == 1].groupby("encounter_id").hour.min()
    assert (found["stay_id"], found["stays"], found["cases"], found["time_unit"]) == (
        "encounter_id",
        300,
        len(cases),
        "hours",
    )
    assert at["threshold"] == threshold
    assert at["stays_alerted"]["value"] == pytest.approx(alerts.encounter_id.nunique() / 300)
    assert at["cases_caught"]["value"] == pytest.approx(len(first) / len(cases))
    assert at["alerts_per_case"]["value"] == pytest.approx(len(alerts) / len(first))
    end = cases.onset.max() if ward else cases.hour.max()
    assert at["warning_time"]["median"] == pytest.approx((end - first).median())
    highest = values[(log.sepsis == 1) | log.onset.isna()].groupby(log.encounter_id).max()
    assert found["roc_auc"]["value"] == pytest.approx(
        roc_auc_score(highest.index.isin(cases.groups), highest)
    )
    path = f"/v1/evaluations/{evaluation['id']}"
    assert "ward" in [one["code"] for one in service.fetch(f"{path}/findings")["items"]]
    assert "As a ward would see it" in service.get(f"{path}/report").text


def test_visits_are_judged_by_their_time_and_by_patient(service, log):
    rows = log[~(log.hour >= log.onset)].assign(patient_id=log.encounter_id, event=1 * log.onset.notna())
    rows = rows.assign(end=rows.onset.fillna(rows.groupby("patient_id").hour.transform("max") + 7))
    outcome = {"type": "time_to_event", "time": "end", "event": "event", "landmark": "hour", "horizon": 6}
    entry = judged(service, rows, outcome, {"column": "risk"}, thresholds=[0.2])["models"][0]
    bands, first = entry["visits"]["by_time"], rows[rows.hour == 0]
    assert sum(one["rows"] for one in bands) == len(rows)
    early = rows[rows.hour < float(bands[0]["level"][1:])]
    assert bands[0]["metrics"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(early.sepsis, early.risk))
    assert entry["visits"]["by_patient"]["metrics"]["brier"]["value"] == pytest.approx(
        np.mean((first.risk - first.sepsis) ** 2)
    )
    warned = rows[(rows.sepsis == 1) & (rows.risk >= 0.2)].groupby("patient_id").first()
    assert entry["ward"]["thresholds"][0]["warning_time"]["median"] == pytest.approx(
        (warned.onset - warned.hour).median()
    )


def test_one_row_for_each_stay_has_no_such_view_and_a_wrong_column_is_refused(service, log):
    evaluation = judged(
        service, log[log.hour == 3], {"type": "binary", "column": "sepsis"}, {"column": "risk"}
    )
    assert evaluation["models"][0]["ward"] is None
    asked = {"model_ids": evaluation["model_ids"], "ward": {"stay_id": "visit"}}
    assert expect(service.post("/v1/evaluations", json=asked), 422)["errors"][0]["pointer"] == "/ward/stay_id"
