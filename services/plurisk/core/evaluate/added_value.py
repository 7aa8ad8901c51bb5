"""Whether one model's predictions say anything of the outcome that another's don't."""

from dataclasses import replace

import numpy as np

from plurisk.core.errors import FitError
from plurisk.core.evaluate.results import AddedValue
from plurisk.core.families.regression.linear import LeastSquares
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.calibration import log_odds
from plurisk.core.metrics.scoring import metrics_of, score
from plurisk.core.metrics.target import Target
from plurisk.core.values import Floats, Ints

_KNOTS = 5


def added_value(single: Target, ours: Floats, theirs: Floats, patients: Ints) -> AddedValue | None:
    """The outcome is regressed on both. `theirs` may bend, so mending its calibration counts for nothing."""
    # Least squares is what tests a number, on any scale.
    single = replace(single, skewed=False)
    is_risk, metric = single.kind != "continuous", metrics_of(single)[0]
    matrix = np.column_stack([log_odds(one) if is_risk else one for one in (theirs, ours)])
    # A few distinct predictions are too few for a spline, so each gets a level of its own.
    distinct, position = np.unique(theirs, return_inverse=True)
    levels = tuple(map(str, range(len(distinct)))) if len(distinct) <= 2 * _KNOTS else None
    matrix[:, 0] = position if levels else matrix[:, 0]
    features = Feature("theirs", levels), Feature("ours")
    family = (Logistic if is_risk else LeastSquares)(
        splines={} if levels else {"theirs": _KNOTS}, robust=True
    )
    try:
        alone, both = (
            family.fit(Cohort(features[:width], matrix[:, :width], single, patients), 0, "cpu")
            for width in (1, 2)
        )
    except FitError:
        return None
    terms = [
        one for one in both.infer().coefficients or [] if one.feature == "ours" and one.p_value is not None
    ]
    if not terms:
        return None
    return AddedValue(
        weight=terms[0].estimate,
        metric=metric,
        alone=score(metric, single, alone.predict(matrix[:, :1])),
        together=score(metric, single, both.predict(matrix)),
    )
