"""The result of any method."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from plurisk.core.cohort.outcome.event_codes import ClassChoice
from plurisk.core.explain.across import AcrossModels
from plurisk.core.explain.results import (
    ModelEntry,
    Scale,
    Shape,
)
from plurisk.core.values import Notice, Result, Spec

Spacing = Annotated[Literal["quantile", "uniform"], Field(description="How the points are spaced.")]
PointCount = Annotated[int, Field(ge=2, le=1001, description="The most points for a numeric feature.")]


class AskedMethod(Result):
    """The method with its settings, as data, so that reading a result loads no method."""

    model_config = ConfigDict(extra="allow")

    type: str
    class_: str | None = Field(None, alias="class")


class Explained(Result):
    method: AskedMethod
    scale: Scale = Field(description="What the values are measured in.")
    models: list[ModelEntry]
    across_models: AcrossModels | None = Field(description="Null for one model.")
    shapes: list[Shape] | None = Field(
        None, description="For curves: those that the outcomes bear out. Null where nothing was tested."
    )
    warnings: list[Notice]


class Profile(Spec):
    """The partial dependence that a search draws for its members."""

    grid: Spacing = "quantile"
    points: PointCount = 101
    class_: ClassChoice = None
