"""The study through its routes. Its steps run in this process, which shares one import of the libraries."""

import html

import numpy as np
import pytest

from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper

COHORT = clinic(400)
ROWS = COHORT[FEATURES].dropna().head(20).to_dict("records")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("studies")) as stepper:
        yield stepper


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(COHORT)


def question(dataset, kind="binary", **more):
    return {"dataset_id": dataset["id"], "outcome": OUTCOMES[kind], "features": FEATURES, "folds": 2} | more


def run(api, path, body):
    return api.result(api.start(path, body))


def predicted(api, path, **more):
    return expect(api.post(f"{path}/predictions", json={"rows": ROWS} | more), 200)["predictions"]


@pytest.fixture(scope="module")
def study(api, dataset):
    second = api.upload(clinic(300, seed=1))
    more = {"threshold": 0.3, "validation_dataset_id": second["id"], "subgroups": ["smoker"], "folds": 3}
    return run(api, "/v1/studies", question(dataset, members=4, bootstraps=12, **more))


@pytest.fixture(scope="module")
def found(api, study):
    return api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")


def test_one_job_makes_every_part(api, study, found):
    assert study["verdict"] == study["findings"][0]["code"] == "supported"
    members = [member["model_id"] for member in found["members"]]
    assert len(members) == 4
    assert (found["metric"], found["keep"]["rule"]) == ("log_loss", "indistinguishable")
    assert {trial["status"] for trial in found["trials"]} == {"succeeded"}
    assert {trial["family"] for trial in found["trials"]} >= {
        "ridge",
        "lasso",
        "gam",
        "xgboost",
        "neural_network",
    }
    for name, out_of_fold in (("evaluation_id", True), ("validation_id", False)):
        evaluation = api.fetch(f"/v1/evaluations/{study[name]}")
        assert evaluation["model_ids"] == [study["consensus_model_id"], study["benchmark_model_id"], *members]
        assert (evaluation["out_of_fold"], evaluation["job_id"]) == (out_of_fold, study["job_id"])
    assert api.fetch(f"/v1/explanations/{study['importance_id']}")["model_ids"] == members
    assert {one["feature"]: one["rows"] for one in study["missing"]} == {
        name: count for name, count in COHORT[FEATURES].isna().sum().items() if count
    }
    assert study["id"] in [one["id"] for one in api.fetch("/v1/studies")["items"]]


def test_the_findings_name_the_real_factors_alone_and_the_report_repeats_them(api, study):
    by_code = {finding["code"]: finding for finding in study["findings"]}
    assert {"benchmark", "stability", "decisions", "second_cohort"} <= set(by_code)
    assert {"age"} <= set(by_code["relies_on"]["values"]["features"]) <= set(FEATURES) - {"noise", "age<65"}
    assert api.fetch(f"/v1/studies/{study['id']}/findings")["items"] == study["findings"]
    page = html.unescape(api.get(f"/v1/studies/{study['id']}/report").text)
    (counts,) = (one["message"] for one in study["findings"] if one["message"] not in page)
    assert page.count(counts.replace(": Of ", ", of ")) == 1  # in the summary


def test_a_prediction_is_the_members_mean_inside_their_range_and_its_interval(api, study, found):
    each = np.array(
        [[row["value"] for row in predicted(api, f"/v1/models/{m['model_id']}")] for m in found["members"]]
    )
    rows = predicted(api, f"/v1/studies/{study['id']}")
    for name, expected in (
        ("value", each.mean(axis=0)),
        ("low", each.min(axis=0)),
        ("high", each.max(axis=0)),
    ):
        np.testing.assert_allclose([row[name] for row in rows], expected, atol=1e-12)
    assert all(row["interval"]["low"] < row["value"] < row["interval"]["high"] for row in rows)
    assert [row["crosses_threshold"] for row in rows] == [row["low"] < 0.3 <= row["high"] for row in rows]
    alone = predicted(api, f"/v1/models/{study['consensus_model_id']}")
    assert [row["interval"] for row in alone] == [row["interval"] for row in rows]


def test_a_batch_gives_what_the_rows_do(api, study):
    path = f"/v1/studies/{study['id']}"
    batch = run(
        api, f"{path}/batch-predictions", {"dataset_id": api.upload(COHORT[FEATURES].dropna().head(20))["id"]}
    )
    for item, row in zip(batch["items"], predicted(api, path), strict=True):
        assert item["value"] == pytest.approx(row["value"])
        assert item["interval"] == pytest.approx(row["interval"])
        assert item["crosses_threshold"] == row["crosses_threshold"]


def test_the_consensus_is_explained_like_any_model(api, study, found):
    consensus, members = study["consensus_model_id"], [member["model_id"] for member in found["members"]]
    body = api.fetch(f"/v1/models/{consensus}")
    assert (body["origin"], body["parent_ids"]) == ("combined", members)
    method = {"type": "partial_dependence", "features": ["age"], "points": 5}
    own, *each = run(api, "/v1/explanations", {"model_ids": [consensus, *members], "method": method})[
        "models"
    ]
    np.testing.assert_allclose(
        own["features"][0]["values"], np.mean([one["features"][0]["values"] for one in each], axis=0)
    )
    assert api.get(f"/v1/models/{consensus}/report").status_code == 200


def test_each_folds_consensus_is_chosen_without_that_fold(api, dataset):
    """With one member and two folds, a fold is predicted by the trial that did best in the other.

    A trial's score draws no gap, so the features have none.
    """
    search = {"families": ["ridge"], "trials": 12, "metric": "brier", "keep": {"rule": "top", "count": 1}}
    found = run(
        api, "/v1/rashomon-sets", question(dataset, features=["age", "smoker", "age<65", "noise"], **search)
    )
    consensus = run(api, f"/v1/rashomon-sets/{found['id']}/consensus", {"bootstraps": 0})
    scores = np.array([trial["fold_scores"] for trial in found["trials"]])
    crossed = (scores[scores[:, 1].argmin(), 0] + scores[scores[:, 0].argmin(), 1]) / 2
    assert consensus["metrics"]["brier"]["value"] == pytest.approx(crossed, abs=1e-6)
    assert crossed > found["best_score"] + 1e-5
    assert "interval" not in predicted(api, f"/v1/models/{consensus['id']}")[0]


def test_any_set_warns_of_unsound_members_and_can_be_cut_to_the_sound(api, dataset):
    space = {"ridge": {"penalty": {"values": [3, 10, 3000]}}}
    found = run(
        api, "/v1/rashomon-sets", question(dataset, families=["ridge"], trials=20, search_space=space)
    )
    faults = {found["trials"][m["trial"]]["settings"]["penalty"]: m["shortfalls"] for m in found["members"]}
    assert faults == {3: [], 10: [], 3000: ["miscalibrated"]}
    assert "member_miscalibrated" in [warning["code"] for warning in found["warnings"]]
    cut = run(api, f"/v1/rashomon-sets/{found['id']}/cuts", {"keep": {"rule": "indistinguishable"}})
    assert {found["trials"][m["trial"]]["settings"]["penalty"] for m in cut["members"]} == {3, 10}


def test_noise_gets_no_factor_and_no_prediction(api):
    noise = api.upload(COHORT.head(200).assign(died=np.random.default_rng(0).permutation(COHORT.died[:200])))
    study = run(api, "/v1/studies", question(noise, members=2, bootstraps=0))
    assert study["verdict"] == study["findings"][0]["code"] == "no_signal"
    assert {one["code"] for one in study["findings"]} <= {"no_signal", "benchmark", "missing_values"}
    alone = run(api, "/v1/models", question(noise, model={"family": "logistic"}))
    searched = run(api, "/v1/rashomon-sets", question(noise, families=["ridge"], trials=4))
    for path in (
        f"studies/{study['id']}",
        f"models/{study['consensus_model_id']}",
        f"rashomon-sets/{study['rashomon_set_id']}",
        f"models/{alone['id']}",
        f"rashomon-sets/{searched['id']}",
    ):
        problem = expect(api.post(f"/v1/{path}/predictions", json={"rows": ROWS}), 422)
        first = [row["warnings"][0] for row in predicted(api, f"/v1/{path}", force=True)]
        assert {one["code"] for one in first} == {"no_signal"}
        assert first[0]["message"] == problem["detail"]
        assert ("Its study" in problem["detail"]) == (path.split("/")[1] in study.values())
    assert api.get(f"/v1/studies/{study['id']}/report").status_code == 200
    assert api.delete(f"/v1/models/{study['consensus_model_id']}").status_code == 409
    assert api.delete(f"/v1/datasets/{noise['id']}", params={"cascade": True}).status_code == 204
    assert api.get(f"/v1/studies/{study['id']}").status_code == 404


@pytest.mark.parametrize("kind", ["multiclass", "continuous", "time_to_event"])
def test_every_kind_of_outcome_is_studied(api, dataset, kind):
    study = run(api, "/v1/studies", question(dataset, kind, members=2, bootstraps=4))
    assert study["verdict"] != "no_signal"
    assert study["stability"]["between_resamples"]["prediction"]["mean"] > 0
    for row in predicted(api, f"/v1/studies/{study['id']}"):
        value = row["probabilities"]["III"] if kind == "multiclass" else row["value"]
        assert row["low"] <= value <= row["high"]
        assert row["interval"]["low"] < value < row["interval"]["high"]
    assert api.get(f"/v1/studies/{study['id']}/report").status_code == 200


@pytest.mark.parametrize(
    ("path", "more", "pointer"),
    [
        ("studies", {"threshold": 20}, "/threshold"),
        ("studies", {"subgroups": ["shoe size"]}, "/subgroups/0"),
        ("studies", {"bootstraps": -1}, "/bootstraps"),
        ("rashomon-sets", {"strategy": "portfolio", "metric": "roc_auc"}, "/metric"),
        ("rashomon-sets", {"strategy": "portfolio", "families": ["svm"]}, "/families"),
        ("rashomon-sets", {"racing": True, "keep": {"rule": "indistinguishable"}}, "/racing"),
    ],
)
def test_what_cannot_work_is_refused_at_once(api, dataset, path, more, pointer):
    problem = expect(api.post(f"/v1/{path}", json=question(dataset, **more)), 422)
    assert [fault["pointer"] for fault in problem["errors"]] == [pointer]


def test_a_second_cohort_that_lacks_a_feature_is_refused_before_the_search(api, dataset):
    second = api.upload(COHORT.drop(columns="ward"))
    problem = expect(api.post("/v1/studies", json=question(dataset, validation_dataset_id=second["id"])), 422)
    assert problem["errors"][0]["pointer"] == "/validation_dataset_id"
    assert "'ward'" in problem["detail"]


def test_a_sampled_study_counts_every_row_and_says_what_it_judged(api):
    cohort = clinic(10_000, seed=2)
    study = run(api, "/v1/studies", question(api.upload(cohort), sample=1_000, members=2, threshold=0.3))
    said = {finding["code"]: finding for finding in study["findings"]}
    evaluation = api.fetch(f"/v1/evaluations/{study['evaluation_id']}")
    loss = evaluation["models"][0]["metrics"]["log_loss"]
    assert (study["rows_used"], study["sample_size"]["patients"]) == (10_000, 10_000)
    assert (evaluation["models"][0]["rows"], study["stability"]["bootstraps"]) == (1_000, 20)
    assert evaluation["exclusions"] == study["exclusions"]
    assert not any(study["exclusions"].values())
    assert {one["feature"]: one["rows"] for one in study["missing"]} == {
        name: count for name, count in cohort[FEATURES].isna().sum().items() if count
    }
    assert said["sampled"]["values"] == {
        "rows": 10_000,
        "sample": 1_000,
        "fitted": 8_000,
        "metric": "log_loss",
        "error": pytest.approx((loss["high"] - loss["low"]) / 2),
    }
    assert any(" of 1,000 patients" in finding["message"] for finding in study["findings"])
    for result in (evaluation, api.fetch(f"/v1/explanations/{study['importance_id']}")):
        assert "cohort_sampled" in [notice["code"] for notice in result["warnings"]]
    assert api.get(f"/v1/studies/{study['id']}/report").status_code == 200


def test_a_model_that_is_judged_on_a_sample_is_fitted_to_more(api):
    asked = question(api.upload(clinic(3_000, seed=3)), model={"family": "logistic"})
    whole, sampled = (run(api, "/v1/models", asked | more) for more in ({}, {"sample": 1_000}))
    assert sampled["coefficients"] == whole["coefficients"]
    widths = [one["metrics"]["brier"]["high"] - one["metrics"]["brier"]["low"] for one in (sampled, whole)]
    assert widths[0] / widths[1] == pytest.approx(np.sqrt(3), rel=0.2)
    body = {"dataset_id": asked["dataset_id"], "method": "intercept"}
    mended = run(api, f"/v1/models/{sampled['id']}/recalibrations", body)
    assert run(api, "/v1/evaluations", {"model_ids": [mended["id"]]})["models"][0]["rows"] == 1_000
