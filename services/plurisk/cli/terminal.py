"""Printing. Names and cells come from users' files, so they are shown as text and never obeyed."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence

# Control characters, which start a terminal's escapes, and the marks that reverse the order of text.
_COMMANDS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDEST = 100


def plain(text: str) -> str:
    """On one line, with whatever a terminal would act on spelled out."""
    return _COMMANDS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    """A remark on the work in hand, to standard error."""
    print(plain(text), file=sys.stderr, flush=True)


def show(heading: str, paragraphs: Iterable[str], bullet: str = "") -> None:
    """A part of the result, to standard output. A pipe gets each paragraph on one line."""
    _print(heading, [_wrapped(paragraph, bullet) for paragraph in paragraphs])


def show_warnings(heading: str, warnings: Mapping[str, Sequence[str]]) -> None:
    """Each with its advice, whose lines stay whole, since flags are copied from them."""
    lines = [
        [_wrapped(text, "- "), *(f"      {plain(one)}" for one in own)] for text, own in warnings.items()
    ]
    _print(heading, [line for own in lines for line in own])


def show_table(heading: str, rows: Sequence[Sequence[str]], note: str = "") -> None:
    """The first row holds the titles."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells]
    _print(heading, [*lines, *[_wrapped(note)] * bool(note)] if cells[1:] else [])


def _wrapped(paragraph: str, bullet: str = "") -> str:
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(
        width, f"  {bullet}", "  " + " " * len(bullet), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(plain(paragraph))


def _print(heading: str, lines: Sequence[str]) -> None:
    if lines:
        text = "\n".join([plain(heading), *lines, ""])
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
