"""Choosing the reader for a file."""

from typing import BinaryIO

from plurisk.core.errors import InputError, PluriskError
from plurisk.core.tables.formats.delimited import read_delimited
from plurisk.core.tables.formats.encodings import AS_UTF8
from plurisk.core.tables.formats.json_records import read_json
from plurisk.core.tables.formats.layout import drop_asked_rows
from plurisk.core.tables.formats.parquet import read_parquet
from plurisk.core.tables.formats.source import as_utf8, binary_format, text_format, unpacked
from plurisk.core.tables.formats.statistical import read_statistical
from plurisk.core.tables.formats.workbook import read_workbook
from plurisk.core.tables.raw import Context, RawTable

_BINARY = {
    "parquet": read_parquet,
    "xlsx": read_workbook,
    "xls": read_workbook,
    "spss": read_statistical,
    "stata": read_statistical,
    "sas": read_statistical,
}


def read_raw(source: BinaryIO, name: str, context: Context) -> RawTable:
    source = unpacked(source, context)
    kind = binary_format(source, context)
    data = b"" if kind else as_utf8(source, name, context)
    kind = context.facts["format"] = kind or text_format(data, context)
    try:
        if kind in _BINARY:
            table = _BINARY[kind](source, context)
        else:
            table = (read_json if kind in ("json", "jsonl") else read_delimited)(data, context)
    except PluriskError:
        raise
    except BaseException as error:
        # Libraries raise every kind of error on a damaged file, and a panic in Rust is not even an Exception.
        # Their text may quote a cell, so it goes no further.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        detail = f"The file can't be read as {kind}. It may be cut short, damaged or locked by a password."
        if kind in ("spss", "sas") and context.options.encoding is None:
            detail += " Or its text is not in the character set that it states: then give its encoding."
            raise InputError(detail, "/encoding", [AS_UTF8]) from None
        raise InputError(f"{detail} Export and upload it again.") from None
    drop_asked_rows(table, context)
    return table
