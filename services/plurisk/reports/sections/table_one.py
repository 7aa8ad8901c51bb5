"""Who the patients are: the flow of rows from the upload to the analysis, and a Table 1."""

from collections.abc import Iterator

from plurisk.core.cohort.results import CohortSummary, ColumnSummary, Distribution, Exclusions, TableOne
from plurisk.core.cohort.titles import Phrases
from plurisk.core.wording import UNDEFINED, number, percent, plain, sentence, whole
from plurisk.reports.layout import Column, Entry, Section, Table, part_shown

_MOST_LINES = 40
_MOST_GROUPS = 4


def patients_section(
    summary: CohortSummary | None, exclusions: Exclusions, phrases: Phrases, features: int
) -> Section | None:
    """`features` counts all that the model has. A result stored without a summary gets no section."""
    if summary is None:
        return None
    described = _table_one(summary.table_one, phrases, features) if summary.table_one else None
    return Section("Patients", [_flow(summary, exclusions), described])


def _flow(summary: CohortSummary, exclusions: Exclusions) -> Table:
    left = summary.rows_uploaded
    rows: list[list[Entry]] = [["Read from the file", None, left]]
    for one in exclusions.conditions:
        rows.append([f"Whose {one.condition.words}", one.rows, left := left - one.rows])
    if summary.rows_added:
        rows.append(["Cut where a feature changes", None, left := left + summary.rows_added])
    steps = {
        "Not held out for validation": exclusions.held_out,
        "Each patient's first row": exclusions.later_visits,
        "With any time at risk": exclusions.not_at_risk,
        "With an outcome": exclusions.missing_outcome,
        "With a weight": exclusions.no_weight,
        "With every feature": exclusions.missing_features,
        "New to the model": exclusions.training_rows,
        "In the periods that count": exclusions.other_periods,
    }
    for step, count in steps.items():
        if count or step == "With an outcome":
            rows.append([step, count, left := left - count])
    rows.append(["Analysed", None, left])
    if summary.missing.rows and not exclusions.missing_features:
        rows.append(["Of those, with a missing feature", None, summary.missing.rows])
    columns = [Column("Step"), Column("Left out", whole), Column("Rows", whole)]
    return Table("From the upload to the analysis", columns, rows)


def _table_one(table: TableOne, phrases: Phrases, features: int) -> Table:
    groups = table.groups if len(table.groups) <= _MOST_GROUPS else []
    columns = [Column("Feature"), Column(f"All (n = {table.rows:,})")]
    sizes = [Column("", whole).text(group.rows) for group in groups]
    columns += [
        Column(f"{sentence(g.level or 'missing')} (n = {n})") for g, n in zip(groups, sizes, strict=True)
    ]
    columns += [
        Column("Missing", whole),
        *([Column("Standardised difference", _size)] if table.groups else []),
    ]
    rows = [line[: len(columns)] for one in table.columns for line in _lines(one, phrases, len(groups))]
    caption = (
        "The rows analysed, before any imputation. A number is its median [quartiles], and a level its count "
        "and its share of the rows that have a value. Where the missing are hidden, it is of all rows."
    )
    if table.weighted:
        caption += " Counts are of the rows, and all else is weighted, so describes their population."
    if table.groups:
        caption += (
            " The standardised difference compares the groups' means or shares, and with more than two "
            "groups is the mean over their pairs. Below 0.1 it is slight."
        )
    return Table(
        "Table 1", columns, rows, caption + part_shown(len(table.columns), features, "features"), _MOST_LINES
    )


def _lines(column: ColumnSummary, phrases: Phrases, groups: int) -> Iterator[list[Entry]]:
    """Of two levels, the second says it all."""
    name, parts = phrases.heading(column.name), [column.overall, *column.groups[:groups]]
    ending: list[Entry] = [column.overall.missing, column.standardized_difference]
    levels = column.overall.levels
    if not levels:
        yield [name, *map(_quartiles, parts), *ending]
        return
    for k in range(len(levels) == 2, len(levels)):
        yield [f"{name}: {levels[k].level}", *(_share(part, k) for part in parts), *ending]
        ending = ["", ""]


def _quartiles(part: Distribution) -> str:
    if part.median is None or part.lower_quartile is None or part.upper_quartile is None:
        return UNDEFINED
    return f"{plain(part.median, 4)} [{plain(part.lower_quartile, 4)}, {plain(part.upper_quartile, 4)}]"


def _share(part: Distribution, position: int) -> str:
    level = (part.levels or [])[position]
    return (
        UNDEFINED
        if level.share is None or level.count is None
        else f"{level.count:,} ({percent(level.share)})"
    )


def _size(difference: float) -> str:
    return f"{difference:.2f}" if difference < 10 else number(difference)
