"""The whole of such a model in the user's units. Nothing else is needed to work out its predictions."""

from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from plurisk.core.encoding.bases import Transform
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.table import Conversion, Inapplicable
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
    missing: bool = Field(False, description="For an empty cell.")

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
    patients: int | None = Field(
        description="How many of its cohort had this total. Null where it is hidden."
    )


LinkName = Literal["identity", "not_negative", "log", "logit", "softmax", "hazards", "subdistribution"]
DialectName = Literal[
    "sqlite", "postgres", "postgresql", "duckdb", "tsql", "sqlserver", "oracle", "snowflake", "bigquery"
]


class Variable(Result):
    """How one column is read. It is a category if it has `levels`, and any other level has no prediction."""

    name: str
    levels: list[str] | None = Field(None, description="The first is the reference.")
    aliases: dict[str, str] = Field(default_factory=dict, description="The level that a code or `yes` means.")
    imputed: float | str | None = Field(description="Stands in for a missing value, before any transform.")
    averaged: bool = Field(
        False,
        description="For a missing value the service averages over what it could be, given the other values. "
        "The equation then gives no number.",
    )
    plausible: tuple[float | None, float | None] = Field(
        (None, None), description="A number outside this range has no prediction."
    )
    two_valued: bool = Field(False, description="Nor has any between those ends.")
    unfollowed: list[float | str] = Field(
        default_factory=list, description="Nor have these values: nobody with one stayed to the horizon."
    )
    missing_codes: list[tuple[float, float]] = Field(
        default_factory=list, description="Ranges of numbers that mean missing."
    )
    conversion: Conversion | None = Field(None, description="Of numbers in a second unit, after those codes.")
    inapplicable: Inapplicable | None = Field(None, description="Where a gap means a number, after both.")
    weighed: bool = Field(True, description="If not, it only says where another's gap means a number.")
    transform: Transform | None = None
    knots: list[float] = Field(
        default_factory=list, description="Of a restricted cubic spline, in the column's own units."
    )


class Factor(Result):
    """1 for a category at this `level` and otherwise 0, or a number after any transform."""

    feature: str
    level: str | None = None
    bend: int = Field(0, description="From 1, the spline's truncated cubic that starts at this knot.")


class WeightedTerm(Result):
    """The `coefficient` times each of the `factors`."""

    name: str
    coefficient: float
    factors: list[Factor]


class Curve(Result):
    """Adds `values` at the `knots`: straight between them and level beyond, or else `missing`."""

    feature: str
    knots: list[float]
    values: list[float]
    missing: float


class Score(Result):
    """The sum of the `intercept`, the `terms`, the `curves`, and `per_point` times the `points`."""

    of: str | None = Field(None, description="The class, or the competing event, that it is for.")
    intercept: float
    terms: list[WeightedTerm]
    curves: list[Curve] = Field(default_factory=list)
    points: list[FeaturePoints] = Field(default_factory=list)
    per_point: float = 0
    within: tuple[float, float] | None = Field(
        None,
        description="Of a recalibration. Outside this, the service's risk hangs on its parent's rounding.",
    )


class Baseline(Result):
    """For a patient whose scores are 0: the jumps in the hazard of each score, at each of the `times`."""

    stratum: str | None = None
    cumulative_hazard: float = Field(description="Of the first score, by the horizon.")
    survival: float = Field(description="exp(−cumulative_hazard).")
    risk: float = Field(description="By the horizon, allowing for competing events.")
    times: list[float]
    hazards: list[list[float]]


class WrittenEquation(Result):
    link: LinkName = Field(description="How the scores become the prediction.")
    variables: list[Variable]
    scores: list[Score] = Field(description="One for each class or cause. The event of interest's is first.")
    most: float | None = Field(None, description="With the link `log`: the highest prediction.")
    horizon: float | None = None
    end: float | None = Field(None, description="How far the survival curves reach.")
    strata: str | None = Field(None, description="The variable whose level picks the baseline.")
    baselines: list[Baseline] = Field(default_factory=list)
    population: Where = Field(
        default_factory=list, description="A patient who clearly fails one of these has no prediction."
    )

    @property
    def competing(self) -> bool:
        """The risk hangs on other causes' scores too."""
        return self.link == "hazards" and len(self.scores) > 1

    @property
    def predicting(self) -> list[Score]:
        """The scores behind a prediction. Fine and Gray's second serves only the survival curves."""
        return self.scores[:1] if self.link == "subdistribution" else self.scores


def _label(band: Band, show: Format) -> str:
    if band.missing or band.levels is not None:
        return joined(band.levels or ["missing"], "or")
    if band.high is None:
        return "any value" if band.low is None else f"{show(band.low)} or more"
    return f"under {show(band.high)}" if band.low is None else f"{show(band.low)} to under {show(band.high)}"
