"""Why a row can't be answered, and why a whole column of many rows can't."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.cohort.new_patients.row_warnings import Shared, by_pattern
from plurisk.core.encoding.copula import positions
from plurisk.core.errors import quoted
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import Model
from plurisk.core.models.scope import features_read
from plurisk.core.records.for_models import tallies_in
from plurisk.core.tables.conditions import columns_in
from plurisk.core.tables.table import label
from plurisk.core.values import Bools, Floats, Notice
from plurisk.core.wording import joined, plain, with_unit

# A model leans on a feature of this share of the largest one's size, or on features that tell as much.
_LEANED_ON = 0.1
_MOST_SAID = 5
# A column is judged by so many cells, and its scale by more, of which so many must differ.
_FEWEST_CELLS, _FEWEST_TO_SCALE, _FEWEST_DISTINCT = 10, 30, 10
# Another unit multiplies every quantile alike: by this much at least, give or take so much in the logarithm.
_LEAST_FACTOR, _SAME_SHAPE = 2, 0.2
_SHARES, _SHARES_AT, _RARE_AT = [10, 25, 50, 75, 90], [-1.28, -0.67, 0, 0.67, 1.28], [-2.58, 2.58]

# By code, in words that follow "withheld for".
REASONS = {
    "unreadable": "a cell that is no number",
    "far_out_of_range": "a value far beyond anything seen",
    "new_level": "a level that the model doesn't know",
    "outside_population": "not being among those whom the model was made for",
    "short_follow_up": "being of a group that wasn't followed to the horizon",
    "nothing_known": "lacking all that the model leans on",
    "column_off": "a column that is off as a whole",
    "not_finite": "a value that gives no finite answer",
}
NOT_FINITE = Notice(
    code="not_finite", message="The row holds a value so extreme that the model gives no finite answer."
)


@dataclass(frozen=True)
class Screened:
    """The rows, less any values that the model's formula can't take, and the `reasons` to withhold some."""

    patients: Patients
    reasons: list[Shared]

    @property
    def withheld(self) -> Bools:
        found = np.zeros(len(self.patients.matrix), dtype=bool)
        for _, which in self.reasons:
            found |= which >= 0
        return found

    def reasons_of(self, row: int) -> list[Notice]:
        return [notices[which[row]] for notices, which in self.reasons if which[row] >= 0]


class Gate:
    """Stands before a model. The features that any of the `others` reads count too."""

    def __init__(self, model: Model, others: Sequence[PredictionFunction] = ()) -> None:
        assert model.scope
        assert model.gaps
        assert model.influence
        self._model, self._scope, self._gaps = model, model.scope, model.gaps
        self._sizes = model.influence.sizes
        self.read = model.scope.read | features_read(others, len(model.features))
        self._low, self._high = np.where(self.read, model.scope.plausible.T, [[-np.inf], [np.inf]])
        self._pairs = np.flatnonzero(self.read & model.scope.two_valued)
        tallies = tallies_in(model.conventions)
        self._unitless = np.array([one.levels is not None or one.name in tallies for one in model.features])

    def screen(self, patients: Patients) -> Screened:
        far, unknown = self._faulty(patients)
        reasons = [
            (self._unreadable(j, problems), which)
            for j, (problems, which) in patients.unreadable.items()
            if self.read[j]
        ]
        reasons += self._said(far, "far_out_of_range", self._far)
        reasons += self._said(unknown, "new_level", self._unknown)
        if patients.outside is not None and (shared := by_pattern(patients.outside, self._outside)):
            # It is why a value may be far out, so it comes first.
            reasons.insert(0, shared)
        matrix = patients.matrix
        if far.any() or unknown.any():
            low, high = self._scope.domain.T
            matrix = np.where((matrix < low) | (matrix > high), np.nan, matrix)
        screened = Screened(replace(patients, matrix=matrix), reasons)
        unfollowed = self._scope.unfollowed
        if len(unfollowed.features):
            members = unfollowed.members(matrix) | np.isnan(patients.matrix[:, unfollowed.features])
            if shared := by_pattern(members, self._unfollowed):
                reasons.append(shared)
        if (gaps := np.isnan(matrix)).any() and (empty := self._uninformed(matrix, gaps)).any():
            reasons += self._nothing_known(empty & ~screened.withheld)
        return screened

    def _faulty(self, patients: Patients) -> tuple[Bools, Bools]:
        """The cells that are far out, and those that hold no level."""
        matrix, pairs = patients.matrix, self._pairs
        far, unknown = (matrix < self._low) | (matrix > self._high), patients.new_level & self.read
        if len(pairs):
            own = matrix[:, pairs]
            unknown[:, pairs] = (own != self._low[pairs]) & (own != self._high[pairs]) & (own == own)
            far[:, pairs] = False
        return far, unknown

    def _said(self, cells: Bools, code: str, say: Callable[[int], str]) -> list[Shared]:
        def notice(columns: list[int]) -> Notice:
            names, more = [self._name(j) for j in columns], columns[_MOST_SAID:]
            said = [*map(say, columns[:_MOST_SAID])]
            said += [f"The like holds for {quoted(names[_MOST_SAID:])}."] if more else []
            return Notice(code=code, message=" ".join(said), columns=names)

        return [shared] if (shared := by_pattern(cells, notice)) else []

    def _name(self, j: int) -> str:
        return self._model.features[j].name

    def _amount(self, j: int, value: float) -> str:
        return with_unit(plain(value, 6), self._model.question.units.get(self._name(j), ""))

    def _unreadable(self, j: int, problems: Sequence[str]) -> list[Notice]:
        start, end = f"'{self._name(j)}' takes a number, but holds", "If it isn't known, leave it empty."
        return [
            Notice(
                code="unreadable", message=f"{start} something that {problem}. {end}", columns=[self._name(j)]
            )
            for problem in problems
        ]

    def _far(self, j: int) -> str:
        low, high = self._low[j] * (abs(self._low[j]) > 1e-300), self._high[j]
        return (
            f"'{self._name(j)}' is far beyond anything that the model has seen: it takes {plain(low, 6)} to "
            f"{self._amount(j, high)}. Check the unit, and leave it empty if this is a code for missing."
        )

    def _unknown(self, j: int) -> str:
        levels = self._model.features[j].levels or [label(self._low[j].item()), label(self._high[j].item())]
        return f"'{self._name(j)}' holds none of its levels, which are {quoted(levels)}."

    def _outside(self, positions: list[int]) -> Notice:
        failed = [self._model.conventions.population[k] for k in positions]
        message = (
            f"The model was made for patients whose {joined([one.words for one in failed])}, and this is "
            "none."
        )
        return Notice(code="outside_population", message=message, columns=columns_in(failed))

    def _unfollowed(self, groups: list[int]) -> Notice:
        own = self._scope.unfollowed.take(np.array(groups))
        message = (
            f"Nobody with {own.named(self._model.features)} was followed as far as the horizon, or had the "
            "event by then, so the model "
            "knows no risk for a patient who is, or may be, one of them. Fit it with a shorter horizon, or "
            "fit a Cox model that takes this column as a feature."
        )
        return Notice(
            code="short_follow_up", message=message, columns=[*map(self._name, np.unique(own.features))]
        )

    def _uninformed(self, matrix: Floats, gaps: Bools) -> Bools:
        """The rows in which nothing that the model leans on is known, nor follows from what is."""
        known = ~gaps & self.read
        empty = (known.sum(axis=1) == 0) & self.read.any()
        doubtful = np.flatnonzero(~(known & (self._sizes >= _LEANED_ON * self._sizes.max())).any(axis=1))
        if not len(doubtful):
            return empty
        # Where the gaps are only such as the model has its own reading of, those are its evidence.
        doubtful = doubtful[(self._gaps.drawn(matrix[doubtful]) & self.read).any(axis=1)]
        told = np.where(gaps[doubtful], 0, self._sizes).sum(axis=1)
        for one in self._gaps.unknowns(matrix[doubtful]):
            settled = (1 - np.square(one.deviations)).clip(0)
            told[one.rows] += (one.drawn * settled * self._sizes[one.features]).sum(axis=1)
        empty[doubtful] = (told < _LEANED_ON * self._sizes.sum()) | gaps[doubtful].all(axis=1)
        return empty

    def _nothing_known(self, rows: Bools) -> list[Shared]:
        names = list(self._model.leading) or [self._name(j) for j in np.flatnonzero(self.read)[:_MOST_SAID]]
        message = (
            "Nothing that the model leans on is known, so an answer would say nothing of this patient. It "
            f"needs {quoted(names)} most."
        )
        return [([Notice(code="nothing_known", message=message, columns=names)], np.where(rows, 0, -1))]

    def unusable_columns(self, patients: Patients) -> Iterator[Notice]:
        """Those in which most cells would have their rows withheld."""
        far, unknown = self._faulty(patients)
        filled = (~np.isnan(patients.matrix) | patients.new_level).sum(axis=0)
        counts = far.sum(axis=0) + unknown.sum(axis=0)
        for j, (_, which) in patients.unreadable.items():
            filled[j] += (count := (which >= 0).sum())
            counts[j] += count
        for j in np.flatnonzero(self.read & (filled >= _FEWEST_CELLS) & (2 * counts > filled)).tolist():
            if 2 * far[:, j].sum() > counts[j] or 2 * unknown[:, j].sum() > counts[j]:
                why = self._unknown(j) if unknown[:, j].any() else self._far(j)
            else:
                why = self._unreadable(j, patients.unreadable[j][0])[0].message
            message = f"In {counts[j]:,} of {filled[j]:,} cells, {why}"
            yield Notice(code="column_off", message=message, columns=[self._name(j)])

    def rescaled_columns(self, matrix: Floats) -> Iterator[tuple[int, Notice]]:
        """Those that seem to be in another unit, though single values may pass for ordinary ones."""
        if len(matrix) < _FEWEST_TO_SCALE:
            return
        quantiles = self._gaps.copula.quantiles
        usual, rare = (quantiles[:, positions(np.array(scores))] for scores in (_SHARES_AT, _RARE_AT))
        for j in np.flatnonzero(self.read & ~self._unitless & (usual[:, 0] > 0)).tolist():
            values = np.sort(matrix[~np.isnan(matrix[:, j]), j])
            if len(values) < _FEWEST_TO_SCALE or np.count_nonzero(np.diff(values)) < _FEWEST_DISTINCT - 1:
                continue
            if (own := values[np.multiply(_SHARES, len(values)) // 100])[0] <= 0:
                continue
            median, factors = own[2], np.log(own / usual[j])
            alike = np.abs(factors - factors[2]).max() < _SAME_SHAPE
            low, high = usual[j, [0, -1]] if alike else rare[j]
            if abs(factors[2]) >= np.log(_LEAST_FACTOR) and not low <= median <= high:
                message = (
                    f"'{self._name(j)}' seems to be in another unit: its median is {plain(median, 3)} in "
                    f"these rows, and was {self._amount(j, usual[j, 2])} in the model's cohort. Convert it."
                )
                yield j, Notice(code="column_off", message=message, columns=[self._name(j)])
