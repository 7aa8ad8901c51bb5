"""What an xlsx sheet says beyond calamine's values: number formats, and formulas without results."""

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from xml.etree import ElementTree

from plurisk.core.tables.formats.displays import zero_padded

# The built-in formats that show a time and no date.
_BUILT_IN = {"18": "h:mm", "19": "h:mm", "20": "h:mm", "21": "h:mm", "45": "mm:ss", "47": "mm:ss"}
_FORMULA = rb"<(?:\w+:)?f\b(?:[^<>]*/>|[^<]*</[^<>]*>)\s*"
_VALUE = rb"<(?:\w+:)?v>([^<]*)"
_PLACE = rb"""c\s(?=[^<>]*\br=["']([A-Z]+)([0-9]+))"""
# A format that shows only the time may still hide a whole date.
_LONGEST_DAYS = 7_000


@dataclass
class Corrections:
    """`cells` holds what to read in place of calamine's values, by row and then column, both from 0."""

    cells: defaultdict[int, dict[int, Any]] = field(default_factory=lambda: defaultdict(dict))
    uncalculated: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))


def column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def corrections(archive: zipfile.ZipFile, sheet: str) -> Corrections:
    parts = {name.lower(): name for name in archive.namelist()}

    def part(ending: str) -> bytes:
        name = next((name for lower, name in parts.items() if lower.endswith(ending.lower())), None)
        return archive.read(name) if name else b"<none/>"

    book = ElementTree.fromstring(part("workbook.xml"))
    (entry,) = (one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    (link,) = (one for one in ElementTree.fromstring(part("workbook.xml.rels")) if one.get("Id") == key)
    xml, found = part(link.get("Target", "").lstrip("/.")), Corrections()
    if formats := _formats(ElementTree.fromstring(part("styles.xml"))):
        styled = rb"""(?=[^<>]*\bs=["'](%b)["'])(?![^<>]*\bt=["'][^n])[^<>]*(?<!/)>\s*""" % b"|".join(formats)
        for cell in re.finditer(_PLACE + styled + b"(?:%b)?" % _FORMULA + _VALUE, xml):
            letters, row, style, value = cell.groups()
            if value and (shown := _shown(float(value), formats[style])) is not None:
                found.cells[int(row) - 1][column_number(letters) - 1] = shown
    if b"f>" in xml:
        formulas = re.findall(_PLACE + rb"([^<>]*)>\s*" + _FORMULA + b"(?:%b)?" % _VALUE, xml)
        # Some writers store 0 for each result, and ask Excel to calculate them all on opening.
        pending = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
        blank = (b"", b"0") if pending and all(value in (b"", b"0") for *_, value in formulas) else (b"",)
        for letters, row, attributes, value in formulas:
            if value in blank and not re.search(rb"""\bt=["']str""", attributes):
                found.cells[int(row) - 1][column_number(letters) - 1] = None
                found.uncalculated[column_number(letters) - 1].append(int(row))
    return found


def _formats(styles: ElementTree.Element) -> dict[bytes, str]:
    """By style, the formats that pad with zeros or show only a time, less their literal text."""
    codes = _BUILT_IN | {
        one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/*")
    }
    formats = {}
    for position, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        code = re.sub(
            r'(?i)"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|am/pm|a/p', "", codes.get(style.get("numFmtId"), "")
        )
        code = re.sub(r"[-() /]", "", code.partition(";")[0]).lower()
        if re.fullmatch(r"000+|(?=.*[hs])[hms:.0]+", code):
            formats[b"%d" % position] = code
    return formats


def _shown(value: float, code: str) -> object:
    """None where calamine's own reading is right."""
    if code.isdigit():
        return zero_padded(value, len(code)) if value.is_integer() else None
    of_day = 0 <= value < 1 and "h" in code
    return None if of_day or abs(value) > _LONGEST_DAYS else timedelta(milliseconds=round(value * 86_400_000))
