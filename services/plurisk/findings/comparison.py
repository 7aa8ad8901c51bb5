"""Whether one model predicts better than another, on the same patients."""

import math
from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.evaluate.comparison import JUDGED, SMALL_COHORT
from plurisk.core.evaluate.results import AddedValue, Comparison, Difference, NestedTest
from plurisk.core.families.base import Family
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.metrics.calibration import SLOPE_TOLERANCE
from plurisk.core.metrics.scoring import higher_is_better
from plurisk.core.metrics.significance import critical_z, z_score
from plurisk.core.values import Estimate, Finding, Metric
from plurisk.core.wording import (
    by_count,
    counted,
    interval,
    joined,
    named,
    number,
    p_value,
    percent,
    score,
    sentence,
    stated,
)
from plurisk.findings.names import family_name, metric_name
from plurisk.findings.signal import has_signal
from plurisk.findings.subjects import FEW, ModelScores, names_of

# Two fits' errors on each other's folds can at most double the variance that resampling shows.
_ONE_SPLIT = math.sqrt(2)
_LEVEL = 0.05


def _gaps(difference: Difference) -> dict[Metric, Estimate]:
    gaps = difference.refitted or difference.metrics
    return {name: gaps[name] for name in JUDGED if name in gaps and gaps[name].low is not None}


def winners(
    base: ModelScores, other: ModelScores, difference: Difference, pairs: int = 1
) -> dict[Metric, ModelScores]:
    """By metric, the model that is better beyond chance, allowing for the metrics and the `pairs` compared.

    It must beat the average risk itself. One that was chosen on these folds had all its candidates' chances.
    """
    gaps, found = _gaps(difference), {}
    widening = _ONE_SPLIT if (base.out_of_fold or other.out_of_fold) and not difference.refitted else 1
    for name, gap in gaps.items():
        z = z_score(gap) / widening
        winner = other if (z > 0) == higher_is_better(name) else base
        chances = winner.selection.candidates if winner.selection and not winner.chosen_anew else 1
        if abs(z) > critical_z(len(gaps) * max(pairs, chances)) and has_signal(winner):
            found[name] = winner
    return found


def pair_finding(
    base: ModelScores, other: ModelScores, difference: Difference, across: Comparison, pairs: int = 1
) -> Finding:
    """`difference` is `other` less `base`."""
    gaps, won = _gaps(difference), winners(base, other, difference, pairs)
    verdicts = [
        f"{model.name} has the better {joined(names)}"
        for model in (other, base)
        if (names := [metric_name(name, within=True) for name in won if won[name] is model])
    ]
    message = (
        f"{sentence(', and '.join(verdicts))}, by more than chance."
        if won
        else f"Neither {base.name} nor {other.name} was shown to predict better than the other."
    )
    figures = [
        f"{(interval if i else stated)(gap)} in {metric_name(name, within=True)}"
        for i, (name, gap) in enumerate(gaps.items())
    ]
    over = f"Over {across.repeats + 1} splits into folds, " if difference.refitted else ""
    if figures:
        message += " " + sentence(f"{over}{other.name} less {base.name} is {joined(figures)}.")
    for loser in (base, other):
        slope = loser.metrics.get("calibration_slope")
        beaten = any(winner is not loser for winner in won.values())
        if beaten and loser.out_of_fold and slope and (slope.high or 1) < SLOPE_TOLERANCE.safe[0]:
            message += (
                f" But {loser.name} is overfitted, and with a stronger penalty would be a fairer rival."
            )
    if not won and any(abs(z_score(gap)) > critical_z() for gap in gaps.values()):
        refits = " and for refitting" if base.out_of_fold and not difference.refitted else ""
        chosen = ", and for having been chosen" if base.selection or other.selection else ""
        message += (
            f" That is within chance, allowing for the number of comparisons{refits}{chosen}."
            if has_signal(base) or has_signal(other)
            else " But neither was shown to beat the average, so their gap says nothing of the patients."
        )
    values = {
        "model_ids": [base.id, other.id],
        "differences": {name: gap.model_dump() for name, gap in gaps.items()},
        "better": {name: model.id for name, model in won.items()},
    }
    code = "better_model" if won else "no_clear_difference"
    return Finding.model_validate({"code": code, "message": message, "values": values})


def comparison_findings(models: Sequence[ModelScores], across: Comparison) -> list[Finding]:
    """Each of a few models against the first, or a count of more."""
    base, pairs = models[0], list(zip(models[1:], across.differences, strict=True))
    if len(models) <= FEW:
        return [pair_finding(base, other, difference, across, len(pairs)) for other, difference in pairs]
    won = [(other, winners(base, other, difference, len(pairs)).values()) for other, difference in pairs]
    better = [other for other, each in won if any(one is other for one in each)]
    worse = [other for other, each in won if any(one is base for one in each)]
    parts = [
        f"{names_of(group)} {by_count(len(group), 'is', 'are')} {side} on at least one metric"
        for group, side in ((better, "better"), (worse, "worse"))
        if group
    ]
    verdict = ", and ".join(parts) or "no other model was shown to predict better or worse"
    message = f"Against {base.name}, on the same patients, {verdict}."
    if base.out_of_fold and not across.repeats and across.rows <= SMALL_COHORT:
        message += " That rests on one split into folds, so the test is a cautious one."
    values = {"better": [model.id for model in better], "worse": [model.id for model in worse]}
    code = "better_model" if parts else "no_clear_difference"
    return [Finding.model_validate({"code": code, "message": message, "values": values})]


def rival_finding(
    consensus: ModelScores,
    rival: ModelScores,
    across: Comparison | None,
    rivals: int,
    second: bool,
    seen: bool,
) -> Finding:
    """`across` is of these two alone, on the `second` cohort or the first. The rival may have `seen` it."""
    where, about = (
        "the second cohort" if second else "this cohort",
        {"model_id": rival.id, "second_cohort": second},
    )
    if across is None:
        message = f"The consensus and {rival.name} share no row of {where}, so they can't be compared."
        return Finding.model_validate({"code": "compared_with", "message": message, "values": about})
    consensus = replace(consensus, name="the consensus", selection=None)
    pair = pair_finding(consensus, rival, across.differences[0], across, rivals)
    message = f"Against {rival.name}, on {counted(across.rows, 'row')} of {where}: {pair.message}"
    if seen:
        message += f" {rival.name} was made from these patients, which flatters it."
    elif rival.external:
        message += f" For {rival.name} this is an external validation."
    better = pair.values["better"]
    wins = isinstance(better, dict) and set(better.values()) == {consensus.id}
    values = pair.values | about | {"consensus_is_better": wins}
    return Finding.model_validate({"code": "compared_with", "message": message, "values": values})


def addition_finding(
    consensus: ModelScores, rival: ModelScores, added: AddedValue | None, rivals: int, second: bool
) -> Finding:
    """Whether the consensus knows something that the rival doesn't, whichever of them is the better."""
    where = "In the second cohort" if second else "In this cohort"
    about = {"model_id": rival.id, "second_cohort": second}
    if added is None:
        message = f"{where}, the data don’t allow a test of whether the consensus adds to {rival.name}."
        return Finding.model_validate({"code": "added_value_untested", "message": message, "values": about})
    widening = _ONE_SPLIT if consensus.out_of_fold else 1
    adds = z_score(added.weight) / widening > critical_z(rivals)
    message = (
        f"{where}, the consensus {'adds' if adds else 'was not shown to add'} to {rival.name}. "
        f"Its weight beside that model is {stated(added.weight)}, where 0 is none. The "
        f"{metric_name(added.metric, within=True)} is {score(added.together)} for the two together, and "
        f"{score(added.alone)} for {rival.name} alone."
    )
    if not adds and z_score(added.weight) > critical_z():
        message += " That is within chance, allowing for refitting and for the number of comparisons."
    values = about | added.model_dump() | {"consensus_adds": adds}
    code = "added_value" if adds else "added_value_not_shown"
    return Finding.model_validate({"code": code, "message": message, "values": values})


def benchmark_finding(
    consensus: ModelScores, benchmark: ModelScores, across: Comparison, family: Family
) -> Finding:
    """`across` sets the benchmark, first of all, against the consensus."""
    if isinstance(family, Ridge):
        kind = "Cox regression" if family.likelihood == "cox" else "regression"
        what = f"a {kind} with a ridge penalty, as the cohort is too small for so many terms without one"
    else:
        kind = "Cox" if isinstance(family, Cox) else family.family
        what = f"a plain {kind} regression" + (", with splines" if getattr(family, "splines", None) else "")
    pair = pair_finding(consensus, benchmark, across.differences[0], across)
    return Finding(code="benchmark", message=f"The benchmark is {what}. {pair.message}", values=pair.values)


def nested_finding(test: NestedTest, smaller: str) -> Finding:
    """`smaller` is what the reader knows the smaller model as."""
    change = f"Adding terms for {named(*test.added)} to {smaller}"
    if test.statistic is None or test.p_value is None:
        reason = test.reason or "the larger model explains nothing"
        return Finding(code="added_value_untested", message=f"{change} can't be tested, since {reason}.")
    p = f"p = {p_value(test.p_value)}".replace("= <", "< ")
    freedom = counted(test.degrees_of_freedom, "degree of freedom", "degrees of freedom")
    figures = f"likelihood ratio χ² = {number(test.statistic)} on {freedom}, {p}"
    values = test.model_dump(mode="json")
    if test.p_value >= _LEVEL:
        message = f"{change} was not shown to improve its fit ({figures})."
        return Finding(code="added_value_not_shown", message=message, values=values)
    message = (
        f"{change} improves its fit to the training rows by more than chance ({figures}), and gives "
        f"{percent(test.new_information or 0, 0)} of the larger model's information."
    )
    return Finding(code="added_value", message=message, values=values)


def markers_finding(family: str, markers: Sequence[str]) -> Finding:
    """Which is which, of a model and the same one without some markers."""
    smaller, larger = (f"{family_name(family)} #{place}" for place in (1, 2))
    return Finding(code="markers", message=f"{larger} is this model, and {smaller} lacks {named(*markers)}.")
