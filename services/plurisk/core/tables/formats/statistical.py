"""SPSS, Stata and SAS files, read by ReadStat, with their value labels and codes for missing."""

import io
import warnings
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.parquet import widened
from plurisk.core.tables.raw import Context, RawColumn, RawTable, as_text, split_cells
from plurisk.core.tables.table import match

_TRANSPORT_RECORD = 80


def read_statistical(source: BinaryIO, context: Context) -> RawTable:
    kind, limits = context.facts["format"], context.limits
    source.seek(0)
    transport = source.read(6) == b"HEADER"
    if transport and source.seek(0, io.SEEK_END) % _TRANSPORT_RECORD:
        raise InputError("The SAS transport file is cut short. Export and upload it again.")
    sas = pyreadstat.read_xport if transport else pyreadstat.read_sas7bdat
    reader: Any = {"spss": pyreadstat.read_sav, "stata": pyreadstat.read_dta, "sas": sas}[kind]

    def read(**arguments: Any) -> tuple[dict[str, Any], Any]:
        source.seek(0)
        # Its warnings quote the file, and would reach the log.
        with warnings.catch_warnings(action="ignore"):
            return reader(source, output_format="dict", encoding=context.options.encoding, **arguments)

    _, about = read(metadataonly=True, **({"user_missing": True} if kind == "spss" else {}))
    width = len(about.column_names)
    context.check_size(about.number_rows or 0, width)
    context.check_bytes((about.number_rows or 0) * sum(about.variable_storage_width.values()))
    # A transport file doesn't state its rows, so read just enough of them to pass a limit.
    most = min(limits.max_rows, limits.max_cells // max(width, 1)) + 1
    data, _ = read(row_limit=0 if about.number_rows else most)
    height = max(map(len, data.values()), default=0)
    context.check_size(height, width)
    context.facts["encoding"] = about.file_encoding and about.file_encoding.lower()

    columns = []
    for name in about.column_names:
        text, numbers = [
            None if part is None else pa.chunked_array([part]) for part in split_cells(list(data.pop(name)))
        ]
        column = RawColumn(name or "", text, numbers)
        if column.numbers is not None and about.readstat_variable_types.get(name) == "float":
            column.numbers = widened(column.numbers.cast(pa.float32()))
        _note_missing_codes(column, about.missing_ranges.get(name, []), context)
        labels = about.variable_value_labels.get(name)
        if labels and context.options.value_labels and not match(column.name, context.options.numeric):
            _apply_labels(column, {as_text(code).strip(): text for code, text in labels.items()}, context)
        columns.append(column)
    return RawTable(columns, np.arange(1, height + 1))


def _note_missing_codes(column: RawColumn, ranges: list[dict[str, Any]], context: Context) -> None:
    ends = [(part["lo"], part["hi"]) for part in ranges]
    if words := [low for low, _ in ends if isinstance(low, str)]:
        if column.text is not None:
            column.text = pc.if_else(pc.is_in(column.text, pa.array(words)), None, column.text)
    else:
        column.missing_codes = [
            (max(-spelling.LARGEST, low), min(spelling.LARGEST, high)) for low, high in ends
        ]
    if ends:
        codes = (as_text(low) if low == high else f"{as_text(low)} to {as_text(high)}" for low, high in ends)
        context.decide(column.name, "missing_codes", f"The file declares {quoted(codes)} missing.")


def _apply_labels(column: RawColumn, labels: dict[str, str], context: Context) -> None:
    """Labels make a category only if every code has one. A scale may label just its ends, or just 999."""
    cells = column.text if column.numbers is None else column.numbers
    assert cells is not None
    distinct = pc.unique(cells).drop_null()
    codes = [as_text(code).strip() for code in distinct.to_pylist()]
    declared = spelling.declared_numbers(context.options.missing, context.options.decimal or ".")
    absent = {"", "nan", *context.options.missing, *map(as_text, declared)}
    met = [code for code in codes if code in labels and code not in absent]
    if met and (column.numbers is None or set(codes) <= labels.keys() | absent):
        text = pa.array(["" if code in absent else labels.get(code) or code for code in codes], pa.string())
        column.text, column.numbers = text.take(pc.index_in(cells, distinct)), None
        column.labels = labels
        context.decide(column.name, "value_labels", "Its codes are replaced with their labels.")
    elif met:
        context.decide(
            column.name,
            "partly_labelled",
            f"Only some values have labels ({quoted((f'{code} = {labels[code]}' for code in met), 5)}), "
            "so it stays numeric. If one of them means missing, give it in missing.",
            warn=True,
        )
