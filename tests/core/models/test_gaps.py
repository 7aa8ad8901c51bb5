"""A prediction is the mean over what its gaps could be, and says how far measuring them could move it."""

import io
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.explain.methods.lime import Lime
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.families.training import model_of, train
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.models.sharing.writing import write_shared
from plurisk.core.models.survival import survival_curves
from plurisk.serving.forecaster import Forecaster
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, study_of, table_of
from tests.support.families import quick

BINARY, NUMBER = {"type": "binary", "column": "y"}, {"type": "continuous", "column": "y"}


def fitted(frame, family="logistic", outcome=BINARY, settings=None, **question):
    study, recipe = study_of(frame, outcome, **question), quick(family, **settings or {})
    return model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))


def matrix_of(model, frame):
    return read_dataset(table_of(frame), model.features, model.conventions).matrix


def without(frame, *names):
    return frame.assign(**dict.fromkeys(names, np.nan))


def pressures(rows, seed=0):
    """Given `sbp`, `dbp` is normal about 0.9 `sbp`, with a variance of 0.19."""
    random = np.random.default_rng(seed)
    sbp = random.normal(size=rows)
    dbp = 0.9 * sbp + np.sqrt(0.19) * random.normal(size=rows)
    return pd.DataFrame(
        {"sbp": sbp, "dbp": dbp, "y": 1 * (random.random(rows) < expit(2.5 * sbp - 2 * dbp - 1))}
    )


def risk_given_sbp(sbp, risk=lambda sbp, dbp: expit(2.5 * sbp - 2 * dbp - 1)):
    (nodes, weights), sbp = np.polynomial.hermite_e.hermegauss(30), np.asarray(sbp)[:, None]
    return risk(sbp, 0.9 * sbp + np.sqrt(0.19) * nodes).reshape(len(sbp), -1) @ weights / weights.sum()


def mixed(rows, seed):
    """A skewed value, a flag, a grade and a category whose levels have no order, all related."""
    random = np.random.default_rng(seed)
    u, v = random.normal(size=(2, rows))
    pull = 1.5 * np.column_stack([u, -u, v, 0 * u]) + random.gumbel(size=(rows, 4))
    frame = pd.DataFrame(
        {
            "age": (60 + 10 * u).round(),
            "proxy": (v + 0.5 * random.normal(size=rows)).round(2),
            "lab": np.exp(0.6 * v + 0.3 * u + 0.4 * random.normal(size=rows)).round(2),
            "ventilated": 1 * (u + v + 0.6 * random.logistic(size=rows) > 1),
            "grade": np.digitize(v + 0.6 * random.normal(size=rows), [-1, 0, 1]),
            "ward": np.array(list("abcd"))[pull.argmax(axis=1)],
        }
    )
    wards = 1.2 * (frame.ward == "b") - (frame.ward == "c")
    score = 0.4 * u + 0.8 * frame.lab + 1.5 * frame.ventilated + 0.4 * frame.grade + wards - 3
    return frame.assign(y=1 * (random.random(rows) < expit(score))), expit(score.to_numpy())


@cache
def mixed_model(*lacking):
    return fitted(mixed(4000, 0)[0].drop(columns=list(lacking)))


@pytest.mark.parametrize("gaps", ["none", "by chance", "by the other value"])
def test_the_risk_is_that_of_the_closed_form(gaps):
    frame, random = pressures(6000), np.random.default_rng(1)
    share = {"none": 0, "by chance": 0.3, "by the other value": expit(2 * frame.sbp - 1)}[gaps]
    frame["dbp"] = frame.dbp.mask(random.random(len(frame)) < share)
    model = fitted(frame, missing="multiple", settings={"imputations": 5})
    sbp = np.array([-1.5, 0, 1.5])
    served = model.predict(np.column_stack([sbp, np.full(3, np.nan)]))[:, 0]
    # The fitted function itself, averaged over the true distribution of what is missing.
    own = risk_given_sbp(
        sbp, lambda *both: model.pipeline.predict(np.dstack(np.broadcast_arrays(*both)).reshape(-1, 2))
    )
    # Where the highest values are the ones that go unmeasured, the quantiles end too soon.
    assert served == pytest.approx(own, abs=0.05 if gaps == "by the other value" else 0.02)


def test_gaps_are_averaged_over_out_of_fold_too():
    frame = pressures(3000)
    gaps = np.random.default_rng(1).random(len(frame)) < 0.3
    study = study_of(frame.assign(dbp=frame.dbp.mask(gaps)), BINARY, missing="multiple", folds=3)
    predictions = train(study, quick("logistic", imputations=5), 0, "cpu").validation.predictions[gaps, 0]
    assert np.abs(predictions - risk_given_sbp(frame.sbp[gaps])).mean() < 0.025


@pytest.mark.parametrize(
    "lacking", [["lab"], ["ventilated"], ["grade"], ["ward"], ["lab", "ventilated", "ward"]]
)
def test_it_matches_a_model_that_was_fitted_without_the_features(lacking):
    new, truth = mixed(3000, 1)

    def loss(model, frame):
        risks = model.predict(matrix_of(model, frame))[:, 0]
        return -np.mean(truth * np.log(risks) + (1 - truth) * np.log1p(-risks))

    assert loss(mixed_model(), without(new, *lacking)) < loss(mixed_model(*lacking), new) + 0.002


@pytest.mark.parametrize("name", ["lab", "grade"])
def test_the_range_holds_the_risk_that_the_true_value_gives(name):
    model, new = mixed_model(), mixed(1000, 1)[0]
    true = model.predict(matrix_of(model, new))[:, 0]
    answers = Forecaster(model).answers(matrix_of(model, without(new, name)))
    feature, low, high, *others = answers.if_known.T
    assert (feature == list(new).index(name)).all()
    assert np.isnan(others).all()
    assert ((low <= answers.outputs[:, 0]) & (answers.outputs[:, 0] <= high)).all()
    assert 0.85 < ((low - 1e-12 <= true) & (true <= high + 1e-12)).mean() < (0.93 if name == "lab" else 0.99)


def test_the_interval_covers_the_true_average():
    covered = []
    for seed in range(30):
        sbp = np.linspace(-1.5, 1.5, 5)
        answers = Forecaster(
            train(study_of(pressures(500, seed), BINARY, folds=2), quick("logistic"), 0, "cpu").model
        )
        low, high = answers.answers(np.column_stack([sbp, np.full(5, np.nan)])).interval.T
        covered += [(low <= risk_given_sbp(sbp)) & (risk_given_sbp(sbp) <= high)]
    assert np.mean(covered) >= 0.93


def test_a_row_gets_the_same_answer_alone_and_among_others():
    model, random = mixed_model(), np.random.default_rng(0)
    matrix = matrix_of(model, mixed(2500, 1)[0])
    matrix[random.random(matrix.shape) < 0.3] = np.nan
    forecaster = Forecaster(model)
    together = forecaster.answers(matrix)
    np.testing.assert_allclose(together.outputs, model.predict(matrix), atol=1e-12)
    widths = np.nan_to_num(together.if_known[:, 2::3] - together.if_known[:, 1::3])
    assert (np.diff(widths) <= 0).all()
    for row in np.flatnonzero(np.isnan(matrix).any(axis=1))[::40]:
        alone = forecaster.answers(matrix[[row]])
        np.testing.assert_allclose(alone.outputs[0], together.outputs[row], atol=1e-12)
        np.testing.assert_allclose(alone.if_known[0], together.if_known[row], atol=1e-12)


def test_a_gap_that_is_common_and_informative_keeps_the_models_own_reading():
    random = np.random.default_rng(0)
    ill, age = random.random(2000) < 0.4, random.normal(size=2000)
    lactate = np.where(ill, random.normal(size=2000), np.nan)
    risk = expit(np.where(ill, lactate, -3) + 0.5 * age)
    model = fitted(
        pd.DataFrame({"age": age, "lactate": lactate, "y": 1 * (random.random(2000) < risk)}), "gam"
    )
    row = np.array([[0, np.nan]])
    assert model.predict(row) == model.pipeline.predict(row)
    assert model.predict(row).item() == pytest.approx(expit(-3), abs=0.02)
    assert Forecaster(model).answers(row).if_known[0, 2] > 0.6


def test_a_gap_that_a_whole_level_has_keeps_its_reading_there_and_is_drawn_elsewhere():
    random = np.random.default_rng(0)
    smoker, years = random.integers(0, 2, 2000), random.normal(size=2000)
    frame = pd.DataFrame({"smoker": smoker, "years": np.where(smoker, years, np.nan)})
    risk = expit(np.where(smoker, 2 * years - 2, -1.3))
    model = fitted(frame.assign(y=1 * (random.random(2000) < risk)))
    rows = np.array([[0, np.nan], [1, np.nan]])
    assert model.predict(rows)[0] == model.pipeline.predict(rows)[0]
    assert model.predict(rows)[:, 0] == pytest.approx([expit(-1.3), expit(2 * years - 2).mean()], abs=0.03)


def test_a_points_score_keeps_the_rule_on_its_card():
    frame = mixed(600, 0)[0]
    model = fitted(frame, "points")
    matrix = matrix_of(model, without(frame, "lab", "ventilated"))
    assert (model.predict(matrix) == model.pipeline.predict(matrix)).all()


def test_a_survival_curve_passes_through_the_averaged_risk():
    study, recipe = clinic_study("time_to_event"), quick("cox")
    model = model_of(study, recipe, recipe.refit(study.cohort, 0, "cpu"))
    matrix = matrix_of(model, without(clinic(20, 1)[FEATURES], "age"))
    curves = survival_curves(model.pipeline, matrix, [OUTCOMES["time_to_event"]["horizon"]], model.gaps)
    assert [one.risk for one in curves] == pytest.approx(model.predict(matrix), abs=1e-8)


def explained(method, model, frame):
    return method.explain(ExplanationContext({"m": model}, table_of(frame), None, 0), "m").entry.rows[0]


def test_an_explanation_credits_the_known_value_with_what_it_tells_of_the_gap():
    frame = pressures(3000)
    frame["y"] = 2.5 * frame.sbp - 2 * frame.dbp + np.random.default_rng(1).normal(size=3000) / 10
    model, rows = fitted(frame, "linear", NUMBER), [{"sbp": 1.5, "dbp": None}]
    shap = explained(Shap(rows=rows, background=1000), model, frame)
    sbp, dbp = (term.contribution.value for term in shap.contributions)
    assert (sbp, dbp) == (pytest.approx(0.7 * 1.5, abs=0.1), 0)
    assert shap.value == model.predict(np.array([[1.5, np.nan]])).item() == pytest.approx(shap.baseline + sbp)

    gappy = frame.assign(dbp=frame.dbp.mask(frame.index % 3 == 0))
    assert [term.feature for term in explained(Lime(rows=rows), model, gappy).contributions] == ["sbp"]
    curve = explained(CeterisParibus(rows=rows, points=5), model, frame).features[0]
    assert curve.values == model.predict(np.column_stack([curve.grid, np.full(5, np.nan)]))[:, 0].tolist()


def test_an_archive_draws_alike_and_holds_no_patients_value():
    frame = pressures(400)
    model = fitted(frame)
    data = write_shared(model, None, [])
    shared, rows = read_shared(data).model, np.array([[1, np.nan], [np.nan, 0.5]])
    assert (shared.predict(rows) == model.predict(rows)).all()
    assert not np.isin(shared.gaps.copula.quantiles, frame[["sbp", "dbp"]]).any()
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        assert sum(one.file_size for one in file.infolist()) < frame.to_numpy().nbytes


def test_a_covariance_of_few_patients_stays_at_home():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(150, 40))).add_prefix("x").assign(y=random.integers(0, 2, 150))
    assert read_shared(write_shared(fitted(frame, "ridge"), None, [])).model.gaps is None
