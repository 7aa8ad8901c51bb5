"""What is done about doubtful values: codes for missing, impossible numbers and second units."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import scipy

from plurisk.core.cohort.decisions import Decisions, as_sent
from plurisk.core.cohort.outcome.kinds import Observed
from plurisk.core.cohort.selection import optional_column
from plurisk.core.matrix import Feature
from plurisk.core.screening.copies import evenly_spaced
from plurisk.core.screening.corrections import Ranges, as_entries, within
from plurisk.core.tables.table import Doubt, Table
from plurisk.core.values import Bools, Remedy
from plurisk.core.wording import listed, plain

_FEWEST_VALUES = 10
_ANOTHER_SCALE = 1.5


def check_values(
    table: Table,
    names: Iterable[str],
    observed: Observed | None,
    decisions: Decisions,
    known: Mapping[str, Ranges],
) -> None:
    """Of these columns, but for those that are as sent. A model has settled the ranges that are `known`."""
    asked = decisions.now
    said, kept = asked.missing_ranges(table), {optional_column(table, name) for name in asked.as_sent}
    converted = {table.find(name).name: [(one.low, one.high)] for name, one in asked.convert.items()}
    clear: dict[str, list[tuple[str, Doubt]]] = {}
    for name in (name for name in names if name not in kept):
        settled = [one for ranges in (said, converted, known) for one in ranges.get(name, [])]
        for doubt in (one for one in table.find(name).doubts if one.values):
            rows = within(table.numbers(name), doubt.values) & ~within(table.numbers(name), settled)
            if not rows.any():
                continue
            message = f"Column '{name}': {doubt.message}"
            # Far values may be real after all, if they are outcomes or if they tell the outcome.
            if (
                doubt.code == "impossible_values"
                and observed
                and (name in observed.outcome.columns or _tell(rows, observed))
            ):
                message = (
                    f"{message.rpartition('. ')[0]}. They may be slips or real, and bear on the outcome."
                )
            elif doubt.clear:
                clear.setdefault(doubt.code, []).append((name, doubt))
                continue
            decisions.doubt(doubt.code, message, [name], *_remedies(name, doubt))
    for code, found in clear.items():
        counts = Counter[str]()
        for name, doubt in found:
            counts[name] += int(within(table.numbers(name), doubt.values).sum())
        each = listed((f"{count:,} in '{name}'" for name, count in counts.items()), 20)
        what = "Codes for missing" if code == "missing_code" else "Values that can't be measurements"
        entries = [entry for name, doubt in found for entry in as_entries(name, doubt.values)]
        undo = as_sent(*counts, label="They are real values")
        decisions.decide(code, f"{what} are read as gaps: {each}.", list(counts), undo, missing_in=entries)


def _tell(rows: Bools, observed: Observed) -> bool:
    """Whether these rows' outcomes lie far from the others', beyond chance."""
    y, own = observed.target.y, rows[observed.known]
    if not 1 < own.sum() < len(own) or not y.std():
        return False
    gap = abs(y[own].mean() - y[~own].mean()) / y.std()
    if not np.isin(y, (0, 1)).all():
        return bool(gap > max(1, 4 / np.sqrt(own.sum())))
    return bool(
        gap > 0.8 and scipy.stats.binomtest(int(y[own].sum()), int(own.sum()), y.mean()).pvalue < 1e-3
    )


def _remedies(name: str, doubt: Doubt) -> Iterator[Remedy]:
    for change in doubt.conversions:
        how = f"× {plain(change.factor)}" if change.factor >= 1 else f"÷ {plain(1 / change.factor)}"
        moved = f"{'+' if change.offset > 0 else '−'} {plain(abs(change.offset))}, then " * bool(
            change.offset
        )
        yield Remedy.question(
            f"Convert those values of '{name}' ({moved}{how})", convert={name: change.model_dump()}
        )
    yield Remedy.question(
        f"Count those values of '{name}' as missing", missing_in=as_entries(name, doubt.values)
    )
    yield as_sent(name)


def check_scales(table: Table, features: Sequence[Feature], decisions: Decisions) -> None:
    """A second cohort's column may be wholly in another unit than the model's."""
    for feature in features:
        column, low, high = table.find(feature.name), feature.low, feature.high
        if (
            low is None
            or high is None
            or low < 0
            or column.type != "numeric"
            or column.distinct < _FEWEST_VALUES
        ):
            continue
        values = evenly_spaced(table.numbers(column.name))
        values = values[values > 0]
        if feature.name in decisions.asked.as_sent or len(values) < _FEWEST_VALUES:
            continue
        if not (low / _ANOTHER_SCALE <= (middle := float(np.median(values))) <= high * _ANOTHER_SCALE):
            message = (
                f"Column '{column.name}' has a median of {plain(middle)}, where the model's values run from "
                f"{plain(low)} to {plain(high)}. If it is in another unit, upload it in the model's."
            )
            decisions.doubt("other_unit", message, [column.name], as_sent(feature.name))
