"""The model families over HTTP: R's published tables, settings, curves and refusals."""

import json

import numpy as np
import pandas as pd
import pytest

from plurisk.core.families.catalogue import FAMILIES
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, data_file
from tests.support.families import QUICK, usual_outcome

PATIENT = {"age": 71, "Na [mmol/L]": None, "smoker": 1, "ward": "<65", "age<65": "no", "noise": 0}
HEART = {"type": "binary", "column": "chd"}
LUNG = {"time": "time", "event": "status", "positive": 2, "censored": [1], "horizon": 365}
MGUS = {"time": "etime", "event": "event", "horizon": 120}
PUBLISHED = {
    "birthwt": {"type": "binary", "column": "low"},
    "saheart_esl_4_2": HEART,
    "saheart_esl_4_3": HEART,
    "lung": LUNG,
    "lung_wtloss": LUNG,
    "rossi": {"time": "week", "event": "arrest", "horizon": 52},
    "mgus2_cause_pcm": MGUS | {"positive": 1, "competing": [2]},
    "mgus2_cause_death": MGUS | {"positive": 2, "competing": [1]},
}
# Where a source spells a term otherwise than as `column` or `column=level`.
SPELLED = {"famhist=Present": "famhist", "ftv=2": "ftv>=2"}


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(clinic(300))


def request_for(dataset, name, kind=None, **settings):
    return {
        "dataset_id": dataset["id"],
        "outcome": OUTCOMES[kind or usual_outcome(name)],
        "features": FEATURES,
        "folds": 2,
        "model": {"family": name, **QUICK.get(name, {}), **settings},
    }


def assert_as_printed(ours, printed):
    """JSON drops trailing zeros, so the digits are those of the table's longest number."""
    digits = max(len(repr(number).partition(".")[2]) for number in printed.values())
    assert ours == pytest.approx(printed, rel=0, abs=0.5 * 10**-digits)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_matches_to_its_printed_precision(api, name):
    source = json.loads(data_file("published.json").read_text())[name]
    printed, frame = source["published"], pd.read_csv(data_file(source["file"]))
    features = list(dict.fromkeys(term.replace(">=", "=").split("=")[0] for term in printed["coef"]))
    body = {"features": [name for name in features if name != "(Intercept)"], "missing": "drop_rows"}
    if name == "birthwt":
        frame, body["categorical"] = frame.assign(**{"ptl>0": 1 * (frame.ptl > 0)}), ["race", "ftv"]
        frame["ftv"] = frame.ftv.clip(upper=2)
    if source["model"] == "logistic":
        body |= {"outcome": PUBLISHED[name], "model": {"family": "logistic"}}
    else:
        model = {
            "family": "cox",
            "ties": source["model"].rpartition("_")[2],
            "robust": "robust_se" in printed,
        }
        body |= {"outcome": {"type": "time_to_event"} | PUBLISHED[name], "model": model}

    model = api.run("/v1/models", body | {"dataset_id": api.upload(frame)["id"]})

    rows = dict(zip(["(Intercept)"], model["intercepts"], strict=False))
    for row in model["coefficients"]:
        term = "=".join(filter(None, [row["feature"], row["level"]]))
        rows[SPELLED.get(term, term)] = row
    assert_as_printed({term: row["estimate"]["value"] for term, row in rows.items()}, printed["coef"])
    if errors := printed.get("se", printed.get("robust_se")):
        assert_as_printed({term: row["std_error"] for term, row in rows.items()}, errors)
    fit = model["fit_statistics"]
    ours = fit | {"n": model["rows_used"], "loglik": fit["log_likelihood"]}
    ours["lr_test"] = fit["likelihood_ratio_test"]["statistic"]
    for key in printed.keys() & ours.keys():
        assert_as_printed({key: ours[key]}, {key: printed[key]})


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_trains_and_predicts_and_leaves_no_warning_in_the_log(embedded, dataset, name):
    api = embedded.api
    model = api.run("/v1/models", request_for(dataset, name))
    rows = [PATIENT, PATIENT | {"age": 35}, PATIENT | {"ward": "burns"}]
    asked = {"rows": rows, "force": True}
    old, young, stranger = api.answer(f"/v1/models/{model['id']}/predictions", asked)["predictions"]
    assert (model["family"], model["device"]) == (name, "cpu")
    assert model["chosen_among"] == len(FEATURES) if model["chosen_among"] else model["features"] == FEATURES
    assert old["value"] > young["value"]
    assert [one["columns"] for one in stranger["warnings"] if one["code"] == "new_level"] == [["ward"]]
    assert "Warning:" not in embedded.logs()


def test_a_cox_model_gives_its_check_and_curves(api, dataset):
    model = api.run("/v1/models", request_for(dataset, "cox"))
    assert [test["feature"] for test in model["proportional_hazards"]["features"]] == FEATURES
    path, body = f"/v1/models/{model['id']}/predictions", {"rows": [PATIENT], "curves": True}
    (prediction,) = api.answer(path, body | {"times": [1, 3, 5]})["predictions"]
    assert prediction["curve"]["risk"][1] == pytest.approx(prediction["value"], abs=1e-9)
    assert (np.diff(prediction["curve"]["survival"]) < 0).all()
    assert api.refusal(path, body | {"times": [99]})["errors"][0]["pointer"] == "/times"


def test_a_reduced_model_reports_the_chosen_penalty_and_no_coefficients(api, dataset):
    reduce = {"method": "isomap", "components": 3}
    model = api.run("/v1/models", request_for(dataset, "ridge", "multiclass", penalty=None, reduce=reduce))
    (prediction,) = api.answer(f"/v1/models/{model['id']}/predictions", {"rows": [PATIENT]})["predictions"]
    assert model["coefficients"] is None
    assert model["settings"]["penalty"] > 0
    assert sum(prediction["probabilities"].values()) == pytest.approx(1)


def test_a_search_mixes_families_on_one_grid(api, dataset):
    body = request_for(dataset, "cox")
    del body["model"]
    families = ["cox", "logistic", "neural_cox", "ridge"]
    search = {"families": families, "trials": 8, "search_space": {"neural_cox": {"epochs": 20}}}
    found = api.run("/v1/rashomon-sets", body | search)
    curves = api.fetch(f"/v1/explanations/{found['explanation_id']}")["models"]
    assert {member["family"] for member in found["members"]} == set(families)
    assert len({json.dumps([feature["grid"] for feature in model["features"]]) for model in curves}) == 1


def test_a_family_that_does_not_suit_the_outcome_is_a_422_that_lists_those_that_do(api, dataset):
    problem = api.refusal("/v1/models", request_for(dataset, "cox", "continuous"))
    assert "'linear', 'ridge', 'lasso'" in problem["detail"]


def test_a_horizon_beyond_follow_up_is_a_422_with_the_usable_range(api, dataset):
    body = request_for(dataset, "cox") | {"outcome": OUTCOMES["time_to_event"] | {"horizon": 50}}
    assert f"to {clinic(300).years.max():g}, the longest" in api.refusal("/v1/models", body)["detail"]


def test_a_loss_that_is_not_finite_fails_the_job_with_a_reason(api, dataset):
    body = request_for(dataset, "neural_cox", learning_rate=10, hidden_layers=3, weight_decay=0)
    assert "Lower learning_rate" in api.failure(api.post("/v1/models", json=body))["detail"]
