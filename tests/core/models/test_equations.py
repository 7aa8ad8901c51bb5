import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import psycopg
import pytest

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.errors import InputError
from plurisk.core.families.training import model_of
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.equations.form import WrittenEquation
from plurisk.core.models.equations.sql import as_sql
from plurisk.core.models.equations.text import as_text
from plurisk.core.tables.table import Conventions
from plurisk.serving.forecaster import Forecaster
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, study_of
from tests.support.families import SHAPED, quick

NAMES = {
    "age": 'age"); DROP TABLE cohort; --',
    "Na [mmol/L]": "Na %s ? :x\\",
    "smoker": "score_1",
    "ward": "stratum",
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


def renamed(value):
    if isinstance(value, dict):
        return {renamed(key): renamed(item) for key, item in value.items()}
    return [renamed(item) for item in value] if isinstance(value, list) else NAMES.get(value, value)


def fitted(family, outcome, settings):
    """A model with hostile names, patients of whom some are odd, and what is served for them."""
    frame = clinic(300).replace(LEVELS).rename(columns=NAMES)
    study = study_of(frame, outcome, features=renamed(FEATURES))
    recipe = quick(family, **renamed(settings))
    model = replace(
        model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu")), conventions=Conventions(missing=["-9"])
    )
    rows = frame[renamed(FEATURES)][:60].astype(object)
    rows.iloc[0], rows.iloc[1, 3], rows.iloc[2, 3], rows.iloc[3, 0] = None, "unknown ward", " MEDICAL", -9
    rows.iloc[7, 4], rows.iloc[8, 4] = "1", "False"
    rows.iloc[4, 5], rows.iloc[5, 5], rows.iloc[6, 0] = 1e6, -1e6, 300
    rows = rows.where(rows.notna(), None).to_dict("records")
    patients = read_rows(rows, model.features, model.conventions)
    served = Forecaster(model).forecast(patients).answers.outputs
    # Only the service can average over a gap.
    served[(model.gaps.drawn(patients.matrix) & model.scope.read).any(axis=1)] = np.nan
    assert 30 < np.isfinite(served[:, 0]).sum() < 56
    return model, rows, served


@pytest.fixture(params=["sqlite", "postgresql"])
def select(request):
    """Runs an expression over rows."""
    if request.param == "sqlite":
        connection, mark = sqlite3.connect(":memory:"), "?"
    else:
        connection, mark = (
            psycopg.connect(request.getfixturevalue("postgres").new_database().replace("+psycopg", "")),
            "%s",
        )

    def run(expression, rows):
        kinds = ["INTEGER", "DOUBLE PRECISION", "INTEGER", "TEXT", "TEXT", "DOUBLE PRECISION"]
        names = ['"' + name.replace('"', '""') + '"' for name in rows[0]]
        columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
        connection.execute("DROP TABLE IF EXISTS cohort")
        connection.execute(f"CREATE TABLE cohort (id INTEGER, {columns})")
        insert = f"INSERT INTO cohort VALUES ({', '.join([mark] * 7)})"
        connection.cursor().executemany(insert, [(i, *row.values()) for i, row in enumerate(rows)])
        return [value for (value,) in connection.execute(f"SELECT {expression} FROM cohort ORDER BY id")]

    with closing(connection):
        yield run


@pytest.mark.parametrize(("family", "outcome", "settings"), CASES)
def test_the_sql_gives_the_served_predictions(select, family, outcome, settings):
    model, rows, served = fitted(family, outcome, settings)
    # Through JSON, which is all that the SQL is made from.
    equation = WrittenEquation.model_validate_json(equation_of(model).model_dump_json())
    for k, name in enumerate(model.classes or [None]):
        found = np.array(select(as_sql(equation, name), rows), dtype=float)
        np.testing.assert_allclose(found, served[:, k], rtol=1e-11, atol=1e-10)
    if model.classes:
        assert select(as_sql(equation), rows) == [
            None if np.isnan(one[0]) else model.classes[one.argmax()] for one in served
        ]


def test_a_sum_of_over_a_thousand_terms_and_codes_stored_as_floats_run_in_sqlite():
    random = np.random.default_rng(0)
    frame = clinic(40)[["stay", "smoker"]].join(pd.DataFrame(random.normal(size=(40, 1200))).add_prefix("x"))
    study, recipe = study_of(frame, OUTCOMES["continuous"], categorical=["smoker"]), quick("ridge")
    model = model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.astype(float).to_sql("cohort", connection)
        found = connection.execute(f"SELECT {as_sql(equation_of(model))} FROM cohort").fetchall()
    np.testing.assert_allclose(found, model.pipeline.predict(study.cohort.matrix), rtol=1e-11)


def test_an_empty_cell_in_sqlite_and_nan_in_postgresql_are_missing(select, request):
    model, rows, _ = fitted("logistic", OUTCOMES["binary"], {})
    model = replace(model, gaps=replace(model.gaps, kept=np.ones(len(FEATURES), dtype=bool)))
    served = model.predict(
        read_rows([rows[7] | {NAMES["noise"]: None}], model.features, model.conventions).matrix
    )
    gap = "" if "sqlite" in request.node.name.partition("[")[2] else float("nan")
    found = select(as_sql(equation_of(model)), [rows[7] | {NAMES["noise"]: gap}])
    assert found == pytest.approx(served[0], abs=1e-12)


def test_the_text_can_be_worked_out_by_hand():
    study = study_of(clinic(), ONE_CAUSE, features=["age", "ward", "age<65"])
    recipe = quick("cox", splines={"age": [40, 60, 80]}, strata="age<65")
    model = model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))
    lines = as_text(equation_of(model), "risk of death").splitlines()
    patient = {"age": 70, "age'": (30**3 - 10**3 * 40 / 20) / 40**2, "[ward = medical]": 1}
    score = float(next(line for line in lines if line.startswith("score = "))[8:])
    for line in lines:
        if line.startswith(("  + ", "  - ")):
            weight, term = line.split(" * ")
            score += float(weight.replace(" ", "")) * patient.get(term, 0)
    (survival,) = (float(line.split()[2]) for line in lines if line.endswith("where age<65 = yes"))
    row = read_rows([{"age": 70, "ward": "medical", "age<65": "yes"}], model.features, model.conventions)
    assert 1 - survival ** np.exp(score) == pytest.approx(model.pipeline.predict(row.matrix).item(), abs=1e-8)
    assert "  The knots of age: 40, 60, 80" in lines
    assert lines[lines.index("given the patient's other values:") + 1] == "  age"


def test_where_the_model_keeps_its_own_reading_of_a_gap_the_equation_gives_it(select):
    model, rows, _ = fitted("gam", OUTCOMES["binary"], {})
    model = replace(model, gaps=replace(model.gaps, kept=np.ones(len(FEATURES), dtype=bool)))
    served = Forecaster(model).forecast(read_rows(rows, model.features, model.conventions)).answers.outputs
    assert np.flatnonzero(np.isnan(served)).tolist() == [0, 1, 4, 5, 6]
    equation = equation_of(model)
    np.testing.assert_allclose(
        np.array(select(as_sql(equation), rows), dtype=float), served[:, 0], rtol=1e-11
    )
    assert "averages" not in as_text(equation, "risk")


def test_trees_have_no_equation():
    study, recipe = clinic_study(), quick("random_forest")
    with pytest.raises(InputError, match="has no equation"):
        equation_of(model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu")))
