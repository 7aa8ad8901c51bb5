"""How models do at each horizon."""

from collections.abc import Sequence

from plurisk.core.evaluate.results import AtHorizon
from plurisk.core.values import Estimate
from plurisk.core.wording import percent, score, whole
from plurisk.findings.names import metric_name
from plurisk.reports.layout import EVERY_ROW, Column, Entry, Table
from plurisk.reports.roster import Roster
from plurisk.reports.sections.performance import guide_to

_KEYS = ("roc_auc", "brier", "calibration_slope")


def horizons_table(roster: Roster, each: Sequence[Sequence[AtHorizon]]) -> Table | None:
    """Of a crowd of models, the first."""
    listed = list(zip(roster.names, each if roster.few else each[:1], strict=False))
    rows: list[list[Entry]] = [
        [
            roster.phrases.duration(at.horizon),
            name,
            at.events,
            at.observed,
            at.predicted,
            *map(at.metrics.get, _KEYS),
        ]
        for at, name in sorted(
            ((at, name) for name, own in listed for at in own), key=lambda one: one[0].horizon
        )
    ]
    rows = [row for row in rows if isinstance(row[3], Estimate) and row[3].value is not None]
    columns = [Column("Horizon"), Column("Model", remark=True), Column("Events", whole)]
    columns += [Column("Observed", percent), Column("Predicted", percent)]
    columns += [Column(metric_name(key), score) for key in _KEYS]
    return Table("At each horizon", columns, rows, guide_to(_KEYS), EVERY_ROW) if rows else None
