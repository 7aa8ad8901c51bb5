"""From an uploaded file to its format, and to its bytes or its text."""

import gzip
import io
import re
import zlib
from pathlib import PurePosixPath
from typing import BinaryIO

from plurisk.core.errors import InputError
from plurisk.core.tables.formats.encodings import recoded
from plurisk.core.tables.options import EXTENSIONS, Format
from plurisk.core.tables.raw import Context
from plurisk.core.values import Remedy

PORTABLE = rb"(?s:.{40})ASCII SPSS PORT FILE|(?s:.{456,480})SPSSPORT"

_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "xlsx": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "spss": rb"\$FL[23]|" + PORTABLE,
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas": rb"HEADER RECORD\*{7}LIB|\x00{12}\xc2\xea\x81\x60",
}
# Also below a comment or a code fence, so that the refusal speaks of JSON.
_JSON_START = re.compile(rb'\s*(?:(?://|```).*\n\s*)?(?:\{|\[\s*[\[{\]"]|\[\s*$)')
_FOREIGN = {
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "an archive": rb"BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257})ustar",
    "an R data file": rb"RDX[23]\n|X\n\x00\x00",
    "an Arrow or Feather file": rb"ARROW1|FEA1",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\*|LIB CONTROL ",
    "an SQLite database": rb"SQLite format 3",
    "a web page or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|table|\?xml)",
}


def unpacked(source: BinaryIO, context: Context) -> BinaryIO:
    context.check_bytes(source.seek(0, io.SEEK_END))
    if _start(source)[:2] != b"\x1f\x8b":
        return source
    context.facts["compression"] = "gzip"
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=source, mode="rb") as packed:
            while block := packed.read(2**20):
                context.check_bytes(content.tell() + len(block))
                content.write(block)
    except (OSError, EOFError, zlib.error):
        raise InputError("The gzip file is cut short or damaged. Compress and upload it again.") from None
    return content


def binary_format(source: BinaryIO, context: Context) -> Format | None:
    """The format that the first bytes announce, or None for text."""
    start, stated = _start(source), context.options.format
    if not start:
        raise InputError("The file is empty.")
    found = next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)
    if stated and stated != found and (found or stated in _SIGNATURES):
        instead = f"is {found}" if found else "is damaged or of another format"
        raise InputError(
            f"format says {stated}, but the file {instead}. Leave format out.",
            "/format",
            [Remedy.upload("Know the format by the content", format=None)],
        )
    for what, signature in _FOREIGN.items():
        if re.match(signature, start):
            raise InputError(
                f"The file is {what}. Upload the table as CSV, xlsx or Parquet, plain or gzipped."
            )
    return found


def as_utf8(source: BinaryIO, name: str, context: Context) -> bytes:
    source.seek(0)
    data = source.read()

    def row_at(offset: int) -> str:
        unquoted = re.sub(rb'"[^"]*"', b"", data[:offset]) if not _JSON_START.match(data) else data[:offset]
        return f"row {len((unquoted + b'.').splitlines())}"

    try:
        text = recoded(data, row_at, context)
    except InputError:
        if context.options.encoding is None and re.search(rb"[\x00-\x08]", data[:2000]):
            raise _not_text(name) from None
        raise
    if re.search(rb"[\x00-\x08]", text[:200].partition(b"\n")[0]):
        raise _not_text(name)
    return text


def text_format(data: bytes, context: Context) -> Format:
    """JSON is told from JSON Lines later, by what follows its first value."""
    is_json = _JSON_START.match(data) and context.options.delimiter is None
    return context.options.format or ("json" if is_json else "csv")


def _not_text(name: str) -> InputError:
    extension = PurePosixPath(name.lower().removesuffix(".gz")).suffix[1:]
    if (claimed := EXTENSIONS.get(extension, extension)) in _SIGNATURES:
        return InputError(f"The file is named as {claimed}, but doesn't start like it. It may be damaged.")
    return InputError(
        "The file is in no format that can be read, or its text is not UTF-8, UTF-16 or Windows-1252. "
        "If it is text, give its encoding.",
        "/encoding",
    )


def _start(source: BinaryIO) -> bytes:
    source.seek(0)
    start = source.read(512)
    source.seek(0)
    return start
