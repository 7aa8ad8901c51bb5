"""The features of some moments, by a settled recipe."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from plurisk.core.records.events import Events, Series
from plurisk.core.records.moments import Moments, Owners
from plurisk.core.records.readings import Settling
from plurisk.core.records.settling import in_scope
from plurisk.core.records.statistics import Measurements, Windows, summarise
from plurisk.core.records.tallies import by_variable
from plurisk.core.records.variables import settle_again
from plurisk.core.tables import spelling
from plurisk.core.tables.refusals import one_refusal
from plurisk.core.values import Bools, Floats, Notice

# Numbers with NaN for missing, or else cells of any type.
Cells: TypeAlias = Floats | pa.Array | pa.ChunkedArray


@dataclass
class Features:
    """`notices` are about cells that were not taken as they stand, each with whose those are."""

    purpose: str
    columns: dict[str, Cells] = field(default_factory=dict)
    notices: list[tuple[Notice, Owners]] = field(default_factory=list)

    def add(self, series: Series, events: Iterable[Events], moments: Moments) -> None:
        words: list[str] = []
        starts, ends = np.array([entry.span for entry in series.entries]).T[:, :, None]
        count, times = len(moments.time), moments.time
        windows = Windows(
            np.tile(moments.owner, len(starts)),
            (times + starts).ravel(),
            (times + ends).ravel(),
            np.tile(times, len(starts)),
        )
        summaries = summarise(
            (self._measured(series, one, words) for one in events),
            windows,
            {one for entry in series.entries for one in entry.statistics or ()},
        )
        for k, entry in enumerate(series.entries):
            spread = summaries.spread(
                entry.statistics or (), len(series.variables), range(k * count, (k + 1) * count)
            )
            for name, variable, statistic, graded in series.columns_of[k]:
                cells = spread[statistic][variable]
                self.columns[name] = (
                    pa.array(words, pa.string()).take(pa.array(cells, from_pandas=True).cast(pa.int64()))
                    if graded
                    else cells
                )

    def _measured(self, series: Series, events: Events, words: list[str]) -> Measurements:
        """A grade's value is its place in `words`."""
        values, doubts = np.zeros(len(events.variable)), []
        for one, scope, places in self._variables(series, events):
            if one.reading.kind == "grades":
                values[places], own = one.reading.grades(one.tally)
                values[places] += len(words)
                words += own.to_pylist()
            elif one.reading.kind != "events":
                if self.purpose != "new":
                    settle_again(one)
                values[places] = own = one.reading.numbers(one.tally)
                doubts += [in_scope(doubt, scope, self.purpose) for doubt in one.doubts]
                if self.purpose != "new" and (one.done or np.isnan(own).any()):
                    self._say(one, np.isnan(own), events, places)
        if doubts:
            raise one_refusal(doubts)
        gaps = np.isnan(values)
        kept = ~gaps.take(events.entry) if gaps.any() else slice(None)
        return Measurements(
            events.owner[kept], events.time[kept], events.entry[kept], events.variable, values
        )

    def _variables(self, series: Series, events: Events) -> Iterable[tuple[Settling, str, np.ndarray]]:
        for (name, scope, title), places in zip(
            series.scopes, by_variable(events.variable, len(events.names))[1:], strict=True
        ):
            if scope and len(places):
                yield (
                    Settling(name, events.tally.part(places), series.recipe.readings[scope][name], title),
                    scope,
                    places,
                )

    def _say(self, one: Settling, gaps: Bools, events: Events, places: np.ndarray) -> None:
        tally = one.tally
        worded = np.array(
            [text.lower() not in spelling.MISSING_NUMBER for text in tally.texts[gaps]], dtype=bool
        )
        gaps[gaps] = worded | ~np.isnan(tally.numbers[gaps])
        said = {"detection_limits": (one.done.get("detection_limits"), tally.sides != 0)}
        if gaps.any():
            said["unusable_results"] = (
                f"What is no result, or an impossible one, counts as missing, such as {one.example(gaps)}.",
                gaps,
            )
        for code, (message, entries) in said.items():
            if message:
                notice = Notice(code=code, message=f"Variable {one.called}: {message}", columns=[one.name])
                self.notices.append((notice, np.unique(events.owner[np.isin(events.entry, places[entries])])))
