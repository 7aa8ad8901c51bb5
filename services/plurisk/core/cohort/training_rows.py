"""The rows of a second cohort whose patients a model has learned from: by their ids, or as copies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.new_patients.reading import Patients, read_dataset
from plurisk.core.cohort.preparation import Learner
from plurisk.core.cohort.question import RowOptions
from plurisk.core.cohort.selection import optional_column, patient_numbers, rows_in_use
from plurisk.core.errors import InputError
from plurisk.core.screening.copies import Copies, copied_rows
from plurisk.core.screening.near_copies import copy_groups, telling_columns
from plurisk.core.screening.repeats import likeness
from plurisk.core.tables.table import Table, folded
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy
from plurisk.core.wording import by_count, share_of

_OTHER_COLUMNS = 8
_SAMPLE_ROWS, _MOST_COMPARED = 2_000, 60
_ENOUGH_PAIRS, _ALIKE = 30, 0.6
_CLEAR_Z = 3


@dataclass(frozen=True)
class Overlap:
    """`seen` are the rows that are known to be of training patients. `suspected` also has any that may be.

    They are `selective` if a weighted sample was drawn from these very rows, by their outcomes.
    """

    seen: Bools
    suspected: Bools
    selective: bool = False

    def notices(self, kept: bool) -> list[Notice]:
        """Of the rows that stay in, as all do if they are `kept`."""
        if not (count := int((self.suspected if kept else self.suspected & ~self.seen).sum())):
            return []
        chance = "" if self.seen.any() else " Some would by chance, but not so many."
        message = (
            f"{share_of(count, len(self.seen), 'row')} {by_count(count, 'matches', 'match')} a patient "
            f"that a model was fitted to.{chance} The figures are optimistic, and no external validation."
        )
        return [Notice(code="same_cohort", message=message)]

    def refuse_if_whole(self, usable: Bools | Ints, pointer: str, *remedies: Remedy) -> None:
        if self.seen[usable].all():
            raise InputError(
                "Every patient of this dataset is in the model's training data, so it is no second cohort.",
                pointer,
                list(remedies),
            )
        if self.selective:
            raise InputError(
                "The model's sample was drawn from this cohort: "
                f"{share_of(self.seen.sum(), len(self.seen), 'row')}, whose outcomes differ from the "
                "others'. The rest alone stand for no population, and with the sample it is no second "
                "cohort.",
                pointer,
                list(remedies),
            )


def overlap_with(table: Table, fitted: Iterable[tuple[Learner, Table]], options: RowOptions) -> Overlap:
    """Among the chosen rows, for models with their training data. A patient's rows go together."""
    seen, suspected = np.zeros((2, table.row_count), dtype=bool)
    corrected = options.applied_to(table)
    distinct = {(m.features, m.question.model_dump_json(), own.row_count): (m, own) for m, own in fitted}
    for model, training in distinct.values():
        rows, own = training_matrix(model, training)
        if training is table:
            seen[rows] = True
        if not (left := corrected.chosen & ~seen).any():
            break
        tables = model.question.correcting(training), corrected.take(left)
        matrices = own, with_new_levels(model, read_dataset(tables[1], model.features, model.conventions))
        copies, wide = _copies(model, tables, rows, matrices)
        found = copies.copied if copies else np.zeros(left.sum(), dtype=bool)
        if not found.all():
            found = found | _near_copies(wide, found)
        for names in _identifiers(model, options, *tables):
            found |= _shared_ids(model, tables, names, rows, matrices)
        seen[left] = found
        suspected[left] |= copies.equal if copies else False
    patients = patient_numbers(table, options.patient_id)
    seen = np.isin(patients, patients[seen]) & corrected.chosen
    selective = (
        seen.any()
        and not options.is_weighted
        and any(
            one.question.is_weighted and _differ_in_outcome(one, corrected, seen)
            for one, _ in distinct.values()
        )
    )
    return Overlap(seen, seen if seen.any() else suspected, bool(selective))


def _differ_in_outcome(model: Learner, table: Table, seen: Bools) -> bool:
    try:
        observed = model.question.outcome.read(model.question.correcting(table))
    except InputError:
        return False
    own, y = seen[observed.known], observed.target.y
    if own.all() or not own.any():
        return False
    return bool(
        abs(y[own].mean() - y[~own].mean()) > _CLEAR_Z * y.std() * np.sqrt(1 / own.sum() + 1 / (~own).sum())
    )


def training_matrix(model: Learner, training: Table) -> tuple[Ints, Floats]:
    """The rows that a model learned from, and their features."""
    training = model.question.correcting(training)
    rows = np.flatnonzero(rows_in_use(training, model.question.outcome.read(training).known, model.question))
    return rows, read_dataset(training, model.features, model.conventions, rows).matrix


def training_weights(model: Learner, training: Table, rows: Ints) -> Floats | None:
    """The sampling weights of those rows."""
    if not (question := model.question).is_weighted:
        return None
    observed = question.outcome.read(training := question.correcting(training))
    return question.weighted(observed.target.take(np.cumsum(observed.known)[rows] - 1), training, rows).counts


def with_new_levels(model: Learner, patients: Patients) -> Floats:
    """The matrix, with one more code for the levels that the model never saw."""
    if not patients.new_level.any():
        return patients.matrix
    codes = np.array([len(feature.levels or ()) for feature in model.features], dtype=np.float64)
    return np.where(patients.new_level, codes, patients.matrix)


def _copies(
    model: Learner, tables: tuple[Table, Table], rows: Ints, matrices: tuple[Floats, Floats]
) -> tuple[Copies | None, list[list[Floats]]]:
    """And each cohort's blocks of columns.

    Other columns tell patients apart where the features are few, but may have changed between exports.
    """
    kept = rows, np.arange(tables[1].row_count)
    try:
        keys = [[own, _outcome(model, t)[r]] for t, r, own in zip(tables, kept, matrices, strict=True)]
    except InputError:
        keys = [[matrix] for matrix in matrices]
    copies = copied_rows(*keys)
    for names in _other_columns(model, *tables):
        for key, table, name, own in zip(keys, tables, names, kept, strict=True):
            key.append(table.numbers(name)[own, None])
    return copies if copies and copies.distinctive else copied_rows(*keys) or copies, keys


def _near_copies(blocks: list[list[Floats]], seen: Bools) -> Bools:
    """Among the rows that aren't `seen` already."""
    own, other = ([column for part in parts for column in part.T] for parts in blocks)
    step = -(-len(own[0]) // _SAMPLE_ROWS)
    chosen = telling_columns(np.column_stack([column[::step] for column in own]))
    found, size = np.zeros_like(seen), len(own[0])
    if chosen:
        matrix = np.column_stack([np.concatenate([own[j], other[j][~seen]]) for j in chosen])
        groups = copy_groups(matrix, np.arange(len(matrix)) >= size)
        found[~seen] = np.isin(groups[size:], groups[:size])
    return found


def _identifiers(
    model: Learner, options: RowOptions, training: Table, table: Table
) -> Iterator[tuple[str, str]]:
    """As each table spells them."""
    stated = model.question.patient_id
    for column in training.columns:
        if column.name == stated or column.role == "identifier":
            name = options.patient_id if column.name == stated and options.patient_id else column.name
            if (here := optional_column(table, name)) and here not in options.as_sent:
                yield column.name, here


def _shared_ids(
    model: Learner,
    tables: tuple[Table, Table],
    names: tuple[str, str],
    rows: Ints,
    matrices: tuple[Floats, Floats],
) -> Bools:
    """Two exports may each count from 1. Then many ids are shared, by rows no more alike than others."""
    (there, known), (here, given) = (table.codes(name) for table, name in zip(tables, names, strict=True))
    row_of = {known[code]: row for row, code in enumerate(there[rows].tolist()) if code >= 0}
    theirs = np.array([row_of.get(level, -1) for level in given] + [-1])[here]
    mine = np.flatnonzero(theirs >= 0)
    mine = mine[np.unique(theirs[mine], return_index=True)[1]]
    if len(mine) < min(_ENOUGH_PAIRS, len(row_of) / 2, len(given) / 2):
        return theirs >= 0
    mine = mine[: 10 * _SAMPLE_ROWS]
    first = np.arange(len(mine))
    same, neighbours = (first, first + len(mine)), (first, np.roll(first, 1) + len(mine))
    for j, feature in list(enumerate(model.features))[:_MOST_COMPARED]:
        values = np.concatenate([matrices[0][theirs[mine], j], matrices[1][mine, j]])
        if likeness(values, feature.levels is not None, same, neighbours) < _ALIKE:
            return theirs >= 0
    return np.zeros(len(here), dtype=bool)


def _outcome(model: Learner, table: Table) -> Floats:
    observed = model.question.outcome.read(table)
    target, columns = observed.target, np.full((table.row_count, 2), np.nan)
    own = (target.follow_up.time, target.follow_up.cause) if target.follow_up else (target.y, target.y)
    columns[observed.known] = np.column_stack(own)
    return columns


def _other_columns(model: Learner, training: Table, table: Table) -> list[tuple[str, str]]:
    """The most varied numbers that both tables have, as each spells them. Ids may have been dealt anew."""
    features = {feature.name for feature in model.features}
    here = {folded(column.name): column.name for column in table.columns if column.type == "numeric"}
    shared = [
        column
        for column in training.columns
        if column.type == "numeric" and column.name not in features and folded(column.name) in here
    ]
    varied = sorted(shared, key=lambda column: -column.distinct)[:_OTHER_COLUMNS]
    return [(one.name, here[folded(one.name)]) for one in varied if not one.is_label]
