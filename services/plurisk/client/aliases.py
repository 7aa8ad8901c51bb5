"""Names that predict, whichever model they point at."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, Unpack

import pandas as pd

from plurisk.client.errors import ClientError, ProblemError
from plurisk.client.frames import Patients, Tables, batch_source, rows_of
from plurisk.client.jobs import Jobs, Pending
from plurisk.client.options import Batching, Recording, Starting
from plurisk.client.predictors import aligned, predictions_for_records, predictions_of
from plurisk.client.results import BatchPrediction, Dataset
from plurisk.client.transport import NULL, Ref, Transport, id_of, parsed, path_of
from plurisk.core.monitoring.results import Span
from plurisk.core.tables.table import label
from plurisk.schemas.aliases import Alias, AliasExplanation, AliasFeatures, AliasSummary
from plurisk.schemas.jobs import Job
from plurisk.schemas.monitoring import MOST_ITEMS, Erased, LoggedPrediction, Monitor, OutcomesTaken

_PATH = "/v1/aliases"

When = str | date


class Aliases:
    def __init__(self, transport: Transport, jobs: Jobs) -> None:
        self._transport, self._jobs = transport, jobs

    def put(
        self,
        name: str,
        target: Ref | None = None,
        *,
        log: bool | None = None,
        shadow: Ref | Literal[False] | None = None,
        reason: str | None = None,
        force: bool = False,
        if_match: str | None = None,
        new: bool = False,
    ) -> Alias:
        """Create it, or move it to this model, set or study.

        With `if_match`, only if that is still its `etag`. With `new`, only if the name is free.
        `log` and `shadow` stay as they were unless they are given, and `shadow=False` ends the shadow.
        """
        body: dict[str, Any] = {
            "target_id": target and id_of(target),
            "log": log,
            "reason": reason,
            "force": force,
        }
        body["shadow_id"] = NULL if shadow is False else shadow and id_of(shadow)
        only = {"If-Match": if_match, "If-None-Match": "*" if new else None}
        return parsed(self._transport.send("PUT", path_of(_PATH, name), json=body, conditions=only), Alias)

    def undo(
        self, name: str, *, reason: str | None = None, force: bool = False, if_match: str | None = None
    ) -> Alias:
        """Take back the last move that stands, or the deletion."""
        # Always on a condition, or a request that is sent again would take back two moves.
        try:
            only = {"If-Match": if_match or self.get(name).etag}
        except ProblemError as error:
            if error.status != 404:
                raise
            only = {"If-None-Match": "*"}
        path, body = path_of(_PATH, name, "undo"), {"reason": reason, "force": force}
        return parsed(self._transport.send("POST", path, json=body, conditions=only), Alias)

    def get(self, name: str) -> Alias:
        return self._transport.get(path_of(_PATH, name), Alias)

    def list(self) -> Iterator[AliasSummary]:
        return self._transport.pages(_PATH, AliasSummary)

    def delete(self, name: str, *, cascade: bool = False, if_match: str | None = None) -> None:
        """One that has a log needs `cascade`, which erases that too."""
        query, only = {"cascade": cascade}, {"If-Match": if_match}
        self._transport.send("DELETE", path_of(_PATH, name), query=query, conditions=only)

    def features(self, name: str) -> AliasFeatures:
        """What a row must hold, with units, levels and ranges."""
        return self._transport.get(path_of(_PATH, name, "features"), AliasFeatures)

    def explain(
        self, name: str, patient: Patients, *, class_: str | None = None, force: bool = False
    ) -> AliasExplanation:
        """What drives one patient's prediction."""
        path, body = path_of(_PATH, name, "explanations"), {"class": class_, "force": force}
        return parsed(
            self._transport.send("POST", path, json={"rows": rows_of(patient), **body}), AliasExplanation
        )

    def batch_predict(
        self, alias: str, dataset: Ref | Tables, threshold: float | None = None, **options: Unpack[Batching]
    ) -> Pending[BatchPrediction]:
        key, path = options.pop("idempotency_key", None), path_of(_PATH, alias, "batch-predictions")
        body = {**batch_source(dataset), "threshold": threshold, **options}
        job = parsed(self._transport.send("POST", path, json=body, idempotency_key=key), Job)
        return Pending(job, BatchPrediction, self._jobs, self._transport)

    def predict(
        self,
        name: str,
        patients: Patients,
        threshold: float | None = None,
        *,
        references: Iterable[str | int] | None = None,
        at: When | Iterable[When] | None = None,
        force: bool = False,
    ) -> pd.DataFrame:
        """The target's own columns, and `target_id`, which may change between rows if the alias moves.

        If it logs, each row is kept under its one of the `references`, as of `at`, and has its `reference`.
        """
        path, count = path_of(_PATH, name, "predictions"), len(rows := rows_of(patients))
        # Made up here, so that a request which is sent again isn't counted twice.
        each = {
            "references": [uuid.uuid4().hex for _ in rows]
            if references is None
            else [*map(label, references)]
        }
        if at is not None:
            each["at"] = [*map(str, [at] * count if isinstance(at, When) else at)]
        if wrong := [field for field, own in each.items() if len(own) != count]:
            raise ClientError(f"`{wrong[0]}` must have one entry for each of the {count:,} patients.")
        return aligned(
            predictions_of(self._transport, path, rows, each, threshold=threshold, force=force), patients
        )

    def predict_records(
        self,
        name: str,
        records: Mapping[str, Patients],
        *,
        references: Sequence[str] | None = None,
        at: When | None = None,
        **options: Unpack[Recording],
    ) -> pd.DataFrame:
        """As `predict`, from raw tables by the target's recipe."""
        path, when = path_of(_PATH, name, "predictions"), at and str(at)
        return predictions_for_records(
            self._transport, path, records, references=references, at=when, **options
        )

    def report_outcomes(self, name: str, outcomes: Patients | Ref, **columns: str) -> OutcomesTaken:
        """Rows of `reference`, `outcome` and any `time`, or a dataset with any `columns` that the API takes.

        A row without an outcome takes back any earlier one.
        """
        path = path_of(_PATH, name, "outcomes")
        if isinstance(outcomes, Ref):
            return parsed(
                self._transport.send("POST", path, json={"dataset_id": id_of(outcomes), **columns}),
                OutcomesTaken,
            )
        items = [
            {key: row[key] for key in ("reference", "outcome", "time") if key in row}
            for row in rows_of(outcomes)
        ]
        if len(items) > MOST_ITEMS:
            raise ClientError(f"Upload more than {MOST_ITEMS:,} outcomes as a dataset, and report that.")
        return parsed(self._transport.send("POST", path, json={"items": items, **columns}), OutcomesTaken)

    def monitor(self, name: str, *, period: Span = "month", threshold: float | None = None) -> Monitor:
        """Whether the target still works. Ask as often as you like."""
        return self._transport.get(
            path_of(_PATH, name, "monitor"), Monitor, period=period, threshold=threshold
        )

    def report(
        self, name: str, to: str | os.PathLike[str], *, period: Span = "month", threshold: float | None = None
    ) -> Path:
        """Save the monitor as one HTML page."""
        query, path = {"period": period, "threshold": threshold}, Path(to).expanduser()
        page = self._transport.send(
            "GET", path_of(_PATH, name, "monitor", "report"), query=query, accept="text/html"
        )
        path.write_bytes(page.content)
        return path

    def logged(self, name: str, reference: str | None = None) -> Iterator[LoggedPrediction]:
        return self._transport.pages(path_of(_PATH, name, "log"), LoggedPrediction, reference=reference)

    def erase(self, name: str, *references: str, everything: bool = False) -> int:
        """Take rows out of the log and of every figure. Returns how many there were."""
        query = {"reference": references, "everything": everything}
        return parsed(self._transport.send("DELETE", path_of(_PATH, name, "log"), query=query), Erased).erased

    def dataset(
        self, alias: str, *, since: When | None = None, **options: Unpack[Starting]
    ) -> Pending[Dataset]:
        """The log's features and outcomes, to recalibrate or to study again."""
        key, path = options.pop("idempotency_key", None), path_of(_PATH, alias, "datasets")
        body = {"since": since and str(since), **options}
        job = parsed(self._transport.send("POST", path, json=body, idempotency_key=key), Job)
        return Pending(job, Dataset, self._jobs, self._transport)
