"""A report as data. It holds what the page holds, already worded."""

from plurisk.reports.charts.theme import CONFIG
from plurisk.reports.layout import LIMITS, Column, Figure, Report, Table
from plurisk.schemas.reports import (
    ColumnDocument,
    FigureDocument,
    ReportDocument,
    SectionDocument,
    TableDocument,
    TopicDocument,
    ViewDocument,
)


def report_document(report: Report) -> ReportDocument:
    sections = [
        SectionDocument(
            title=section.title,
            text=section.text,
            facts=list(section.facts),
            blocks=[
                figure_document(one) if isinstance(one, Figure) else table_document(one) for one in blocks
            ],
        )
        for section, blocks in report.filled
    ]
    return ReportDocument(
        kind=report.kind,
        title=report.title,
        subtitle=list(report.subtitle),
        summary=report.summary,
        name=report.name,
        date=report.date,
        findings=[TopicDocument(topic=one.topic, lines=one.text.split("\n")) for one in report.findings],
        warnings=list(report.warnings),
        undermined=report.undermined,
        limits=LIMITS,
        theme=CONFIG,
        sections=sections,
    )


def figure_document(figure: Figure) -> FigureDocument:
    views = [
        ViewDocument(
            label=view.label,
            chart=view.chart,
            sentences=list(view.sentences),
            warnings=list(view.warnings),
            csv=view.csv(),
        )
        for view in figure.views
    ]
    return FigureDocument(
        title=figure.title, caption=figure.caption, choice=figure.choice, first=figure.first, views=views
    )


def table_document(table: Table) -> TableDocument:
    return TableDocument(
        title=table.title,
        caption=table.caption,
        columns=[ColumnDocument(title=c.title, numeric=bool(c.show), remark=c.remark) for c in table.columns],
        rows=[list(map(Column.text, table.columns, row)) for row in table.rows[: table.most]],
        row_count=len(table.rows),
        csv=table.csv(),
    )
