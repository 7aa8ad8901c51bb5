"""A model as it is stored. Using one needs neither torch nor XGBoost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from plurisk.core.cohort.question import Question
from plurisk.core.encoding.gaps import Gaps
from plurisk.core.matrix import Feature
from plurisk.core.models.averaging import averaged
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.incidence import CurveSpan
from plurisk.core.models.influence import Influence
from plurisk.core.models.scope import Scope
from plurisk.core.models.timing import Timing
from plurisk.core.tables.table import Conventions
from plurisk.core.values import Bools, Floats, Ints


class Uncertainty(Protocol):
    """How far a model's prediction for one patient might be from what endless data would give."""

    def interval(self, pipeline: PredictionFunction, matrix: Floats) -> Floats:
        """The 95% interval, (rows, 2), of the model's `pipeline`, which has one output."""

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        """The same for a matrix of `wider` features, which include its `own` ones by name."""


@dataclass(frozen=True)
class Model:
    """`pipeline` is whatever predicts, made from all rows. `question` has its defaults filled in.

    `leading` names the features that move its predictions most. Every stored model has its `gaps`, its
    `scope` and its `influence`, which `readiness.py` gives it. Curves are the pipeline's own, unless there
    is a `timing`. A regression with its own has an uncertainty for each of its horizons, in `by_horizon`.
    Its risks at the `unfit_horizons` weren't borne out.
    """

    family: str
    question: Question
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    conventions: Conventions
    pipeline: PredictionFunction
    uncertainty: Uncertainty | None = None
    leading: tuple[str, ...] = ()
    gaps: Gaps | None = None
    scope: Scope | None = None
    influence: Influence | None = None
    timing: Timing | None = None
    by_horizon: tuple[Uncertainty | None, ...] = ()
    unfit_horizons: tuple[float, ...] = ()

    def predict(self, matrix: Floats) -> Floats:
        """The outputs (rows, C) as they are served, averaged over what the gaps could be."""
        return averaged(self.pipeline, self.gaps, matrix)

    @property
    def curve_span(self) -> CurveSpan | None:
        return CurveSpan(self.timing.horizon, self.timing.end) if self.timing else self.pipeline.curve_span

    def interval(self, matrix: Floats) -> Floats | None:
        """Each row's low and high, (rows, 2), if the model knows its uncertainty."""
        return self.uncertainty.interval(self.pipeline, matrix) if self.uncertainty else None

    def over(self, features: Sequence[Feature]) -> Self:
        """Its function alone, reading a matrix of these features, which include its own by name."""
        if tuple(features) == self.features:
            return self
        return replace(
            self,
            features=tuple(features),
            pipeline=self.pipeline.over(self.features, features),
            uncertainty=self.uncertainty and self.uncertainty.over(self.features, features),
            gaps=None,
            scope=None,
            influence=None,
            timing=None,
            by_horizon=(),
        )


@dataclass(frozen=True)
class CrossValidation:
    """What is needed to judge a model on rows that it hasn't seen.

    Row `rows[i]` of the dataset is in fold `fold[i]`. The pipeline of that fold was fitted without it, and
    gave it `predictions[i]`, and at each of several horizons `risks[i]`. A recalibration may have left out so
    many rows, as being of `other_periods`.
    """

    rows: Ints
    fold: Ints
    pipelines: tuple[PredictionFunction, ...]
    predictions: Floats
    other_periods: int = 0
    risks: Floats | None = None

    def take(self, kept: Bools) -> "CrossValidation":
        own = {name: getattr(self, name)[kept] for name in ("rows", "fold", "predictions")}
        return replace(self, **own, risks=None if self.risks is None else self.risks[kept])


def widen(
    pipeline: PredictionFunction, own: Sequence[Feature], wider: Sequence[Feature]
) -> PredictionFunction:
    return pipeline if tuple(own) == tuple(wider) else pipeline.over(own, wider)
