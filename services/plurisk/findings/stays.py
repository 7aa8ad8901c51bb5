"""What visits and stays add to the figures of all rows."""

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import ModelEvaluation, Visits, Ward
from plurisk.core.values import Finding
from plurisk.core.wording import (
    counted,
    exact_percent,
    interval,
    named,
    number,
    percent,
    plain,
    score,
    span,
    stated,
)
from plurisk.findings.subgroups import subgroup_findings
from plurisk.findings.subjects import ModelScores


def stay_findings(
    model: ModelScores, entry: ModelEvaluation, phrases: Phrases, threshold: float | None = None
) -> list[Finding]:
    findings = _visit_findings(model, entry, entry.visits, phrases) if entry.visits else []
    return findings + (_ward_findings(model, entry.ward, threshold) if entry.ward else [])


def _visit_findings(
    model: ModelScores, entry: ModelEvaluation, visits: Visits, phrases: Phrases
) -> list[Finding]:
    first = visits.by_patient.metrics["roc_auc"]
    areas = [
        area for one in visits.by_time if not one.small and (area := one.metrics["roc_auc"].value) is not None
    ]
    message = (
        f"The figures of {model.name} count all {counted(entry.rows, 'visit')} of "
        f"{counted(entry.patients, 'patient')}. With each patient once, at the first visit, the ROC AUC is "
        f"{stated(first)}."
    )
    if len(areas) > 1:
        message += f" By the time of the visit, it runs {span(min(areas), max(areas), score)}."
    values = {"model_id": model.id, "by_patient": first.model_dump()}
    worse = [
        one for one in subgroup_findings(model, visits.by_time, phrases) if one.code != "no_subgroup_shown"
    ]
    return [Finding.model_validate({"code": "visits", "message": message, "values": values}), *worse]


def _ward_findings(model: ModelScores, ward: Ward, threshold: float | None) -> list[Finding]:
    """Without a `threshold`, at the one whose share of cases most exceeds its share of stays."""
    able = [
        one for one in ward.thresholds if one.alerts_per_case.value and threshold in (None, one.threshold)
    ]
    if not able:
        return []
    at = max(able, key=lambda one: (one.cases_caught.value or 0) - (one.stays_alerted.value or 0))
    cut = f"{plain(at.threshold)} points" if model.points else exact_percent(at.threshold)
    message = (
        f"Over the {counted(ward.stays, 'stay')} of {named(ward.stay_id)}, at a threshold of {cut}, "
        f"{model.name} alerts in {stated(at.stays_alerted, percent)} and catches "
        f"{interval(at.cases_caught, percent)} of the {counted(ward.cases, 'case')} in time. That takes "
        f"{interval(at.alerts_per_case, number)} alerts for each case that is caught."
    )
    if warning := at.warning_time:
        length = f"{number(warning.median)} {ward.time_unit or 'units of time'}"
        message += f" Half of those are first warned of {length} ahead, or more."
    return [
        Finding(code="ward", message=message, values={"model_id": model.id, **at.model_dump(mode="json")})
    ]
