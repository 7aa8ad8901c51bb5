"""The bases and links that only a model from elsewhere needs."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.encoding.bases import Formula, Levels, Term
from plurisk.core.errors import InputError
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.incidence import hazard_ratios
from plurisk.core.models.links import Identity, Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Floats
from plurisk.core.wording import plain


@dataclass(frozen=True)
class GivenScore(Formula):
    """The column `name` holds the prediction itself, so nothing can stand in for it.

    A risk runs from 0 to `most`, which is None for a score without bounds.
    """

    name: str
    most: float | None = None

    @property
    def stand_in(self) -> None:
        return None

    def expand(self, values: Floats) -> Floats:
        if np.isnan(values).any():
            raise InputError(
                f"'{self.name}' is the model's own score, so a row without it has no prediction."
            )
        if self.most is not None and (outside := (values < 0) | (values > self.most)).any():
            raise InputError(
                f"'{self.name}' holds {plain(float(values[outside][0]))}, but on its scale a risk runs from "
                f"0 to {plain(self.most)}. Check the scale, and any codes for missing."
            )
        return values[..., None].copy()


@dataclass(frozen=True)
class FlaggedNumber(Formula):
    """The number, with `fill` for a missing one, and whether it is missing."""

    fill: float

    @property
    def width(self) -> int:
        return 2

    @property
    def stand_in(self) -> None:
        return None

    def terms(self, name: str) -> list[Term]:
        return [Term(name), Term(f"{name} is missing")]

    def expand(self, values: Floats) -> Floats:
        return np.stack([np.where(np.isnan(values), self.fill, values), np.isnan(values)], axis=-1)


@dataclass(frozen=True)
class FlaggedLevels(Levels):
    """An indicator for each of `levels`, against a missing value."""

    levels: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def stand_in(self) -> None:
        return None

    def terms(self, name: str) -> list[Term]:
        return [Term(f"{name} = {level}", level) for level in self.levels]

    def table(self, levels: tuple[str, ...]) -> Floats:
        return np.pad(1.0 * np.equal.outer(self.levels, levels), [(0, 0), (0, 1)])


@dataclass(frozen=True)
class Points(Identity):
    """The outputs rank patients, but are no risks."""

    lower_is_riskier: bool = False


@dataclass(frozen=True)
class AtHorizon(Link):
    """Cox's risk from the baseline's cumulative hazard at the horizon alone, so without curves.

    With several `hazards`, the last score is the number of the stratum.
    """

    hazards: Floats

    def __call__(self, scores: Floats) -> Floats:
        strata = np.rint(np.nan_to_num(scores[..., -1:]).clip(0, len(self.hazards) - 1)).astype(np.int64)
        return -np.expm1(-self.hazards[strata] * hazard_ratios(scores[..., :1]))


def given_scores(function: PredictionFunction) -> list[str]:
    """The columns that hold its predictions ready made."""
    bases = (basis for pipeline in function.pipelines for basis in pipeline.encoder.bases)
    return [basis.name for basis in bases if isinstance(basis, GivenScore)]


def gives_points(function: PredictionFunction) -> bool:
    return isinstance(function, Pipeline) and isinstance(function.link, Points)


def lower_is_riskier(function: PredictionFunction) -> bool:
    return (
        isinstance(link := function.pipelines[0].link, Points)
        and link.lower_is_riskier
        and gives_points(function)
    )


def refuse_points(function: PredictionFunction, wanted: str, pointer: str = "") -> None:
    """`wanted` names what needs risks, such as "An explanation"."""
    if gives_points(function):
        raise InputError(
            f"{wanted} needs risks, and this model gives points. Recalibrate it, and use the result.", pointer
        )
