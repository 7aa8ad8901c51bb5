"""Files from the field, through the service. A refusal's first remedy is followed."""

import pandas as pd
import pytest

from plurisk.core.values import Remedy
from tests.core.tables.test_sheets import workbook
from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.stepper import open_stepper

LABS = {"patient_id": "id", "time": "hour", "variable": "test", "value": "value"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("field")) as stepper:
        yield stepper


def field(name):
    return data_file(f"../field/{name}")


def settled(service, send, sent):
    """The result, and the refusal that came before it, if any."""
    job = service.finish(expect(send(sent), 202))
    if not (error := job["error"]):
        return service.fetch(job["result_url"]), None
    return service.result(expect(send(Remedy(**error["remedies"][0]).applied_to(sent)), 202)), error["detail"]


def aggregated(service, file, request):
    path = f"/v1/datasets/{service.upload(file)['id']}/aggregations"
    return settled(service, lambda body: service.post(path, json=body), request)


def frame_of(service, dataset):
    return pd.DataFrame(service.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"])


@pytest.mark.parametrize(
    ("name", "column"),
    [("month_only", "month"), ("japanese_dates", "admitted"), ("german_months", "Aufnahme")],
)
def test_dates_give_24_months(service, name, column):
    dataset = service.upload(field(f"{name}.csv"))
    score = {
        "dataset_id": dataset["id"],
        "outcome": {"type": "binary", "column": "died"},
        "model": {"family": "score", "column": "risk", "scale": "probability"},
    }
    model = service.result(service.start("/v1/models", score))
    request = {"model_ids": [model["id"]], "over_time": {"column": column, "period": "month"}}
    (judged,) = service.result(service.start("/v1/evaluations", request))["models"]
    months = [one["period"] for one in judged["periods"]]
    assert months == list(pd.period_range("2021-01", "2022-12", freq="M").astype(str))


def test_german_and_japanese_dates_are_the_same_days(service):
    german, japanese = (
        frame_of(service, service.upload(field(f"{name}.csv")))
        for name in ("german_months", "japanese_dates")
    )
    expected = pd.to_datetime(pd.read_csv(field("japanese_dates.csv"))["admitted"], format="%Y年%m月%d日")
    assert list(german["Aufnahme"]) == list(japanese["admitted"]) == list(expected.astype(str))


def test_a_short_follow_up_is_not_counted_from_a_month_unasked(service):
    admitted = pd.Series(pd.date_range("2021-01-03", periods=80, freq="5D"))
    seen = admitted + pd.to_timedelta([5 + n * 7 % 50 for n in range(80)], "D")
    frame = pd.DataFrame({"month": admitted.dt.strftime("%Y-%m"), "seen": seen, "died": [0, 1] * 40})
    request = {
        "dataset_id": service.upload(frame.assign(age=[40 + n * 11 % 37 for n in range(80)]))["id"],
        "outcome": {
            "type": "time_to_event",
            "start": "month",
            "time": "seen",
            "event": "died",
            "horizon": 30,
        },
        "model": {"family": "cox"},
    }
    refusal = expect(service.post("/v1/models", json=request), 422)
    assert "'month' holds only first days" in refusal["detail"]
    service.start("/v1/models", Remedy(**refusal["remedies"][0]).applied_to(request))


def test_none_is_0_for_new_patients_as_it_was_in_training(service):
    frame = pd.DataFrame({"cigs": [n % 20 or "none" for n in range(120)], "died": [0, 0, 1] * 40})
    dataset, _ = settled(service, lambda options: service.send_file(frame, **options), {})
    request = {"dataset_id": dataset["id"], "outcome": {"type": "binary", "column": "died"}}
    model = service.result(service.start("/v1/models", request | {"model": {"family": "logistic"}}))
    body = {"rows": [{"cigs": "none"}, {"cigs": 0}], "force": True}
    word, zero = expect(service.post(f"/v1/models/{model['id']}/predictions", json=body), 200)["predictions"]
    assert word["value"] == zero["value"] is not None


def test_no_date_of_death_is_missing(service):
    column = service.upload(field("no_death_date.csv"))["columns"][1]
    assert (column["type"], column["missing"]) == ("date", 678)


def test_a_sas_file_from_a_mac(service):
    assert service.upload(field("mac_roman.sas7bdat"))["row_count"] == 40


@pytest.mark.parametrize(
    ("name", "refused", "expected"),
    [
        ("labs_unit_column", True, {"creatinine_max": 1.45, "creatinine_mean": 1.19}),
        ("labs_unit_cells", False, {"sodium_min": 139, "sodium_mean": 140.33, "glucose_last": 119}),
        ("labs_dipstick", False, {"urine_protein_last": "30", "sodium_mean": 140.33}),
    ],
)
def test_long_laboratory_tables(service, name, refused, expected):
    request = LABS | {"statistics": ["min", "max", "mean", "last"]}
    dataset, detail = aggregated(service, field(f"{name}.csv"), request)
    assert ("mg/dL" in detail and "umol/L" in detail) if refused else detail is None
    first = frame_of(service, dataset).iloc[0]
    assert {column: first[column] for column in expected} == pytest.approx(expected, abs=0.005)


def test_codes_for_missing_are_not_averaged(service):
    request = {"patient_id": "record_id", "time": "time", "variable": "parameter", "value": "value"}
    dataset, detail = aggregated(service, data_file("icu_long_sample.csv"), request)
    long = pd.read_csv(data_file("icu_long_sample.csv")).query("value != -1")
    expected = long.pivot_table("value", "record_id", "parameter")
    ours = frame_of(service, dataset).set_index("record_id")
    assert detail is None
    for name in ("Height", "Weight"):
        assert list(ours[f"{name.lower()}_mean"]) == pytest.approx(list(expected[name]), nan_ok=True)


def test_the_largest_sheet_is_not_read_unasked(service):
    rows = [["age", "died"], *([50 + n % 30, n % 2] for n in range(60))]
    content = workbook({"About": [["Sepsis study"]], "raw (do not use)": rows, "Sheet2": rows[:41]})
    dataset, detail = settled(service, lambda options: service.send_file(content, **options), {})
    assert "'Sheet2' and 'raw (do not use)'" in detail
    assert dataset["row_count"] == 40
