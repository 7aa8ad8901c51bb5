"""Many pipelines merged into a few wide ones, so that one patient costs a few calls and not a few for each.

Their encoders are set side by side as one. Trees descend together. Regressions and networks of one depth
and activation become a single network, whose layers are block diagonal. Anything else is run on its own.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numba import njit

from plurisk.core.encoding.bases import Formula
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.models.links import Link
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.activations import Splines
from plurisk.core.models.predictors.network import Network
from plurisk.core.models.predictors.tree_levels import TreeLevels
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats, Ints

# From the joined encoder's columns to some pipelines' scores, (pipelines, rows, K).
_Scorer = Callable[[Floats], Floats]


class Merged:
    """Gives what `predict_together` does. That is the faster for many rows, where calls cost nothing."""

    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        kinds = _grouped([_kind(one) for one in pipelines])
        self._count, self._alone = len(pipelines), [(k, pipelines[k]) for k in kinds.pop(None, [])]
        encoders = {
            one.identity: one for own in kinds.values() for one in (pipelines[k].encoder for k in own)
        }
        self._encoder = _side_by_side(list(encoders.values())) if encoders else None
        start = dict(zip(encoders, _starts([len(one.source) for one in encoders.values()]), strict=True))
        self._groups: list[tuple[_Scorer, list[tuple[Link, list[int], list[int]]]]] = []
        for places in kinds.values():
            own = [pipelines[k] for k in places]
            starts = np.array([start[one.encoder.identity] for one in own])
            join = _joined_trees if isinstance(own[0].predictor, Trees) else _joined_layers
            shared = _grouped([id(one.link) if fields(one.link) else one.link for one in own])  # type: ignore[arg-type]
            links = [(own[some[0]].link, some, [places[k] for k in some]) for some in shared.values()]
            self._groups.append((join([one.predictor for one in own], starts), links))  # type: ignore[misc]

    def predict(self, matrix: Floats) -> Floats:
        """The outputs, (pipelines, rows, C)."""
        parts = [([k], one.predict_block(matrix)[None]) for k, one in self._alone]
        if self._encoder:
            inputs = self._encoder.encode(matrix)
            for scorer, links in self._groups:
                scores = scorer(inputs)
                parts += [(places, link(scores[some])) for link, some, places in links]
        outputs = np.empty((self._count, *parts[0][1].shape[1:]))
        for places, part in parts:
            outputs[places] = part
        return outputs


def _kind(pipeline: Pipeline) -> Hashable:
    """Pipelines of one kind can be merged. None for those that can't."""
    encoder, predictor = pipeline.encoder, pipeline.predictor
    if encoder.reduction or len(encoder.factors) or any(isinstance(one, Formula) for one in encoder.bases):
        return None
    if isinstance(predictor, Trees):
        return "trees", len(predictor.base)
    if isinstance(predictor, Linear):
        return "linear", len(predictor.bias)
    if isinstance(predictor, Network) and not isinstance(predictor.activation, Splines):
        return predictor.activation, len(predictor.weights), len(predictor.biases[-1])
    return None


def _side_by_side(encoders: Sequence[Encoder]) -> Encoder:
    def joined(name: str) -> Floats:
        return np.concatenate([getattr(one, name) for one in encoders])

    def or_none(rows: Ints | None, encoder: Encoder) -> Ints:
        return np.full(len(encoder.source), -1) if rows is None else rows

    levels = max(one.lookup.shape[1] for one in encoders)
    lookups = [
        np.pad(one.lookup, ((0, 0), (0, levels - one.lookup.shape[1])), constant_values=np.nan)
        for one in encoders
    ]
    return Encoder(
        source=np.concatenate([one.source for one in encoders]),
        lookup_row=_shifted([one.lookup_row for one in encoders], _starts(list(map(len, lookups)))),
        lookup=np.concatenate(lookups),
        fill=joined("fill"),
        center=joined("center"),
        scale=joined("scale"),
        bases=tuple(basis for one in encoders for basis in one.bases),
        basis_row=_shifted(
            [or_none(one.basis_row, one) for one in encoders], _starts([len(one.bases) for one in encoders])
        ),
        term=np.concatenate([or_none(one.term, one) for one in encoders]),
    )


def _joined_trees(models: Sequence[Trees], starts: Ints) -> _Scorer:
    return TreeLevels.of(models, starts).scores


def _joined_layers(models: Sequence[Linear | Network], starts: Ints) -> _Scorer:
    own = [
        zip(one.weights, one.biases, strict=True) if isinstance(one, Network) else [one.first]
        for one in models
    ]
    layers = []
    for blocks in zip(*own, strict=True):
        layers.append(_BlockDiagonal.of(blocks, starts))
        starts = _starts([len(bias) for _, bias in blocks])

    def scores(inputs: Floats) -> Floats:
        sums = layers[0](inputs)
        for layer in layers[1:]:
            sums = layer(models[0].activation(sums))  # type: ignore[union-attr]
        return sums.reshape(len(sums), len(models), -1).transpose(1, 0, 2)

    return scores


@dataclass(frozen=True)
class _BlockDiagonal:
    """A row of `shapes` holds a block's first input, its inputs and its outputs. `weights` are by output."""

    shapes: Ints
    weights: Floats
    bias: Floats

    @classmethod
    def of(cls, blocks: Sequence[tuple[Floats, Floats]], starts: Ints) -> Self:
        return cls(
            np.column_stack([starts, [weights.shape for weights, _ in blocks]]),
            np.concatenate([weights.T.ravel() for weights, _ in blocks], dtype=np.float64),
            np.concatenate([bias for _, bias in blocks], dtype=np.float64),
        )

    def __call__(self, inputs: Floats) -> Floats:
        return _block_products(inputs, self.shapes, self.weights, self.bias)


@njit(nogil=True, cache=True, fastmath={"reassoc"})
def _block_products(inputs: Floats, shapes: Ints, weights: Floats, bias: Floats) -> Floats:
    sums = np.empty((len(inputs), len(bias)))
    output = at = 0
    for block in range(len(shapes)):
        start, width, outputs = shapes[block, 0], shapes[block, 1], shapes[block, 2]
        for _ in range(outputs):
            for row in range(len(inputs)):
                total = 0.0
                for c in range(width):
                    total += inputs[row, np.uint64(start + c)] * weights[np.uint64(at + c)]
                sums[row, output] = total + bias[output]
            output, at = output + 1, at + width
    return sums


def _grouped(keys: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places


def _starts(sizes: Sequence[int]) -> Ints:
    return np.cumsum(sizes) - sizes


def _shifted(positions: Sequence[np.ndarray], starts: Ints) -> Ints:
    """End to end, with each array's positions counted from its start. -1, which means none, stays."""
    return np.concatenate(
        [np.where(own < 0, -1, own + start) for own, start in zip(positions, starts, strict=True)]
    )
