"""Among thousands of features, those that go with the outcome alone (Fan and Lv 2008).

The choice is part of a fit, so each fold and each refit makes its own, and held-out figures allow for it.
"""

from dataclasses import replace

import numpy as np
from pydantic import Field

from plurisk.core.encoding.gaps import centred_outcome
from plurisk.core.families.base import Family
from plurisk.core.matrix import Cohort
from plurisk.core.parallel import blocks
from plurisk.core.values import Ints

# With more features than the first, a portfolio and a set's curves keep to the second.
WIDE, SHORTLIST = 1_000, 200

_BLOCK_CELLS = 2**20
# A line and a parabola can take any value at each of three levels.
_LEVELS_TRIED = 3


def most_telling(cohort: Cohort, count: int) -> Ints:
    """Positions, in order. A category of many levels and a feature with an expectation always stay."""
    outcome, strengths = centred_outcome(cohort.target), np.zeros(len(cohort.features))
    for part in blocks(len(strengths), max(1, _BLOCK_CELLS // len(cohort))):
        values = cohort.matrix[:, part]
        known = ~np.isnan(values)
        # Within the middle 90%, so that one wild value decides nothing.
        ordered, last = np.sort(values, axis=0), np.maximum(known.sum(axis=0) - 1, 0)
        low, high = np.take_along_axis(ordered, np.rint([0.05 * last, 0.95 * last]).astype(int), axis=0)
        terms = np.where(low < high, values.clip(low, high), values)
        for _ in ("line", "parabola"):
            terms = np.where(known, terms - np.nansum(terms, axis=0) / (last + 1), 0)
            squares = terms * terms
            gains = np.square(outcome.T @ terms).sum(axis=0) / np.maximum(squares.sum(axis=0), 1e-300)
            strengths[part], terms = np.maximum(strengths[part], gains), np.where(known, squares, np.nan)
    always = [j for j, one in enumerate(cohort.features) if len(one.levels or ()) > _LEVELS_TRIED]
    best = np.argsort(-strengths, kind="stable")[:count]
    return np.union1d(best, np.array([*always, *cohort.constrained], dtype=np.int64))


class Shortlisting(Family):
    shortlist: int | None = Field(
        None, ge=1, description="Fit to only so many features: those that go best with the outcome alone."
    )

    def shortlisted(self, cohort: Cohort) -> Cohort:
        """With the other features' values unknown, so that no encoder reads them."""
        if (count := self.shortlist) is None or count >= len(cohort.features):
            return cohort

        def build() -> Cohort:
            kept, matrix = most_telling(cohort, count), np.full_like(cohort.matrix, np.nan)
            matrix[:, kept] = cohort.matrix[:, kept]
            return replace(cohort, matrix=matrix, derived={})

        return cohort.once(("shortlisted", count), build, keep=1)
