"""Patients to explain, as one model would serve them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.new_patients.row_warnings import counted_warnings, row_warnings
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.matrix import Feature
from plurisk.core.models.missing_values import row_rules, treatments_of
from plurisk.core.models.withholding import Gate
from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats, Notice, Row

_WALKED_DRAWS = 4
_BLOCK_CELLS = 2**21


class ServedRows:
    """Matrices that come and go here have the features of the `context`, which all its models share."""

    def __init__(self, rows: Sequence[Row], context: ExplanationContext, model_id: str) -> None:
        self._rows, self._context, self._model = rows, context, (model := context.models[model_id])
        assert model.gaps
        self._gaps, self._places = model.gaps, [context.position(one.name) for one in model.features]
        self._function = context.pipeline(model_id)
        self._shared = [context.features[j] for j in self._places]
        read = read_rows(rows, model.features, model.conventions, "/method/rows")
        self.screened = Gate(model).screen(read)
        self._own = self.screened.patients.matrix

    @cached_property
    def matrix(self) -> Floats:
        context = self._context
        if context.features == self._model.features:
            return self._own
        read = read_rows(self._rows, context.features, context.base.conventions, "/method/rows")
        return self._widened(self._own, read.matrix)

    @cached_property
    def outputs(self) -> Floats:
        return self._model.predict(self._own)

    @cached_property
    def warnings(self) -> list[list[Notice]]:
        """For each row, those that a prediction would give."""
        own = row_warnings(self.screened.patients, self._model.features, row_rules([self._model]))
        return [[*self.screened.reasons_of(i), *notices] for i, notices in enumerate(own)]

    def warnings_in_all(self) -> list[Notice]:
        if len(self._rows) == 1:
            return list(self.warnings[0])
        reasons = [one for notices, _ in self.screened.reasons for one in notices]
        return [
            *reasons,
            *counted_warnings(self.screened.patients, self._model.features, row_rules([self._model])),
        ]

    @cached_property
    def stood_in(self) -> Bools:
        """The gaps that the model has no reading of, so that nothing may be credited to their being gaps."""
        gaps, cells = np.isnan(self._own), np.zeros(self.matrix.shape, dtype=bool)
        for j in np.flatnonzero(gaps.any(axis=0)).tolist():
            gaps[:, j] &= "own_value" not in treatments_of([self._model], j)
        cells[:, self._places] = gaps | self._gaps.drawn(self._own)
        return cells

    def varied(self, grids: dict[int, Floats]) -> dict[int, Floats]:
        """For each feature, the outputs (points, rows, C) that would be served with it at each point."""
        model, places = self._model, {j: k for k, j in enumerate(self._places)}
        found = self._function.vary(self.matrix, {j: points[:, None] for j, points in grids.items()})
        # A value also tells of the gaps beside it, and may make one apply that didn't.
        open_ = np.flatnonzero((np.isnan(self._own) & ~self._gaps.kept).any(axis=1))
        for j, points in grids.items() if len(open_) else ():
            if (k := places.get(j)) is None:
                found[j][:, open_] = self.outputs[open_]
                continue
            own = _recoded(points, self._shared[k], model.features[k])
            for part in blocks(len(open_), 1 + _BLOCK_CELLS // (len(own) * len(places))):
                changed = np.repeat(self._own[None, open_[part]], len(own), axis=0)
                changed[..., k] = own[:, None]
                outputs = model.predict(changed.reshape(-1, len(places)))
                found[j][:, open_[part]] = outputs.reshape(*changed.shape[:2], -1)
        return found

    def completed(self, matrix: Floats) -> Floats:
        """Other rows, each with one draw of its gaps."""
        own = np.column_stack(
            [
                _recoded(matrix[:, j], *pair)
                for j, *pair in zip(self._places, self._shared, self._model.features, strict=True)
            ]
        )
        for filling in self._gaps.fillings(own):
            draws = self._gaps.completed(own, filling)
            own[filling.rows] = draws[np.arange(len(draws)), filling.rows % draws.shape[1]]
        return self._widened(own, matrix)

    def draws(self, row: int) -> Floats:
        """A few completions of a row, or the row alone."""
        own, shared = self._own[[row]], self.matrix[[row]]
        for filling in self._gaps.fillings(own, _WALKED_DRAWS):
            return self._widened(self._gaps.completed(own, filling)[0], shared.repeat(_WALKED_DRAWS, axis=0))
        return shared

    def credited(self, row: int, amounts: Floats) -> Floats:
        """From the contributions (draws, features) for a row's `draws`, to those of its known values.

        A drawn feature's goes to the values that moved its draws, as far as they did: first along its slope,
        and then by their shares of its variance. What is left belongs to no feature.
        """
        total, places, own = amounts.mean(axis=0), np.array(self._places), self._own[[row]]
        for unknowns in self._gaps.unknowns(own):
            pulls = self._gaps.copula.pulls(own[0], unknowns.features[0])
            scores, drawn = unknowns.draws(_WALKED_DRAWS)[0], amounts[:, places[unknowns.features[0]]]
            moved = pulls * ((drawn * scores).sum(axis=0) / np.square(scores).sum(axis=0))[:, None]
            variances = np.square(pulls).sum(axis=1) + unknowns.covariance[0].diagonal()
            moved += np.square(pulls) * ((drawn.mean(axis=0) - moved.sum(axis=1)) / variances)[:, None]
            total[places] += moved.sum(axis=0)
        return np.where(self.stood_in[row], 0, total)

    def _widened(self, own: Floats, matrix: Floats) -> Floats:
        matrix = matrix.copy()
        for k, (j, feature) in enumerate(zip(self._places, self._model.features, strict=True)):
            matrix[:, j] = _recoded(own[:, k], feature, self._shared[k])
        return matrix


def _recoded(values: Floats, source: Feature, target: Feature) -> Floats:
    """A level that the target lacks is missing."""
    if source.levels == target.levels:
        return values
    position = {level: k for k, level in enumerate(target.levels or ())}
    codes = np.array([*(position.get(level, np.nan) for level in source.levels or ()), np.nan])
    return codes[np.nan_to_num(values, nan=-1).astype(np.int64)]
