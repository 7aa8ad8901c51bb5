"""The whole of such a model in the user's units. Nothing else is needed to work out its predictions."""

from typing import Literal

from pydantic import Field

from plurisk.core.cohort.bases import Transform
from plurisk.core.models.card import FeaturePoints
from plurisk.core.values import Result

LinkName = Literal["identity", "logit", "softmax", "hazards", "subdistribution"]


class Variable(Result):
    """How one column is read. It is a category if it has `levels`, and any other level counts as missing."""

    name: str
    levels: list[str] | None = Field(None, description="The first is the reference.")
    aliases: dict[str, str] = Field(default_factory=dict, description="The level that a code or `yes` means.")
    imputed: float | str | None = Field(description="Stands in for a missing value, before any transform.")
    missing_codes: list[tuple[float, float]] = Field(
        default_factory=list, description="Ranges of numbers that mean missing."
    )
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
    horizon: float | None = None
    end: float | None = Field(None, description="How far the survival curves reach.")
    strata: str | None = Field(None, description="The variable whose level picks the baseline.")
    baselines: list[Baseline] = Field(default_factory=list)

    @property
    def competing(self) -> bool:
        """The risk hangs on other causes' scores too."""
        return self.link == "hazards" and len(self.scores) > 1

    @property
    def predicting(self) -> list[Score]:
        """The scores behind a prediction. Fine and Gray's second serves only the survival curves."""
        return self.scores[:1] if self.link == "subdistribution" else self.scores
