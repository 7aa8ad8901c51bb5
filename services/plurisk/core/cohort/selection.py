"""Which rows and columns of a table a question uses, and whose the rows are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.errors import InputError, quoted
from plurisk.core.records.for_models import no_features, recipe_of
from plurisk.core.screening.near_copies import copy_groups
from plurisk.core.screening.repeats import comparable
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Bools, Ints, Notice, Remedy
from plurisk.core.wording import by_count, counted

MAX_LEVELS = 1_000
_LEFT_OUT = {
    "identifier": "looking like an identifier or a code",
    "unusable_column": "holding dates, times of day or text",
    "constant_column": "being empty or having the same value in every row",
}


@dataclass(frozen=True)
class ChosenColumns:
    """Column names as the table spells them."""

    features: list[str]
    categorical: list[str]
    patient_id: str | None
    warnings: list[Notice]
    excluded: list[str] = field(default_factory=list)
    fold_by: str | None = None


def left_out(code: str, names: list[str]) -> Notice:
    message = (
        f"{counted(len(names), 'column')} {by_count(len(names), 'is', 'are')} left out of the features, for "
        f"{_LEFT_OUT[code]}: {quoted(names)}."
    )
    return Notice(code=code, message=message, columns=names)


def excluding(question: Question, names: list[str]) -> Remedy:
    return Remedy.question(f"Leave out {quoted(names)}", exclude=[*question.exclude, *names])


def as_categories(question: Question, names: list[str]) -> Remedy:
    return Remedy.question(
        f"Use the values of {quoted(names)} as levels", categorical=[*question.categorical, *names]
    )


def select_features(table: Table, question: Question, outcome_columns: list[str]) -> ChosenColumns:
    def named(option: str) -> dict[str, Column]:
        names = getattr(question, option) or []
        found = [table.find(name, f"/{option}/{i}") for i, name in enumerate(names)]
        return {column.name: column for column in found}

    patient_id = None if question.patient_id is None else table.find(question.patient_id, "/patient_id").name
    if patient_id in outcome_columns:
        raise InputError(f"Column '{patient_id}' is the outcome, so it can't be patient_id.", "/patient_id")
    fold_by = None if question.fold_by is None else table.find(question.fold_by, "/fold_by").name
    if fold_by in outcome_columns:
        raise InputError(f"Column '{fold_by}' is the outcome, so it can't be fold_by.", "/fold_by")
    first_visit = question.first_visit and table.find(question.first_visit, "/first_visit").name
    reserved = {*outcome_columns, patient_id, fold_by}
    weights = None if question.weights is None else table.find(question.weights, "/weights").name
    if weights and weights in reserved:
        raise InputError(
            f"Column '{weights}' is the outcome, patient_id or fold_by, so it holds no weights.", "/weights"
        )
    asked, excluded, as_codes = named("features"), named("exclude"), named("categorical")
    for i, one in enumerate(question.expectations):
        if one.excludes:
            column = table.find(one.feature, f"/expectations/{i}/feature")
            excluded[column.name] = column
    reserved -= {optional_column(table, one) for one in getattr(question.outcome, "moments", ())} & set(asked)
    reserved |= {weights} - {*excluded}
    if clash := [name for name in asked if name in reserved]:
        raise InputError(
            f"{quoted(clash)} is the outcome, patient_id, fold_by or weights, so it can't be a feature.",
            "/features",
            [
                Remedy.question(
                    f"Leave out {quoted(clash)}", features=[n for n in asked if n not in clash] or None
                )
            ],
        )

    apart = no_features(recipe) if (recipe := recipe_of(table.conventions)) else set()
    if clash := [name for name in asked if name in apart]:
        others = [name for name in asked if name not in clash]
        raise InputError(
            f"{quoted(clash)} names the patient or the moment, or isn't known until later, so it can't be a "
            "feature.",
            "/features",
            [Remedy.question(f"Leave out {quoted(clash)}", features=others or None)],
        )
    reserved |= apart

    chosen: list[Column] = []
    skipped: defaultdict[str, list[str]] = defaultdict(list)
    for column in asked.values() or table.columns:
        if column.name in reserved or column.name in excluded or (column.name == first_visit and not asked):
            continue
        wanted = column.name in (*question.as_sent, *as_codes) or column.name in asked
        usable = column.role in ("measurement", "category") or column.name in as_codes
        usable |= wanted and column.type in ("numeric", "categorical")
        if column.distinct + (column.missing > 0) <= 1:
            skipped["constant_column"].append(column.name)
        elif not wanted and column.is_label:
            skipped["identifier"].append(column.name)
        elif usable:
            chosen.append(column)
        elif column.name in asked:
            raise InputError(
                f"Column '{column.name}' was read as {column.type}, which is no feature. "
                "To use its values as levels, list it in categorical.",
                "/features",
                [excluding(question, [column.name])] * (len(asked) > 1)
                + [as_categories(question, [column.name])]
                * (column.distinct <= min(table.row_count / 5, MAX_LEVELS)),
            )
        else:
            skipped["unusable_column"].append(column.name)

    warnings = [left_out(code, names) for code, names in skipped.items()]
    if not chosen:
        reasons = " ".join(warning.message for warning in warnings)
        raise InputError(f"No column is left to use as a feature. {reasons}".strip(), "/features")
    categorical = [column for column in chosen if column.type != "numeric" or column.name in as_codes]
    if many := [column.name for column in categorical if column.distinct > MAX_LEVELS]:
        raise InputError(
            f"{quoted(many)} has more than {MAX_LEVELS:,} levels. Group them, or exclude the column.",
            "/categorical",
            [excluding(question, many)] * (len(many) < len(chosen)),
        )
    return ChosenColumns(
        [c.name for c in chosen], [c.name for c in categorical], patient_id, warnings, list(excluded), fold_by
    )


def required_columns(table: Table, questions: Iterable[Question]) -> list[str]:
    """The features that have gaps in this table, and that some settled question leaves rows out for."""
    names = dict.fromkeys(
        name
        for question in questions
        if question.missing == "drop_rows"
        for name in [*(question.features or ()), *question.also_complete]
    )
    columns = (table.find(name, "/dataset_id") for name in names)
    return [column.name for column in columns if column.missing]


def optional_column(table: Table, name: str | None) -> str | None:
    """As the table spells it. A second cohort need not have the columns that named patients and sites."""
    return table.find(name).name if name is not None and table.has(name) else None


def patient_numbers(table: Table, patient_id: str | None) -> Ints:
    """A number for each row's patient. A row without an id is a patient of its own."""
    own = table.spans.origin if table.spans else np.arange(table.row_count)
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
    """Of the rows whose outcome is `known`, those that every question keeps."""
    for question in questions:
        own = question.correcting(table)
        known = known & first_visits(own, question) & own.complete(required_columns(own, [question]))
        known &= question.has_weight(own)
    return known


def patients_of(table: Table, question: RowOptions) -> Ints:
    """A number for each row's patient, by the settled question's `patient_id` and `copies_by`."""
    patients = patient_numbers(table, question.patient_id)
    found = (optional_column(table, name) for name in dict.fromkeys(question.copies_by or ()))
    if not (names := [*dict.fromkeys(filter(None, found))]):
        return patients
    _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
    groups, chosen = first.copy(), table.chosen[first]
    values = np.column_stack([comparable(table, table.find(name))[first[chosen]] for name in names])
    groups[chosen] = first[chosen][copy_groups(values)]
    return groups[patient]


def first_visits(table: Table, question: Question) -> Bools:
    """Every row, unless the question wants each patient's first."""
    first = np.ones(table.row_count, dtype=bool)
    if (name := optional_column(table, question.first_visit)) is not None:
        patients = patients_of(table, question)
        order = np.lexsort((comparable(table, table.find(name)), patients))
        first[order[1:]] = np.diff(patients[order]) != 0
    return first
