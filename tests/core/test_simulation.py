import numpy as np
import pandas as pd
import pytest

from plurisk.core.errors import InputError
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.sample_cohorts import simulate
from tests.support.cohorts import study_of
from tests.support.families import estimates


def test_logistic_regression_recovers_the_stated_coefficients():
    frame = pd.DataFrame(simulate(rows=20_000))
    cohort = study_of(frame, {"type": "binary", "column": "disease"}).cohort
    values, errors = estimates(Logistic().fit(cohort, 0, "cpu").infer())
    assert list(frame) == ["x1", "x2", "x3", "z1", "z2", "z3", "disease"]
    assert (np.abs(values - [-0.5, 2, -1.5, 1, 0, 0, 0]) < 3 * errors).all()


def test_more_irrelevant_factors_leave_the_rest_as_it_was():
    few, many = simulate(irrelevant=1), simulate(irrelevant=50)
    assert len(many) == 54
    assert all(np.array_equal(few[name], many[name]) for name in few)
    assert not np.array_equal(few["x1"], simulate(seed=1)["x1"])


def test_an_empty_simulation_is_refused():
    with pytest.raises(InputError, match="at least one row"):
        simulate(rows=0)
