"""The rows that a model is judged on: its own, out of fold, or those of a second cohort."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from plurisk.core.cohort.decisions import as_sent
from plurisk.core.cohort.intervals import with_intervals
from plurisk.core.cohort.new_patients.reading import Patients, read_dataset
from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.cohort.preparation import exclusion_warnings, exclusions_of
from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.cohort.results import Exclusions
from plurisk.core.cohort.sampling import sample_notice
from plurisk.core.cohort.selection import (
    patients_of,
    required_columns,
    rows_in_use,
)
from plurisk.core.cohort.settling import settle_second_cohort
from plurisk.core.cohort.training_rows import overlap_with
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models.missing_values import warnings_of_cohort
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.filtering import all_hold, check_spelling
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Ints, Notice, Remedy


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
        return model.question.outcome.read(model.question.correcting(table))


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


def evaluated_rows(
    model: Model, table: Table, rows: Ints | None = None, seen: Bools | None = None, other_periods: int = 0
) -> EvaluatedRows:
    """Without `rows`, all that are usable and weren't `seen` in training.

    Of the usable rows that `rows` lacks, so many were left out as `other_periods`, and the rest as seen.
    """
    table, question = model.question.correcting(table), model.question
    observed = observe(model, table)
    usable = np.isin(np.arange(table.row_count), usable_rows(model, table, observed.known))
    if rows is None:
        rows = np.flatnonzero(usable if seen is None else usable & ~seen)
    elif not question.sample:
        seen = ~np.isin(np.arange(table.row_count), rows)
    target = question.weighted(observed.target.take((np.cumsum(observed.known) - 1)[rows]), table, rows)
    patients = patients_of(table, question)[rows]
    target, meanings = with_intervals(table, question, rows, target, patients)
    exclusions = exclusions_of(table, observed.known, usable, question, seen)
    counts = {
        "other_periods": other_periods,
        "training_rows": max(exclusions.training_rows - other_periods, 0),
    }
    exclusions = exclusions.model_copy(update=counts)
    warnings = exclusion_warnings(exclusions, observed.outcome, required_columns(table, [question]))
    warnings += meanings
    if question.sample and len(rows) < usable.sum():
        warnings.insert(0, sample_notice(len(rows), count_distinct(patients), int(usable.sum())))
    return EvaluatedRows(rows, target, patients, exclusions, warnings)


def narrowed(
    model: Model, table: Table, validation: CrossValidation, where: Where
) -> tuple[Model, CrossValidation]:
    """As if it had been cross-validated on those of its own rows that also meet these conditions."""
    check_spelling(table, where, "/where")
    kept = all_hold(model.question.correcting(table), where)[validation.rows]
    if not kept.any():
        detail = "None of the model's own rows meets these conditions. For other rows, give dataset_id."
        raise InputError(detail, "/where")
    question = model.question
    own: dict[str, object] = {
        "where": [*question.where, *(one for one in where if one not in question.where)]
    }
    if question.prevalence:  # these rows keep their weights, so they have a prevalence of their own
        target = evaluated_rows(model, table, validation.rows).target.take(kept)
        share = float(np.average(target.y, weights=target.counts))
        own["prevalence"] = share if 0 < share < 1 else None
    return replace(model, question=question.model_copy(update=own)), validation.take(kept)


def read_features(model: Model, table: Table, rows: Ints) -> Patients:
    return read_dataset(table, model.features, model.conventions, rows)


def unfamiliar_rows(model: Model, patients: Patients) -> list[Notice]:
    return warnings_of_cohort([model], patients)


@dataclass(frozen=True)
class SecondCohort:
    """A model's question as it is put to a corrected table, and the rows to leave out as `seen`."""

    question: Question
    table: Table
    seen: Bools
    warnings: list[Notice]


def second_cohort(
    model: Model,
    table: Table,
    fitted: Sequence[tuple[Model, Table]],
    options: RowOptions,
    due: Bools | None,
    keep: bool,
) -> SecondCohort:
    """`fitted` are the model and what it was made from, each with training rows that we may `keep`."""
    settled = settle_second_cohort(table, model, options, due)
    overlap, question = overlap_with(table, fitted, settled.question), settled.question
    asked = replace(model, question=question)
    usable = usable_rows(asked, table, observe(asked, table).known)
    if not keep:
        overlap.refuse_if_whole(
            usable,
            "/dataset_id",
            Remedy.question("Judge it out of fold, on its own dataset", dataset_id=None),
            Remedy.question("It is as I sent it: give the apparent figures", keep_training_rows=True),
        )
    warnings = [*settled.warnings, *overlap.notices(keep)]
    if options.weights is None:
        undo = as_sent(question.weights or "", label="These rows are a simple random sample")
        warnings += question.inherited(model.question, undo)
    if (wanted := model.question.patient_id) and question.patient_id is None:
        message = f"The dataset has no column '{wanted}', so each row counts as a patient of its own."
        warnings.append(Notice(code="missing_patient_id", message=message, columns=[wanted]))
    question = question.model_copy(update={"fold_by": model.question.fold_by})
    return SecondCohort(question, question.applied_to(table), overlap.seen & (not keep), warnings)
