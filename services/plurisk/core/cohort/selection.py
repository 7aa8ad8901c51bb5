"""Which columns of a table a question uses as features."""

from collections import defaultdict
from dataclasses import dataclass

from plurisk.core.cohort.identifiers import is_identifier
from plurisk.core.cohort.question import Question
from plurisk.core.errors import InputError, quoted
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Notice

MAX_LEVELS = 1_000

_LEFT_OUT = {
    "identifier": "they look like identifiers. If one names the patient, give it as patient_id",
    "unusable_column": "they hold dates or free text",
    "constant_column": "they are empty or have the same value in every row",
}


@dataclass(frozen=True)
class Selection:
    """Column names as the table spells them."""

    features: list[str]
    categorical: list[str]
    patient_id: str | None
    warnings: list[Notice]


def left_out(code: str, names: list[str]) -> Notice:
    message = (
        f"{len(names)} column(s) are left out of the features, since {_LEFT_OUT[code]}: {quoted(names)}."
    )
    return Notice(code=code, message=message, columns=names)


def select_features(table: Table, question: Question, outcome_columns: list[str]) -> Selection:
    def named(field: str) -> dict[str, Column]:
        names = getattr(question, field) or []
        found = [table.find(name, f"/{field}/{i}") for i, name in enumerate(names)]
        return {column.name: column for column in found}

    patient_id = None if question.patient_id is None else table.find(question.patient_id, "/patient_id").name
    if patient_id in outcome_columns:
        raise InputError(f"Column '{patient_id}' is the outcome, so it can't be patient_id.", "/patient_id")
    reserved = {*outcome_columns, patient_id}
    asked, excluded, as_codes = named("features"), named("exclude"), named("categorical")
    if clash := [name for name in asked if name in reserved]:
        raise InputError(
            f"{quoted(clash)} is the outcome or patient_id, so it can't be a feature.", "/features"
        )

    chosen: list[Column] = []
    skipped: defaultdict[str, list[str]] = defaultdict(list)
    for column in asked.values() or table.columns:
        if column.name in reserved or column.name in excluded:
            continue
        wanted = column.name in asked or column.name in as_codes
        usable = column.type in ("numeric", "categorical") or column.name in as_codes
        if column.distinct + (column.missing > 0) <= 1:
            skipped["constant_column"].append(column.name)
        elif not wanted and is_identifier(table, column):
            skipped["identifier"].append(column.name)
        elif usable:
            chosen.append(column)
        elif wanted:
            raise InputError(
                f"Column '{column.name}' was read as {column.type}, which is no feature. "
                "To use its values as levels, list it in categorical.",
                "/features",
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
        )
    return Selection([c.name for c in chosen], [c.name for c in categorical], patient_id, warnings)
