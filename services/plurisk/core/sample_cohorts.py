"""Cohorts to try the service on."""

import numpy as np
from numpy.typing import NDArray

from plurisk.core.errors import InputError
from plurisk.core.models.links import Sigmoid

# The paper prints no coefficients. With these, the weakest factor stands 10 standard errors from 0.
INTERCEPT = -0.5
COEFFICIENTS = (2.0, -1.5, 1.0)


def simulate(rows: int = 1000, irrelevant: int = 3, seed: int = 0) -> dict[str, NDArray[np.generic]]:
    """Independent standard normal factors x1..x3 and z1.., and `disease`, logistic in the x's alone.

    The x's and the disease depend on `rows` and `seed` only, so adding irrelevant factors leaves them be.
    """
    if rows < 1 or irrelevant < 0 or seed < 0:
        raise InputError("A simulation needs at least one row, and neither irrelevant nor seed below 0.")
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(len(COEFFICIENTS), rows)).round(4)
    disease = rng.random(rows) < Sigmoid()(INTERCEPT + np.array(COEFFICIENTS) @ factors)
    noise = rng.normal(size=(irrelevant, rows)).round(4)
    return {
        **{f"x{j}": values for j, values in enumerate(factors, 1)},
        **{f"z{j}": values for j, values in enumerate(noise, 1)},
        "disease": disease.astype(np.int64),
    }


def demo_csv() -> str:
    """569 biopsies, with 30 measurements and the `diagnosis`, which is `malignant` or `benign`."""
    from sklearn.datasets import load_breast_cancer

    cohort = load_breast_cancer(as_frame=True)
    return cohort.data.assign(diagnosis=cohort.target_names[cohort.target]).to_csv(index=False)
