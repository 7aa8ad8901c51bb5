"""Printing. Names and cells come from users' files, so they are shown as text and never obeyed."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable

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
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(
        width, f"  {bullet}", "  " + " " * len(bullet), break_long_words=False, break_on_hyphens=False
    )
    if lines := [wrapper.fill(plain(paragraph)) for paragraph in paragraphs]:
        text = "\n".join([plain(heading), *lines, ""])
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
