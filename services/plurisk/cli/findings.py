"""What a command prints when its work is done: the service's findings, as its report has them."""

from collections.abc import Callable, Iterable, Sequence

from plurisk.cli.terminal import show, show_table, show_warnings
from plurisk.core.values import Finding, Notice, Remedy
from plurisk.findings.assembly import estimates_of
from plurisk.findings.topics import is_warning
from plurisk.reports.layout import Column, Table, by_topic, no_signal_note, part_shown
from plurisk.reports.sections.ratios import coefficients_table
from plurisk.reports.sections.regression import regression_tables
from plurisk.reports.sections.table_one import patients_section
from plurisk.schemas.models import FittedModel

Advice = Callable[[Iterable[Remedy]], list[str]]


def show_opening(findings: Sequence[Finding], notices: Sequence[Notice], advice: Advice) -> None:
    """The warnings that undermine the result, and then the findings under their topics."""
    remedies = {notice.message: notice.remedies for notice in notices}
    grave = {one.message: advice(remedies.get(one.message, [])) for one in findings if is_warning(one)}
    show_warnings("Read this first", grave)
    for topic in by_topic(findings):
        show(topic.topic, topic.text.split("\n"))


def show_tables(tables: Sequence[Table], findings: Sequence[Finding]) -> None:
    if any(table.rows for table in tables):
        show("The tables", filter(None, [no_signal_note(findings)]))
    for table in tables:
        rows = [list(map(Column.text, table.columns, row)) for row in table.rows[: table.most]]
        note = table.caption + part_shown(len(rows), len(table.rows), "rows")
        show_table(table.title, [[column.title for column in table.columns], *rows], note.strip())


def show_other_warnings(findings: Sequence[Finding], notices: Sequence[Notice], advice: Advice) -> None:
    said = {finding.message for finding in findings}
    others = {one.message: advice(one.remedies) for one in notices if one.message not in said}
    show_warnings("Read before relying on this", others)


def model_tables(model: FittedModel) -> list[Table]:
    return list(filter(None, [coefficients_table(model), *regression_tables(model)]))


def table_one_of(model: FittedModel) -> list[Table]:
    phrases = estimates_of(model).phrases
    section = patients_section(model.cohort, model.exclusions, phrases, len(model.features))
    return [block for block in section.blocks if isinstance(block, Table)] if section else []
