"""Names that predict, whichever model they point at."""

from collections.abc import Iterator, Mapping
from typing import Unpack

import pandas as pd

from plurisk.client.errors import ProblemError
from plurisk.client.frames import Patients, Tables, batch_source, rows_of
from plurisk.client.jobs import Jobs, Pending
from plurisk.client.options import Batching, Recording
from plurisk.client.predictors import aligned, predictions_for_records, predictions_of
from plurisk.client.results import BatchPrediction
from plurisk.client.transport import Ref, Transport, id_of, parsed, path_of
from plurisk.schemas.aliases import Alias, AliasExplanation, AliasFeatures, AliasSummary
from plurisk.schemas.jobs import Job

_PATH = "/v1/aliases"


class Aliases:
    def __init__(self, transport: Transport, jobs: Jobs) -> None:
        self._transport, self._jobs = transport, jobs

    def put(
        self,
        name: str,
        target: Ref,
        *,
        reason: str | None = None,
        force: bool = False,
        if_match: str | None = None,
        new: bool = False,
    ) -> Alias:
        """Create it, or move it to this model, set or study.

        With `if_match`, only if that is still its `etag`. With `new`, only if the name is free.
        """
        body = {"target_id": id_of(target), "reason": reason, "force": force}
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

    def delete(self, name: str, *, if_match: str | None = None) -> None:
        self._transport.send("DELETE", path_of(_PATH, name), conditions={"If-Match": if_match})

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
        self, name: str, patients: Patients, threshold: float | None = None, *, force: bool = False
    ) -> pd.DataFrame:
        """The target's own columns, and `target_id`, which may change between rows if the alias moves."""
        path = path_of(_PATH, name, "predictions")
        return aligned(
            predictions_of(self._transport, path, patients, threshold=threshold, force=force), patients
        )

    def predict_records(
        self, name: str, records: Mapping[str, Patients], **options: Unpack[Recording]
    ) -> pd.DataFrame:
        """As `predict`, from raw tables by the target's recipe."""
        return predictions_for_records(
            self._transport, path_of(_PATH, name, "predictions"), records, **options
        )
