"""An alias's log as an ordinary dataset."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from plurisk.core.cohort.outcome.kinds import Continuous, Outcome, TimeToEvent
from plurisk.core.errors import InputError
from plurisk.core.limits import Limit
from plurisk.core.models.model import Model
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.options import ReadAs, Reading
from plurisk.core.tables.table import ColumnType, Conventions, Table, folded
from plurisk.core.values import Notice, Remedy
from plurisk.core.wording import counted
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.monitoring import LogDatasetRequest
from plurisk.serving.monitoring.monitor import course_of
from plurisk.serving.monitoring.tallying import AT_ONCE, Logged, matrix_of, opened
from plurisk.serving.targets import served
from plurisk.store import aliases
from plurisk.store.prediction_log import DAY, Log, after, stored_baseline
from plurisk.store.tables import LogRow
from plurisk.work.datasets import dataset_result
from plurisk.work.step import Action, Step

Columns = dict[str, tuple[ColumnType, pa.Array]]

_NOTES = {
    "rows_repeated": "Left out, since their reference had been sent before: {}.",
    "rows_withheld": "Left out, since they got no prediction: {}.",
    "rows_of_another_target": "Left out, since an earlier target took other features, units or outcomes: {}.",
    "outcomes_awaited": "Their outcomes are left empty, since too few others of their days are in, and "
    "the first to come in mislead: {}.",
}


def plan_log_dataset(alias: str, request: LogDatasetRequest) -> JobPlan:
    return JobPlan(DATASET, request, [[ReadLog(alias=alias).step("read")]])


class ReadLog(Action):
    """Cells are as the target read them. Its predictions stay out, or a study would learn from them."""

    stored_as = "dataset.from_log"
    alias: str

    def run(self, step: Step) -> StepResult:
        request, log, counts = (
            step.request(LogDatasetRequest),
            Log(step.claim.workspace, self.alias),
            Counter[str](),
        )
        with step.loader.database.read() as session:
            history = aliases.history(session, log.workspace, log.alias)
            model = served(step.loader, history.shown().target_id).model
            awaited = {
                (one, day)
                for one in log.target_ids(session)
                if (baseline := stored_baseline(session, one))
                for course in [course_of(session, log, one, baseline)]
                for day in course.days[~course.judged].tolist()
            }
        alike, parts, digest, size = {*_alike(history)}, list[Columns](), hashlib.sha256(), 0
        for rows in _logged(step, log, request.since.timestamp() if request.since else 0):
            counts.update(reasons := [_why_not(one, alike, model) for one in rows])
            rows = [one for one, reason in zip(rows, reasons, strict=True) if not reason]
            for row in rows:
                if row["outcome"] and (row["target_id"], row["at"] // DAY) in awaited:
                    row.update(outcome=None, time=None)
                    counts["outcomes_awaited"] += 1
                digest.update(row["features"] + orjson.dumps([row["reference"], row["outcome"], row["time"]]))
            size += len(rows)
            step.settings.enforce(Limit.ROWS, size, "rows in a dataset", "/since")
            step.settings.enforce(Limit.CELLS, size * len(model.features), "cells in a dataset", "/since")
            parts.append(_columns(model, rows))
        if not size:
            raise InputError(
                f"The log of '{self.alias}' holds no prediction{' since then' * bool(request.since)}."
            )
        data = pa.table({name: pa.chunked_array([one[name][1] for one in parts]) for name in parts[0]})
        table = Table.of(data, [kind for kind, _ in parts[0].values()], _conventions(model))
        warnings = [
            Notice(code=code, message=text.format(counted(counts[code], "row")))
            for code, text in _NOTES.items()
            if counts[code]
        ]
        reading = Reading(
            screen_table(table), ReadAs(format="log"), [*warnings, *_of_time(model.question.outcome)]
        )
        return dataset_result(
            step, reading, request.name or f"The log of {self.alias}", digest.hexdigest(), []
        )


def _logged(step: Step, log: Log, since: float) -> Iterator[list[Logged]]:
    place = since, -1
    while True:
        with step.loader.database.read() as session:
            rows = opened(
                log.entries(session, after(*place), order=[LogRow.at, LogRow.id], limit=10 * AT_ONCE)
            )
        if not rows:
            return
        yield [one for one in rows if one["state"] != "new"]
        place = rows[-1]["at"], rows[-1]["id"]


def _alike(history: aliases.History) -> Iterator[str | None]:
    """The targets since a move last forced a change of meaning on the callers."""
    for move in history.moves:
        yield move.target_id
        if any(code.startswith("other_") for code in move.forced_past.split()):
            return


def _why_not(row: Logged, alike: set[str | None], model: Model) -> str:
    if row["state"] == "repeat":
        return "rows_repeated"
    if row["value"] is None:
        return "rows_withheld"
    keys = orjson.loads(row["features"]).keys()
    whole = all(one.name in keys or folded(one.name) in map(folded, keys) for one in model.features)
    return "" if whole and row["target_id"] in alike else "rows_of_another_target"


def _columns(model: Model, rows: Sequence[Logged]) -> Columns:
    def cells(name: str, kind: Any) -> pa.Array:
        return pa.array([one[name] for one in rows], kind)

    own: Columns = {}
    for feature, values in zip(model.features, matrix_of(model, rows).T, strict=True):
        numbers = pa.array(values, from_pandas=True)
        if feature.levels is None:
            own[feature.name] = "numeric", numbers
        else:
            own[feature.name] = "categorical", pa.array(feature.levels).take(numbers.cast(pa.int64()))
    outcome, outcomes = model.question.outcome, cells("outcome", pa.string())
    if isinstance(outcome, TimeToEvent):
        own |= {
            outcome.time: ("numeric", cells("time", pa.float64())),
            outcome.event: ("categorical", outcomes),
        }
    elif isinstance(outcome, Continuous):
        own[outcome.column] = "numeric", outcomes.cast(pa.float64())
    else:
        own[outcome.column] = "categorical", outcomes
    moments = pa.array(np.array([one["at"] for one in rows]).astype(np.int64).astype("datetime64[s]"))
    first: Columns = {
        "reference": ("text", cells("reference", pa.string())),
        "predicted_at": ("date", moments),
    }
    taken = {*map(folded, own)}
    return {f"{name}_in_log" if name in taken else name: column for name, column in first.items()} | own


def _conventions(model: Model) -> Conventions:
    outcome, units = model.question.outcome, model.conventions.units
    units = {one.name: units[one.name] for one in model.features if one.name in units}
    units |= {outcome.time: outcome.unit} if isinstance(outcome, TimeToEvent) and outcome.unit else {}
    return Conventions(units=units, conversions=model.conventions.conversions)


def _of_time(outcome: Outcome) -> Iterator[Notice]:
    if isinstance(outcome, TimeToEvent) and (outcome.start or outcome.moments):
        plain = outcome.model_dump(exclude={"start", "landmark", "entry", "changes_at"})
        yield Notice(
            code="time_from_prediction",
            message=f"Here '{outcome.time}' counts from the prediction. Give the outcome as the remedy does.",
            remedies=[Remedy.question("Count from the prediction", outcome=plain)],
        )
