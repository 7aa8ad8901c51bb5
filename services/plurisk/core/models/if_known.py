"""How far measuring a missing feature could move a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plurisk.core.encoding.gaps import Filling, Gaps, Unknowns
from plurisk.core.models.influence import Influence
from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats, Ints

MOST_RANGES = 8
# In standard deviations of what the value could be. It lies between the outer two about nine times in ten.
_POINTS = np.linspace(-1.56, 1.56, 5)
_DRAWS = 8
# A gap matters if it could move a risk so far, or else from a width on the level: one for a feature that
# training seldom lacked, and for one that it often did, one for a risk and one for a number.
_LEAST_RISK, _RARE_WIDTH, _COMMON_WIDTH, _COMMON_NUMBER_WIDTH = 0.03, 0.1, 0.7, 0.2
# The width that features' sizes suggest is only a guess, so it may fall this far short.
_GUESS = 0.7
# Where other gaps are drawn, a range is stretched by this much for the error of that, and by this much of
# what is left unknown of the gaps that are akin to it, since one test often gives several features.
_DRAWING_ERROR, _AKIN = 0.02, 1.5
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class IfKnown:
    """`mean_of` gives the outputs (rows, C) that are served for completed rows (rows, draws, features)."""

    mean_of: Callable[[Floats], Floats]
    influence: Influence
    gaps: Gaps

    def candidates(self, matrix: Floats) -> Bools:
        """In each row, the few largest of the gaps that the model has its own reading of."""
        order, cells = self._kept_by_size, np.zeros(matrix.shape, dtype=bool)
        gaps = np.isnan(matrix[:, order])
        cells[:, order] = gaps & (gaps.cumsum(axis=1) <= MOST_RANGES)
        return cells

    def ranges(self, matrix: Floats, unknowns: Unknowns, values: Floats, output: Ints) -> Floats:
        """The lowest and highest prediction over each missing feature's likely values, with other gaps drawn.

        `values` are those served for the `unknowns`, in each one's column `output`. A row of the result has
        up to `MOST_RANGES` of a feature and its two ends, the widest first, and then NaN.
        """
        level, found = self.influence.level, np.full((len(values), MOST_RANGES, 3), np.nan)
        pairs = self._guessed(unknowns, values)
        if len(pairs.row):
            # The other gaps first stand at their middles, to find the extremes, and then are drawn at those.
            scores = unknowns.mean[pairs.row, None] + _POINTS[:, None] * pairs.slopes[:, None]
            line = self._predicted(matrix, pairs, scores[:, :, None], output)
            chosen = self._matter(pairs.feature, np.ptp(level(line), axis=1), np.ptp(line, axis=1))
            pairs, line = pairs.take(chosen), line[chosen]
            points = np.column_stack([line.argmin(axis=1), line.argmax(axis=1)])
            ends = np.take_along_axis(line, points, axis=1)
            if (several := pairs.moving.sum(axis=1) > 1).any():
                ends[several] = self._with_others_drawn(matrix, pairs.take(several), points[several], output)
            ends = np.sort(np.column_stack([ends, values[pairs.row]]))[:, [0, -1]]
            order = np.lexsort((ends[:, 0] - ends[:, 1], pairs.row))
            rank = np.arange(len(order)) - np.searchsorted(pairs.row, pairs.row)
            found[pairs.row, rank] = np.column_stack([pairs.feature, ends])[order]
        return found.reshape(len(values), -1)

    def _guessed(self, unknowns: Unknowns, values: Floats) -> "_Pairs":
        """The gaps that may matter, going by the features' sizes, in the order of their rows."""
        features, deviations = unknowns.features, unknowns.deviations
        sizes = np.where(features >= 0, self.influence.sizes[features], 0)
        own = np.square(sizes * deviations)
        through_drawn = (np.square(unknowns.covariance) @ np.square(sizes * unknowns.drawn)[..., None])[
            ..., 0
        ]
        others = (through_drawn / np.square(deviations) - own * unknowns.drawn).clip(0)
        guesses = np.ptp(_POINTS) * (np.sqrt(own) + np.sqrt(others))
        best = np.argsort(-guesses, axis=1, kind="stable")[:, :MOST_RANGES]
        row, place = np.repeat(np.arange(len(best)), best.shape[1]), best.ravel()
        most = guesses[row, place] / _GUESS
        chosen = self._matter(features[row, place], most, most * (values * (1 - values))[row])
        chosen &= features[row, place] >= 0
        return _Pairs(unknowns, row[chosen], place[chosen], guesses[row, place][chosen])

    def _matter(self, features: Ints, widths: Floats, moves: Floats) -> Bools:
        return (widths >= self._least_widths[features]) | ((moves >= _LEAST_RISK) & (not self.influence.unit))

    def _with_others_drawn(self, matrix: Floats, pairs: "_Pairs", points: Ints, output: Ints) -> Floats:
        unknowns, row, place, level = pairs.unknowns, pairs.row, pairs.place, self.influence.level
        draws, deviations = unknowns.draws(_DRAWS)[row], unknowns.deviations[row]
        own = draws[np.arange(len(row)), :, place] - unknowns.mean[row, place, None]
        moves = _POINTS[points, None] - (own / unknowns.deviations[row, place, None])[:, None]
        scores = draws[:, None] + moves[..., None] * pairs.slopes[:, None, None]
        levels = level(self._predicted(matrix, pairs, scores, output))
        shared = np.square(pairs.slopes / deviations).clip(max=1) * unknowns.drawn[row]
        left = shared * (1 - shared) * np.square(deviations * self.influence.sizes[unknowns.features[row]])
        akin = _AKIN * np.sqrt(left.sum(axis=1)) / np.maximum(pairs.guess, 1e-9) * np.ptp(levels, axis=1)
        return self.influence.output(levels + (_DRAWING_ERROR + akin)[:, None] * [-1, 1])

    def _predicted(self, matrix: Floats, pairs: "_Pairs", scores: Floats, output: Ints) -> Floats:
        """From scores (pairs, points, draws, W) to (pairs, points)."""
        (count, points, draws, width), means = scores.shape, []
        features = np.where(pairs.moving, pairs.unknowns.features[pairs.row], -1)
        own = pairs.unknowns.positions(pairs.row, scores.reshape(count, -1, width))
        filling = Filling(pairs.unknowns.rows[pairs.row], features, own)
        for part in blocks(count, 1 + _BLOCK_CELLS // (points * draws * matrix.shape[1])):
            completed = self.gaps.completed(matrix, filling.take(part))
            means.append(self.mean_of(completed.reshape(-1, draws, matrix.shape[1])))
        return np.concatenate(means).reshape(count, points, -1)[np.arange(count), :, output[pairs.row]]

    @cached_property
    def _least_widths(self) -> Floats:
        """A leading feature that training seldom lacked always matters."""
        influence = self.influence
        rare = np.full(len(influence.sizes), _RARE_WIDTH)
        rare[influence.leading] = 0
        return np.where(influence.common, _COMMON_NUMBER_WIDTH if influence.unit else _COMMON_WIDTH, rare)

    @cached_property
    def _kept_by_size(self) -> Ints:
        """Those that may matter for some patient. A risk moves at most a quarter as far as its log odds."""
        order = np.argsort(-self.influence.sizes, kind="stable")
        most = np.ptp(_POINTS) * self.influence.sizes[order] / _GUESS
        return order[self._matter(order, most, most / 4) & self.gaps.kept[order]]


@dataclass(frozen=True)
class _Pairs:
    """Gaps to measure: each is at a `place` in a `row` of the `unknowns`, with a `guess` at its width."""

    unknowns: Unknowns
    row: Ints
    place: Ints
    guess: Floats

    def take(self, which: Bools) -> "_Pairs":
        return _Pairs(self.unknowns, self.row[which], self.place[which], self.guess[which])

    @property
    def feature(self) -> Ints:
        return self.unknowns.features[self.row, self.place]

    @property
    def moving(self) -> Bools:
        """(pairs, W): the gap itself, and the drawn ones, which its value tells of."""
        return self.unknowns.drawn[self.row] | (
            np.arange(self.unknowns.drawn.shape[1]) == self.place[:, None]
        )

    @property
    def slopes(self) -> Floats:
        """(pairs, W): how far each gap moves for one deviation of this one."""
        own = self.row, self.place
        return self.unknowns.covariance[own] / self.unknowns.deviations[own][:, None]
