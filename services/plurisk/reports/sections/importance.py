"""Which features models rely on, and whether they agree about that."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.explain import Explained
from plurisk.core.explain.across import AcrossModels, Reliance
from plurisk.core.explain.results import FeatureEffect
from plurisk.core.wording import Format, interval, joined, named, number, percent, whole
from plurisk.reports.charts.matrix import matrix_chart
from plurisk.reports.charts.rows import Row, Ruler, cloud_chart, estimates_chart
from plurisk.reports.layout import MOST_ROWS, Column, Entry, Figure, Finding, Table, View
from plurisk.reports.roster import Roster
from plurisk.reports.wording import Quantity, part_shown

_MOST_FEATURES = 20
_RULERS = {
    "brier": Ruler("Rise in the Brier score when the feature is shuffled", 0, show=number),
    "log_loss": Ruler("Rise in the log loss when the feature is shuffled", 0, show=number),
    "squared_error": Ruler("Rise in the squared error when the feature is shuffled", 0, show=number),
    "share": Ruler("Share of the whole", 0, percent=True, show=percent),
    "weight": Ruler("Sum of the products of weights", 0, show=number),
}


def ranking(explained: Explained) -> list[int]:
    """The features' positions, the most important over all models first."""
    cloud = np.array([[f.importance.value or 0.0 for f in entry.features] for entry in explained.models])
    sizes = np.abs(cloud) if explained.scale == "weight" else cloud
    return np.argsort(-sizes.mean(axis=0), kind="stable").tolist()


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
    rows = []
    for j in order[: _MOST_FEATURES if len(roster) != 4 else 12]:
        views = [entry.features[j] for entry in explained.models]
        estimates = [(series, view.importance) for series, view in zip(roster.series, views, strict=True)]
        note = _reliance_note(across.features[j]) if across else interval(views[0].importance, ruler.show)
        rows.append(Row(views[0].name, estimates, note))
    if roster.few:
        chart = estimates_chart(rows, roster.legend, ruler, bars=True)
        caption = "A longer bar means that the model leans more on the feature."
        if any(estimate.low is not None for row in rows for _, estimate in row.estimates):
            caption += " Whiskers are 95% confidence intervals."
    else:
        chart = cloud_chart(rows, roster.legend, ruler)
        caption = (
            "Dots are models. Far from zero, a feature matters more. A wide band means that they differ."
        )
    if across:
        caption += f" The right column counts the models that rely on it: {_criterion(explained)}."
    caption += part_shown(len(rows), len(order), "features", "top")
    return Figure(
        "Importance of each feature", caption, [View(chart, _table(explained, roster, order, ruler.show))]
    )


def _tested(feature: FeatureEffect) -> bool | None:
    return getattr(feature, "relevant", None)


def _criterion(explained: Explained) -> str:
    if _tested(explained.models[0].features[0]) is not None:
        return "its interval lies above zero"
    return "it has at least a tenth of the importance of their top feature"


def _reliance_note(feature: Reliance) -> str:
    return f"{sum(feature.relied_on):,} of {len(feature.relied_on):,}"


def _table(explained: Explained, roster: Roster, order: Sequence[int], show: Format) -> Table:
    """Of a crowd it holds the base model and the range."""
    entries, across = explained.models[: None if roster.few else 1], explained.across_models
    columns = [Column("Feature"), *(Column(name, show) for name in roster.names[: len(entries)])]
    rows: list[list[Entry]] = [
        [entries[0].features[j].name, *(entry.features[j].importance for entry in entries)] for j in order
    ]
    if across:
        columns += [Column("Lowest", show), Column("Highest", show), Column("Models that rely on it", whole)]
        for row, feature in zip(rows, (across.features[j] for j in order), strict=True):
            row += [feature.low, feature.high, sum(feature.relied_on)]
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


def reliance_findings(explained: Explained, roster: Roster, quantity: Quantity) -> list[Finding]:
    order, across = ranking(explained), explained.across_models
    if across is None:
        features = [explained.models[0].features[j] for j in order]
        top = [f for f in features if f.importance.value and _tested(f) is not False][:5]
        if not top:
            return [Finding("What matters", "No feature clearly matters to this model.")]
        text = f"The model leans most on {named(*(f.name for f in top))}."
        return [
            Finding("What matters", text + _directions([(f.name, f.direction) for f in top], quantity, ""))
        ]
    ranked = [across.features[j] for j in order]
    everyone = "Both models" if len(roster) == 2 else f"All {len(roster):,} models"
    shared = [f for f in ranked if f.relied_on_by == "all"]
    agreed = "No feature matters to every model."
    if shared:
        steady = [(f.name, f.directions[0]) for f in shared[:5] if f.sign_agreement == 1]
        agreed = f"{everyone} rely on {named(*(f.name for f in shared))}."
        agreed += _directions(steady, quantity, "in both, " if len(roster) == 2 else "in each, ")
    return [Finding("They agree", agreed), Finding("They disagree", _disagreement(ranked, roster, quantity))]


def _directions(features: Sequence[tuple[str, str | None]], quantity: Quantity, whose: str) -> str:
    moves = [
        f"{verb} with {named(*names)}"
        for verb, direction in (("rises", "increasing"), ("falls", "decreasing"))
        if (names := [name for name, own in features if own == direction])
    ]
    return f" On balance, {whose}predicted {quantity.noun} {', and '.join(moves)}." if moves else ""


def _disagreement(ranked: Sequence[Reliance], roster: Roster, quantity: Quantity) -> str:
    split, sentences = [f for f in ranked if f.relied_on_by == "some"], []
    if len(roster) == 2:
        for i, name in enumerate(roster.names):
            if own := [f.name for f in split if f.relied_on[i]]:
                sentences.append(f"Only {name} clearly relies on {named(*own)}.")
    elif split:
        # First come the features that divide the models most evenly, and by most.
        split.sort(key=lambda f: (f.low - f.high) * min(sum(f.relied_on), len(roster) - sum(f.relied_on)))
        listed = [f"{named(f.name)} ({_reliance_note(f)})" for f in split[:3]]
        rest = [f"{len(split) - 3:,} more"] if len(split) > 3 else []
        sentences.append(f"Only some models rely on {joined(listed + rest)}.")
    opposed = [
        f.name
        for f in ranked
        if {"increasing", "decreasing"}
        <= {d for d, relied in zip(f.directions, f.relied_on, strict=True) if relied}
    ]
    if opposed:
        sentences.append(
            f"They differ on whether {quantity.noun} rises or falls with {named(*opposed, most=3)}."
        )
    return (
        " ".join(sentences) or "On no feature: they rely on the same ones, and none in opposite directions."
    )
