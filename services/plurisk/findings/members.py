"""How a set's members stand among the models that were tried."""

from collections.abc import Mapping, Sequence

import numpy as np

from plurisk.core.metrics.scoring import merit_sign
from plurisk.core.rashomon.membership import OneStandardError
from plurisk.core.rashomon.results import Trial
from plurisk.core.values import Estimate, Finding, Metric, Notice
from plurisk.core.wording import by_count, counted, listed, score, span, stated
from plurisk.findings.names import metric_name
from plurisk.findings.signal import any_signal
from plurisk.findings.subjects import ModelScores
from plurisk.findings.variety import sound
from plurisk.schemas.rashomon_sets import Shortfall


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
    faulty = sound(members).count(False)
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


def shortfall_warnings(by_model: Mapping[str, Sequence[Shortfall]], of_risk: bool) -> list[Notice]:
    what = "risk" if of_risk else "value"
    meanings: dict[Shortfall, str] = {
        "miscalibrated": "miscalibrated, with predictions too extreme, too timid or at the wrong level",
        "no_signal": f"not shown to do better than giving every patient the average {what}",
    }
    notices = []
    for shortfall, meaning in meanings.items():
        if ids := [model_id for model_id, own in by_model.items() if shortfall in own]:
            who = f"{len(ids):,} of the set's {counted(len(by_model), 'model')}"
            who = f"All of the set's {len(ids):,} models" if len(ids) == len(by_model) else who
            who = "The set's one model" if len(by_model) == 1 else who
            message = f"{who} {by_count(len(ids), 'is', 'are')} {meaning}: {listed(ids, 10)}."
            notices.append(Notice(code=f"member_{shortfall}", message=message))
    return notices
