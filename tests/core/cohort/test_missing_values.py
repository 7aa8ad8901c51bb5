"""What a prediction says of a row's gaps, and that it is true."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from plurisk.core.cohort.new_patients.reading import read_dataset, read_rows
from plurisk.core.errors import InputError
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.training import named_model, train
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limits
from plurisk.core.models.average import Average
from plurisk.core.models.missing_values import cohort_summary, warnings_of_cohort
from plurisk.serving.forecaster import Forecaster
from plurisk.serving.predictions import predict_rows
from plurisk.serving.targets import Served
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_of, table_of

RNG = np.random.default_rng(3)
FRAME = clinic(600).assign(
    noise=lambda frame: frame.noise.mask(RNG.random(600) < 0.2),
    **{"age<65": lambda frame: frame["age<65"].mask(RNG.random(600) < 0.2)},
)
USUAL = {"age": 70, "Na [mmol/L]": 141, "smoker": 1, "ward": "cardiac", "age<65": "no", "noise": 0.1}
FAMILIES = {"logistic": Logistic(), "xgboost": XGBoost(rounds=40, eta=0.1, max_depth=2)}


@cache
def prepared(**question):
    return study_of(FRAME, OUTCOMES["binary"], features=FEATURES, folds=2, units={"age": "years"}, **question)


@cache
def model(family):
    return train(prepared(), FAMILIES[family], 0, "cpu").model


def answer(one, **cells):
    return answers(Forecaster(one), [USUAL | cells])[0]


def answers(forecaster, rows, **options):
    return predict_rows(Served("mdl_1", "mdl_1", forecaster, None), rows, Limits(), **options)


def keeping(one):
    """As if every gap had been common and informative."""
    return replace(one, gaps=replace(one.gaps, kept=np.ones(len(FEATURES), dtype=bool)))


def said(prediction):
    return {notice.code: notice for notice in prediction.warnings}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_value_that_is_said_to_stand_in_gives_the_same_risk(family):
    averaged = said(answer(model(family), age=None))["missing_value"].message
    assert "the average over what 'age' could be" in averaged
    assert "stood in" not in averaged
    median, gap = FRAME.age.median(), answer(keeping(model(family)), age=None)
    notice = said(gap)["missing_value"]
    assert notice.columns == ["age"]
    assert "No patient in training lacked it" in notice.message
    assert f"{median:g} years for 'age'" in notice.message
    assert gap.value == answer(model(family), age=median).value


@pytest.mark.parametrize("family", FAMILIES)
def test_a_gap_that_training_had_too_is_warned_of_only_in_a_leading_feature(family):
    assert model(family).leading[:2] == ("age", "Na [mmol/L]")
    assert answer(model(family), noise=None, **{"age<65": None}).warnings == []
    notice = said(answer(keeping(model(family)), noise=None, **{"Na [mmol/L]": None}))["missing_value"]
    assert notice.columns == ["Na [mmol/L]"]
    assert ("a value of its own" in notice.message) == (family == "xgboost")


def test_a_row_that_is_mostly_empty_names_every_gap():
    gaps = ["Na [mmol/L]", "ward", "age<65", "noise"]
    notice = said(answer(replace(keeping(model("logistic")), leading=()), **dict.fromkeys(gaps)))[
        "missing_value"
    ]
    assert notice.columns == gaps
    assert "lacks 4 of the model's 6 features" in notice.message
    assert f"'{FRAME.ward.mode()[0]}' for 'ward'" in notice.message


def test_a_consensus_says_what_each_kind_of_member_does():
    members = [model(family) for family in FAMILIES]
    consensus = named_model(prepared(), "average", Average(tuple(one.pipeline for one in members)))
    (prediction,) = answers(
        Forecaster.of_set([keeping(consensus), *members], None), [USUAL | {"Na [mmol/L]": None}]
    )
    message = said(prediction)["missing_value"].message
    assert f"{FRAME['Na [mmol/L]'].median():g} for 'Na [mmol/L]'" in message
    assert "In some of the models, nothing stood in" in message


def test_trees_with_a_branch_for_a_gap_that_they_never_saw_do_not_take_it():
    new = model("xgboost")
    encoder = replace(new.pipeline.encoder, fill=np.full(len(FEATURES), np.nan))
    old = replace(new, pipeline=replace(new.pipeline, encoder=encoder))
    assert answer(old, age=None).value == answer(new, age=None).value


@pytest.mark.parametrize("key", ["smoekr", "smokers", "smoker (yes/no)"])
def test_a_misspelt_key_is_named_and_null_is_not_advised(key):
    row = {key if name == "smoker" else name: cell for name, cell in USUAL.items()} | {"mrn": 7}
    with pytest.raises(InputError) as caught:
        read_rows([row], prepared().cohort.features, prepared().conventions)
    assert f"'{key}' meant for 'smoker'" in caught.value.detail
    assert "null" not in caught.value.detail


def test_an_explanation_has_each_patients_own_warnings():
    one, rows = model("logistic"), [USUAL, USUAL | {"age": 400}, USUAL | {"smoker": None, "ward": "renal"}]
    context = ExplanationContext({"m": one}, table_of(FRAME), lambda _: None, 0)
    with pytest.raises(InputError, match="Row 2 has no prediction to explain") as caught:
        CeterisParibus(rows=rows).settle(context, Limits())
    assert (caught.value.pointer, caught.value.remedies[0].options) == (
        "/method/rows/1",
        {"method": {"force": True}},
    )
    explained = CeterisParibus(rows=rows, features=["age"], force=True).explain(context, "m")
    expected = [prediction.warnings for prediction in answers(Forecaster(one), rows, force=True)]
    assert [row.warnings for row in explained.entry.rows] == expected
    assert [[notice.code for notice in own] for own in expected[1:]] == [
        ["far_out_of_range", "out_of_range"],
        ["new_level", "missing_value"],
    ]


def test_a_wholly_empty_feature_is_named_first():
    one = model("logistic")
    table = table_of(FRAME.head(50).assign(noise=np.nan))
    first = warnings_of_cohort([one], read_dataset(table, one.features, one.conventions))[0]
    assert (first.code, first.columns) == ("empty_feature", ["noise"])
    assert "all 50 rows" in first.message


def test_a_row_without_a_finite_answer_is_withheld_even_under_force():
    one = model("logistic")
    broken = replace(one.pipeline, link=lambda scores: np.where([[0], [0], [1]], np.nan, scores))
    found = answers(Forecaster(replace(one, pipeline=broken)), [USUAL] * 3, force=True)
    assert [row.withheld and row.withheld.code for row in found] == [None, None, "not_finite"]
    assert (found[2].value, found[2].interval) == (None, None)


def test_the_summary_counts_the_gaps_and_says_what_was_done():
    gaps = FRAME[FEATURES].isna()
    columns = {name: count for name, count in gaps.sum().items() if count}
    for family, treatment in ("logistic", "imputed"), ("xgboost", "own_value"):
        missing = cohort_summary(prepared(), [model(family)]).missing
        assert (missing.rows, missing.columns) == (gaps.any(axis=1).sum(), columns)
        assert missing.treatments == [treatment]
    dropped = cohort_summary(prepared(missing="drop_rows"), [model("logistic")])
    assert (dropped.rows_uploaded, dropped.missing.treatments) == (600, ["rows_dropped"])
    assert (dropped.missing.rows, dropped.missing.columns) == (gaps.any(axis=1).sum(), columns)
