"""What a command prints when its work is done."""

from collections.abc import Iterable
from html.parser import HTMLParser
from pathlib import Path

from plurisk.cli.messages import as_flags
from plurisk.cli.terminal import show


def show_result(
    report: Path, more: Iterable[tuple[str, list[str]]], warnings: Iterable[str], kept_ids: list[str]
) -> None:
    """Print the report's findings, then `more` of them, then every warning, and where the results are."""
    warnings = [*show_findings(report), *warnings]
    for topic, paragraphs in more:
        show(topic, paragraphs)
    show("Read before relying on this", map(as_flags, dict.fromkeys(warnings)), "- ")
    show("These findings describe models, not causes. The report has the charts", [str(report)])
    show("Kept on the service", [", ".join(kept_ids)] if kept_ids else [])


def show_findings(report: Path) -> list[str]:
    """Print the findings, as read off the page, and return its warnings."""
    opening = _Opening()
    opening.feed(report.read_text(encoding="utf-8"))
    for topic, text in zip(opening.texts["dt"], opening.texts["dd"], strict=True):
        show(topic, [text])
    return opening.texts["li"]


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
