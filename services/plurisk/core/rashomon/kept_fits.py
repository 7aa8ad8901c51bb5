"""What a search keeps of a path's fits, so that members and the consensus needn't fit them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from plurisk.core.families.base import Family, Fit
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.models.archive import stored
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.rashomon.trials import Trial

_NEAR_THE_BEST, _MOST_KEPT = 1.01, 3


@stored("kept_fits")
@dataclass(frozen=True)
class KeptFits:
    """One trial's pipeline for each fold."""

    trial: int
    pipelines: tuple[Pipeline, ...]

    @classmethod
    def of(
        cls, first: int, family: Family, by_fold: Sequence[Sequence[Fit]], losses: Sequence[float]
    ) -> list[Self]:
        """The path's best few trials. Of boosted trees, the longest good one, which holds the rest."""
        good = [place for place, loss in enumerate(losses) if loss <= _NEAR_THE_BEST * min(losses)]
        kept = good[-1:] if isinstance(family, XGBoost) else sorted(good, key=losses.__getitem__)[:_MOST_KEPT]
        return [cls(first + place, tuple(fits[place].export() for fits in by_fold)) for place in kept]

    def by_fold(self, trial: Trial) -> dict[int, Pipeline]:
        """For a trial of the same path. Empty if they can't be had from these."""
        family = trial.candidate
        if isinstance(family, XGBoost) and trial.trial < self.trial:
            return dict(enumerate(map(family.shortened, self.pipelines)))
        return dict(enumerate(self.pipelines)) if trial.trial == self.trial else {}
