"""An additive model with a few pairwise interactions, found from the data (Lou et al. 2013)."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.constraints import weight_signs
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.pairs import Pair, find_pairs
from plurisk.core.matrix import Cohort
from plurisk.core.values import Ints

# A pair that helps to predict needn't be sure enough to report.
_FALSE_ALARMS = 0.25


class PairedAdditive(GeneralisedAdditive):
    """Each fit looks for its own pairs, so no held-out row has a say in them."""

    family: Literal["ga2m"] = "ga2m"  # type: ignore[assignment]
    adaptive: bool = Field(True, description="As for `gam`.")
    pairs: int = Field(6, ge=1, le=20, description="The most interactions.")

    def encoder(self, cohort: Cohort, seed: int, *, for_trees: bool = False) -> Encoder:
        key = ("paired encoder", self.flexibility, self.bending, self.adaptive, self.likelihood, self.pairs)
        return cohort.once(key, lambda: self._with_pairs(cohort, *self.found(cohort, _FALSE_ALARMS)))

    def found(self, cohort: Cohort, false_alarms: float) -> tuple[Encoder, list[Pair]]:
        """The additive model's encoder, and the pairs of its columns that pass a test at this level."""
        encoder, response = super().encoder(cohort, 0), self._response(cohort)
        inputs, known = encoder.encode(cohort.matrix), response.counted
        penalty, signs = 0.5 if self.adaptive else len(cohort.features), weight_signs(cohort, encoder)
        additive = next(
            self._path(inputs[known], response.take(known), np.array([penalty]), signs, exact=False)
        )
        return encoder, find_pairs(
            cohort, encoder, response, additive.scores(inputs), self.pairs, false_alarms
        )

    def _with_pairs(self, cohort: Cohort, encoder: Encoder, pairs: list[Pair]) -> Encoder:
        """A pair multiplies the two ranks, and the two values. Its own size sets its penalty."""
        if not pairs:
            return encoder
        ranks = np.array([pair.columns for pair in pairs])
        is_rank = (np.asarray(encoder.term)[ranks] == 1) & (encoder.lookup_row[ranks] < 0)
        factors: Ints = np.vstack([ranks, ranks - is_rank])
        paired = encoder.with_products(factors, cohort.matrix, cohort.target.sampling_weights)
        spreads = np.tile([abs(pair.size) if self.adaptive else 1 for pair in pairs], 2) / np.sqrt(2)
        return replace(paired, scale=paired.scale / np.append(np.ones(encoder.main_width), spreads))
