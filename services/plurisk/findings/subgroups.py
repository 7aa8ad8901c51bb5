"""Groups of patients and sites in which a model does otherwise than in the rest."""

import math
from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import Sites, Subgroup
from plurisk.core.metrics.significance import Scale, critical_z, log, logit, standard_error
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import counted, named, number, score, sentence, stated
from plurisk.findings.calibration import by_difference, level_check
from plurisk.findings.subjects import ModelScores

_LEAST_AUC_GAP = 0.05
_MOST_NAMED = 4
_NAMES = {
    "roc_auc": "the ROC AUC",
    "rmse": "the RMSE",
    "calibration_slope": "the calibration slope",
    "calibration_intercept": "the mean of observed less predicted",
    "observed_expected": "observed / expected",
}


def subgroup_findings(
    model: ModelScores, subgroups: Sequence[Subgroup], phrases: Phrases, among: int = 1
) -> list[Finding]:
    """Each group is set against the others of its column, for its level of risk and for its ranking.

    A small group is never named. `among` counts the models whose groups are tested.
    """
    groups = [group for group in subgroups if not group.small]
    pairs = [
        (g, rest) for g in groups if (rest := [o for o in groups if o.column == g.column and o is not g])
    ]
    tests, found = 2 * len(pairs) * among, []
    for group, rest in pairs:
        check, *others = (
            level_check(ModelScores(model.id, model.name, one.metrics)) for one in (group, *rest)
        )
        is_number = by_difference(group.metrics)
        z, _ = _against(check.estimate, [other.estimate for other in others], float if is_number else log)
        if abs(z) > critical_z(tests) and (fault := check.fault(1)) and fault == check.faults[z > 0]:
            figure = (
                f"the mean of observed less predicted is {stated(check.estimate, number)}"
                if is_number
                else f"observed / expected is {stated(check.estimate)}"
            )
            text = f"the predictions of {model.name} are {fault}: {figure}"
            found.append(
                (abs(z), _finding("subgroup_miscalibrated", model, group, phrases, text, check.estimate))
            )
        if area := group.metrics.get("roc_auc"):
            z, usual = _against(area, [one.metrics["roc_auc"] for one in rest], logit)
            usual = 1 / (1 + math.exp(-usual))
            if -z > critical_z(tests) and usual - (area.value or 0) >= _LEAST_AUC_GAP:
                text = (
                    f"{model.name} ranks patients less well: the ROC AUC is {stated(area)}, against "
                    f"{score(usual)} in the other {'group' if len(rest) == 1 else 'groups'}"
                )
                found.append((-z, _finding("subgroup_ranked_worse", model, group, phrases, text, area)))
    if found:
        return [finding for _, finding in sorted(found, key=lambda pair: -pair[0])[:_MOST_NAMED]]
    if not pairs:
        return []
    message = (
        f"In no subgroup, of the {len(pairs):,} that could be tested, was {model.name} shown to do worse "
        "than in the others. A small difference could go unseen."
    )
    return [Finding(code="no_subgroup_shown", message=message, values={"model_id": model.id})]


def _against(own: Estimate, others: Sequence[Estimate], scale: Scale) -> tuple[float, float]:
    """The z score of the gap, and the others' mean on that scale, weighted by their precision."""
    known = [
        (scale(e.value), error)
        for e in others
        if e.value is not None and 0 < (error := standard_error(e, scale)) < math.inf
    ]
    if own.value is None or not known:
        return 0.0, 0.0
    values, errors = np.array(known).T
    mean = float(np.average(values, weights=errors**-2))
    return (scale(own.value) - mean) / math.hypot(
        standard_error(own, scale), (errors**-2).sum() ** -0.5
    ), mean


def _finding(
    code: str, model: ModelScores, group: Subgroup, phrases: Phrases, text: str, estimate: Estimate
) -> Finding:
    level = "missing" if group.level is None else named(group.level)
    message = sentence(
        f"where {phrases.feature(group.column)} is {level} ({counted(group.patients, 'patient')}), {text}."
    )
    values = {
        "model_id": model.id,
        "column": group.column,
        "level": group.level,
        "estimate": estimate.model_dump(),
    }
    return Finding.model_validate({"code": code, "message": message, "values": values})


def site_findings(sites: Sites | None, phrases: Phrases, model_id: str, name: str) -> list[Finding]:
    """`name` is the model's, within a sentence."""
    if sites is None:
        return []
    total = len(sites.sites)
    parts = [f"{sentence(name)} was judged at {counted(total, 'site')} of {phrases.feature(sites.column)}."]
    for metric, pooled in sites.pooled.items():
        where = (
            "At the average site"
            if pooled.sites == total
            else f"Over the {pooled.sites} with enough patients"
        )
        ahead = pooled.prediction_interval
        new = (
            f", and at a new one it would likely lie between {score(ahead.low)} and {score(ahead.high)}"
            if ahead
            else ""
        )
        parts.append(f"{where}, {_NAMES[metric]} is {stated(pooled.estimate)}{new}.")
    if not sites.pooled:
        parts.append("Too few of them have enough patients of each outcome to be pooled.")
    elif not any(pooled.prediction_interval for pooled in sites.pooled.values()):
        parts.append("Two sites are too few to say what a new one would see.")
    elif any(pooled.tau_squared == 0 for pooled in sites.pooled.values()):
        parts.append(
            "Where the two intervals are equal, no difference between sites was seen. Few or small sites can "
            "hide one, so a new site may differ more."
        )
    values = {"model_id": model_id, **sites.model_dump(mode="json", include={"column", "pooled"})}
    return [Finding(code="sites", message=" ".join(parts), values=values)]
