import numpy as np
import pandas as pd
import pytest

from plurisk.core.errors import LimitError
from plurisk.core.families import svm
from plurisk.core.families.catalogue import check_family
from plurisk.core.families.svm import SupportVectorMachine
from plurisk.core.families.trees import random_forest
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.limits import Limits
from tests.support.cohorts import OUTCOMES, clinic_study, study_of


@pytest.mark.parametrize("kind", OUTCOMES)
def test_the_kernel_predictor_matches_libsvms_own_kernel(kind, monkeypatch):
    cohort, family = clinic_study(kind).cohort, SupportVectorMachine(cost=2, gamma=0.1)
    precomputed = family.fit(cohort, 0, "cpu").predict(cohort.matrix)
    monkeypatch.setattr(svm, "_GRAM_ROWS", 0)
    fit = family.fit(cohort, 0, "cpu")
    np.testing.assert_allclose(fit.export().predict(cohort.matrix), fit.predict(cohort.matrix), atol=1e-9)
    np.testing.assert_allclose(precomputed, fit.predict(cohort.matrix), atol=0.01)


@pytest.mark.parametrize("cost", [2**-10, 2**10])
@pytest.mark.parametrize("gamma", [2**-10, 2**10])
def test_the_corners_of_the_svms_search_space_stay_calibrated(cost, gamma):
    cohort, unseen = clinic_study().cohort, clinic_study(seed=1).cohort
    risks = SupportVectorMachine(cost=cost, gamma=gamma).fit(cohort, 0, "cpu").export().predict(unseen.matrix)
    assert risks.mean() == pytest.approx(cohort.target.y.mean(), abs=0.05)


def test_an_svm_without_support_vectors_predicts_a_constant():
    frame = pd.DataFrame({"age": np.arange(40) % 7, "stay": [0, 1] * 20})
    cohort = study_of(frame, OUTCOMES["continuous"]).cohort
    pipeline = SupportVectorMachine(cost=1, epsilon=1).fit(cohort, 0, "cpu").export()
    np.testing.assert_allclose(pipeline.predict(cohort.matrix), 0.5)


def test_the_svms_row_limit_names_its_setting():
    with pytest.raises(LimitError, match="PLURISK_MAX_SVM_ROWS"):
        check_family(SupportVectorMachine(), clinic_study().design, Limits(max_svm_rows=399), "/model")


def test_a_forest_sends_values_at_and_beside_its_thresholds_the_way_scikit_learn_does():
    cohort = clinic_study().cohort
    fit = RandomForest(trees=20, leaf_size=1).fit(cohort, 0, "cpu")
    pipeline = fit.export()
    trees = pipeline.predictor
    for column in (0, 1, 5):
        cuts = trees.threshold[(trees.column == column) & np.isfinite(trees.threshold)]
        values = np.concatenate([cuts, np.nextafter(cuts, -np.inf), [np.nan, 1e300, -1e300]])
        matrix = cohort.matrix[np.arange(len(values)) % len(cohort)]
        matrix[:, column] = values
        np.testing.assert_allclose(pipeline.predict(matrix), fit.predict(matrix), atol=1e-6)


def test_a_forest_that_would_be_too_large_is_capped_and_says_so(monkeypatch):
    monkeypatch.setattr(random_forest, "MAX_LEAVES", 100)
    cohort = clinic_study().cohort
    fit = RandomForest(trees=10, leaf_size=1).fit(cohort, 0, "cpu")
    assert (fit.export().predictor.column < 0).sum() == 100
    assert [notice.code for notice in fit.warnings] == ["trees_capped"]
    np.testing.assert_allclose(fit.export().predict(cohort.matrix), fit.predict(cohort.matrix), atol=1e-6)
