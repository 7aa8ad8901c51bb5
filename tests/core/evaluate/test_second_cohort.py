"""A second cohort's training rows are found by their values."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from plurisk.core.cohort.question import RowOptions
from plurisk.core.cohort.training_rows import overlap_with
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.training import train
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_of, table_of

TRAINING, FRESH = clinic(300), clinic(100, seed=1)
FINE, COARSE = tuple(FEATURES), ("smoker", "ward")


@cache
def model(features):
    return train(
        study_of(TRAINING, OUTCOMES["binary"], features=[*features], folds=2), Logistic(), 0, "cpu"
    ).model


def seen(frame, features=FINE):
    return overlap_with(table_of(frame), [(model(features), table_of(TRAINING))], RowOptions()).seen


@pytest.mark.parametrize("features", [FINE, COARSE])
@pytest.mark.parametrize("copies", [0, 3, 80])
def test_copies_are_counted_whatever_the_features(features, copies):
    frame = pd.concat([FRESH.head(100 - copies), TRAINING.sample(copies, random_state=0)])
    assert seen(frame, features).tolist() == [False] * (100 - copies) + [True] * copies


@pytest.mark.parametrize("features", [FINE, COARSE])
def test_the_training_rows_in_another_order_and_precision_are_found(features):
    frame = TRAINING[[*features, "died"]].sample(frac=1, random_state=0).iloc[:, ::-1]
    single = frame.astype(dict.fromkeys(frame.select_dtypes(float), np.float32))
    assert seen(single, features).all()
    assert seen(frame.drop(columns="died"), features).all()


def test_coarse_rows_that_coincide_are_no_copies():
    assert not seen(FRESH[[*COARSE, "died"]], COARSE).any()


def test_training_patients_who_were_measured_again_are_found():
    again = TRAINING.head(40).assign(noise=lambda rows: rows.noise + 0.01, stay=lambda rows: rows.stay - 0.02)
    found = seen(pd.concat([FRESH, again]))
    assert found[100:].sum() >= 36
    assert found[:100].sum() <= 3
