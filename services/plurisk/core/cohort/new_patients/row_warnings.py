"""Warnings about rows that are sent for prediction: for each row, and for many rows together."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.errors import quoted
from plurisk.core.matrix import Feature
from plurisk.core.values import Bools, Floats, Ints, Notice, Result
from plurisk.core.wording import by_count, counted, share_of

_ROWS_WITH = {
    "out_of_range": "a value outside the range seen in training",
    "new_level": "a level never seen in training, which counts as missing",
    "missing_value": "a missing value that may matter",
}


# Some notices, and the position among them of each row's, or -1.
Shared = tuple[list[Notice], Ints]


@dataclass(frozen=True)
class RowRules:
    """When a cell is warned of, by feature.

    A number must lie from `low` to `high`. A new level is only a warning where it is `tolerated`. A gap that
    is `applicable` matters if it is `watched`, or one of very many. `stood_in` says what the models do about
    a gap, for some positions of the matrix.
    """

    low: Floats
    high: Floats
    tolerated: Bools
    watched: Bools
    leading: Collection[str]
    applicable: Callable[[Floats], Bools]
    stood_in: Callable[[Sequence[int]], str]
    mostly_missing: bool = True


def row_warnings(patients: Patients, features: Sequence[Feature], rules: RowRules) -> list[list[Notice]]:
    return notices_by_row(shared_warnings(patients, features, rules), len(patients.matrix))


def notices_by_row(shared: Iterable[Shared], rows: int) -> list[list[Notice]]:
    found: list[list[Notice]] = [[] for _ in range(rows)]
    for notices, which in shared:
        for row in np.flatnonzero(which >= 0).tolist():
            found[row].append(notices[which[row]])
    return found


def shared_warnings(patients: Patients, features: Sequence[Feature], rules: RowRules) -> Iterator[Shared]:
    """For each code that is raised."""
    for code, cells in _warned_cells(patients, rules).items():
        if shared := by_pattern(cells, partial(_row_notice, code, features, rules)):
            yield shared


def by_pattern(cells: Bools, notice: Callable[[list[int]], Notice]) -> Shared | None:
    """One notice for each set of columns that some row has marked."""
    if not cells.any():
        return None
    rows = np.flatnonzero(cells.any(axis=1))
    bits, seen = np.ascontiguousarray(np.packbits(cells[rows], axis=1)), dict[bytes, int]()
    keys = bits.view(f"V{bits.shape[1]}")[:, 0].tolist()
    which = np.full(len(cells), -1)
    which[rows] = [seen.setdefault(key, len(seen)) for key in keys]
    return [
        notice(np.flatnonzero(np.unpackbits(np.frombuffer(key, np.uint8))).tolist()) for key in seen
    ], which


class WarningCounts(Result):
    """Of some `rows`. `warned` rows and `cells` are by code, and the lists have a count for each feature."""

    rows: int
    empty: list[int]
    warned: dict[str, int]
    cells: dict[str, list[int]]

    @classmethod
    def of(cls, patients: Patients, features: Sequence[Feature], rules: RowRules) -> Self:
        found = _warned_cells(patients, rules)
        return cls(
            rows=len(patients.matrix),
            empty=(np.isnan(patients.matrix) & ~patients.new_level).sum(axis=0).tolist(),
            warned={code: int(cells.any(axis=1).sum()) for code, cells in found.items()},
            cells={code: cells.sum(axis=0).tolist() for code, cells in found.items()},
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        having = {code: own for code in _ROWS_WITH if (own := [one for one in parts if code in one.cells])}
        return cls(
            rows=sum(one.rows for one in parts),
            empty=np.sum([one.empty for one in parts], axis=0).tolist(),
            warned={code: sum(one.warned[code] for one in own) for code, own in having.items()},
            cells={c: np.sum([one.cells[c] for one in own], axis=0).tolist() for c, own in having.items()},
        )

    def notices(self, features: Sequence[Feature], rules: RowRules) -> list[Notice]:
        """Each warning once, with the number of rows. A wholly empty feature is named first."""
        notices, rows = [], self.rows
        empty = [j for j, count in enumerate(self.empty) if count == rows]
        if empty and rows > 1:
            names = [features[j].name for j in empty]
            message = (
                f"{quoted(names)} {by_count(len(names), 'is', 'are')} empty in all {rows:,} rows, so the "
                f"results are not those of the model as it was fitted. {rules.stood_in(empty)}"
            )
            notices.append(Notice(code="empty_feature", message=message, columns=names))
        for code, counts in self.cells.items():
            if columns := [j for j in np.argsort(np.negative(counts), kind="stable").tolist() if counts[j]]:
                names, count = [features[j].name for j in columns], self.warned[code]
                message = (
                    f"{share_of(count, rows, 'row')} {by_count(count, 'has', 'have')} {_ROWS_WITH[code]}, "
                    f"in {quoted(names)}. {'' if code == 'out_of_range' else rules.stood_in(columns)}"
                )
                notices.append(Notice(code=code, message=message.strip(), columns=names))
        return notices


def counted_warnings(patients: Patients, features: Sequence[Feature], rules: RowRules) -> list[Notice]:
    return WarningCounts.of(patients, features, rules).notices(features, rules)


def _warned_cells(patients: Patients, rules: RowRules) -> dict[str, Bools]:
    matrix = patients.matrix
    outside = (matrix < rules.low) | (matrix > rules.high)
    cells = {"out_of_range": outside, "new_level": patients.new_level & rules.tolerated}
    if not np.isnan(matrix).any():
        return cells
    absent = rules.applicable(matrix)
    mostly = rules.mostly_missing & (2 * absent.sum(axis=1, keepdims=True) > matrix.shape[1])
    return cells | {"missing_value": absent & ~patients.new_level & (rules.watched | mostly)}


def _row_notice(code: str, features: Sequence[Feature], rules: RowRules, columns: list[int]) -> Notice:
    names = [features[j].name for j in columns]
    count = len(names)
    if code == "out_of_range":
        message = (
            f"{quoted(names)} {by_count(count, 'lies', 'lie')} outside the range seen in training. Check "
            f"{by_count(count, 'the value and its unit', 'the values and their units')}: the model has "
            "learned nothing about such patients."
        )
    elif code == "new_level":
        message = (
            f"{quoted(names)} {by_count(count, 'has a level', 'have levels')} never seen in training, which "
            f"{by_count(count, 'counts', 'count')} as missing. {rules.stood_in(columns)}"
        )
    else:
        message = (
            f"{_why_gaps_matter(features, columns, rules)} {rules.stood_in(columns)} With the real "
            f"{by_count(count, 'value', 'values')}, the prediction could be quite different."
        )
    return Notice(code=code, message=message.strip(), columns=names)


def _why_gaps_matter(features: Sequence[Feature], columns: list[int], rules: RowRules) -> str:
    names = [features[j].name for j in columns]
    if len(features) > 1 and 2 * len(names) > len(features):
        return f"The row lacks {len(names):,} of the model's {counted(len(features), 'feature')}."

    def which(some: list[str]) -> str:
        return by_count(len(names), "it", "them") if some == names else quoted(some)

    reasons = [f"The row has no value for {quoted(names)}."]
    if leading := [name for name in names if name in rules.leading]:
        reasons.append(f"The model leans heavily on {which(leading)}.")
    if complete := [features[j].name for j in columns if features[j].missing == 0]:
        reasons.append(f"No patient in training lacked {which(complete)}.")
    return " ".join(reasons)
