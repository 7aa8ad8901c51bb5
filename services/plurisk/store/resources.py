"""Datasets, models and other results, and what each was made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from sqlalchemy import Connection, Select, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from plurisk.core.errors import NotFoundError
from plurisk.schemas.kinds import DATASET, Kind, kind_of
from plurisk.schemas.resources import Resource
from plurisk.store import blobs
from plurisk.store.blobs import Blob
from plurisk.store.database import insert_into
from plurisk.store.ids import is_id
from plurisk.store.paging import label_terms
from plurisk.store.tables import OWN, DependencyRow, ResourceRow, WorkspaceRow

BODY = "body"

VISIBLE = ResourceRow.hidden_in.is_(None)

_EXISTS = select(ResourceRow.id).where(
    ResourceRow.id == bindparam("id"),
    ResourceRow.workspace == bindparam("workspace"),
    ResourceRow.kind == bindparam("kind"),
    VISIBLE | (ResourceRow.job_id == bindparam("job_id")),
)
_NAMES = _EXISTS.with_only_columns(ResourceRow.name, ResourceRow.summary)


@dataclass(frozen=True)
class Names:
    """A result's name now, and the one in its stored body."""

    current: str | None
    stored: str | None


@dataclass(frozen=True)
class NewResource:
    """It can't outlive what it `needs`. It takes over the job's blobs under the prefix `takes`, or its id."""

    body: Resource
    needs: Sequence[str] = ()
    blobs: Mapping[str, Blob] = field(default_factory=dict)
    takes: str | None = None


def lock_workspace(session: Session, workspace: str) -> None:
    session.execute(insert_into(session, WorkspaceRow).values(name=workspace).on_conflict_do_nothing())
    session.execute(select(WorkspaceRow.name).where(WorkspaceRow.name == workspace).with_for_update())


def add(session: Session, workspace: str, new: NewResource, hidden_in: str | None = None) -> None:
    body, kind = new.body, kind_of(new.body.id)
    summary = body.model_dump_json(include=set(kind.summary.model_fields))
    row = {
        "id": body.id,
        "workspace": workspace,
        "kind": kind.name,
        "summary": summary,
        "job_id": body.job_id,
        "hidden_in": hidden_in,
        "name": body.name and body.name.replace("\0", ""),  # a file's name may hold anything
        "label_terms": label_terms(body.labels),
        "dataset_id": dataset_of(body),
        "created_at": body.created_at.timestamp(),
    }
    session.execute(insert(ResourceRow), row)
    if new.needs:
        needs = [{"resource_id": body.id, "needs_id": needed} for needed in dict.fromkeys(new.needs)]
        session.execute(insert(DependencyRow), needs)
    for name, blob in {BODY: body.model_dump_json().encode(), **new.blobs}.items():
        blobs.put(session, body.id, name, blob)
    taken = blobs.folder(hidden_in or OWN) + (new.takes or f"{body.id}/")
    blobs.hand_over(session, body.job_id, taken, body.id)


def dataset_of(body: Resource) -> str | None:
    """The dataset that a result is about. A dataset's is itself."""
    if kind_of(body.id) is DATASET:
        return body.id
    return getattr(body, "dataset_id", None) or next((one.dataset_id for one in body.provenance.data), None)


def reveal(session: Session, job_id: str) -> None:
    session.connection().execute(
        update(ResourceRow).where(ResourceRow.job_id == job_id).values(hidden_in=None)
    )


def discard_hidden(session: Session, job_id: str, child_ids: Sequence[str] | None = None) -> None:
    """What an unfinished job has made, or only what some of its children have."""
    hidden = ~VISIBLE if child_ids is None else ResourceRow.hidden_in.in_(child_ids)
    session.connection().execute(delete(ResourceRow).where(ResourceRow.job_id == job_id, hidden))


def require(
    connection: Connection,
    workspace: str,
    kind: Kind,
    resource_id: str,
    pointer: str = "",
    job_id: str | None = None,
) -> None:
    """The one gate between an id from a request and what it names. A job passes its id to see its own."""
    _find(connection, _EXISTS, workspace, kind, resource_id, pointer, job_id)


def names(connection: Connection, workspace: str, kind: Kind, resource_id: str) -> Names:
    """It refuses what `require` does."""
    current, summary = _find(connection, _NAMES, workspace, kind, resource_id, "", None)
    return Names(current, orjson.loads(summary).get("name"))


def names_behind(connection: Connection, resource_id: str) -> tuple[tuple[str, str], ...]:
    """By id, the names that a result and all that it was made from have now."""
    direct = select(ResourceRow.id).where(ResourceRow.id == resource_id).cte(recursive=True)
    further = select(DependencyRow.needs_id).join(direct, DependencyRow.resource_id == direct.c.id)
    ids = select(direct.union(further).c.id)
    query = select(ResourceRow.id, ResourceRow.name).where(ResourceRow.id.in_(ids)).order_by(ResourceRow.id)
    return tuple((row.id, row.name) for row in connection.execute(query) if row.name)


def rename(session: Session, workspace: str, kind: Kind, resource_id: str, name: str) -> None:
    """The stored body stays as it was made, so that no process's cache of it goes stale."""
    require(session.connection(), workspace, kind, resource_id)
    session.connection().execute(update(ResourceRow).where(ResourceRow.id == resource_id).values(name=name))


def _find(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    workspace: str,
    kind: Kind,
    resource_id: str,
    pointer: str,
    job_id: str | None,
) -> Sequence[Any]:
    wanted = {"id": resource_id, "workspace": workspace, "kind": kind.name, "job_id": job_id}
    if not is_id(resource_id) or (found := connection.execute(query, wanted).first()) is None:
        raise NotFoundError(f"This workspace has no {kind.noun} '{resource_id[:80]}'.", pointer)
    return found


def dependents(session: Session, resource_id: str) -> list[str]:
    """Everything made from a resource, directly or not."""
    direct = (
        select(DependencyRow.resource_id).where(DependencyRow.needs_id == resource_id).cte(recursive=True)
    )
    further = select(DependencyRow.resource_id).join(direct, DependencyRow.needs_id == direct.c.resource_id)
    return sorted(session.scalars(select(direct.union(further).c.resource_id)))
