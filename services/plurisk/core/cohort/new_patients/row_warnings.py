"""Warnings about rows that are sent for prediction: for each row, and for many rows together."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.errors import quoted
from plurisk.core.matrix import Feature
from plurisk.core.values import Bools, Ints, Notice, Result
from plurisk.core.wording import by_count, counted, share_of

_ROWS_WITH = {
    "out_of_range": "a value outside the range seen in training",
    "new_level": "a level never seen in training, which counts as missing",
    "missing_value": "a missing value that may matter",
}


@dataclass(frozen=True)
class GapRules:
    """When a missing value is warned of, beyond the features that training always had.

    `stood_in` says what the models do about it, for some positions of the matrix.
    """

    leading: Collection[str]
    stood_in: Callable[[Sequence[int]], str]
    mostly_missing: bool = True


def unfamiliar_cells(patients: Patients, features: Sequence[Feature]) -> dict[str, Bools]:
    """For each warning's code, the cells of the matrix that raise it."""
    low = np.array([-np.inf if feature.low is None else feature.low for feature in features])
    high = np.array([np.inf if feature.high is None else feature.high for feature in features])
    outside = (patients.matrix < low) | (patients.matrix > high)
    return {"out_of_range": outside, "new_level": patients.new_level}


def row_warnings(
    patients: Patients, features: Sequence[Feature], gaps: GapRules | None = None
) -> list[list[Notice]]:
    """Without `gaps`, nothing is said of missing values."""
    warnings: list[list[Notice]] = [[] for _ in range(len(patients.matrix))]
    for notices, which in shared_warnings(patients, features, gaps):
        for row in np.flatnonzero(which >= 0).tolist():
            warnings[row].append(notices[which[row]])
    return warnings


def shared_warnings(
    patients: Patients, features: Sequence[Feature], gaps: GapRules | None
) -> Iterator[tuple[list[Notice], Ints]]:
    """For each code that is raised, its different warnings, and the position of each row's, or -1."""
    for code, cells in _warned_cells(patients, features, gaps).items():
        if len(rows := np.flatnonzero(cells.any(axis=1))):
            bits, seen = np.ascontiguousarray(np.packbits(cells[rows], axis=1)), dict[bytes, int]()
            keys = bits.view(f"V{bits.shape[1]}")[:, 0].tolist()
            which = np.full(len(cells), -1)
            which[rows] = [seen.setdefault(key, len(seen)) for key in keys]
            sets = (np.flatnonzero(np.unpackbits(np.frombuffer(key, np.uint8))).tolist() for key in seen)
            yield [_row_notice(code, features, columns, gaps) for columns in sets], which


class WarningCounts(Result):
    """Of some `rows`. `warned` rows and `cells` are by code, and the lists have a count for each feature."""

    rows: int
    empty: list[int]
    warned: dict[str, int]
    cells: dict[str, list[int]]

    @classmethod
    def of(cls, patients: Patients, features: Sequence[Feature], gaps: GapRules) -> Self:
        found = _warned_cells(patients, features, gaps)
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

    def notices(self, features: Sequence[Feature], gaps: GapRules) -> list[Notice]:
        """Each warning once, with the number of rows. A wholly empty feature is named first."""
        notices, rows = [], self.rows
        empty = [j for j, count in enumerate(self.empty) if count == rows]
        if empty and rows > 1:
            names = [features[j].name for j in empty]
            message = (
                f"{quoted(names)} {by_count(len(names), 'is', 'are')} empty in all {rows:,} rows, so the "
                f"results are not those of the model as it was fitted. {gaps.stood_in(empty)}"
            )
            notices.append(Notice(code="empty_feature", message=message, columns=names))
        for code, counts in self.cells.items():
            if columns := [j for j in np.argsort(np.negative(counts), kind="stable").tolist() if counts[j]]:
                names, count = [features[j].name for j in columns], self.warned[code]
                message = (
                    f"{share_of(count, rows, 'row')} {by_count(count, 'has', 'have')} {_ROWS_WITH[code]}, "
                    f"in {quoted(names)}. {'' if code == 'out_of_range' else gaps.stood_in(columns)}"
                )
                notices.append(Notice(code=code, message=message.strip(), columns=names))
        return notices


def counted_warnings(patients: Patients, features: Sequence[Feature], gaps: GapRules) -> list[Notice]:
    return WarningCounts.of(patients, features, gaps).notices(features, gaps)


def _warned_cells(patients: Patients, features: Sequence[Feature], gaps: GapRules | None) -> dict[str, Bools]:
    """A gap matters if training had none in that feature, if the feature leads, or if most are missing."""
    cells = unfamiliar_cells(patients, features)
    if gaps is None or not (absent := np.isnan(patients.matrix)).any():
        return cells
    watched = np.array([feature.missing == 0 or feature.name in gaps.leading for feature in features])
    mostly = gaps.mostly_missing & (2 * absent.sum(axis=1, keepdims=True) > len(features))
    return cells | {"missing_value": absent & ~patients.new_level & (watched | mostly)}


def _row_notice(code: str, features: Sequence[Feature], columns: list[int], gaps: GapRules | None) -> Notice:
    names = [features[j].name for j in columns]
    count = len(names)
    if code == "out_of_range":
        message = (
            f"{quoted(names)} {by_count(count, 'lies', 'lie')} outside the range seen in training. Check "
            f"{by_count(count, 'the value and its unit', 'the values and their units')}: the model has "
            "learned nothing about such patients."
        )
    elif code == "new_level" or gaps is None:
        message = (
            f"{quoted(names)} {by_count(count, 'has a level', 'have levels')} never seen in training, which "
            f"{by_count(count, 'counts', 'count')} as missing. {gaps.stood_in(columns) if gaps else ''}"
        )
    else:
        message = (
            f"{_why_gaps_matter(features, columns, gaps)} {gaps.stood_in(columns)} With the real "
            f"{by_count(count, 'value', 'values')}, the prediction could be quite different."
        )
    return Notice(code=code, message=message.strip(), columns=names)


def _why_gaps_matter(features: Sequence[Feature], columns: list[int], gaps: GapRules) -> str:
    names = [features[j].name for j in columns]
    if len(features) > 1 and 2 * len(names) > len(features):
        return f"The row lacks {len(names):,} of the model's {counted(len(features), 'feature')}."

    def which(some: list[str]) -> str:
        return by_count(len(names), "it", "them") if some == names else quoted(some)

    reasons = [f"The row has no value for {quoted(names)}."]
    if leading := [name for name in names if name in gaps.leading]:
        reasons.append(f"The model leans heavily on {which(leading)}.")
    if complete := [features[j].name for j in columns if features[j].missing == 0]:
        reasons.append(f"No patient in training lacked {which(complete)}.")
    return " ".join(reasons)
