"""An equation's SQL gives the served prediction, NULL or an error, and never another number."""

import sqlite3
from dataclasses import replace
from functools import cache
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from scipy.special import expit

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.errors import InputError, LimitError
from plurisk.core.families.training import model_of
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.equations.sql import as_sql
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.tables.table import Conventions
from plurisk.serving.forecaster import Forecaster
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_as_sent, study_of
from tests.support.databases import RUN, TRANSLATED, open_warehouse
from tests.support.families import SHAPED, quick
from tests.support.monitoring import brought

NAMES = {
    "age": 'age"); DROP TABLE cohort; --',
    "Na [mmol/L]": "Na %s ? :x\\ `{0}]",
    "smoker": "cell_1",
    "ward": "score_1",
    "age<65": "column2",
    "noise": "größe\n/* $1",
}
LEVELS = {"<65": "O'Neil'); --", "cardiac": 'Ärztin "B"\\', "surgical": "%"}
ONE_CAUSE = OUTCOMES["time_to_event"] | {"competing": [], "censored": [0, 2]}
CASES = [
    *((family, OUTCOMES[kind], settings) for family, kind, settings in SHAPED),
    ("cox", ONE_CAUSE, {"strata": "ward", "transforms": {"age": "sqrt"}}),
    ("cox", OUTCOMES["time_to_event"], {"transforms": {"age": "log1p"}}),
    ("logistic", OUTCOMES["binary"], {"reduce": {"method": "pca", "components": 3}}),
    ("lasso", OUTCOMES["binary"], {"penalty": 20}),
    ("ridge", OUTCOMES["multiclass"], {"splines": {"age": 3}, "interactions": [["ward", "noise"]]}),
    ("gam", OUTCOMES["binary"], {}),
    ("gam", ONE_CAUSE, {}),
]
DOUBLE = "DOUBLE PRECISION"


@pytest.fixture(scope="module", params=RUN + TRANSLATED)
def warehouse(request):
    with open_warehouse(request.param, request) as one:
        yield one


def made(study, family, **settings):
    recipe = quick(family, **settings)
    return model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))


def keeping_gaps(model):
    return replace(model, gaps=replace(model.gaps, kept=np.ones(len(model.features), dtype=bool)))


def served(model, rows):
    """NaN where only the service can answer, by averaging over a gap."""
    patients = read_rows(rows, model.features, model.conventions)
    outputs = Forecaster(model).forecast(patients).answers.outputs
    outputs[(model.gaps.drawn(patients.matrix) & model.scope.read).any(axis=1)] = np.nan
    return outputs


def assert_served(warehouse, model, rows, types):
    warehouse.fill(rows, types)
    expected = served(model, rows)[:, 0]
    found = warehouse.risks(as_sql(model, dialect=warehouse.dialect))
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-10)
    return np.isfinite(expected).tolist()


@cache
def fitted(case, plain):
    """A model with hostile names, unless they must be `plain`, and patients of whom some are odd."""
    (family, outcome, settings), names = CASES[case], {} if plain else NAMES

    def renamed(value):
        if isinstance(value, dict):
            return {renamed(key): renamed(item) for key, item in value.items()}
        return [renamed(item) for item in value] if isinstance(value, list) else names.get(value, value)

    frame = clinic(300).replace(LEVELS).rename(columns=names)
    model = made(study_of(frame, outcome, features=renamed(FEATURES)), family, **renamed(settings))
    rows = frame[renamed(FEATURES)][:60].astype(object)
    rows.iloc[0], rows.iloc[1, 3], rows.iloc[2, 3], rows.iloc[3, 0] = None, "unknown ward", " MEDICAL", -9
    rows.iloc[7, 4], rows.iloc[8, 4] = "1", "False"
    rows.iloc[4, 5], rows.iloc[5, 5], rows.iloc[6, 0], rows.iloc[9, 0] = 1e6, -1e6, 300, -5
    rows = rows.where(rows.notna(), None).to_dict("records")
    return replace(model, conventions=Conventions(missing=["-9"])), rows


@pytest.mark.parametrize(
    ("warehouse", "case"),
    [*product(RUN, range(len(CASES))), *product(TRANSLATED, [0, 3, 5, 9])],
    indirect=["warehouse"],
    scope="module",
)
def test_the_sql_gives_the_served_predictions(warehouse, case):
    model, rows = fitted(case, plain=warehouse.dialect in ("oracle", "bigquery"))
    warehouse.fill(
        rows, dict(zip(rows[0], ["INTEGER", DOUBLE, "INTEGER", "TEXT", "TEXT", DOUBLE], strict=True))
    )
    model = keeping_gaps(model) if case % 2 else model
    expected = served(model, rows)
    assert 30 < np.isfinite(expected[:, 0]).sum() < 57
    for k, name in enumerate(model.classes or [None]):
        found = warehouse.risks(as_sql(model, name, warehouse.dialect))
        np.testing.assert_allclose(found, expected[:, k], rtol=1e-11, atol=1e-10)
    if model.classes:
        assert warehouse.values(as_sql(model, dialect=warehouse.dialect)) == [
            None if np.isnan(one[0]) else model.classes[one.argmax()] for one in expected
        ]


def ward():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "temp": rng.normal(37, 0.8, 800).round(1),
            "code": rng.integers(1, 4, 800),
            "vent": rng.integers(0, 2, 800),
            "smoker": rng.choice(["no", "yes"], 800),
            "packs": rng.gamma(4, 5, 800).round(),
            "unit": rng.choice(["cardiac_surgery", "médecine", "A-", "A", "a", "unit"], 800),
        }
    )
    frame.loc[frame.smoker == "no", "packs"] = np.nan
    score = 1.5 * (frame.temp > 37.05) + (frame.code == 2) + frame.vent + frame.packs.fillna(0) / 15
    return frame.assign(died=1 * (rng.random(800) < expit(score + (frame.unit == "A") - 2.5)))


WARD = ward()
USUAL = {"temp": 37.2, "code": 2, "vent": 1, "smoker": "yes", "packs": 20, "unit": "A"}
TEXTS = dict.fromkeys(USUAL, "TEXT")
RULES = {
    "categorical": ["code"],
    "missing_in": ["temp:36.1", "packs:-9..-1"],
    "convert": {"temp": {"low": 90, "high": 110, "factor": 5 / 9, "offset": -32}},
    "inapplicable": {"packs": {"column": "smoker", "level": "no"}},
}


@cache
def on_ward(family, **settings):
    return made(study_as_sent(WARD, OUTCOMES["binary"], **RULES), family, **settings)


def changed(**cells):
    """The usual patient as text, with one cell changed at a time."""
    usual = {name: str(cell) for name, cell in USUAL.items()}
    return [usual | {name: cell} for name, each in cells.items() for cell in each]


@pytest.mark.parametrize("keeps", [False, True])
def test_text_is_read_as_the_service_reads_it(warehouse, keeps):
    model = keeping_gaps(on_ward("logistic")) if keeps else on_ward("logistic")
    read = changed(
        temp=[" 38 ", "+3.71e1", "38.", "98.6", "037"],
        code=["1.00", "03", " 2"],
        vent=["TRUE", "no", "0.0"],
        smoker=["No", "0", "true", "1.00"],
        unit=["Cardiac Surgery", "cardiac-surgery", "MÉDECINE", "medecine", "a", "a-", "unit"],
    )
    gaps = changed(temp=[None, "", "unknown", "NA", "NaN", "-", "36.1"], packs=["-3"], unit=[None, "N/A"])
    junk = ["> 38", "38abc", "37.1.2", "37-38", "2020-01-05", "1e", "e5", "--37", "0x25", "Infinity", "1e999"]
    bad = changed(temp=[*junk, "1e39", "0"], code=["1.5", "4", "2x"], vent=["2", "0.5"], unit=["A+", "A_"])
    answered = assert_served(warehouse, model, read + gaps + bad, TEXTS)
    assert answered == [True] * len(read) + [keeps] * len(gaps) + [False] * len(bad)


def test_a_gap_that_means_a_number_needs_its_column_though_that_has_no_weight(warehouse):
    model = on_ward("logistic")
    weights = model.pipeline.predictor.weights * (model.pipeline.encoder.source != 3)[:, None]
    pipeline = replace(model.pipeline, predictor=replace(model.pipeline.predictor, weights=weights))
    unread = replace(model, pipeline=pipeline, scope=replace(model.scope, read=np.arange(6) != 3))
    rows = [USUAL | {"smoker": one, "packs": packs} for one in ("no", "yes", None) for packs in (None, -9, 5)]
    types = TEXTS | {"temp": DOUBLE, "code": "INTEGER", "vent": "INTEGER", "packs": DOUBLE}
    assert assert_served(warehouse, model, rows, types) == [True] * 3 + [False, False, True] + [False] * 3
    assert assert_served(warehouse, unread, rows, types) == [True] * 3 + [False, False, True] * 2


@pytest.mark.parametrize("number", ["REAL", "NUMERIC(10, 2)", DOUBLE])
def test_a_columns_type_changes_no_band_and_no_code(warehouse, number):
    if warehouse.dialect in ("snowflake", "bigquery") and number == "REAL":
        number = DOUBLE  # they have no smaller float
    written = equation_of(on_ward("points", max_features=5)).model_dump()
    bands = next(own for own in written["scores"][0]["points"] if own["feature"] == "temp")["bands"]
    # Widened from 4 bytes, 37.1 is a little less.
    bands[:-1] = [{"high": 37.1, "points": 0}, {"low": 37.1, "points": 3}]
    model = brought(WARD, {"family": "equation", **written})
    rows = WARD[:150].assign(vent=WARD.vent == 1, smoker=WARD.smoker == "yes").astype(object)
    rows = rows.where(rows.notna(), None).to_dict("records")
    assert {36.1, 37.1} <= {row["temp"] for row in rows}
    types = dict.fromkeys(["temp", "code", "packs"], number) | dict.fromkeys(["vent", "smoker"], "BOOLEAN")
    assert all(assert_served(warehouse, model, rows, TEXTS | types))


def test_a_float_keeps_its_last_digit_and_nan_is_a_gap(warehouse):
    model = keeping_gaps(on_ward("logistic"))
    rows = [USUAL | {"temp": one} for one in (np.nextafter(36.1, 99).item(), 36.1, float("nan"))]
    types = TEXTS | {"temp": DOUBLE, "code": "INTEGER", "vent": "INTEGER", "packs": DOUBLE}
    assert all(assert_served(warehouse, model, rows, types))


def test_a_misnamed_column_is_an_error_though_its_name_is_a_level(warehouse):
    types = {name.replace("unit", "units"): kind for name, kind in TEXTS.items()}
    warehouse.fill([changed(temp=["37"])[0] | {"units": "A"}], types)
    with pytest.raises((sqlite3.Error, psycopg.Error, duckdb.Error), match=r"(?i)column.*\bunit\b"):
        warehouse.values(as_sql(on_ward("logistic"), dialect=warehouse.dialect))


def test_levels_that_a_collation_confuses_get_no_answer(request):
    with open_warehouse("duckdb", request) as warehouse:
        warehouse.fill(changed(unit=["a", "A", "A-"]), TEXTS | {"unit": "TEXT COLLATE NOCASE"})
        found = warehouse.risks(as_sql(on_ward("logistic"), dialect="duckdb"))
    assert np.isnan(found).tolist() == [True, True, False]


def test_what_the_service_reads_otherwise_than_the_arithmetic_gets_no_number(request):
    model, rows = on_ward("logistic"), changed(packs=["0", "1.000", "90"])
    weights = model.pipeline.predictor.weights * np.where(model.pipeline.encoder.source == 4, 20, 1)[:, None]
    steep = replace(model.pipeline, predictor=replace(model.pipeline.predictor, weights=weights))
    mended = replace(model, pipeline=Recalibrated(steep, 0.1, 0.02, of_risk=True), uncertainty=None)
    wide = replace(
        model.scope, plausible=np.where(np.c_[np.arange(6) == 4], [0, 5000], model.scope.plausible)
    )
    german = replace(model, scope=wide, conventions=model.conventions.model_copy(update={"decimal": ","}))
    with open_warehouse("sqlite", request) as warehouse:
        warehouse.fill(rows, TEXTS)
        for one, unanswered in ((mended, 2), (german, 1)):
            expected = np.where(np.arange(3) == unanswered, np.nan, served(one, rows)[:, 0])
            np.testing.assert_allclose(warehouse.risks(as_sql(one)), expected, rtol=1e-9)


def test_a_wide_model_runs_in_sqlite_and_is_refused_where_it_would_be_too_long(request):
    random = np.random.default_rng(0)
    frame = clinic(40)[["stay", "smoker"]].join(pd.DataFrame(random.normal(size=(40, 1200))).add_prefix("x"))
    model = made(study := study_of(frame, OUTCOMES["continuous"], categorical=["smoker"]), "ridge")
    with open_warehouse("sqlite", request) as warehouse:
        warehouse.fill(frame.to_dict("records"), dict.fromkeys(frame, DOUBLE))
        found = warehouse.risks(as_sql(model))
    np.testing.assert_allclose(found, model.pipeline.predict(study.cohort.matrix)[:, 0], rtol=1e-11)
    with pytest.raises(LimitError, match="1,000,000 characters"):
        as_sql(replace(keeping_gaps(model), conventions=Conventions(missing=["-9"])), dialect="snowflake")


def test_names_that_a_database_cannot_hold_or_tell_apart_are_refused():
    for dialect in ("oracle", "bigquery"):
        with pytest.raises(InputError, match="name can't hold"):
            as_sql(fitted(0, plain=False)[0], dialect=dialect)
    frame = WARD[["temp", "vent", "died"]].rename(columns={"vent": "TEMP"})
    with pytest.raises(InputError, match="for one column"):
        as_sql(made(study_as_sent(frame, OUTCOMES["binary"]), "logistic"))


@pytest.mark.parametrize(
    "where",
    [
        [("temp", ">=", 36.5), ("unit", "not_in", ["cardiac_surgery"])],
        [[("code", "in", [1, 2]), ("unit", "starts_with", "MÉD")], ("smoker", "=", True)],
        [[("packs", "missing", None), ("temp", "<", 37.1)], ("unit", "present", None)],
    ],
)
def test_the_sql_has_no_answer_for_a_patient_who_is_not_one_of_the_models_own(warehouse, where):
    def condition(one):
        if isinstance(one, list):
            return {"any": [*map(condition, one)]}
        return dict(zip(("column", "op", "value"), one, strict=True))

    asked = {"features": ["temp", "vent"], "where": [*map(condition, where)]}
    model = made(study_as_sent(WARD, OUTCOMES["binary"], **asked), "logistic")
    rows = [USUAL | {"unit": unit} for unit in (None, "Cardiac surgery", "NA")]
    rows += WARD[list(USUAL)][:80].astype(object).where(WARD.notna(), None).to_dict("records")
    types = dict(zip(USUAL, [DOUBLE, "INTEGER", "INTEGER", "TEXT", DOUBLE, "TEXT"], strict=True))
    assert 15 < sum(assert_served(warehouse, model, rows, types)) < 70
