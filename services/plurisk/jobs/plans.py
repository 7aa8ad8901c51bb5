"""What a job is made of, and what a step leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import JsonValue

from plurisk.store.blobs import Blob
from plurisk.store.resources import NewResource

Wish = Literal["auto", "cpu", "gpu"]


def device_for(accelerated: bool, asked: Wish) -> Wish:
    """Only a family that can use a GPU is ever sent to one."""
    return asked if accelerated else "cpu"


@dataclass(frozen=True)
class StepPlan:
    """`action` names the worker's function. The job goes on if an `optional` step fails."""

    action: str
    stage: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    device: Wish = "cpu"
    optional: bool = False


# Steps of one phase run side by side, and a phase starts when the one before has ended.
Phases = Sequence[Sequence[StepPlan]]


@dataclass(frozen=True)
class StepResult:
    """All of it is committed with the step, or none.

    `output` is a small value, and `blobs` are large ones, for the job's other steps. `then` adds phases
    after this step's own, and `later` estimates the steps that those will add in turn. Any `resources`
    end the job, and the last is its result.
    """

    output: JsonValue = None
    blobs: Mapping[str, Blob] = field(default_factory=dict)
    then: Phases = ()
    later: int = 0
    resources: Sequence[NewResource] = ()
