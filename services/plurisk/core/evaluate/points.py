"""Points rank patients, but are no risks. All that needs a risk is left undefined for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from plurisk.core.evaluate.results import (
    AlertGap,
    Appraisal,
    Calibration,
    Comparison,
    ModelEvaluation,
    Period,
    PeriodAlerts,
    Subgroup,
    SubgroupGap,
    Visits,
    WardAlerts,
)
from plurisk.core.metrics.calibration import certainties, unrounded
from plurisk.core.metrics.decisions import AtThreshold
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.imported_parts import given_scores, gives_points, lower_is_riskier
from plurisk.core.models.links import Probability
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Estimate, Floats, Result, finite

A = TypeVar("A", bound=Appraisal)

_OF_RANKING = ("roc_auc", "concordance", "concordance_at_horizon")
_UNDEFINED = Estimate(value=None)
_MOST_CUT_OFFS = 25


def as_judged(function: PredictionFunction, outputs: Floats) -> Floats:
    """What the metrics take: points as ranks, and a given score's 0 or 1 as the risk that it rounds."""
    if cut_offs := CutOffs.of(function, outputs):
        return cut_offs.ranks(outputs)
    given = (
        isinstance(function, Pipeline) and isinstance(function.link, Probability) and given_scores(function)
    )
    return unrounded(outputs, *certainties(outputs)) if given else outputs


@dataclass(frozen=True)
class CutOffs:
    """The `points` at which to flag patients. `distinct` rise with risk, for which `sign` may turn them."""

    points: list[float]
    distinct: Floats
    sign: int

    @classmethod
    def of(
        cls, function: PredictionFunction, outputs: Floats, asked: Sequence[float] | None = None
    ) -> Self | None:
        """None unless it gives points. By default every value is a cut-off, or of many the deciles."""
        if not gives_points(function):
            return None
        sign = -1 if lower_is_riskier(function) else 1
        distinct = usual = np.unique(sign * outputs)
        if len(distinct) > _MOST_CUT_OFFS:
            usual = np.quantile(sign * outputs, np.arange(10) / 10, method="lower")
        points = set(asked or (sign * usual[usual > distinct[0]] + 0.0).tolist())
        return cls(sorted(points), distinct, sign)

    def ranks(self, points: Floats) -> Floats:
        """Between 0 and 1, so that whatever takes risks can take them."""
        return (np.searchsorted(self.distinct, self.sign * points) + 1) / (len(self.distinct) + 2)

    @property
    def thresholds(self) -> list[float]:
        """Among the ranks."""
        return self.ranks(np.array(self.points)).tolist()

    def appraisal(self, appraisal: A) -> A:
        """From that of the ranks."""
        values = dict(zip(self.ranks(self.sign * self.distinct), self.sign * self.distinct, strict=True))
        update = {
            "metrics": ranking_metrics(appraisal.metrics),
            "calibration": Calibration(
                slope=_UNDEFINED, intercept=_UNDEFINED, observed_expected=_UNDEFINED, curve=[]
            ),
            "net_benefit": [],
            "thresholds": self._in_points(appraisal.thresholds),
            "roc_curve": [
                one.model_copy(update={"threshold": finite(values.get(one.threshold))})
                for one in appraisal.roc_curve
            ],
        }
        return appraisal.model_copy(update=update)

    def entry(self, entry: ModelEvaluation) -> ModelEvaluation:
        """Sites are pooled mostly for their calibration, so they go."""
        groups = list(map(self._subgroup, entry.subgroups))
        periods = [
            one.model_copy(update=self._ranking(one) | {"predicted": _UNDEFINED}) for one in entry.periods
        ]
        visits = entry.visits and Visits(
            by_time=list(map(self._subgroup, entry.visits.by_time)),
            by_patient=self._subgroup(entry.visits.by_patient),
        )
        ward = entry.ward and entry.ward.model_copy(
            update={"thresholds": self._in_points(entry.ward.thresholds)}
        )
        return self.appraisal(entry).model_copy(
            update={"subgroups": groups, "periods": periods, "sites": None, "visits": visits, "ward": ward}
        )

    def _subgroup(self, group: Subgroup) -> Subgroup:
        gap = group.gap and group.gap.model_copy(update=self._ranking(group.gap))
        return group.model_copy(update=self._ranking(group) | {"predicted": None, "gap": gap})

    def _ranking(self, part: Subgroup | SubgroupGap | Period) -> dict[str, object]:
        return {"metrics": ranking_metrics(part.metrics), "thresholds": self._in_points(part.thresholds)}

    def _in_points(self, found: Sequence[AtThreshold | AlertGap | PeriodAlerts | WardAlerts]) -> list[Result]:
        """Net benefit weighs errors by a threshold of risk, which a cut-off doesn't give."""
        by_rank = {one.threshold: one for one in found}
        undefined = {"net_benefit": _UNDEFINED} if found and isinstance(found[0], AtThreshold) else {}
        return [
            by_rank[rank].model_copy(update={"threshold": points} | undefined)
            for points, rank in zip(self.points, self.thresholds, strict=True)
        ]


def ranking_metrics(metrics: dict[str, Estimate]) -> dict[str, Estimate]:
    return {name: own if name in _OF_RANKING else _UNDEFINED for name, own in metrics.items()}


def ranking_comparison(across: Comparison, points: list[bool]) -> Comparison:
    """`points` says which of the models give them."""
    differences = [
        one.model_copy(
            update={
                "metrics": ranking_metrics(one.metrics),
                "net_benefit": [],
                "refitted": one.refitted and ranking_metrics(one.refitted),
            }
        )
        if points[0] or own
        else one
        for one, own in zip(across.differences, points[1:], strict=True)
    ]
    return (
        across.model_copy(update={"differences": differences, "multiplicity": []}) if any(points) else across
    )
