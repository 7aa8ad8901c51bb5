"""The client against the live service."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from plurisk.client import ClientError, JobFailedError, ProblemError, options
from plurisk.core.evaluate.sample_size import SampleSizePlan
from plurisk.schemas.datasets import UploadQuery
from plurisk.schemas.requests import RashomonSetRequest, StudyRequest
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.records import RECIPE, hospital

COHORT = clinic(200).set_axis(pd.Index([f"{i:04}" for i in range(200)], name="mrn"))
QUESTION = {"features": FEATURES, "patient_id": "mrn", "folds": 2}


@pytest.fixture(scope="module")
def dataset(client):
    return client.datasets.upload(COHORT, name="clinic").wait()


@pytest.fixture(scope="module")
def model(client, dataset):
    return client.models.create(dataset, "died", "logistic", **QUESTION).wait()


@pytest.fixture(scope="module")
def found(client, dataset):
    search = {"families": ["ridge"], "trials": np.int64(5), "keep": {"rule": "top", "count": 3}}
    return client.rashomon_sets.create(dataset.id, "died", **QUESTION, **search).wait()


def test_the_keywords_are_the_apis_fields():
    def keys(keywords):
        return set(keywords.__annotations__) - {"idempotency_key", *naming}

    def fields(request):
        return set(request.model_fields) - {"dataset_id", "outcome", *naming}

    naming = ("name", "label", "labels")
    assert keys(options.Reading) == fields(UploadQuery)
    assert keys(options.Searching) == fields(RashomonSetRequest)
    assert keys(options.Studying) | {"validation_dataset_id"} == fields(StudyRequest)
    assert keys(options.Planning) | {"type", "parameters"} == fields(SampleSizePlan)


def test_a_frame_keeps_its_types_zeros_gaps_and_index(client):
    frame = pd.DataFrame(
        {
            "zip": ["10001", "10001", "20002", "20002"],
            "grade": pd.Categorical([1, 2, None, 1]),
            "band": pd.cut([1, 5, 5, 1], [0, 2, 9]),
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "dose": np.array([1.1, 2.2, np.nan, 1e-7], dtype=np.float32),
            "exact": [0.1 + 0.2, 1 / 3, 1.234, -5.0],
            "smoker": pd.array([True, None, False, True], dtype="boolean"),
            "seen": pd.to_datetime(["2024-02-01", None, "2024-03-04", "2024-01-02"]),
            "stage": [1, "3a", None, "3a"],
            7: [2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3],
        },
        index=pd.Index(["007", "010", "011", "012"], name="mrn"),
    )
    rows = client.datasets.rows(client.datasets.upload(frame).wait())
    assert rows.astype(object).where(rows.notna(), None).to_dict("list") == {
        "mrn": ["007", "010", "011", "012"],
        "zip": ["10001", "10001", "20002", "20002"],
        "grade": ["1", "2", None, "1"],
        "band": ["(0, 2]", "(2, 9]", "(2, 9]", "(0, 2]"],
        "count": [1, None, 3, 4],
        "dose": [1.1, 2.2, None, 1e-7],
        "exact": frame["exact"].tolist(),
        "smoker": ["true", None, "false", "true"],
        "seen": [frame["seen"].iloc[0], None, *frame["seen"].iloc[2:]],
        "stage": ["1", "3a", None, "3a"],
        "7": [str(number) for number in frame[7]],
    }


@pytest.mark.parametrize(
    ("arrange", "names"),
    [
        (lambda frame: frame.iloc[[2, 0]], ["id", "age"]),
        (lambda frame: frame.set_index("id"), ["id", "age"]),
        (lambda frame: frame.set_index("id", drop=False), ["id", "age"]),
        (lambda frame: frame.set_axis(["a", "b", "c"]), ["index", "id", "age"]),
        (lambda frame: frame.groupby("id").agg(["min", "max"]), ["id", "age_min", "age_max"]),
    ],
)
def test_only_a_meaningful_index_becomes_a_column(client, arrange, names):
    dataset = client.datasets.upload(arrange(pd.DataFrame({"id": [7, 8, 9], "age": [50, 60, 70]}))).wait()
    assert dataset.table("columns")["name"].tolist() == names


def test_a_long_file_is_aggregated(client, dataset, tmp_path):
    (path := tmp_path / "labs.csv").write_text(
        "mrn;t;test;x\n0001;1;crp;1,5\n0001;2;crp;2,5\n0002;1;crp;-1\n"
    )
    long = client.datasets.upload(str(path), missing=[-1]).wait()
    roles = {"patient_id": "mrn", "time": "t", "variable": "test", "value": "x"}
    wide = client.datasets.aggregate(long, **roles, join=dataset, statistics=["mean"]).wait()
    assert long.name == "labs.csv"
    np.testing.assert_equal(client.datasets.rows(wide.id, 3)["crp_mean"].to_numpy(), [np.nan, 2, np.nan])


def test_rows_are_counted_and_shown_by_conditions(client, dataset):
    where = [{"column": "age", "op": ">=", "value": 60}, {"column": "smoker", "op": "=", "value": 1}]
    chosen, old = client.datasets.select(dataset, where, limit=2), COHORT[COHORT.age >= 60]
    assert chosen.left == [200, len(old), old.smoker.sum()]
    assert [row.cells["mrn"] for row in chosen.rows] == old.index[old.smoker == 1][:2].tolist()
    (third,) = client.datasets.select(dataset, where, limit=1, from_row=chosen.next_row).rows
    assert third.cells["mrn"] == old.index[old.smoker == 1][2]


def test_an_extraction_is_previewed_as_it_would_be_built(client):
    tables = {name: client.datasets.upload(frame).wait() for name, frame in hospital(60).items()}
    preview = client.datasets.check_extraction(tables, RECIPE).preview
    built = client.datasets.extract(tables, RECIPE).wait()
    assert (preview.columns, preview.flow) == ([one.name for one in built.columns], built.extraction.flow)
    assert "mrn" in client.datasets.check_extraction(tables, RECIPE | {"patient_id": "mrn"}).refusal.detail


def test_a_models_tables_and_predictions(client, api, dataset, model):
    age = model.table("coefficients").set_index("feature").loc["age"]
    ratio = api.fetch(f"/v1/models/{model.id}")["coefficients"][0]["ratio"]
    assert age[["ratio", "ratio_low", "ratio_high"]].tolist() == list(ratio.values())
    assert model.table("metrics").set_index("metric").loc["roc_auc", "low"] == model.metrics["roc_auc"].low
    with pytest.raises(ClientError, match="'coefficients'"):
        model.table("coefs")

    batch = client.batch_predictions.rows(client.models.batch_predict(model, dataset, force=True).wait())
    many = client.models.predict(model, pd.concat([COHORT] * 6), force=True)
    assert many.index.tolist() == batch["patient_id"].tolist() * 6
    assert many["value"].tolist() == pytest.approx(batch["value"].tolist() * 6)
    one = client.models.predict(model, COHORT.iloc[3], force=True)
    assert one["value"].tolist() == pytest.approx([batch["value"][3]])
    (entry,) = client.models.risk_assessments(model, COHORT.iloc[[3]], force=True)["entry"]
    assert entry["resource"]["subject"]["identifier"] == {"value": "0003"}


def test_survival_curves(client, dataset):
    cox = client.models.create(dataset, OUTCOMES["time_to_event"], {"family": "cox"}, **QUESTION).wait()
    curves = client.models.survival_curves(cox, COHORT[:2], times=np.array([1, 3]))
    assert curves.index.tolist() == ["0000", "0000", "0001", "0001"]
    at_horizon = curves.query("time == 3")["risk"].tolist()
    assert at_horizon == pytest.approx(client.models.predict(cox, COHORT[:2])["value"].tolist())


def test_a_set_and_all_that_is_made_from_it(client, dataset, found, tmp_path):
    sets = client.rashomon_sets
    assert found.table("members")["score"].tolist() == found.table("trials")["score"].nlargest(3).tolist()
    explanation = client.explanations.get(found.explanation_id)
    curves = (
        explanation.curves().query("feature == 'age'").pivot(index="grid", columns="model_id", values="value")
    )
    other = found.members[1].model_id
    distance = explanation.distances().set_index(["model_id", "feature"]).loc[(other, "age"), "sum"]
    assert (curves[other] - curves[found.base_model_id]).abs().sum() == pytest.approx(distance)

    at_once = sets.predict(found, COHORT, threshold=0.4, force=True)
    batch = client.batch_predictions.rows(sets.batch_predict(found, dataset, 0.4, force=True).wait())
    assert at_once["crosses_threshold"].tolist() == batch["crosses_threshold"].tolist()
    assert sets.multiplicity(found, 0.4).threshold == 0.4
    assert sets.cut(found, {"rule": "top", "count": 2}).wait().members == found.members[:2]
    review = sets.review(found, [{"feature": "age", "shape": "decreasing"}]).wait()
    assert set(client.reviews.get(review).table("members.violations")["feature"]) == {"age"}
    assert "At a threshold of 40%" in sets.report(found, tmp_path / "set.html", threshold=0.4).read_text()


def test_explanations_and_evaluations_as_tables(client, model, found):
    shap = client.explanations.create(model, "shap", rows=COHORT[:2]).wait()
    sums = shap.contributions().groupby("row")["contribution"].sum() + shap.table("models.rows")["baseline"]
    assert sums.tolist() == pytest.approx(
        client.models.predict(model, COHORT[:2], force=True)["value"].tolist()
    )
    assert set(shap.importances()["feature"]) == set(FEATURES)
    lek = client.explanations.create(found, {"type": "lek_profile", "features": ["smoker"]}).wait().curves()
    assert list(lek) == ["model_id", "feature", "quantile", "grid", "value", "slope", "model"]
    assert len(lek) == 3 * lek["quantile"].nunique() * 2

    evaluation = client.evaluations.create([model, found.base_model_id], thresholds=[0.3]).wait()
    first, second = evaluation.metrics().query("metric == 'brier'")["value"]
    assert evaluation.differences().query("metric == 'brier'")["value"].item() == pytest.approx(
        second - first
    )
    assert evaluation.table("models.thresholds")["threshold"].tolist() == [0.3, 0.3]


def test_errors_carry_the_problem(client, dataset, model, tmp_path):
    with pytest.raises(ProblemError, match="dead") as refused:
        client.models.create(dataset, "dead", "logistic")
    assert (refused.value.status, refused.value.problem.errors[0].pointer) == (422, "/outcome/column")
    assert refused.value.request_id
    with pytest.raises(ProblemError, match="age"):
        client.models.predict(model, COHORT[:1].assign(age=np.inf))
    (path := tmp_path / "twice.csv").write_text("age,age\n1,2\n3,4\n")
    with pytest.raises(JobFailedError, match="duplicate_headers") as failed:
        client.datasets.upload(path).wait()
    assert failed.value.job.id in [job.id for job in client.jobs.list("failed")]


def test_keys_lists_and_deletion(client, dataset):
    first, again = (client.datasets.upload(COHORT[:9], idempotency_key="nightly-1") for _ in range(2))
    assert first.job.id == again.job.id
    made = first.wait()
    assert {made.id, dataset.id} <= {one.id for one in client.datasets.list()}
    client.datasets.delete(made)
    client.jobs.delete(first.job)
    assert made.id not in {one.id for one in client.datasets.list()}
    assert [event.action for event in client.audit_events(resource=made)] == ["delete", "read"]


def test_results_are_found_by_name_label_dataset_and_time(client, dataset):
    before = datetime.now()
    tagged = client.datasets.upload(COHORT.head(60), labels={"ward": "icu & hdu"}).wait()
    model = client.models.create(tagged, "died", "ridge", **QUESTION, name="first", labels=["draft"]).wait()
    assert (tagged.labels, model.name, model.labels) == ({"ward": "icu & hdu"}, "first", ["draft"])
    assert [one.id for one in client.datasets.list(labels={"ward": "icu & hdu"})] == [tagged.id]
    assert [one.id for one in client.models.list(dataset=tagged, created_after=before)] == [model.id]
    assert [job.id for job in client.jobs.list(kind="model", name="first", labels=["draft"])] == [
        model.job_id
    ]
    assert list(client.models.list(dataset=dataset, name="first")) == []
    assert [one.id for one in client.models.list(job_id=model.job_id)] == [model.id]
    assert list(client.models.list(job_id=tagged.job_id)) == []


def test_a_remedy_gives_the_keywords_to_send_next(client, tmp_path):
    (file := tmp_path / "labs.csv").write_text("crp,age\n<0.5,60\n3.1,71\n12.5,55\n4.2,48\n")
    with pytest.raises(ProblemError) as refusal:
        client.datasets.upload(file).wait()
    mended = client.datasets.upload(file, **refusal.value.remedies[0].applied_to({})).wait()
    assert client.datasets.rows(mended)["crp"].tolist()[1:] == [3.1, 12.5, 4.2]


def test_a_table_one_is_a_frame_by_group(client, dataset):
    table = client.datasets.summary(dataset, by="died", columns=["age"]).by_group()
    assert table["mean"].tolist() == pytest.approx([COHORT.age.mean(), *COHORT.groupby("died").age.mean()])


def test_a_sample_size_is_planned_without_data(client):
    assert client.sample_size(25, r_squared=0.2, mean=1.9, standard_deviation=0.6).needed == 918


def test_a_consensus_is_the_mean_of_the_members(client, found):
    consensus = client.rashomon_sets.consensus(found, bootstraps=0).wait()
    risks = [client.models.predict(one.model_id, COHORT.head(), force=True)["value"] for one in found.members]
    assert client.models.predict(consensus, COHORT.head(), force=True)["value"].tolist() == pytest.approx(
        np.mean(risks, 0)
    )
