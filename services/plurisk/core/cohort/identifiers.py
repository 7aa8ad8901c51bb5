"""Recognising columns that name a row or a patient and say nothing about them.

Dropping a real measurement is worse than keeping an identifier, so being all different is never enough for
a number. A column's name and counts decide whether its cells are read at all.
"""

import re

import numpy as np

from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Floats

_PERSON = "patient|pat|pt|subject|subj|usubj|participant|person|member|study"
_EPISODE = "record|case|stay|icustay|admission|hadm|encounter|episode|visit|sample|specimen|row|unique"
_NUMBER = "number|num|no|nr|nbr"
# Names are matched as lower-case words with single spaces between them.
_NAMES_A_PATIENT = re.compile(
    rf"id|pid|mrn|ssn|subject|participant|patient|id ?({_PERSON})|(.* )?mrn"
    rf"|(.* )?({_PERSON}) ?(id|identifier|key|code|{_NUMBER})|(.* )?(record|nhs) ?(id|{_NUMBER})"
)
_NAMES_A_ROW = re.compile(
    rf"(.* )?(id|identifier|uid|uuid|guid|seqn|accession)( \d+)?|id .*|(.* )?({_EPISODE}) ?(id|key|{_NUMBER})"
    r"|row ?names?|unnamed \d+"
)
_MAY_NAME_A_ROW = re.compile(rf"(.* )?({_NUMBER}|{_EPISODE}|code|key|index|serial|seq|ref)( .*)?")

_EDGE_COLUMNS = 3
_FEWEST_VALUES = 10
_TIES_EXPECTED = 15
# A few codes such as 01 and 02 are levels. Postcodes are too many to learn from.
_MOST_SITES = 20


def is_identifier(table: Table, column: Column) -> bool:
    present = table.row_count - column.missing
    if (
        column.type == "date"
        or column.written_as in ("clock", "pairs")
        or column.distinct < min(_FEWEST_VALUES, max(present, 2))
    ):
        return False
    name = name_words(column.name)
    nearly_unique = column.distinct >= 0.9 * present
    named = bool(_NAMES_A_PATIENT.fullmatch(name) or (nearly_unique and _NAMES_A_ROW.fullmatch(name)))
    if column.written_as == "codes" and (
        column.type == "text" or column.distinct > max(_MOST_SITES, present / 10)
    ):
        return True
    if column.type != "numeric":
        return named or (nearly_unique and present >= max(_FEWEST_VALUES, table.row_count / 2))
    if named:
        return _whole_numbers(table, column) is not None
    at_an_edge = column in (*table.columns[:_EDGE_COLUMNS], *table.columns[-_EDGE_COLUMNS:])
    if column.distinct < table.row_count or not (at_an_edge or _MAY_NAME_A_ROW.fullmatch(name)):
        return False
    # Measurements that are whole numbers tie by chance, as birthdays do. Numbers handed out never tie.
    values = _whole_numbers(table, column)
    return values is not None and present * (present - 1) / 2 >= _TIES_EXPECTED * float(np.ptp(values) + 1)


def may_name_patients(column: Column) -> bool:
    """Of a column that is no measurement. Postcodes and phone numbers are shared between patients."""
    return column.written_as is None or bool(_NAMES_A_PATIENT.fullmatch(name_words(column.name)))


def name_words(name: str) -> str:
    """`PatientID` and `patient_id` are both `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " no ")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _whole_numbers(table: Table, column: Column) -> Floats | None:
    values = table.numbers(column.name)
    values = values[~np.isnan(values)]
    return values if (values == np.floor(values)).all() else None
