"""The keep rule that asks whether patients' outcomes can tell a trial from the best."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from plurisk.core.evaluate.multiplicity import alike_groups
from plurisk.core.metrics.calibration import OBSERVED_OVER_EXPECTED_TOLERANCE, SLOPE_TOLERANCE
from plurisk.core.metrics.paired import Measured
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.rashomon.out_of_fold import OutOfFold
from plurisk.core.rashomon.results import Trial
from plurisk.core.values import Spec

LEAST_SHARE_OF_GAIN = 0.5


class Indistinguishable(Spec):
    """Calibrated trials that beat the average risk, and trail the best by chance or by a trifle."""

    rule: Literal["indistinguishable"]
    count: int = Field(10, ge=1, le=100, description="At most this many. None nearly copies another.")
    tolerance: float = Field(0.01, ge=0, le=1, description="The share of the best loss that is a trifle.")

    def contenders(self, trials: Sequence[Trial], evidence: OutOfFold) -> list[Trial]:
        """Those that can't be told from the best, from the least loss up."""
        ordered = sorted(trials, key=lambda one: evidence.mean_loss(evidence.predictions[one.trial]))
        best = evidence.predictions[ordered[0].trial]
        least, trifle = evidence.losses(best), self.tolerance * evidence.mean_loss(best)
        gaps = (evidence.difference(evidence.losses(evidence.predictions[t.trial]), least) for t in ordered)
        return [
            one for one, gap in zip(ordered, gaps, strict=True) if gap.value <= max(Z_95 * gap.error, trifle)
        ]

    def qualified(self, trials: Sequence[Trial], evidence: OutOfFold) -> list[Trial]:
        """Where no trial does qualify, the best stands alone, and the set warns of it."""
        close = self.contenders(trials, evidence)
        gains = [evidence.average_loss - evidence.mean_loss(evidence.predictions[t.trial]) for t in close]
        return [
            one
            for one, gain in zip(close, gains, strict=True)
            if gain > 0
            and gain >= LEAST_SHARE_OF_GAIN * gains[0]
            and _is_calibrated(*evidence.calibration(evidence.predictions[one.trial]))
        ] or close[:1]

    def choose(self, trials: Sequence[Trial], evidence: OutOfFold) -> list[Trial]:
        """From the best, add the trial that most lowers the loss of the members' average, again and again.

        An average's loss is its members' mean loss less their disagreement (Krogh and Vedelsby 1995), so
        among equals that is the one that differs most. A trial that was read from the same path as a member
        waits until no other is left. One that nearly copies a member is no second opinion, and never joins.
        """
        first, *left = self.qualified(trials, evidence)
        chosen, total = [first], evidence.predictions[first.trial].astype(np.float64)

        def copies(one: Trial, other: Trial) -> bool:
            return not any(alike_groups(np.array([evidence.predictions[t.trial] for t in (one, other)])))

        while len(chosen) < self.count and (left := [one for one in left if not copies(one, chosen[-1])]):
            taken = [sum(one.first_of_path == other.first_of_path for other in chosen) for one in left]
            best = min(
                (one for one, count in zip(left, taken, strict=True) if count == min(taken)),
                key=lambda one: evidence.mean_loss(
                    (total + evidence.predictions[one.trial]) / (len(chosen) + 1)
                ),
            )
            chosen.append(best)
            left.remove(best)
            total += evidence.predictions[best.trial]
        return chosen


def no_bolder(trials: Sequence[Trial], members: Sequence[int], evidence: OutOfFold) -> list[Trial]:
    """The trials that may stand in for the `members` when one fold is left out of the choice.

    The other folds' fits were trained on that fold. If it runs against them, it makes them timid, and a bold
    setting wins for undoing that. But the fit without the fold is the boldest already, and would be judged
    far too extreme for a choice that no cohort lacking the fold would make.
    """
    spreads = {trial: float(own.var(axis=0).sum()) for trial, own in evidence.predictions.items()}
    most = max(spreads.get(member, np.inf) for member in members)
    return [one for one in trials if spreads[one.trial] <= most]


def _is_calibrated(slope: Measured, ratio: Measured) -> bool:
    """Each lies in its safe range, and in the close one or within chance of the ideal.

    Perfect separation leaves the slope undefined, which is no evidence against a trial.
    """
    figures = (slope, SLOPE_TOLERANCE), (ratio, OBSERVED_OVER_EXPECTED_TOLERANCE)
    return all(
        np.isnan(value)
        or (safe[0] <= value <= safe[1] and (close[0] <= value <= close[1] or abs(value - 1) <= Z_95 * error))
        for (value, error), (close, safe) in figures
    )
