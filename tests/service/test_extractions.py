"""From raw tables to a served risk, through the routes."""

import base64
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from plurisk.core.records import parts
from tests.support.api import expect
from tests.support.records import HOUR, RECIPE, as_records, assert_same, hospital, plain_extraction
from tests.support.stepper import open_stepper

FRAMES = hospital()
DIED = {"type": "binary", "column": "died"}
LOGISTIC = {"outcome": DIED, "model": {"family": "ridge"}}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("extractions"), max_events=30_000) as stepper:
        yield stepper


def run(api, path, body):
    return api.result(api.start(path, body))


def uploaded(api, frames):
    return {name: api.upload(frame)["id"] if len(frame) else [] for name, frame in frames.items()}


def of_patients(ids):
    return {name: frame[frame["subject_id"].isin(ids)] for name, frame in FRAMES.items()}


def rows_of(api, dataset):
    return api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"]


def predicted(api, model, **body):
    return expect(api.post(f"/v1/models/{model['id']}/predictions", json=body), 200)["predictions"]


@pytest.fixture(scope="module")
def tables(api):
    return uploaded(api, FRAMES)


@pytest.fixture(scope="module")
def dataset(api, tables):
    return run(api, "/v1/extractions", {"tables": tables, "recipe": RECIPE})


@pytest.fixture(scope="module")
def model(api, dataset):
    return run(api, "/v1/models", {"dataset_id": dataset["id"]} | LOGISTIC)


def test_files_in_any_order_are_split_by_patient(api, tables, dataset, monkeypatch):
    monkeypatch.setattr(parts, "_MOST_CELLS", 2_000)
    frames = {name: frame.sample(frac=1, random_state=0) for name, frame in of_patients(range(250)).items()}
    labs = [api.upload(frames["labs"][k::2])["id"] for k in range(2)]
    job = api.start(
        "/v1/extractions", {"tables": uploaded(api, frames) | {"labs": labs}, "like": dataset["id"]}
    )
    assert [one.action for one in api.steps(job)].count("extraction.part") > 1
    ours = pd.DataFrame(rows_of(api, api.result(job)))
    frames["labs"] = pd.concat([frames["labs"][::2], frames["labs"][1::2]])
    features = [
        RECIPE["features"][0] | {"variables": ["Creatinine", "sodium", "troponin"]},
        RECIPE["features"][1],
    ]
    assert_same(
        ours.assign(moment=pd.to_datetime(ours["moment"], format="ISO8601")),
        plain_extraction(frames, RECIPE | {"features": features}),
    )
    assert dataset["recipe"]["readings"]["labs.result"]["Creatinine"]["unit"] == "mg/dL"


def test_a_model_knows_its_patient_its_moment_and_its_recipe(api, dataset, model):
    assert (model["patient_id"], model["applies"]) == ("subject_id", "24 hours after “admitted”")
    assert model["patients"] < model["rows_used"]
    assert not {"subject_id", "moment", "died_time", "died_event"} & set(model["features"])
    page = api.get(f"/v1/models/{model['id']}/report").text
    assert all(
        text in page
        for text in ("The flow of patients", "in the 24 hours up to the moment", "A prediction applies")
    )
    leaking = {"dataset_id": dataset["id"], "features": ["age", "died_time"]} | LOGISTIC
    assert "isn't known until later" in expect(api.post("/v1/models", json=leaking), 422)["detail"]


def test_repeated_moments_are_landmarks_and_a_kept_column_can_weigh_them(api, tables):
    stays = FRAMES["stays"]
    weighed = api.upload(stays.assign(sampling_weight=np.where(stays["died_at"].isna(), 4.5, 1)))["id"]
    index = RECIPE["index"] | {"every": "48h", "keep": ["age", "sampling_weight"]}
    made = run(
        api, "/v1/extractions", {"tables": tables | {"stays": weighed}, "recipe": RECIPE | {"index": index}}
    )
    timed = {
        "type": "time_to_event",
        "time": "died_time",
        "event": "died_event",
        "horizon": 7,
        "horizons": [3],
    }
    request = {"dataset_id": made["id"], "outcome": timed, "model": {"family": "cox"}}
    twice = api.refusal("/v1/models", request | {"outcome": timed | {"landmark": "age"}})
    assert twice["remedies"][0]["options"] == {"outcome": {"landmark": None}}
    fitted = run(api, "/v1/models", request | api.refusal("/v1/models", request)["remedies"][0]["options"])
    assert fitted["weights"] == "sampling_weight"

    (judged,) = run(api, "/v1/evaluations", {"model_ids": [fitted["id"]]})["models"]
    first = judged["visits"]["by_time"][0]
    assert (first["column"], first["level"]) == ("days since the first moment", "<2")
    assert (
        first["rows"]
        == judged["visits"]["by_patient"]["rows"]
        == judged["ward"]["stays"]
        == fitted["patients"]
    )
    # New patients need no weight.
    (answer, *_) = predicted(api, fitted, records=as_records(of_patients([2])), force=True)
    assert [one["horizon"] for one in answer["risks"]] == [3, 7]


def test_what_was_not_measured_is_no_zero(api, tables):
    features = [RECIPE["features"][0] | {"statistics": ["last", "any"]}]
    made = run(api, "/v1/extractions", {"tables": tables, "recipe": RECIPE | {"features": features}})
    fitted = run(api, "/v1/models", {"dataset_id": made["id"]} | LOGISTIC)
    assert "troponin_last" in fitted["features"]
    assert "inapplicable" not in [one["code"] for one in fitted["warnings"]]


def test_short_follow_up_biases_no_risk(api):
    """Three in ten die within 30 days. The records end a month after the last admission, or with it."""
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    stays = pd.DataFrame(
        {
            "id": range(3000),
            "x": rng.normal(size=3000),
            "admitted": start + rng.integers(90 * 24, size=3000) * HOUR,
        }
    )
    death = (stays["admitted"] + rng.integers(1, 72, 3000) * HOUR).where(rng.random(3000) < 0.3)
    stays = stays.assign(
        died_at=death.where(death < start + 90 * 24 * HOUR),
        left=stays["admitted"] + rng.integers(72, 1500, 3000) * HOUR,
    )
    recipe = {
        "patient_id": "id",
        "index": {"table": "stays", "time": "admitted", "keep": ["x"]},
        "outcome": RECIPE["outcome"],
    }
    tables = uploaded(api, {"stays": stays})
    made = run(api, "/v1/extractions", {"tables": tables, "recipe": recipe})
    fitted = run(api, "/v1/models", {"dataset_id": made["id"]} | LOGISTIC)
    assert fitted["events"] / fitted["rows_used"] == pytest.approx(0.3, abs=0.025)

    made = run(
        api,
        "/v1/extractions",
        {"tables": tables, "recipe": recipe | {"outcome": RECIPE["outcome"] | {"until": "left"}}},
    )
    request = {"dataset_id": made["id"], "outcome": DIED, "model": {"family": "cox"}}
    first, *_ = expect(api.post("/v1/models", json=request | LOGISTIC), 422)["remedies"]
    outcome = {key: value for key, value in first["options"]["outcome"].items() if value is not None}
    assert predicted(
        api, run(api, "/v1/models", request | {"outcome": outcome}), rows=[{"x": 0}], force=True
    )[0]["value"] == pytest.approx(0.3, abs=0.025)


def test_records_give_the_risk_of_the_extracted_row(api, dataset, model):
    rows = [row for row in rows_of(api, dataset) if row["subject_id"] < 40]
    answers = predicted(api, model, records=as_records(of_patients(range(40))))
    assert [one["value"] for one in answers[: len(rows)]] == pytest.approx(
        [one["value"] for one in predicted(api, model, rows=rows)], abs=1e-9
    )
    assert [one["patient_id"] for one in answers[: len(rows)]] == [str(row["subject_id"]) for row in rows]
    others = answers[len(rows) :]
    assert {one["withheld"]["code"] for one in others} == {"no_moment"}
    assert {int(one["patient_id"]) for one in others} == set(range(1, 40)) - {
        row["subject_id"] for row in rows
    }
    assert any("is at least 18" in one["withheld"]["message"] for one in others)


STAY = {"admitted": "2025-03-01T08:00", "age": 71, "sex": "F"}
LAB = {"taken": "2025-03-01T09:00", "test": "creatinine", "result": 1.5, "unit": "mg/dL"}


def one_patient(*labs):
    return {"stays": [STAY], "labs": list(labs), "dx": []}


def test_one_patient_at_the_bedside(api, model):
    def answer(*labs, **more):
        (one,) = predicted(api, model, records=one_patient(*labs), **more)
        return one["value"], {notice["code"] for notice in one["warnings"]}

    usual, later = answer(LAB)[0], LAB | {"taken": "2025-03-01T20:00", "result": 2.2}
    assert answer(LAB | {"result": "132.6 umol/L", "unit": None})[0] == pytest.approx(usual)
    assert answer(LAB, later)[0] > usual
    value, codes = answer(LAB, later, as_of="2025-03-01T19:59")
    assert (value, "other_moment" in codes) == (usual, True)
    value, codes = answer(LAB, later | {"result": "clotted"})
    assert (value, "unusable_results" in codes) == (usual, True)
    assert "no_events" in answer(LAB | {"test": "krea"})[1]
    path, body = f"/v1/models/{model['id']}", {"records": one_patient(LAB)}
    assert expect(api.post(f"{path}/explanations", json=body), 200)["contributions"]
    bundle = api.post(f"{path}/predictions", json=body, headers={"Accept": "application/fhir+json"}).json()
    assert bundle["entry"][0]["resource"]["prediction"][0]["probabilityDecimal"] == pytest.approx(100 * usual)
    expect(api.put("/v1/aliases/ward", json={"target_id": model["id"], "log": True}), 200)
    answered = expect(api.post("/v1/aliases/ward/predictions", json=body | {"references": ["stay"]}), 200)
    (logged,) = api.fetch("/v1/aliases/ward/log")["items"]
    assert answered["predictions"][0]["value"] == logged["prediction"]["value"] == usual
    assert ({*logged["row"]}, api.fetch("/v1/aliases/ward/monitor")["answered"]) == ({*model["features"]}, 1)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"records": {"stays": [STAY], "labs": [LAB]}}, "reads the table 'dx'"),
        ({"records": one_patient(LAB | {"unit": "furlongs"})}, "furlongs"),
        ({"records": one_patient(LAB | {"taken": "yesterday"})}, "no ISO 8601 date"),
        ({"records": one_patient({"test": "sodium", "result": 140})}, "no column 'taken'"),
        (
            {"records": one_patient(LAB) | {"stays": [{"admitted": STAY["admitted"], "age": 71}]}},
            "no column 'sex'",
        ),
        ({"records": one_patient(LAB) | {"stays": []}}, "no patient"),
        (
            {"records": one_patient(LAB | {"subject_id": 8}) | {"stays": [STAY | {"subject_id": 7}]}},
            "two kinds",
        ),
        ({"records": one_patient(LAB), "as_of": "24h"}, "are dates"),
        ({"records": one_patient(LAB), "rows": [{}]}, "either rows or records"),
    ],
)
def test_faulty_records_are_refused(api, model, body, said):
    assert said in json.dumps(expect(api.post(f"/v1/models/{model['id']}/predictions", json=body), 422))


def test_a_batch_scores_everyone_in_hospital(api, tables, model):
    now, stays, path = (
        pd.Timestamp("2023-06-01 06:00"),
        FRAMES["stays"],
        f"/v1/models/{model['id']}/batch-predictions",
    )
    there = stays.query("admitted <= @now < discharged and age >= 18")["subject_id"]
    batch = run(api, path, {"tables": tables, "as_of": now.isoformat()})
    assert [(one["patient_id"], one["moment"]) for one in batch["items"]] == [
        (str(one), now.isoformat()) for one in there
    ]
    assert len(there) > 3
    past = as_records({name: frame[frame.iloc[:, 1] <= now] for name, frame in of_patients(there).items()})
    direct = predicted(api, model, records=past, as_of=now.isoformat())
    assert [one["value"] for one in batch["items"]] == pytest.approx(
        [one["value"] for one in direct], abs=1e-9
    )
    assert "patient_id,moment,value" in api.get(f"/v1/batch-predictions/{batch['id']}?format=csv").text

    few = of_patients(there[there % 5 > 0][:3])
    few = uploaded(api, few | {"stays": few["stays"].drop(columns="died_at"), "dx": few["dx"][:0]})
    assert [
        one["value"] is None for one in run(api, path, {"tables": few, "as_of": now.isoformat()})["items"]
    ] == [False] * 3


def test_an_archive_keeps_the_recipe(api, dataset, model):
    data = api.get(f"/v1/models/{model['id']}/archive").content
    plain = api.upload(pd.DataFrame(rows_of(api, dataset)).drop(columns=["died_time", "died_event"]))

    def request(content):
        return {
            "dataset_id": plain["id"],
            "outcome": DIED,
            "as_sent": ["died"],
            "model": {"family": "archive", "content": base64.b64encode(content).decode()},
        }

    brought, records = (
        run(api, "/v1/models", request(data)),
        one_patient(LAB, LAB | {"test": "sodium", "result": 140, "unit": None}),
    )
    assert brought["recipe"] == model["recipe"]
    assert predicted(api, brought, records=records)[0]["value"] == pytest.approx(
        predicted(api, model, records=records)[0]["value"], abs=1e-9
    )

    damaged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(damaged, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"labs.result", b"labs.resuit"))
    assert "recipe" in expect(api.post("/v1/models", json=request(damaged.getvalue())), 422)["detail"]


def test_an_alias_keeps_to_its_recipe(api, tables, model):
    later = run(
        api,
        "/v1/extractions",
        {"tables": tables, "recipe": RECIPE | {"index": RECIPE["index"] | {"offset": "30h"}}},
    )
    other = run(api, "/v1/models", {"dataset_id": later["id"]} | LOGISTIC)
    expect(api.put("/v1/aliases/kept", json={"target_id": model["id"]}), 200)
    assert (
        "differs in 'index'"
        in expect(api.put("/v1/aliases/kept", json={"target_id": other["id"]}), 409)["detail"]
    )


def test_wrong_requests_are_refused_at_once(api, tables, dataset):
    def refusal(status=422, **body):
        return expect(api.post("/v1/extractions", json={"tables": tables} | body), status)["detail"]

    assert "no recipe" in refusal(like=tables["labs"])
    assert "no column 'taken'" in refusal(like=dataset["id"], tables=tables | {"labs": tables["dx"]})
    assert "twice" in refusal(recipe=RECIPE, tables=tables | {"labs": [tables["labs"]] * 2})
    assert "no dataset" in refusal(404, recipe=RECIPE, tables=tables | {"dx": "ds_" + "0" * 34})
    assert "PLURISK_MAX_EVENTS" in refusal(
        recipe=RECIPE, tables=tables | {"more": api.upload(FRAMES["labs"])["id"]}
    )
    assert expect(api.delete(f"/v1/datasets/{tables['labs']}"), 409)
