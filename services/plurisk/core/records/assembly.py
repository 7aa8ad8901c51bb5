"""From moments and their features to a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.records.arithmetic import Formula, Operand
from plurisk.core.records.description import applies, described, follow_up_unit
from plurisk.core.records.durations import DAY, HOUR, MICROS, instant_text, length, length_in_words
from plurisk.core.records.features import Cells
from plurisk.core.records.moments import Extraction, Moments
from plurisk.core.records.recipe import MOMENT, EventOutcome, Recipe
from plurisk.core.records.results import Extracted
from plurisk.core.records.settling import SettledRecipe
from plurisk.core.records.sources import table_of
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.conditions import columns_in
from plurisk.core.tables.filtering import holds
from plurisk.core.tables.options import ReadAs, Reading
from plurisk.core.tables.spelling import level_key
from plurisk.core.tables.table import ColumnType, Conventions, Table
from plurisk.core.tables.typing.cells import values_and_codes
from plurisk.core.values import Floats, Notice
from plurisk.core.wording import sentence, share_of


def with_derived(
    extraction: Extraction, moments: Moments, features: Mapping[str, Cells]
) -> tuple[Moments, dict[str, Cells]]:
    """The moments that meet the index's last conditions, and their features and derived columns."""
    recipe, columns = extraction.recipe, dict(features)
    for name, text in recipe.derived.items():
        formula = Formula.of(text)
        try:
            operands = {
                one: _operand(recipe, moments, columns, one, name in recipe.hindsight)
                for one in formula.names
            }
            columns[name] = formula.of_columns(operands, len(moments.time))
        except ValueError as error:
            raise InputError(
                f"The formula of '{name}' can't be worked out. {error}", pointer_to("/recipe/derived", name)
            ) from None
    for k, condition in enumerate(recipe.stays.where):
        if recipe.is_late(condition):
            own = {name: _cells(recipe, moments, columns, name) for name in columns_in([condition])}
            kept = holds(_table(own), condition, f"/recipe/index/where/{k}")
            moments = moments.take(kept, sentence(condition.words))
            columns = {
                name: cells[kept] if isinstance(cells, np.ndarray) else cells.filter(kept)
                for name, cells in columns.items()
            }
    return moments, columns


def moment_cells(recipe: Recipe, moments: Moments) -> Cells:
    return (
        pa.array(moments.time.astype(np.int64), pa.timestamp("us")) if recipe.dated else moments.time / HOUR
    )


def index_cells(recipe: Recipe, moments: Moments, name: str) -> pa.ChunkedArray:
    own = recipe.stays.patient_id if name == recipe.patient and not recipe.stay_id else None
    return moments.index.cells(own or name).take(moments.row)


def _cells(recipe: Recipe, moments: Moments, columns: Mapping[str, Cells], name: str) -> Cells:
    if name == MOMENT:
        return moment_cells(recipe, moments)
    return columns[name] if name in columns else moments.index.cells(name).take(moments.row)


def _operand(
    recipe: Recipe, moments: Moments, columns: Mapping[str, Cells], name: str, in_hindsight: bool
) -> Operand:
    if isinstance(cells := _cells(recipe, moments, columns, name), np.ndarray):
        return Operand(cells)
    if pa.types.is_string(cells.type):
        raise ValueError(f"'{name}' holds words or grades.")
    if not pa.types.is_timestamp(cells.type):
        return Operand(np.asarray(cells, np.float64))
    times = np.asarray(cells.cast(pa.timestamp("us")).cast(pa.int64()).cast(pa.float64(), safe=False))
    # A later date had not been written down yet.
    return Operand(np.where(in_hindsight | (times <= moments.time), times / DAY, np.nan), is_date=True)


def _table(columns: Mapping[str, Cells]) -> Table:
    kinds: dict[pa.DataType, ColumnType] = {pa.string(): "categorical", pa.float64(): "numeric"}
    data = {
        name: pa.array(one, from_pandas=True) if isinstance(one, np.ndarray) else one
        for name, one in columns.items()
    }
    whole = pa.table(data)
    return Table.of(whole, [kinds.get(one, "date") for one in whole.schema.types])


def _outcome(event: EventOutcome, moments: Moments, records_end: float) -> dict[str, Floats]:
    """Someone who was followed for less than `within`, and had no event, has no flag."""
    within, known = length(event.within), moments.event != np.inf
    followed = np.clip(
        np.where(np.isnan(moments.until), records_end, moments.until) - moments.time, 0, within
    )
    happened = (after := moments.event - moments.time) <= followed
    flag = np.where(happened, 1, np.where(followed == within, 0, np.nan))
    time = np.where(happened, after, followed) / MICROS[follow_up_unit(event)]
    return {
        name: np.where(known, own, np.nan)
        for name, own in zip(event.columns, (flag, time, happened), strict=True)
    }


@dataclass(frozen=True)
class Extract:
    reading: Reading
    about: Extracted


def assemble(
    extraction: Extraction,
    settled: SettledRecipe,
    moments: Moments,
    features: Mapping[str, Cells],
    notices: Sequence[Notice] = (),
) -> Extract:
    recipe = extraction.recipe
    names = (entry.column(*one) for entry in recipe.features for one in recipe.features_of(entry))
    moments, made = with_derived(extraction, moments, {name: features[name] for name in names})
    if not len(moments.time):
        raise moments.flow.refusal(extraction)
    latest = max(moments.latest, -np.inf if settled.latest is None else settled.latest)
    if event := extraction.outcome:
        if event.records_end:
            latest = extraction.instant(event.records_end, "/recipe/outcome/records_end")
        made |= _outcome(event, moments, latest)
        # Only in the dataset's own copy, for its studies. Other records end elsewhere.
        end = instant_text(np.fmax.reduce(moments.until, initial=latest), recipe.dated)
        recipe = recipe.model_copy(update={"outcome": event.model_copy(update={"records_end": end})})
    table = _dataset(recipe, moments, made)
    warnings = [
        *settled.warnings,
        *{(one.code, *one.columns): one for one in reversed(notices)}.values(),
        *_about_columns(extraction, table),
        *_other_moments(extraction, moments),
    ]
    read_as = ReadAs(format="extraction", columns=settled.decisions)
    reading = Reading(table, read_as, [*{one.message: one for one in warnings}.values()])
    return Extract(reading, described(extraction, moments.flow.stages, latest))


def _dataset(recipe: Recipe, moments: Moments, made: dict[str, Cells]) -> Table:
    """Measurements were screened as they came. A count or a change is none, so features get no doubts."""
    index, units = moments.index, _units(recipe)
    kept = {name: index_cells(recipe, moments, name) for name in recipe.kept}
    ids = {name: kept.pop(name) for name in dict.fromkeys([recipe.patient, recipe.stay_id]) if name}
    grades = {
        name: _in_one_spelling(one) for name, one in made.items() if getattr(one, "type", None) == pa.string()
    }
    table = _table(ids | {MOMENT: moment_cells(recipe, moments)} | kept | made | grades)
    own = {name: index.find(name).model_dump(include={"type", "levels", "written_as"}) for name in kept}
    own |= {
        name: {"role": "identifier", "type": "text" if cells.type == pa.string() else "numeric"}
        for name, cells in ids.items()
    }
    own[MOMENT] = {"role": "date"}
    columns = {}
    for one in table.columns:
        role = "measurement" if one.type == "numeric" else "category"
        columns[one.name] = one.model_copy(
            update={"role": role, "unit": units.get(one.name)} | own.get(one.name, {})
        )
    if unscreened := {name: (columns[name], table.cells(name)) for name in [*kept, *recipe.derived]}:
        screened = screen_table(table_of(unscreened, table.row_count, table.conventions))
        columns |= {one.name: one for one in screened.columns}
    conventions = Conventions(
        units=units,
        labels={name: labels for name, labels in index.conventions.labels.items() if name in kept},
        missing_codes={name: gaps for name in kept if (gaps := recipe.reading(recipe.stays, name).missing)},
        recipe=recipe.model_dump_json(exclude_defaults=True),
    )
    return replace(table, columns=[*columns.values()], conventions=conventions)


def _in_one_spelling(cells: Cells) -> pa.Array:
    """Each chunk of events spelled a grade in its own commonest way."""
    distinct, codes = values_and_codes(pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells)
    texts = distinct.to_pylist()
    usual = {level_key(texts[k]): texts[k] for k in np.argsort(np.bincount(codes), kind="stable") if texts[k]}
    return pa.array([text and usual[level_key(text)] for text in texts], pa.string()).take(codes)


def _units(recipe: Recipe) -> dict[str, str]:
    units = {name: recipe.reading(recipe.stays, name).unit for name in recipe.kept}
    for entry in recipe.features:
        for variable, statistic in recipe.features_of(entry):
            reading = recipe.readings.get(entry.scope(variable) or "", {}).get(variable)
            unit = reading.unit if reading else None
            own = {"count": None, "any": None, "hours_since": "hours", "slope": unit and f"{unit} per hour"}
            units[entry.column(variable, statistic)] = own.get(statistic, unit)
    units |= {} if recipe.dated else {MOMENT: "hours"}
    units |= {recipe.event.columns[1]: follow_up_unit(recipe.event)} if recipe.event else {}
    return {name: unit for name, unit in units.items() if unit}


def _about_columns(extraction: Extraction, table: Table) -> Iterator[Notice]:
    recipe, event = extraction.recipe, extraction.outcome
    names = [*recipe.kept, *recipe.derived, *(event.columns[2:] if event else ())]
    if empty := [name for name in names if not table.find(name).distinct]:
        yield Notice(
            code="empty_columns",
            message=f"The tables give no value at all for {quoted(empty)}.",
            columns=empty,
        )
    if event and (short := table.find(event.name).missing - table.find(event.columns[2]).missing):
        message = (
            f"{sentence(share_of(short, table.row_count, 'row'))} were followed for less than "
            f"{length_in_words(length(event.within))} without the event, so '{event.name}' is empty there. "
            f"Study the time to the event, with '{event.columns[1]}' and '{event.columns[2]}', to use them."
        )
        yield Notice(code="short_follow_up", message=message, columns=[event.name])


def is_other_moment(extraction: Extraction, moments: Moments) -> np.ndarray:
    """Whether `as_of` lies at a point of the stay that the recipe's own moments don't cover."""
    index = extraction.recipe.stays
    offset, since = length(index.offset), moments.time - moments.start
    slack = max(abs(offset) / 4, HOUR)
    return (since < offset - slack) | ((since > offset + slack) & (not index.every))


def _other_moments(extraction: Extraction, moments: Moments) -> list[Notice]:
    if not (count := int(is_other_moment(extraction, moments).sum())):
        return []
    message = (
        f"In {share_of(count, len(moments.time), 'row')}, as_of is at another point of the stay than the "
        f"recipe's moment, which is {applies(extraction.recipe)}. A model of that moment was not checked "
        "for them."
    )
    return [Notice(code="other_moment", message=message)]
