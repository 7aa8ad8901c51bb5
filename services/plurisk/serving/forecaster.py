"""All that a model, a set or a study says of patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plurisk.core.cohort.new_patients.reading import Patients
from plurisk.core.cohort.new_patients.row_warnings import row_warnings
from plurisk.core.errors import InputError
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.missing_values import gap_rules
from plurisk.core.models.model import Model
from plurisk.core.models.panel import Panel
from plurisk.core.values import Floats, Notice
from plurisk.schemas.predictions import Prediction, SetPrediction


class RowError(InputError):
    """What is wrong with one of the patients. `row` is its position among them, from 0."""

    def __init__(self, detail: str, row: int) -> None:
        super().__init__(detail, f"/rows/{row}")
        self.row = row


@dataclass(frozen=True)
class Answers:
    """The `outputs` (rows, C), and as (rows, 2) any `interval` and any `extremes` of the members."""

    outputs: Floats
    interval: Floats | None
    extremes: Floats | None


class Forecaster:
    """All that a model, a set or a study says of patients. It is quickest when it is kept and asked again.

    The `base` gives the value, and if `with_interval`, its interval. Any `members` read the same matrix, and
    give the range. `caveats` go with every patient.
    """

    def __init__(
        self,
        base: Model,
        members: Sequence[PredictionFunction] = (),
        explained_class: str | None = None,
        caveats: Sequence[Notice] = (),
        *,
        with_interval: bool = True,
    ) -> None:
        self.base, self.members, self.explained_class, self.caveats = base, members, explained_class, caveats
        self.gaps = gap_rules([base, *(replace(base, pipeline=member) for member in members)])
        self._uncertainty = spread = base.uncertainty if with_interval else None
        spread_over = spread.functions(base.pipeline) if isinstance(spread, BootstrapSpread) else ()
        self.panel = Panel([base.pipeline, *members, *spread_over])

    @classmethod
    def of_set(
        cls, members: Sequence[Model], explained_class: str | None, caveats: Sequence[Notice] = ()
    ) -> Self:
        pipelines = [one.pipeline for one in members]
        return cls(members[0], pipelines, explained_class, caveats, with_interval=False)

    @classmethod
    def of_study(cls, consensus: Model, explained_class: str | None, caveats: Sequence[Notice]) -> Self:
        assert isinstance(consensus.pipeline, Average)
        return cls(consensus, consensus.pipeline.members, explained_class, caveats)

    def answers(self, matrix: Floats) -> Answers:
        outputs = self.panel.predict(matrix)
        own, rest = outputs[: 1 + len(self.members)], outputs[1 + len(self.members) :]
        if not np.isfinite(own).all():
            row = int(np.flatnonzero(~np.isfinite(own).all(axis=(0, 2)))[0])
            raise RowError("A row holds a value so extreme that the model gives no finite answer.", row)
        interval = extremes = None
        if isinstance(self._uncertainty, BootstrapSpread):
            interval = self._uncertainty.interval_from(rest)
        elif self._uncertainty:
            interval = self._uncertainty.interval(self.base.pipeline, matrix)
        if self.members:
            output = 0 if self.explained_class is None else self.base.classes.index(self.explained_class)
            extremes = np.column_stack([own[1:, :, output].min(axis=0), own[1:, :, output].max(axis=0)])
        return Answers(own[0], interval, extremes)

    def predict(self, patients: Patients, threshold: float | None = None) -> list[Any]:
        """Each patient's `Prediction`, which with members is a `SetPrediction`."""
        cls = SetPrediction if self.members else Prediction
        fields = prediction_fields(self.answers(patients.matrix), self.base.classes, threshold)
        warnings = row_warnings(patients, self.base.features, self.gaps)
        return [cls(**one, warnings=[*self.caveats, *own]) for one, own in zip(fields, warnings, strict=True)]


def prediction_fields(
    answers: Answers, classes: Sequence[str], threshold: float | None
) -> list[dict[str, Any]]:
    """For each row, all of its prediction but the warnings, as JSON holds it."""
    rows: list[dict[str, Any]] = [
        {"value": classes[row.index(max(row))], "probabilities": dict(zip(classes, row, strict=True))}
        if classes
        else {"value": row[0]}
        for row in answers.outputs.tolist()
    ]
    if answers.interval is not None:
        for row, (low, high) in zip(rows, answers.interval.tolist(), strict=True):
            if math.isfinite(high - low):
                row["interval"] = {"low": low, "high": high}
    if answers.extremes is not None:
        for row, (low, high) in zip(rows, answers.extremes.tolist(), strict=True):
            crosses = None if threshold is None else low < threshold <= high
            row.update(low=low, high=high, crosses_threshold=crosses)
    return rows
