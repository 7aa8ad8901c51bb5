"""What an alias's tallies show."""

import time
from typing import Any

import numpy as np
from sqlalchemy import Row
from sqlalchemy.orm import Session

from plurisk.core.cohort.titles import Phrases
from plurisk.core.metrics.decisions import check_threshold
from plurisk.core.monitoring.alarms import day_of
from plurisk.core.monitoring.baseline import Baseline
from plurisk.core.monitoring.results import Alarm, Status
from plurisk.core.monitoring.tallies import ANSWERED, REPORTED, Tally
from plurisk.core.monitoring.watching import Course
from plurisk.findings.monitoring import monitor_findings
from plurisk.schemas.monitoring import Monitor, MonitorQuery
from plurisk.serving.monitoring.tallying import baseline_of, cases_of, catch_up, matrix_of, opened
from plurisk.serving.targets import served
from plurisk.store.loader import Loader
from plurisk.store.prediction_log import DAY, Log, stored_baseline
from plurisk.store.tables import LogRow

_LATEST_ROWS = 300
_CATCHING_UP_SECONDS = 1


def course_of(session: Session, log: Log, target_id: str, baseline: Baseline) -> Course:
    slots, tally = log.tallies(session, target_id, baseline)
    days = np.array([day for day, _ in slots], np.int64)
    return Course(target_id, days, [shadow_id for _, shadow_id in slots], tally, int(time.time() // DAY))


def _judge(loader: Loader, log: Log, target_id: str) -> tuple[Course, list[Alarm]]:
    baseline = baseline_of(loader, target_id)
    with loader.database.read() as session:
        rows = opened(log.entries(session, order=[LogRow.at.desc()], limit=_LATEST_ROWS))
        course = course_of(session, log, target_id, baseline)
    # Rows that share a moment may be sorted, by age perhaps, so they are taken whole or not at all.
    cut, days = rows[-1]["at"] if len(rows) == _LATEST_ROWS else 0, {*course.days.tolist()}
    rows = [one for one in rows if (one["state"], one["target_id"]) == ("counted", target_id)]
    rows = [one for one in rows if one["at"] > cut and one["at"] // DAY in days]
    moments, places = np.unique([one["at"] for one in rows], return_inverse=True)
    latest = Tally.empty(baseline, len(moments))
    latest.add_rows(places, matrix_of(served(loader, target_id).model, rows), cases_of(baseline, rows), 1)
    return course, course.alarms((moments // DAY).astype(np.int64), latest)


def status_of(loader: Loader, log: Log, target_id: str) -> Status:
    course, alarms = _judge(loader, log, target_id)
    return course.status(alarms)


def monitor_of(loader: Loader, alias: Row[Any], query: MonitorQuery) -> Monitor:
    log, target = Log(alias.workspace, alias.name), served(loader, alias.target_id)
    catch_up(loader, log, _CATCHING_UP_SECONDS)
    course, alarms = _judge(loader, log, target.id)
    baseline, judged = course.tally.baseline, course.tally[course.judged].summed()
    threshold = target.threshold if query.threshold is None else query.threshold
    if baseline.scale == "risk":
        check_threshold("binary", threshold)
        threshold = threshold or float(
            np.clip(round(baseline.mean, 2 if baseline.mean > 0.1 else 3), 1e-3, 0.99)
        )
    with loader.database.read() as session:
        pending, others = log.pending(session), {*log.target_ids(session)} - {target.id}
        earlier = [
            course_of(session, log, one, own)
            for one in sorted(others)
            if (own := stored_baseline(session, one))
        ]
    periods = [period for one in (*earlier, course) for period in one.periods(query.period, threshold)]
    reported = judged.totals[REPORTED]
    found = Monitor(
        alias=alias.name,
        target_id=target.id,
        log=alias.log,
        pending=pending,
        status=course.status(alarms),
        threshold=threshold,
        class_=baseline.class_name,
        answered=course.tally.count(ANSWERED).sum(),
        outcomes=course.tally.totals[:, REPORTED].sum(),
        judged=reported,
        judged_until=day_of(course.days[course.judged][-1]) if reported else None,
        coverage=reported / judged.count(ANSWERED) if reported else None,
        alarms=alarms,
        shadow=alias.shadow_id and course.trial(alias.shadow_id),
        periods=sorted(periods, key=lambda one: one.start),
    )
    findings = monitor_findings(found, Phrases.of(target.model.question), baseline.scale == "points")
    return found.model_copy(update={"findings": findings})
