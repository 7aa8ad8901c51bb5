"""An encoder, a predictor and a link: the function from a feature matrix to predictions."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.encoding.encoder import Change, Encoder
from plurisk.core.matrix import Feature
from plurisk.core.models.incidence import CurveSpan, SurvivalLink
from plurisk.core.models.links import Link
from plurisk.core.models.predictors.base import Predictor
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats

_BLOCK_CELLS = 2**19
_BLOCK_PRODUCTS = 2**15
_BLOCK_CHANGES = 2**22


@dataclass(frozen=True)
class Pipeline:
    """The simplest `PredictionFunction`, and what all the others are made of."""

    encoder: Encoder
    predictor: Predictor
    link: Link

    @property
    def pipelines(self) -> tuple[Self]:
        return (self,)

    def combine(self, outputs: Sequence[Floats] | Floats) -> Floats:
        return outputs[0]

    @property
    def varies_quickly(self) -> bool:
        """False behind a reduction, where each changed value costs a whole prediction."""
        return self.encoder.reduction is None

    def predict(self, matrix: Floats) -> Floats:
        return predict_together([self], matrix)[0]

    def predict_block(self, matrix: Floats) -> Floats:
        return self.link(self.predictor.scores(self.encoder.encode(matrix)))

    def vary(self, matrix: Floats, replacements: Mapping[int, Floats]) -> dict[int, Floats]:
        def block(rows: slice) -> list[Floats]:
            own = {j: v if v.shape[1] == 1 else v[:, rows] for j, v in read.items()}
            if not self.varies_quickly:
                return list(self._predict_each(matrix[rows], own))
            inputs = self.encoder.encode(matrix[rows])
            scores = self.predictor.varied_scores(inputs, self._changes(own, inputs))
            return [self.link(part) for part in scores]

        # A category's change holds a value for each of its levels, in each variant of each row.
        widths = self._widths
        read = {j: values for j, values in replacements.items() if j in widths}
        cells = sum(len(values) * widths[j] for j, values in read.items() if values.shape[1] > 1)
        size = min(self._block_rows, max(16, _BLOCK_CHANGES // max(cells, 1)))
        parts = zip(*map_blocks(block, len(matrix), size), strict=True) if read else ()
        found = {j: np.concatenate(part, axis=1) for j, part in zip(read, parts, strict=True)}
        if len(read) < len(replacements):
            same = self.predict(matrix)
            found = {
                j: found[j] if j in read else np.tile(same, (len(v), 1, 1)) for j, v in replacements.items()
            }
        return found

    def partial_dependence(self, matrix: Floats, grids: Mapping[int, Floats]) -> dict[int, Floats]:
        replacements = {j: grid[:, None] for j, grid in grids.items()}
        # An interaction's changes differ from row to row. All others are worked out once.
        shared = None if len(self.encoder.factors) else self._changes(replacements)

        def block(rows: slice) -> list[Floats]:
            if not self.varies_quickly:
                return [outputs.sum(axis=1) for outputs in self._predict_each(matrix[rows], replacements)]
            inputs = self.encoder.encode(matrix[rows])
            changes = shared or self._changes(replacements, inputs)
            return list(self.predictor.summed_outputs(inputs, changes, self.link))

        sums = map_blocks(block, len(matrix), self._block_rows)
        totals = next(sums)
        for part in sums:
            totals = [total + more for total, more in zip(totals, part, strict=True)]
        return {j: total / len(matrix) for j, total in zip(grids, totals, strict=True)}

    @property
    def curve_span(self) -> CurveSpan | None:
        return CurveSpan(self.link.horizon, self.link.end) if isinstance(self.link, SurvivalLink) else None

    def curves(self, matrix: Floats, times: Floats) -> Floats:
        assert isinstance(self.link, SurvivalLink)
        return np.array(
            [self.link.curve(row, times) for row in self.predictor.scores(self.encoder.encode(matrix))]
        )

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        return replace(self, encoder=self.encoder.over(own, wider))

    @cached_property
    def _widths(self) -> Counter[int]:
        """The encoded columns of each feature that is read."""
        return Counter(self.encoder.source.tolist())

    @property
    def _block_rows(self) -> int:
        """A change of an interaction is held for every row, so many of them call for small blocks."""
        rows, products = self.predictor.block_rows, len(self.encoder.factors)
        return min(rows, max(16, _BLOCK_PRODUCTS // products)) if products else rows

    def _changes(self, replacements: Mapping[int, Floats], inputs: Floats | None = None) -> list[Change]:
        return [self.encoder.change(j, values, inputs) for j, values in replacements.items()]

    def _predict_each(self, matrix: Floats, replacements: Mapping[int, Floats]) -> Iterator[Floats]:
        for j, values in replacements.items():
            changed = matrix.copy()
            outputs = []
            for variant in values:
                changed[:, j] = variant
                outputs.append(self.predict_block(changed))
            yield np.stack(outputs)


def predict_together(pipelines: Sequence[Pipeline], matrix: Floats) -> Floats:
    """The outputs, (pipelines, rows, C). A set's members mostly encode alike, and then share that work."""
    alike: dict[Hashable, list[int]] = {}
    for place, one in enumerate(pipelines):
        alike.setdefault(one.encoder.identity, []).append(place)

    def block(rows: slice) -> Floats:
        outputs: dict[int, Floats] = {}
        for places in alike.values():
            inputs = pipelines[places[0]].encoder.encode(matrix[rows])
            outputs |= {k: pipelines[k].link(pipelines[k].predictor.scores(inputs)) for k in places}
        return np.array([outputs[k] for k in range(len(pipelines))])

    size = max(16, min(2048, _BLOCK_CELLS // max(len(one.encoder.source) for one in pipelines)))
    return np.concatenate(list(map_blocks(block, len(matrix), size)), axis=1)
