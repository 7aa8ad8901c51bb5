"""Prometheus metrics. They come from the database, so every API process gives the same ones.

They are totals for the whole service: no label holds a workspace, an id or anything that a user sent.
"""

import hmac
from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plurisk.jobs.workers import QUEUES, RECENT_SECONDS, live_slots
from plurisk.store.database import Now
from plurisk.store.tables import UNFINISHED, JobRow, StepRow, StepTimeRow, WorkerRow
from plurisk_api.problems import Refusal

router = APIRouter(tags=["Operations"])


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """For Prometheus. It needs no key, unless PLURISK_METRICS_KEY is set: then it needs that one."""
    backend = request.app.state.backend
    if key := backend.settings.metrics_key:
        given = request.headers.get("authorization", "").partition(" ")[2].strip()
        if not hmac.compare_digest(given.encode(), key.get_secret_value().encode()):
            detail = "Send PLURISK_METRICS_KEY in the header 'Authorization: Bearer KEY'."
            raise Refusal("unauthorized", detail, {"WWW-Authenticate": "Bearer"})
    with backend.database.read() as session:
        measured = _measured(session)
    measured.gauge(
        "drifting_aliases", "Aliases whose monitor says drifting.", [[backend.watchman.drifting()]]
    )
    return Response(generate_latest(measured), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Measured(Collector):
    """Plain values. A `Gauge` would keep its own in files, wherever PROMETHEUS_MULTIPROC_DIR is set."""

    def __init__(self) -> None:
        self._metrics: list[Metric] = []

    def collect(self) -> Iterable[Metric]:
        return self._metrics

    def gauge(self, name: str, text: str, rows: Iterable[Sequence[Any]], **labels: Sequence[str]) -> None:
        """A row is its labels and then its value. The labels' listed values show 0 if they have no row."""
        metric = GaugeMetricFamily(f"plurisk_{name}", text, labels=list(labels))
        listed = dict.fromkeys(zip(*labels.values(), strict=True), 0)
        for values, number in (listed | {tuple(values): number for *values, number in rows}).items():
            metric.add_metric(values, number or 0)
        self._metrics.append(metric)


def _measured(session: Session) -> _Measured:
    registry = _Measured()
    gauge = registry.gauge

    def by_queue(value: Any, status: str) -> Iterable[Sequence[Any]]:
        query = select(StepRow.queue, value).where(StepRow.status == status).group_by(StepRow.queue)
        return session.execute(query)

    count, unfinished = func.count(), ["queued", "running"]
    jobs = select(JobRow.status, count).where(JobRow.status.in_(unfinished)).group_by(JobRow.status)
    gauge("jobs", "Unfinished jobs.", session.execute(jobs), status=unfinished)
    waiting = select(count).where(StepRow.status == "waiting")
    gauge("steps_waiting", "Steps that aren't yet released to a queue.", session.execute(waiting))
    gauge("queue_depth", "Steps that no worker has claimed.", by_queue(count, "queued"), queue=QUEUES)
    oldest = by_queue(Now() - func.min(StepRow.queued_at), "queued")
    gauge("queue_age_seconds", "How long the oldest queued step has waited.", oldest, queue=QUEUES)
    gauge("steps_running", "Steps that workers hold.", by_queue(count, "running"), queue=QUEUES)

    live = select(WorkerRow.queue, count).where(WorkerRow.alive_until > Now()).group_by(WorkerRow.queue)
    gauge("workers", "Live workers.", session.execute(live), queue=QUEUES)
    gauge("worker_slots", "Steps that they can run at once.", live_slots(session).items(), queue=QUEUES)

    # A time from the database as a plain number, since an index can't be used against its moving clock.
    recent = StepTimeRow.finished_at > session.execute(select(Now())).scalar_one() - RECENT_SECONDS
    kind, seconds = (StepTimeRow.action, StepTimeRow.status), StepTimeRow.seconds
    ended = select(*kind, count, func.sum(seconds), func.max(seconds)).where(recent)
    rows = session.execute(ended.group_by(*kind)).all()
    texts = {
        "recent_steps": "Steps that ended in the last 15 minutes.",
        "recent_step_seconds": "Their total time.",
        "recent_step_max_seconds": "The time of the longest.",
    }
    for column, (name, text) in enumerate(texts.items(), 2):
        gauge(name, text, [(*row[:2], row[column]) for row in rows], action=(), status=())
    retries = (
        select(func.sum(StepTimeRow.lost)).where(recent, StepTimeRow.status != "yielded"),
        select(func.sum(StepRow.lost)).where(StepRow.status.in_(UNFINISHED)),
    )
    lost = sum(session.scalar(query) or 0 for query in retries)
    gauge("recent_step_retries", "Lost attempts of recent and unfinished steps.", [[lost]])
    return registry
