"""What is missing in each feature, what was done about it, and whether a gap itself tells of the outcome."""

from collections.abc import Sequence

import numpy as np
import scipy

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.significance import beyond_chance
from plurisk.core.models.missing_values import treatments_of
from plurisk.core.models.model import Model
from plurisk.core.studies.results import MissingFeature
from plurisk.core.values import Bools, Floats, Ints

FEWEST_TO_TEST = 10


def missing_features(prepared: PreparedCohort, members: Sequence[Model], output: int) -> list[MissingFeature]:
    """The features that have any gap, those with the most first."""
    cohort, design = prepared.whole.cohort, prepared.whole.design
    if dropped := design.exclusions.missing_features:
        found = [
            MissingFeature(
                feature=name, rows=rows, share=rows / (len(cohort) + dropped), handling=["rows_dropped"]
            )
            for name, rows in design.dropped_for.items()
        ]
        return sorted(found, key=lambda one: -one.rows)
    target = cohort.target
    y = 1.0 * (target.y == output) if target.kind == "multiclass" else target.y
    gaps = {j: rows for j, values in enumerate(cohort.matrix.T) if (rows := np.isnan(values)).any()}
    patient = np.unique(cohort.patients, return_inverse=True)[1]
    scores = {j: z for j, rows in gaps.items() if (z := _score(cohort, y, rows, patient)) is not None}
    telling = dict(zip(scores, beyond_chance(list(scores.values()), sides=2), strict=True))

    def mean(rows: Bools) -> float | None:
        return (
            float(np.average(y[rows], weights=target.weights[rows])) if target.weights[rows].any() else None
        )

    found = [
        MissingFeature(
            feature=cohort.features[j].name,
            rows=rows.sum(),
            share=np.average(rows, weights=target.sampling_weights),
            handling=treatments_of(members, j),
            outcome_when_missing=mean(rows) if j in scores else None,
            outcome_when_present=mean(~rows) if j in scores else None,
            predicts_outcome=telling.get(j),
        )
        for j, rows in gaps.items()
    ]
    return sorted(found, key=lambda one: -one.rows)


def _score(cohort: Cohort, y: Floats, gap: Bools, patient: Ints) -> float | None:
    """The size of the z score of the gap's covariance with the outcome, by the most cautious of three tests.

    They are the permutation test; one that allows for repeated patients and unequal variances; and for a
    yes-or-no outcome Fisher's, since a few gaps and a rare outcome are far from normal.
    """
    weights = cohort.target.weights
    known = weights > 0
    if min((gap & known).sum(), (~gap & known).sum()) < FEWEST_TO_TEST:
        return None
    lever, residual = gap - np.average(gap, weights=weights), weights * (y - np.average(y, weights=weights))
    by_patient = np.bincount(patient, lever * residual)
    spread = np.average(np.square(lever[known]), weights=cohort.target.counts[known])
    variance = max(by_patient @ by_patient, spread * (residual @ residual))
    z = abs(by_patient.sum()) / np.sqrt(variance) if variance else 0.0
    if cohort.target.kind != "continuous":
        seen, urn = y[gap].sum(), (known.sum(), y.sum(), (gap & known).sum())
        z = min(
            z,
            scipy.stats.norm.isf(
                min(scipy.stats.hypergeom.cdf(seen, *urn), scipy.stats.hypergeom.sf(seen - 1, *urn), 0.5)
            ),
        )
    return float(z)
