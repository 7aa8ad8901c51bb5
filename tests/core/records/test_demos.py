"""The open demos of MIMIC-III and of OMOP, cell by cell against plain pandas."""

import zipfile
from pathlib import Path

import pandas as pd

from tests.support.records import (
    RECORDS,
    assert_same,
    extract,
    frame_of,
    needs_records,
    plain_extraction,
    settled_recipe,
)

EVERY = [
    "first",
    "last",
    "min",
    "max",
    "mean",
    "std",
    "count",
    "any",
    "sum",
    "change",
    "slope",
    "hours_since",
]

pytestmark = needs_records


def with_dates(file):
    frame = pd.read_csv(file, dtype={"icd9_code": str}, low_memory=False)
    dated = [name for name in frame if name.endswith(("time", "date")) or name in ("dob", "dod")]
    return frame.assign(
        **{name: pd.to_datetime(frame[name], format="ISO8601").astype("M8[us]") for name in dated}
    )


def test_mimic():
    names = ["admissions", "patients", "labevents", "d_labitems", "diagnoses_icd"]
    files = {name: RECORDS / "mimic" / f"{name}.csv.gz" for name in names}
    labs = {"table": "labevents", "time": "charttime", "variable": "itemid", "value": "valuenum"}
    labs |= {"variables": [50912, 50983, 50813, 51265, 51003], "window": ["-24h", "0h"], "statistics": EVERY}
    codes = {"table": "diagnoses_icd", "time": "dischtime", "variable": "icd9_code", "window": [None, "0h"]}
    codes |= {
        "groups": {"heart_failure": ["428*"], "sepsis": ["038*", "9959*"]},
        "statistics": ["any", "count"],
    }
    dipstick = labs | {"value": "value", "variables": [51492], "statistics": ["first", "last", "count"]}
    index = {
        "table": "admissions",
        "time": "admittime",
        "offset": "24h",
        "every": "4d",
        "end": "dischtime",
        "keep": ["gender"],
    }
    outcome = {"table": "patients", "time": "dod", "within": "30d", "name": "died"}
    titled = {"names": {"table": "d_labitems", "code": "itemid", "name": "label"}}
    recipe = {
        "patient_id": "subject_id",
        "index": index | {"join": [{"table": "patients"}]},
        "features": [
            labs | titled,
            dipstick | titled,
            codes | {"join": [{"table": "admissions", "on": "hadm_id"}]},
        ],
        "derived": {"age": "min(years(admittime - dob), 90)"},
        "outcome": outcome,
    }
    ours = frame_of(extract(files, recipe))

    frames = {name: with_dates(file) for name, file in files.items()}
    stays = frames["admissions"].merge(frames["patients"][["subject_id", "gender", "dob"]])
    frames["admissions"] = stays.assign(
        age=((stays["admittime"] - stays["dob"]) / pd.Timedelta(hours=8766)).clip(upper=90)
    )
    frames["diagnoses_icd"] = frames["diagnoses_icd"].merge(stays[["hadm_id", "dischtime"]])
    titles = ["creatinine", "sodium", "lactate", "platelet_count", "troponin_t"]
    plain = [
        labs | {"names": dict(zip(map(str, labs["variables"]), titles, strict=True))},
        dipstick | {"names": {"51492": "protein"}},
        codes,
    ]
    assert_same(
        ours,
        plain_extraction(frames, recipe | {"index": index | {"keep": ["gender", "age"]}, "features": plain}),
    )
    assert len(ours) > 300
    assert {"NEG", "TR", "30"} <= set(ours["protein_last"])
    assert 0 < ours["heart_failure_any"].mean() < 0.5


def test_omop_needs_no_mapping(tmp_path):
    names = [
        "person",
        "visit_occurrence",
        "measurement",
        "condition_occurrence",
        "drug_exposure",
        "death",
        "observation_period",
        "concept",
    ]
    with zipfile.ZipFile(RECORDS / "omop_synthea.zip") as archive:
        files = {name: Path(archive.extract(f"{name.upper()}.csv", tmp_path)) for name in names}
    features = [{"table": name, "least_share": 0.7 if name == "measurement" else 0.15} for name in names[2:5]]
    index = {
        "table": "visit_occurrence",
        "where": [{"column": "visit_concept_id", "op": "!=", "value": 9202}],
    }
    outcome = {"table": "death", "within": "1500d", "name": "died"}
    made = extract(files, {"preset": "omop", "index": index, "features": features, "outcome": outcome})
    ours = frame_of(made)
    assert {"systolic_blood_pressure_mean", "body_weight_last", "viral_sinusitis_any", "age"} <= set(ours)

    frames = {name: with_dates(file) for name, file in files.items() if name != "concept"}
    visits = (
        frames["visit_occurrence"]
        .merge(frames["person"], on="person_id")
        .merge(frames["observation_period"], on="person_id")
    )
    frames["visit_occurrence"] = visits.assign(
        age=(visits["visit_start_date"] - visits["birth_datetime"]) / pd.Timedelta(hours=8766)
    )
    columns = {
        "measurement": {"time": "measurement_date", "variable": "measurement_concept_id"},
        "condition_occurrence": {"time": "condition_start_date", "variable": "condition_concept_id"},
        "drug_exposure": {"time": "drug_exposure_start_date", "variable": "drug_concept_id"},
    }
    chosen = {"table", "variables", "names", "window", "statistics", "name"}
    plain = [
        one.model_dump(include=chosen, exclude_none=True)
        | columns[one.table]
        | ({"value": "value_as_number"} if "mean" in one.statistics else {})
        for one in settled_recipe(made).features
    ]
    index |= {"time": "visit_start_date", "keep": ["gender_concept_id", "age"]}
    outcome |= {"time": "death_date", "until": "observation_period_end_date"}
    assert_same(
        ours,
        plain_extraction(
            frames, {"patient_id": "person_id", "index": index, "features": plain, "outcome": outcome}
        ),
    )
    assert len(ours) > 50
    assert ours["died"].sum() > 0
