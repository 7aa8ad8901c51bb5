"""The client itself: one attribute for each kind of resource."""

import os
from collections.abc import Iterator
from typing import Self, Unpack

from plurisk.client.aliases import Aliases
from plurisk.client.alternatives import AlternativesCollection
from plurisk.client.analyses import Evaluations, Explanations
from plurisk.client.collection import Collection
from plurisk.client.datasets import Datasets
from plurisk.client.jobs import Jobs
from plurisk.client.options import Planning
from plurisk.client.predictors import BatchPredictions, Models, RashomonSets, Studies
from plurisk.client.results import Review
from plurisk.client.transport import Ref, Transport, id_of, parsed
from plurisk.core.evaluate.sample_size import SampleSize
from plurisk.schemas.access import AuditAction, AuditEvent
from plurisk.schemas.analyses import ReviewSummary
from plurisk.schemas.kinds import REVIEW


class Reviews(Collection[Review, ReviewSummary]):
    _kind, _body = REVIEW, Review


class Client:
    """A connection to a plurisk service.

    `url` and `api_key` default to PLURISK_URL, or else where `plurisk serve` listens, and PLURISK_API_KEY.
    `timeout` is the seconds of silence after which an attempt fails. A request is sent up to `retries` more
    times after a failed connection, 429, 502, 503 or 504. With a person's token in place of a key,
    `workspace` or PLURISK_WORKSPACE chooses among theirs.

    A method that starts a job returns at once, and `.wait()` on what it returns gives the result.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        progress: bool = True,
        timeout: float = 300,
        retries: int = 5,
        workspace: str | None = None,
    ) -> None:
        url = url or os.environ.get("PLURISK_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("PLURISK_API_KEY", "")
        workspace = workspace or os.environ.get("PLURISK_WORKSPACE", "")
        transport = self._transport = Transport(url.strip(), api_key.strip(), timeout, retries, workspace)
        self.jobs = Jobs(transport, progress)
        self.datasets = Datasets(transport, self.jobs)
        self.studies = Studies(transport, self.jobs)
        self.alternatives = AlternativesCollection(transport, self.jobs)
        self.models = Models(transport, self.jobs)
        self.rashomon_sets = RashomonSets(transport, self.jobs)
        self.explanations = Explanations(transport, self.jobs)
        self.evaluations = Evaluations(transport, self.jobs)
        self.aliases = Aliases(transport, self.jobs)
        self.reviews = Reviews(transport, self.jobs)
        self.batch_predictions = BatchPredictions(transport, self.jobs)

    def audit_events(
        self, action: AuditAction | None = None, resource: Ref | None = None
    ) -> Iterator[AuditEvent]:
        """Who did what in this workspace, newest first."""
        only = {"action": action, "resource_id": resource and id_of(resource)}
        return self._transport.pages("/v1/audit-events", AuditEvent, **only)

    def sample_size(self, parameters: int, **outcome: Unpack[Planning]) -> SampleSize:
        """The patients that a model will need, by Riley's criteria, before any data exist."""
        plan = {"parameters": parameters, **outcome}
        return parsed(self._transport.send("POST", "/v1/sample-sizes", json=plan), SampleSize)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"
