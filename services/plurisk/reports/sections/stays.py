"""How models do by visit, by patient and by stay."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import ModelEvaluation, Ward
from plurisk.core.values import Estimate
from plurisk.core.wording import counted, exact_percent, interval, named, number, percent, plain, score, whole
from plurisk.findings.names import metric_name
from plurisk.reports.layout import EVERY_ROW, Column, Entry, Section, Table
from plurisk.reports.roster import Roster
from plurisk.reports.sections.over_time import FEWEST_PATIENTS

_KEYS = ("roc_auc", "calibration_slope")


def stays_section(roster: Roster, entries: Sequence[ModelEvaluation]) -> Section:
    """Of a crowd of models, the first."""
    listed = list(zip(roster.names, roster.models, entries if roster.few else entries[:1], strict=False))
    wards = [_ward_table(name, entry.ward, model.gives_points) for name, model, entry in listed if entry.ward]
    return Section("Visits and stays", [_visits_table([(name, entry) for name, _, entry in listed]), *wards])


def _visits_table(listed: Sequence[tuple[str, ModelEvaluation]]) -> Table | None:
    rows: list[list[Entry]] = [
        [label, name, one.rows, one.events, one.observed, one.predicted, *map(one.metrics.get, _KEYS)]
        for name, entry in listed
        if (visits := entry.visits)
        for label, one in [
            ("Each patient’s first", visits.by_patient),
            *((f"{own.column}: {own.level}", own) for own in visits.by_time),
        ]
        if one.patients >= FEWEST_PATIENTS
    ]
    columns = [Column("Visits"), Column("Model", remark=True), Column("Rows", whole), Column("Events", whole)]
    columns += [Column("Observed", percent), Column("Predicted", percent)]
    columns += [Column(metric_name(key), score) for key in _KEYS]
    caption = "Follow-up runs from each visit, so one event can count at several. Intervals allow for that."
    return (
        Table("By patient, and by the time of the visit", columns, rows, caption, EVERY_ROW) if rows else None
    )


def _ward_table(name: str, ward: Ward, points: bool) -> Table:
    columns = [Column("Cut-off", plain) if points else Column("Threshold", exact_percent)]
    columns += [Column("Stays alerted", percent), Column("Cases caught", percent)]
    columns += [Column("Alerts for each case caught", number), Column("Stays alerted for each", number)]
    columns += [Column(f"Warning time ({ward.time_unit})" if ward.time_unit else "Warning time", number)]
    rows: list[list[Entry]] = [
        [
            one.threshold,
            one.stays_alerted,
            one.cases_caught,
            one.alerts_per_case,
            one.stays_per_case,
            Estimate.of(*dict(one.warning_time).values()) if one.warning_time else None,
        ]
        for one in ward.thresholds
    ]
    caption = (
        f"{counted(ward.stays, 'stay')} by {named(ward.stay_id)}, with {counted(ward.cases, 'case')}. A case "
        "is caught by an alert in a row that has the outcome, and so in time. Each stay’s highest such "
        f"prediction has a ROC AUC of {interval(ward.roc_auc)}. The warning time is a median, with its "
        "quartiles"
    )
    caption += ", up to the last row that has the outcome." if ward.warning_until == "last_row" else "."
    return Table(f"As a ward would see it: {name}", columns, rows, caption)
