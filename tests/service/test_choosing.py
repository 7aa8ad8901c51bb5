"""Choosing patients, codes and sites in a request gives what editing the file would."""

import base64

import numpy as np
import pandas as pd
import pytest

from plurisk.cli.question import condition_of
from plurisk.core.values import Remedy
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, table_of
from tests.support.records import RECIPE, as_records, hospital

COHORT = clinic(900)


def fit(api, frame, outcome=OUTCOMES["binary"], family="logistic", **question):
    request = {"dataset_id": api.upload(frame)["id"], "outcome": outcome, "features": FEATURES}
    return api.run("/v1/models", request | {"model": {"family": family}} | question)


def same(first, second):
    return (first["coefficients"], first["metrics"]) == (second["coefficients"], second["metrics"])


def test_several_codes_are_one_event(api):
    late = fit(api, COHORT, {"type": "binary", "column": "stage", "positive": ["ii", "III"]})
    assert same(late, fit(api, COHORT.assign(died=1 * (COHORT.stage != "I"))))
    assert (late["outcome"]["positive"], late["outcome"]["negative"]) == (["II", "III"], ["I"])
    assert "stage = II or III" in api.get(f"/v1/models/{late['id']}/report").text
    unknown = api.upload(clinic(200, seed=1).replace({"stage": {"II": "not staged"}}))
    problem = api.refusal("/v1/evaluations", {"model_ids": [late["id"]], "dataset_id": unknown["id"]})
    assert "'not staged'" in problem["detail"]

    either = OUTCOMES["time_to_event"] | {"positive": [1, 2], "competing": []}
    joined = COHORT.assign(status=COHORT.status.clip(upper=1))
    assert same(fit(api, COHORT, either, "cox"), fit(api, joined, either | {"positive": 1}, "cox"))


def test_a_remedy_keeps_all_of_the_events_codes(api):
    frame = COHORT.assign(status=COHORT.status.mask(COHORT.index < 30, 3))
    outcome = OUTCOMES["time_to_event"] | {"positive": [1, 2], "competing": []}
    request = {"dataset_id": api.upload(frame)["id"], "outcome": outcome, "features": FEATURES}
    request["model"] = {"family": "cox"}
    remedy = Remedy(**api.refusal("/v1/models", request)["remedies"][0])
    settled = api.run("/v1/models", remedy.applied_to(request))["outcome"]
    assert (settled["positive"], settled["competing"]) == (["1", "2"], ["3"])


def test_hundreds_of_sites_are_left_out_in_groups(api):
    frame = clinic(3000).assign(site=[f"H{k}" for k in np.random.default_rng(0).integers(0, 200, 3000)])
    model = fit(api, frame, fold_by="site")
    evaluation = api.run("/v1/evaluations", {"model_ids": [model["id"]]})
    sites = evaluation["models"][0]["sites"]
    assert (model["folds"], len(sites["sites"])) == (10, 200)
    assert sites["pooled"]["observed_expected"]["estimate"]["value"] == pytest.approx(1, abs=0.1)
    assert "the 50 largest are shown" in api.get(f"/v1/evaluations/{evaluation['id']}/report").text


OLDER = [{"column": "age", "op": ">=", "value": 50}]
DATED = COHORT.assign(
    admitted=pd.date_range("2021-01-01", periods=900),
    sex=np.where(COHORT.index % 3, "female", "male"),
)
ROW = {"age": 70, "Na [mmol/L]": 140, "smoker": 0, "ward": "medical", "age<65": "no", "noise": 0}


def judged(api, model, **request):
    return api.run("/v1/evaluations", {"model_ids": [model["id"]]} | request)


def test_conditions_give_the_model_of_the_edited_file_and_each_is_counted(api):
    # Those who aren't chosen have outcomes that would be refused, and an age of 999 is no age.
    frame = DATED.assign(age=DATED.age.mask(DATED.index < 40, 999), died=DATED.died.mask(DATED.age < 50, 7))
    either = {"any": [{"column": "sex", "op": "=", "value": "Female"}, {"column": "ward", "op": "missing"}]}
    model = fit(api, frame, where=[*OLDER, either])
    older = frame[frame.age.between(50, 120)]
    kept = older[older.sex.eq("female") | older.ward.isna()]
    assert same(model, fit(api, kept))
    assert [one["rows"] for one in model["exclusions"]["conditions"]] == [
        900 - len(older),
        len(older) - len(kept),
    ]
    assert (model["exclusions"]["missing_outcome"], model["cohort"]["rows_uploaded"]) == (0, 900)
    assert "is at least 50" in api.get(f"/v1/models/{model['id']}/report").text
    assert judged(api, model)["models"][0]["metrics"] == model["metrics"]
    api.run("/v1/explanations", {"model_ids": [model["id"]], "method": {"type": "permutation"}})


def test_a_model_withholds_a_patient_who_clearly_is_not_one_of_its_own(api):
    where = [
        *OLDER,
        {"column": "sex", "op": "=", "value": "female"},
        {"column": "admitted", "op": "<", "value": 2023},
    ]
    model = fit(api, DATED, where=where)
    rows = [ROW, ROW | {"age": None}, ROW | {"sex": "FEMALE", "admitted": "2027-01-01"}]
    rows += [ROW | {"age": 49}, ROW | {"sex": "male"}]
    content = base64.b64encode(api.get(f"/v1/models/{model['id']}/archive").content).decode()
    brought = {"dataset_id": model["dataset_id"], "outcome": OUTCOMES["binary"]}
    copy = api.run("/v1/models", brought | {"model": {"family": "archive", "content": content}})
    for path in (f"/v1/models/{one['id']}" for one in (model, copy)):
        batch = api.run(f"{path}/batch-predictions", {"dataset_id": api.upload(pd.DataFrame(rows))["id"]})
        for answers in (api.answer(f"{path}/predictions", {"rows": rows})["predictions"], batch["items"]):
            assert [(one.get("withheld") or {}).get("columns") for one in answers] == [None] * 3 + [
                ["age"],
                ["sex"],
            ]
    forced = api.answer(f"/v1/models/{model['id']}/predictions", {"rows": rows[-1:], "force": True})
    assert forced["predictions"][0]["value"] > 0


def test_raw_records_are_asked_whether_they_are_of_the_models_patients(api):
    frames = hospital()
    tables = {name: api.upload(frame.to_parquet())["id"] for name, frame in frames.items()}
    dataset = api.run("/v1/extractions", {"tables": tables, "recipe": RECIPE})
    request = {
        "dataset_id": dataset["id"],
        "outcome": {"type": "binary", "column": "died"},
        "exclude": ["age"],
    }
    model = api.run("/v1/models", request | {"where": OLDER, "model": {"family": "ridge"}})
    rows = api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=30)["items"]
    own = {
        name: one[one.subject_id.isin([row["subject_id"] for row in rows])] for name, one in frames.items()
    }
    path, asked = f"/v1/models/{model['id']}", {"force": True}
    at_once = api.answer(f"{path}/predictions", asked | {"records": as_records(own)})["predictions"]
    batch = api.run(f"{path}/batch-predictions", asked | {"tables": tables})["items"]
    for answers in (at_once, batch):
        outside = [any(one["code"] == "outside_population" for one in each["warnings"]) for each in answers]
        assert outside[:30] == [row["age"] < 50 for row in rows] != [False] * 30


def test_an_evaluation_keeps_to_the_models_patients_and_may_choose_among_them(api):
    model, second = fit(api, DATED, where=OLDER), clinic(500, seed=3)
    found = judged(api, model, dataset_id=api.upload(second)["id"])
    assert (
        found["models"][0]["metrics"]
        == judged(api, model, dataset_id=api.upload(second[second.age >= 50])["id"])["models"][0]["metrics"]
    )
    young = {"model_ids": [model["id"]], "dataset_id": api.upload(second[second.age < 50])["id"]}
    remedy = Remedy(**api.refusal("/v1/evaluations", young)["remedies"][0])
    assert (
        api.run("/v1/evaluations", remedy.applied_to(young))["models"][0]["rows"] == (second.age < 50).sum()
    )

    men = judged(api, model, where=[{"column": "sex", "op": "=", "value": "male"}])
    (group,) = (
        one
        for one in judged(api, model, subgroups=["sex"])["models"][0]["subgroups"]
        if one["level"] == "male"
    )
    assert men["models"][0]["metrics"]["roc_auc"]["value"] == pytest.approx(
        group["metrics"]["roc_auc"]["value"]
    )
    assert (men["out_of_fold"], men["exclusions"]["training_rows"]) == (True, 0)
    assert api.get(f"/v1/evaluations/{men['id']}/report").status_code == 200


def test_a_recalibration_chooses_among_the_training_rows_or_the_others(api):
    early, late = ([{"column": "admitted", "op": op, "value": "2022-07"}] for op in ("<", ">="))
    model = fit(api, DATED, where=early)
    for where, rows in (
        (late, DATED.admitted >= "2022-07"),
        (OLDER, (DATED.admitted < "2022-07") & (DATED.age >= 50)),
    ):
        request = {"dataset_id": model["dataset_id"], "where": where, "pool": True}
        mended = api.run(f"/v1/models/{model['id']}/recalibrations", request)
        assert mended["rows_used"] == judged(api, mended)["models"][0]["rows"] == rows.sum()
        assert api.get(f"/v1/models/{mended['id']}/report").status_code == 200


def test_a_study_holds_out_the_last_year(api):
    last, whole = DATED.admitted >= "2022-07", api.upload(DATED)["id"]
    rival = fit(api, clinic(300, seed=4), features=["age"])["id"]
    request = {"outcome": OUTCOMES["binary"], "features": FEATURES, "members": 2, "bootstraps": 0, "folds": 2}
    request |= {"where": OLDER, "compare_with": [rival]}
    held = [{"column": "admitted", "op": ">=", "value": "2022-07"}]
    study = api.run("/v1/studies", request | {"dataset_id": whole, "validation_where": held})
    files = {
        "dataset_id": api.upload(DATED[~last])["id"],
        "validation_dataset_id": api.upload(DATED[last])["id"],
    }
    apart = api.run("/v1/studies", request | files)
    first, second = (api.fetch(f"/v1/evaluations/{one['validation_id']}") for one in (study, apart))
    assert (first["models"][0]["metrics"], first["out_of_fold"]) == (second["models"][0]["metrics"], False)
    assert study["exclusions"]["held_out"] == first["models"][0]["rows"] == (last & (DATED.age >= 50)).sum()
    rivalries = [
        [one["values"].get("difference") for one in made["findings"] if one["code"] == "compared_with"]
        for made in (study, apart)
    ]
    assert rivalries[0] == rivalries[1] != []


@pytest.mark.parametrize(
    ("entry", "condition"),
    [
        ("age>=50", {"column": "age", "op": ">=", "value": "50"}),
        ("age<65 = yes", {"column": "age<65", "op": "=", "value": "yes"}),
        ("Ward not in <65, medical", {"column": "Ward", "op": "not_in", "value": ["<65", "medical"]}),
        ("ward=a or b", {"column": "ward", "op": "=", "value": "a or b"}),
        (
            "age<40 or ward missing",
            {"any": [{"column": "age", "op": "<", "value": "40"}, {"column": "ward", "op": "missing"}]},
        ),
    ],
)
def test_a_command_takes_a_condition_as_it_is_typed(entry, condition):
    assert condition_of(entry, table_of(COHORT).columns) == condition
