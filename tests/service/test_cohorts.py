"""One cohort through the service: titles, ordered levels, sites, Table 1 and a patient's warnings."""

import csv
import io

import numpy as np
import pytest

from tests.support.api import expect
from tests.support.cohorts import clinic

LEVELS = ["none", "mild", "severe"]
BASE = clinic(360)
COHORT = BASE[["age", "died"]].assign(
    pain=BASE.stage.map(dict(zip(["I", "II", "III"], LEVELS, strict=True))),
    hospital=np.array(["<b>North</b>", "South", "East"])[BASE.index % 3],
)
ROW = {"age": None, "pain": "mild"}


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(COHORT, levels=f"pain:{','.join(LEVELS)}")["id"]


@pytest.fixture(scope="module")
def model(api, dataset):
    question = {"dataset_id": dataset, "outcome": {"type": "binary", "column": "died"}, "fold_by": "hospital"}
    words = {"titles": {"died": "death in hospital"}, "units": {"age": "years"}}
    return api.run("/v1/models", question | words | {"model": {"family": "logistic"}})


def test_each_site_is_a_fold_and_has_its_figures(api, model):
    assert (model["folds"], model["features"]) == (3, ["age", "pain"])
    evaluation = api.run("/v1/evaluations", {"model_ids": [model["id"]], "subgroups": ["pain"]})
    (entry,) = evaluation["models"]
    assert [site["rows"] for site in entry["sites"]["sites"]] == [120] * 3
    assert set(entry["sites"]["pooled"]) == {"roc_auc", "calibration_slope", "observed_expected"}
    assert [group["level"] for group in entry["subgroups"]] == LEVELS
    page = api.get(f"/v1/evaluations/{evaluation['id']}/report").text
    assert all(
        words in page for words in ("A new site", "Table 1", "risk of death in hospital", "age (years)")
    )
    assert "<b>North</b>" not in page


def test_a_declared_order_holds_everywhere(api, dataset, model):
    assert model["levels"]["pain"] == LEVELS
    assert [term["level"] for term in model["coefficients"]] == [None, *LEVELS[1:]]
    method = {"type": "partial_dependence", "features": ["pain"]}
    (curve,) = api.run("/v1/explanations", {"model_ids": [model["id"]], "method": method})["models"][0][
        "features"
    ]
    assert (curve["grid"], curve["direction"]) == (LEVELS, "increasing")
    assert [
        group["level"] for group in api.fetch(f"/v1/datasets/{dataset}/summary", by="pain")["groups"]
    ] == LEVELS
    question = {"dataset_id": dataset, "outcome": {"type": "multiclass", "column": "pain"}, "folds": 2}
    classes = api.run("/v1/models", question | {"model": {"family": "logistic"}})
    assert (classes["outcome"]["classes"], classes["reference_class"]) == (LEVELS, "none")


def test_a_summary_is_of_the_uploaded_rows(api, dataset):
    found = api.fetch(f"/v1/datasets/{dataset}/summary", by="died", columns="age")
    means = [group["mean"] for group in found["columns"][0]["groups"]]
    assert means == pytest.approx(COHORT.groupby("died").age.mean().tolist())
    assert "no column 'dead'" in expect(api.get(f"/v1/datasets/{dataset}/summary?by=dead"), 422)["detail"]


def test_a_patients_warning_travels_with_the_risk(api, model):
    path = f"/v1/models/{model['id']}"
    (prediction,) = api.answer(f"{path}/predictions", {"rows": [ROW]})["predictions"]
    (warning,) = prediction["warnings"]
    assert (warning["code"], "the average over what 'age' could be" in warning["message"]) == (
        "missing_value",
        True,
    )

    explanation = api.run(
        "/v1/explanations", {"model_ids": [model["id"]], "method": {"type": "shap", "rows": [ROW]}}
    )
    assert explanation["models"][0]["rows"][0]["warnings"] == explanation["warnings"] == [warning]
    assert (
        "The prediction is the average over" in api.get(f"/v1/explanations/{explanation['id']}/report").text
    )

    bundle = api.post(
        f"{path}/predictions", json={"rows": [ROW]}, headers={"Accept": "application/fhir+json"}
    )
    assessment = bundle.json()["entry"][0]["resource"]
    assert assessment["note"][:1] == [{"text": warning["message"]}]
    assert "death in hospital: " in assessment["text"]["div"]
    assert "The prediction is the average over" in assessment["text"]["div"]

    second = api.upload(COHORT.head(20).assign(age=None, pain="mild"))["id"]
    batch = api.run(f"{path}/batch-predictions", {"dataset_id": second})
    assert [notice["code"] for notice in batch["warnings"]] == ["empty_feature", "missing_value"]
    text = api.get(f"/v1/batch-predictions/{batch['id']}?format=csv").content.decode("utf-8-sig")
    first = next(csv.DictReader(io.StringIO(text)))
    assert first["warnings"] == warning["message"]
    assert float(first["interval_high"]) == pytest.approx(prediction["interval"]["high"])


def test_the_training_rows_in_another_order_are_no_second_cohort(api, model):
    request = {"model_ids": [model["id"]], "dataset_id": api.upload(COHORT.iloc[::-1])["id"]}
    kept = api.refusal("/v1/evaluations", request)["remedies"][-1]["options"]
    for path, more in ("/v1/evaluations", kept), ("/v1/explanations", {"method": {"type": "permutation"}}):
        assert "same_cohort" in [notice["code"] for notice in api.run(path, request | more)["warnings"]]
