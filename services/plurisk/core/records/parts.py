"""Splitting an extraction by patient. A part reads only the chunks that the survey found its patients in."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from plurisk.core.records.events import Events, Reach, Series
from plurisk.core.records.features import Features
from plurisk.core.records.moments import Extraction, Moments
from plurisk.core.records.sources import CHUNK_ROWS, Records
from plurisk.core.records.survey import Counts

_FEW_EVENTS, _MOST_EVENTS, _MOST_CELLS = 2_000_000, 64_000_000, 16_000_000


def part_bounds(
    moments: Moments, counts: Sequence[Counts], columns: int, slots: int
) -> list[tuple[int, int]]:
    """Ranges of owners. If the files mix their patients, each part reads them all, so the parts are few."""
    events = sum(one.rows["matched"] for one in counts)
    widths = [high - low + 1 for one in counts for low, high in one.owners]
    read_once = len(moments.ids) * len(widths) // max(sum(widths), 1)
    needed = max(events / _MOST_EVENTS, len(moments.time) * columns / _MOST_CELLS)
    count = max(min(events // _FEW_EVENTS, max(read_once // 8, slots)), math.ceil(needed), 1)
    if count > slots:
        count += -count % slots
    owners = np.sort(moments.owner)
    edges = np.unique([*owners[np.arange(count) * len(owners) // count], owners[-1] + 1]).tolist()
    return list(pairwise(edges))


def features_of_part(
    extraction: Extraction, records: Records, part: Moments, counts: Sequence[Counts]
) -> Features:
    features = Features(extraction.purpose)
    for series, own in zip(Series.all_of(extraction.recipe), counts, strict=True):
        features.add(series, _events(series, records, part, own), part)
    return features


def _events(series: Series, records: Records, part: Moments, counts: Counts) -> Iterator[Events]:
    reach, ends = Reach(part, series.span), iter(counts.owners)
    least, most = part.owner.min(), part.owner.max()
    for position, file in enumerate(records.files(series.source.table)):
        own = (next(ends) for _ in range(0, file.row_count, CHUNK_ROWS))
        wanted = {k for k, (low, high) in enumerate(own) if low <= most and least <= high}
        for chunk in series.chunks(records, reach, position, wanted):
            yield from chunk.events(reach)
