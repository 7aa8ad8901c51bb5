"""What any model answers, whatever it is made of."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np

from plurisk.core.encoding.bases import Bands, LevelBands
from plurisk.core.matrix import Feature
from plurisk.core.models.incidence import CurveSpan
from plurisk.core.models.pipeline import Pipeline, predict_together
from plurisk.core.values import Floats


class PredictionFunction(Protocol):
    """From a feature matrix to outputs, with C columns: one for a risk or a number, or one for each class.

    Each is some `pipelines`, whose outputs it will `combine` for one patient at a time. So a kernel that is
    fast for a pipeline is fast for any model: run it on each, and combine what they give.
    """

    @property
    def pipelines(self) -> Sequence[Pipeline]: ...

    def combine(self, outputs: Sequence[Floats] | Floats) -> Floats:
        """From the outputs (..., C) of each of the `pipelines` to its own."""

    @property
    def varies_quickly(self) -> bool:
        """False where each changed value costs a whole prediction."""

    def predict(self, matrix: Floats) -> Floats:
        """The outputs, (rows, C)."""

    def predict_block(self, matrix: Floats) -> Floats:
        """The same, for a block of work that already has its thread."""

    def vary(self, matrix: Floats, replacements: Mapping[int, Floats]) -> dict[int, Floats]:
        """For each feature, the outputs (variants, rows, C) with that feature alone replaced.

        A replacement is (variants, rows), or (variants, 1) if all rows get the same, and may hold NaN.
        Work is shared among features, so ask for many features of a few thousand rows at a time.
        """

    def partial_dependence(self, matrix: Floats, grids: Mapping[int, Floats]) -> dict[int, Floats]:
        """For each feature, the mean output (points, C) over all rows with it set to each grid point."""

    @property
    def curve_span(self) -> CurveSpan | None:
        """None if it has no survival curves."""

    def curves(self, matrix: Floats, times: Floats) -> Floats:
        """The cumulative incidence and the event-free survival, (rows, 2, times)."""

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        """The same function of a matrix of `wider` features, which include its `own` ones by name."""


def is_points_score(function: PredictionFunction) -> bool:
    return isinstance(function, Pipeline) and any(
        isinstance(basis, Bands | LevelBands) for basis in function.encoder.bases
    )


def predict_each(functions: Sequence[PredictionFunction], matrix: Floats) -> Floats:
    """The outputs, (functions, rows, C). Pipelines that encode alike share that work."""
    outputs = predict_together([one for function in functions for one in function.pipelines], matrix)
    ends = np.cumsum([len(function.pipelines) for function in functions]).tolist()
    return np.array(
        [
            one.combine(outputs[end - len(one.pipelines) : end])
            for one, end in zip(functions, ends, strict=True)
        ]
    )
