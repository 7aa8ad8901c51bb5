"""Paired differences between models, and how often they decide differently."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.evaluate.appraisal import risk_thresholds, single_outcome
from plurisk.core.evaluate.estimates import metric_statistics
from plurisk.core.evaluate.multiplicity import multiplicity
from plurisk.core.evaluate.results import (
    Comparison,
    Difference,
    ModelEvaluation,
    NetBenefitDifference,
    Shift,
)
from plurisk.core.metrics.decisions import flagged_shares, net_benefit_draws
from plurisk.core.metrics.resampling import bootstrap, symmetric_estimate
from plurisk.core.metrics.target import FollowUp, OutcomeKind, Target
from plurisk.core.models.archive import stored
from plurisk.core.values import Floats, Ints, Notice, Result


@stored("evaluation_findings")
class ModelRecord(Result):
    entry: ModelEvaluation
    shifts: list[Shift] | None
    warnings: list[Notice]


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

    @property
    def target(self) -> Target:
        return Target(self.kind, self.y, self.classes, self.follow_up and FollowUp(*self.follow_up))


def compare(
    parts: Sequence[ScoredModel], shared: Ints, asked: Sequence[float] | None, seed: int
) -> Comparison:
    """On the `shared` rows of the table, at the `asked` thresholds."""
    base = parts[0]
    own = np.searchsorted(base.rows, shared)
    target, patients = base.target.take(own), base.patients[own]
    predictions = np.array([part.predictions[np.searchsorted(part.rows, shared)] for part in parts])
    thresholds = risk_thresholds(target, asked)

    def draws(predicted: Floats) -> tuple[dict[str, Floats], Floats]:
        statistics = metric_statistics(target, predicted)
        if thresholds:
            statistics["flagged"] = flagged_shares(
                *single_outcome(target, predicted, base.output), thresholds
            )
        metrics = bootstrap(statistics, target, patients, seed)
        return metrics, net_benefit_draws(metrics.pop("flagged"), thresholds) if thresholds else np.empty(0)

    base_metrics, base_benefit = draws(predictions[0])
    differences = [
        Difference(
            model_id=part.findings.entry.model_id,
            metrics={name: symmetric_estimate(metrics[name] - base_metrics[name]) for name in metrics},
            net_benefit=[
                NetBenefitDifference(threshold=threshold, difference=symmetric_estimate(gain))
                for threshold, gain in zip(thresholds, benefit - base_benefit, strict=True)
            ],
        )
        for part, (metrics, benefit) in zip(parts[1:], map(draws, predictions[1:]), strict=True)
    ]
    cuts: Sequence[float | None] = thresholds or sorted(set(asked or []))
    if base.kind == "multiclass" or not cuts:
        cuts = [None]
    return Comparison(
        base_model_id=base.findings.entry.model_id,
        rows=len(shared),
        differences=differences,
        multiplicity=[multiplicity(base.kind, predictions, cut) for cut in cuts],
    )
