"""Bootstrap samples of patients, held as counts, and the intervals that come from them.

A sample never copies rows. It says how often each row stands in it, so that predictions are sorted once and
a statistic is computed for many samples side by side. A statistic's *draws* are its value in the cohort
itself, followed by its value in each sample.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from plurisk.core.metrics.target import Target
from plurisk.core.values import Estimate, Floats, Ints

Z_95 = 1.959963984540054

_BLOCK_CELLS = 2**22
_BLOCK_SAMPLES = 64


@dataclass(frozen=True)
class Samples:
    """Arrays of (rows, samples).

    `counts` include any sampling weights, and `weights` are those times each sample's own censoring weights.
    """

    counts: Floats
    weights: Floats

    @classmethod
    def whole(cls, target: Target) -> Self:
        return cls(np.array(target.counts[:, None]), np.array(target.weights[:, None]))

    @classmethod
    def of(cls, target: Target, counts: Floats) -> Self:
        """`counts` is (samples, rows), and says how often each row was drawn."""
        if target.is_weighted:
            counts = counts * target.counts
        if target.has_fixed_share:
            own = np.array([target.y, 1 - target.y])
            counts *= np.nan_to_num(ratio(own @ target.counts, counts @ own.T)) @ own
        by_row = np.ascontiguousarray(counts.T)
        if target.follow_up is None:
            return cls(by_row, by_row)
        return cls(by_row, np.ascontiguousarray(target.follow_up.weights_of_samples(counts).T))

    @classmethod
    def followed(cls, target: Target, counts: Floats) -> Self:
        """Where follow-up runs out before the horizon, the weights fall short of the counts, and nothing is
        known of the risk by then. Such a sample gets none, so every statistic at the horizon is undefined.
        """
        samples = cls.of(target, counts)
        if target.follow_up is not None:
            short = samples.counts.sum(axis=0) - samples.weights.sum(axis=0)
            samples.weights[:, short > target.counts.min() / 2] = 0
        return samples

    def mean(self, values: Floats) -> Floats:
        """The weighted mean of (..., rows) in each sample."""
        return ratio(values @ self.weights, self.weights.sum(axis=0))


Statistic = Callable[[Samples], Floats]
"""Maps samples to (..., samples), with NaN where a sample doesn't define it."""


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def sample_count(rows: int) -> int:
    """Large cohorts get fewer samples: their intervals are narrow, and allow for how many were drawn."""
    return int(np.clip(20_000_000 // rows, 50, 400))


def draw_counts(patients: Ints, seed: int, samples: int, block: int) -> Iterator[Floats]:
    """Blocks of counts, (samples, rows): the cohort itself, and then samples of its patients."""
    distinct, patient = np.unique(patients, return_inverse=True)
    size, total = len(distinct), samples + 1
    rng = np.random.default_rng(seed)
    for start in range(0, total, block):
        counts = np.ones((min(block, total - start), len(patients)))
        for sample in counts[1:] if start == 0 else counts:
            sample[:] = np.bincount(rng.integers(size, size=size), minlength=size)[patient]
        yield counts


def bootstrap(
    statistics: Mapping[str, Statistic], target: Target, patients: Ints, seed: int
) -> dict[str, Floats]:
    """Each statistic's draws. The same patients and seed give the same samples, which pairs models."""
    parts: dict[str, list[Floats]] = {name: [] for name in statistics}
    block = int(np.clip(_BLOCK_CELLS // len(target), 1, _BLOCK_SAMPLES))
    for counts in draw_counts(patients, seed, sample_count(len(target)), block):
        samples = Samples.followed(target, counts)
        for name, statistic in statistics.items():
            parts[name].append(statistic(samples))
    return {name: np.concatenate(part, axis=-1) for name, part in parts.items()}


def _half_width(draws: Floats) -> float:
    """Student's t times the bootstrap standard error, or NaN if most samples leave the value undefined."""
    defined = draws[1:][np.isfinite(draws[1:])]
    if 2 * len(defined) < len(draws):
        return np.nan
    return float(scipy.special.stdtrit(len(defined) - 1, 0.975) * defined.std(ddof=1))


def symmetric_estimate(draws: Floats) -> Estimate:
    reach = _half_width(draws)
    return Estimate.of(draws[0], draws[0] - reach, draws[0] + reach)


def positive_estimate(draws: Floats) -> Estimate:
    """For a loss or a ratio: the interval is symmetric on the log scale."""
    if not draws[0] > 0:
        return Estimate.of(draws[0])
    factor = np.exp(min(_half_width(draws) / draws[0], 700))
    return Estimate.of(draws[0], draws[0] / factor, draws[0] * factor)


def share_estimate(draws: Floats, patients: float) -> Estimate:
    """Wilson's interval, at the sample size that the bootstrap variance implies.

    At 0 or 1 every sample agrees, which is no proof. The size is then `patients`, the denominator's.
    """
    value, reach = float(np.clip(draws[0], 0, 1)), _half_width(draws)
    variance = value * (1 - value)
    if np.isnan(value) or np.isnan(reach):
        return Estimate.of(value)
    pull = reach**2 / variance if variance > 1e-12 else Z_95**2 / max(patients, 1)
    centre, half = value + pull / 2, np.sqrt(pull * variance + pull**2 / 4)
    low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return Estimate.of(value, np.clip(low, 0, value), np.clip(high, value, 1))
