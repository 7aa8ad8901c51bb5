"""What an expert expects of a feature, and what that allows along each stretch of its range."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError
from plurisk.core.values import Bools, Floats, Ints, Monotone, Spec

ExpectedShape = Literal["increasing", "decreasing", "u_shaped", "flat", "unused"]
MOST_EXPECTATIONS = 1000


class Expectation(Spec):
    feature: str
    shape: ExpectedShape = Field(
        description="`increasing` means never falling, `u_shaped` never falling once it has risen, and "
        "`unused` not relied on at all."
    )
    start: float | None = Field(None, description="Where the expectation starts to hold, if not everywhere.")
    end: float | None = None
    tolerance: float | None = Field(
        None,
        ge=0,
        description="A review lets departures up to this size pass: by default, those too small to matter. "
        "A fit allows none.",
    )

    @property
    def is_ranged(self) -> bool:
        return (self.start, self.end) != (None, None)

    @property
    def span(self) -> tuple[float, float]:
        return -np.inf if self.start is None else self.start, np.inf if self.end is None else self.end

    @property
    def excludes(self) -> bool:
        """It is met by leaving the feature out."""
        return self.shape in ("flat", "unused") and not self.is_ranged

    def check(self, is_category: bool, pointer: str) -> None:
        if self.is_ranged and self.shape == "unused":
            raise InputError(
                "'unused' is about the whole feature. For a part of its range, use 'flat'.",
                f"{pointer}/shape",
            )
        if is_category and not self.excludes:
            raise InputError(
                f"'{self.feature}' is a category, whose levels have no order. It can only be expected to be "
                "'flat' or 'unused', without a start or an end.",
                pointer,
            )
        if self.span[0] >= self.span[1]:
            raise InputError("The start must be below the end.", f"{pointer}/end")

    def turning_at(self, turn: float) -> list[Self]:
        """A U as its two arms."""
        return [
            self.model_copy(update={"shape": "decreasing", "end": turn}),
            self.model_copy(update={"shape": "increasing", "start": turn}),
        ]


def as_expectations(monotone: Monotone) -> list[Expectation]:
    return [Expectation(feature=name, shape=shape) for name, shape in monotone.items()]


@dataclass(frozen=True)
class Stretches:
    """The rising `edges` cut a number's range. Along each stretch a prediction `may_rise`, or `may_fall`."""

    edges: Floats
    may_rise: Bools
    may_fall: Bools

    @classmethod
    def of(cls, expectations: Sequence[Expectation]) -> Self:
        """Of one feature, with any U as its arms."""
        ends = np.unique([-np.inf, np.inf, *(end for one in expectations for end in one.span)])
        may_rise, may_fall = np.ones((2, len(ends) - 1), dtype=bool)
        for one in expectations:
            inside = (ends[:-1] >= one.span[0]) & (ends[1:] <= one.span[1])
            may_rise[inside] &= one.shape == "increasing"
            may_fall[inside] &= one.shape == "decreasing"
        return cls(ends[1:-1], may_rise, may_fall)

    @property
    def signs(self) -> Ints:
        """0 where it may go either way, or neither."""
        return self.may_rise.astype(np.int64) - self.may_fall

    @property
    def moving(self) -> Ints:
        """The stretches that aren't flat."""
        return np.flatnonzero(self.may_rise | self.may_fall)

    @property
    def is_whole(self) -> bool:
        """One direction holds everywhere."""
        return not len(self.edges) and bool(self.signs[0])

    def span(self, stretch: int) -> tuple[float, float]:
        ends = [-np.inf, *self.edges.tolist(), np.inf]
        return ends[stretch], ends[stretch + 1]

    def leading_to(self, values: Floats) -> Ints:
        """For each value, the stretch that lies just below it."""
        return np.searchsorted(self.edges, values)

    def among(self, knots: Floats) -> Floats:
        """These knots, and the edges between them."""
        return np.union1d(knots, self.edges[(self.edges > knots[0]) & (self.edges < knots[-1])])

    def split(self, knots: Floats, terms: Floats) -> Floats:
        """Terms (knots, T) that never fall, cut into those that each rise along one stretch alone."""
        rises, stretch = np.diff(terms, axis=0).clip(0), self.leading_to(knots[1:])
        parts = np.hstack([rises[:, :0], *(rises * (stretch == k)[:, None] for k in self.moving)])
        return np.pad(parts[:, (parts > 1e-9).any(axis=0)].cumsum(axis=0), ((1, 0), (0, 0)))

    def spanning(self, knots: Floats, lines: Floats) -> Floats:
        """From two `lines` (knots, 2), the plainest curves that keep all the stretches' directions at once.

        Those are the lines themselves where they may go, or around a turn, a V and a parabola.
        """
        stretch, rises, signs = self.leading_to(knots[1:]), np.diff(lines, axis=0), self.signs
        if signs.min() < 0 < signs.max():
            reach = np.abs((knots[1:] + knots[:-1])[:, None] / 2 - self.edges).min(axis=1)
            rises = (signs[stretch] * rises[:, 0])[:, None] * np.column_stack([1 + 0 * reach, reach])
        else:
            rises *= np.isin(stretch, self.moving)[:, None]
        return np.pad(rises.cumsum(axis=0), ((1, 0), (0, 0)))

    def signs_of(self, knots: Floats, terms: Floats) -> Ints:
        """Those that the weights of such terms must have. A term that flags gaps may have either."""
        return np.sign(self.signs[self.leading_to(knots[1:])] @ np.diff(terms, axis=0)).astype(np.int64)


FREE = Stretches.of([])
