"""Several horizons, and the curve that every study of a time to an event serves."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from plurisk.core.studies.mending import mended
from plurisk.work import consensus
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.designs import crossing, crossing_risk
from tests.support.stepper import open_stepper

OUTCOME = {"type": "time_to_event", "time": "time", "event": "event", "horizon": 2, "horizons": [4, 0.5]}
NEW = crossing(300, seed=1)
ROWS = NEW[["early", "late", "always"]].to_dict("records")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("horizons")) as stepper:
        stepper.run = lambda path, **body: stepper.result(stepper.start(path, body))
        stepper.ask = lambda path, **body: expect(stepper.post(f"{path}/predictions", json=body), 200)[
            "predictions"
        ]
        stepper.cohort = stepper.upload(crossing(1500))["id"]
        yield stepper


@pytest.fixture(scope="module")
def study(service):
    return service.run("/v1/studies", dataset_id=service.cohort, outcome=OUTCOME, members=3, bootstraps=10)


def values(predictions):
    return np.array([[one["value"] for one in own["risks"]] for own in predictions])


def test_one_study_knows_the_risk_at_each_horizon_though_the_ratios_change(service, study):
    answers = service.ask(f"/v1/studies/{study['id']}", rows=ROWS, times=[0.1, 0.5, 1, 2, 4])
    risks = values(answers)
    assert [one["horizon"] for one in answers[0]["risks"]] == [0.5, 2, 4]
    assert np.abs(risks - crossing_risk(NEW, [0.5, 2, 4])).mean(axis=0).max() < 0.07
    assert risks[:, 1] == pytest.approx([one["value"] for one in answers], abs=1e-12)
    curves = np.array([one["curve"]["risk"] for one in answers])
    assert curves[:, [1, 3, 4]] == pytest.approx(risks, abs=1e-12)
    assert (np.diff(curves) >= 0).all()
    for answer in answers:
        assert answer["risks"][1]["interval"] == pytest.approx(answer["interval"])
        assert all(
            one["interval"]["low"] <= one["value"] <= one["interval"]["high"] for one in answer["risks"]
        )


def test_each_horizon_is_judged_and_reported(service, study):
    entry = service.fetch(f"/v1/evaluations/{study['evaluation_id']}")["models"][0]
    assert entry["horizons"][1]["metrics"] == entry["metrics"]
    said = [one["values"] for one in study["findings"] if one["code"] == "horizon"]
    assert [(one["horizon"], one["calibration"]) for one in said] == [(0.5, "calibrated"), (4, "calibrated")]
    assert "At each horizon" in service.get(f"/v1/studies/{study['id']}/report").text


def test_a_second_cohort_is_judged_at_the_horizons_that_it_reaches(service, study):
    full = NEW.assign(event=NEW.event * (NEW.time <= 3), time=NEW.time.clip(upper=3))
    ids = {"model_ids": [study["consensus_model_id"]], "dataset_id": service.upload(full)["id"]}
    early, _, late = service.run("/v1/evaluations", **ids)["models"][0]["horizons"]
    risks = values(service.ask(f"/v1/studies/{study['id']}", rows=ROWS))[:, 0]
    # Nobody is censored before 1.
    brier = np.mean((risks - (full.event * (full.time <= 0.5))) ** 2)
    assert early["metrics"]["brier"]["value"] == pytest.approx(brier)
    assert late["observed"]["value"] is late["metrics"]["brier"]["value"] is None


def test_a_batch_gives_the_same_risks_with_gaps_too(service, study):
    frame = NEW[:40].assign(late=NEW.late.where(NEW.index % 2 == 0))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    answers = service.ask(f"/v1/studies/{study['id']}", rows=rows, times=[4])
    batch = service.run(
        f"/v1/studies/{study['id']}/batch-predictions", dataset_id=service.upload(frame)["id"]
    )
    assert values(batch["items"]) == pytest.approx(values(answers))
    assert values(answers)[:, 2] == pytest.approx([one["curve"]["risk"][0] for one in answers])
    table = pd.read_csv(io.BytesIO(service.get(f"/v1/batch-predictions/{batch['id']}?format=csv").content))
    assert table["risk_0.5_high"].tolist() == pytest.approx(
        [one["risks"][0]["interval"]["high"] for one in answers]
    )


def test_a_mended_consensus_and_its_recalibration_keep_the_curve(service, monkeypatch):
    def always(step, found, prepared, trained, plain):
        moved = mended(trained, prepared, 0)[0]
        return replace(consensus.model_resource(step, plain.body.id, found.dataset_id, prepared, moved, 0))

    monkeypatch.setattr(consensus, "_mended", always)
    asked = {"dataset_id": service.upload(clinic(300))["id"], "outcome": OUTCOMES["time_to_event"]}
    made = service.run("/v1/studies", **asked, features=FEATURES[:4], members=2, bootstraps=0, folds=2)
    path = f"/v1/models/{made['consensus_model_id']}"
    again = service.run(f"{path}/recalibrations", dataset_id=service.upload(clinic(300, 1))["id"])
    row = {"age": 70, "Na [mmol/L]": None, "smoker": 1, "ward": "medical"}
    for one in (path, f"/v1/models/{again['id']}"):
        (answer,) = service.ask(one, rows=[row], curves=True)
        curve = answer["curve"]
        assert "risks" not in answer
        assert curve["risk"][curve["times"].index(3)] == pytest.approx(answer["value"])
        competing = 1 - np.add(curve["risk"], curve["survival"])
        assert np.diff(competing).min() > -1e-12
        assert competing[-1] > 0.05


@pytest.mark.parametrize(
    "model", [{"family": "cox"}, {"family": "cox", "strata": "age<65"}, {"family": "fine_gray"}]
)
def test_a_regression_gives_what_a_fit_to_each_horizon_would(service, model):
    asked = {"dataset_id": service.upload(clinic())["id"], "features": FEATURES, "model": model}
    rows = [
        {"age": 70, "Na [mmol/L]": one, "smoker": 1, "ward": "medical", "age<65": "no", "noise": 0}
        for one in (135, None)
    ]

    def answers(**horizons):
        made = service.run("/v1/models", **asked, outcome=OUTCOMES["time_to_event"] | horizons)
        return service.ask(f"/v1/models/{made['id']}", rows=rows)

    for several, alone in zip(answers(horizons=[1]), answers(horizon=1), strict=True):
        assert several["risks"][0]["value"] == pytest.approx(alone["value"], abs=1e-9)
        assert several["risks"][0]["interval"] == pytest.approx(alone["interval"], abs=1e-6)


def test_a_cox_model_whose_own_curves_fail_gets_others_unless_told_not_to(service):
    outcome = OUTCOME | {"horizons": [0.5]}

    def fitted(**settings):
        model = {"family": "cox", **settings}
        made = service.run(
            "/v1/models",
            dataset_id=service.cohort,
            outcome=outcome,
            model=model,
        )
        return [one["code"] for one in made["warnings"]], f"/v1/models/{made['id']}"

    codes, path = fitted()
    assert "curves_refitted" in codes
    assert np.abs(values(service.ask(path, rows=ROWS))[:, :1] - crossing_risk(NEW, [0.5])).mean() < 0.06
    codes, path = fitted(follow_up="all")
    (answer,) = service.ask(path, rows=ROWS[:1])
    assert answer["risks"][0] == {"horizon": 0.5, "value": None, "interval": None}
    assert "unfit_horizon" in codes
    assert answer["warnings"][0]["code"] == "unfit_horizon"


def test_a_horizon_outside_follow_up_is_refused_with_a_remedy(service):
    body = {"dataset_id": service.cohort, "outcome": OUTCOME | {"horizons": [1, 99]}}
    problem = expect(service.post("/v1/studies", json=body), 422)
    assert problem["errors"][0]["pointer"] == "/outcome/horizons/1"
    assert problem["remedies"][0]["options"] == {"outcome": {"horizons": [1]}}
