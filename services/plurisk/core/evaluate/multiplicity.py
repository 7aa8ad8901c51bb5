"""How far equally good models disagree about patients.

Ambiguity and discrepancy are those of Marx, Calmon and Ustun (2020), and Rashomon capacity is Hsu and
Calmon's (2022). A search finds only some of the good models, so each figure is a lower bound.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from plurisk.core.metrics.weighted import quantile, taken
from plurisk.core.values import Bools, Floats, OutcomeKind, Result

_MOST_CAPACITY_ROWS = 20_000
_TINY = 1e-300
_NEARLY_THE_SAME = 0.1
_MOST_ROWS = 5000


class PatientSpread(Result):
    """A quantity's distribution over patients."""

    mean: float
    median: float
    p90: float
    p99: float

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Self:
        median, p90, p99 = quantile(values, [0.5, 0.9, 0.99], weights).tolist()
        return cls(mean=float(np.average(values, weights=weights)), median=median, p90=p90, p99=p99)


class Multiplicity(Result):
    """Members decide by the threshold, or for a multiclass outcome by the likeliest class."""

    threshold: float | None
    ambiguity: float | None = Field(description="The share whom some member classes unlike the base.")
    discrepancy: float | None = Field(description="The largest share that one member classes unlike it.")
    flagged_by_base: float | None = Field(description="The share at or above the threshold.")
    flagged_by_any: float | None
    flagged_by_all: float | None
    risk_range: PatientSpread = Field(description="A patient's highest prediction less their lowest.")
    capacity: PatientSpread | None = Field(description="From 1, if members agree, to the number of classes.")
    weighted: bool = Field(False, description="The shares are the population's, by sampling weights.")


def multiplicity(
    kind: OutcomeKind, predictions: Floats, threshold: float | None, weights: Floats | None = None
) -> Multiplicity:
    """`predictions` are (members, rows, C), with the base first, and `weights` are of sampling."""

    def share(rows: Bools | np.bool_) -> Floats:
        return np.average(rows, axis=-1, weights=weights)

    threshold = None if kind == "multiclass" else threshold
    flagged = None if threshold is None else predictions[:, :, 0] >= np.float64(threshold)
    decisions = predictions.argmax(axis=2) if kind == "multiclass" else flagged
    differs = None if decisions is None else decisions != decisions[0]
    # Only the multiclass capacity has no closed form, and evenly spaced rows give its distribution.
    step = -(-predictions.shape[1] // _MOST_CAPACITY_ROWS) if kind == "multiclass" else 1
    return Multiplicity(
        threshold=threshold,
        weighted=weights is not None,
        ambiguity=None if differs is None else share(differs.any(axis=0)),
        discrepancy=None if differs is None else share(differs).max(),
        flagged_by_base=None if flagged is None else share(flagged[0]),
        flagged_by_any=None if flagged is None else share(flagged.any(axis=0)),
        flagged_by_all=None if flagged is None else share(flagged.all(axis=0)),
        risk_range=PatientSpread.of(np.ptp(predictions, axis=0).max(axis=1), weights),
        capacity=None
        if kind == "continuous"
        else PatientSpread.of(
            capacity(kind, predictions[:, ::step]), taken(weights, slice(None, None, step))
        ),
    )


@dataclass(frozen=True)
class MemberPredictions:
    """A set's members' `outputs` out of fold, (members, rows, C), with the rows' sampling weights."""

    outputs: Floats
    weights: Floats | None

    @property
    def base_mean(self) -> float:
        return float(np.average(self.outputs[0, :, 0], weights=self.weights))

    def multiplicity(self, kind: OutcomeKind, threshold: float | None) -> Multiplicity:
        return multiplicity(kind, self.outputs, threshold, self.weights)


def capacity(kind: OutcomeKind, predictions: Floats) -> Floats:
    """Each patient's Rashomon capacity. NaN for a continuous outcome, which has no probabilities."""
    if kind == "continuous":
        return np.full(predictions.shape[1], np.nan)
    if kind == "multiclass":
        from plurisk.core.metrics.kernels import channel_capacities

        return np.exp(channel_capacities(np.ascontiguousarray(predictions.swapaxes(0, 1), np.float64)))
    # With two outcomes only the lowest and the highest risk matter, and the best output distribution is
    # the one equally far from both in Kullback-Leibler divergence.
    low, high = (extreme(predictions[:, :, 0], axis=0).astype(np.float64) for extreme in (np.min, np.max))
    apart = high - low > 1e-9
    logit = (_entropy(low) - _entropy(high)) / np.where(apart, high - low, 1)
    divergence = np.logaddexp(0, logit) - low * logit - _entropy(low)
    return np.where(apart, np.exp(np.maximum(divergence, 0)), 1.0)


def _entropy(risk: Floats) -> Floats:
    both = np.array([risk, 1 - risk])
    return -(both * np.log(np.maximum(both, _TINY))).sum(axis=0)


def alike_groups(predictions: Floats) -> list[int]:
    """For each of (models, rows, C), the position of the first model that it nearly copies, or its own.

    A copy's predictions differ from it, in root mean square, by at most a tenth of their standard deviation.
    """
    predictions = predictions[:, :: -(-predictions.shape[1] // _MOST_ROWS)]
    spreads = predictions.var(axis=1).sum(axis=1)
    groups: list[int] = []
    for m, own in enumerate(predictions):
        firsts = sorted(set(groups))
        gaps = ((predictions[firsts] - own) ** 2).mean(axis=1).sum(axis=1)
        close = np.flatnonzero(gaps <= _NEARLY_THE_SAME**2 * np.maximum(spreads[firsts], spreads[m]))
        groups.append(firsts[close[0]] if len(close) else m)
    return groups
