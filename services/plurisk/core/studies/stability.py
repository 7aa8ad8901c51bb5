"""How far a patient's prediction would move with another sample of patients, or with another member."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from plurisk.core.evaluate.multiplicity import PatientSpread
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import drawn_rows
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction, predict_each
from plurisk.core.studies.results import Movement, RiskGroup, Stability
from plurisk.core.values import Interval

_MOST_ROWS = 5_000
_BANDS = 20
_ROWS_IN_A_BAND = 10


def measure_stability(
    cohort: Cohort,
    consensus: PredictionFunction,
    members: Sequence[PredictionFunction],
    spread: BootstrapSpread | None,
    output: int,
    threshold: float | None,
) -> Stability:
    matrix = cohort.matrix[:: -(-len(cohort) // _MOST_ROWS)]
    if (weights := cohort.target.sampling_weights) is not None:
        matrix = cohort.matrix[drawn_rows(len(cohort), len(matrix), weights, np.random.default_rng(0))]
    own, value = predict_each(members, matrix), consensus.predict(matrix)[:, output]
    pairs = np.array(list(combinations(range(len(members)), 2)))
    resampled = bounds = None
    if spread:
        refitted = predict_each(spread.refits, matrix)
        resampled = Movement.of(own[spread.members], refitted, output, threshold)
        bounds = spread.bounds(own[..., output], refitted[..., output])
    count = int(np.clip(len(matrix) // _ROWS_IN_A_BAND, 1, _BANDS))
    bands = [
        RiskGroup(
            rows=len(rows),
            value=value[rows].mean(),
            low=own[:, rows, output].min(axis=0).mean(),
            high=own[:, rows, output].max(axis=0).mean(),
            interval=None
            if bounds is None
            else Interval(low=bounds[rows, 0].mean(), high=bounds[rows, 1].mean()),
        )
        for rows in np.array_split(np.argsort(value, kind="stable"), count)
    ]
    return Stability(
        rows=len(matrix),
        bootstraps=len(spread.refits) if spread else 0,
        threshold=threshold,
        between_resamples=resampled,
        between_members=Movement.of(own[pairs[:, 0]], own[pairs[:, 1]], output, threshold)
        if len(pairs)
        else None,
        interval_width=None if bounds is None else PatientSpread.of(bounds[:, 1] - bounds[:, 0]),
        bands=bands,
    )
