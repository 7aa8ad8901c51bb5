"""The main path, in both modes: upload, search, poll, and fetch the distances."""

import numpy as np
import pytest

from tests.support.cohorts import FEATURES, OUTCOMES, clinic

COHORT = clinic(300)
QUICK_TREES = {
    "xgboost": {"rounds": {"low": 10, "high": 40}, "reg_alpha": 0, "min_child_weight": 1, "eta": 0.1}
}


def search(dataset, **changes):
    question = {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"], "features": FEATURES, "folds": 3}
    return (
        question | {"trials": 12, "keep": {"rule": "top", "count": 3}, "search_space": QUICK_TREES} | changes
    )


def rows_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.fixture(scope="module")
def studies():
    """Each service's study, run once."""
    done = {}

    def study(service):
        if service not in done:
            dataset = service.api.upload(COHORT, name="clinic.csv")
            job = service.api.wait(service.api.start("/v1/rashomon-sets", search(dataset)))
            found = service.api.result(job)
            done[service] = (
                dataset,
                job,
                found,
                service.api.fetch(f"/v1/explanations/{found['explanation_id']}"),
            )
        return done[service]

    return study


def test_the_best_trials_become_ordinary_models(service, studies):
    _, job, found, _ = studies(service)
    assert job["progress"]["done"] == job["progress"]["total"] > 12
    assert job["result_url"] == f"/v1/rashomon-sets/{found['id']}"
    scores = sorted((trial["score"] for trial in found["trials"]), reverse=True)
    assert [member["score"] for member in found["members"]] == scores[:3]
    assert found["base_model_id"] == found["members"][0]["model_id"]
    for point in found["ratio_curve"]:
        assert point["ratio"] == sum(score > point["threshold"] for score in scores) / 12
    model = service.api.fetch(f"/v1/models/{found['base_model_id']}")
    assert model["settings"] == found["trials"][found["members"][0]["trial"]]["settings"]
    assert model["metrics"]["roc_auc"]["value"] == pytest.approx(scores[0], abs=0.02)
    assert (model["features"], model["rows_used"], model["device"]) == (FEATURES, 300, "cpu")


def test_curves_equal_brute_force_through_the_predictions_route(service, studies):
    """On complete rows: a whole cohort's curves are of the fitted function, which draws no gap."""
    model_id, complete = studies(service)[2]["members"][1]["model_id"], COHORT[FEATURES].dropna()
    asked = {"model_ids": [model_id], "dataset_id": service.api.upload(complete)["id"]}
    (entry,) = service.api.run("/v1/explanations", asked | {"method": {"type": "partial_dependence"}})[
        "models"
    ]
    for curve in entry["features"]:
        for point in {0, len(curve["grid"]) // 2, len(curve["grid"]) - 1}:
            rows = rows_of(complete.assign(**{curve["name"]: curve["grid"][point]}))
            answers = service.api.answer(f"/v1/models/{model_id}/predictions", {"rows": rows, "force": True})
            assert np.mean([one["value"] for one in answers["predictions"]]) == pytest.approx(
                curve["values"][point], abs=1e-9
            )


def test_distances_follow_from_the_curves(service, studies):
    *_, explanation = studies(service)
    curves = {
        (entry["model_id"], f["name"]): np.array(f["values"])
        for entry in explanation["models"]
        for f in entry["features"]
    }
    across = explanation["across_models"]
    assert len(across["distances"]) >= 2 * len(FEATURES)
    for distance in across["distances"]:
        gap = (
            curves[across["base_model_id"], distance["feature"]]
            - curves[distance["model_id"], distance["feature"]]
        )
        expected = [abs(gap).sum(), abs(gap).mean(), abs(gap - gap.mean()).mean()]
        assert [distance[name] for name in ("sum", "mean", "centered_mean")] == pytest.approx(
            expected, abs=1e-12
        )


def test_one_worker_and_two_give_the_same_study(embedded, deployed, studies):
    def essence(service):
        _, _, found, explanation = studies(service)
        distances = [(one["feature"], one["sum"]) for one in explanation["across_models"]["distances"]]
        return (
            found["trials"],
            [member["trial"] for member in found["members"]],
            found["corrected_score"],
            distances,
        )

    assert essence(embedded) == essence(deployed)


def test_a_set_gives_each_patient_a_range(service, studies):
    dataset, _, found, _ = studies(service)
    rows = rows_of(COHORT[FEATURES])
    each = [
        service.api.answer(f"/v1/models/{m['model_id']}/predictions", {"rows": rows, "force": True})
        for m in found["members"]
    ]
    risks = np.array([[one["value"] for one in answers["predictions"]] for answers in each])
    path, asked = f"/v1/rashomon-sets/{found['id']}", {"threshold": 0.4, "force": True}

    at_once = service.api.answer(f"{path}/predictions", {"rows": rows} | asked)["predictions"]
    batch = service.api.run(f"{path}/batch-predictions", {"dataset_id": dataset["id"]} | asked)

    assert [[one[name] for one in at_once] for name in ("value", "low", "high")] == [
        part.tolist() for part in (risks[0], risks.min(axis=0), risks.max(axis=0))
    ]
    crossing = (risks >= 0.4).any(axis=0) & (risks < 0.4).any(axis=0)
    assert crossing.any()
    open_ = [any(own["low"] < 0.4 <= own["high"] for own in one["if_known"]) for one in at_once]
    assert [one["crosses_threshold"] for one in at_once] == (crossing | open_).tolist()
    rest = service.api.fetch(f"/v1/batch-predictions/{batch['id']}", cursor=batch["next_cursor"], limit=1000)
    assert [*batch["items"], *rest["items"]] == [
        {"row": i, "patient_id": None} | one for i, one in enumerate(at_once)
    ]
    assert rest["next_cursor"] is None


@pytest.mark.parametrize("keep", [{"rule": "within", "epsilon": 0.02}, {"rule": "one_standard_error"}])
def test_a_cut_keeps_other_trials_without_searching_again(service, studies, keep):
    _, _, found, _ = studies(service)
    cut = service.api.run(f"/v1/rashomon-sets/{found['id']}/cuts", {"keep": keep})
    best = found["trials"][found["members"][0]["trial"]]
    margin = keep.get("epsilon") or np.std(best["fold_scores"], ddof=1) / np.sqrt(3)
    expected = {trial["trial"] for trial in found["trials"] if trial["score"] >= best["score"] - margin}
    assert {member["trial"] for member in cut["members"]} == expected
    assert (cut["trials"], cut["corrected_score"]) == (found["trials"], found["corrected_score"])
    assert (cut["base_model_id"], cut["cut_from"]) == (found["base_model_id"], found["id"])
    assert len(service.api.fetch(f"/v1/explanations/{cut['explanation_id']}")["models"]) == len(expected)


def test_racing_keeps_the_best_and_marks_what_it_dropped(service, studies):
    dataset, *_ = studies(service)
    wide = {"trials": 16, "search_space": {"xgboost": {"rounds": 20}}, "keep": {"rule": "top", "count": 2}}
    full, raced = (
        service.api.run("/v1/rashomon-sets", search(dataset, racing=racing, **wide))
        for racing in (False, True)
    )
    assert [member["trial"] for member in raced["members"]] == [member["trial"] for member in full["members"]]
    dropped = [trial for trial in raced["trials"] if trial["status"] == "dropped"]
    assert dropped
    for trial in dropped:
        assert trial["score"] is None
        assert (
            trial["fold_scores"] == full["trials"][trial["trial"]]["fold_scores"][: len(trial["fold_scores"])]
        )
    reach = raced["ratio_curve_complete_to"] or 0
    assert raced["ratio_curve"] == [
        point
        for point in full["ratio_curve"]
        if point["threshold"] >= max(reach, raced["ratio_curve"][0]["threshold"])
    ]


def test_a_models_distance_to_itself_is_exactly_zero(service, studies):
    _, _, found, _ = studies(service)
    twice = {"model_ids": [found["base_model_id"]] * 2, "method": {"type": "partial_dependence"}}
    explanation = service.api.run("/v1/explanations", twice)
    distances = explanation["across_models"]["distances"]
    assert [(one["sum"], one["mean"], one["centered_mean"]) for one in distances] == [(0, 0, 0)] * len(
        FEATURES
    )
    assert service.api.get(f"/v1/explanations/{explanation['id']}/report").status_code == 200
