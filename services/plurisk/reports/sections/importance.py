"""Which features models rely on, and whether they agree about that."""

from collections.abc import Sequence

from plurisk.core.explain.across import AcrossModels, is_tested
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import ModelContributions
from plurisk.core.wording import Format, interval, number, percent, whole
from plurisk.findings.reliance import ranking, reliance_table
from plurisk.findings.subjects import FEW, Quantity
from plurisk.reports.charts.matrix import matrix_chart
from plurisk.reports.charts.rows import Row, Ruler, cloud_chart, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Entry, Figure, Table, View, part_shown
from plurisk.reports.roster import Roster

_MOST_FEATURES, _MOST_MODELS = 20, 200
_RULERS = {
    "brier": Ruler("Rise in the Brier score when the feature is shuffled", 0, show=number),
    "log_loss": Ruler("Rise in the log loss when the feature is shuffled", 0, show=number),
    "deviance": Ruler("Rise in the deviance when the feature is shuffled", 0, show=number),
    "squared_error": Ruler("Rise in the squared error when the feature is shuffled", 0, show=number),
    "share": Ruler("Share of the whole", 0, percent=True, show=percent),
    "weight": Ruler("Sum of the products of weights", 0, show=number),
}


def importance_figure(explained: Explained, roster: Roster, quantity: Quantity) -> Figure:
    order, across = ranking(explained), explained.across_models
    what = (
        "Mean size of the contribution"
        if explained.models[0].kind == "contributions"
        else "Typical swing of the curve"
    )
    ruler = _RULERS.get(explained.scale) or Ruler(
        f"{what} ({quantity.gap_unit})", 0, quantity.factor, show=quantity.gap
    )
    rows, relying = [], _relying(explained)
    for j in order[: _MOST_FEATURES if len(roster) != 4 else 12]:
        views = [entry.features[j] for entry in explained.models]
        estimates = [(series, view.importance) for series, view in zip(roster.series, views, strict=True)]
        note = f"{relying[j]:,} of {len(roster):,}" if relying else ""
        note = note if across else interval(views[0].importance, ruler.show)
        rows.append(Row(roster.phrases.titles.get(views[0].name, views[0].name), estimates, note))
    if roster.few:
        chart = estimates_chart(rows, roster.legend, ruler, bars=True)
        caption = "A longer bar means that the model gives the feature more weight."
        if any(estimate.low is not None for row in rows for _, estimate in row.estimates):
            caption += " Whiskers are 95% confidence intervals."
    else:
        chart = cloud_chart(rows, roster.legend, ruler, roster.names)
        caption = "Dots are models. Far from zero, a feature has more weight. The band is their range."
    title = "Importance of each feature"
    if isinstance(first := explained.models[0], ModelContributions):
        whom = "this patient" if len(first.rows) == 1 else f"these {len(first.rows):,} patients"
        title = f"Mean contributions for {whom}"
        caption = (
            f"It rests on {whom} alone. A feature in which they are ordinary comes out small, however much "
            "the model makes of it in others."
        )
    elif across and relying:
        caption += (
            " Each row counts the models that are shown to rely on it, allowing for the number of features."
        )
    elif not relying:
        caption += " This describes the fit, and is not tested against the outcomes."
    caption += part_shown(len(rows), len(order), "features", "top")
    shown, every = (_table(explained, roster, order, ruler.show, most) for most in (FEW, _MOST_MODELS))
    return Figure(title, caption, [View(chart, shown, whole=every)])


def _relying(explained: Explained) -> list[int]:
    """How many models are shown to rely on each feature. Empty for a method that tests nothing."""
    return reliance_table(explained).sum(axis=0).tolist() if is_tested(explained.models[0].features) else []


def _table(explained: Explained, roster: Roster, order: Sequence[int], show: Format, most: int) -> Table:
    """Of more than the `most` models, it holds the base model and the range."""
    entries, across = explained.models[: None if len(roster) <= most else 1], explained.across_models
    columns = [Column("Feature"), *(Column(name, show) for name in roster.names[: len(entries)])]
    rows: list[list[Entry]] = [
        [entries[0].features[j].name, *(entry.features[j].importance for entry in entries)] for j in order
    ]
    if across:
        relying = _relying(explained)
        columns += [Column("Lowest", show), Column("Highest", show)]
        columns += [Column("Models that rely on it", whole)] * bool(relying)
        for row, j in zip(rows, order, strict=True):
            row += [across.features[j].low, across.features[j].high, *relying[j : j + 1]]
    return Table("Importance", columns, rows)


def pairs_figure(
    roster: Roster, matrix: Sequence[Sequence[float | None]], title: str, caption: str, key: str, show: Format
) -> Figure | None:
    """Two models have one number between them, which needs no chart."""
    if len(roster) < 3:
        return None
    names, corner = roster.names[:MOST_ROWS], [row[:MOST_ROWS] for row in matrix[:MOST_ROWS]]
    if all(value is None for row in corner for value in row):
        return None
    columns = [Column("Model"), *(Column(name, show) for name in roster.names[:200])]
    rows = [[name, *row[:200]] for name, row in zip(roster.names[:200], matrix, strict=False)]
    view = View(matrix_chart(names, corner, key, show), Table(title, columns, rows))
    return Figure(title, caption + part_shown(len(names), len(roster), "models"), [view])


def rank_figure(across: AcrossModels, roster: Roster) -> Figure | None:
    caption = "The correlation between two models’ rankings of the features. At 1 they rank all alike."
    matrix = across.rank_agreement.matrix
    return pairs_figure(
        roster, matrix, "Agreement on the ranking", caption, "Spearman’s ρ", lambda v: f"{v:.2f}"
    )
