"""A prediction as the mean over what the row's gaps could be."""

from collections.abc import Iterable, Sequence

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.encoding.gaps import DRAWS, Filling, Gaps, is_common
from plurisk.core.matrix import COSTLY_CELLS, Cohort
from plurisk.core.models.function import PredictionFunction, is_points_score
from plurisk.core.models.pipeline import predict_together
from plurisk.core.values import Bools, Floats, Ints

# The model that serves can afford more of EM than each of its folds.
SERVING_EFFORT = 15
# Figures over so many cells are as good from fewer draws.
_FEWER_DRAWS = 4


def gaps_for(function: PredictionFunction, cohort: Cohort, effort: int = 1) -> Gaps:
    """Of a function that was fitted to this cohort. Most functions get the same, which is made once."""
    width = len(cohort.features)
    if is_points_score(function):
        return cohort.once("gaps of a card", lambda: Gaps.of(cohort, np.ones(width, dtype=bool), effort))
    if cohort.multiple_imputation and not _reads_gaps(function, cohort):
        return cohort.once(
            "imputed gaps", lambda: Gaps.of(cohort, np.zeros(width, dtype=bool), effort).unstructured()
        )
    return cohort.once("gaps", lambda: Gaps.of(cohort, None, effort))


def gaps_without_rules(cohort: Cohort) -> Gaps:
    return Gaps.of(cohort, np.zeros(len(cohort.features), dtype=bool), SERVING_EFFORT)


def gaps_of_booster(cohort: Cohort, kept: Bools | bool = False, possible: Bools | bool = True) -> Gaps:
    """Of trees from elsewhere. They have a branch for any `possible` gap, whether or not they learned it.

    It is taken in the features that are `kept`, and where gaps are common, so that this cohort checks it.
    """
    common = is_common(np.isnan(cohort.matrix).sum(axis=0), len(cohort))
    return Gaps.of(cohort, (common | kept) & possible, SERVING_EFFORT)


def _reads_gaps(function: PredictionFunction, cohort: Cohort) -> bool:
    return any(
        basis.stand_in is None
        for one in function.pipelines
        for j, feature in enumerate(cohort.features)
        if feature.missing and (basis := one.encoder.basis(j, feature))
    )


def averaged(
    function: PredictionFunction, gaps: Gaps | None, matrix: Floats, fillings: Iterable[Filling] | None = None
) -> Floats:
    """The outputs, (rows, C). Pipelines are averaged first, so a recalibration mends what is served."""
    if gaps is None or not (drawn := gaps.drawn(matrix).any(axis=1)).any():
        return function.predict(matrix)
    parts: list[tuple[Ints, Floats]] = []
    if not drawn.all():
        parts.append((np.flatnonzero(~drawn), function.predict(matrix[~drawn])))
    for filling in gaps.fillings(matrix) if fillings is None else fillings:
        completed = gaps.completed(matrix, filling)
        outputs = predict_together(function.pipelines, completed.reshape(-1, matrix.shape[1]))
        means = outputs.reshape(len(outputs), *completed.shape[:2], -1).mean(axis=2)
        parts.append((filling.rows, function.combine(means)))
    return _gathered(parts)


def held_out_predictions(
    function: PredictionFunction, prepared: PreparedCohort, fold: int, gaps: Gaps | None = None
) -> Floats:
    """For the rows of a fold, by a function that was fitted without them. All such share the draws.

    By default its `gaps` are learned without those rows too.
    """
    matrix = prepared.cohort.matrix[prepared.held_out(fold)]
    if gaps or not np.isnan(matrix).any() or is_points_score(function):
        return averaged(function, gaps, matrix)
    gaps = gaps_for(function, training := prepared.training(fold))
    count = _FEWER_DRAWS if training.matrix.size > COSTLY_CELLS else DRAWS
    fillings = training.once(("fillings", id(gaps)), lambda: gaps.fillings(matrix, count))
    return averaged(function, gaps, matrix, fillings)


def _gathered(parts: Sequence[tuple[Ints, Floats]]) -> Floats:
    rows, outputs = (np.concatenate(each) for each in zip(*parts, strict=True))
    return outputs[np.argsort(rows)]
