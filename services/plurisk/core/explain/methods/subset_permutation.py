"""Huber's proposal for very many factors: shuffle random subsets, screen, then test the survivors.

Few factors matter, and shuffling one can't be expected to help. So the subsets' losses, regressed on their
membership by a non-negative lasso, find those few from fewer subsets than there are factors.
"""

import warnings
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.results import Importance, ModelExplanation, ModelImportances
from plurisk.core.explain.shuffling import Shuffling, ShufflingMethod
from plurisk.core.limits import Limits
from plurisk.core.values import Bools, Estimate, Floats, Notice, Remedy

_SCREENING_ROWS = 6000
SURVIVORS, _MOST_SURVIVORS = 20, 1000


class SubsetPermutation(ShufflingMethod):
    """Permutation importance for the few factors that survive a screen of random subsets."""

    type: Literal["subset_permutation"] = "subset_permutation"
    repeats: int = Field(5, ge=1, le=200, description="How often each survivor is shuffled.")
    subsets: int | None = Field(
        None, ge=10, le=5000, description="By default 40% of the number of features, from 60 to 1,000."
    )
    subset_share: float = Field(
        0.1, ge=0.001, le=0.5, description="The share of the features in each subset."
    )
    survivors: int | None = Field(
        None,
        ge=1,
        le=_MOST_SURVIVORS,
        description=f"The most features that are then shuffled alone. By default {SURVIVORS} at a time, for "
        "as long as all of them are relevant.",
    )

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        settled = super().settle(context, limits)
        return settled.model_copy(update={"subsets": self._subset_count(len(context.features))})

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        count, batch = len(context.features), self.survivors or SURVIVORS
        subsets = self._subset_count(count) if count > batch else 0
        shuffling = Shuffling.of(self, context, model_id, subsets + self.repeats * min(count, batch))
        screened = _screen(shuffling, self._membership(context, subsets)) if subsets else np.ones(count)
        ranked = [j for j in np.argsort(-screened, kind="stable").tolist() if screened[j] > 0]
        chosen, most = ranked[:batch], min(self.survivors or _MOST_SURVIVORS, len(ranked))
        measured, loss = shuffling.measure(chosen, {})
        while len(chosen) < most and all(feature.relevant for feature in measured):
            chosen = ranked[: len(chosen) + batch]
            measured = [*measured, *shuffling.measure(chosen[len(measured) :], {})[0]]
        tested = dict(zip(chosen, measured, strict=True))
        features = [
            tested.get(j) or Importance(name=name, importance=Estimate.of(screened[j]), relevant=False)
            for j, name in enumerate(context.names)
        ]
        notices = list(shuffling.warnings)
        if len(ranked) > len(chosen) and all(feature.relevant for feature in measured):
            message = f"Every survivor is relevant in {model_id}, so others may be too. Raise `survivors`."
            more = min(2 * len(chosen), count, _MOST_SURVIVORS)
            remedies = [Remedy.question(f"Let {more:,} survive", method={"survivors": more})]
            notices.append(Notice(code="too_few_survivors", message=message, remedies=remedies))
        entry = ModelImportances(
            model_id=model_id,
            features=features,
            rows_used=len(shuffling.rows),
            loss=loss,
            evaluations=1 + subsets + self.repeats * len(chosen),
        )
        return part_of(context, entry, notices, self.loss)

    def _subset_count(self, features: int) -> int:
        return self.subsets or int(np.clip(0.4 * features, 60, 1000))

    def _membership(self, context: ExplanationContext, subsets: int) -> Bools:
        """(subsets, features). Each run of subsets is a random partition, so all features are seen alike."""
        count, random = len(context.features), context.random("subsets")
        parts = min(round(1 / self.subset_share), count, subsets)
        runs = [
            random.permutation(count) % parts == np.arange(parts)[:, None] for _ in range(0, subsets, parts)
        ]
        return np.concatenate(runs)[:subsets]


def _screen(shuffling: Shuffling, membership: Bools) -> Floats:
    """Each feature's estimated increase in the loss. One shuffle serves all subsets, so it adds no noise."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LassoCV

    increases, weight, rows = np.zeros(len(membership)), 0.0, 0
    for block in shuffling.blocks():
        for s, members in enumerate(membership):
            losses = block.losses(block.together(np.flatnonzero(members), 0))
            increases[s] += block.paired(losses - block.unshuffled_losses, 0).sum()
        weight, rows = weight + block.weights.sum(), rows + len(block.y)
        if rows >= _SCREENING_ROWS:
            break
    if (unit := increases.max()) <= 0:
        return np.zeros(membership.shape[1])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        lasso = LassoCV(positive=True, fit_intercept=False, alphas=30).fit(1.0 * membership, increases / unit)
    return lasso.coef_ * unit / weight
