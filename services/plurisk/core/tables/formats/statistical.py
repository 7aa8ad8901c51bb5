"""SPSS, Stata and SAS files, read by ReadStat, with their value labels and codes for missing."""

import io
import re
import warnings
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat
from babel.dates import get_day_names, get_month_names

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.displays import apply_display
from plurisk.core.tables.formats.encodings import recoded
from plurisk.core.tables.formats.header import HEAD_ROWS
from plurisk.core.tables.formats.parquet import widened
from plurisk.core.tables.formats.sheets import Sheet, chosen_table
from plurisk.core.tables.formats.source import PORTABLE
from plurisk.core.tables.raw import Context, RawColumn, RawTable, as_text, respelled, split_cells
from plurisk.core.tables.table import match
from plurisk.core.tables.typing.column_options import missing_ranges
from plurisk.core.values import Floats, Remedy
from plurisk.core.wording import by_count

_TRANSPORT_RECORD = 80
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}")
# By the code in a SAS file's header. ReadStat calls them by names that iconv doesn't know.
_MAC_CHARACTER_SETS = {69: "mac_roman", 70: "mac_arabic", 72: "mac_greek", 75: "mac_turkish"}
_NO_ANSWER = re.compile(
    r"(?i)\b(missing|unknown|refus\w+|do(es)?n.?t know|do not know|no (answer|data|response)|n/?a|dk"
    r"|not (known|done|recorded|measured|available|answered|stated|ascertained)|fehl(t|end\w*)|unbekannt"
    r"|keine angabe|inconnue?|manquante?|ne sait pas|desconocid[oa]|no sabe|ignorad[oa]|sconosciut[oa]"
    r"|mancante|onbekend)\b"
)
# SPSS shows the numbers from 1 by these names.
_NAMED = {
    "WKDAY": [get_day_names(locale="en")[day % 7] for day in range(-1, 6)],
    "MONTH": list(get_month_names(locale="en").values()),
}


def read_statistical(source: BinaryIO, context: Context) -> RawTable:
    kind, limits, options = context.facts["format"], context.limits, context.options
    source.seek(0)
    start = source.read(512)
    reader: Any = {
        "spss": pyreadstat.read_sav,
        "stata": pyreadstat.read_dta,
        "sas": pyreadstat.read_sas7bdat,
    }[kind]
    if transport := start.startswith(b"HEADER"):
        reader, source = pyreadstat.read_xport, _member(source, context)
    elif portable := re.match(PORTABLE, start):
        reader = pyreadstat.read_por
    elif kind == "sas" and options.encoding is None:
        options = context.options = options.model_copy(
            update={"encoding": _MAC_CHARACTER_SETS.get(start[70])}
        )
    # Where a file states no encoding, Latin-1 hands over its bytes, to be decoded as those of a CSV are.
    as_bytes = transport or kind == "stata" or (options.encoding and not portable)
    read = partial(_read, reader, source, **({"encoding": "iso-8859-1"} if as_bytes else {}))
    _, about = read(metadataonly=True, **({"user_missing": True} if reader is pyreadstat.read_sav else {}))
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
        column.labels = {
            as_text(code).strip(): text for code, text in about.variable_value_labels.get(name, {}).items()
        }
        columns.append(column)
    if as_bytes:
        _decode(columns, context)
    options = context.options = options.separated(
        [c.name for c in columns], ["numeric", "categorical", "text"]
    )
    for name, column in zip(about.column_names, columns, strict=True):
        _note_missing_codes(column, about.missing_ranges.get(name, []), context)
        display, as_stored = (
            about.original_variable_types.get(name) or "",
            match(column.name, options.numeric),
        )
        named = _NAMED.get(display.rstrip("0123456789."), []) if kind == "spss" else []
        labels, column.labels = column.labels or {str(n): text for n, text in enumerate(named, 1)}, {}
        if labels and options.value_labels and not as_stored:
            _apply_labels(column, labels, context)
        if column.numbers is not None:
            apply_display(column, display, bool(as_stored), context)
    return RawTable(columns, np.arange(1, height + 1))


def _member(source: BinaryIO, context: Context) -> BinaryIO:
    """One table of a transport file, as a file of its own. ReadStat would take the next one for more rows."""
    source.seek(0)
    data = source.read()
    if len(data) % _TRANSPORT_RECORD:
        raise InputError("The SAS transport file is cut short. Export and upload it again.")
    starts = [found.start() for found in _MEMBER.finditer(data) if not found.start() % _TRANSPORT_RECORD]
    spans: dict[str, tuple[int, int]] = {}
    for start, end in pairwise([*starts, len(data)]):
        header = data[start : start + 3 * _TRANSPORT_RECORD].decode("latin-1")
        name = header[2 * _TRANSPORT_RECORD + 8 :][: 32 if "MEMBV8" in header else 8].strip(spelling.PADDING)
        spans[f"{name} ({len(spans) + 1})" if name in spans else name] = start, end

    def alone(name: str) -> BinaryIO:
        return source if len(spans) == 1 else io.BytesIO(data[: starts[0]] + data[slice(*spans[name])])

    def surveyed(name: str) -> Sheet:
        cells, _ = _read(pyreadstat.read_xport, alone(name), encoding="iso-8859-1", row_limit=HEAD_ROWS)
        head = [list(cells), *(list(map(as_text, row)) for row in zip(*cells.values(), strict=True))]
        return Sheet(name, spans[name][1] - spans[name][0], head)

    return alone(chosen_table(list(spans), lambda: list(map(surveyed, spans)), "table", context))


def _read(reader: Any, source: BinaryIO, **arguments: Any) -> tuple[dict[str, Any], Any]:
    source.seek(0)
    # Its warnings quote the file, and would reach the log.
    with warnings.catch_warnings(action="ignore"):
        return reader(source, output_format="dict", disable_datetime_conversion=True, **arguments)


def _decode(columns: list[RawColumn], context: Context) -> None:
    """Decode names, labels and cells together, which ReadStat gave with a character for each byte."""
    places: dict[str, tuple[RawColumn, bool]] = {}
    for column in columns:
        places |= dict.fromkeys([column.name, *column.labels, *column.labels.values()], (column, False))
        if column.text is not None:
            foreign = column.text.filter(pc.invert(pc.string_is_ascii(column.text)))
            places |= dict.fromkeys(foreign.unique().to_pylist(), (column, True))
    data = "\0".join(places).encode("latin-1")

    def place(offset: int) -> str:
        text = list(places)[data.count(0, 0, offset)]
        column, in_cell = places[text]
        where = f"row {pc.index(column.text, text).as_py() + 1}" if in_cell else "the name or labels"
        return f"{where} of '{column.name}'"

    decoded = dict(zip(places, recoded(data, place, context).decode().split("\0"), strict=True))
    for column in columns:
        column.name = decoded[column.name]
        column.labels = {decoded[code]: decoded[text] for code, text in column.labels.items()}
        if column.text is not None and not pc.all(pc.string_is_ascii(column.text), min_count=0).as_py():
            distinct = column.text.unique().drop_null()
            respelled(column, distinct, [decoded.get(text, text) for text in distinct.to_pylist()])


def _note_missing_codes(column: RawColumn, ranges: list[dict[str, Any]], context: Context) -> None:
    ends = [(part["lo"], part["hi"]) for part in ranges]
    # ReadStat has already emptied the cells that hold a declared number, but not those with declared text.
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
    """Labels make a category if most codes have one. A scale may label just its ends, or just 999."""
    cells = column.text if column.numbers is None else column.numbers
    assert cells is not None
    distinct = pc.unique(cells).drop_null()
    codes = [as_text(code).strip() for code in distinct.to_pylist()]
    declared = spelling.declared_numbers(context.options.missing, context.options.decimal or ".")
    absent = {"", "nan", *context.options.missing, *map(as_text, declared)}
    if column.numbers is not None:
        for low, high in missing_ranges(column.name, context.options):
            absent |= {as_text(code) for code in distinct.to_pylist() if low <= code <= high}
    met = [code for code in codes if code in labels and code not in absent]
    bare = [code for code in codes if code not in labels and code not in absent]
    if not met:
        return
    levels = [code for code in met if not _NO_ANSWER.search(labels[code])]
    if column.numbers is not None and bare and len(levels) < max(3, 2 * len(bare)):
        _read_beside_labels(column, {code: labels[code] for code in met}, np.array(bare, float), context)
        return
    texts = ["" if code in absent else labels.get(code) or code for code in codes]
    if column.numbers is not None or not bare:
        column.order = [texts[j] for j in pc.sort_indices(distinct).to_pylist()]
    respelled(column, distinct, texts)
    column.labels = labels
    rest = f" {quoted(bare, 5)} {by_count(len(bare), 'has', 'have')} none, and stay as levels." * bool(bare)
    context.decide(column.name, "value_labels", f"Its codes are replaced with their labels.{rest}")


def _read_beside_labels(column: RawColumn, labels: dict[str, str], plain: Floats, context: Context) -> None:
    """Among amounts, a label names a code for missing, an end of the scale, or something in doubt."""

    def shown(codes: list[str]) -> str:
        return quoted((f"{code} = {labels[code]}" for code in codes), 5)

    kept = context.options.not_missing
    if missing := [code for code, text in labels.items() if _NO_ANSWER.search(text) and code not in kept]:
        column.missing_codes += [(float(code), float(code)) for code in missing]
        remedy = Remedy.upload("Keep the labelled values as amounts", not_missing=missing)
        message = f"Its labels show codes for missing, so these are missing: {shown(missing)}."
        context.decide(column.name, "labelled_missing", message, warn=True, remedies=[remedy])
    rest = [code for code in labels if code not in missing and code not in kept]
    # The two ends of a scale lie next to its other values, and a code doesn't.
    reach = max(1, np.ptp(plain) / 20, 1.5 * np.diff(np.sort(plain)).max(initial=0))
    judged = [code for code in rest if len(plain) > 4 or spelling.is_code(float(code))]
    if apart := [code for code in judged if np.abs(plain - float(code)).min() > reach]:
        remedy = Remedy.upload(
            "Count the labelled values far from the rest as missing",
            missing_in=[f"{column.name}:{code}" for code in apart],
        )
        message = f"Far from the rest it has {shown(apart)}. If that is no amount, give it in missing_in."
        context.ask(column.name, "partly_labelled", message, "keep the labelled values as amounts", remedy)
    elif rest:
        context.decide(
            column.name, "partly_labelled", f"It stays numeric, with labels only for {shown(rest)}."
        )
