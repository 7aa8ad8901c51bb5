"""The schema. Times are seconds since 1970 on the database's clock. Any change here needs a migration."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Text,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

SCHEMA_VERSION = "0003"

# In place of a child's id: the job itself.
OWN = ""
# The statuses of a step that hasn't ended.
UNFINISHED = ("waiting", "queued", "running")


class Base(DeclarativeBase):
    type_annotation_map = {str: Text, float: Double, bytes: LargeBinary}  # noqa: RUF012
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


class WorkspaceRow(Base):
    """The row is a lock, taken before any job's: submitting, publishing a result and deleting take turns."""

    __tablename__ = "workspaces"

    name: Mapped[str] = mapped_column(primary_key=True)


class KeyRow(Base):
    """`rows` lets a read key see patients, and `outcomes` lets a predict key report them.

    `aliases` are a predict key's, with spaces between them.
    """

    __tablename__ = "api_keys"
    __table_args__ = (CheckConstraint("role IN ('predict', 'read', 'write')", name="role"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace: Mapped[str]
    role: Mapped[str]
    label: Mapped[str | None]
    sha256: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[float]
    revoked_at: Mapped[float | None]
    rows: Mapped[bool] = mapped_column(server_default=false())
    outcomes: Mapped[bool] = mapped_column(server_default=false())
    aliases: Mapped[str] = mapped_column(server_default="")
    expires_at: Mapped[float | None]
    used_at: Mapped[float | None]


class SessionRow(Base):
    """A sign-in to the workbench, or a `link` that is good for one.

    It stands for the key with the hash `key_sha256`, and ends with it, or else for `caller`, a person's JSON.
    """

    __tablename__ = "sessions"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    link: Mapped[bool]
    key_sha256: Mapped[str | None]
    caller: Mapped[str | None]
    expires_at: Mapped[float] = mapped_column(index=True)


class Findable:
    """What lists filter by. `label_terms` is made by `store.labels`."""

    name: Mapped[str | None]
    label_terms: Mapped[str] = mapped_column(server_default="")
    dataset_id: Mapped[str | None]


class ResourceRow(Findable, Base):
    """A dataset, model or other result. `summary` is the JSON that lists show; the rest is in blobs.

    Until its job succeeds it is `hidden_in` the child that made it, or `OWN`, and only that job can use it.
    """

    __tablename__ = "resources"
    __table_args__ = (Index(None, "workspace", "kind", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace: Mapped[str]
    kind: Mapped[str]
    summary: Mapped[str]
    job_id: Mapped[str] = mapped_column(index=True)
    hidden_in: Mapped[str | None]
    created_at: Mapped[float] = mapped_column(server_default="0")


class DependencyRow(Base):
    __tablename__ = "dependencies"

    resource_id: Mapped[str] = mapped_column(ForeignKey("resources.id", ondelete="CASCADE"), primary_key=True)
    needs_id: Mapped[str] = mapped_column(
        ForeignKey("resources.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class JobRow(Findable, Base):
    """`request` may hold patients' rows, so it is erased when the job ends. `asked` is what the job shows.

    `later` estimates the steps that don't exist yet, so that progress has a total from the start.
    `seconds` is the time that its steps have had. `key_id` and `role` are those of the key that started it.
    """

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("workspace", "idempotency_key"),
        Index(None, "workspace", "id"),
        Index(None, "status", "workspace"),
        CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="status"),
        CheckConstraint("(status = 'succeeded') = (result_id IS NOT NULL)", name="result"),
        CheckConstraint("(status IN ('queued', 'running')) = (finished_at IS NULL)", name="finished"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace: Mapped[str]
    kind: Mapped[str]
    status: Mapped[str]
    request: Mapped[str | None]
    request_id: Mapped[str]
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str | None]
    stage: Mapped[str]
    done: Mapped[int]
    total: Mapped[int]
    later: Mapped[int]
    result_id: Mapped[str | None]
    error: Mapped[str | None]
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    key_id: Mapped[str] = mapped_column(server_default="")
    role: Mapped[str] = mapped_column(server_default="write")
    asked: Mapped[str | None]
    seconds: Mapped[float] = mapped_column(default=0, server_default="0")
    result_deleted: Mapped[bool] = mapped_column(default=False, server_default=false())


class JobInputRow(Base):
    __tablename__ = "job_inputs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    resource_id: Mapped[str] = mapped_column(
        ForeignKey("resources.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class ChildRow(Base):
    """A job inside a job, with a request, phases and blobs of its own. It goes when the outermost job ends.

    `job_id` is that outermost job, to which all the steps belong. `phase` is the child's place in its parent.
    """

    __tablename__ = "job_children"
    __table_args__ = (UniqueConstraint("job_id", "parent_id", "name"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    parent_id: Mapped[str]
    name: Mapped[str]
    request: Mapped[str]
    stage: Mapped[str | None]
    phase: Mapped[int]
    position: Mapped[int]
    optional: Mapped[bool]
    later: Mapped[int]
    ended: Mapped[bool]
    result_id: Mapped[str | None]
    error: Mapped[str | None]


class StepRow(Base):
    """A step waits until each earlier `phase` of its job or child has ended, and the job's window has room.

    `attempt` counts claims, and fences the commit. `lost` counts the attempts whose worker went silent.
    `yielded` counts those that gave way to another workspace. `device` is what the step asks for, and `queue`
    is where it was sent. Steps go when their job ends.
    """

    __tablename__ = "steps"
    __table_args__ = (
        UniqueConstraint("job_id", "key"),
        Index(None, "job_id", "status", "child_id", "phase", "position"),
        Index(None, "status"),
        CheckConstraint(
            "status IN ('waiting', 'queued', 'running', 'succeeded', 'failed', 'cancelled')", name="status"
        ),
        CheckConstraint("(status = 'running') = (lease_until IS NOT NULL)", name="lease"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    child_id: Mapped[str] = mapped_column(server_default=OWN)
    key: Mapped[str]
    action: Mapped[str]
    arguments: Mapped[str]
    stage: Mapped[str]
    phase: Mapped[int]
    position: Mapped[int]
    optional: Mapped[bool]
    device: Mapped[str]
    status: Mapped[str]
    queue: Mapped[str | None]
    attempt: Mapped[int]
    lost: Mapped[int]
    yielded: Mapped[int] = mapped_column(server_default="0")
    worker_id: Mapped[str | None]
    output: Mapped[str | None]
    error: Mapped[str | None]
    queued_at: Mapped[float | None]
    published_at: Mapped[float | None]
    started_at: Mapped[float | None]
    lease_until: Mapped[float | None]
    finished_at: Mapped[float | None]


class StepTimeRow(Base):
    """An attempt that succeeded, failed or gave way. It is kept for a few minutes."""

    __tablename__ = "step_times"

    step_id: Mapped[str] = mapped_column(primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(primary_key=True)
    workspace: Mapped[str]
    key_id: Mapped[str]
    job_id: Mapped[str]
    action: Mapped[str]
    queue: Mapped[str | None]
    lost: Mapped[int]
    seconds: Mapped[float]
    finished_at: Mapped[float] = mapped_column(index=True)


class ChunkRow(Base):
    """Part of a large value. It belongs to a resource, or to an unfinished job as its working data."""

    __tablename__ = "chunks"
    __table_args__ = (
        UniqueConstraint("resource_id", "name", "position"),
        UniqueConstraint("job_id", "name", "position"),
        CheckConstraint("(resource_id IS NULL) <> (job_id IS NULL)", name="one_owner"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    resource_id: Mapped[str | None] = mapped_column(ForeignKey("resources.id", ondelete="CASCADE"))
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    name: Mapped[str]
    position: Mapped[int]
    data: Mapped[bytes]


class WorkerRow(Base):
    """A worker's presence on one queue."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    alive_until: Mapped[float]


class AuditRow(Base):
    """Who did what. It holds ids and who signed in, and outlives what they name."""

    __tablename__ = "audit_events"
    __table_args__ = (Index(None, "workspace", "id"), Index(None, "workspace", "resource_id", "id"))

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace: Mapped[str]
    key_id: Mapped[str]
    action: Mapped[str]
    route: Mapped[str]
    resource_id: Mapped[str | None]
    job_id: Mapped[str | None]
    request_id: Mapped[str]
    created_at: Mapped[float]
    person: Mapped[str | None]
    status: Mapped[int | None]
    refusals: Mapped[int | None]


class AliasRow(Base):
    """A name that predicts. The foreign key keeps its target from being deleted.

    `shadow_columns` lists its shadow's features, as JSON. Raising `changes` locks its tallies.
    """

    __tablename__ = "aliases"

    workspace: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    target_id: Mapped[str] = mapped_column(ForeignKey("resources.id"), index=True)
    moved_at: Mapped[float]
    log: Mapped[bool] = mapped_column(server_default=false())
    shadow_id: Mapped[str | None]
    shadow_columns: Mapped[str] = mapped_column(server_default="[]")
    changes: Mapped[int] = mapped_column(BigInteger, server_default="0")


class AliasMoveRow(Base):
    """Where an alias pointed from then on, or None once it was deleted. It outlives what it names."""

    __tablename__ = "alias_moves"

    workspace: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    target_id: Mapped[str | None]
    key_id: Mapped[str]
    moved_at: Mapped[float]
    reason: Mapped[str | None]
    # Codes, with spaces between them.
    forced_past: Mapped[str] = mapped_column(server_default="")
    undo: Mapped[bool] = mapped_column(server_default=false())
    log: Mapped[bool] = mapped_column(server_default=false())
    shadow_id: Mapped[str | None]


class LogRow(Base):
    """One row that an alias was asked about, with its answer, both as JSON. No foreign key slows it down.

    It is `new` until it is tallied, which finds its `value` and its shadow's. Then it is `counted`, a
    `repeat` of its reference, or `aside` for having no features.
    """

    __tablename__ = "logged_predictions"
    __table_args__ = (
        Index(None, "workspace", "alias", "reference"),
        Index(None, "workspace", "alias", "at", "id"),
        Index(
            "ix_logged_predictions_new",
            *("workspace", "alias", "id"),
            sqlite_where=text("state = 'new'"),
            postgresql_where=text("state = 'new'"),
        ),
    )

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    workspace: Mapped[str]
    alias: Mapped[str]
    reference: Mapped[str]
    at: Mapped[float]
    logged_at: Mapped[float]
    target_id: Mapped[str]
    shadow_id: Mapped[str]
    features: Mapped[bytes]
    answer: Mapped[bytes]
    state: Mapped[str]
    value: Mapped[float | None]
    shadow_value: Mapped[float | None]
    outcome: Mapped[str | None]
    time: Mapped[float | None]


class BaselineRow(Base):
    __tablename__ = "log_baselines"

    target_id: Mapped[str] = mapped_column(ForeignKey("resources.id", ondelete="CASCADE"), primary_key=True)
    data: Mapped[str]


class TallyRow(Base):
    """The sums over one day's logged rows, compressed. Days count from 1970, in UTC."""

    __tablename__ = "log_tallies"

    workspace: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    target_id: Mapped[str] = mapped_column(
        ForeignKey("log_baselines.target_id", ondelete="CASCADE"), primary_key=True, index=True
    )
    day: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    shadow_id: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes]
