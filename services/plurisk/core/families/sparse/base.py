"""What the families that choose a few features have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

from pydantic import Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import FitError, InputError, pointer_to, quoted
from plurisk.core.families.base import Family, Fit, contained
from plurisk.core.families.constraints import stretches_of
from plurisk.core.families.sparse.columns import Columns, columns_of
from plurisk.core.families.sparse.subsets import Products, Tariff, best_within
from plurisk.core.families.sparse.teacher import lesson_of
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort
from plurisk.core.tables.table import match
from plurisk.core.values import Device, Spec
from plurisk.core.wording import counted

MOST_FEATURES = 20

NOTHING_VARIES = "No feature varies in the rows of a training fold. Use fewer folds or more data."


class Demands(Spec):
    """What is asked of a model of a few features."""

    max_features: int = Field(8, ge=1, le=MOST_FEATURES)
    require: list[str] = Field(default_factory=list, description="Features that must be in.")
    monotone: dict[str, Literal["increasing", "decreasing"]] = Field(
        default_factory=dict, description="Numbers with which the prediction may only rise, or only fall."
    )

    def check_demands(self, features: Sequence[str], categorical: Sequence[str], kind: str) -> None:
        required = {feature_named(name, features, f"/require/{k}") for k, name in enumerate(self.require)}
        if len(required) > self.max_features:
            raise InputError(
                f"require names {counted(len(required), 'feature')}, and max_features is "
                f"{self.max_features}.",
                "/require",
            )
        if self.monotone and kind == "multiclass":
            raise InputError("monotone can't be kept for a multiclass outcome.", "/monotone")
        for name in self.monotone:
            if feature_named(name, features, pointer := pointer_to("/monotone", name)) in categorical:
                raise InputError(f"monotone names '{name}', which is a category and no number.", pointer)


def feature_named(name: str, features: Sequence[str], pointer: str) -> str:
    if len(found := match(name, features)) != 1:
        raise InputError(f"'{name}' is not one of the features, which are {quoted(features, 20)}.", pointer)
    return found[0]


def positions_of(cohort: Cohort, names: Iterable[str]) -> list[int]:
    """A feature that is constant in the cohort isn't in it, and is passed over."""
    every = [feature.name for feature in cohort.features]
    return list(dict.fromkeys(every.index(found[0]) for name in names if (found := match(name, every))))


class Sparse(Demands, Family):
    """It picks at most `max_features` features, by how well they imitate a model of all of them."""

    constrainable: ClassVar[bool] = True

    @property
    @abstractmethod
    def bends(self) -> bool:
        """A number's effect needn't be a straight line."""

    @abstractmethod
    def fit_features(self, cohort: Cohort, features: Sequence[int], wanted: Sequence[int]) -> Fit:
        """With these features and no others. Those that are `wanted` stay in, however little they add."""

    def check(self, design: CohortDesign, limits: Limits) -> None:
        if self.reduce:
            raise InputError("This family picks among the features, so it takes no reduction.", "/reduce")
        self.check_demands(design.question.features or [], design.question.categorical, design.target.kind)

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        required, count = positions_of(cohort, self.require), len(cohort.features)
        free = Tariff.of([], {feature.name: j for j, feature in enumerate(cohort.features)})
        sets = self.products(cohort, range(count)).search(required, self.max_features, free)
        if (best := best_within(sets, self.max_features)) is None:
            raise FitError(NOTHING_VARIES)
        return self.fit_features(cohort, best.features, required)

    def products(self, cohort: Cohort, candidates: Iterable[int]) -> Products:
        required, held = positions_of(cohort, self.require), stretches_of(cohort, self.monotone)
        return Products.of(cohort, lesson_of(cohort), candidates, self.bends, held, required)

    def columns(self, cohort: Cohort, features: Sequence[int]) -> dict[int, Columns]:
        """Of those that vary in these rows."""
        held = stretches_of(cohort, self.monotone)
        if not (parts := {j: own for j in features if (own := columns_of(cohort, j, self.bends, held))}):
            raise FitError(NOTHING_VARIES)
        return parts
