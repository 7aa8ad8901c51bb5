"""Each bad row gets the same answer from every way out of the service."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk import Client
from tests.support.api import expect
from tests.support.databases import RUN, TRANSLATED, open_warehouse

RNG = np.random.default_rng(0)
COHORT = pd.DataFrame(
    {
        "age": RNG.integers(20, 90, 600),
        "temp": RNG.normal(37, 0.8, 600).round(1),
        "gcs": RNG.integers(3, 16, 600),
        "unit": RNG.choice(["cardiac_surgery", "médecine", "trauma"], 600),
        "sex": RNG.integers(1, 3, 600),
    }
)
SCORE = (
    (COHORT.age - 55) / 25
    + (COHORT.temp - 37) / 2
    - (COHORT.gcs - 9) / 3
    - (COHORT.unit == "cardiac_surgery")
)
COHORT["died"] = 1 * (RNG.random(600) < expit(SCORE - 0.5))
USUAL = {"age": 60, "temp": 37.2, "gcs": 9, "unit": "cardiac_surgery", "sex": 1}
# Each change to the usual row, with the code and the columns of its withholding.
CASES = [
    ({}, None, None),
    ({"unit": "Cardiac Surgery"}, None, None),
    ({"unit": "MEDECINE"}, None, None),
    ({"age": 95}, None, None),
    ({"gcs": None}, None, None),
    ({"temp": 98.6}, "far_out_of_range", ["temp"]),
    ({"gcs": 99}, "far_out_of_range", ["gcs"]),
    ({"age": "> 89"}, "unreadable", ["age"]),
    ({"unit": "neonatal"}, "new_level", ["unit"]),
    ({"sex": 1.5}, "new_level", ["sex"]),
    (dict.fromkeys(USUAL), "nothing_known", None),
]
ROWS = [USUAL | change for change, *_ in CASES]
# The file keeps what was typed, and an id keeps the row of nulls.
FILE = pd.DataFrame(ROWS, dtype=object).assign(mrn=[f"p{k}" for k in range(len(ROWS))])
READING = {"categorical": ["age", "unit"]}


@pytest.fixture(scope="module", params=["models", "studies"])
def target(request, api):
    own = {
        "models": {"model": {"family": "logistic"}},
        "studies": {"members": 2, "bootstraps": 4, "folds": 2},
    }
    question = {"dataset_id": api.upload(COHORT)["id"], "outcome": {"type": "binary", "column": "died"}}
    made = api.run(f"/v1/{request.param}", question | own[request.param])["id"]
    expect(api.put(f"/v1/aliases/ward-{request.param}", json={"target_id": made}), 200)
    return request.param, made


def values(rows):
    return np.array([row["value"] for row in rows], dtype=float)


def rounded(answer):
    return json.loads(json.dumps(answer), parse_float=lambda text: round(float(text), 11))


def same(found, expected, within=1e-9):
    np.testing.assert_allclose(np.array(found, dtype=float), expected, atol=within)


def test_every_way_out_gives_the_same_answer(api, target, plurisk, tmp_path, request):
    kind, made = target
    path = f"/v1/{kind}/{made}"
    answers = api.answer(f"{path}/predictions", {"rows": ROWS})["predictions"]
    served, reasons = values(answers), [row["withheld"] for row in answers]
    messages = [why["message"] if why else "" for why in reasons]
    for (_, code, columns), value, why in zip(CASES, served, reasons, strict=True):
        assert (np.isnan(value), why and why["code"]) == (code is not None, code)
        assert columns is None or why["columns"] == columns
    assert served[1] == served[0] < served[2]
    assert [one["code"] for one in answers[3]["warnings"]][-1:] == ["out_of_range"]
    (unknown,) = answers[4]["if_known"]
    assert (unknown["feature"], unknown["low"] < served[4] < unknown["high"]) == ("gcs", True)

    batch = api.run(f"{path}/batch-predictions", {"dataset_id": api.upload(FILE, **READING)["id"]})
    assert batch["withheld_count"] == 6
    alone = [api.answer(f"{path}/predictions", {"rows": [row]})["predictions"][0] for row in ROWS]
    aliased = api.answer(f"/v1/aliases/ward-{kind}/predictions", {"rows": ROWS})["predictions"]
    nightly = api.run(f"/v1/aliases/ward-{kind}/batch-predictions", {"dataset_id": batch["dataset_id"]})
    with Client(progress=False) as client:
        frames = getattr(client, kind).predict(made, ROWS), client.batch_predictions.rows(batch["id"])
    for rows in (
        alone,
        aliased,
        batch["items"],
        nightly["items"],
        *(frame.to_dict("records") for frame in frames),
    ):
        same(values(rows), served)
        assert [row["withheld"] for row in rows] == reasons
        assert [row["warnings"] for row in rows] == [row["warnings"] for row in answers]
        assert rows[4]["if_known"] == [pytest.approx(unknown, abs=1e-9)]

    FILE.to_csv(tmp_path / "ward.csv", index=False)
    said = plurisk("predict", made, "ward.csv", "--categorical=age,unit")
    assert "No prediction is given for 6 rows" in said
    download = api.get(f"/v1/batch-predictions/{batch['id']}", params={"format": "csv"}).content
    for table in map(pd.read_csv, (io.BytesIO(download), tmp_path / "ward-predictions.csv")):
        same(table["value"], served)
        assert [text.lstrip("'") for text in table["withheld"].fillna("")] == [
            one.lstrip("'") for one in messages
        ]
        assert table["if_known"][4] == "gcs: {low:.4g} to {high:.4g}".format(**unknown)

    fhir = api.post(f"{path}/predictions", json={"rows": ROWS}, headers={"Accept": "application/fhir+json"})
    for row, entry, value, why in zip(ROWS, fhir.json()["entry"], served, reasons, strict=True):
        assessment, explained = entry["resource"], api.answer(f"{path}/explanations", {"rows": [row]})
        cells = (f"{name}={'' if cell is None else cell}" for name, cell in row.items())
        typed = " ".join(plurisk("predict", made, *cells).split())
        assert explained["withheld"] == why
        if why:
            assert api.answer(f"/v1/aliases/ward-{kind}/explanations", {"rows": [row]})["withheld"] == why
            assert (assessment["status"], "prediction" in assessment) == ("cancelled", False)
            assert "probability" not in str(assessment)
            assert (explained["contributions"], explained["figures"]) == (None, [])
            assert why["message"] in typed
            assert "%" not in typed
        else:
            same(assessment["prediction"][0]["probabilityDecimal"] / 100, value)
            own = explained["contributions"]
            same(
                [
                    own["value"],
                    own["baseline"] + sum(t["contribution"]["value"] for t in own["contributions"]),
                ],
                value,
            )
            assert f"is {value:.1%}" in typed

    if kind == "models":
        texts = [{name: None if cell is None else str(cell) for name, cell in row.items()} for row in ROWS]
        numbers = {"age": "TEXT", "temp": "REAL", "gcs": "INTEGER", "unit": "TEXT", "sex": "NUMERIC(10, 2)"}
        typed = [row | {"age": text["age"]} for row, text in zip(ROWS, texts, strict=True)]
        for dialect in RUN + TRANSLATED:
            sql = api.get(f"{path}/equation", params={"format": "sql", "dialect": dialect}).text
            with open_warehouse(dialect, request) as warehouse:
                for rows, types in [(texts, dict.fromkeys(USUAL, "TEXT")), (typed, numbers)]:
                    warehouse.fill(rows, types)
                    # Only the service averages over a gap. A 4-byte float has seven digits.
                    same(warehouse.risks(sql), np.where(np.arange(len(ROWS)) == 4, np.nan, served), 1e-6)


def test_force_answers_every_row_with_the_reasons_as_warnings_and_changes_nothing_else(api, target, plurisk):
    path = "/v1/{}/{}".format(*target)
    plain, forced = (
        api.answer(f"{path}/predictions", {"rows": ROWS, "force": force})["predictions"]
        for force in (False, True)
    )
    for before, after in zip(plain[:5], forced[:5], strict=True):
        assert rounded(after) == rounded(before)
    for before, after in zip(plain[5:], forced[5:], strict=True):
        assert (after["withheld"], 0 <= after["value"] <= 1) == (None, True)
        assert before["withheld"] | {"remedies": []} in after["warnings"]
    # With nothing known, the answer is about the average risk.
    assert forced[-1]["value"] == pytest.approx(COHORT.died.mean(), abs=0.03)
    asked = {"dataset_id": api.upload(FILE, **READING)["id"], "force": True}
    same(values(api.run(f"{path}/batch-predictions", asked)["items"]), values(forced))
    cells = (f"{name}={cell}" for name, cell in ROWS[8].items())
    assert f"is {forced[8]['value']:.1%}" in plurisk("predict", target[1], *cells, "--force")


def test_a_decision_is_not_settled_while_a_missing_value_could_cross_the_threshold(
    api, target, plurisk, tmp_path
):
    kind, made = target
    COHORT.assign(temp=1.8 * COHORT.temp + 32).to_csv(tmp_path / "fahrenheit.csv", index=False)
    assert "A whole column is off" in plurisk("predict", made, "fahrenheit.csv")
    if kind == "studies":
        (row,) = api.answer(f"/v1/studies/{made}/predictions", {"rows": [ROWS[4]]})["predictions"]
        threshold = round((row["high"] + row["if_known"][0]["high"]) / 2, 2)
        asked = {"rows": [ROWS[4], ROWS[0]], "threshold": threshold}
        answers = api.answer(f"/v1/studies/{made}/predictions", asked)["predictions"]
        assert [one["crosses_threshold"] for one in answers] == [True, False]
        cells = (f"{name}={cell or ''}" for name, cell in ROWS[4].items())
        typed = " ".join(plurisk("predict", made, *cells, f"--threshold={threshold}").split())
        assert "which crosses the threshold" in typed
        assert "all are below" not in typed
