"""Which rows of a table a question can use, and whose they are."""

from collections.abc import Iterable

import numpy as np

from plurisk.core.cohort.question import Question
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Bools, Ints


def required_columns(table: Table, questions: Iterable[Question]) -> list[str]:
    """The features that have gaps in this table, and that some settled question leaves rows out for."""
    names = dict.fromkeys(
        name for question in questions if question.missing == "drop_rows" for name in question.features or ()
    )
    columns = (table.find(name, "/dataset_id") for name in names)
    return [column.name for column in columns if column.missing]


def optional_column(table: Table, name: str | None) -> str | None:
    """As the table spells it. A second cohort need not have the columns that named patients and sites."""
    found = [] if name is None else match(name, (column.name for column in table.columns))
    return found[0] if len(found) == 1 else None


def patient_numbers(table: Table, patient_id: str | None) -> Ints:
    """A number for each row's patient. A row without an id is a patient of its own."""
    own = np.arange(table.row_count)
    if (column := optional_column(table, patient_id)) is None:
        return own
    codes, levels = table.unlabelled_codes(column)
    return np.where(codes >= 0, codes, len(levels) + own)


def patient_ids(table: Table, patient_id: str | None) -> list[str | None]:
    """Each row's id as text."""
    if (column := optional_column(table, patient_id)) is None:
        return [None] * table.row_count
    codes, levels = table.codes(column)
    return [levels[code] if code >= 0 else None for code in codes.tolist()]


def rows_in_use(table: Table, known: Bools, *questions: Question) -> Bools:
    """Of the rows whose outcome is `known`, those that every question's rule for missing values keeps."""
    return known & table.complete(required_columns(table, questions))
