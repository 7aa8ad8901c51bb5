"""A settled recipe on new records: datasets of them, or those that come with a request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError, pointer_to
from plurisk.core.limits import Limit, Limits
from plurisk.core.records.assembly import index_cells, is_other_moment, with_derived
from plurisk.core.records.description import applies
from plurisk.core.records.durations import HOUR, instant_text, length_in_words
from plurisk.core.records.events import Reach, Series
from plurisk.core.records.features import Features
from plurisk.core.records.ids import as_text
from plurisk.core.records.moments import Extraction, Moments, carried, find_moments
from plurisk.core.records.recipe import Readings, Recipe, Source
from plurisk.core.records.settling import about_rows
from plurisk.core.records.sources import Reader, Records, column_of
from plurisk.core.records.survey import Counts
from plurisk.core.tables.spelling import MISSING, tidy
from plurisk.core.tables.table import Column, Conventions, Table, folded, label
from plurisk.core.values import Cell, Notice, Row

_PLAIN = Conventions()
_UNNAMED = "the patient"


def replayed(
    recipe: Recipe, purpose: Literal["like", "serving"], as_of: str | None, readings: Readings
) -> Extraction:
    """With what a request adds on units and codes that the recipe has not met."""
    merged = {scope: dict(own) for scope, own in recipe.readings.items()}
    for scope, name, added in ((scope, *pair) for scope, own in readings.items() for pair in own.items()):
        at = pointer_to(pointer_to("/readings", scope), name)
        if (own := merged.get(scope, {}).get(name)) is None:
            raise InputError(f"The recipe has no variable '{name}' under '{scope}'.", at)
        if added.kind not in (None, own.kind) or (own.unit and added.unit not in (None, own.unit)):
            raise InputError(f"The kind and the unit of '{name}' are settled.", at)
        given = {
            field: value for field, value in added if field in added.model_fields_set and value is not None
        }
        more = {field: [*getattr(own, field), *getattr(added, field)] for field in ("missing", "drop_units")}
        merged[scope][name] = own.model_copy(update=given | more | {"convert": own.convert | added.convert})
    return Extraction(
        recipe=recipe.model_copy(update={"readings": merged}) if readings else recipe,
        purpose=purpose,
        as_of=as_of,
    )


def check_tables(extraction: Extraction, records: Records) -> None:
    """Refuse at once a table or a column that is needed and not there."""
    recipe = extraction.recipe
    needs: list[tuple[Source, list[str], Collection[str]]] = [
        (recipe.stays, carried(recipe), extraction.optional)
    ]
    needs += [(one.source, one.columns, one.optional) for one in Series.all_of(recipe)]
    for source, names, optional in needs:
        for file in records.files(source.table):
            if not source.join and (
                absent := [one for one in names if one not in optional and not column_of(file, one)]
            ):
                raise Reader(recipe, records, source).lacking(absent[0], file)
    if extraction.as_of:
        extraction.instant(extraction.as_of, "/as_of")


@dataclass(frozen=True)
class Replayed:
    """A patient's moment and its row, or else why the recipe gives them none."""

    patient_id: str | None
    moment: str | None
    row: Row | None
    notices: list[Notice]


@dataclass(frozen=True)
class Replay:
    """A model's recipe. It is quickest when it is kept and asked again."""

    recipe: Recipe

    @cached_property
    def _series(self) -> list[Series]:
        return Series.all_of(self.recipe)

    @cached_property
    def _columns(self) -> set[str]:
        """All that it may read, of any table."""
        recipe, names = self.recipe, {name for one in self._series for name in one.columns}
        for source in recipe.sources:
            names |= {recipe.key(source), source.time or "", *source.choosing}
            for join in source.join:
                names |= {join.on or "", join.to or "", *join.rename.values(), *join.choosing}
        return set(map(folded, {*names, *carried(recipe)}))

    def rows(
        self, sent: Mapping[str, Sequence[Row]], as_of: str | None, readings: Readings, limits: Limits
    ) -> list[Replayed]:
        """Each patient's moments in the index's order, and then the patients who have none."""
        extraction = replayed(self.recipe, "serving", as_of, readings)
        recipe, records = extraction.recipe, self._records(sent)
        moments, features = find_moments(extraction, records, limits), Features("serving")
        what = "moments in an immediate prediction (give as_of, or use batch-predictions)"
        limits.enforce(Limit.PREDICTION_ROWS, max(len(moments.time), len(moments.ids)), what, "/records")
        if not len(moments.ids):
            raise moments.flow.refusal(extraction)
        shared: list[Notice] = []
        for series in Series.all_of(recipe) if readings else self._series:
            reach, files = Reach(moments, series.span), records.files(series.source.table)
            chunks = [chunk for k in range(len(files)) for chunk in series.chunks(records, reach, k)]
            for notice, doubtful in about_rows(series, Counts.total([*map(Counts.of, chunks)])):
                if doubtful and notice.code not in recipe.as_sent:
                    raise InputError(notice.message, pointer_to("/records", series.source.table))
                shared.append(notice)
            events = [one for chunk in chunks for one in chunk.events(reach)]
            if chunks and not events and (series.source.value or series.source.is_wide):
                message = (
                    f"No row of '{series.source.table}' counts: none is of a variable that the model uses "
                    "and within its windows. Check the names and the times."
                )
                shared.append(Notice(code="no_events", message=message))
            features.add(series, events, moments)
        moments, columns = with_derived(extraction, moments, features.columns)
        kept = {name: index_cells(recipe, moments, name) for name in recipe.kept}
        columns |= {
            name: as_text(one) if pa.types.is_timestamp(one.type) else one for name, one in kept.items()
        }
        cells = [one.tolist() if isinstance(one, np.ndarray) else one.to_pylist() for one in columns.values()]
        rows = [
            {name: cell if cell == cell else None for name, cell in zip(columns, row, strict=True)}
            for row in zip(*cells, strict=True)
        ]
        other, found = is_other_moment(extraction, moments).tolist(), []
        for k, (row, owner, time) in enumerate(
            zip(rows, moments.owner.tolist(), moments.time.tolist(), strict=True)
        ):
            notices = [*shared, *(notice for notice, owners in features.notices if owner in owners)]
            if other[k]:
                since = length_in_words(round((time - moments.start[k]) / HOUR) * HOUR)
                message = (
                    f"as_of is about {since} into this stay, and the model was made for predictions "
                    f"{applies(recipe)}."
                )
                notices.append(Notice(code="other_moment", message=message))
            found.append(
                Replayed(_shown(row[recipe.patient]), instant_text(time, recipe.dated), row, notices)
            )
        return [*found, *_without_a_moment(moments)]

    def _records(self, sent: Mapping[str, Sequence[Row]]) -> Records:
        """One patient's rows need not say whose they are."""
        recipe, stays = self.recipe, sent.get(self.recipe.stays.table, ())
        key = folded(recipe.key(recipe.stays))
        ids = {
            label(cell)
            for row in stays
            for name, cell in row.items()
            if cell is not None and folded(name) == key
        }
        only = next(iter(ids), _UNNAMED) if len(ids) == 1 or len(stays) == 1 else None
        keys = {one.table: [recipe.key(one)] for one in recipe.sources}
        keys |= {
            join.table: [join.to or recipe.key(one)]
            for one in recipe.sources
            for join in one.join
            if not join.on
        }
        keys[recipe.stays.table] = [
            recipe.key(recipe.stays),
            *[recipe.patient] * (len(stays) == 1 and bool(recipe.stay_id)),
        ]
        return Records(
            {
                name: [
                    partial(
                        _table, rows, self._columns, dict.fromkeys(keys.get(name, ()) if only else (), only)
                    )
                ]
                * bool(rows)
                for name, rows in sent.items()
            },
            "records",
        )


def _shown(cell: Cell) -> str | None:
    return None if cell in (None, _UNNAMED) else label(cell)


def _without_a_moment(moments: Moments) -> list[Replayed]:
    stages, reached = moments.flow.stages, moments.flow.reached
    return [
        Replayed(
            _shown(moments.ids.values[owner].as_py()),
            None,
            None,
            [
                Notice(
                    code="no_moment",
                    message=(
                        "The model's recipe gives this patient no moment of prediction. They don't pass "
                        f"this step: {stages[reached[owner]].step}."
                    ),
                )
            ],
        )
        for owner in np.flatnonzero(reached < len(stages)).tolist()
    ]


def _table(rows: Sequence[Row], wanted: set[str], implied: Mapping[str, Cell]) -> Table:
    """A column holds numbers if all its cells are, and otherwise text."""
    columns, data, filled = [], {}, {folded(name): cell for name, cell in implied.items()}
    names = [name for name in sorted(set[str]().union(*rows)) if folded(name) in wanted]
    names += [name for name in implied if folded(name) not in map(folded, names)]
    for name in names[: 4 * len(wanted)]:
        cells = [row.get(name) for row in rows]
        if folded(name) in filled and None in cells:
            cells = [filled[folded(name)] if cell is None else cell for cell in cells]
        distinct = set(cells) - {None}
        if all(type(cell) in (int, float) and abs(cell) < 1e15 for cell in distinct):  # type: ignore[arg-type]
            data[name] = pa.array(cells, pa.float64())
        else:
            texts = {
                cell: None
                if (text := tidy(label(cell))).lower() in MISSING - {"na", "-"} or text == "NA"
                else text
                for cell in distinct
            }
            data[name] = pa.array([*map(texts.get, cells)], pa.string())
        kind = "text" if data[name].type == pa.string() else "numeric"
        columns.append(Column(name=name, type=kind, missing=data[name].null_count, distinct=len(distinct)))
    return Table(columns, len(rows), _PLAIN, pa.table(data))
