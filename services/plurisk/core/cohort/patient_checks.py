"""Finding whose the rows are, where a question doesn't say: by an identifier, and by their being copies."""

from collections.abc import Collection, Sequence

import numpy as np

from plurisk.core.cohort.decisions import Decisions, as_sent, with_added
from plurisk.core.cohort.selection import optional_column, patient_numbers, patients_of
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.records.for_models import recipe_of
from plurisk.core.screening.names import MAY_NAME_A_WEIGHT, name_words
from plurisk.core.screening.near_copies import telling_columns
from plurisk.core.screening.repeats import comparable
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Remedy
from plurisk.core.wording import by_count, counted

_MOST_COLUMNS, _SAMPLE_ROWS = 500, 2_000


def find_patient_id(table: Table, reserved: Collection[str], decisions: Decisions) -> None:
    """The identifier that repeats with the fewest values, since a patient's stays belong together too."""
    asked = decisions.asked
    if (recipe := recipe_of(table.conventions)) and recipe.patient not in (*reserved, *asked.as_sent):
        decisions.now = with_added(decisions.now, {"patient_id": recipe.patient})
        return
    repeating = [
        one
        for one in table.columns
        if one.role == "identifier"
        and one.distinct < table.row_count - one.missing
        and one.name not in (*reserved, *asked.as_sent)
        and one.name not in (optional_column(table, name) for name in (asked.fold_by, asked.weights))
        and not MAY_NAME_A_WEIGHT.fullmatch(name_words(one.name))
        and not _counted_by_site(table, one.name, asked.fold_by)
    ]
    if not repeating:
        return
    column = min(repeating, key=lambda one: one.distinct + one.missing)
    message = (
        f"'{column.name}' has {column.distinct:,} different values in {table.row_count - column.missing:,} "
        "rows, so it is taken for patient_id: a patient's rows stay together, and count as one patient."
    )
    if given := decisions.now.features:
        others = [name for name in given if not match(name, [column.name])]
        decisions.now = decisions.now.model_copy(update={"features": others or given})
    undo = as_sent(column.name, label="Each row is another patient")
    decisions.decide("patients_grouped", message, [column.name], undo, patient_id=column.name)


def _counted_by_site(table: Table, name: str, fold_by: str | None) -> bool:
    """Whether a value stands at several sites, each of which then numbers its own patients."""
    if fold_by is None:
        return False
    patients, sites = patient_numbers(table, name), table.codes(table.find(fold_by, "/fold_by").name)[0]
    return count_distinct(patients) < len(np.unique(np.column_stack([patients, sites]), axis=0))


def find_copies(table: Table, names: Sequence[str], decisions: Decisions) -> None:
    """Among these columns, which are the features and the outcome's."""
    names, question = names[:: -(-len(names) // _MOST_COLUMNS)], decisions.now
    first = np.unique(patient_numbers(table, question.patient_id), return_index=True)[1]
    sample = np.sort(first)[:: -(-len(first) // _SAMPLE_ROWS)]
    chosen = telling_columns(np.column_stack([comparable(table, table.find(name))[sample] for name in names]))
    columns = [names[j] for j in chosen]
    count = len(np.unique(patients_of(table, question.model_copy(update={"copies_by": columns}))))
    if copies := len(first) - count:
        what = by_count(copies, "is a copy or a near copy", "are copies or near copies")
        message = (
            f"{counted(copies, 'row')} {what} of others, beyond chance. Such rows stay together and count as "
            f"one patient, which leaves about {counted(count, 'patient')}."
        )
        undo = Remedy.question("They are different patients", copies_by=[])
        decisions.decide("copies_grouped", message, [], undo, copies_by=columns)
