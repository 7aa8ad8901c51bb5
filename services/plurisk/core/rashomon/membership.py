"""Which trials belong to the Rashomon set, and the share of trials above each score.

Inside this module a score is a merit: its sign is turned, if need be, so that higher is better.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from plurisk.core.errors import FitError
from plurisk.core.metrics.scoring import merit_sign
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.out_of_fold import OutOfFold
from plurisk.core.rashomon.results import Trial
from plurisk.core.values import Floats, Metric, Notice, Result, Spec
from plurisk.core.wording import counted

_FEW_LEARNED = 0.25


class _Rule(Spec):
    """`merits` are the trials' by fold, (trials, folds), with the best mean first."""

    @abstractmethod
    def bar(self, merits: Floats) -> float:
        """The least mean merit that earns a place."""

    def count_kept(self, merits: Floats) -> int:
        return int((merits.mean(axis=1) >= self.bar(merits) - 1e-12).sum())


class Top(_Rule):
    rule: Literal["top"]
    count: int = Field(10, ge=1)

    def bar(self, merits: Floats) -> float:
        return float(merits[self.count_kept(merits) - 1].mean())

    def count_kept(self, merits: Floats) -> int:
        return min(self.count, len(merits))


class Within(_Rule):
    rule: Literal["within"]
    epsilon: float = Field(0.01, ge=0, description="In the metric's own units.")

    def bar(self, merits: Floats) -> float:
        return float(merits[0].mean() - self.epsilon)


class OneStandardError(_Rule):
    """Within one standard error of the best trial's mean over folds."""

    rule: Literal["one_standard_error"]

    def bar(self, merits: Floats) -> float:
        best = merits[0]
        return float(best.mean() - best.std(ddof=1) / np.sqrt(len(best))) if len(best) > 1 else -np.inf


ByScore = Top | Within | OneStandardError
Keep = Annotated[ByScore | Indistinguishable, Field(discriminator="rule")]


class RatioPoint(Result):
    """`ratio` is the share of all trials whose score is better than `threshold`."""

    threshold: float
    ratio: float


def ranked(trials: Sequence[Trial], metric: Metric) -> list[Trial]:
    """The trials that may join a set, best first. Ties go to the earlier trial."""
    able = [trial for trial in trials if trial.score is not None and not trial.constant]
    return sorted(able, key=lambda trial: (-merit_sign(metric) * (trial.score or 0), trial.trial))


def select_members(
    trials: Sequence[Trial], metric: Metric, keep: Keep, evidence: OutOfFold | None = None
) -> list[Trial]:
    """Best first. Only the rule `indistinguishable` needs the `evidence`."""
    able = ranked(trials, metric)
    if not able:
        errors = [trial.error for trial in trials if trial.error]
        if len(errors) == len(trials):
            raise FitError(f"Every trial failed. The first said: {errors[0]}")
        raise FitError(
            f"Of {counted(len(trials), 'trial')}, none learned anything: each gives all patients the same "
            "answer, or failed. Run more trials, or lower the penalties in search_space."
        )
    if isinstance(keep, Indistinguishable):
        assert evidence is not None
        return ranked(keep.choose(able, evidence), metric)
    return able[: keep.count_kept(merit_sign(metric) * np.array([trial.fold_scores for trial in able]))]


def ratio_curve(trials: Sequence[Trial], metric: Metric, complete_to: float | None) -> list[RatioPoint]:
    """One point for each distinct score, from the worst to the best, but none worse than `complete_to`."""
    sign = merit_sign(metric)
    merits, counts = np.unique(
        [sign * trial.score for trial in trials if trial.score is not None], return_counts=True
    )
    better = counts.sum() - np.cumsum(counts)
    return [
        RatioPoint(threshold=sign * merit, ratio=count / len(trials))
        for merit, count in zip(merits.tolist(), better.tolist(), strict=True)
        if complete_to is None or merit >= sign * complete_to
    ]


def search_warnings(
    trials: Sequence[Trial], metric: Metric, keep: Keep, members: Sequence[Trial], complete_to: float | None
) -> list[Notice]:
    warnings = []
    if failed := [trial for trial in trials if trial.error]:
        message = f"{len(failed)} of {len(trials)} trials failed. The first said: {failed[0].error}"
        warnings.append(Notice(code="trials_failed", message=message))
    learned = sum(not trial.constant and not trial.error for trial in trials)
    if learned < _FEW_LEARNED * len(trials):
        message = (
            f"Only {learned} of {len(trials)} trials learned anything. On a small cohort, lower the "
            "penalties in search_space, or run more trials."
        )
        warnings.append(Notice(code="few_trials_learned", message=message))
    if isinstance(keep, Top) and len(members) < keep.count:
        message = (
            f"The set has {counted(len(members), 'member')}, not {keep.count}, since no more trials can join."
        )
        warnings.append(Notice(code="few_members", message=message))
    if complete_to is not None:
        message = "The corrected score sees only the trials that racing let finish, so it is optimistic."
        if merit_sign(metric) * ((members[-1].score or 0) - complete_to) < 0:
            message += f" Dropped trials may also belong in this set, as it reaches past {complete_to:.4g}."
        warnings.append(Notice(code="raced", message=message))
    return warnings
