"""`same_cohort` goes by the rows."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from plurisk.core.evaluate.second_cohort import same_cohort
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


def said(frame, features=FINE):
    return "".join(
        one.message for one in same_cohort([(model(features), table_of(TRAINING))], table_of(frame))
    )


@pytest.mark.parametrize("features", [FINE, COARSE])
@pytest.mark.parametrize("copies", [0, 3, 80])
def test_copies_are_counted_whatever_the_features(features, copies):
    frame = pd.concat([FRESH.head(100 - copies), TRAINING.sample(copies, random_state=0)])
    assert said(frame, features).partition(" of 100 rows")[0] == (str(copies) if copies else "")


@pytest.mark.parametrize("features", [FINE, COARSE])
def test_the_training_rows_in_another_order_and_precision_are_found(features):
    frame = TRAINING[[*features, "died"]].sample(frac=1, random_state=0).iloc[:, ::-1]
    single = frame.astype(dict.fromkeys(frame.select_dtypes(float), np.float32))
    assert said(single, features).startswith("300 of 300 rows")
    assert said(frame.drop(columns="died"), features).startswith("300 of 300 rows")


def test_coarse_rows_that_coincide_are_no_copies():
    assert said(FRESH[[*COARSE, "died"]], COARSE) == ""
