"""The types that every layer passes around."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, JsonValue

OutcomeKind = Literal["binary", "multiclass", "continuous", "time_to_event"]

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


class Remedy(Result):
    """Advice as data: send a request again, with `options` merged into what was sent before."""

    label: str = Field(description="What following it does, in a few words.")
    request: Literal["upload", "question"] = Field(
        description="`upload`: send the file again, and `options` are query parameters. `question`: send the "
        "request that gave this advice again, and `options` are fields of its body."
    )
    options: dict[str, JsonValue] = Field(
        description="A JSON merge patch (RFC 7396): objects merge, null removes, and the rest replaces."
    )

    @classmethod
    def upload(cls, label: str, /, **options: Any) -> Self:
        return cls(label=label, request="upload", options=options)

    @classmethod
    def question(cls, label: str, /, **options: Any) -> Self:
        return cls(label=label, request="question", options=options)

    def applied_to(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        """The query parameters or the body to send next."""
        return _patched(sent, self.options)


def _patched(sent: object, patch: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(sent) if isinstance(sent, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _patched(merged.get(key), value) if isinstance(value, Mapping) else value
    return merged


class Notice(Result):
    """A warning to read before trusting a result."""

    code: str
    message: str
    columns: list[str] = Field(default_factory=list)
    remedies: list[Remedy] = Field(default_factory=list, description="Alternatives, the likeliest first.")


class Finding(Result):
    """One sentence about a result, written once for the terminal, the reports and the client."""

    code: str
    message: str
    values: dict[str, JsonValue] = Field(default_factory=dict, description="The figures behind the message.")


def derive_seed(seed: int, *path: int) -> int:
    """An independent seed for one part of the work, such as a trial, whoever runs it and whenever."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0] >> 1)


Origin = Literal["fitted", "combined", "imported", "recalibrated"]


class SurvivalCurve(Result):
    """With competing events, `risk` and `survival` add up to less than 1: the rest is their risk."""

    times: list[float]
    risk: list[float] = Field(description="The cumulative incidence of the event of interest.")
    survival: list[float] = Field(description="The chance of no event of any kind.")


Monotone = dict[str, Literal["increasing", "decreasing"]]


def is_none(value: object) -> bool:
    return value is None


Code = bool | int | float | str

Metric = Literal["roc_auc", "brier", "log_loss", "concordance", "rmse", "deviance", "accuracy"]
