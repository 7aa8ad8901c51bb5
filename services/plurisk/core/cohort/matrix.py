"""Reading new patients into a model's feature matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.table import Conventions, Table, label, match
from plurisk.core.errors import InputError, quoted
from plurisk.core.values import Bools, Floats, Row


@dataclass(frozen=True)
class Patients:
    """A feature matrix. `new_level` marks cells whose level the model never saw, which count as missing."""

    matrix: Floats
    new_level: Bools


def read_dataset(table: Table, features: Sequence[Feature]) -> Patients:
    matrix = np.empty((table.row_count, len(features)))
    new_level = np.zeros(matrix.shape, dtype=bool)
    for j, feature in enumerate(features):
        column = table.find(feature.name, "/dataset_id")
        if feature.levels is None:
            if column.type != "numeric":
                raise InputError(f"Column '{column.name}' held numbers in training.", "/dataset_id")
            matrix[:, j] = table.numbers(column.name)
        else:
            codes, levels = table.codes(column.name)
            matrix[:, j] = np.array([*(_code(level, feature.levels) for level in levels), np.nan])[codes]
            new_level[:, j] = np.isnan(matrix[:, j]) & (codes >= 0)
    return Patients(matrix, new_level)


def read_rows(
    rows: Sequence[Row], features: Sequence[Feature], conventions: Conventions, pointer: str = "/rows"
) -> Patients:
    matrix = np.full((len(rows), len(features)), np.nan)
    new_level = np.zeros(matrix.shape, dtype=bool)
    for i, row in enumerate(rows):
        if absent := [feature.name for feature in features if feature.name not in row]:
            raise InputError(
                f"The row lacks {quoted(absent)}. Send null for a missing value.", f"{pointer}/{i}"
            )
        for j, feature in enumerate(features):
            if (cell := row[feature.name]) is not None:
                matrix[i, j] = float(cell) if feature.levels is None else _code(label(cell), feature.levels)
                new_level[i, j] = np.isnan(matrix[i, j])
    return Patients(matrix, new_level)


def _code(level: str, levels: Sequence[str]) -> float:
    found = match(level, levels)
    return levels.index(found[0]) if len(found) == 1 else np.nan
