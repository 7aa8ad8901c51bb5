"""Paired differences between models, and how often they decide differently."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.results import FollowUpSummary, Sampling
from plurisk.core.evaluate.added_value import added_value
from plurisk.core.evaluate.appraisal import metric_statistics, risk_thresholds, single_outcome
from plurisk.core.evaluate.multiplicity import alike_groups, multiplicity
from plurisk.core.evaluate.results import (
    Comparison,
    Difference,
    ModelEvaluation,
    NetBenefitDifference,
    Shift,
)
from plurisk.core.families.recipe import Recipe, cross_validate
from plurisk.core.metrics.decisions import flagged_shares, net_benefit_draws
from plurisk.core.metrics.resampling import Z_95, bootstrap, symmetric_estimate
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models.archive import stored
from plurisk.core.values import (
    Device,
    Estimate,
    Floats,
    Ints,
    Metric,
    Notice,
    OutcomeKind,
    Result,
    derive_seed,
)

# The metrics by which one model may be called better than another.
JUDGED: tuple[Metric, ...] = ("roc_auc", "concordance", "brier", "rmse", "deviance")
SMALL_COHORT = 2000
REPEATS = 4
_MOST_MODELS = 4


@stored("evaluation_findings")
class ModelRecord(Result):
    entry: ModelEvaluation
    shifts: list[Shift] | None
    warnings: list[Notice]
    follow_up: FollowUpSummary | None = None
    missing: dict[str, int] | None = None
    points: bool = False
    sampling: Sampling | None = None


@stored("evaluation_part")
@dataclass(frozen=True)
class ScoredModel:
    """One model's findings, with the arrays that are needed to compare it with others."""

    findings: ModelRecord
    rows: Ints
    patients: Ints
    predictions: Floats
    output: int
    kind: OutcomeKind
    y: Floats
    classes: tuple[str, ...]
    follow_up: tuple[Floats, Ints, float] | None
    sampling_weights: Floats | None = None
    prevalence: float | None = None
    entry: Floats | None = None
    changing: bool = False
    skewed: bool = False

    @property
    def target(self) -> Target:
        weights = self.sampling_weights
        follow_up = self.follow_up and FollowUp(
            *self.follow_up, sampling_weights=weights, entry=self.entry, changing=self.changing
        )
        return Target(
            self.kind,
            self.y,
            self.classes,
            follow_up,
            sampling_weights=weights,
            prevalence=self.prevalence,
            skewed=self.skewed,
        )


def compare(
    parts: Sequence[ScoredModel],
    shared: Ints,
    asked: Sequence[float] | None,
    seed: int,
    repeats: Sequence[Sequence[Floats]] = (),
) -> Comparison:
    """On the `shared` rows of the table, at the `asked` thresholds.

    Each of the `repeats` holds every model's predictions for its own rows, from other folds.
    """
    base = replace(parts[0], changing=any(part.changing for part in parts))
    own = np.searchsorted(base.rows, shared)
    target, patients = base.target.take(own), base.patients[own]
    places = [np.searchsorted(part.rows, shared) for part in parts]
    predictions = np.array([part.predictions[rows] for part, rows in zip(parts, places, strict=True)])
    target, thresholds = target.by_risk(predictions.swapaxes(0, 1)), risk_thresholds(target, asked)

    def draws(predicted: Floats) -> tuple[dict[str, Floats], Floats]:
        statistics = metric_statistics(target, predicted)
        if thresholds:
            statistics["flagged"] = flagged_shares(
                *single_outcome(target, predicted, base.output), thresholds
            )
        metrics = bootstrap(statistics, target, patients, seed)
        return metrics, net_benefit_draws(metrics.pop("flagged"), thresholds) if thresholds else np.empty(0)

    def refitted(m: int) -> list[dict[str, Floats]]:
        each = (metric_statistics(target, repeat[m][places[m]]) for repeat in repeats)
        return [bootstrap({n: own[n] for n in JUDGED if n in own}, target, patients, seed) for own in each]

    (base_metrics, base_benefit), base_again = draws(predictions[0]), refitted(0)
    differences = []
    for m, part in enumerate(parts[1:], 1):
        metrics, benefit = draws(predictions[m])
        splits = [(metrics, base_metrics), *zip(refitted(m), base_again, strict=True)]
        gaps = {n: np.array([ours[n] - theirs[n] for ours, theirs in splits]) for n in JUDGED if n in metrics}
        differences.append(
            Difference(
                model_id=part.findings.entry.model_id,
                metrics={name: symmetric_estimate(metrics[name] - base_metrics[name]) for name in metrics},
                net_benefit=[
                    NetBenefitDifference(threshold=threshold, difference=symmetric_estimate(gain))
                    for threshold, gain in zip(thresholds, benefit - base_benefit, strict=True)
                ],
                refitted={name: _over_splits(own) for name, own in gaps.items()} if repeats else None,
            )
        )
    cuts: Sequence[float | None] = thresholds or sorted(set(asked or []))
    if base.kind == "multiclass" or not cuts:
        cuts = [None]
    single, ours = single_outcome(target, predictions[0], base.output)
    return Comparison(
        base_model_id=base.findings.entry.model_id,
        rows=len(shared),
        differences=differences,
        multiplicity=[multiplicity(base.kind, predictions, cut, target.sampling_weights) for cut in cuts],
        repeats=len(repeats),
        alike=alike_groups(predictions),
        added_value=added_value(single, ours, predictions[1, :, base.output], patients)
        if len(parts) == 2 and not base.changing
        else None,
    )


def _over_splits(draws: Floats) -> Estimate:
    """From (splits, draws). Resampling holds the fits still, so the variance between splits is added."""
    mean = symmetric_estimate(draws.mean(axis=0))
    if mean.value is None or mean.high is None:
        return mean
    reach = np.hypot(mean.high - mean.value, Z_95 * draws[:, 0].std(ddof=1))
    return Estimate.of(mean.value, mean.value - reach, mean.value + reach)


def default_repeats(rows: int, models: int) -> int:
    return REPEATS if rows <= SMALL_COHORT and 2 <= models <= _MOST_MODELS else 0


def repeated_predictions(
    prepared: PreparedCohort, recipe: Recipe, seed: int, repeat: int, device: Device
) -> Floats:
    """Out of fold, (rows, C). Models of the same rows get the same folds for a `seed` and a `repeat`."""
    design, own_seed = prepared.design, derive_seed(seed, repeat, 2)
    fold = assign_folds(design.target, design.patients, design.question.folds, own_seed)
    split = replace(prepared, design=replace(design, fold=fold), _derived={})
    return cross_validate(split, recipe, own_seed, device).predictions
