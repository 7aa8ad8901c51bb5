"""What a job is made of, and what a step leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, JsonValue

from plurisk.schemas.kinds import Kind
from plurisk.store.blobs import Blob
from plurisk.store.resources import NewResource

DeviceChoice = Literal["auto", "cpu", "gpu"]
# A step is left to `auto` only if a GPU should do it at least this many times as fast as a core.
GPU_GAIN = 5


@dataclass(frozen=True)
class StepPlan:
    """An `Action` as it is stored. The job goes on if an `optional` step fails."""

    action: str
    stage: str
    arguments: Mapping[str, JsonValue] = field(default_factory=dict)
    device: DeviceChoice = "cpu"
    optional: bool = False


@dataclass(frozen=True)
class Child:
    """A job that runs inside another, in one of its phases. No two children of a job share a `name`.

    Its steps, and its own children's, show `stage` if that is given. If an `optional` child fails, all that
    it made goes, and its parent carries on.
    """

    name: str
    plan: "JobPlan"
    stage: str | None = None
    optional: bool = False


# All that is in one phase runs side by side, and a phase starts when the one before has ended.
Phases = Sequence[Sequence[StepPlan | Child]]


@dataclass(frozen=True)
class JobPlan:
    """`inputs` are the resources that the job reads, and `later` estimates the steps that it will add.

    A `provisional` plan has passed the quick checks alone, so the job starts by being planned again.
    """

    kind: Kind
    request: BaseModel
    phases: Phases
    inputs: Sequence[str] = ()
    later: int = 0
    blobs: Mapping[str, Blob] = field(default_factory=dict)
    provisional: bool = False


@dataclass(frozen=True)
class StepResult:
    """All of it is committed with the step, or none.

    `output` is a small value, and `blobs` are large ones, for the job's other steps. `then` puts phases
    straight after this step's own, before any that were planned, and `later` then replaces the job's estimate
    of the steps that are yet to be added.

    Any `resources` end the job, and the last is its result. Those in `adds` don't end it. Later steps and
    children can load either, and users see them only once the outermost job has succeeded.

    A step that plans the outermost job gives the `request` that the later steps get.
    """

    output: JsonValue = None
    blobs: Mapping[str, Blob] = field(default_factory=dict)
    then: Phases = ()
    later: int = 0
    resources: Sequence[NewResource] = ()
    adds: Sequence[NewResource] = ()
    request: BaseModel | None = None
