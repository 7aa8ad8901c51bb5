"""What it costs to have a set of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plurisk.core.values import Bools, Floats, Spec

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
