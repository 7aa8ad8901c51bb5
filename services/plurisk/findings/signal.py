"""Whether models know more than the average risk. Nothing else is claimed of a model until that is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from plurisk.core.evaluate.results import AverageModel
from plurisk.core.metrics.significance import critical_z, z_score
from plurisk.core.rashomon.results import Selection
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import by_count, interval, joined, score, sentence, span, stated
from plurisk.findings.names import metric_name
from plurisk.findings.subjects import FEW, ModelScores, Quantity, names_of

# What each metric is when predictions know nothing.
_CHANCE = {"roc_auc": 0.5, "concordance": 0.5, "scaled_brier": 0.0, "scaled_deviance": 0.0, "r_squared": 0.0}
# Each fold's outcomes shape the other folds' predictions, so without signal a score varies more than
# resampling shows. Asking for a 99% interval makes up for that.
_OUT_OF_FOLD_TESTS = 5


def has_signal(model: ModelScores, among: int = 1) -> bool:
    """Its predictions rank patients, or lie near their outcomes, better than chance allows one of so many.

    A chosen model needs its search's corrected gain too, or else to stand out among all the candidates.
    """
    selection, z = model.selection, _clearest(model)[0]
    if selection and selection.has_signal and z > critical_z():
        return True
    tests = max(among, selection.candidates if selection else 1)
    return z > critical_z(tests * (_OUT_OF_FOLD_TESTS if model.out_of_fold else 1))


def _clearest(model: ModelScores) -> tuple[float, str]:
    """The highest z score against chance, and its metric. For a number, any slope above 0 shows ranking."""
    chance = _CHANCE | ({"calibration_slope": 0.0} if "rmse" in model.metrics else {})
    return max((z_score(model.metrics.get(name), level), name) for name, level in chance.items())


def any_signal(models: Sequence[ModelScores]) -> bool:
    return any(has_signal(model, len(models)) for model in models)


def leading_metric(metrics: Mapping[str, Estimate]) -> str:
    if "deviance" in metrics:
        return "concordance"
    if "concordance" in metrics and metrics["roc_auc"].value is None and metrics["concordance"].value:
        return "concordance"
    return "roc_auc" if "roc_auc" in metrics else "rmse"


def signal_findings(
    models: Sequence[ModelScores], quantity: Quantity, baseline: AverageModel | None = None
) -> list[Finding]:
    """`no_signal` or `signal`, and then what qualifies it."""
    first, signal = models[0], any_signal(models)
    average = "the average risk" if quantity.noun == "risk" else "the average"
    given = f"giving everyone {average}" + (f", {quantity.show(baseline.prediction)}" if baseline else "")
    figures = _figures(models, average)
    if not signal:
        subject = f"{first.name} was not" if len(models) == 1 else f"None of the {len(models):,} models was"
        subject = "Neither model was" if len(models) == 2 else subject
        message = f"{sentence(subject)} shown to do better than {given}. {figures}"
        if max(map(_clearest, models))[0] > critical_z():
            message += f" Chance alone reaches such figures {_why_by_chance(models)}."
        message += " So no factor is named. With more patients, a weak signal might yet show."
    elif len(models) == 1 and z_score(first.metrics.get(_gain(first))) <= critical_z() and _gain(first):
        message = (
            f"{sentence(first.name)} ranks patients better than chance, but its predictions were not shown "
            f"to lie nearer their outcomes than {average} does. {figures}"
        )
    else:
        message = figures
    if signal:
        message += _evidence(models)
    values = {m.id: {k: m.metrics[k].model_dump() for k in _CHANCE if k in m.metrics} for m in models}
    findings = [
        Finding(code="signal" if signal else "no_signal", message=message, values={"models": {**values}})
    ]
    if signal and (idle := [model for model in models if not has_signal(model)]):
        message = (
            f"{sentence(names_of(idle))} {by_count(len(idle), 'was', 'were')} not shown to beat {average}."
        )
        findings.append(
            Finding(code="member_no_signal", message=message, values={"model_ids": [m.id for m in idle]})
        )
    if chosen := [
        model
        for model in models
        if model.selection and model.selection.candidates > 1 and not model.chosen_anew
    ]:
        who = "The models were" if len(chosen) == len(models) > 1 else None
        who = who or f"{sentence(names_of(chosen))} {by_count(len(chosen), 'was', 'were')}"
        findings += [selection_finding(chosen[0].selection, who)] if chosen[0].selection else []
    for model in models[:FEW]:
        if model.selection and model.chosen_anew:
            message = (
                f"The members of {model.name} were chosen among {model.selection.candidates:,}. Its figures "
                "allow for that: they were chosen again without each fold."
            )
            findings.append(
                Finding(code="selection", message=message, values=model.selection.model_dump(mode="json"))
            )
    return findings


def selection_finding(selection: Selection, who: str) -> Finding:
    """`who` opens the sentence: "This model was"."""
    message = (
        f"{who} chosen among {selection.candidates:,} on these same folds, which flatters those figures."
    )
    if selection.corrected_score.value is not None:
        message += (
            f" Allowing for that, the best one’s {metric_name(selection.metric, within=True)} is "
            f"{stated(selection.corrected_score)}, as a mean over folds, which can differ a little from the "
            "pooled figure."
        )
    return Finding(code="selection", message=message, values=selection.model_dump(mode="json"))


def _gain(model: ModelScores) -> str:
    """The metric that sets a model against the average. Results of the first release may have none."""
    gains = () if model.points or model.changing else ("scaled_brier", "scaled_deviance", "r_squared")
    return next((name for name in gains if name in model.metrics), "")


def _figures(models: Sequence[ModelScores], average: str) -> str:
    first, key = models[0], leading_metric(models[0].metrics)
    values = [value for model in models if (value := model.metrics[key].value) is not None]
    name, where = (
        metric_name(key, within=True),
        "Out of fold" if all(m.out_of_fold for m in models) else "On this cohort",
    )
    if not values:
        return f"These patients don’t define the {name}."
    if len(models) > FEW:
        figures = f"runs {span(min(values), max(values), score)} over the {len(models):,} models"
    elif len(models) > 1:
        figures = "is " + joined([f"{interval(model.metrics[key])} for {model.name}" for model in models])
    else:
        figures = f"is {interval(first.metrics[key])}"
    text = f"{where}, the {name} {figures}{', where 0.5 is chance' * (key != 'rmse')}."
    if len(models) == 1 and (gain := _gain(first)) and first.metrics[gain].value is not None:
        text += (
            f" The {metric_name(gain, within=True)} is {interval(first.metrics[gain])}, where {average} "
            "scores 0 and 1 is perfect."
        )
    return text + " Brackets hold 95% intervals." * (len(models) <= FEW)


def _evidence(models: Sequence[ModelScores]) -> str:
    """Where the figures that are quoted don't carry the claim on their own, the one that does."""
    best = max(models, key=_clearest)
    name, quoted = _clearest(best)[1], (leading_metric(best.metrics), _gain(best) if len(models) == 1 else "")
    if has_signal(replace(best, metrics={k: v for k, v in best.metrics.items() if k in quoted}), len(models)):
        return ""
    whose = f" of {best.name}" * (len(models) > 1)
    return (
        f" The signal shows in the {metric_name(name, within=True)}{whose}: {stated(best.metrics[name])}, "
        f"where {_CHANCE.get(name, 0):g} is chance."
    )


def _why_by_chance(models: Sequence[ModelScores]) -> str:
    if any(model.selection for model in models):
        return "for the best of many"
    return (
        "among several models" if len(models) > 1 else "out of fold, where an interval is a little too narrow"
    )
