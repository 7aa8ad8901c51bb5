"""`plurisk fit` and `plurisk sample-size`."""

import json
import shlex
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from plurisk import Client
from plurisk.cli.model_terms import Terms, without
from plurisk.core.errors import InputError
from plurisk.core.tables.table import Column
from tests.support.cohorts import clinic

COHORT = clinic(300).assign(site=[*"ABC"] * 100)
FEATURES = ["--feature=age", "--feature=Na [mmol/L]", "--feature=ward", "--feature=smoker"]
TERMS = [
    "--spline=age:3",
    "--transform=Na [mmol/L]:log",
    "--reference=ward:medical",
    "--interaction=age:smoker",
    "--contrast=age:50,70",
]


@pytest.fixture
def cohort(tmp_path):
    COHORT.to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path / "cohort.csv"


def test_the_flags_shape_the_model_and_its_sql_gives_its_risks(plurisk, cohort):
    saved = ["--equation=m.sql", "--equation=m.json", "--equation=m.txt"]
    output = plurisk("fit", cohort, "--outcome=died", "--folds=2", *FEATURES, *TERMS, *saved, "--table-one")
    for words in (
        "70 vs 50 at smoker = 1",
        "cardiac vs medical",
        "Reference",
        "Non-linear part",
        "Table 1",
        "Riley",
    ):
        assert words in output
    model_id = json.loads(cohort.with_name("m.json").read_text())["model_id"]
    with Client(progress=False) as client, closing(sqlite3.connect(":memory:")) as database:
        assert all(one.message in output for one in client.models.findings(model_id))
        COHORT.to_sql("cohort", database)
        risks = database.execute(f"SELECT {cohort.with_name('m.sql').read_text()} FROM cohort").fetchall()
        served = client.models.predict(model_id, COHORT)["value"]
        # Only the service averages over a gap.
        served = served.where(COHORT[client.models.get(model_id).features].notna().all(axis=1))
    np.testing.assert_allclose(np.array(risks, dtype=float)[:, 0], served, atol=1e-9)
    assert "knots" in cohort.with_name("m.txt").read_text()


def test_the_sql_takes_a_dialect_and_needs_force_for_a_model_without_signal(plurisk, cohort):
    asked = ["fit", cohort, "--outcome=died", "--folds=2", "--feature=noise", "--equation=m.sql"]
    assert "The SQL gives only NULL" in plurisk(*asked)
    assert cohort.with_name("m.sql").read_text().endswith("*/ NULL\n")
    assert "only NULL" not in plurisk(*asked, "--dialect=tsql", "--force")
    assert "TRY_CAST([noise] AS FLOAT)" in cohort.with_name("m.sql").read_text()


def test_sites_imputation_strata_and_a_marker(plurisk, cohort):
    outcome = ["--event=status", "--time=years", "--horizon=3", "--competing=2", "--time-unit=years"]
    more = ["--strata=smoker", "--multiple-imputation", '--settings={"imputations": 3}', "--fold-by=site"]
    output = plurisk("fit", cohort, *outcome, *FEATURES, *more, "--marker=age", "--title=status=1:relapse")
    for words in ("relapse within 3 years", "3 imputations", "3 sites", "lacks “age”", "Cause-specific"):
        assert words in output
    assert cohort.with_name("cohort-fit-evaluation.html").exists()


def test_the_flags_that_a_refusal_offers_work(plurisk, cohort):
    fit = ["fit", cohort, "--event=status", "--time=years", "--horizon=3", "--feature=age", "--folds=2"]
    offered = [line.partition(": use ")[2] for line in plurisk(*fit).splitlines()[1:]]
    flags = next(one for one in offered if "--competing" in one)
    assert "Subdistribution hazard ratio" in plurisk(*fit, *shlex.split(flags), "--family=fine_gray")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--spline=age:2", "--spline age: "),
        ("--spline=age:40,x,60", "--spline takes numbers"),
        ("--spline=age --spline=AGE:5", "given twice"),
        ("--transform=age", "a column, a colon and a value"),
        ("--family=probit", "--family or --settings: "),
        ("--strata=smoker", "--strata: "),
        ("--equation=m.docx", ".txt, .json or .sql"),
        ("--drop-rows --multiple-imputation", "not both"),
    ],
)
def test_an_error_names_the_flag(plurisk, cohort, flags, words):
    assert words in plurisk("fit", cohort, "--outcome=died", *FEATURES, *flags.split())


def test_a_colon_may_stand_in_a_name_and_in_a_value():
    columns = [Column.model_construct(name=name) for name in ("Na:K", "shift", "age")]
    terms = Terms(["Na:K", "age:5"], None, ["shift:08:00"], ["Na:K:age"], None, None, {})
    assert terms.settings_for(columns) == {
        "splines": {"Na:K": 4, "age": 5},
        "reference": {"shift": "08:00"},
        "interactions": [["Na:K", "age"]],
    }


def test_a_marker_leaves_with_every_term_that_holds_it():
    model = {"splines": {"ldl": 4, "age": 3}, "interactions": [["age", "LDL"], ["age", "sex"]]}
    smaller = without(["ldl"], {"model": model}, ["age", "ldl", "sex"])
    assert smaller["features"] == ["age", "sex"]
    assert smaller["model"] == {"splines": {"age": 3}, "interactions": [["age", "sex"]]}
    with pytest.raises(InputError, match="--marker names 'hdl'"):
        without(["hdl"], {"model": model}, ["age", "ldl"])


def test_a_sample_size_is_planned_without_data(plurisk):
    plan = ["sample-size", "--parameters=24", "--r-squared=0.288"]
    assert "662 patients are needed" in plurisk(*plan, "--prevalence=0.174")
    assert plurisk(*plan, "--prevalence=17.4").startswith("Error: --prevalence: ")


def test_the_remedy_for_hazards_that_cross_ends_the_warning(plurisk, tmp_path):
    rng, arm = np.random.default_rng(0), np.arange(300) % 2
    time = np.where(arm, rng.weibull(4, 300), rng.weibull(0.7, 300)).round(3) + 0.001
    pd.DataFrame({"arm": arm, "x": rng.normal(size=300), "t": time, "e": time < 1.3}).to_csv(
        tmp_path / "c.csv", index=False
    )
    fit = ["fit", "c.csv", "--event=e", "--time=t", "--horizon=0.8", "--folds=2"]
    assert "its own baseline: use --strata=arm" in plurisk(*fit)
    assert "over follow-up" not in plurisk(*fit, "--strata=arm")
