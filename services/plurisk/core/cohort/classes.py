"""An outcome's classes: how many patients the rarest has, and which one a request means."""

from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcomes import Code
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import label, match
from plurisk.core.values import Floats, Ints

ClassChoice = Annotated[
    Code | None, Field(alias="class", description="For a multiclass outcome. By default, the rarest.")
]


def settle_class(
    asked: Code | None, classes: Sequence[str], sizes: Callable[[], Floats], pointer: str
) -> str | None:
    """The class as the outcome spells it. `classes` is empty unless the outcome is multiclass."""
    if asked is None:
        return classes[int(sizes().argmin())] if classes else None
    if not classes:
        raise InputError("Only a multiclass outcome has a class to choose. Leave `class` out.", pointer)
    found = match(label(asked), classes)
    if len(found) != 1:
        raise InputError(f"There is no class '{label(asked)}'. The classes are {quoted(classes)}.", pointer)
    return found[0]


def limiting_count(target: Target, patients: Ints) -> int:
    """The patients that precision hangs on: those with the rarest outcome, or all if it is a number."""
    if target.kind == "continuous":
        return len(np.unique(patients))
    known = target.weights > 0
    return min(len(np.unique(patients[known & (target.y == k)])) for k in range(max(target.outputs, 2)))
