"""Functions of release 0.1.0's command line that nothing uses any more. Only `old_names` leads here."""

import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from plurisk.cli.options import ReadingOptions
from plurisk.cli.terminal import show


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lay out each parameter that is a dataclass as that class's own parameters, for Typer to see."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)
    }
    flat = [one for name, one in own.items() if name not in groups]
    flat += [one for group in groups.values() for one in inspect.signature(group).parameters.values()]

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    keywords = [one.replace(kind=inspect.Parameter.KEYWORD_ONLY) for one in flat]
    gathered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathered.__annotations__ = {one.name: one.annotation for one in flat}
    return gathered


def as_flags(message: str) -> str:
    """A message of the service, with the fields that it names spelled as flags. What it quotes is kept."""
    reading = [field.name for field in fields(ReadingOptions)]
    compound = [name for name in reading if "_" in name] + ["patient_id", "search_space"]
    pattern = (
        r"(?<!\w)'.*?'(?!\w)|“.*?”"
        r"|\boutcome\.(type|positive|time|event|horizon|censored|competing)\b"
        rf"|(?<![\w/-])({'|'.join(compound)}|(?:{'|'.join(reading)})(?==))\b"
        r"|(?<=\bin )(not_missing|missing|numeric|categorical|text|exclude|features)\b(?=[.,]| to | or )"
        r"|^/(?:outcome/)?(\w+)(?=[\w/]*:)"
    )

    def flag(found: re.Match[str]) -> str:
        return f"--{found[found.lastindex].replace('_', '-')}" if found.lastindex else found[0]

    return re.sub(pattern, flag, message)


class _Opening(HTMLParser):
    """Gathers the text of the items in `<dl id="findings">` and `<aside id="warnings">`."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, list[str]] = {"dt": [], "dd": [], "li": []}
        self._part: str | None = None
        self._item: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if dict(attrs).get("id") in ("findings", "warnings"):
            self._part = tag
        elif self._part and tag in self.texts:
            self._item = tag
            self.texts[tag].append("")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._item:
            self._item = None
        elif tag == self._part:
            self._part = None

    def handle_data(self, data: str) -> None:
        if self._item:
            self.texts[self._item][-1] += data


def show_findings(report: Path) -> list[str]:
    """Print the findings, and return the warnings."""
    opening = _Opening()
    opening.feed(report.read_text(encoding="utf-8"))
    for topic, text in zip(opening.texts["dt"], opening.texts["dd"], strict=True):
        show(topic, [text])
    return opening.texts["li"]
