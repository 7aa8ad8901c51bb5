"""What a page is made of. Every string here is plain text, which the template escapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from plurisk.core.spreadsheet import BYTE_ORDER_MARK, csv_text
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import UNDEFINED, Format, interval
from plurisk.findings.topics import is_warning, topic_of

MOST_ROWS = 25
EVERY_ROW = 200
LIMITS = (
    "Explanations describe a model, not causes: changing a factor need not change a patient’s outcome. "
    "A range across models is an inner bound, not a confidence interval: other good models may lie outside "
    "it. plurisk is analysis software, not a certified medical device."
)

Chart = dict[str, Any]
Entry = str | float | Estimate | None


class Worded(Estimate):
    """An estimate that needs other decimals than the rest of its column."""

    text: str


@dataclass(frozen=True)
class Column:
    """Of text, unless it says how to `show` a number. A page puts a `remark` beneath the cell before it."""

    title: str
    show: Format | None = None
    remark: bool = False

    def text(self, entry: Entry) -> str:
        if entry is None:
            return "" if self.remark else UNDEFINED
        if isinstance(entry, Worded):
            return entry.text
        if isinstance(entry, str) or self.show is None:
            return str(entry)
        return interval(entry, self.show) if isinstance(entry, Estimate) else self.show(entry)


@dataclass(frozen=True)
class Table:
    """The page prints its first `most` rows, and its CSV file holds them all."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    most: int = MOST_ROWS

    @property
    def stacked(self) -> bool:
        """With this many estimates in a row, each interval goes beneath its value."""
        estimates = max((sum(isinstance(entry, Estimate) for entry in row) for row in self.rows), default=0)
        return estimates > 1 and estimates + sum(not column.remark for column in self.columns) > 7

    def csv(self) -> str:
        """An estimate takes three columns. Numbers have six significant figures, and shares run to 1."""
        bounded = [any(isinstance(row[j], Estimate) for row in self.rows) for j in range(len(self.columns))]
        header = [
            column.title + suffix
            for column, three in zip(self.columns, bounded, strict=True)
            for suffix in (("", " low", " high") if three else ("",))
        ]
        return BYTE_ORDER_MARK + csv_text([header, *(list(_cells(row, bounded)) for row in self.rows)])


def _cells(row: Sequence[Entry], bounded: Sequence[bool]) -> Iterator[object]:
    for entry, three in zip(row, bounded, strict=True):
        parts = (entry.value, entry.low, entry.high) if isinstance(entry, Estimate) else (entry, None, None)
        for part in parts[: 3 if three else 1]:
            yield float(f"{part:.6g}") if isinstance(part, float) else part


@dataclass(frozen=True)
class View:
    """A chart, and the numbers behind it. `label` names it where the reader has a choice.

    Its `warnings` and `sentences` are shown while it is the one chosen. Where the chart holds more than the
    `table`, its CSV file is of the `whole`.
    """

    chart: Chart
    table: Table | None = None
    label: str = ""
    warnings: Sequence[str] = ()
    sentences: Sequence[str] = ()
    whole: Table | None = None

    def csv(self) -> str | None:
        return table.csv() if (table := self.whole or self.table) else None


@dataclass(frozen=True)
class Figure:
    """With several views, the reader picks one from a list headed `choice`."""

    title: str
    caption: str
    views: Sequence[View]
    choice: str = ""
    first: int = 0

    @property
    def numbers(self) -> Table | None:
        """The table that a reader can unfold beneath the chart, if there is one chart, and it is short."""
        table = self.views[0].table if len(self.views) == 1 else None
        return replace(table, most=EVERY_ROW) if table and 0 < len(table.rows) <= EVERY_ROW else None


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Figure | Table | None] = ()
    text: str = ""
    facts: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Topic:
    """The findings on one topic, a line each."""

    topic: str
    text: str


def by_topic(findings: Sequence[Finding]) -> list[Topic]:
    """Those that are warnings are left for the page's own list of them."""
    topics: dict[str, list[str]] = {}
    for finding in findings:
        if not is_warning(finding):
            topics.setdefault(topic_of(finding), []).append(finding.message)
    return [Topic(topic, "\n".join(messages)) for topic, messages in topics.items()]


@dataclass(frozen=True)
class Report:
    """A report that is `undermined` opens with its warnings. `name` is the user's own for its result."""

    kind: str
    title: str
    subtitle: Sequence[str]
    findings: Sequence[Topic]
    warnings: Sequence[str]
    sections: Sequence[Section | None]
    undermined: bool = False
    summary: str = ""
    name: str = ""
    date: str = ""

    @property
    def filled(self) -> list[tuple[Section, list[Figure | Table]]]:
        """The sections that have anything to show, with their blocks."""
        each = [(one, [block for block in one.blocks if block]) for one in self.sections if one]
        return [(one, blocks) for one, blocks in each if blocks or one.facts or one.text]


def part_shown(shown: int, total: int, nouns: str, which: str = "first") -> str:
    """What a page says when it holds only a part, and nothing when it holds all."""
    return f" Only the {which} {shown:,} of {total:,} {nouns} are shown." if shown < total else ""


def no_signal_note(findings: Sequence[Finding]) -> str:
    """To stand above any chart of what a model has learned."""
    if any(finding.code == "no_signal" for finding in findings):
        return "No signal was shown, so what follows may all be chance. Read no risk factor from it."
    return ""
