"""Points rank patients, but are no risks. All that needs a risk is left undefined for them."""

from typing import TypeVar

import numpy as np

from plurisk.core.evaluate.results import Appraisal, Calibration, Comparison, ModelEvaluation, Subgroup
from plurisk.core.values import Estimate, Floats

A = TypeVar("A", bound=Appraisal)

_OF_RANKING = ("roc_auc", "concordance", "concordance_at_horizon")
_UNDEFINED = Estimate(value=None)


def as_ranks(points: Floats) -> Floats:
    """In the same order, between 0 and 1, so that whatever takes risks can take them."""
    distinct, position = np.unique(points, return_inverse=True)
    return ((position + 1) / (len(distinct) + 1)).reshape(points.shape)


def ranking_metrics(metrics: dict[str, Estimate]) -> dict[str, Estimate]:
    return {name: own if name in _OF_RANKING else _UNDEFINED for name, own in metrics.items()}


def ranking_appraisal(appraisal: A) -> A:
    calibration = Calibration(slope=_UNDEFINED, intercept=_UNDEFINED, observed_expected=_UNDEFINED, curve=[])
    metrics = ranking_metrics(appraisal.metrics)
    return appraisal.model_copy(
        update={"metrics": metrics, "calibration": calibration, "net_benefit": [], "thresholds": []}
    )


def ranking_entry(entry: ModelEvaluation) -> ModelEvaluation:
    """Sites are pooled mostly for their calibration, so they go."""
    groups = list(map(_ranking_subgroup, entry.subgroups))
    return ranking_appraisal(entry).model_copy(update={"subgroups": groups, "sites": None})


def _ranking_subgroup(group: Subgroup) -> Subgroup:
    gap = group.gap and group.gap.model_copy(
        update={"metrics": ranking_metrics(group.gap.metrics), "thresholds": []}
    )
    ranking: dict[str, object] = {
        "metrics": ranking_metrics(group.metrics),
        "thresholds": [],
        "predicted": None,
    }
    return group.model_copy(update=ranking | {"gap": gap})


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
