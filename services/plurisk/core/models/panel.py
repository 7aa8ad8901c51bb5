"""Functions that are asked together again and again, such as a consensus, its members and their refits."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import predict_together
from plurisk.core.values import Floats

if TYPE_CHECKING:
    from plurisk.core.models.merged import Merged

_FEW_ROWS = 16


class Panel:
    """A pipeline that several of the functions hold is run once."""

    def __init__(self, functions: Sequence[PredictionFunction]) -> None:
        distinct = {id(one): one for function in functions for one in function.pipelines}
        place = {key: k for k, key in enumerate(distinct)}
        self.pipelines = list(distinct.values())
        self._functions = [(one, [place[id(own)] for own in one.pipelines]) for one in functions]

    def predict(self, matrix: Floats) -> Floats:
        """The outputs, (functions, rows, C)."""
        if len(matrix) <= _FEW_ROWS and len(self.pipelines) > 1:
            outputs = list(self._merged.predict(matrix))
        else:
            outputs = list(predict_together(self.pipelines, matrix))
        return np.array([one.combine([outputs[k] for k in places]) for one, places in self._functions])

    @cached_property
    def _merged(self) -> "Merged":
        from plurisk.core.models.merged import Merged

        return Merged(self.pipelines)
