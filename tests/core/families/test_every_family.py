"""What holds for every family and every outcome that it fits."""

import warnings
from functools import cache

import numpy as np
import pytest
from pydantic import TypeAdapter

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.errors import InputError
from plurisk.core.families.catalogue import FAMILIES, FamilySpec, check_family
from plurisk.core.families.training import train, unread_features
from plurisk.core.limits import Limits
from plurisk.core.models import archive
from plurisk.core.models.pipeline import Pipeline, predict_together
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, study_as_sent, study_of
from tests.support.families import assert_varies_as_brute_force, quick, usual_outcome

PAIRS = [(name, kind) for name, family in FAMILIES.items() for kind in OUTCOMES if kind in family.outcomes]
every_pair = pytest.mark.parametrize(("name", "kind"), PAIRS)
every_family = pytest.mark.parametrize("name", FAMILIES)


@cache
def default_fit(name, kind):
    with warnings.catch_warnings(action="error"):
        return FAMILIES[name]().fit(clinic_study(kind).cohort, 0, "cpu")


@cache
def unseen(kind):
    return clinic_study(kind, rows=2000, seed=1).cohort


@every_pair
def test_the_stored_predictor_matches_the_fitting_library_after_a_save_and_load(name, kind):
    fit, matrix = default_fit(name, kind), unseen(kind).matrix.copy()
    matrix[::7, 0] = np.nan
    pipeline = archive.load(archive.dump(fit.export()), Pipeline)
    rtol = 1e-5 if kind == "continuous" else 0
    np.testing.assert_allclose(pipeline.predict(matrix), fit.predict(matrix), atol=1e-6, rtol=rtol)
    assert np.array_equal(pipeline.predict(matrix), fit.export().predict(matrix))


@every_pair
def test_the_defaults_predict_unseen_patients_well_and_without_bias(name, kind):
    target = unseen(kind).target
    y = np.eye(3)[target.y.astype(int)] if kind == "multiclass" else target.y[:, None]
    predicted = default_fit(name, kind).export().predict(unseen(kind).matrix)
    mean = np.average(y, axis=0, weights=target.censoring_weights)
    error, null = (target.censoring_weights @ np.square(y - guess).sum(axis=1) for guess in (predicted, mean))
    assert error < (0.25 if kind == "continuous" else 0.92) * null
    np.testing.assert_allclose(predicted.mean(axis=0), mean, atol=0.3 if kind == "continuous" else 0.06)


@every_pair
def test_changing_one_feature_equals_brute_force(name, kind):
    assert_varies_as_brute_force(default_fit(name, kind).export(), unseen(kind).matrix[:70])


@every_pair
def test_a_patient_scores_the_same_alone_as_in_a_batch(name, kind):
    pipeline, matrix = default_fit(name, kind).export(), unseen(kind).matrix[:300]
    alone = np.concatenate([pipeline.predict(row[None]) for row in matrix[:20]])
    np.testing.assert_allclose(alone, pipeline.predict(matrix)[:20], rtol=0, atol=1e-12)


@every_pair
def test_absurd_values_and_empty_rows_get_finite_predictions(name, kind):
    matrix = unseen(kind).matrix[:4].copy()
    matrix[0, 0], matrix[1, 0], matrix[2, [0, 1, 5]], matrix[3] = 1e308, -1e308, 1e30, np.nan
    with warnings.catch_warnings(action="error"):
        predicted = default_fit(name, kind).export().predict(matrix)
    assert np.isfinite(predicted).all()
    assert kind == "continuous" or ((predicted >= 0) & (predicted <= 1)).all()


@every_family
def test_the_chosen_settings_give_the_same_model_again(name):
    kind = usual_outcome(name)
    fit = default_fit(name, kind)
    again = FAMILIES[name](**fit.chosen).fit(clinic_study(kind).cohort, 0, "cpu")
    np.testing.assert_allclose(
        again.predict(unseen(kind).matrix), fit.predict(unseen(kind).matrix), atol=1e-9
    )


@every_family
def test_threads_do_not_change_the_fit(name, monkeypatch):
    cohort, stored = clinic_study(usual_outcome(name)).cohort, []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        stored.append(quick(name).fit(cohort.take(slice(None)), 3, "cpu").predict(cohort.matrix))
    assert np.array_equal(*stored)


@every_family
def test_a_new_level_counts_as_missing(name):
    study = clinic_study(usual_outcome(name))
    row = {"age": 70, "Na [mmol/L]": None, "smoker": 1, "age<65": "no", "noise": 0}
    rows = [row | {"ward": ward} for ward in ("burns", None)]
    patients = read_rows(rows, study.cohort.features, study.conventions)
    new, missing = default_fit(name, usual_outcome(name)).export().predict(patients.matrix)
    assert patients.new_level[0].any()
    assert new == pytest.approx(missing, abs=1e-12)


@every_family
def test_constant_columns_are_named_and_change_nothing_else(name):
    outcome, frame = OUTCOMES[usual_outcome(name)], clinic(200).assign(site=7, rare=0)
    frame.loc[3, "rare"] = 1
    plain = train(study_of(frame, outcome, features=FEATURES, folds=2), quick(name), 0, "cpu")
    study = study_of(frame, outcome, features=[*FEATURES, "site", "rare"], folds=2)
    trained = train(study, quick(name), 0, "cpu")

    named = {notice.code: notice.columns for notice in [*study.design.warnings, *trained.warnings]}
    assert (named["constant_column"], named["constant_in_fold"]) == (["site"], ["rare"])
    fold = study.held_out(study.design.fold[3])
    np.testing.assert_allclose(
        trained.validation.predictions[fold], plain.validation.predictions[fold], atol=1e-9
    )


@every_family
def test_every_draw_from_the_search_space_is_a_valid_setting(name):
    family, rng = FAMILIES[name], np.random.default_rng(0)
    for _ in range(50):
        drawn = {
            key: space.draw(rng, family.model_fields[key].annotation is int)
            for key, space in family.search_space.items()
        }
        settings = TypeAdapter(FamilySpec).validate_python({"family": name, **drawn})
        assert settings.model_dump(include=set(drawn)) == drawn


@pytest.mark.parametrize("name", [name for name, kind in PAIRS if kind == "time_to_event"])
def test_a_late_event_in_a_held_out_fold_changes_no_risk_by_the_horizon(name):
    frame, risks = clinic(200), []
    for time in (frame.years.max() + 1, 500):
        frame.loc[0, ["years", "status"]] = time, 1
        study = study_as_sent(frame, OUTCOMES["time_to_event"], features=FEATURES, folds=2)
        risks.append(train(study, quick(name), 0, "cpu").validation.predictions)
    np.testing.assert_allclose(*risks, atol=1e-12)


def test_a_column_that_imputation_makes_constant_is_named():
    frame = clinic().assign(ventilated=lambda rows: np.where(rows.smoker == 1, 1, np.nan))
    cohort = study_of(frame, OUTCOMES["binary"], features=["age", "ventilated"]).cohort
    (notice,) = unread_features(cohort, quick("logistic").fit(cohort, 0, "cpu").export().encoder)
    assert notice.columns == ["ventilated"]


@pytest.mark.parametrize(("name", "kind"), sorted({(n, k) for n in FAMILIES for k in OUTCOMES} - set(PAIRS)))
def test_any_other_pairing_is_refused_with_the_families_that_fit(name, kind):
    with pytest.raises(InputError, match=r"These do: .*'ridge'.*'xgboost'") as refusal:
        check_family(FAMILIES[name](), clinic_study(kind).design, Limits(), "/model")
    assert refusal.value.detail.count(f"'{name}'") == 1


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "kind"), [pair for pair in PAIRS if FAMILIES[pair[0]].accelerated])
def test_cuda_agrees_with_the_cpu(name, kind):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    # XGBoost samples rows and columns with another generator on a GPU.
    settings = {"subsample": 1, "colsample_bytree": 1} if name == "xgboost" else {}
    cohort, matrix = clinic_study(kind, rows=2000).cohort, unseen(kind).matrix
    cpu, gpu = (quick(name, **settings).fit(cohort, 0, device) for device in ("cpu", "gpu"))
    on_cpu = cpu.export().predict(matrix)
    np.testing.assert_allclose(gpu.export().predict(matrix), gpu.predict(matrix), atol=1e-6, rtol=1e-5)
    assert np.abs(gpu.export().predict(matrix) - on_cpu).mean() < 0.05 * on_cpu.std()


def test_models_predict_together_as_they_do_alone():
    cohort = clinic_study("binary").cohort
    families = [
        *(quick(name) for name, kind in PAIRS if kind == "binary"),
        *(quick("xgboost", reduce={"method": method, "components": 2}) for method in ("pca", "svd")),
    ]
    pipelines = [family.fit(cohort, 0, "cpu").export() for family in families]
    assert 1 < len({one.encoder.identity for one in pipelines}) < len(pipelines)
    alone = [one.link(one.predictor.scores(one.encoder.encode(cohort.matrix))) for one in pipelines]
    np.testing.assert_allclose(predict_together(pipelines, cohort.matrix), alone, rtol=1e-12)
