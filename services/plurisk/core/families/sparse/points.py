"""A points score: a few whole points for each band of a few features, and a risk for each total."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import ClassVar, Literal

import numpy as np

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.expectations import FREE
from plurisk.core.families.base import Fit
from plurisk.core.families.constraints import stretches_of
from plurisk.core.families.inference import Inference
from plurisk.core.families.sparse.base import Sparse
from plurisk.core.families.sparse.binning import Bins
from plurisk.core.families.sparse.columns import fit_columns
from plurisk.core.families.sparse.rare_groups import RareGroup, rare_groups
from plurisk.core.families.sparse.teacher import lesson_of
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.calibration import log_odds
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models.equations.card import feature_points
from plurisk.core.models.equations.form import TotalRisk
from plurisk.core.models.links import Calibrated, Sigmoid
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.values import Bools, Floats, Interval, OutcomeKind


class PointsScore(Sparse):
    """For a time to event, the risks are those by the horizon."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = frozenset({"binary", "time_to_event"})

    family: Literal["points"] = "points"

    @property
    def bends(self) -> bool:
        return True

    def fit_features(self, cohort: Cohort, features: Sequence[int], wanted: Sequence[int]) -> Fit:
        from plurisk.core.families.sparse.integer_points import Item, whole_points

        parts, lesson = self.columns(cohort, features), lesson_of(cohort)
        held = stretches_of(cohort, self.monotone)
        smooth = fit_columns(list(parts.values()), lesson.blended)
        weights = np.split(smooth.weights[:, 0], np.cumsum([part.basis.width for part in parts.values()]))
        effects = {j: part.values @ own for (j, part), own in zip(parts.items(), weights, strict=False)}
        scores = smooth.bias[0] + np.sum(list(effects.values()), axis=0)

        def card(groups: Mapping[int, Sequence[RareGroup]], odds: Floats) -> tuple[Pipeline, dict[int, Item]]:
            """The teacher smooths over the rare `groups`, so they learn from `odds` that are moved to fit."""
            items, taught, whole = {}, lesson, scores
            for j, own in effects.items():
                for group in groups.get(j, ()):
                    moved = odds + group.shift
                    lacking = group.rows * (moved - whole)[group.rows].mean()
                    own, whole = own + lacking, whole + lacking
                    taught = taught.unlearned(group.rows, Sigmoid()(moved))
                apart = [group.rows for group in groups.get(j, ())]
                bins = Bins.of(cohort.features[j], cohort.matrix[:, j], lesson.sampling_weights, own, apart)
                items[j] = Item(bins, own, held.get(j, FREE), j in wanted)
            scored = whole_points(list(items.values()), whole, taught)
            earned = dict(zip(items, scored.points, strict=True))
            kept = (
                sorted((j for j in items if earned[j].any()), key=lambda j: -earned[j].max()) or [*items][:1]
            )
            # The predictor's score is the total itself, so that equal totals get the very same risk.
            return Pipeline(
                Encoder.of(cohort.features, {j: items[j].bins.basis(earned[j]) for j in kept}),
                Linear(np.ones((len(kept), 1)), np.zeros(1)),
                Calibrated(np.array([[scored.slope]]), np.array([scored.intercept])),
            ), items

        pipeline, items = card({}, scores)
        odds = log_odds(pipeline.predict(cohort.matrix)[:, 0])
        rare = {j: rare_groups(cohort, j, odds, item.bins.smallest_band()) for j, item in items.items()}
        if any(rare.values()):
            pipeline = card(rare, odds)[0]
        root = cache(lambda: _root(cohort, pipeline, [one.rows for own in rare.values() for one in own]))
        return Fit(
            pipeline.predict,
            lambda: pipeline,
            lambda: _card(cohort, pipeline, root()),
            uncertainty=lambda: _uncertainty(pipeline, root()),
        )


def _totals(cohort: Cohort, pipeline: Pipeline) -> Floats:
    return pipeline.encoder.encode(cohort.matrix).sum(axis=1)


def _uncertainty(pipeline: Pipeline, root: Floats) -> ScoreUncertainty:
    return ScoreUncertainty(root[[0] + [1] * len(pipeline.encoder.source)][None], Z_95)


def _root(cohort: Cohort, pipeline: Pipeline, rare: Sequence[Bools]) -> Floats:
    """A total's log odds have the standard error, in points, of the length of (1, total) @ this.

    It is the larger, in each direction, of the model's error and the sandwich over patients, which allows for
    repeated rows and for weights. A `rare` group's points were fitted to its own few patients, so
    the slope is no surer than they are.
    """
    assert isinstance(pipeline.link, Calibrated)
    totals, target = _totals(cohort, pipeline), cohort.target
    inputs, risks = np.column_stack([np.ones(len(totals)), totals]), pipeline.link(totals[:, None])[:, 0]
    information = inputs.T * (target.weights * risks * (1 - risks)) @ inputs + 1e-6 * np.eye(2)
    root = np.linalg.inv(np.linalg.cholesky(information)).T
    patient = np.unique(cohort.patients, return_inverse=True)[1]
    pulls = (inputs @ root) * (target.weights * (target.y - risks))[:, None]
    by_patient = np.array([np.bincount(patient, pull) for pull in pulls.T])
    inflation, axes = np.linalg.eigh(by_patient @ by_patient.T)
    root, tilt = root @ (axes * np.sqrt(np.maximum(inflation, 1))), 0.0
    for rows in rare:
        own = 1 / (count_distinct(cohort.patients[rows]) * np.mean(risks[rows] * (1 - risks[rows])))
        lacking = own - np.square(inputs[rows].mean(axis=0) @ root).sum()
        tilt = max(
            tilt,
            np.sqrt(max(lacking, 0)) / max(abs(totals[rows].mean() - totals.mean()), 2 * totals.std(), 1),
        )
    return np.column_stack([root, [-tilt * totals.mean(), tilt]]) / pipeline.link.weights.item()


def _card(cohort: Cohort, pipeline: Pipeline, root: Floats) -> Inference:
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
    errors = np.linalg.norm(np.column_stack([np.ones(len(totals)), totals]) @ root, axis=1)
    risks, lows, highs = (pipeline.link((totals + z * errors)[:, None])[:, 0] for z in (0, -Z_95, Z_95))
    seen = _totals(cohort, pipeline)
    return Inference(
        points=points,
        risks=[
            TotalRisk(
                total=total,
                risk=risk,
                interval=Interval(low=low, high=high),
                patients=count_distinct(cohort.patients[seen == total]),
            )
            for total, risk, low, high in zip(totals, risks, lows, highs, strict=True)
        ],
    )
