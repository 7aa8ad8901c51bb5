"""The rows that a model is judged on: its own, out of fold, or those of a second cohort."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.follow_up_checks import check_layout
from plurisk.core.cohort.new_patients.reading import Patients, read_dataset
from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.cohort.preparation import exclusion_warnings
from plurisk.core.cohort.results import Exclusions
from plurisk.core.cohort.sampling import sample_notice
from plurisk.core.cohort.selection import optional_column, patient_numbers, required_columns, rows_in_use
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.models.missing_values import warnings_of_cohort
from plurisk.core.models.model import Model
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Ints, Notice
from plurisk.core.wording import by_count, counted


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
    with _about_the_dataset():
        return model.question.outcome.read(table)


@contextmanager
def _about_the_dataset() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        detail = f"The dataset doesn't give the model's outcome. {error.detail}"
        raise InputError(detail, "/dataset_id") from None


def usable_rows(model: Model, table: Table, known: Bools) -> Ints:
    """The rows with an outcome that the model's own rule for missing values keeps."""
    used = rows_in_use(table, known, model.question)
    if not used.any():
        gaps = required_columns(table, [model.question])
        empty = [name for name in gaps if not table.find(name).distinct]
        raise InputError(
            f"Every row lacks a value in {quoted(empty) or f'one of {quoted(gaps)}'}, and the model leaves "
            "such rows out.",
            "/dataset_id",
        )
    return np.flatnonzero(used)


def evaluated_rows(model: Model, table: Table, rows: Ints | None = None) -> EvaluatedRows:
    """Without `rows`, all that are usable."""
    observed = observe(model, table)
    warnings: list[Notice] = []
    if rows is None:
        rows = usable_rows(model, table, observed.known)
        with _about_the_dataset():
            warnings += check_layout(table, observed, model.question.patient_id)
    target = observed.target.take((np.cumsum(observed.known) - 1)[rows])
    patient_id = optional_column(table, model.question.patient_id)
    patients = patient_numbers(table, patient_id)[rows]
    usable = len(usable_rows(model, table, observed.known)) if model.question.sample else len(rows)
    if len(rows) < usable:
        warnings.append(sample_notice(len(rows), len(np.unique(patients)), usable))
    exclusions = Exclusions(
        missing_outcome=table.row_count - len(observed.target), missing_features=len(observed.target) - usable
    )
    warnings += exclusion_warnings(exclusions, observed.outcome, required_columns(table, [model.question]))
    if (wanted := model.question.patient_id) and patient_id is None:
        message = f"The dataset has no column '{wanted}', so each row counts as a patient of its own."
        warnings.append(Notice(code="missing_patient_id", message=message, columns=[wanted]))
    return EvaluatedRows(rows, target, patients, exclusions, warnings)


def read_features(model: Model, table: Table, rows: Ints) -> Patients:
    return read_dataset(table, model.features, model.conventions, rows)


def with_new_levels(model: Model, patients: Patients) -> Floats:
    """The matrix, with one more code for the levels that the model never saw."""
    if not patients.new_level.any():
        return patients.matrix
    codes = np.array([len(feature.levels or ()) for feature in model.features], dtype=np.float64)
    return np.where(patients.new_level, codes, patients.matrix)


def unfamiliar_rows(model: Model, patients: Patients) -> list[Notice]:
    return warnings_of_cohort([model], patients)


def shared_patients(model: Model, table: Table, training: Table) -> list[Notice]:
    here, there = (
        optional_column(table, model.question.patient_id),
        optional_column(training, model.question.patient_id),
    )
    if here is None or there is None:
        return []
    shared = len(set(table.codes(here)[1]).intersection(training.codes(there)[1]))
    message = (
        f"{counted(shared, 'value')} of '{here}' {by_count(shared, 'is', 'are')} in the training dataset "
        "too. If they are the same patients, this is no independent validation, and the results flatter "
        "the model."
    )
    return [Notice(code="patients_overlap", message=message, columns=[here])] if shared else []
