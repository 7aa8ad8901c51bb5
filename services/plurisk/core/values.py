"""The types that every layer passes around."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, JsonValue

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Cell = bool | int | float | str | None
Row = dict[str, Cell]
Device = Literal["cpu", "gpu"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Spec(BaseModel):
    """Something that a user asks for. Unknown fields are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True)


class Result(BaseModel):
    """Something that we answer. Unknown fields are passed over, so an old client reads a new service."""

    model_config = ConfigDict(
        frozen=True, validate_by_name=True, serialize_by_alias=True, protected_namespaces=()
    )


def finite(number: float | np.floating | None) -> float | None:
    """The number, or None where JSON couldn't hold it."""
    return float(number) if number is not None and math.isfinite(number) else None


class Estimate(Result):
    """A value with its 95% interval. Null where the data don't define it, or nothing was sampled."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, value: float, low: float | None = None, high: float | None = None) -> Self:
        return cls(value=finite(value), low=finite(low), high=finite(high))


class Interval(Result):
    """A 95% interval for one patient's prediction."""

    low: float
    high: float


class Notice(Result):
    """A warning to read before trusting a result."""

    code: str
    message: str
    columns: list[str] = Field(default_factory=list)


class Finding(Result):
    """One sentence about a result, written once for the terminal, the reports and the client."""

    code: str
    message: str
    values: dict[str, JsonValue] = Field(default_factory=dict, description="The figures behind the message.")


def derive_seed(seed: int, *path: int) -> int:
    """An independent seed for one part of the work, such as a trial, whoever runs it and whenever."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0] >> 1)
