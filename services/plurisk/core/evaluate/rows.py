"""The rows that a model is judged on: its own, out of fold, or those of a second cohort."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.matrix import Patients, read_dataset
from plurisk.core.cohort.outcomes import Observed
from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.cohort.row_warnings import unfamiliar_cells
from plurisk.core.cohort.rows import patient_column, patient_numbers, required_columns, rows_in_use
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.models.model import Model
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Ints, Notice


@dataclass(frozen=True)
class EvaluatedRows:
    """`rows` are positions in the table, and the rest hold those rows alone."""

    rows: Ints
    target: Target
    patients: Ints
    exclusions: Exclusions
    warnings: list[Notice]


def observe(model: Model, table: Table) -> Observed:
    """The model's outcome in a table. A request has no outcome of its own, so errors point at the dataset."""
    try:
        return model.question.outcome.read(table)
    except InputError as error:
        detail = f"The dataset doesn't give the model's outcome. {error.detail}"
        raise InputError(detail, "/dataset_id") from None


def usable_rows(model: Model, table: Table, known: Bools) -> Ints:
    """The rows with an outcome that the model's own rule for missing values keeps."""
    used = rows_in_use(table, known, model.question)
    if not used.any():
        raise InputError(
            f"Every row lacks a value in one of {quoted(required_columns(table, [model.question]))}, and the "
            "model leaves such rows out.",
            "/dataset_id",
        )
    return np.flatnonzero(used)


def evaluated_rows(model: Model, table: Table, rows: Ints | None = None) -> EvaluatedRows:
    """Without `rows`, all that are usable."""
    observed = observe(model, table)
    rows = usable_rows(model, table, observed.known) if rows is None else rows
    target = observed.target.take((np.cumsum(observed.known) - 1)[rows])
    exclusions = Exclusions(
        missing_outcome=table.row_count - len(observed.target),
        missing_features=len(observed.target) - len(rows),
    )
    warnings = []
    if exclusions.missing_outcome:
        message = f"{exclusions.missing_outcome:,} row(s) have no outcome and are not evaluated."
        warnings.append(Notice(code="missing_outcome", message=message, columns=observed.outcome.columns))
    if exclusions.missing_features:
        message = f"{exclusions.missing_features:,} row(s) lack a feature and are not evaluated."
        warnings.append(Notice(code="rows_dropped", message=message))
    patient_id = patient_column(table, model.question.patient_id)
    if (wanted := model.question.patient_id) and patient_id is None:
        message = f"The dataset has no column '{wanted}', so each row counts as a patient of its own."
        warnings.append(Notice(code="missing_patient_id", message=message, columns=[wanted]))
    return EvaluatedRows(rows, target, patient_numbers(table, patient_id)[rows], exclusions, warnings)


def read_features(model: Model, table: Table, rows: Ints) -> Patients:
    patients = read_dataset(table, model.features, model.conventions)
    if len(rows) == table.row_count:
        return patients
    return Patients(patients.matrix[rows], patients.new_level[rows])


def with_new_levels(model: Model, patients: Patients) -> Floats:
    """The matrix, with one more code for the levels that the model never saw."""
    if not patients.new_level.any():
        return patients.matrix
    codes = np.array([len(feature.levels or ()) for feature in model.features], dtype=np.float64)
    return np.where(patients.new_level, codes, patients.matrix)


def unfamiliar_rows(model: Model, patients: Patients) -> list[Notice]:
    meanings = {
        "out_of_range": "a value outside the range seen in training",
        "new_level": "a level never seen in training, which counts as missing",
    }
    notices = []
    for code, cells in unfamiliar_cells(patients, model.features).items():
        counts = cells.sum(axis=0)
        if names := [model.features[j].name for j in np.argsort(-counts, kind="stable") if counts[j]]:
            message = f"{cells.any(axis=1).sum():,} row(s) have {meanings[code]}, in {quoted(names)}."
            notices.append(Notice(code=code, message=message, columns=names))
    return notices


def shared_patients(model: Model, table: Table, training: Table) -> list[Notice]:
    here, there = (
        patient_column(table, model.question.patient_id),
        patient_column(training, model.question.patient_id),
    )
    if here is None or there is None:
        return []
    shared = len(set(table.codes(here)[1]).intersection(training.codes(there)[1]))
    message = (
        f"{shared:,} value(s) of '{here}' are in the training dataset too. If they are the same patients, "
        "this is no independent validation, and the results flatter the model."
    )
    return [Notice(code="patients_overlap", message=message, columns=[here])] if shared else []
