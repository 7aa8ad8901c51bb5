import base64
import json
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.errors import InputError, LimitError
from plurisk.core.families.imported import tree_file
from plurisk.core.models import archive
from plurisk.core.models.foreign.saved import read_saved
from plurisk.core.models.model import Model
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.models.sharing.writing import write_shared
from tests.support.cohorts import clinic, table_of
from tests.support.families import assert_varies_as_brute_force
from tests.support.foreign import LABELS, awkward, bare, read_here, uploaded
from tests.support.monitoring import brought, predicted

HERE, ELSEWHERE = clinic(300, seed=1), clinic(200, seed=2)
NUMBERS = ["age", "smoker", "admissions", "lactate"]


@pytest.fixture(autouse=True, scope="module")
def in_this_process():
    """Which spares most tests the start of another."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree_file, "read_saved", read_here)
        yield


@pytest.fixture
def apart(monkeypatch):
    monkeypatch.setattr(tree_file, "read_saved", read_saved)


def _frame(cohort):
    wards = pd.CategoricalDtype(["surgical", "<65", "medical", "cardiac"])
    decades = pd.Categorical(cohort.age // 10, range(3, 9))
    frame = cohort[["age", "Na [mmol/L]", "noise"]].assign(ward=cohort.ward.astype(wards), decade=decades)
    return frame.rename(columns={"Na [mmol/L]": "na"})


def _matrix(cohort, label=None):
    return xgboost.DMatrix(_frame(cohort), label, enable_categorical=True)


def _with_decades(cohort):
    return cohort.assign(decade=cohort.age // 10, na=cohort["Na [mmol/L]"])


def _booster(kind="binary", rounds=25, **parameters):
    cohort = clinic(500)
    label = {"binary": cohort.died, "continuous": cohort.stay / 20, "multiclass": cohort.stage.str.len() - 1}
    objective = {
        "binary": "binary:logistic",
        "continuous": "reg:squarederror",
        "multiclass": "multi:softprob",
    }
    usual = {"objective": objective[kind], "num_class": 3 * (kind == "multiclass"), "max_cat_to_onehot": 1}
    return xgboost.train(
        usual | {"nthread": 1, "max_depth": 4} | parameters, _matrix(cohort, label[kind]), rounds
    )


def _spec(booster, **settings):
    return {"family": "xgboost_file", "content": booster.save_raw("json").decode(), **settings}


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("binary", {}),
        ("binary", {"max_cat_to_onehot": 10, "num_parallel_tree": 2, "subsample": 0.7}),
        (
            "binary",
            {"grow_policy": "lossguide", "tree_method": "approx", "gamma": 2, "objective": "reg:logistic"},
        ),
        ("binary", {"booster": "dart", "rate_drop": 0.3}),
        ("multiclass", {}),
        ("continuous", {}),
        ("continuous", {"objective": "reg:absoluteerror"}),
        ("continuous", {"objective": "reg:pseudohubererror"}),
    ],
)
def test_a_booster_predicts_as_in_xgboost_with_gaps_and_categories(kind, parameters):
    booster = _booster(kind, **parameters)
    model = brought(_with_decades(HERE), _spec(booster), kind)
    expected = booster.predict(_matrix(ELSEWHERE)).reshape(len(ELSEWHERE), -1)
    np.testing.assert_allclose(predicted(model, _with_decades(ELSEWHERE)), expected, rtol=0, atol=1e-6)


def test_a_boosters_sets_of_levels_suit_the_fast_kernels():
    model = brought(cohort := _with_decades(HERE), _spec(_booster()))
    matrix = read_dataset(table_of(cohort), model.features, model.conventions).matrix
    assert_varies_as_brute_force(model.pipeline, matrix)


def test_a_booster_of_unnamed_codes_takes_its_columns_and_levels_from_the_request():
    def matrix(cohort):
        codes = _frame(cohort).ward.cat.codes.replace(-1, np.nan)
        data = np.column_stack([codes, cohort.age // 10])
        return xgboost.DMatrix(data, cohort.died, feature_types=["c", "c"], enable_categorical=True)

    booster = xgboost.train({"objective": "binary:logistic", "max_cat_to_onehot": 1}, matrix(HERE), 8)
    booster.set_attr(best_iteration="4")
    settings = {"columns": ["ward", "decade"], "rounds": 5}
    settings["categories"] = {"ward": list(_frame(HERE).ward.cat.categories)}
    for lacking in settings:
        with pytest.raises(InputError) as refusal:
            brought(
                _with_decades(HERE), _spec(booster, **{k: v for k, v in settings.items() if k != lacking})
            )
        assert refusal.value.pointer == f"/model/{lacking}"
    found = predicted(brought(_with_decades(HERE), _spec(booster, **settings)), _with_decades(ELSEWHERE))
    np.testing.assert_allclose(found[:, 0], booster[:5].predict(matrix(ELSEWHERE)), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        ("binary", {"objective": "count:poisson"}, "'count:poisson' isn't supported"),
        ("binary", {"booster": "gblinear", "max_depth": None}, "has no trees"),
        ("continuous", {}, "doesn't predict this binary outcome"),
    ],
)
def test_a_booster_that_would_not_be_reproduced_is_refused(kind, parameters, cause):
    with pytest.raises(InputError, match=cause):
        brought(
            _with_decades(HERE),
            _spec(_numeric(parameters) if "booster" in parameters else _booster(kind, 2, **parameters)),
        )


def test_a_tree_that_runs_in_a_circle_is_refused():
    content = json.loads(_booster(rounds=1).save_raw("json"))
    content["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][1] = 0
    with pytest.raises(InputError, match="make no tree"):
        brought(_with_decades(HERE), {"family": "xgboost_file", "content": content})


def _numeric(parameters, rounds=20, missing=np.nan, sparse=False, cohort=None):
    cohort = awkward(1500) if cohort is None else cohort
    data = scipy.sparse.csr_matrix(cohort[NUMBERS].fillna(0)) if sparse else cohort[NUMBERS]
    matrix = xgboost.DMatrix(data, cohort.died, missing=missing, feature_names=NUMBERS)
    return xgboost.train(
        {"objective": "binary:logistic", "max_depth": 3, "nthread": 1} | parameters, matrix, rounds
    )


def _light(cohort, columns, kind="binary", rounds=15, **parameters):
    objective = {"binary": "binary", "continuous": "regression", "multiclass": "multiclass"}[kind]
    usual = {
        "objective": objective,
        "num_class": 3 if kind == "multiclass" else 1,
        "verbose": -1,
        "num_threads": 1,
    }
    usual |= {"min_data_per_group": 5, "min_data_in_leaf": 5, "num_leaves": 12, "max_cat_to_onehot": 2}
    return lightgbm.train(usual | parameters, lightgbm.Dataset(cohort[columns], LABELS[kind](cohort)), rounds)


def _light_spec(booster, **settings):
    return {"family": "lightgbm_file", "content": booster.model_to_string(), **settings}


def _refusal(cohort, spec, *more, **question):
    with pytest.raises(InputError) as refusal:
        brought(cohort, spec, *more, **question)
    return refusal.value


def _mended(spec, refusal, which=0):
    return refusal.remedies[which].applied_to({"model": spec})["model"]


COLUMNS = [*NUMBERS, "body mass", "ward", "grade", "frailty"]
KINDS = st.sampled_from(["binary", "multiclass", "continuous"])


@settings(max_examples=15, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.integers(0, 10**6),
    KINDS,
    st.fixed_dictionaries(
        {
            "tree_method": st.sampled_from(["hist", "approx"]),
            "max_depth": st.integers(1, 6),
            "max_cat_to_onehot": st.sampled_from([1, 20]),
            "num_parallel_tree": st.integers(1, 2),
            "gamma": st.sampled_from([0, 1]),
        }
    ),
    st.sampled_from([np.nan, 0.0, 1.0]),
    st.sampled_from(["json", "ubj"]),
)
def test_any_xgboost_model_matches_its_library(seed, kind, parameters, missing, form):
    def matrix(cohort):
        return xgboost.DMatrix(
            cohort[COLUMNS], LABELS[kind](cohort), missing=missing, enable_categorical=True
        )

    objective = {
        "binary": "binary:logistic",
        "continuous": "reg:squarederror",
        "multiclass": "multi:softprob",
    }
    parameters |= {"objective": objective[kind], "num_class": 3 * (kind == "multiclass"), "nthread": 1}
    booster, cohort = xgboost.train(parameters, matrix(awkward(400, seed)), 8), awkward(300, seed + 1)
    content = base64.b64encode(booster.save_raw(form)).decode()
    spec = {
        "family": "xgboost_file",
        "content": content,
        "missing": missing if missing == missing else "empty",
    }
    found = bare(brought(uploaded(cohort), spec, kind), cohort)
    np.testing.assert_allclose(found, booster.predict(matrix(cohort)).reshape(300, -1), rtol=1e-6, atol=1e-6)


@settings(max_examples=15, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.integers(0, 10**6),
    KINDS,
    st.sampled_from(
        [
            {},
            {"zero_as_missing": True},
            {"use_missing": False},
            {"sigmoid": 0.6, "max_bin": 15},
            {"boosting": "dart"},
            {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
        ]
    ),
)
def test_any_lightgbm_model_matches_its_library(seed, kind, parameters):
    booster, cohort = _light(awkward(400, seed), COLUMNS, kind, **parameters), awkward(300, seed + 1)
    found = bare(brought(uploaded(cohort), _light_spec(booster), kind), cohort)
    np.testing.assert_allclose(found, booster.predict(cohort[COLUMNS]).reshape(300, -1), rtol=1e-7, atol=1e-6)


def test_lightgbm_is_followed_to_the_last_bit_of_a_threshold_and_after_storing(apart):
    booster, cohort = _light(awkward(400), ["lactate"], min_data_in_leaf=40), uploaded(awkward(300, 1))
    cuts = booster.trees_to_dataframe().threshold.dropna().to_numpy(float)
    cuts = cuts[np.abs(cuts) < 1e30]
    near = pd.DataFrame({"lactate": [*cuts, *np.nextafter(cuts, -np.inf), *np.nextafter(cuts, np.inf)]})
    model = brought(cohort, _light_spec(booster))
    for own in archive.load(archive.dump(model), Model), read_shared(write_shared(model, None, [])).model:
        np.testing.assert_allclose(predicted(own, near)[:, 0], booster.predict(near), rtol=0, atol=1e-6)
    assert_varies_as_brute_force(model.pipeline, cohort[["lactate"]].to_numpy())


def test_a_gap_that_the_trees_learned_is_theirs_to_read_however_rare_it_is_here():
    cohort = awkward(300, 1)
    here = uploaded(cohort.fillna({"lactate": 1.5}))
    for booster, spec, matrix in (
        (own := _numeric({}), _spec(own, missing="empty"), xgboost.DMatrix),
        (own := _light(awkward(1500), NUMBERS), _light_spec(own), pd.DataFrame),
    ):
        model = brought(here, spec)
        expected = booster.predict(matrix(cohort[NUMBERS]))
        np.testing.assert_allclose(predicted(model, uploaded(cohort))[:, 0], expected, rtol=0, atol=1e-6)
        assert not model.gaps.kept[[one.name for one in model.features].index("age")]


def test_levels_that_an_old_file_lacks_are_asked_for_even_if_they_are_numbers():
    def matrix(cohort):
        return xgboost.DMatrix(cohort[["age", "grade"]], cohort.died, enable_categorical=True)

    booster, cohort = (
        xgboost.train({"objective": "binary:logistic"}, matrix(awkward(600)), 5),
        awkward(300, 1),
    )
    content = json.loads(booster.save_raw("json"))
    del content["learner"]["gradient_booster"]["model"]["cats"]
    spec = {"family": "xgboost_file", "content": json.dumps(content)}
    here = uploaded(cohort).assign(own=booster.predict(matrix(cohort)))
    for asked in spec, spec | {"check_column": "own"}:
        refusal = _refusal(here, asked)
        assert "levels of 'grade'" in refusal.detail
        found = bare(brought(here, _mended(asked, refusal)), cohort)
        np.testing.assert_allclose(found[:, 0], here.own, rtol=0, atol=1e-6)
    assert brought(here, _mended(spec, _refusal(here, spec), 1)).features[1].levels is None


@pytest.mark.parametrize(("missing", "sparse"), [(0, True), (0, False), (-999, False)])
def test_a_number_that_was_taken_for_a_gap_is_asked_about_or_found_by_the_check(missing, sparse):
    training, cohort = (awkward(1500, seed).fillna({"lactate": missing}) for seed in (0, 1))
    booster = _numeric({}, missing=np.nan if sparse else missing, sparse=sparse, cohort=training)
    here = uploaded(cohort).assign(own=booster.predict(xgboost.DMatrix(cohort[NUMBERS], missing=missing)))
    for spec in _spec(booster), _spec(booster, check_column="own"):
        refusal = _refusal(here, spec)
        assert re.search(f"{missing}.* for a gap", refusal.detail.replace("−", "-"))
        found = predicted(brought(here, _mended(spec, refusal)), here)
        np.testing.assert_allclose(found[:, 0], here.own, rtol=0, atol=1e-6)


def test_a_code_that_the_trees_took_for_a_value_stays_one():
    training, cohort = (awkward(1500, seed).fillna({"lactate": -999}) for seed in (0, 1))
    booster = _numeric({}, cohort=training)
    here = uploaded(cohort).assign(own=booster.predict(xgboost.DMatrix(cohort[NUMBERS])))
    for spec in _spec(booster), _spec(booster, check_column="own"):
        np.testing.assert_allclose(predicted(brought(here, spec), here)[:, 0], here.own, rtol=0, atol=1e-6)


def test_a_forest_of_release_1_5_is_not_taken_for_stopped_early():
    booster, cohort = _numeric({"num_parallel_tree": 6, "subsample": 0.7}, 1), awkward(300, 1)
    content = json.loads(booster.save_raw("json"))
    del content["learner"]["gradient_booster"]["model"]["gbtree_model_param"]["num_parallel_tree"]
    content["learner"]["attributes"] = {"best_iteration": "0", "best_ntree_limit": "6"}
    found = bare(brought(uploaded(cohort), {"family": "xgboost_file", "content": content}), cohort)
    np.testing.assert_allclose(found[:, 0], booster.predict(xgboost.DMatrix(cohort[NUMBERS])), atol=1e-6)


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        (lambda risk, _: risk.round(3), None),
        (lambda risk, _: (100 * risk.astype(float)).round(), None),
        (lambda risk, cohort: np.where(cohort.age > 50, risk, np.nan), None),
        (lambda risk, _: 1 - risk, "other class's probability"),
        (lambda risk, _: np.log(risk / (1 - risk)), "log odds"),
        (lambda risk, _: risk.round(), "predicted classes"),
        (lambda risk, _: risk**1.1, "recalibrated"),
        (lambda risk, cohort: np.where(cohort.lactate.isna(), 0.3, risk), "have a gap, in 'lactate'"),
        (
            lambda risk, cohort: risk + 0.001 * (cohort.index == 7),
            "in 1 of the 300 rows checked, most in row 8",
        ),
        (lambda risk, _: risk * np.nan, "is empty"),
    ],
)
def test_the_check_allows_for_rounding_and_names_the_likely_cause(own, cause):
    booster, cohort = _light(awkward(600), NUMBERS), uploaded(awkward(300, 1))
    here = cohort.assign(own=own(booster.predict(cohort[NUMBERS]), cohort))
    spec = _light_spec(booster, check_column="own")
    if cause is None:
        assert "own" not in brought(here, spec).question.features
    else:
        assert cause in (refusal := _refusal(here, spec)).detail
        assert refusal.pointer == "/model/check_column"


def test_the_check_settles_the_rounds_and_the_order_of_classes():
    booster, cohort = _numeric({}), uploaded(awkward(300, 1))
    booster.set_attr(best_iteration="4")
    here = cohort.assign(own=booster[:5].predict(xgboost.DMatrix(cohort[NUMBERS])))
    assert _refusal(here, _spec(booster, check_column="own")).remedies[0].options == {"model": {"rounds": 5}}
    booster = _light(awkward(600), NUMBERS, "multiclass")
    here = cohort.join(pd.DataFrame(booster.predict(cohort[NUMBERS]), columns=[*"abc"]))
    assert brought(here, _light_spec(booster, check_column=[*"abc"]), "multiclass").classes == (
        "I",
        "II",
        "III",
    )
    swapped = _refusal(here, _light_spec(booster, check_column=[*"bca"]), "multiclass")
    assert "'II', 'III' and 'I', in this order" in swapped.detail


def test_an_equation_is_checked_too():
    spec = {"family": "equation", "intercept": -3, "coefficients": {"age": 0.04}, "check_column": "own"}
    here = HERE.assign(own=1 / (1 + np.exp(3 - 0.04 * HERE.age)))
    assert brought(here, spec).family == "equation"
    assert "differ" in _refusal(here, spec | {"intercept": -3.1}).detail


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: re.sub(r"left_child=\S+", "left_child=0", text, count=1), "made its reader fail"),
        (
            lambda text: re.sub(r"left_child=\S+", "left_child=99999999", text, count=1),
            "made its reader fail",
        ),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace("is_linear=0", "is_linear=1"), "linear_tree"),
        (lambda text: "\x80\x04" + text, "Pickles"),
    ],
)
def test_a_damaged_file_ends_only_its_reader(apart, damage, cause):
    text = damage(_light(awkward(400), NUMBERS, rounds=2).model_to_string())
    assert cause in _refusal(HERE, {"family": "lightgbm_file", "content": text}).detail


def test_binary_json_is_read_apart_and_countless_trees_are_not_read_at_all(apart):
    booster, cohort = _numeric({}, 3), awkward(300, 1)
    spec = {"family": "xgboost_file", "content": base64.b64encode(booster.save_raw()).decode()}
    expected = booster.predict(xgboost.DMatrix(cohort[NUMBERS]))
    np.testing.assert_allclose(bare(brought(uploaded(cohort), spec), cohort)[:, 0], expected, atol=1e-6)
    content = json.loads(booster.save_raw("json"))
    content["learner"]["gradient_booster"]["model"]["trees"] = [{}] * 300_000
    assert isinstance(_refusal(HERE, spec | {"content": json.dumps(content)}), LimitError)
