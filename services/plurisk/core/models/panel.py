"""Functions that are asked together again and again, such as a consensus, its members and their refits."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import Pipeline, predict_together
from plurisk.core.values import Floats

if TYPE_CHECKING:
    from plurisk.core.models.merged import Merged

_FEW_ROWS = 63


class Panel:
    """A pipeline that several of the functions hold is run once."""

    def __init__(self, functions: Sequence[PredictionFunction]) -> None:
        distinct = {id(one): one for function in functions for one in function.pipelines}
        place = {key: k for k, key in enumerate(distinct)}
        self.pipelines = list(distinct.values())
        places = [[place[id(own)] for own in one.pipelines] for one in functions]
        self._first = np.array([own[0] for own in places])
        self._compounds = [
            (k, one, places[k]) for k, one in enumerate(functions) if not isinstance(one, Pipeline)
        ]

    def predict(self, matrix: Floats) -> Floats:
        """The outputs, (functions, rows, C)."""
        return self.combine(self.parts(matrix))

    def parts(self, matrix: Floats) -> Floats:
        """The outputs (pipelines, ..., C) for rows (..., features)."""
        rows = matrix.reshape(-1, matrix.shape[-1])
        few = len(rows) <= _FEW_ROWS and len(self.pipelines) > 1
        own = self._merged.predict(rows) if few else predict_together(self.pipelines, rows)
        return own.reshape(len(own), *matrix.shape[:-1], own.shape[-1])

    def combine(self, parts: Floats) -> Floats:
        outputs = parts[self._first]
        for k, function, places in self._compounds:
            outputs[k] = function.combine(parts[places])
        return outputs

    @cached_property
    def _merged(self) -> "Merged":
        from plurisk.core.models.merged import Merged

        return Merged(self.pipelines)
