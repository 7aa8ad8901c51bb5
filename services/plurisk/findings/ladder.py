"""What the ladder shows, in words."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.cost_results import Margin
from plurisk.core.studies.results import Form, Performance, Step
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import counted, exact_percent, joined, listed, percent, plain, score, stated
from plurisk.findings.names import metric_name
from plurisk.findings.signal import leading_metric
from plurisk.schemas.studies import Verdict

FORM_NAMES: dict[Form, str] = {
    "points": "points score",
    "regression": "regression",
    "additive": "additive model",
}
LOSS_NAMES = {"log_loss": "log loss", "mean_squared_error": "mean squared error", "deviance": "deviance"}

NO_SIGNAL = Finding(
    code="no_signal",
    message="The study found no signal: no model was shown to do better than giving everyone the average. So "
    "there is nothing to simplify, no feature is named, and nothing is recommended.",
)


def recommended_step(steps: Sequence[Step]) -> Step | None:
    return next((step for step in steps if step.as_good), None)


def share_given_up(step: Step, margin: Margin) -> Estimate | None:
    """Of the consensus's gain. Below 0, the step did better."""
    loss = step.loss
    if margin.gain <= 0 or loss.value is None or loss.low is None or loss.high is None:
        return None
    return Estimate.of(loss.value / margin.gain, loss.low / margin.gain, loss.high / margin.gain)


def ladder_findings(
    steps: Sequence[Step],
    consensus: Performance,
    margin: Margin,
    threshold: float | None,
    verdict: Verdict,
    phrases: Phrases,
) -> list[Finding]:
    """The first says what is recommended, or why nothing is."""
    best = recommended_step(steps)
    shown = best or min(steps, key=lambda step: float("inf") if step.loss.value is None else step.loss.value)
    findings = [_recommendation(shown, margin, phrases), _against_consensus(shown, consensus, threshold)]
    faults = {
        "too_few_patients": "The study’s cohort doesn’t support predictions for single patients",
        "not_validated": "The study’s consensus failed on its second cohort",
    }
    if fault := faults.get(verdict):
        message = (
            f"{fault}, and a simpler model doesn’t mend that. Check it on other patients before anyone acts "
            "on it."
        )
        findings.append(Finding(code=verdict, message=message))
    return [*findings, _steadiness(shown, phrases), *_stand_ins(shown, phrases)]


def _described(step: Step, phrases: Phrases) -> str:
    priced = "" if step.cost is None else f", at a cost of {plain(step.cost)}"
    features = joined([phrases.feature(name) for name in step.features])
    return f"the {FORM_NAMES[step.form]} of {counted(len(step.features), 'feature')} ({features}{priced})"


def _recommendation(step: Step, margin: Margin, phrases: Phrases) -> Finding:
    name, which = LOSS_NAMES[margin.metric], _described(step, phrases)
    figures = (
        f"Its {name} less the consensus’s is {stated(step.loss)}. To be as good, that interval must end at "
        f"or below {score(margin.value)}, which is {exact_percent(margin.share)} of the "
        f"{score(margin.gain)} by which the consensus beats giving everyone the average."
    )
    if step.as_good:
        code, message = (
            "recommended",
            f"The first step that is as good as the consensus is {which}. {figures}",
        )
    elif margin.gain <= 0:
        code = "not_recommended"
        message = (
            f"Nothing is recommended. Out of fold, the consensus’s {name} is no better than that of giving "
            f"everyone the average, so being as good would mean nothing. The best step is {which}."
        )
    else:
        if step.loss.low is not None and step.loss.low > margin.value:
            why = "It clearly gives up more than the margin"
        elif step.loss.value is not None and step.loss.value > margin.value:
            why = "It seems to give up more than the margin"
        else:
            why = "It may be as good, but these patients are too few to show it"
        code = "not_recommended"
        message = (
            f"No step was shown to be as good as the consensus. The nearest is {which}. {why}. {figures}"
        )
    values = {"model_id": step.model_id, "loss": step.loss.model_dump(), "margin": margin.model_dump()}
    return Finding.model_validate({"code": code, "message": message, "values": values})


def _against_consensus(step: Step, consensus: Performance, threshold: float | None) -> Finding:
    key = leading_metric(step.metrics)
    message = (
        f"On patients who had no part in choosing its features, that step’s "
        f"{metric_name(key, within=True)} is {stated(step.metrics[key])}, against the consensus’s "
        f"{score(consensus.metrics[key].value or 0)}."
    )
    if threshold is not None and step.decisions_differ is not None:
        at = plain(threshold) if step.net_benefit is None else exact_percent(threshold)
        share = percent(step.decisions_differ)
        message += f" At a threshold of {at}, they decide differently for {share} of patients"
        if step.net_benefit and consensus.net_benefit:
            theirs = score(consensus.net_benefit.value or 0)
            message += f", and its net benefit is {stated(step.net_benefit)}, against {theirs}"
        message += "."
    values = step.model_dump(mode="json", include={"model_id", "decisions_differ", "net_benefit"})
    return Finding(code="against_the_consensus", message=message, values=values | {"threshold": threshold})


def _steadiness(step: Step, phrases: Phrases) -> Finding:
    if unsteady := [name for name in step.features if step.chosen[name] < 1]:
        shares = joined([f"{phrases.feature(name)} in {percent(step.chosen[name], 0)}" for name in unsteady])
        rest = ", and the rest in all" * (len(unsteady) < len(step.features))
        others = listed((phrases.feature(name) for name in step.chosen if name not in step.features), 5)
        message = f"The folds chose {shares} of their fits{rest}."
        message += f" Some chose {others}, so other patients might give another list." * bool(others)
    else:
        message = "Every fold chose the same features."
    return Finding.model_validate({"code": "choice_of_features", "message": message, "values": step.chosen})


def _stand_ins(step: Step, phrases: Phrases) -> list[Finding]:
    swaps = [
        f"{joined([phrases.feature(other) for other in others], 'or')} for {phrases.feature(name)}"
        for name, others in step.stand_ins.items()
    ]
    message = f"Fitted again, it would lose next to nothing with any one of these swaps: {'; '.join(swaps)}."
    found = Finding.model_validate({"code": "stand_ins", "message": message, "values": step.stand_ins})
    return [found] if swaps else []
