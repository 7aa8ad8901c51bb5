"""The ranges that a search draws settings from."""

import math
from typing import Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from plurisk.core.values import Spec


class Range(Spec):
    """Uniform from `low` to `high`, on a log scale if `log`. A whole-number setting draws whole numbers."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low must not be above high")
        if self.log and self.low <= 0:
            raise ValueError("a log scale needs low above 0")
        return self

    def draw(self, rng: np.random.Generator, whole: bool) -> JsonValue:
        share, high = rng.random(), self.high + whole
        value = self.low * (high / self.low) ** share if self.log else self.low * (1 - share) + high * share
        return math.floor(value) if whole else min(max(float(f"{value:.6g}"), self.low), self.high)


class Choice(Spec):
    """One of `values`, each as likely. A single value fixes the setting."""

    values: list[JsonValue] = Field(min_length=1)

    def draw(self, rng: np.random.Generator, whole: bool) -> JsonValue:
        return self.values[int(rng.random() * len(self.values))]


SearchSpace = dict[str, Range | Choice]


def powers_of_two(low: int, high: int) -> Range:
    return Range(low=2.0**low, high=2.0**high, log=True)
