import json
from functools import cache

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from plurisk.core.errors import InputError
from plurisk.core.evaluate.comparison import ScoredModel
from plurisk.core.evaluate.evaluation import evaluate_model, summarise
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.families.training import train
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.models import archive
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_of, table_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRAME = clinic().assign(patient=np.arange(400))
SECOND = clinic(900, seed=1).assign(patient=np.arange(900) + 1000)


@cache
def trained(kind="binary", rounds=20, missing="impute"):
    study = study_of(FRAME, OUTCOMES[kind], features=FEATURES, patient_id="patient", missing=missing, folds=3)
    return train(study, XGBoost(rounds=rounds, eta=0.2, max_depth=2), 0, "cpu")


def evaluate(fits, second=None, **fields):
    spec, external = EvaluationSpec(**fields), second is not None
    table = table_of(second if external else FRAME)
    spec.check({f"m{i}": fit.model for i, fit in enumerate(fits)}, table, external)
    parts = [
        evaluate_model(
            spec,
            f"m{i}",
            fit.model,
            table,
            *((None, table_of(FRAME)) if external else (fit.validation, None)),
        )
        for i, fit in enumerate(fits)
    ]
    return summarise(spec, [archive.load(archive.dump(part), ScoredModel) for part in parts])


def codes(result):
    return {notice.code: notice for notice in result.warnings}


@pytest.mark.parametrize("second", [None, SECOND], ids=["out of fold", "second cohort"])
@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_outcome_gives_a_whole_result(kind, second):
    result = evaluate([trained(kind), trained(kind, 2)], second, subgroups=["smoker"])
    json.dumps(result.model_dump(), allow_nan=False)
    good, poor = result.models
    (difference,) = result.across_models.differences
    for name, estimate in good.metrics.items():
        assert estimate.low < estimate.value < estimate.high
        assert difference.metrics[name].value == pytest.approx(poor.metrics[name].value - estimate.value)
    assert difference.metrics["rmse" if kind == "continuous" else "brier"].low > 0
    assert sum(group.rows for group in good.subgroups) == good.rows == (400 if second is None else 900)
    assert (len(good.thresholds), len(good.net_benefit)) == ((0, 0) if kind == "continuous" else (4, 99))
    assert (result.shifts is None) == (second is None)


def test_pairing_makes_a_difference_more_precise_than_either_model():
    result = evaluate([trained(), trained(rounds=25), trained()], thresholds=[0.3])
    close, same = result.across_models.differences
    own, paired = result.models[0].metrics["roc_auc"], close.metrics["roc_auc"]
    assert paired.high - paired.low < (own.high - own.low) / 4
    assert dict(same.metrics["roc_auc"]) == {"value": 0, "low": 0, "high": 0}
    first, second = (model.thresholds[0].net_benefit.value for model in result.models[:2])
    assert close.net_benefit[0].difference.value == pytest.approx(second - first)


def test_models_that_use_different_rows_are_compared_on_those_they_share():
    everyone, complete = trained(), trained(missing="drop_rows")
    result, rows = evaluate([everyone, complete]), complete.validation.rows
    areas = [
        roc_auc_score(FRAME.died[rows], risks)
        for risks in (everyone.validation.predictions[rows], complete.validation.predictions)
    ]
    assert result.across_models.rows == len(rows) == 400 - result.models[1].exclusions.missing_features
    assert result.across_models.differences[0].metrics["roc_auc"].value == pytest.approx(areas[1] - areas[0])
    assert "different_rows" in codes(result)


def test_subgroups_hold_every_row_and_small_ones_are_flagged():
    result = evaluate([trained()], subgroups=["Ward ", "stay", {"column": "age", "cuts": [65, 50]}])
    groups = {(group.column, group.level): group for group in result.models[0].subgroups}
    risk = trained().validation.predictions[:, 0]
    for key, rows in {
        ("ward", "<65"): FRAME.ward == "<65",
        ("ward", None): FRAME.ward.isna(),
        ("age", "50 to <65"): FRAME.age.between(50, 64),
        ("age", ">=65"): FRAME.age >= 65,
    }.items():
        assert (groups[key].rows, groups[key].events) == (rows.sum(), FRAME.died[rows].sum())
        assert groups[key].metrics["roc_auc"].value == pytest.approx(
            roc_auc_score(FRAME.died[rows], risk[rows])
        )
    assert (groups["ward", None].small, groups["age", ">=65"].small) == (True, False)
    assert [g.rows for g in groups.values() if g.column == "stay"] == pytest.approx([100] * 4, abs=2)
    assert "ward" in codes(result)["small_subgroup"].columns


def test_a_number_that_is_mostly_zero_is_split_from_its_zeros():
    second = SECOND.assign(packs=np.maximum(np.arange(900) - 799, 0))
    groups = evaluate([trained()], second, subgroups=["packs"]).models[0].subgroups
    assert [(group.level, group.rows) for group in groups] == [("<1", 800), (">=1", 100)]


def test_shifts_name_the_features_that_moved_and_no_others():
    assert "feature_shift" not in codes(evaluate([trained()], SECOND))
    moved = SECOND.assign(
        age=SECOND.age + 12,
        ward=SECOND.ward.replace("cardiac", "renal"),
        noise=SECOND.noise.where(SECOND.index < 500),
    )
    result = evaluate([trained()], moved)
    shifts = {shift.feature: shift for shift in result.shifts}
    assert set(codes(result)["feature_shift"].columns) == {"age", "ward", "noise"}
    assert shifts["age"].distance == pytest.approx(ks_2samp(FRAME.age, moved.age).statistic)
    assert shifts["age"].standardized_difference == pytest.approx(12 / FRAME.age.std(), abs=0.1)
    assert shifts["noise"].missing_in_cohort == pytest.approx(4 / 9)
    assert codes(result)["new_level"].columns == ["ward"]
    assert codes(result)["out_of_range"].columns[0] == "age"


def test_a_second_cohort_accounts_for_every_row_and_for_shared_patients():
    second = SECOND.assign(died=SECOND.died.where(SECOND.index >= 30))
    result = evaluate([trained(missing="drop_rows")], second)
    complete = len(second.dropna())
    left = result.exclusions
    assert (result.models[0].rows, left.missing_outcome, left.missing_features) == (
        complete,
        30,
        870 - complete,
    )
    again = evaluate([trained()], SECOND.assign(patient=SECOND.patient - 610))
    assert (again.models[0].rows, again.exclusions.training_rows) == (890, 10)
    counted_anew = evaluate([trained()], SECOND.assign(patient=SECOND.patient - 1000))
    assert counted_anew.models[0].rows == 900
    assert "missing_patient_id" in codes(evaluate([trained()], SECOND.drop(columns="patient")))


def test_a_class_is_calibrated_against_the_rest():
    fit = trained("multiclass")
    assert evaluate([fit]).models[0].class_ == FRAME.stage.value_counts().idxmin()
    model = evaluate([fit], **{"class": "ii"}).models[0]
    assert (model.class_, model.events) == ("II", (FRAME.stage == "II").sum())
    expected = fit.validation.predictions[:, 1].sum()
    assert model.calibration.observed_expected.value == pytest.approx(model.events / expected)


@pytest.mark.parametrize(
    ("second", "fields", "pointer", "says"),
    [
        (None, {"thresholds": [0.2, 20]}, "/thresholds/1", "20% as 0.2"),
        (None, {"subgroups": ["smoker", "sex"]}, "/subgroups/1", "no column 'sex'"),
        (None, {"subgroups": [{"column": "ward", "cuts": [1]}]}, "/subgroups/0", "no numbers"),
        (None, {"class": "I"}, "/class", "multiclass"),
        (
            SECOND.assign(name=SECOND.patient.astype(str)),
            {"subgroups": ["name"]},
            "/subgroups/0",
            "900 values",
        ),
        (SECOND.drop(columns="died"), {}, "/dataset_id", "no column 'died'"),
        (SECOND.drop(columns="age"), {}, "/dataset_id", "'age'"),
        (SECOND.assign(age="old"), {}, "/dataset_id", "'age'"),
        (SECOND.assign(died=0), {}, "/dataset_id", "only one class"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_up_front(second, fields, pointer, says):
    table = table_of(FRAME if second is None else second)
    with pytest.raises(InputError, match=says) as caught:
        EvaluationSpec(**fields).check({"m": trained().model}, table, second is not None)
    assert caught.value.pointer == pointer


def test_models_of_different_outcomes_are_not_compared():
    with pytest.raises(InputError, match="different outcomes"):
        evaluate([trained(), trained("continuous")])
