"""A points score: a few whole points for each band of a few features, and a risk for each total."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.base import Fit
from plurisk.core.families.inference import Inference
from plurisk.core.families.sparse.base import Sparse
from plurisk.core.families.sparse.binning import Bins
from plurisk.core.families.sparse.columns import fit_columns
from plurisk.core.families.sparse.teacher import lesson_of
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.models.equations.card import feature_points
from plurisk.core.models.equations.form import TotalRisk
from plurisk.core.models.links import Calibrated
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.values import Floats, Interval, OutcomeKind


class PointsScore(Sparse):
    """For a time to event, the risks are those by the horizon."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = frozenset({"binary", "time_to_event"})

    family: Literal["points"] = "points"

    @property
    def bends(self) -> bool:
        return True

    def fit_features(self, cohort: Cohort, features: Sequence[int], wanted: Sequence[int]) -> Fit:
        from plurisk.core.families.sparse.integer_points import Item, whole_points

        parts, lesson, signs = self.columns(cohort, features), lesson_of(cohort), self.signs(cohort)
        smooth = fit_columns(list(parts.values()), lesson.blended)
        weights = np.split(smooth.weights[:, 0], np.cumsum([part.basis.width for part in parts.values()]))
        items = {}
        for (j, part), own in zip(parts.items(), weights, strict=False):
            effects = part.values @ own
            bins = Bins.of(cohort.features[j], cohort.matrix[:, j], effects)
            items[j] = Item(bins, effects, signs.get(j, 0), j in wanted)
        scores = smooth.bias[0] + np.sum([item.effects for item in items.values()], axis=0)
        scored = whole_points(list(items.values()), scores, lesson)
        earned = dict(zip(items, scored.points, strict=True))
        kept = sorted((j for j in items if earned[j].any()), key=lambda j: -earned[j].max()) or [*items][:1]
        # The predictor's score is the total itself, so that equal totals get the very same risk.
        pipeline = Pipeline(
            Encoder.of(cohort.features, {j: items[j].bins.basis(earned[j]) for j in kept}),
            Linear(np.ones((len(kept), 1)), np.zeros(1)),
            Calibrated(np.array([[scored.slope]]), np.array([scored.intercept])),
        )
        return Fit(
            pipeline.predict,
            lambda: pipeline,
            lambda: _card(cohort, pipeline),
            uncertainty=lambda: _uncertainty(cohort, pipeline),
        )


def _totals(cohort: Cohort, pipeline: Pipeline) -> Floats:
    return pipeline.encoder.encode(cohort.matrix).sum(axis=1)


def _uncertainty(cohort: Cohort, pipeline: Pipeline) -> ScoreUncertainty:
    root = _root(cohort, pipeline)
    return ScoreUncertainty(root[[0] + [1] * len(pipeline.encoder.source)][None], Z_95)


def _root(cohort: Cohort, pipeline: Pipeline) -> Floats:
    """A total's log odds have the standard error, in points, of the length of (1, total) @ this.

    It is the larger, in each direction, of the model's error and the sandwich over patients, which allows for
    repeated rows and for censoring weights.
    """
    assert isinstance(pipeline.link, Calibrated)
    totals, target = _totals(cohort, pipeline), cohort.target
    inputs, risks = np.column_stack([np.ones(len(totals)), totals]), pipeline.link(totals[:, None])[:, 0]
    information = inputs.T * (target.censoring_weights * risks * (1 - risks)) @ inputs + 1e-6 * np.eye(2)
    root = np.linalg.inv(np.linalg.cholesky(information)).T
    patient = np.unique(cohort.patients, return_inverse=True)[1]
    pulls = (inputs @ root) * (target.censoring_weights * (target.y - risks))[:, None]
    by_patient = np.array([np.bincount(patient, pull) for pull in pulls.T])
    inflation, axes = np.linalg.eigh(by_patient @ by_patient.T)
    return root @ (axes * np.sqrt(np.maximum(inflation, 1))) / pipeline.link.weights.item()


def _card(cohort: Cohort, pipeline: Pipeline) -> Inference:
    columns = cohort.matrix[:, pipeline.encoder.source].T
    points = [
        own.model_copy(
            update={"two_values": bool(own.seen and np.isin(values[~np.isnan(values)], own.seen).all())}
        )
        for own, values in zip(feature_points(pipeline, cohort.features), columns, strict=True)
    ]
    possible = {0}
    for feature in points:
        possible = {total + band.points for total in possible for band in feature.bands}
    totals = np.array(sorted(possible), dtype=np.float64)
    errors = np.linalg.norm(np.column_stack([np.ones(len(totals)), totals]) @ _root(cohort, pipeline), axis=1)
    risks, lows, highs = (pipeline.link((totals + z * errors)[:, None])[:, 0] for z in (0, -Z_95, Z_95))
    seen = _totals(cohort, pipeline)
    return Inference(
        points=points,
        risks=[
            TotalRisk(
                total=total,
                risk=risk,
                interval=Interval(low=low, high=high),
                patients=len(np.unique(cohort.patients[seen == total])),
            )
            for total, risk, low, high in zip(totals, risks, lows, highs, strict=True)
        ],
    )
