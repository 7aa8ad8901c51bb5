from typing import Annotated, Any

import orjson
from fastapi import Query, Response
from pydantic import Field
from sqlalchemy import Row

from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import ConflictError, InputError
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.values import Spec
from plurisk.findings.disclosure import veiled
from plurisk.reports.pages.monitor import monitor_report
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.monitoring import (
    Erased,
    LogDatasetRequest,
    LoggedPrediction,
    Monitor,
    MonitorQuery,
    OutcomesRequest,
    OutcomesTaken,
    Reference,
)
from plurisk.schemas.resources import Page
from plurisk.serving.monitoring import outcomes
from plurisk.serving.monitoring.monitor import monitor_of
from plurisk.serving.monitoring.tallying import baseline_of, catch_up, erase
from plurisk.serving.targets import served
from plurisk.store.prediction_log import Log, after
from plurisk.store.tables import LogRow
from plurisk.work.log_datasets import plan_log_dataset
from plurisk_api.access import Access, Granted, guarded_router
from plurisk_api.collection import json_response
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.pages import PageQuery
from plurisk_api.preconditions import CONDITIONAL, check_preconditions
from plurisk_api.problems import Refusal
from plurisk_api.reporting import PAGE, Format, packed_report, sent_report
from plurisk_api.routes.aliases import Name, present

router = guarded_router("/v1/aliases/{name}", "Monitoring")

_ALL = LogDatasetRequest()


class LogQuery(PageQuery):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,11}\.[0-9]{1,20}_[0-9]{1,18}$")
    reference: Reference | None = None


class ErasureQuery(Spec):
    reference: list[Reference] = Field(
        default_factory=list, max_length=1000, description="Repeat it for each."
    )
    everything: bool = False


class MonitorReportQuery(MonitorQuery):
    format: Format = "html"


@router.post("/outcomes")
def report_outcomes(access: Granted, name: Name, request: OutcomesRequest) -> OutcomesTaken:
    """What became of logged patients. An outcome may come late, twice or corrected."""
    loader, (alias, log) = access.loader, _logging(access, name)
    baseline = baseline_of(loader, alias.target_id)
    if request.dataset_id is None:
        return outcomes.record(loader, log, outcomes.from_items(baseline, request.items or []), 0)
    if not access.caller.rows:
        raise Refusal("forbidden", "Outcomes from a dataset need a write key. Send items.")
    access.touched.append(access.require(DATASET, request.dataset_id, "/dataset_id"))
    outcome, table = served(loader, alias.target_id).model.question.outcome, loader.table(request.dataset_id)
    return outcomes.record(loader, log, *outcomes.from_table(baseline, outcome, table, request))


@router.get("/monitor", response_model=Monitor)
def get_monitor(access: Granted, name: Name, query: Annotated[MonitorQuery, Query()]) -> Response:
    """Whether the target still works, by a test that holds however often one looks."""
    return json_response(monitor_of(access.loader, present(access, name), query))


@router.get("/monitor/report", **PAGE)
def get_monitor_report(
    access: Granted, name: Name, query: Annotated[MonitorReportQuery, Query()]
) -> Response:
    """The status and the alarms, and then each period's outcomes and inputs."""
    loader, alias = access.backend.loader, present(access, name)
    monitor = veiled(monitor_of(loader, alias, query), access.settings.smallest_count)
    model = served(loader, alias.target_id).model
    report = monitor_report(monitor, Phrases.of(model.question), gives_points(model.pipeline))
    return sent_report(access, *packed_report(access, report, query.format, f"{name}-monitor"))


@router.get("/log")
def list_logged_predictions(
    access: Granted, name: Name, query: Annotated[LogQuery, Query()]
) -> Page[LoggedPrediction]:
    """The oldest first."""
    present(access, name)
    catch_up(access.loader, log := Log(access.workspace, name), seconds=1)
    at, _, row_id = (query.cursor or "0_0").partition("_")
    only = [after(float(at), int(row_id))] * bool(query.cursor)
    only += [LogRow.reference == query.reference] * bool(query.reference)
    # With a reference, its own index is the one to use, and the order must not tempt the planner away.
    order = [LogRow.at + 0 if query.reference else LogRow.at, LogRow.id]
    with access.backend.database.read() as session:
        rows = log.entries(session, *only, order=order, limit=query.limit + 1)
    items = [
        LoggedPrediction.model_validate(
            one._asdict()
            | {"row": orjson.loads(one.features), "prediction": orjson.loads(one.answer)}
            | {"repeat": one.state == "repeat", "shadow_id": one.shadow_id or None}
        )
        for one in rows[: query.limit]
    ]
    last = rows[query.limit - 1] if len(rows) > query.limit else None
    return Page(items=items, next_cursor=f"{last.at!r}_{last.id}" if last else None)


@router.delete("/log", **CONDITIONAL)
def erase_logged_predictions(access: Granted, name: Name, query: Annotated[ErasureQuery, Query()]) -> Erased:
    """With their outcomes and their share of every figure. A dataset made of the log keeps its copy."""
    present(access, name)
    check_preconditions(access.request, "This log", "")
    log = Log(access.workspace, name)
    if bool(query.reference) == query.everything:
        raise InputError("Give either a reference, or everything=true.", "/reference")
    if query.everything:
        with access.backend.database.write() as session:
            log.lock(session)
            erased = log.drop(session)
    else:
        erased = erase(access.loader, log, LogRow.reference.in_(query.reference))
    access.backend.database.erase_traces()
    return Erased(erased=erased)


@router.post("/datasets", **ACCEPTED)
def make_dataset_of_log(starter: Start, name: Name, request: LogDatasetRequest = _ALL) -> Response:
    """The logged features and outcomes, under the model's own names, to recalibrate or to study again."""
    catch_up(starter.access.loader, _logging(starter.access, name)[1], seconds=60)
    return starter.start(request, lambda: plan_log_dataset(name, request))


def _logging(access: Access, name: str) -> tuple[Row[Any], Log]:
    alias, log = present(access, name), Log(access.workspace, name)
    with access.backend.database.read() as session:
        if not (alias.log or log.entries(session, limit=1)):
            raise ConflictError(f"""'{name}' keeps no log. To start one, PUT it with "log": true.""")
    return alias, log
