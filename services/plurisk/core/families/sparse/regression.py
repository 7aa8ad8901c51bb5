"""A regression, or an additive model, of a few features."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.base import Fit
from plurisk.core.families.inference import Inference, ratio_name_of
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.terms import Terms
from plurisk.core.families.response import linear_fit
from plurisk.core.families.sparse.base import Sparse
from plurisk.core.families.sparse.columns import fit_columns
from plurisk.core.families.sparse.teacher import lesson_of
from plurisk.core.matrix import Cohort
from plurisk.core.models.predictors.weighted_sum import Linear


class SparseRegression(Sparse):
    """A time to event gets a logistic regression at the horizon. Chosen features have no honest p-values."""

    family: Literal["sparse_regression"] = "sparse_regression"
    curved: bool = Field(False, description="Give each number a curve, and not a straight line.")

    @property
    def bends(self) -> bool:
        return self.curved

    def fit_features(self, cohort: Cohort, features: Sequence[int], wanted: Sequence[int]) -> Fit:
        parts, response = self.columns(cohort, features), lesson_of(cohort).blended
        fitted = fit_columns(list(parts.values()), response)
        predictor = Linear(fitted.weights * response.unit, fitted.bias * response.unit + response.shift)
        encoder = Encoder.of(cohort.features, {j: part.basis for j, part in parts.items()})

        def infer() -> Inference:
            table = np.vstack([predictor.bias, predictor.weights]).T
            contrasts = table if len(table) == 1 else table[1:] - table[0]
            odds = ratio_name_of(cohort.target)
            return Terms(cohort, encoder).inference(list(map(FittedParameters, contrasts)), ratio_name=odds)

        return linear_fit(encoder, predictor, response.link, infer=Inference if self.curved else infer)
