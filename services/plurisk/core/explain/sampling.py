"""Keeping the work in bounds where each changed value needs a whole prediction."""

import numpy as np

from plurisk.core.explain.context import ExplanationContext
from plurisk.core.values import Ints, Notice

_PREDICTIONS = 1_000_000
_FEWEST_ROWS = 50


def affordable_rows(
    context: ExplanationContext, variants: int, allowance: int = 1
) -> tuple[Ints, list[Notice]]:
    """Rows of the matrix, each to be predicted in `variants` ways: all, unless a reduction forbids it."""
    count, size = len(context.rows), max(_FEWEST_ROWS, allowance * _PREDICTIONS // variants)
    if size >= count or all(model.pipeline.varies_quickly for model in context.models.values()):
        return np.arange(count), []
    message = (
        "A model's reduction needs a whole prediction for each changed value, so all models are explained "
        f"on the same random {size:,} of the {count:,} rows."
    )
    return context.sample(size), [Notice(code="rows_sampled", message=message)]
