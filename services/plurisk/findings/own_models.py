"""What is said of a model that was brought, recalibrated, or put behind an alias."""

from collections.abc import Mapping, Sequence

from plurisk.core.families.inference import Recalibration, Since
from plurisk.core.metrics.significance import critical_z, z_score
from plurisk.core.values import Estimate, Finding, Notice
from plurisk.core.wording import by_count, counted, named, number, p_value, sentence, stated
from plurisk.findings.subjects import ModelScores, Quantity, names_of


def origin_findings(models: Sequence[ModelScores], notices: Sequence[Notice]) -> list[Finding]:
    """No external validation is claimed against a warning that a model has seen these patients."""
    found, seen = [], any(notice.code == "same_cohort" for notice in notices)
    if (brought := [one for one in models if one.external]) and not seen:
        they, their = by_count(len(brought), "it was", "they were"), by_count(len(brought), "its", "their")
        message = (
            f"Nothing was fitted for {names_of(brought)}, so {their} figures are an external validation, "
            f"provided that {they} developed on other patients."
        )
        ids = [one.id for one in brought]
        found.append(Finding(code="external_validation", message=message, values={"model_ids": [*ids]}))
    if points := [one for one in models if one.points]:
        message = (
            f"{sentence(names_of(points))} {by_count(len(points), 'gives', 'give')} points, which rank "
            "patients but are no risks. Calibration and net benefit need a recalibration first."
        )
        if falling := [one for one in points if one.lower_is_riskier]:
            message += f" For {names_of(falling)}, fewer points mean more risk, and its figures read it so."
        found.append(
            Finding(code="points", message=message, values={"model_ids": [one.id for one in points]})
        )
    return found


def recalibration_finding(made: Recalibration, quantity: Quantity, name: str = "this model") -> Finding:
    """Only points have no deviance of their own."""
    scale = "log odds" if quantity.is_share else "predictions"
    old = f"its parent’s {scale if 'none' in made.deviances else 'points'}"
    slope = f"{'plus' if made.slope >= 0 else 'less'} {number(abs(made.slope))} times"
    moved = "raised" if made.intercept >= 0 else "lowered"
    message = {
        "none": f"{sentence(name)} keeps its parent’s predictions as they are.",
        "intercept": f"The {scale} of {name} are its parent’s, {moved} by {number(abs(made.intercept))}.",
        "slope": f"The {scale} of {name} are {number(made.intercept)} {slope} {old}.",
    }[made.chosen]
    if made.method == "auto" and (tests := made.p_values):
        p = p_value(tests.get(made.chosen, max(tests.values())))
        p = f"p {p}" if p.startswith("<") else f"p = {p}"
        message += {
            "none": f" A closed test showed no need to change them ({p}).",
            "intercept": f" A closed test showed a need for a change, but not for a new slope ({p}).",
            "slope": f" A closed test showed that a new intercept alone would not do ({p}).",
        }[made.chosen] * (made.chosen in tests or made.chosen == "slope")
    if since := made.since:
        message += _recent_patients(since)
    for given, read in (("0%", made.zero_as), ("100%", made.one_as)):
        if read is not None:
            message += f" Its parent’s {given} is taken for a rounded {100 * read:.6g}%."
    if made.slope <= 0 and "none" in made.deviances:
        message += (
            " With a slope below 0, its parent’s order of patients is reversed: don't use either model."
        )
    return Finding(code="recalibration", message=message, values=made.model_dump(mode="json"))


def _recent_patients(since: Since) -> str:
    text = ""
    if since.period:
        text = (
            f" Calibration changed along {named(since.column)}, so it is fitted to and judged on the "
            f"{counted(since.rows, 'row')} from {since.period} on, and not the other {since.earlier:,}."
        )
    if since.awaited:
        text += f" It leaves out the last {counted(since.awaited, 'row')}, whose outcomes aren’t all in."
    return text


def mending_finding(made: Recalibration, quantity: Quantity) -> Finding:
    """Of a consensus that its study recalibrated."""
    message = "The members’ plain average was clearly miscalibrated out of fold"
    scale = (
        {"risk": "log odds"}.get(quantity.noun, "log probabilities") if quantity.is_share else "predictions"
    )
    if made.chosen == "none":
        message += ". A new intercept and slope didn’t help there, so it stays as it is."
    else:
        message += (
            f", so the study recalibrated it. Each member’s {scale} became {number(made.intercept)} plus "
            f"{number(made.slope)} times its own. The figures, the range and the intervals allow for that."
        )
    return Finding(code="recalibration", message=message, values=made.model_dump(mode="json"))


def seen_before() -> Notice:
    message = (
        "The model was made from this very file, so these figures are optimistic, and no external validation."
    )
    return Notice(code="same_cohort", message=message)


def reversed_score(metrics: Mapping[str, Estimate]) -> list[Notice]:
    if z_score(area := metrics.get("roc_auc"), 0.5) > -critical_z(5) or area is None:
        return []
    message = (
        f"Patients with higher predictions have the event less often: the ROC AUC is {stated(area)}. Check "
        "outcome.positive, and whether the model gives the chance of staying free of the event."
    )
    return [Notice(code="reversed_score", message=message)]
