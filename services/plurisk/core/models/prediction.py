"""Answers for patients, from one model or from all the members of a set."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from plurisk.core.cohort.matrix import Patients
from plurisk.core.cohort.outcomes import is_none
from plurisk.core.cohort.row_warnings import counted_warnings, row_warnings
from plurisk.core.errors import InputError
from plurisk.core.models.function import predict_each
from plurisk.core.models.missing_values import gap_rules
from plurisk.core.models.model import Model
from plurisk.core.models.survival import SurvivalCurve
from plurisk.core.values import Floats, Interval, Notice, Result


class RowError(InputError):
    """What is wrong with one of the patients. `row` is its position among them, from 0."""

    def __init__(self, detail: str, row: int) -> None:
        super().__init__(detail, f"/rows/{row}")
        self.row = row


class Prediction(Result):
    value: float | str = Field(description="A risk from 0 to 1, a number, or the likeliest class.")
    probabilities: dict[str, float] | None = Field(None, exclude_if=is_none)
    interval: Interval | None = Field(
        None,
        exclude_if=is_none,
        description="Of a regression or a consensus. Among classes, it is of the set's explained one.",
    )
    curve: SurvivalCurve | None = Field(None, exclude_if=is_none)
    warnings: list[Notice]


class SetPrediction(Prediction):
    """`value` is the base model's, or a study's consensus's. A class's range is of the explained one."""

    low: float
    high: float
    crosses_threshold: bool | None = Field(description="Some members reach the threshold, and some don't.")


def predict(model: Model, patients: Patients) -> list[Prediction]:
    (outputs,) = _outputs([model], patients)
    parts = (_answers(outputs, model.classes), _intervals(model, patients), warnings_for([model], patients))
    return [
        Prediction(value=value, probabilities=probabilities, interval=interval, warnings=notices)
        for (value, probabilities), interval, notices in zip(*parts, strict=True)
    ]


def predict_across(
    members: Sequence[Model],
    patients: Patients,
    threshold: float | None,
    explained_class: str | None,
    caveats: Sequence[Notice] = (),
    consensus: Model | None = None,
) -> list[SetPrediction]:
    """`members` share their features, and give the range. `caveats` go with every patient.

    The value and its interval are those of the `consensus`. Without one, the value is the first member's.
    """
    outputs, base = _outputs(members, patients), consensus or members[0]
    spread = outputs[..., 0 if explained_class is None else base.classes.index(explained_class)]
    parts = (
        _answers(outputs[0] if consensus is None else _outputs([consensus], patients)[0], base.classes),
        [None] * len(patients.matrix) if consensus is None else _intervals(consensus, patients),
        spread.min(axis=0).tolist(),
        spread.max(axis=0).tolist(),
        warnings_for([base, *members], patients),
    )
    return [
        SetPrediction(
            value=value,
            probabilities=probabilities,
            interval=interval,
            low=low,
            high=high,
            crosses_threshold=None if threshold is None else low < threshold <= high,
            warnings=[*caveats, *notices],
        )
        for (value, probabilities), interval, low, high, notices in zip(*parts, strict=True)
    ]


def warnings_for(models: Sequence[Model], patients: Patients) -> list[list[Notice]]:
    """Each patient's, from models that read the same matrix."""
    return row_warnings(patients, models[0].features, gap_rules(models))


def warnings_in_all(models: Sequence[Model], patients: Patients) -> list[Notice]:
    """Each warning once, with the number of patients that have it."""
    return counted_warnings(patients, models[0].features, gap_rules(models))


def warnings_of_cohort(models: Sequence[Model], patients: Patients) -> list[Notice]:
    """For a cohort that is judged as a whole. A gap is news there only if training had none."""
    rules = replace(gap_rules(models), leading=(), mostly_missing=False)
    return counted_warnings(patients, models[0].features, rules)


def check_threshold(model: Model, threshold: float | None) -> None:
    if threshold is not None and model.question.outcome.type != "continuous" and not 0 <= threshold <= 1:
        raise InputError("The threshold is a risk from 0 to 1: write 20% as 0.2.", "/threshold")


def _outputs(models: Sequence[Model], patients: Patients) -> Floats:
    outputs = predict_each([model.pipeline for model in models], patients.matrix)
    if not np.isfinite(outputs).all():
        row = int(np.flatnonzero(~np.isfinite(outputs).all(axis=(0, 2)))[0])
        raise RowError("A row holds a value so extreme that the model gives no finite answer.", row)
    return outputs


def _intervals(model: Model, patients: Patients) -> list[Interval | None]:
    if (bounds := model.interval(patients.matrix)) is None:
        return [None] * len(patients.matrix)
    return [
        Interval(low=low, high=high) if math.isfinite(high - low) else None for low, high in bounds.tolist()
    ]


def _answers(outputs: Floats, classes: Sequence[str]) -> list[tuple[float | str, dict[str, float] | None]]:
    if not classes:
        return [(value, None) for value in outputs[:, 0].tolist()]
    return [(classes[int(np.argmax(row))], dict(zip(classes, row, strict=True))) for row in outputs.tolist()]
