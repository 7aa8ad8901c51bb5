"""An imported model's predictions, held against those that its own library gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import scipy

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.cohort.preparation import FixedFeatures
from plurisk.core.errors import quoted
from plurisk.core.models.function import PredictionFunction
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Ints
from plurisk.core.wording import counted, plain

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**21, 200, 20_000
# XGBoost sums its trees in float32.
_PRECISION = 1e-5
# Rounding beyond a whole percent, or a twentieth of the spread, would hide a wrong reading.
_COARSEST_RISK, _COARSEST_SHARE = 0.005, 0.025


@dataclass(frozen=True)
class Comparison:
    """Of some `rows` of the table, with the `gaps` and `new_levels` of each feature."""

    rows: Ints
    theirs: Floats
    ours: Floats
    tolerance: float
    names: list[str]
    gaps: Bools
    new_levels: Bools

    @classmethod
    def of(
        cls, theirs: Floats, model: FixedFeatures, function: PredictionFunction, table: Table, of_risk: bool
    ) -> "Comparison":
        """`theirs` is for the table's first rows, with NaN where it has none."""
        rows = np.flatnonzero(~np.isnan(theirs).any(axis=1))
        rows = rows[
            :: 1 + len(rows) // int(np.clip(_MOST_CELLS // len(model.features), _FEWEST_ROWS, _MOST_ROWS))
        ]
        patients, theirs = read_dataset(table, model.features, model.conventions, rows), theirs[rows]
        with np.errstate(all="ignore"):
            ours = function.predict(patients.matrix)
        decimals = next((k for k in range(6) if np.allclose(theirs.round(k), theirs, rtol=2e-7, atol=0)), 9)
        unit = 100 if of_risk and theirs.min() >= 0 and 1 < theirs.max() <= 100 else 1
        coarsest = _COARSEST_RISK if of_risk else _COARSEST_SHARE * np.ptp(theirs)
        tolerance = min(0.5 * 10.0**-decimals / unit, coarsest) + _PRECISION * (
            of_risk or np.abs(theirs).max()
        )
        names = [one.name for one in model.features]
        gaps, numbers = np.isnan(patients.matrix), table.row_numbers(rows)
        return cls(numbers, theirs / unit, ours, tolerance, names, gaps, patients.new_level)

    def _differing(self, ours: Floats) -> Bools:
        return np.logical_not((np.abs(ours - self.theirs) <= self.tolerance).all(axis=1))

    @property
    def agrees(self) -> bool:
        return not self._differing(self.ours).any()

    def difference(self) -> str:
        distance = np.nan_to_num(np.abs(self.ours - self.theirs), nan=np.inf)
        row, output = np.unravel_index(distance.argmax(), distance.shape)
        return (
            f"Our predictions differ from the model's own in {self._differing(self.ours).sum():,} of the "
            f"{counted(len(self.rows), 'row')} checked, most in row {self.rows[row]}: "
            f"{plain(float(self.ours[row, output]), 6)} against {plain(float(self.theirs[row, output]), 6)}."
        )

    def likely_cause(self, classes: Sequence[str], of_risk: bool) -> str:
        wrong, one_risk = self._differing(self.ours), of_risk and not classes
        if one_risk and not self._differing(1 - self.ours).any():
            return "The model's own are 1 minus ours, so the check holds the other class's probability."
        if one_risk and np.allclose(scipy.special.logit(self.ours), self.theirs, rtol=0, atol=0.01):
            return "The check holds log odds. Give it as probabilities."
        if of_risk and np.isin(self.theirs, (0, 1)).all():
            return "The check holds predicted classes. Give it as probabilities, such as predict_proba's."
        for order in map(list, permutations(range(len(classes))) if 1 < len(classes) < 6 else ()):
            if not self._differing(self.ours[:, order]).any():
                named = quoted([classes[k] for k in order])
                return f"The check's columns are those of the classes {named}, in this order."
        for cells, cause in (
            (self.new_levels, "hold a level that the model doesn't know, in {}. Spell it as in training."),
            (
                self.gaps,
                "have a gap, in {}, so the model's own were made after gaps were filled in some way.",
            ),
        ):
            if not wrong.all() and cells[wrong].any(axis=1).all():
                alone = cells[wrong & (cells.sum(axis=1) == 1)].any(axis=0)
                names = np.array(self.names)[alone if alone.any() else cells[wrong].any(axis=0)]
                return f"All those rows {cause.format(quoted(names))}"
        rising = np.argsort(self.ours[:, 0])
        if not classes and (np.diff(self.theirs[rising, 0]) >= -2 * self.tolerance).all():
            return "Both rank the patients alike, so the model's own were recalibrated, or have an offset."
        return (
            "The likeliest causes are columns in another order or unit, values that were scaled or coded "
            "before they reached the model, and predictions of another version of it."
        )
