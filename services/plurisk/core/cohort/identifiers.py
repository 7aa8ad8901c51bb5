"""Recognising columns that name a row or a patient and say nothing about them."""

from plurisk.core.cohort.table import Column, Table


def is_identifier(table: Table, column: Column) -> bool:
    return column.type == "text" and column.distinct == table.row_count
