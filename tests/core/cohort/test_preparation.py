"""Outcomes, censoring weights, folds and the choice of features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.errors import InputError
from plurisk.core.families.training import train
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models import archive
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, data_file, study_of


def aalen_johansen(time, cause, horizon):
    free, incidence = 1.0, 0.0
    for t in np.unique(time[time <= horizon]):
        at_risk = (time >= t).sum()
        incidence += free * ((time == t) & (cause == 1)).sum() / at_risk
        free *= 1 - ((time == t) & (cause > 0)).sum() / at_risk
    return incidence


@given(seed=st.integers(0, 1000), horizon=st.sampled_from([1, 2.5, 4]))
def test_the_weighted_share_of_events_is_the_aalen_johansen_estimate(seed, horizon):
    rng = np.random.default_rng(seed)
    time, cause = np.append(rng.integers(0, 6, 60), 9.0), rng.integers(0, 3, 61)
    target = Target.of_follow_up(FollowUp(time, cause, horizon))
    assert target.censoring_weights.mean() == pytest.approx(1)
    assert (target.censoring_weights * target.y).mean() == pytest.approx(aalen_johansen(time, cause, horizon))


def test_dementia_in_paquid_has_its_published_incidence():
    frame = pd.read_csv(data_file("paquid_2561.csv"))
    outcome = {"type": "time_to_event", "time": "time", "event": "status", "competing": [2], "horizon": 10}
    target = study_of(frame, outcome).cohort.target
    assert np.average(target.y, weights=target.censoring_weights) == pytest.approx(0.1483, abs=5e-5)


def test_the_horizon_itself_counts():
    target = Target.of_follow_up(FollowUp(np.array([5.0, 5, 4, 6]), np.array([1, 0, 0, 1]), 5))
    assert target.y.tolist() == [1, 0, 0, 0]
    assert target.censoring_weights == pytest.approx([4 / 3, 4 / 3, 0, 4 / 3])


@given(seed=st.integers(0, 1000), folds=st.integers(2, 7))
def test_folds_keep_patients_whole_and_spread_their_events(seed, folds):
    rng = np.random.default_rng(seed)
    patients, y = rng.integers(0, 60, 200), 1.0 * (rng.random(200) < 0.1)
    fold = assign_folds(Target("binary", y), patients, folds, seed)
    each = pd.DataFrame({"fold": fold, "y": y}).groupby(patients)
    assert (each["fold"].nunique() == 1).all()
    assert np.ptp(np.bincount(each["fold"].max(), each["y"].max(), folds)) <= 1


@pytest.mark.parametrize(
    ("codes", "positive"),
    [((0, 1), None), (("no", "yes"), None), (("false", "true"), 1), (("Well", "Ill"), " ill"), ((1, 2), 2)],
)
def test_an_event_is_found_however_it_is_coded(codes, positive):
    frame = clinic(60)
    coded = frame.assign(died=np.array(codes)[frame["died"]])
    study = study_of(coded, {"type": "binary", "column": " DIED ", "positive": positive}, features=FEATURES)
    assert study.cohort.target.y.tolist() == frame["died"].tolist()


def test_codes_one_and_two_are_never_guessed():
    with pytest.raises(InputError, match="Say which is the event"):
        study_of(clinic(60).eval("died = died + 1"), OUTCOMES["binary"])


def test_rows_that_are_left_out_are_counted():
    frame = clinic(200).astype({"died": float})
    frame.loc[:9, "died"] = np.nan
    design = study_of(frame, OUTCOMES["binary"], features=FEATURES, missing="drop_rows").design
    complete = frame.dropna(subset=[*FEATURES, "died"])
    assert design.rows.tolist() == complete.index.tolist()
    assert (design.exclusions.missing_outcome, design.exclusions.missing_features) == (
        10,
        190 - len(complete),
    )
    assert {warning.code for warning in design.warnings} == {"missing_outcome", "rows_dropped"}


def test_a_constant_column_is_named_and_changes_nothing():
    frame = clinic(150).assign(site=3)
    plain, padded = (
        study_of(frame, OUTCOMES["binary"], features=names) for names in (FEATURES, ["site", *FEATURES])
    )
    assert [(warning.code, warning.columns) for warning in padded.design.warnings] == [
        ("constant_column", ["site"])
    ]
    assert np.array_equal(
        *(train(study, XGBoost(rounds=5), 0, "cpu").validation.predictions for study in (plain, padded))
    )


def test_a_model_from_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        data = archive.dump((1, 2))
    with pytest.raises(InputError, match="Upgrade plurisk"):
        archive.load(data, tuple)
