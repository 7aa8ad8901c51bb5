import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from plurisk.client.errors import ClientError, ProblemError
from plurisk.client.estimators.export import estimator_settings
from plurisk.core.errors import InputError
from plurisk.core.models.equations.export import equation_of, has_equation
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.models.sharing.writing import write_shared
from tests.support.cohorts import table_of
from tests.support.foreign import LABELS, awkward, uploaded
from tests.support.monitoring import brought, predicted

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")

NUMBERS, CATEGORIES = ["age", "smoker", "admissions", "lactate", "body mass"], ["ward", "grade", "frailty"]
COLUMNS = NUMBERS + CATEGORIES
SMALL = {"n_estimators": 6, "random_state": 0}
LIGHT = SMALL | {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5}
MODELS = {
    "logistic": (linear_model.LogisticRegression(), linear_model.Ridge()),
    "sparse": (linear_model.LogisticRegression(C=0.05, l1_ratio=1, solver="saga"), linear_model.Lasso(0.05)),
    "forest": (ensemble.RandomForestClassifier(**SMALL), ensemble.RandomForestRegressor(**SMALL)),
    "extra": (ensemble.ExtraTreesClassifier(**SMALL), ensemble.ExtraTreesRegressor(**SMALL)),
    "tree": (tree.DecisionTreeClassifier(max_depth=5), tree.DecisionTreeRegressor(max_depth=5)),
    "boosted": (ensemble.GradientBoostingClassifier(**SMALL), ensemble.GradientBoostingRegressor(**SMALL)),
    "binned": (
        ensemble.HistGradientBoostingClassifier(max_iter=6),
        ensemble.HistGradientBoostingRegressor(max_iter=6),
    ),
    "xgboost": (xgboost.XGBClassifier(**SMALL, n_jobs=1), xgboost.XGBRegressor(**SMALL, n_jobs=1)),
    "lightgbm": (lightgbm.LGBMClassifier(**LIGHT), lightgbm.LGBMRegressor(**LIGHT)),
}
IMPUTERS = [
    SimpleImputer(),
    SimpleImputer(strategy="median", add_indicator=True),
    SimpleImputer(strategy="constant", fill_value=0),
]
SCALERS = [
    "passthrough",
    preprocessing.StandardScaler(),
    preprocessing.MinMaxScaler(),
    preprocessing.RobustScaler(),
    preprocessing.MaxAbsScaler(),
]
ENCODERS = [
    preprocessing.OneHotEncoder(handle_unknown="ignore"),
    preprocessing.OneHotEncoder(drop="first", min_frequency=70),
    preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    preprocessing.TargetEncoder(),
    make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder()),
]


def imported(estimator, cohort, outcome="binary", **settings):
    frame = uploaded(cohort)
    return brought(frame, estimator_settings(estimator, table_of(frame).columns, frame, settings), outcome)


def assert_matches(model, estimator, cohort, given):
    own = estimator.predict_proba(given) if is_classifier(estimator) else estimator.predict(given)[:, None]
    own = own[:, 1:] if own.shape[1] == 2 else own
    np.testing.assert_allclose(predicted(model, uploaded(cohort)), own, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4, deadline=None, derandomize=True, phases=[Phase.generate])
@given(data=st.data())
def test_any_usual_pipeline_matches_its_library_on_new_patients(name, data):
    seed, kind = data.draw(st.integers(0, 10**6)), data.draw(st.sampled_from(list(LABELS)))
    imputer, scaler, encoder = (data.draw(st.sampled_from(each)) for each in (IMPUTERS, SCALERS, ENCODERS))
    steps = make_column_transformer(
        (make_pipeline(imputer, scaler), NUMBERS),
        (encoder, CATEGORIES),
        sparse_threshold=0 if name == "binned" else data.draw(st.sampled_from([0, 1])),
    )
    training, here, later = (awkward(400, seed + k) for k in range(3))
    estimator = clone(make_pipeline(steps, VarianceThreshold(), MODELS[name][kind == "continuous"]))
    estimator.fit(uploaded(training), LABELS[kind](training))
    assert_matches(imported(estimator, here, kind), estimator, later, uploaded(later))


@pytest.mark.parametrize("name", ["binned", "xgboost", "lightgbm"])
@pytest.mark.parametrize("kind", LABELS)
def test_a_booster_takes_a_frames_categories_and_gaps_itself(name, kind):
    training, here, later = (awkward(400, seed) for seed in range(3))
    estimator = clone(MODELS[name][kind == "continuous"])
    estimator.set_params(**{"enable_categorical": True} if name == "xgboost" else {})
    estimator.fit(training[COLUMNS], LABELS[kind](training))
    assert_matches(imported(estimator, here, kind), estimator, later, later[COLUMNS])


def test_bare_boosters_arrays_searches_and_early_stopping():
    training, here = awkward(400), awkward(300, 1)
    array = training[NUMBERS].to_numpy()
    search = GridSearchCV(ensemble.RandomForestClassifier(**SMALL), {"max_depth": [2, 4]}, cv=2)
    stopped = xgboost.XGBClassifier(n_estimators=50, early_stopping_rounds=3, missing=0, n_jobs=1)
    stopped.fit(array, training.died, eval_set=[(here[NUMBERS].to_numpy(), here.died)], verbose=False)
    for estimator in search.fit(array, training.died), stopped:
        with pytest.raises(ClientError, match="takes 5 columns"):
            imported(estimator, here)
        assert_matches(imported(estimator, here, columns=NUMBERS), estimator, here, here[NUMBERS].to_numpy())
    booster = stopped.get_booster()
    with pytest.raises(InputError, match="seem to have taken 0"):
        imported(booster, here, columns=NUMBERS)
    found = predicted(imported(booster, here, columns=NUMBERS, missing=0), uploaded(here))
    np.testing.assert_allclose(
        found[:, 0], booster.inplace_predict(here[NUMBERS].to_numpy(), missing=0), atol=1e-6
    )


@pytest.mark.parametrize("name", ["logistic", "forest", "lightgbm"])
def test_classes_are_matched_by_name_whatever_their_order(name):
    training, here = (
        awkward(400, seed).assign(died=lambda own: np.where(own.died, "died", "survived")) for seed in (0, 1)
    )
    estimator = clone(make_pipeline(SimpleImputer(), MODELS[name][0])).fit(training[NUMBERS], training.died)
    model = imported(estimator, here, {"type": "binary", "column": "died", "positive": "died"})
    np.testing.assert_allclose(
        predicted(model, uploaded(here)), estimator.predict_proba(here[NUMBERS])[:, :1], atol=1e-6
    )
    with pytest.raises(InputError, match="classes are 'died' and 'survived'"):
        imported(estimator, awkward(300))
    estimator.fit(training[NUMBERS], training.stage)
    model = imported(
        estimator, here, {"type": "multiclass", "column": "stage", "classes": ["III", "I", "II"]}
    )
    expected = estimator.predict_proba(here[NUMBERS])[:, [2, 0, 1]]
    np.testing.assert_allclose(predicted(model, uploaded(here)), expected, atol=1e-6)


def test_a_regression_keeps_its_codes_new_levels_and_equation():
    training, here = (awkward(400, seed).fillna({"lactate": -1}) for seed in (0, 1))
    training = training[training.ward != "burns"]
    filling = SimpleImputer(strategy="constant", fill_value="missing")
    words = make_pipeline(filling, preprocessing.OneHotEncoder(handle_unknown="ignore"))
    numbers = make_pipeline(SimpleImputer(missing_values=-1), preprocessing.StandardScaler())
    steps = make_column_transformer((numbers, NUMBERS), (words, ["ward"]))
    estimator = make_pipeline(steps, linear_model.LogisticRegression()).fit(uploaded(training), training.died)
    model = imported(estimator, here)
    for own in model, read_shared(write_shared(model, None, [])).model:
        assert_matches(own, estimator, here, uploaded(here))
    assert not has_equation(model)
    plain = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    plain.fit(training[["age", "smoker"]], training.died)
    terms = equation_of(imported(plain, here)).scores[0].terms
    assert [term.coefficient for term in terms] == pytest.approx(plain[1].coef_[0] / plain[0].scale_)


def test_a_gap_that_the_estimator_would_fail_on_is_averaged_over():
    training, here = awkward(400).dropna(), awkward(400, 1)
    for name in "logistic", "boosted":
        model = imported(clone(MODELS[name][0]).fit(training[NUMBERS], training.died), here)
        assert not model.gaps.kept.any()


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([KNNImputer(), linear_model.LogisticRegression()], "KNNImputer"),
        ([preprocessing.FunctionTransformer(np.log1p), linear_model.LogisticRegression()], "it calls log1p"),
        ([preprocessing.PolynomialFeatures(), linear_model.LogisticRegression()], "PolynomialFeatures"),
        ([preprocessing.MinMaxScaler(clip=True), linear_model.LogisticRegression()], r"clip=True"),
        ([svm.LinearSVC()], "LinearSVC .* no risks"),
        ([CalibratedClassifierCV(cv=2)], "CalibratedClassifierCV"),
        ([linear_model.PoissonRegressor()], "PoissonRegressor"),
        ([ensemble.GradientBoostingClassifier(loss="exponential", **SMALL)], "'exponential'"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(steps, named):
    cohort = awkward(200)
    with pytest.raises((ClientError, InputError), match=named):
        imported(make_pipeline(*steps).fit(cohort[["age", "smoker"]], cohort.died), cohort)


def test_the_check_catches_a_class_that_predicts_in_its_own_way():
    class Cautious(linear_model.LogisticRegression):
        def predict_proba(self, rows):
            return super().predict_proba(rows).clip(0.3, 0.7)

    cohort = awkward(200)
    with pytest.raises(InputError, match="Our predictions differ"):
        imported(Cautious().fit(cohort[["age", "smoker"]], cohort.died), cohort)


def test_a_level_called_missing_is_one_in_a_validation_a_batch_and_a_single_prediction(client, tmp_path):
    cohort = awkward(600)
    cohort["ward"] = cohort.ward.cat.add_categories("missing").fillna("missing")
    estimator = lightgbm.LGBMClassifier(**LIGHT | {"n_estimators": 30}).fit(cohort[COLUMNS], cohort.died)
    estimator.booster_.save_model(tmp_path / "model.txt")
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    dataset, expected = (
        client.datasets.upload(tmp_path / "cohort.csv").wait(),
        estimator.predict_proba(cohort[COLUMNS])[:, 1],
    )
    for started in (
        client.models.import_estimator(dataset, "died", estimator),
        client.models.import_file(dataset, "died", tmp_path / "model.txt", "lightgbm_file"),
    ):
        model = started.wait()
        assert "check_values" not in model.model_dump_json()
        batch = client.batch_predictions.rows(client.models.batch_predict(model, dataset, force=True).wait())
        for answers in batch, client.models.predict(model, cohort[COLUMNS], force=True):
            np.testing.assert_allclose(answers["value"], expected, rtol=0, atol=1e-6)
    cohort.loc[:20, "ward"] = None
    mixed = client.datasets.upload(cohort).wait()
    with pytest.raises(ProblemError, match="has the level 'missing' of 'ward'"):
        client.models.batch_predict(model, mixed, force=True)
    kept = client.datasets.upload(cohort, not_missing=["missing"]).wait()
    assert client.models.import_estimator(kept, "died", estimator).wait().origin == "imported"
