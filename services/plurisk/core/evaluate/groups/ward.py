"""What a ward would see of a score that is given many times in each stay."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcome.times import DAYS, time_unit
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.selection import optional_column, patient_numbers
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.evaluate.results import Ward, WardAlerts, WarningTime
from plurisk.core.evaluate.rows import EvaluatedRows
from plurisk.core.metrics.discrimination import roc_auc
from plurisk.core.metrics.resampling import bootstrap, positive_estimate, ratio, share_estimate
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import quantile, taken
from plurisk.core.screening.names import NAMES_A_MOMENT, name_words
from plurisk.core.tables.table import Table
from plurisk.core.values import Floats, Ints, Spec

_MANY_ROWS, _LONGEST_DAYS = 3, 92


class Stays(Spec):
    stay_id: str | None = Field(None, description="By default, the finest identifier that has many rows.")
    time: str | None = Field(None, description="Of each row, for a binary outcome. By default, by its name.")
    event_time: str | None = Field(None, description="Of a binary outcome's event, on the same scale.")

    def check(self, table: Table, question: Question) -> None:
        if question.outcome.type not in ("binary", "time_to_event"):
            raise InputError("The view of a ward needs a binary or a time_to_event outcome.", "/ward")
        named = {field: table.find(name, f"/ward/{field}") for field, name in self if name}
        if not (self.stay_id or optional_column(table, question.patient_id) or _identifiers(table)):
            raise InputError("Name the column that says which rows are one stay.", "/ward/stay_id")
        kinds = {named[field].type for field in ("time", "event_time") if field in named}
        if len(kinds) > 1 or not kinds <= {"numeric", "date"} or (self.event_time and not self.time):
            raise InputError("time holds numbers or dates, and any event_time the same.", "/ward/time")


@dataclass(frozen=True)
class _Leads:
    """How long before the event each row lies."""

    times: Floats
    unit: str | None
    until: Literal["event", "last_row"]


def evaluate_ward(
    asked: Stays | None,
    question: Question,
    table: Table,
    judged: EvaluatedRows,
    risks: Floats,
    thresholds: Sequence[float],
    seed: int,
) -> Ward | None:
    """Unless it is `asked` for, only where stays have many rows and the horizon is a ward's.

    Intervals resample patients.
    """
    target, rows, spec = judged.target, judged.rows, asked or Stays()
    name = optional_column(table, spec.stay_id) or next(iter(_identifiers(table)), question.patient_id)
    if (
        name is None
        or target.kind not in ("binary", "time_to_event")
        or (target.follow_up and target.follow_up.entry is not None)
    ):
        return None
    days = (
        DAYS.get(Phrases.of(question).time_unit or "", 0) * target.follow_up.horizon
        if target.follow_up
        else 0
    )
    if not asked and days > _LONGEST_DAYS:
        return None
    # Stays may be numbered within each patient.
    pairs = judged.patients * (2 * table.row_count) + patient_numbers(table, name)[rows]
    _, first, stay = np.unique(
        pairs if question.patient_id else pairs % (2 * table.row_count),
        return_index=True,
        return_inverse=True,
    )
    if not asked and len(rows) < _MANY_ROWS * len(first):
        return None
    leads, case = _leads(spec, question, table, judged, stay), np.bincount(stay, target.y) > 0
    # Nobody is warned by an alert that comes after the event.
    timely = (target.y == 1) & ~(leads.times < 0 if leads else False)
    highest, weights = (
        _highest(stay, np.where(timely | ~case[stay], risks, -1)),
        taken(target.sampling_weights, first),
    )
    alerts = np.array([np.bincount(stay, risks >= one) for one in thresholds]).reshape(-1, len(first))
    caught = case & (highest >= np.array(thresholds)[:, None])
    counted = np.vstack([case[None], alerts > 0, caught, alerts])
    by_stay = Target("binary", case.astype(np.float64), sampling_weights=weights)
    statistics = {"roc_auc": roc_auc(case, highest), "means": lambda samples: samples.mean(counted)}
    draws = bootstrap(
        statistics, by_stay, judged.patients[first] if question.patient_id else np.arange(len(first)), seed
    )
    cases, each = draws["means"][0], draws["means"][1:].reshape(3, len(thresholds), draws["means"].shape[1])

    def warning_time(threshold: float) -> WarningTime | None:
        longest = (
            _highest(stay, np.where(timely & (risks >= threshold), leads.times, np.nan)) if leads else None
        )
        if longest is None or not (known := ~np.isnan(longest)).any():
            return None
        low, middle, high = quantile(longest[known], [0.25, 0.5, 0.75], taken(weights, known))
        return WarningTime(median=middle, lower_quartile=low, upper_quartile=high)

    return Ward(
        stay_id=name,
        stays=len(first),
        cases=case.sum(),
        roc_auc=share_estimate(draws["roc_auc"], min(case.sum(), (~case).sum())),
        time_unit=leads and leads.unit,
        warning_until=leads and leads.until,
        thresholds=[
            WardAlerts(
                threshold=threshold,
                stays_alerted=share_estimate(alerted, len(first)),
                cases_caught=share_estimate(ratio(found, cases), case.sum()),
                alerts_per_case=positive_estimate(ratio(sounded, found)),
                stays_per_case=positive_estimate(ratio(alerted, found)),
                warning_time=warning_time(threshold),
            )
            for threshold, alerted, found, sounded in zip(thresholds, *each, strict=True)
        ],
    )


def _identifiers(table: Table) -> list[str]:
    """Those with many rows for each value, the finest first."""
    many = (
        one
        for one in table.columns
        if one.role == "identifier" and not one.missing and _MANY_ROWS * one.distinct <= table.row_count
    )
    return [one.name for one in sorted(many, key=lambda one: -one.distinct)]


def _highest(stay: Ints, values: Floats) -> Floats:
    highest = np.full(stay.max() + 1, np.nan)
    np.fmax.at(highest, stay, values)
    return highest


def _leads(spec: Stays, question: Question, table: Table, judged: EvaluatedRows, stay: Ints) -> _Leads | None:
    if follow_up := judged.target.follow_up:
        return _Leads(follow_up.time, Phrases.of(question).time_unit, "event")

    def clock(name: str) -> Floats:
        return (24 * table.days(name) if table.find(name).type == "date" else table.numbers(name))[
            judged.rows
        ]

    def tells_rows_apart(name: str) -> bool:
        order = np.argsort(stay, kind="stable")
        return (np.diff(clock(name)[order])[np.diff(stay[order]) == 0] > 0).mean() > 0.9

    timelike = (
        one.name
        for one in table.columns
        if one.type == "date" or (one.type == "numeric" and NAMES_A_MOMENT.fullmatch(name_words(one.name)))
    )
    if (name := optional_column(table, spec.time) or next(filter(tells_rows_apart, timelike), None)) is None:
        return None
    said = (table.conventions.units.get(name), question.units.get(name), *name_words(name).split())
    unit = "hours" if table.find(name).type == "date" else next(filter(None, map(time_unit, said)), None)
    if event := optional_column(table, spec.event_time):
        return _Leads(_highest(stay, clock(event))[stay] - clock(name), unit, "event")
    last = _highest(stay, np.where(judged.target.y == 1, clock(name), np.nan))
    return _Leads(last[stay] - clock(name), unit, "last_row")
