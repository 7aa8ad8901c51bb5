"""What may be said of a result: its findings, and its report as data. Every string is plain text."""

from typing import Annotated, Any, Literal

from pydantic import Field

from plurisk.core.values import Finding, Result


class ColumnDocument(Result):
    title: str
    numeric: bool
    remark: bool = Field(description="It has no heading, and stands in small type beneath the cell before.")


class TableDocument(Result):
    type: Literal["table"] = "table"
    title: str
    caption: str
    columns: list[ColumnDocument]
    rows: list[list[str]] = Field(description="As the page prints them, which may be only the first.")
    row_count: int
    csv: str = Field(description="All of the rows.")


class ViewDocument(Result):
    label: str
    chart: dict[str, Any] = Field(description="Vega-Lite, in which a part's `narrow` is its form on a phone.")
    sentences: list[str]
    warnings: list[str]
    csv: str | None


class FigureDocument(Result):
    type: Literal["figure"] = "figure"
    title: str
    caption: str
    choice: str = Field(description="With several views, what the reader picks, such as `Patient`.")
    first: int = Field(description="The position of the view to show first.")
    views: list[ViewDocument]


class SectionDocument(Result):
    title: str
    text: str
    facts: list[tuple[str, str]]
    blocks: list[Annotated[FigureDocument | TableDocument, Field(discriminator="type")]]


class TopicDocument(Result):
    topic: str
    lines: list[str]


class ReportDocument(Result):
    kind: str
    title: str
    subtitle: list[str]
    summary: str = Field("", description="Of a study: in plain words, to come first.")
    name: str = Field("", description="The result's own.")
    date: str = Field("", description="On which the result was made.")
    findings: list[TopicDocument]
    warnings: list[str]
    undermined: bool = Field(description="Then the warnings come before the findings.")
    limits: str = Field(description="What no report can claim.")
    theme: dict[str, Any] = Field(description="The Vega-Lite configuration of every chart.")
    sections: list[SectionDocument]


class Findings(Result):
    items: list[Finding] = Field(description="Warnings that undermine the result come first.")
