"""The search for good sets of features, on a quadratic approximation of the loss.

Once the columns' products are summed, trying a set costs the same however many patients there are.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from plurisk.core.expectations import Stretches
from plurisk.core.families.sparse.columns import Columns, columns_of, signed_minimum
from plurisk.core.families.sparse.teacher import Lesson
from plurisk.core.matrix import Cohort
from plurisk.core.values import Bools, Floats, Ints, Spec

_MOST_CANDIDATES = 300
_BEAM = 6
_MOST_PARENTS = 60
_SAME = 0.995

Amount = Annotated[float, Field(ge=0, le=1e12)]


class Price(Spec):
    """Paid once if any of the features is used, as a blood draw is for all its tests."""

    features: list[str] = Field(min_length=1)
    cost: Amount
    name: str | None = Field(None, max_length=100)


@dataclass(frozen=True)
class Tariff:
    """Each of the `amounts` is due for using any feature in its row of `covers`."""

    amounts: Floats
    covers: Bools

    @classmethod
    def of(cls, prices: Sequence[Price], position: Mapping[str, int]) -> Self:
        covers = np.zeros((len(prices), len(position)), dtype=bool)
        for row, price in zip(covers, prices, strict=True):
            row[[position[name] for name in price.features if name in position]] = True
        return cls(np.array([price.cost for price in prices], dtype=np.float64), covers)

    def cost(self, features: Sequence[int]) -> float:
        return float(np.round(self.amounts @ self._paid(features), 6))

    def costs_with(self, features: Sequence[int]) -> Floats:
        """Of these features and one more, for each feature."""
        return np.round(self.amounts @ (self.covers | self._paid(features)[:, None]), 6)

    def _paid(self, features: Sequence[int]) -> Bools:
        return np.asarray(self.covers[:, list(features)].any(axis=1))


class Subset(NamedTuple):
    """`gain` is the log likelihood that these features add to a constant."""

    features: tuple[int, ...]
    cost: float
    gain: float


@dataclass(frozen=True)
class Products:
    """The weighted products of the candidates' columns with each other, and with the lesson's scores.

    A feature's `copies` say the same as it does, perhaps in another unit, so never join it in a set.
    """

    spans: dict[int, Ints]
    curvature: Floats
    pull: Floats
    signs: Floats
    copies: dict[int, set[int]]

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        lesson: Lesson,
        candidates: Iterable[int],
        curved: bool,
        held: Mapping[int, Stretches],
        required: Sequence[int] = (),
    ) -> "Products":
        """Of very many candidates, only those that say most by themselves are kept."""
        weights, scores = lesson.linearised()

        def whitened(values: Floats) -> Floats:
            return (values - weights @ values / weights.sum()) * np.sqrt(weights)[:, None]

        def built(parts: dict[int, Columns]) -> "Products":
            ends = np.cumsum([0, *(part.basis.width for part in parts.values())])
            inputs = np.hstack([np.empty((len(cohort), 0)), *(whitened(p.values) for p in parts.values())])
            penalties = np.concatenate([[], *(part.penalties for part in parts.values())])
            spans = {j: np.arange(ends[k], ends[k + 1]) for k, j in enumerate(parts)}
            products = inputs.T @ inputs
            curvature = products + np.diag(penalties)
            unit = np.sqrt(np.diag(curvature))
            return cls(
                spans,
                curvature / unit / unit[:, None],
                inputs.T @ aim / unit[:, None],
                np.concatenate([[], *(part.signs for part in parts.values())]),
                _copies(spans, products),
            )

        def varying(positions: Iterable[int]) -> dict[int, Columns]:
            return {j: own for j in positions if (own := columns_of(cohort, j, curved, held))}

        aim, kept = whitened(scores), list(candidates)
        if len(kept) > _MOST_CANDIDATES:
            alone = {j: built(own).gain([j]) if (own := varying([j])) else -1 for j in kept}
            kept = sorted({*required, *sorted(kept, key=lambda j: -alone[j])[:_MOST_CANDIDATES]})
        return built(varying(kept))

    def _columns(self, features: Iterable[int]) -> Ints:
        return np.concatenate([np.empty(0, dtype=np.int64), *(self.spans[j] for j in features)])

    def gain(self, features: Iterable[int]) -> float:
        own = self._columns(features)
        curvature, total = self.curvature[np.ix_(own, own)], 0.0
        for pull in self.pull[own].T:
            weights = signed_minimum(curvature, pull, self.signs[own])
            total += weights @ (pull - curvature @ weights / 2)
        return float(total)

    def gains_with(self, features: Sequence[int]) -> dict[int, float]:
        """The gain of these features with each other one, were no direction asked for."""
        own = self._columns(features)
        root = np.linalg.inv(np.linalg.cholesky(self.curvature[np.ix_(own, own)]))
        shared, reached = root @ self.curvature[own], root @ self.pull[own]
        left, gains = self.pull - shared.T @ reached, dict[int, float]()
        taken = {copy for j in features for copy in self.copies[j]}
        for alike, spans in _by_width({j: span for j, span in self.spans.items() if j not in taken}):
            overlap = shared.T[spans]
            blocks = self.curvature[spans[..., None], spans[:, None]] - overlap @ overlap.swapaxes(1, 2)
            added = (left[spans] * np.linalg.solve(blocks, left[spans])).sum(axis=(1, 2))
            gains |= dict(zip(alike, ((added + np.square(reached).sum()) / 2).tolist(), strict=True))
        return gains

    def search(self, required: Sequence[int], most: int, tariff: Tariff) -> list[Subset]:
        """A beam search. Of each size, it gives the sets that few others beat in both cost and gain."""
        start = tuple(sorted(j for j in required if j in self.spans))
        parents = [Subset(start, tariff.cost(start), self.gain(start))]
        found = parents.copy() if start else []
        for _ in range(len(start), min(most, len(self.spans))):
            children: dict[tuple[int, ...], Subset] = {}
            for parent in parents:
                costs = tariff.costs_with(parent.features)
                for j, gain in self.gains_with(parent.features).items():
                    features = tuple(sorted((*parent.features, j)))
                    children[features] = Subset(features, float(costs[j]), gain)
            parents = self._unbeaten(children.values())
            found += parents
        return found

    def _unbeaten(self, sets: Iterable[Subset]) -> list[Subset]:
        """A direction can only lower a gain, so it is allowed for only in sets that are still in the race."""
        kept: list[Subset] = []
        best = [-np.inf] * _BEAM
        for one in sorted(sets, key=_cheapest_then_best):
            if one.gain > best[0] and self.signs[self._columns(one.features)].any():
                one = one._replace(gain=self.gain(one.features))
            if one.gain > best[0]:
                kept.append(one)
                best = sorted([*best[1:], one.gain])
        kept.sort(key=_cheapest_then_best)
        if len(kept) <= _MOST_PARENTS:
            return kept
        leaders = np.maximum.accumulate([one.gain for one in kept])
        front = [one for one, gain in zip(kept, leaders, strict=True) if one.gain == gain]
        return [front[k] for k in np.unique(np.linspace(0, len(front) - 1, _MOST_PARENTS).astype(int))]


def _by_width(spans: Mapping[int, Ints]) -> Iterator[tuple[list[int], Ints]]:
    for width in sorted({len(span) for span in spans.values()}):
        alike = [j for j, span in spans.items() if len(span) == width]
        yield alike, np.array([spans[j] for j in alike])


def _copies(spans: Mapping[int, Ints], products: Floats) -> dict[int, set[int]]:
    """Each feature is a copy of itself."""
    unit, copies = np.sqrt(np.maximum(np.diag(products), 1e-300)), {}
    same = np.abs(products) / unit / unit[:, None] > _SAME
    for alike, own in _by_width(spans):
        for j, matches in zip(alike, np.asarray(same[own[:, None], own].all(axis=2)), strict=True):
            copies[j] = {j, *(alike[k] for k in np.flatnonzero(matches))}
    return copies


def _cheapest_then_best(one: Subset) -> tuple[float, float, tuple[int, ...]]:
    """Copies of a feature tie but for rounding, and then the earlier column wins."""
    return one.cost, -float(f"{one.gain:.9g}"), one.features


def best_within(sets: Iterable[Subset], size: int, budget: float = np.inf) -> Subset | None:
    able = (one for one in sets if len(one.features) <= size and one.cost <= budget)
    return min(able, key=lambda one: (_cheapest_then_best(one)[1], -len(one.features), one), default=None)
