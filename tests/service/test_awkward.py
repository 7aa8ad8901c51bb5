"""The awkward files beside the open data, through the service. Every remedy that any step offers is followed.

The expected ratios were worked out in R.
"""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest

from plurisk.core.values import Remedy
from tests.support.cohorts import data_file


def binary(column="died", **fields):
    return {"outcome": {"type": "binary", "column": column}, "model": {"family": "logistic"}} | fields


def survival(time, event="died", horizon=365, **fields):
    outcome = {"type": "time_to_event", "time": time, "event": event, "horizon": horizon}
    return {"outcome": outcome, "model": {"family": "cox"}} | fields


@dataclass
class Case:
    """`says` are words in what the service says. Each end of a chain of remedies must have `rows`.

    `cells` begin some columns, and `ratios` are the model's, where the first remedy is followed each time.
    `cells` also holds wherever else the column keeps its type.
    """

    rows: int
    says: tuple[str, ...] = ()
    cells: dict = field(default_factory=dict)
    question: dict = field(default_factory=binary)
    ratios: dict = field(default_factory=dict)
    features: list | None = None
    refused: bool = False


USUAL = ["age", "sex", "creatinine"]
CASES = {
    "two_members.xpt": Case(120, ("'VISITS'",), question=binary("DIED"), ratios={"AGE": 1.1243}),
    "cnsr.csv": Case(
        150,
        ("censored",),
        question=survival("AVAL", "CNSR"),
        ratios={"AGE": 1.046, "male": 1.1982, "CREAT": 3.5584},
    ),
    "copies_train.csv": Case(160),
    "copies_test.csv": Case(100),
    "start_stop.csv": Case(
        230,
        ("intervals",),
        question=survival("stop", "event", patient_id="id"),
        ratios={"creatinine": 3.8019, "age": 1.0005},
    ),
    "checkbox_list.csv": Case(150, ("lists", "categorical", "decimal"), {"comorbidities_4": [1, 0]}),
    "one_other_unit.csv": Case(150, ("row 42", "mg/dL", "µmol/L"), {"creatinine": [0.75, 1.79]}),
    "censored_without_time.csv": Case(150, ("last contact",), question=survival("days_to_death")),
    "minus_nine.csv": Case(
        150,
        ("-9 in 12 rows",),
        question=binary(missing="drop_rows"),
        ratios={"creatinine": 7.4612},
    ),
    "micro_label.xpt": Case(120, question=binary("DIED"), ratios={"CREAT": 1.0101}),
    "zip_times.xlsx": Case(
        100, cells={"stay": [6.5, 26.5, 50.5], "zip": ["00101"], "admitted_at": ["15:58"]}
    ),
    "clock_format.xlsx": Case(100, cells={"stay": [26.5, 50.5]}, question=survival("stay", horizon=60)),
    "timedelta.parquet": Case(
        150,
        cells={"follow_up": [556, 273]},
        question=survival("follow_up"),
        ratios={"age": 1.0669, "male": 1.1178, "creatinine": 7.1332},
    ),
    "level_order.sav": Case(200, ratios={"mild": 2.3903, "moderate": 4.1297, "severe": 5.8897}),
    "year_typo.sav": Case(120, ("'admitted'", "row 41", "20019"), {"admitted": ["2012-03-22"]}),
    "portable.por": Case(120, question=binary("DIED"), ratios={"AGE": 1.0547, "CREAT": 3.7544}),
    "blood_pressure.csv": Case(
        150, ("pairs",), {"bp_1": [141], "bp_2": [83]}, ratios={"bp_1": 1.0413, "bp_2": 0.9939}
    ),
    "comment_headers.tsv": Case(120, ("Row 5",), question=binary("DIED"), ratios={"CREATININE": 4.9889}),
    "partial_dates.csv": Case(150, ("15 are partial dates",), {"diagnosed": ["2014-05-06"]}, features=USUAL),
    "age_90_plus.csv": Case(150, ("top-coded",), {"age": [66, 60]}, features=USUAL),
    "two_dates.csv": Case(
        150, question=survival("last_contact"), ratios={"age": 1.0643, "male": 1.477, "creatinine": 3.3234}
    ),
    "mixed_decimal.csv": Case(150, ("decimal commas",), {"marker": [1.25, 31.759]}),
    "stray_byte.csv": Case(150, ("row 42", "Windows-1252"), {"severity": ["modérée", "légère"]}),
    "last_row_total.csv": Case(120, cells={"resection": ["subtotal"]}),
    "stata_months.dta": Case(
        120,
        cells={"visit_dmy": ["2014-02-09"], "visit_month": ["2014-02-01"], "visit_quarter": ["2014-01-01"]},
        ratios={"age": 1.1071},
        features=USUAL,
    ),
    "formulas.xlsx": Case(120, ("'bmi'", "120 formulas", "Excel"), {"bmi": [None]}),
    "phone.csv": Case(
        150, ("'phone'", "'postcode'"), ratios={"age": 1.0796, "creatinine": 3.6267}, features=USUAL
    ),
}
# These remedies offer something else than the cohort as it should be modelled.
ASIDES = ({"sheet": "VISITS"}, {"categorical": ["postcode"]})


def awkward(name) -> Path:
    return data_file(f"../awkward/{name}")


def ends(api, send, sent, said, followed=()):
    """Each result that a chain of remedies leads to, with the chain. The first remedies' comes first."""
    response = send(sent)
    job = api.wait(response.json()) if response.status_code == 202 else {"error": response.json()}
    result = None if job["error"] else api.fetch(job["result_url"])
    advice = result["warnings"] if result else [job["error"]]
    said += [one.get("message") or one["detail"] for one in advice]
    remedies = [Remedy(**remedy) for one in advice for remedy in one["remedies"]]
    assert result or not followed, f"{followed} leads to {said[-1]}"
    assert not any(remedy.options in followed for remedy in remedies)
    found = [
        end
        for remedy in remedies
        for end in ends(api, send, remedy.applied_to(sent), said, (*followed, remedy.options))
    ]
    found += [(result, followed)] if result else []
    return sorted(found, key=lambda end: any(options in ASIDES for options in end[1]))


def frame_of(api, dataset):
    return pd.DataFrame(api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"], dtype=object)


@pytest.mark.parametrize("name", CASES)
def test_every_remedy_leads_to_the_right_result(api, name):
    case, path, said = CASES[name], awkward(name), []
    datasets = ends(api, lambda options: api.send_file(path, **options), {}, said)
    for position, (dataset, followed) in enumerate(datasets):
        assert dataset["row_count"] == (60 if {"sheet": "VISITS"} in followed else case.rows)
        frame = frame_of(api, dataset)
        for column, cells in case.cells.items():
            if not position or (followed and column in frame):
                assert list(frame[column][: len(cells)]) == cells

    question = case.question | {"dataset_id": datasets[0][0]["id"], "folds": 2}
    models = ends(api, lambda body: api.post("/v1/models", json=body), question, said)
    assert [word for word in case.says if word not in " ".join(said)] == []
    assert bool(models) != case.refused
    for model, _ in models[:1]:
        ratios = {one["level"] or one["feature"]: one["ratio"]["value"] for one in model["coefficients"]}
        assert {term: ratios[term] for term in case.ratios} == pytest.approx(case.ratios, abs=1e-4)
        assert model["features"] == (case.features or model["features"])


def test_no_awkward_file_is_forgotten():
    assert {path.name for path in awkward("README.md").parent.iterdir()} == {*CASES, "README.md"}


def test_the_odd_cells_and_only_they_are_mended(api):
    creatinine = frame_of(api, api.upload(awkward("one_other_unit.csv"), numeric="creatinine"))["creatinine"]
    assert list(creatinine.index[creatinine.isna()] + 2) == [42]
    ages = frame_of(api, api.upload(awkward("age_90_plus.csv"), detection_limits="limit"))["age"]
    written = pd.read_csv(awkward("age_90_plus.csv"))["age"]
    assert list(ages) == list(written.replace({"90+": "90", "> 89": "89"}).astype(int))
    boxes = frame_of(api, api.upload(awkward("checkbox_list.csv"), split="comorbidities"))
    assert list(boxes.filter(like="comorbidities").sum()) == [63, 54, 60, 49]


def test_copies_of_training_rows_are_left_out(api):
    training, second = (api.upload(awkward(f"copies_{part}.csv")) for part in ("train", "test"))
    model = api.run("/v1/models", binary(dataset_id=training["id"]))
    judged = api.run("/v1/evaluations", {"model_ids": [model["id"]], "dataset_id": second["id"]})
    assert (judged["exclusions"]["training_rows"], judged["models"][0]["rows"]) == (80, 20)


def test_a_string_is_read_by_its_own_columns_mark(api):
    model = api.run("/v1/models", binary(dataset_id=api.upload(awkward("mixed_decimal.csv"))["id"]))
    row = {"age": 63, "sex": "male", "creatinine": "1.09", "marker": "1,250"}
    (prediction,) = api.answer(f"/v1/models/{model['id']}/predictions", {"rows": [row]})["predictions"]
    assert prediction["value"] == pytest.approx(0.3040, abs=1e-4)
