from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from plurisk.core.cohort.feature_checks import few_events
from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.new_patients.row_warnings import row_warnings
from plurisk.core.errors import InputError
from plurisk.core.models.missing_values import row_rules
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, data_file, study_of, table_of
from tests.support.scenes import clinic_model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRAME = clinic()
RNG = np.random.default_rng(0)


def screened(frame, outcome=OUTCOMES["binary"], parameters=None, **question):
    """The doubts of a refusal, or else the warnings."""
    try:
        study = study_of(frame, outcome, **question)
    except InputError as error:
        assert error.doubts, error.detail  # noqa: PT017
        return {notice.code: notice for notice in error.doubts}
    return {notice.code: notice for notice in [*study.warnings, *few_events(study, parameters)]}


def with_column(values, kind="binary"):
    return screened(FRAME.assign(extra=values), OUTCOMES[kind], features=[*FEATURES, "extra"])


@pytest.mark.parametrize("kind", ["binary", "continuous", "time_to_event"])
def test_a_clean_cohort_raises_nothing(kind):
    assert clinic_study(kind).warnings == []


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        pytest.param("binary", RNG.normal(size=400) - 4 * FRAME.died, id="falls with the outcome"),
        pytest.param("binary", FRAME.noise.where(FRAME.died == 1), id="filled in for the dead alone"),
        pytest.param("binary", (FRAME.noise + 6 * FRAME.died).where(FRAME.index < 120), id="often missing"),
        pytest.param("binary", np.where(FRAME.died, 4, RNG.choice([1, 2, 6, 7], 400)), id="one telling code"),
        pytest.param("binary", np.where(FRAME.died, "morgue", FRAME.ward.fillna("home")), id="a level"),
        pytest.param("multiclass", 1.0 * (FRAME.stage == "II"), id="one class"),
        pytest.param("continuous", np.exp(-FRAME.stay / 3), id="another scale"),
        pytest.param("continuous", pd.qcut(FRAME.stay, 8).astype(str), id="its bands"),
        pytest.param("time_to_event", FRAME.years * 365, id="the time"),
        pytest.param("time_to_event", 1.0 * (FRAME.status > 0), id="any event"),
    ],
)
def test_a_column_that_gives_the_outcome_is_a_leak(kind, values):
    assert with_column(values, kind)["possible_leak"].columns == ["extra"]


def test_strong_predictors_many_levels_and_chance_are_no_leak():
    rng = np.random.default_rng(1)
    assert "possible_leak" not in with_column(rng.normal(size=400) + 1.7 * FRAME.died)
    assert "possible_leak" not in with_column(rng.integers(0, 330, 400).astype(str))
    wide = pd.DataFrame(rng.normal(size=(30, 2000))).add_prefix("gene").assign(died=1 * (np.arange(30) < 3))
    assert "possible_leak" not in screened(wide, folds=2)


@pytest.mark.parametrize("question", [{"exclude": ["patient_id", "years"]}, {"features": FEATURES}])
def test_rows_that_share_an_id_are_one_patients(question):
    def patients(ids, **more):
        study = study_of(FRAME.assign(patient_id=ids), OUTCOMES["binary"], **question, **more)
        return len(np.unique(study.cohort.patients))

    assert patients(np.arange(400) // 4) == 100
    assert patients(np.arange(400) // 4, as_sent=["patient_id"]) == patients(np.arange(400)) == 400


def test_copied_rows_are_counted_and_coincidences_are_not():
    frame = FRAME.assign(patient=np.arange(400))
    copied = pd.concat([frame, frame.head(25)], ignore_index=True)
    assert list(screened(copied, features=FEATURES)) == ["patients_grouped"]
    patients = study_of(copied.drop(columns="patient"), OUTCOMES["binary"], features=FEATURES).cohort.patients
    assert (len(np.unique(patients)), patients[:25].tolist()) == (400, patients[400:].tolist())
    assert "copies_grouped" not in screened(clinic(5000), features=["age", "smoker", "ward"])


def test_few_events_counts_patients_for_each_parameter():
    events = FRAME.died.sum()
    assert "few_events" not in screened(FRAME, parameters=events // 10, features=FEATURES)
    repeated = pd.concat([FRAME.assign(patient=np.arange(400))] * 3)
    found = screened(repeated, parameters=events // 10 + 1, features=FEATURES, patient_id="patient")
    assert f"{events} patients" in found["few_events"].message
    assert "8 parameters" in screened(FRAME.head(100), features=FEATURES)["few_events"].message


def test_slips_are_gaps_and_long_tails_are_not():
    found = with_column(FRAME.age.mask(FRAME.index < 3, 987).mask(FRAME.index == 9, -654))[
        "impossible_values"
    ]
    assert found.columns == ["extra"]
    assert "4 in 'extra'" in found.message
    assert "987" not in found.message
    rng = np.random.default_rng(1)
    for values in (
        rng.lognormal(3, 2, 400),
        rng.lognormal(0, 2, 400) * (rng.random(400) < 0.2),
        FRAME.index < 4,
    ):
        assert not with_column(1.0 * values)


@pytest.mark.parametrize(
    ("name", "outcome", "leaks"),
    [
        ("birthwt.csv", {"type": "binary", "column": "low"}, ["bwt"]),
        ("saheart.csv", {"type": "binary", "column": "chd"}, []),
        ("alzheimer_csf.csv", {"type": "binary", "column": "Class", "positive": "Impaired"}, []),
        (
            "mgus2.csv",
            {"type": "time_to_event", "time": "etime", "event": "event", "competing": [2], "horizon": 120},
            ["ptime", "pstat", "futime", "death"],
        ),
    ],
)
def test_the_known_leaks_of_open_cohorts_are_found(name, outcome, leaks):
    found = screened(pd.read_csv(data_file(name)), outcome)
    assert sorted(found["possible_leak"].columns if "possible_leak" in found else []) == sorted(leaks)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("record_id", RNG.choice(10**9, 400, replace=False), True),
        ("PatientID", np.arange(400) // 8, True),
        ("MRN", [f"A-{i // 3}" for i in range(400)], True),
        ("Patient No.", np.arange(400) // 2, True),
        ("Unnamed: 0", np.arange(400), True),
        ("Fallnummer", RNG.permutation(400) + 70_000, True),
        ("barcode", [f"x{i:05}" for i in range(400)], True),
        ("cost", np.sort(RNG.choice(10**6, 400, replace=False)), False),
        ("birth_weight", RNG.normal(3300, 600, 400).round(), False),
        ("lipid", RNG.normal(size=400), False),
        ("dose_id", RNG.normal(size=400), False),
        ("lv_id", RNG.integers(35, 70, 400), False),
        ("site_id", RNG.integers(0, 25, 400), False),
        ("admission_number", RNG.integers(1, 15, 400), False),
        ("patient", RNG.choice(["in", "out"], 400), False),
    ],
)
def test_identifiers_are_told_from_measurements(name, values, expected):
    table = table_of(FRAME.assign(**{name: values}))
    assert [c.name for c in table.columns if c.is_label] == ([name] if expected else [])


def test_a_few_distinct_whole_numbers_are_no_identifier():
    table = table_of(pd.DataFrame({"age": np.random.default_rng(0).permutation(np.arange(50, 70))}))
    assert not table.columns[0].is_label


def test_no_gene_is_an_identifier():
    table = table_of(pd.DataFrame(RNG.normal(size=(50, 300))).add_prefix("gene"))
    assert not any(column.is_label for column in table.columns)


def test_each_row_gets_its_own_warnings():
    study = clinic_study()
    usual = {
        "age": FRAME.age.max().item(),
        "Na [mmol/L]": None,
        "smoker": 0,
        "ward": "<65",
        "age<65": "no",
        "noise": 0,
    }
    rows = [usual, usual | {"age": 140, "noise": -50}, usual | {"ward": "renal", "smoker": 2}]
    model = clinic_model("logistic").model
    # A level that is unknown is only a warning where the model makes no use of the feature.
    rules = replace(row_rules([model]), tolerated=np.ones(6, dtype=bool), watched=np.zeros(6, dtype=bool))
    found = row_warnings(
        read_rows(rows, study.cohort.features, study.conventions), study.cohort.features, rules
    )
    assert [[(notice.code, notice.columns) for notice in row] for row in found] == [
        [],
        [("out_of_range", ["age", "noise"])],
        [("out_of_range", ["smoker"]), ("new_level", ["ward"])],
    ]


def test_an_outcome_that_many_measurements_show_has_no_leak_but_a_real_one_is_found():
    biopsies = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "died"})
    assert "possible_leak" not in screened(biopsies)
    found = screened(biopsies.assign(surgery=biopsies.died))["possible_leak"]
    assert (found.columns, "an AUC of 1.00" in found.message) == (["surgery"], True)


def test_a_flag_that_was_cut_from_a_continuous_outcome_is_a_leak():
    assert with_column(1 * (FRAME.stay > 24), "continuous")["possible_leak"].columns == ["extra"]


def test_a_fit_to_all_of_follow_up_counts_all_its_events():
    study, events = clinic_study("time_to_event"), FRAME[FRAME.status == 1]
    (cox,), (classifier,) = few_events(study, 100, whole_follow_up=True), few_events(study, 100)
    assert f"{len(events)} patients with the event during follow-up" in cox.message
    assert f"{(events.years <= 3).sum()} patients with the event by the horizon" in classifier.message


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *[(name, "codes_as_levels") for name in ("race", "inst", "HospitalID", "admission_type", "Site No.")],
        *[(name, "follow_up_as_feature") for name in ("futime", "OS_MONTHS", "days_to_death")],
        *[(name, None) for name in ("days_in_hospital", "typea", "n_sites", "hospital_days", "stage")],
        *[(name, None) for name in ("time", "prothrombin_time", "time_to_treatment", "weeks", "pack_years")],
    ],
)
def test_codes_and_follow_up_are_told_by_their_names(name, code):
    frame = FRAME.assign(**{name: np.random.default_rng(0).integers(1, 7, 400)})
    assert list(screened(frame, features=["age", name])) == ([code] if code else [])


def test_a_code_and_a_follow_up_without_a_telling_name_are_found_by_the_outcome():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 8, 2000)

    def warned(risks):
        return list(screened(pd.DataFrame({"x": x, "died": 1 * (rng.random(2000) < np.array(risks)[x])})))

    assert warned([0.2, 0.6, 0.1, 0.4, 0.7, 0.2, 0.5, 0.15]) == ["codes_as_levels"]
    assert warned([0.6, 0.4, 0.2, 0.1, 0.1, 0.2, 0.4, 0.6]) == warned([0.1] * 4 + [0.6] * 4) == []
    assert warned([0.2, 0.2, 0.2, 0.7, 0.2, 0.2, 0.2, 0.2]) == []
    assert "follow_up_as_feature" in with_column(np.where(FRAME.died, rng.integers(1, 90, 400), 90))
