"""The moments of prediction, and the flow of patients that leads to them."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import TypeAdapter

from plurisk.core.errors import InputError, quoted
from plurisk.core.limits import Limit, Limits
from plurisk.core.records.durations import (
    length,
    length_in_words,
    parsed_instant,
    parsed_length,
    time_in_words,
)
from plurisk.core.records.ids import Ids
from plurisk.core.records.recipe import MOMENT, EventOutcome, Recipe, Source
from plurisk.core.records.results import Stage
from plurisk.core.records.sources import Reader, Records, table_of, taken, together
from plurisk.core.tables.conditions import columns_in
from plurisk.core.tables.filtering import holds
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.table import Table, label
from plurisk.core.values import Bools, Floats, Ints, Remedy, Spec
from plurisk.core.wording import counted, named, sentence

Owners = NDArray[np.int32]
HAD_THE_OUTCOME = "Without the outcome so far"
PLACED = "With an id and a time"
_STAGES = TypeAdapter(list[Stage])


class Extraction(Spec):
    """A recipe is `new` until it is settled. `like` replays it for a dataset, and `serving` for a model."""

    recipe: Recipe
    purpose: Literal["new", "like", "serving"]
    as_of: str | None = None

    @property
    def optional(self) -> set[str]:
        """The index's columns that new records may lack."""
        index = self.recipe.stays
        own = {
            "new": set[str](),
            "like": {*index.keep, *self.recipe.hindsight},
            "serving": self.recipe.hindsight,
        }
        return own[self.purpose] - {index.time, self.recipe.key(index)}

    @property
    def outcome(self) -> EventOutcome | None:
        """The event that gives columns. For a model, it only says who has had it already."""
        return None if self.purpose == "serving" else self.recipe.event

    def instant(self, text: str, pointer: str) -> float:
        dated = self.recipe.dated
        if (found := parsed_instant(text) if dated else parsed_length(text)) is None:
            form = "dates, so give one in ISO 8601" if dated else "durations, so give one such as 36h"
            raise InputError(f"The recipe's times are {form}.", pointer)
        return found


@dataclass
class Flow:
    """`reached` has, for each patient, how many of the `stages` any row of theirs passed."""

    stages: list[Stage]
    reached: Ints

    def add(self, step: str, owners: Owners) -> None:
        self.reached[owners] = len(self.stages) + 1
        self.count(step, len(owners))

    def count(self, step: str, rows: int) -> None:
        self.stages.append(Stage(step=step, rows=rows, patients=(self.reached > len(self.stages)).sum()))

    def refusal(self, extraction: Extraction) -> InputError:
        recipe, pointer = extraction.recipe, "/recipe" if extraction.purpose == "new" else "/tables"
        last = next(k for k, one in enumerate(self.stages) if not one.rows)
        step, left = self.stages[last].step, counted(self.stages[max(last - 1, 0)].rows, "row")
        again = Remedy.question("The event can happen again", recipe={"outcome": {"recurs": True}})
        detail = (
            f"No moment of prediction is left. Of {left} of '{recipe.stays.table}', none passes this step: "
            f"{step}."
        )
        return InputError(detail, pointer, [again] * (step == HAD_THE_OUTCOME and pointer == "/recipe"))


@dataclass(frozen=True)
class Moments:
    """Moment i is `ids[owner[i]]`'s at `time[i]`, from row `row[i]` of `index`, whose own time is `start[i]`.

    `event` is that of the next outcome, and `until` the end of follow-up. Each is NaN for none, and `event`
    is infinite if it can't be known. `latest` is the last time that was read.
    """

    ids: Ids
    index: Table
    flow: Flow
    latest: float
    owner: Owners
    row: Ints
    start: Floats
    time: Floats
    event: Floats = field(default_factory=lambda: np.empty(0))
    until: Floats = field(default_factory=lambda: np.empty(0))

    def take(self, kept: Bools | Ints, step: str | None = None) -> Self:
        own: dict[str, Any] = {name: values[kept] for name, values in self._arrays.items() if len(values)}
        if step:
            self.flow.add(step, own.get("owner", self.owner))
        return replace(self, **own)

    @property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("owner", "row", "start", "time", "event", "until")}

    def dump(self) -> dict[str, bytes]:
        files = {name: io.BytesIO() for name in ("ids", "index", "arrays")}
        pq.write_table(pa.table({"id": self.ids.values}), files["ids"], use_dictionary=False)
        self.index.write(files["index"])
        np.savez(
            files["arrays"], allow_pickle=False, latest=self.latest, reached=self.flow.reached, **self._arrays
        )
        return {name: file.getvalue() for name, file in files.items()} | {
            "flow": _STAGES.dump_json(self.flow.stages)
        }

    @classmethod
    def load(cls, blobs: dict[str, bytes]) -> Self:
        arrays = dict(np.load(io.BytesIO(blobs["arrays"])))
        ids = Ids(pq.ParquetFile(io.BytesIO(blobs["ids"])).read(use_threads=False)["id"].combine_chunks())
        flow = Flow(_STAGES.validate_json(blobs["flow"]), arrays.pop("reached"))
        return cls(ids, Table.open(io.BytesIO(blobs["index"])), flow, float(arrays.pop("latest")), **arrays)


def paired(owner: Owners, time: Floats) -> NDArray[np.complex128]:
    """numpy sorts and searches complex numbers by their real part, and then their imaginary one."""
    pairs = np.empty(len(owner), np.complex128)
    pairs.real, pairs.imag = owner, time
    return pairs


def following(
    pairs: NDArray[np.complex128], owner: Owners, time: Floats, side: Literal["left", "right"]
) -> Floats:
    """Among sorted `pairs`, each owner's first time after this one, or with `left` at it, or else NaN."""
    found = np.append(pairs, -1)[np.searchsorted(pairs, paired(owner, time), side)]
    return np.where(found.real == owner, found.imag, np.nan)


def find_moments(extraction: Extraction, records: Records, limits: Limits) -> Moments:
    recipe, index, event = extraction.recipe, extraction.recipe.stays, extraction.recipe.event
    reader = Reader(recipe, records, index)
    stays = _stays(extraction, reader, limits)
    if not len(stays.owner):
        return stays
    ends = reader.times(stays.index, index.end) if index.end else np.full(stays.index.row_count, np.nan)
    if extraction.as_of:
        moments = _in_hospital(stays, ends, extraction.instant(extraction.as_of, "/as_of"), recipe.dated)
    else:
        step = f"Whose {named(index.end)} comes after the moment" if index.end else None
        moments = stays.take(~(ends[stays.row] <= stays.time), step)
    events, first, latest = None, np.full(len(stays.ids), np.nan), stays.latest
    if event and (found := _times(extraction, records, event, stays.ids, limits)):
        events, latest = found[0], max(latest, found[1])
        if not event.recurs:
            np.fmin.at(first, events.real.astype(np.int64), events.imag)
            moments = moments.take(~(first[moments.owner] <= moments.time), HAD_THE_OUTCOME)
    if index.every and not extraction.as_of:
        stop = np.fmin(ends[moments.row], first[moments.owner])
        if (endless := np.isnan(ends[moments.row])).any():
            stop[endless] = np.fmin(stop[endless], max(latest, _latest_of_features(recipe, records)) + 1)
        moments = _repeated(moments, length(index.every), stop, limits)
    if not event or extraction.purpose == "serving":
        return replace(moments, latest=latest)
    owner, time, until = moments.owner, moments.time, np.full(len(moments.time), np.nan)
    if isinstance(event.until, str):
        until = reader.times(moments.index, event.until)[moments.row]
        events = events if reader.found(event.until) else None
    elif event.until and (found := _times(extraction, records, event.until, stays.ids, limits)):
        # Someone whose periods have all ended was not followed at all.
        until = following(found[0], owner, time, "left")
        until = np.where(np.isnan(until) & np.isin(owner, found[0].real), time, until)
    elif event.until:
        events = None
    unknown = np.full(len(time), np.inf)
    return replace(
        moments,
        latest=latest,
        until=until,
        event=unknown if events is None else following(events, owner, time, "right"),
    )


def carried(recipe: Recipe) -> list[str]:
    """The index's columns that are needed once its rows are chosen."""
    index, event = recipe.stays, recipe.event
    late = [name for one in index.where if recipe.is_late(one) for name in columns_in([one])]
    used = [name for own in (*recipe.derived, *late) for name in sorted(recipe.made_of(own))]
    used = [name for name in used if f"{index.table}.{name}" in recipe.columns]
    until = event.until if event and isinstance(event.until, str) else None
    names = [*recipe.kept, recipe.key(index), index.time, index.end, until, *used]
    return [
        *dict.fromkeys(
            name
            for name in names
            if name and (name != recipe.patient or recipe.stay_id or not index.patient_id)
        )
    ]


def _stays(extraction: Extraction, reader: Reader, limits: Limits) -> Moments:
    """The index's rows that meet its conditions, each with its first moment."""
    recipe, index = extraction.recipe, extraction.recipe.stays
    key, names = recipe.key(index), carried(recipe)
    tests: list[tuple[str, Callable[[Table], Bools]]] = [
        (f"With {named(index.variable or '')} among {named(*map(label, index.codes))}", reader.coded)
    ] * bool(index.codes)
    for one in index.where:
        if not recipe.is_late(one):
            tests.append((sentence(one.words), lambda chunk, one=one: holds(chunk, one)))  # type: ignore[misc]
    placed = [key, *filter(None, [index.time])]
    tests.append((PLACED, lambda chunk: chunk.complete(placed)))
    early = [name for name in index.choosing if name not in recipe.derived and name != MOMENT]
    ids = Ids.of([pc.unique(chunk.cells(key)) for chunk in reader.chunks([key])])
    flow, counts, kept, latest = (
        Flow([], np.ones(len(ids), np.int64)),
        np.zeros(len(tests) + 1, np.int64),
        [],
        -np.inf,
    )
    for chunk in reader.chunks([*names, *early], extraction.optional - set(early)):
        owner, passing = ids.positions(chunk.cells(key)), np.ones(chunk.row_count, dtype=bool)
        counts[0] += chunk.row_count
        for k, (_, test) in enumerate(tests, 1):
            passing &= test(chunk)
            counts[k] += passing.sum()
            np.maximum.at(flow.reached, owner[passing & (owner >= 0)], k + 1)
        limits.enforce(Limit.ROWS, counts[-1], "rows in a dataset", reader.pointer)
        kept.append(taken(chunk, np.flatnonzero(passing), names))
        for name in filter(None, [index.time, index.end]):
            latest = np.fmax.reduce(reader.times(chunk, name), initial=latest)
    if not kept:
        raise InputError(f"Table '{index.table}' has no rows, so there is no patient.", reader.pointer)
    for step, count in zip(
        [f"Rows of {named(index.table)}", *(step for step, _ in tests)], counts.tolist(), strict=True
    ):
        flow.count(step, count)
    table = table_of({name: together(kept, name) for name in names}, counts[-1], kept[0].conventions)
    owner = ids.positions(table.cells(key))
    start = reader.times(table, index.time) if index.time else np.zeros(len(owner))
    if not index.time and len(np.unique(owner)) < len(owner) and "repeated_patients" not in recipe.as_sent:
        raise _repeated_patients(extraction, reader, ids, owner)
    return Moments(
        ids, table, flow, float(latest), owner, np.arange(len(owner)), start, start + length(index.offset)
    )


def _repeated_patients(extraction: Extraction, reader: Reader, ids: Ids, owner: Owners) -> InputError:
    recipe, file = extraction.recipe, reader.records.files(reader.source.table)[0]
    others = [Reader(recipe, reader.records, entry) for entry in recipe.features]
    unique = (one.name for one in file.columns if one.distinct == file.row_count)
    remedies = [
        Remedy.question(f"Match the tables on '{name}'", recipe={"stay_id": name})
        for name in unique
        if all(other.found(name) for other in others)
    ]
    accepted = {"as_sent": [*recipe.as_sent, "repeated_patients"]}
    remedies.append(Remedy.question(as_sent("give a patient's rows the same features"), recipe=accepted))
    twice = label(ids.values[np.bincount(owner).argmax()].as_py())
    return InputError(
        f"Table '{reader.source.table}' has several rows for {quoted([twice])}. Times are durations, so "
        "nothing says from which stay an event counts. Name the stay's column in stay_id, or the date in "
        "index.time.",
        reader.pointer,
        remedies[-4:] * (extraction.purpose == "new"),
    )


def _in_hospital(stays: Moments, ends: Floats, now: float, dated: bool) -> Moments:
    """Each patient's latest stay that has begun and not ended. One without an end lasts until the next."""
    begun, when = stays.take(stays.start <= now), time_in_words(now, dated)
    newest = np.full(len(stays.ids), -np.inf)
    np.maximum.at(newest, begun.owner, begun.start)
    end = ends[begun.row]
    there = begun.take((end > now) | (np.isnan(end) & (begun.start == newest[begun.owner])))
    order = np.lexsort((there.start, there.owner))
    last = np.sort(order[np.diff(there.owner[order], append=-1) != 0])
    return replace(there.take(last, f"In hospital at {when}"), time=np.full(len(last), now))


def _repeated(moments: Moments, every: float, stop: Floats, limits: Limits) -> Moments:
    counts = np.maximum(np.ceil((stop - moments.time) / every), 1)
    limits.enforce(Limit.ROWS, int(counts.sum()), "rows in a dataset", "/recipe/index/every")
    rows = np.arange(len(counts)).repeat(counts.astype(np.int64))
    repeated = moments.take(rows, f"A moment every {length_in_words(every)}")
    return replace(
        repeated, time=repeated.time + every * (np.arange(len(rows)) - np.searchsorted(rows, rows))
    )


def _times(
    extraction: Extraction, records: Records, source: Source, ids: Ids, limits: Limits
) -> tuple[NDArray[np.complex128], float] | None:
    """The patients' times, `paired` and sorted, and anyone's latest. None if new records lack them."""
    reader, key, time = (
        Reader(extraction.recipe, records, source),
        extraction.recipe.key(source),
        source.time or "",
    )
    empty = source.table in records.openers and not records.openers[source.table]
    if not empty and not all(map(reader.found, [time, *source.choosing])):
        return None
    found, latest = [np.empty(0, np.complex128)], -np.inf
    for chunk in reader.chunks([key, time, *source.choosing]):
        times = reader.times(chunk, time)
        latest, chosen = np.fmax.reduce(times, initial=latest), reader.chosen(chunk)
        if source.codes and (untimed := chosen & np.isnan(times)).any():
            raise InputError(
                f"In '{source.table}', {counted(int(untimed.sum()), 'event')} of the outcome has no "
                f"'{time}'. Mend the table, or leave such events out with a condition that '{time}' is "
                "present.",
                reader.pointer,
            )
        rows = np.flatnonzero(chosen & ~np.isnan(times))
        owner = ids.positions(chunk.cells(key).take(rows))
        found.append(paired(owner, times[rows])[owner >= 0])
        limits.enforce(Limit.ROWS, sum(map(len, found)), "events of an outcome", reader.pointer)
    return np.sort(np.concatenate(found)), float(latest)


def _latest_of_features(recipe: Recipe, records: Records) -> float:
    latest = -np.inf
    for (_, name), entry in {(one.table, one.time): one for one in recipe.features if one.time}.items():
        reader = Reader(recipe, records, entry)
        for chunk in reader.chunks([name]):
            latest = np.fmax.reduce(reader.times(chunk, name), initial=latest)
    return float(latest)
