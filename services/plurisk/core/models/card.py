"""A points score as its card shows it."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from plurisk.core.cohort.bands import Bands, LevelBands
from plurisk.core.cohort.features import Feature
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Interval, Result
from plurisk.core.wording import Format, joined, plain


def _exactly(value: float) -> str:
    return plain(value, 15)


class Band(Result):
    """It has `low` and `high`, or `levels`, or `missing`."""

    points: int
    low: float | None = Field(None, description="Included. Null if the band has no lower end.")
    high: float | None = Field(None, description="Excluded. Null if the band has no upper end.")
    levels: list[str] | None = None
    missing: bool = Field(False, description="For an empty cell, or a level that is in no band.")

    @model_serializer(mode="wrap")
    def _own_fields(self, serialise: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # With a return type, the OpenAPI document would show that type in place of the fields.
        own = ["missing"] if self.missing else ["low", "high"] if self.levels is None else ["levels"]
        fields: dict[str, Any] = serialise(self)
        return {name: value for name, value in fields.items() if name in ("points", *own)}


class FeaturePoints(Result):
    feature: str
    bands: list[Band] = Field(description="Any value falls in exactly one. The last is for a missing value.")
    seen: tuple[float, float] | None = Field(None, description="A number's lowest and highest in training.")
    two_values: bool = Field(False, description="Training had no value but those two, as with 0 and 1.")

    def labels(self, show: Format = _exactly) -> list[str]:
        """Of the bands: `under 40`, `40 to under 70`, `70 or more`, `a, b or c`, `missing`."""
        if self.seen and self.two_values and len(self.bands) == 3:
            return [*map(show, self.seen), "missing"]
        return [_label(band, show) for band in self.bands]


class TotalRisk(Result):
    total: int
    risk: float
    interval: Interval = Field(description="For the share of patients with this total who have the event.")
    patients: int = Field(description="How many had this total, of those whom the score was made from.")


def _label(band: Band, show: Format) -> str:
    if band.missing or band.levels is not None:
        return joined(band.levels or ["missing"], "or")
    if band.high is None:
        return "any value" if band.low is None else f"{show(band.low)} or more"
    return f"under {show(band.high)}" if band.low is None else f"{show(band.low)} to under {show(band.high)}"


def is_points_score(function: PredictionFunction) -> bool:
    return isinstance(function, Pipeline) and any(
        isinstance(basis, Bands | LevelBands) for basis in function.encoder.bases
    )


def feature_points(pipeline: Pipeline, features: Sequence[Feature]) -> list[FeaturePoints]:
    return [
        FeaturePoints(feature=features[j].name, bands=_bands(basis, features[j]), seen=_seen(features[j]))
        for j in pipeline.encoder.source.tolist()
        if isinstance(basis := pipeline.encoder.basis(j, features[j]), Bands | LevelBands)
    ]


def _seen(feature: Feature) -> tuple[float, float] | None:
    return None if feature.low is None or feature.high is None else (feature.low, feature.high)


def _bands(basis: Bands | LevelBands, feature: Feature) -> list[Band]:
    if isinstance(basis, Bands):
        ends = zip(basis.points, (None, *basis.cuts), (*basis.cuts, None), strict=True)
        bands = [Band(points=points, low=low, high=high) for points, low, high in ends]
    else:
        earned = dict(zip(basis.levels, basis.points, strict=True))
        bands = [
            Band(points=points, levels=[one for one in feature.levels or () if earned.get(one) == points])
            for points in sorted(set(basis.points))
        ]
    return [*bands, Band(points=basis.missing, missing=True)]
