"""A first pass over the events: where each patient's lie, what is amiss, and what values they have."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from plurisk.core.records.events import Chunk, Events, Reach, Series
from plurisk.core.records.moments import Moments
from plurisk.core.records.sources import Records
from plurisk.core.records.tallies import Tally
from plurisk.core.tables.spelling import level_key
from plurisk.core.values import Bools, Result

# How many patients have each variable is counted among about this many.
_SAMPLE = 5_000
_KEY = ["variable", "texts", "numbers", "sides", "units"]
_CELLS = pa.schema(
    {"variable": pa.string(), "texts": pa.string(), "numbers": pa.float64(), "sides": pa.int64()}
    | {"units": pa.string(), "counts": pa.int64(), "firsts": pa.int64()}
)
_PATIENTS = pa.schema({"variable": pa.string(), "owner": pa.int64()})


class Counts(Result):
    """Of one series' rows that its conditions keep. `owners` has each chunk's lowest and highest."""

    rows: Counter[str] = Field(default_factory=Counter)
    latest: float | None = None
    owners: list[tuple[int, int]] = Field(default_factory=list)

    @classmethod
    def of(cls, chunk: Chunk) -> Self:
        one, table, chosen = chunk.series.source, chunk.table, chunk.chosen
        untimed, matched = np.isnan(chunk.taken_at), chosen & (chunk.owner >= 0)
        placed = table.complete(filter(None, [chunk.series.recipe.key(one), one.variable])) & ~untimed
        rows = {
            "all": chosen,
            "matched": matched,
            "incomplete": chosen & ~placed & table.complete(filter(None, [one.value])),
            "pending": matched & ~untimed & np.isnan(chunk.known_at),
        }
        owners = chunk.owner[matched]
        latest = np.fmax.reduce(chunk.taken_at, initial=-np.inf)
        return cls(
            rows=Counter({name: np.count_nonzero(own) for name, own in rows.items()}),
            latest=latest if np.isfinite(latest) and not one.static else None,
            owners=[(owners.min(), owners.max()) if len(owners) else (0, -1)],
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        return cls(
            rows=sum((one.rows for one in parts), Counter()),
            latest=max((one.latest for one in parts if one.latest is not None), default=None),
            owners=[ends for one in parts for ends in one.owners],
        )


def sampled(moments: Moments) -> Bools:
    """For each of the ids, whether it is among the patients whose variables are counted."""
    owners, chosen = np.unique(moments.owner), np.zeros(len(moments.ids), dtype=bool)
    chosen[np.random.default_rng(0).permutation(owners)[:_SAMPLE]] = True
    return chosen


@dataclass(frozen=True)
class Values:
    """A series' distinct `cells` with their counts, and which sampled `patients` have each variable."""

    cells: pa.Table = field(default_factory=_CELLS.empty_table)
    patients: pa.Table = field(default_factory=_PATIENTS.empty_table)

    @classmethod
    def of(cls, events: Events, sample: Bools) -> Self:
        names, rows = pa.array(events.names, pa.string()), np.flatnonzero(sample.take(events.owner))
        cells = pa.table({"variable": names.take(events.variable), **vars(events.tally)}).cast(_CELLS)
        pairs = pa.array(events.variable[events.entry[rows]] * len(sample) + events.owner[rows]).unique()
        variable, owner = np.divmod(pairs.to_numpy(), len(sample))
        return cls(
            cells.filter(events.tally.counts > 0),
            pa.table({"variable": names.take(variable), "owner": owner}),
        )

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        every = [cls(), *parts]
        cells = pa.concat_tables(one.cells for one in every).group_by(_KEY, use_threads=False)
        patients = pa.concat_tables(one.patients for one in every).group_by(
            _PATIENTS.names, use_threads=False
        )
        summed = cells.aggregate([("counts", "sum"), ("firsts", "min")]).rename_columns(_CELLS.names)
        return cls(summed, patients.aggregate([]))

    def with_one_spelling(self) -> Self:
        """Files may spell a variable in different cases. In a short code, the case may be the meaning."""
        names, counts = self.cells.group_by("variable").aggregate([("counts", "sum")]).to_pydict().values()
        keys = {name: level_key(name) if len(name) > 2 else name for name in names}
        usual = {keys[name]: name for _, name in sorted(zip(counts, names, strict=True))}
        spelled, listed = (
            pa.array([usual[keys[name]] for name in names], pa.string()),
            pa.array(names, pa.string()),
        )
        cells, patients = (
            table.set_column(0, "variable", spelled.take(pc.index_in(table["variable"], listed)))
            for table in (self.cells, self.patients)
        )
        return self.total([type(self)(cells, patients)])

    def patient_counts(self) -> defaultdict[str, int]:
        counted = self.patients["variable"].combine_chunks().value_counts().to_pylist()
        return defaultdict(int, {one["values"]: one["counts"] for one in counted})

    def tallies(self, names: Sequence[str]) -> Iterator[Tally]:
        place = np.asarray(pc.index_in(self.cells["variable"], pa.array(names, pa.string())).fill_null(-1))
        order = np.lexsort((self.cells["firsts"].to_numpy(), place))
        tally = Tally(*(self.cells[name].to_numpy() for name in _CELLS.names[1:]))
        return map(tally.part, np.split(order, np.searchsorted(place[order], np.arange(len(names))))[1:])


@dataclass(frozen=True)
class Surveyed:
    series: Series
    counts: Counts
    values: Values


def survey_file(series: Series, records: Records, moments: Moments, position: int, new: bool) -> Surveyed:
    """One of a series' files. Only a `new` recipe needs the values."""
    reach, sample, counts, values = Reach(moments, series.span), sampled(moments), [], []
    for chunk in series.chunks(records, reach, position):
        counts.append(Counts.of(chunk))
        values += [Values.of(one, sample) for one in (chunk.events(reach, rounded=True) if new else ())]
    return Surveyed(series, Counts.total(counts), Values.total(values))
