"""How a set's members stand among the models that were tried."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.findings.names import metric_name
from plurisk.core.findings.signal import any_signal
from plurisk.core.findings.subjects import ModelScores
from plurisk.core.findings.variety import unsound
from plurisk.core.metrics.scoring import Metric
from plurisk.core.rashomon.membership import OneStandardError, merit_sign
from plurisk.core.rashomon.trials import Trial
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import by_count, counted, score, span, stated


def members_finding(
    members: Sequence[ModelScores],
    trials: Sequence[Trial],
    tried: int,
    metric: Metric,
    tested: bool = False,
    constant: int = 0,
) -> Finding:
    """`trials` are the members'. They were `tested` against the best if the keep rule did that.

    `constant` counts those of the `tried` that were never candidates.

    A set of the top ten holds ten however they score, so being equally good is checked here: all lie within
    one standard error of the best, and none is miscalibrated or no better than the average.
    """
    count, scores = len(members), [trial.score or 0 for trial in trials]
    merits = merit_sign(metric) * np.array([trial.fold_scores for trial in trials])
    close = count if tested else OneStandardError(rule="one_standard_error").count_kept(merits)
    faulty = sum(unsound(members))
    figures = (
        f"{metric_name(metric, within=True)} {span(min(scores), max(scores), score)}, as a mean over folds"
    )
    which = "all" if count == tried else f"{'' if tested else 'the best '}{count:,} of"
    text = f"The set holds {which} {counted(tried, 'model')} tried, with {figures}."
    equal = count > 1 and close == count and not faulty
    if count == 1:
        text = (
            f"The set holds one of {counted(tried, 'model')} tried, with {figures}. With one model there is "
            "no agreement to measure."
        )
    elif equal:
        text += " They predict about equally well."
    elif close < count:
        others = {1: "No other member is", 2: "Only one other member is"}.get(
            close, f"Only {close - 1:,} other members are"
        )
        text += f" {others} within one standard error of the best."
    if count > 1 and faulty and any_signal(members):
        text += (
            f" {f'{faulty:,} of them' if faulty < count else 'All'} {by_count(faulty, 'is', 'are')} "
            "miscalibrated or not shown to beat the average, so don’t read their differences as those of "
            "good models."
        )
    if constant:
        text += f" Of those tried, {constant:,} gave every patient the same prediction."
    values = {"members": count, "tried": tried, "close": close, "unsound": faulty, "equally_good": equal}
    return Finding(code="members", message=text, values={**values})


def cost_finding(cost: Estimate, metric: Metric) -> Finding:
    message = (
        f"Against the set it was compared with, the best {metric_name(metric, within=True)} is worse by "
        f"{stated(cost)}."
    )
    if (cost.low or 0) <= 0 <= (cost.high or 0):
        message = (
            f"This set’s best {metric_name(metric, within=True)} was not shown to differ from that of the "
            f"set it was compared with: the loss is {stated(cost)}."
        )
    return Finding(code="score_cost", message=message, values={"cost": cost.model_dump()})
