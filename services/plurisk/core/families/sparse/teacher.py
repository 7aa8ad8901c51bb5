"""What a small model learns from: the outcomes, steadied by the predictions of a large model.

Choosing five features and their bands on a few hundred yes-or-no outcomes mostly chooses noise. A large model
that is shrunk as much as the data ask has already averaged that noise away, so a small one that imitates it
is chosen well and isn't overconfident (projection: Piironen, Paasiniemi and Vehtari 2020).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.hazards.cox_response import CoxResponse
from plurisk.core.families.regression.penalised import Loss
from plurisk.core.families.response import Response
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import count_distinct, variance
from plurisk.core.values import Bools, Floats, Ints

# How much of what is learned is the outcomes themselves, which keep what the teacher smooths over.
OUTCOMES_SHARE = 0.25

_MOST_COLUMNS = 1500
_ROUNDS = 25
# The degrees of freedom of the features' sizes about their common one. Few let one feature stand out.
_LIKENESS = 2.0
_SIZES = (1e-5, 4.0)
_SUREST = 1e-4


@dataclass(frozen=True)
class Lesson:
    """`blended` is the mixture of the `observed` outcomes and the teacher's `predictions`."""

    observed: Response
    predictions: Floats
    blended: Response
    sampling_weights: Floats | None

    def unlearned(self, rows: Bools, risks: Floats) -> Self:
        """With these `risks` in place of what the teacher says of some rows."""
        y = self.blended.y.copy()
        y[rows, 0] = risks[rows]
        return replace(self, blended=replace(self.blended, y=y))

    def linearised(self) -> tuple[Floats, Floats]:
        """Weights (rows,) and scores (rows, C) whose squared error approximates twice the blend's loss."""
        blended, taught = self.blended, self.predictions
        if blended.is_numeric:
            noise = variance(blended.y - taught, self.sampling_weights).item() / OUTCOMES_SHARE**2
            return blended.weights / max(noise, 1e-6), blended.y
        if blended.is_logged:
            root, gaps = np.sqrt(taught[:, 0]), (blended.y - taught) / (taught * blended.unit)
            noise = np.average(root * gaps[:, 0] ** 2, weights=self.sampling_weights) / OUTCOMES_SHARE**2
            return blended.weights * root / max(noise, 1e-6), blended.scores_for(taught) + gaps
        spread = (taught * (1 - taught)).mean(axis=1)
        spread = 0.75 * spread + 0.25 * np.average(spread, weights=self.sampling_weights)
        return blended.weights * spread, blended.scores_for(taught) + (blended.y - taught) / spread[:, None]


def lesson_of(cohort: Cohort) -> Lesson:
    """With censoring, the teacher speaks for the patients whose outcome at the horizon isn't known."""

    def build() -> Lesson:
        observed = Response.of(cohort.target)
        taught = _predictions(cohort, observed)
        if not observed.is_numeric:
            taught = taught.clip(_SUREST, 1 - _SUREST if observed.is_risk else None)
        own = OUTCOMES_SHARE * observed.weights[:, None]
        lent = (1 - OUTCOMES_SHARE) * cohort.target.counts[:, None]
        blended = replace(
            observed, y=(own * observed.y + lent * taught) / (own + lent), weights=(own + lent)[:, 0]
        )
        return Lesson(observed, taught, blended, cohort.target.sampling_weights)

    return cohort.once("lesson", build)


def _predictions(cohort: Cohort, observed: Response) -> Floats:
    follow_up = cohort.target.follow_up
    family = GeneralisedAdditive(likelihood="cox" if follow_up else "horizon")
    encoder = family.encoder(cohort, 0)
    if len(encoder.source) > _MOST_COLUMNS:
        return observed.rescaled(family.fit(cohort, 0, "cpu").predict(cohort.matrix))
    loss: Loss = CoxResponse.of(follow_up) if follow_up else observed
    groups = np.unique(encoder.source, return_inverse=True)[1]
    evidence = count_distinct(cohort.patients) / len(cohort)
    scores = _shrunk_scores(encoder.encode(cohort.matrix), groups, loss, evidence)
    return loss.link_for(scores)(scores) if follow_up else observed.expected(scores)


def _shrunk_scores(inputs: Floats, groups: Ints, loss: Loss, evidence: float) -> Floats:
    """A ridge regression whose penalty for each feature is learned from the evidence (MacKay 1992).

    A patient's repeated rows say little more than one does, so each row counts for `evidence`.
    """
    inputs = np.column_stack([np.ones(len(inputs)), inputs])
    weights = np.vstack([loss.null_scores, np.zeros((len(groups), len(loss.null_scores)))])
    common = np.full(weights.shape[1], 0.2 / (groups.max() + 1))
    sizes = np.tile(common, (groups.max() + 1, 1))
    scores, trust = inputs @ weights, evidence
    size = loss.weights.sum() if isinstance(loss, Response) and loss.is_numeric else None
    for _ in range(_ROUNDS):
        before = scores.copy()
        for k in range(weights.shape[1]):
            slopes, curvatures = (trust * part[:, k] for part in loss.derivatives(scores))
            penalties = np.append(1e-6, 1 / sizes[groups, k])
            rooted = inputs * np.sqrt(curvatures)[:, None]
            factor = scipy.linalg.cho_factor(rooted.T @ rooted + np.diag(penalties), check_finite=False)
            step = scipy.linalg.cho_solve(
                factor, inputs.T @ slopes - penalties * weights[:, k], check_finite=False
            )
            weights[:, k] += step / max(1, np.quantile(np.abs(inputs @ step), 0.9) / 3)
            scores[:, k] = inputs @ weights[:, k]
            spreads = np.square(np.triu(scipy.linalg.lapack.dtrtri(factor[0])[0])).sum(axis=1)
            learned = np.bincount(groups, (1 - penalties * spreads)[1:])
            squares = np.bincount(groups, weights[1:, k] ** 2)
            common[k] = np.clip(common[k] * (squares / sizes[:, k]).sum() / learned.sum(), *_SIZES)
            sizes[:, k] = ((squares + _LIKENESS * common[k]) / (learned + _LIKENESS)).clip(*_SIZES)
            if size:
                left = max(evidence * size - learned.sum(), 1)
                trust = left / max(2 * loss.loss(scores), 1e-6 * left)
        if np.std(scores - before) < 0.01 * np.std(scores):
            break
    return scores
