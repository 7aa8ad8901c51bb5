import numpy as np
import pytest

from plurisk.core.families import FAMILIES
from plurisk.core.families.paths import fit_along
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
