import numpy as np
import pytest

from plurisk.core.families.base import fit_along
from plurisk.core.families.catalogue import FAMILIES
from tests.support.cohorts import clinic_study


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("name", "setting", "values", "tolerance"),
    [
        ("xgboost", "rounds", [5, 20, 40], 0),
        ("ridge", "penalty", [100, 10, 1], 1e-3),
        ("lasso", "penalty", [20, 5, 1], 5e-3),
    ],
)
def test_a_path_gives_what_each_of_its_settings_would_alone(kind, name, setting, values, tolerance):
    cohort, path = clinic_study(kind).cohort, [FAMILIES[name](**{setting: value}) for value in values]
    for family, fit in zip(path, fit_along(path, cohort, 3, "cpu"), strict=True):
        alone = family.refit(cohort, 3, "cpu").predict(cohort.matrix)
        np.testing.assert_allclose(fit.export().predict(cohort.matrix), alone, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_a_shorter_boosted_model_is_cut_out_of_a_longer_one(kind):
    cohort, short, long = clinic_study(kind).cohort, *(FAMILIES["xgboost"](rounds=n) for n in (7, 20))
    cut, own = short.shortened(long.refit(cohort, 3, "cpu")), short.refit(cohort, 3, "cpu")
    np.testing.assert_array_equal(cut.predict(cohort.matrix), own.predict(cohort.matrix))
    np.testing.assert_array_equal(cut.predictor.children, own.predictor.children)


def test_a_large_path_in_single_precision_agrees_with_exact_fits():
    cohort, path = clinic_study("binary").cohort, [FAMILIES["ridge"](penalty=one) for one in (100, 0.3)]
    many = cohort.take(np.tile(np.arange(len(cohort)), 40_000 // len(cohort)))
    for family, fit in zip(path, fit_along(path, many, 0, "cpu"), strict=True):
        exact = family.fit(many, 0, "cpu").predict(cohort.matrix)
        np.testing.assert_allclose(fit.predict(cohort.matrix), exact, atol=1e-3)
