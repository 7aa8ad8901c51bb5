"""How far single patients' predictions move, with the sample and with the model."""

from collections.abc import Sequence

from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.studies.results import Stability
from plurisk.core.wording import percent, span, whole
from plurisk.findings.subjects import Quantity
from plurisk.findings.variety import threshold_format
from plurisk.reports.charts.theme import BLUE, INK, VERMILION, axis, layer, layered, rounded, sized
from plurisk.reports.layout import Chart, Column, Entry, Figure, Table, View

_INTERVAL, _RANGE = "95% interval", "Range of the members"


def stability_figure(stability: Stability, quantity: Quantity) -> Figure:
    show = quantity.show
    columns = [
        Column("Rows", whole),
        *(Column(title, show) for title in ("Consensus", "Lowest member", "Highest member")),
    ]
    rows: list[list[Entry]] = [[band.rows, band.value, band.low, band.high] for band in stability.bands]
    caption = (
        "Patients are grouped by the consensus’s prediction, and each group’s limits are averaged. The "
        "members’ range shows how far the choice of model matters. It is no confidence interval."
    )
    if stability.bootstraps:
        columns += [Column("Interval low", show), Column("Interval high", show)]
        for row, band in zip(rows, stability.bands, strict=True):
            row += [band.interval.low, band.interval.high] if band.interval else []
        caption += f" The 95% interval comes from {stability.bootstraps:,} refits to resampled cohorts."
    view = View(_chart(stability, quantity), Table("Stability", columns, rows))
    return Figure("How sure a single prediction is", caption, [view])


def _chart(stability: Stability, quantity: Quantity) -> Chart:
    x = axis("x", f"The consensus’s {quantity.noun}", quantity.is_share, 8)
    y = axis("y", f"Predicted {quantity.noun}", quantity.is_share, 6)
    limits = {
        _INTERVAL: [(b.value, b.interval.low, b.interval.high) for b in stability.bands if b.interval],
        _RANGE: [(b.value, b.low, b.high) for b in stability.bands] if stability.between_members else [],
    }
    colours = {name: colour for name, colour in ((_INTERVAL, BLUE), (_RANGE, VERMILION)) if limits[name]}
    key = {
        "field": "series",
        "scale": {"domain": list(colours), "range": list(colours.values())},
        "legend": {"title": None, "symbolType": "square"},
    }
    areas = [
        layer(
            "area",
            [
                {"series": name, "x": rounded(at), "y": rounded(low), "high": rounded(high)}
                for at, low, high in own
            ],
            {"x": x, "y": y, "y2": {"field": "high"}, "color": key},
            opacity=0.2 if name == _INTERVAL else 0.5,
        )
        for name, own in limits.items()
    ]
    middle = [
        {"x": rounded(band.value), "y": rounded(band.value)}
        | {
            "tip": f"Consensus: {quantity.show(band.value)}"
            + "".join(f"\n{name}: {span(*own[k][1:], quantity.show)}" for name, own in limits.items() if own)
        }
        for k, band in enumerate(stability.bands)
    ]
    return sized(740, 260) | {"layer": layered(*areas, layer("line", middle, {"x": x, "y": y}, color=INK))}


def movement_table(stability: Stability, quantity: Quantity) -> Table | None:
    kinds = {
        "Resampling the cohort": stability.between_resamples,
        "Swapping the member": stability.between_members,
    }
    rows: list[list[Entry]] = [
        [name, one.prediction.median, one.prediction.p90, one.decisions] for name, one in kinds.items() if one
    ]
    at = "" if stability.threshold is None else f" at {threshold_format(quantity)(stability.threshold)}"
    columns = [
        Column("Cause"),
        Column("A typical patient", quantity.gap),
        Column("One in ten, at least", quantity.gap),
        Column(f"Decisions changed{at}", percent),
    ]
    caption = f"The average gap between two models’ predictions for one patient, in {quantity.gap_unit}."
    return Table("What moves a prediction", columns, rows, caption) if rows else None


def decisions_table(found: Sequence[Multiplicity], quantity: Quantity) -> Table | None:
    shares = {
        "flagged_by_base": "Flagged by the base model",
        "flagged_by_all": "Flagged by every model",
        "flagged_by_any": "Flagged by at least one",
        "ambiguity": "Decision depends on the model",
        "discrepancy": "Most that one model changes",
    }
    rows = [
        [one.threshold, *(getattr(one, name) for name in shares)]
        for one in found
        if one.threshold is not None
    ]
    columns = [
        Column("Threshold", threshold_format(quantity)),
        *(Column(title, percent) for title in shares.values()),
    ]
    caption = (
        "Shares of all patients, who are flagged at or above the threshold. The last two columns "
        "are known as ambiguity and discrepancy."
    )
    return Table("Decisions at each threshold", columns, rows, caption) if rows else None
