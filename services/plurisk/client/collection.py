"""What the client does alike for every kind of resource."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Generic, TypeVar, Unpack, cast

from plurisk.client.jobs import Jobs, Pending, filter_query, label_query
from plurisk.client.options import Filtering
from plurisk.client.transport import Body, Ref, Transport, parsed, path_of
from plurisk.core.values import Finding
from plurisk.schemas.jobs import Job
from plurisk.schemas.kinds import Kind
from plurisk.schemas.reports import Findings
from plurisk.schemas.resources import Dependents, Listed, Resource

Full = TypeVar("Full", bound=Resource)
Summary = TypeVar("Summary", bound=Listed)


class Collection(Generic[Full, Summary]):
    _kind: ClassVar[Kind]
    _body: type[Full]

    def __init__(self, transport: Transport, jobs: Jobs) -> None:
        self._transport, self._jobs = transport, jobs

    def get(self, ref: Ref) -> Full:
        return self._transport.get(self._path(ref), self._body)

    def list(self, **filters: Unpack[Filtering]) -> Iterator[Summary]:
        """Summaries, newest first. Pages are fetched as they are needed."""
        summary = cast(type[Summary], self._kind.summary)
        return self._transport.pages(self._kind.path, summary, **filter_query(filters))

    def dependents(self, ref: Ref) -> Dependents:
        """What a cascade would take along and, for a dataset, its `other_readings`, which would stay."""
        return self._transport.get(self._path(ref, "dependents"), Dependents)

    def delete(self, ref: Ref, *, cascade: bool = False) -> None:
        """With `cascade`, also delete what was made from it, and cancel the jobs that use it."""
        self._transport.send("DELETE", self._path(ref), query={"cascade": cascade})

    def _path(self, ref: Ref, *rest: str) -> str:
        return path_of(self._kind.path, ref, *rest)

    def _start(
        self, path: str, result: type[Body], fields: Mapping[str, Any], file: BinaryIO | None = None
    ) -> Pending[Body]:
        """`fields` are the JSON body, or beside a file, the query."""
        sent = {name.removesuffix("_"): value for name, value in fields.items()}
        key = sent.pop("idempotency_key", None)
        if file and "labels" in sent:
            sent["label"] = label_query(sent.pop("labels"))
        query, json = (sent, None) if file else (None, sent)
        response = self._transport.send("POST", path, query=query, json=json, file=file, idempotency_key=key)
        return Pending(parsed(response, Job), result, self._jobs, self._transport)


class ReportedCollection(Collection[Full, Summary]):
    def report(self, ref: Ref, to: str | os.PathLike[str], **query: str | float | None) -> Path:
        """Save the report, one HTML page that needs no network. `query` may hold a `threshold`."""
        page = self._transport.send("GET", self._path(ref, "report"), query=query, accept="text/html")
        path = Path(to).expanduser()
        path.write_bytes(page.content)
        return path

    def findings(self, ref: Ref, **query: str | float | None) -> Sequence[Finding]:
        """The sentences that the report opens with. For a set, `query` may hold a `threshold`."""
        return self._transport.get(self._path(ref, "findings"), Findings, **query).items
