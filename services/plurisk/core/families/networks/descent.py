"""Training many networks at once. No fit of a batch bears on another, and on a processor each gives what it
would alone, to the last bit.

Every step sees all the rows. Cox's risk sets need that, and it leaves nothing to chance but the start.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import prod, sqrt
from typing import TypeVar

import numpy as np
import scipy

from plurisk.core.families.networks.layers import Layers
from plurisk.core.families.networks.losses import Loss
from plurisk.core.families.networks.places import Array, Place, stacked
from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats

T = TypeVar("T")

_MOST_EPOCHS = 1_000
_PATIENCE = 30
_LEAST_GAIN = 2e-4
_MOMENTUM, _SQUARES_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-8
# Decayed weights would end as subnormal numbers, on which a processor is many times slower.
_JITTER = 1e-15
_LEAST_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Problem:
    """One fit: to minimise `loss` plus `decay` times the penalty, in each of its `runs`.

    It takes `epochs` steps, or as many as the loss `held_out` falls for.
    """

    layers: Layers
    start: list[Floats]
    inputs: Floats
    loss: Loss
    decay: float
    rate: float
    epochs: int = _MOST_EPOCHS
    runs: int = 1
    held_out: Loss | None = None

    @property
    def cells(self) -> int:
        """About how many numbers it needs at once. A loss's count as much as a few units."""
        units = 3 * sum(self.layers.hidden) + 8 * len(self.start[-1])
        return self.inputs.size + self.runs * (
            len(self.inputs) * units + 6 * sum(one.size for one in self.start)
        )


class Batch:
    """Problems of one shape. `values`, (fits, runs, parameters), holds what is learned."""

    def __init__(self, problems: Sequence[Problem], place: Place) -> None:
        first = problems[0]
        rows, columns = map(place.padded, first.inputs.shape)
        self.place, self.layers = place, first.layers
        self.inputs = place.put(stacked([one.inputs.T for one in problems], [columns, rows], place.precision))
        self.loss = first.loss.together([one.loss for one in problems], rows, place)
        held_out = [one.held_out for one in problems if one.held_out]
        self.held_out = first.loss.together(held_out, rows, place) if held_out else None
        starts = zip(*(one.start for one in problems), strict=True)
        parts = [stacked(each, [] if k else [columns]) for k, each in enumerate(starts)]
        self._shapes = [part.shape[1:] for part in parts]
        self._parts = [slice(*ends) for ends in pairwise(accumulate(map(prod, self._shapes), initial=0))]
        values = np.concatenate([part.reshape(len(problems), 1, -1) for part in parts], axis=-1)
        self.values = place.numbers(values.repeat(first.runs, axis=1))
        self.decay = place.numbers([[[one.decay]] for one in problems])
        self.rate = place.numbers([[[one.rate]] for one in problems])
        self._means, self._squares = place.xp.zeros_like(self.values), place.xp.zeros_like(self.values)
        widest = first.runs * max(first.layers.hidden, default=1)
        self._blocks = blocks(rows, max(_LEAST_BLOCK_ROWS, place.block_cells // widest))

    def unpacked(self, values: Array) -> list[Array]:
        return [
            values[..., part].reshape(*values.shape[:-1], *shape)
            for part, shape in zip(self._parts, self._shapes, strict=True)
        ]

    def slopes(self) -> tuple[Array, Array, Array]:
        """The scores, the loss's slopes in the values, and the penalty's."""
        place, xp, parameters = self.place, self.place.xp, self.unpacked(self.values)
        passes = [self.layers.forward(place, parameters, self.inputs[..., rows]) for rows in self._blocks]
        scores = xp.concatenate([own for own, _ in passes], -1) if len(passes) > 1 else passes[0][0]
        of_scores, slopes, penalty = self.loss.slopes(place, scores), None, xp.zeros_like(self.values)
        for rows in reversed(self._blocks):
            own = xp.concatenate([self._flat(one) for one in passes.pop()[1](of_scores[..., rows])], -1)
            slopes = own if slopes is None else xp.add(slopes, own, out=slopes)
        for k, own in self.layers.penalty_slopes(place, parameters).items():
            xp.multiply(self._flat(own), self.decay, out=penalty[..., self._parts[k]])
        return scores, slopes, penalty

    def step(self, epoch: int) -> Array:
        """Adam's (Kingma and Ba 2015), counted from 1. It returns the scores from before the step."""
        xp, (scores, slopes, spare) = self.place.xp, self.slopes()
        slopes += spare
        slopes += _JITTER if epoch % 2 else -_JITTER
        # These are the running means, but for the factors 1 - momentum, which come in with the corrections.
        self._means *= _MOMENTUM
        self._means += slopes
        slopes *= slopes
        self._squares *= _SQUARES_MOMENTUM
        self._squares += slopes
        root = sqrt((1 - _SQUARES_MOMENTUM) / (1 - _SQUARES_MOMENTUM**epoch))
        xp.sqrt(self._squares, out=spare)
        spare += _EPSILON / root
        xp.divide(self._means, spare, out=spare)
        spare *= self.rate * ((1 - _MOMENTUM) / (1 - _MOMENTUM**epoch) / root)
        self.values -= spare
        return scores

    def narrowed(self, going: Bools) -> Bools:
        """Drop the fits that have ended, once enough have to pay for the copying. Return those that stay."""
        if going.mean() > 0.75:
            return np.ones_like(going)
        fits = self.place.put(np.flatnonzero(going))
        for name in ("inputs", "values", "decay", "rate", "_means", "_squares"):
            setattr(self, name, getattr(self, name)[fits])
        self.loss, self.held_out = self.loss.take(fits), self.held_out and self.held_out.take(fits)
        return going

    def _flat(self, parameter: Array) -> Array:
        return parameter.reshape(*parameter.shape[:2], -1)


def best_epochs(problems: Sequence[Problem], place: Place) -> list[int]:
    """For each, when its runs' mean held-out loss was least, having followed it until it stopped falling."""
    return _in_batches(problems, place, _best_epochs)


def descend(problems: Sequence[Problem], place: Place) -> list[list[Floats]]:
    """Each one's parameters after its epochs."""
    return _in_batches(problems, place, _descend)


def converge(problem: Problem, place: Place) -> list[Floats]:
    """L-BFGS to the minimum, for a network that is a linear model."""
    batch = Batch([problem], place := replace(place, precision="float64"))

    def evaluate(values: Floats) -> tuple[float, Floats]:
        batch.values = place.numbers(values[None, None])
        scores, slopes, penalty = batch.slopes()
        value = batch.loss.value(place, scores).sum() + (penalty * batch.values).sum() / 2
        return float(place.fetch(value)), place.fetch(slopes + penalty).ravel()

    options = {"maxiter": 500, "maxcor": 20, "gtol": 1e-8, "ftol": 1e-11}
    start = place.fetch(batch.values).ravel()
    found = scipy.optimize.minimize(evaluate, start, jac=True, method="L-BFGS-B", options=options)
    return _unpadded(batch.unpacked(found.x if np.isfinite(found.fun) else np.nan * start), problem)


def _in_batches(
    problems: Sequence[Problem], place: Place, train: Callable[[Sequence[Problem], Place], list[T]]
) -> list[T]:
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for k, one in sorted(enumerate(problems), key=lambda pair: pair[1].epochs):
        shape = one.runs, *map(place.padded, one.inputs.shape), *(part.shape for part in one.start[1:])
        alike[one.layers, len(one.start[0]), shape, one.loss.kind].append(k)
    found: dict[int, T] = {}
    for positions in alike.values():
        for part in blocks(len(positions), max(1, place.batch_cells // problems[positions[0]].cells)):
            own = positions[part]
            found.update(zip(own, train([problems[k] for k in own], place), strict=True))
    return [found[k] for k in range(len(problems))]


def _descend(problems: Sequence[Problem], place: Place) -> list[list[Floats]]:
    batch, epochs = Batch(problems, place), np.array([one.epochs for one in problems])
    kept, ends, last = np.arange(len(problems)), set(epochs.tolist()), int(epochs.max())
    found = np.empty((len(problems), batch.values.shape[-1]))
    for epoch in range(1, last + 1):
        batch.step(epoch)
        if epoch in ends:
            ending = np.flatnonzero(epochs[kept] == epoch)
            found[kept[ending]] = place.fetch(batch.values[place.put(ending)][:, 0])
            if epoch < last:
                kept = kept[batch.narrowed(epochs[kept] > epoch)]
    return [_unpadded(batch.unpacked(own), one) for own, one in zip(found, problems, strict=True)]


def _best_epochs(problems: Sequence[Problem], place: Place) -> list[int]:
    batch, kept, best = Batch(problems, place), np.arange(len(problems)), np.zeros(len(problems), dtype=int)
    # The losses after each epoch, and the least of them so far. Epoch 0 doesn't count.
    losses, least = np.full((2, _MOST_EPOCHS + 1, len(problems)), np.inf)
    batch.step(1)
    for part in blocks(_MOST_EPOCHS, place.stride):
        assert batch.held_out is not None
        epochs = range(part.start + 1, part.stop + 1)
        latest = place.xp.stack([batch.held_out.value(place, batch.step(epoch + 1)) for epoch in epochs])
        for epoch, own in zip(epochs, place.fetch(latest).mean(axis=-1), strict=True):
            losses[epoch, kept] = np.where(np.isfinite(own), own, np.inf)
            least[epoch] = np.minimum(least[epoch - 1], losses[epoch])
            stalled = least[epoch] > least[max(epoch - _PATIENCE, 0)] - _LEAST_GAIN
            if (ending := (stalled | (epoch == _MOST_EPOCHS)) & (best == 0)).any():
                best[ending] = losses[1 : epoch + 1, ending].argmin(axis=0) + 1
        if best.all():
            break
        kept = kept[batch.narrowed(best[kept] == 0)]
    return [int(one) for one in best]


def _unpadded(parameters: list[Floats], problem: Problem) -> list[Floats]:
    return [parameters[0][:, : problem.inputs.shape[1]], *parameters[1:]]
