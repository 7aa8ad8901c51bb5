"""Warnings about single rows that are sent for prediction."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.matrix import Patients
from plurisk.core.errors import quoted
from plurisk.core.values import Bools, Notice

_MESSAGES = {
    "out_of_range": (
        "{count} value(s) lie outside the range seen in training, in {names}. Check them and their units: "
        "the model has learned nothing about such patients."
    ),
    "new_level": "{count} level(s) were never seen in training and count as missing, in {names}.",
}


def unfamiliar_cells(patients: Patients, features: Sequence[Feature]) -> dict[str, Bools]:
    """For each warning's code, the cells of the matrix that raise it."""
    low = np.array([-np.inf if feature.low is None else feature.low for feature in features])
    high = np.array([np.inf if feature.high is None else feature.high for feature in features])
    outside = (patients.matrix < low) | (patients.matrix > high)
    return {"out_of_range": outside, "new_level": patients.new_level}


def row_warnings(patients: Patients, features: Sequence[Feature]) -> list[list[Notice]]:
    warnings: list[list[Notice]] = [[] for _ in range(len(patients.matrix))]
    for code, cells in unfamiliar_cells(patients, features).items():
        shared: dict[bytes, Notice] = {}
        for row in np.flatnonzero(cells.any(axis=1)):
            columns = np.flatnonzero(cells[row])
            if (key := columns.tobytes()) not in shared:
                names = [features[j].name for j in columns.tolist()]
                message = _MESSAGES[code].format(count=len(names), names=quoted(names))
                shared[key] = Notice(code=code, message=message, columns=names)
            warnings[row].append(shared[key])
    return warnings
