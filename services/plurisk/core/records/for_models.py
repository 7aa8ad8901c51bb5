"""What a recipe tells a question about its dataset, and the part of it that a model keeps."""

from collections import defaultdict
from collections.abc import Collection
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from plurisk.core.records.durations import DAY, HOUR, MICROS, length, parsed_instant, parsed_length
from plurisk.core.records.recipe import (
    MOMENT,
    Entry,
    EventOutcome,
    Readings,
    Recipe,
    Source,
    Statistic,
)
from plurisk.core.tables.conditions import columns_in
from plurisk.core.tables.table import Conventions, Table
from plurisk.core.untrusted_json import bulk_of, validated
from plurisk.core.values import Bools, Floats

S = TypeVar("S", bound=Source)
_MOST_RECIPE_VALUES = 1_000_000


def recipe_of(conventions: Conventions) -> Recipe | None:
    return Recipe.model_validate_json(conventions.recipe) if conventions.recipe else None


def no_features(recipe: Recipe) -> set[str]:
    """The columns that say who, when, and how it ended."""
    return {recipe.patient, recipe.stay_id or MOMENT, MOMENT, *recipe.hindsight}


def event_behind(table: Table, name: str) -> EventOutcome | None:
    """If the column is an extraction's flag of an event."""
    event = recipe.event if (recipe := recipe_of(table.conventions)) else None
    return event if event and event.name == name else None


def _moments(table: Table) -> Floats:
    """In microseconds."""
    if table.find(MOMENT).type == "date":
        return np.asarray(table.cells(MOMENT).cast(pa.int64()))
    return np.rint(table.numbers(MOMENT) * HOUR)


def repeated_moments(table: Table) -> tuple[str, Floats] | None:
    """If a recipe repeats its moment: a name for how long after its stay's first each row's is, and that."""
    if not ((recipe := recipe_of(table.conventions)) and recipe.stays.every):
        return None
    table, unit = table.choosing(None), "hours" if length(recipe.stays.every) < DAY else "days"
    stay = table.unlabelled_codes(recipe.stay_id or recipe.patient)[0]
    moments, first = _moments(table), np.full(stay.max() + 1, np.inf)
    np.minimum.at(first, stay, moments)
    return f"{unit} since the first moment", np.round((moments - first[stay]) / MICROS[unit], 6)


def runs_from_the_moment(table: Table, time: str) -> bool:
    """Whether this is an extraction's own time to its event."""
    event = recipe.event if (recipe := recipe_of(table.conventions)) else None
    return event is not None and time in event.columns


def too_recent(table: Table, name: str) -> Bools:
    """The moments so near the end of the records that, of the flag `name`, only events can be known.

    Keeping those events would overstate every risk. None are left out if the rest lack one of the outcomes.
    """
    none = np.zeros(table.row_count, dtype=bool)
    if not ((event := event_behind(table, name)) and event.records_end):
        return none
    end = (parsed_instant if table.find(MOMENT).type == "date" else parsed_length)(event.records_end) or 0
    recent, flags = _moments(table) + length(event.within) > end, table.numbers(name)
    return recent if np.isnan(flags[recent]).any() and {0, 1} <= set(flags[~recent].tolist()) else none


def statistics_in(conventions: Conventions) -> dict[str, Statistic]:
    """Of each column that summarises events."""
    recipe = recipe_of(conventions)
    each = [(entry, one) for entry in recipe.features for one in recipe.features_of(entry)] if recipe else []
    return {entry.column(*one): one[1] for entry, one in each}


def tallies_in(conventions: Conventions) -> set[str]:
    """The columns that grow with the time in hospital, so that their scale tells nothing of a unit."""
    return {
        name for name, one in statistics_in(conventions).items() if one in ("count", "sum", "hours_since")
    }


def for_features(recipe: Recipe, names: Collection[str]) -> Recipe:
    """Only what these columns need. A condition on how a stay ended can't be asked before it has."""
    index = _of_anyone(recipe, recipe.stays, recipe.hindsight)
    needed = {name for own in (*names, *columns_in(index.where)) for name in recipe.made_of(own)}
    entries, readings = [], defaultdict[str, dict[str, object]](dict)
    for entry in recipe.features:
        if own := [one for one in recipe.features_of(entry) if entry.column(*one) in needed]:
            variables, statistics = ([*dict.fromkeys(each)] for each in zip(*own, strict=True))
            kept = {
                "variables": variables if entry.variables or entry.groups else None,
                "statistics": statistics,
                "names": {name: stem for name, stem in dict(entry.names).items() if name in variables},
            }
            entries.append(_of_anyone(recipe, entry).model_copy(update=kept))
            for name, scope in ((name, entry.scope(name)) for name in variables):
                if scope:
                    readings[scope][name] = recipe.readings[scope][name]
    event = recipe.event and _of_anyone(recipe, recipe.event).model_copy(
        update={"until": None, "records_end": None}
    )
    unused = {
        f"{index.table}.{name}"
        for name in recipe.kept
        if name not in {*needed, *recipe.hindsight, index.time}
    }
    unused -= {
        f"{one.table}.{name}"
        for one in [*entries, *[event] * bool(event)]
        if one
        for name in (one.time, *one.choosing)
    }
    pruned = {
        "index": index.model_copy(update={"keep": [one for one in recipe.kept[1:] if one in names]}),
        "features": entries,
        "derived": {name: text for name, text in recipe.derived.items() if name in needed},
        "outcome": event,
        "readings": dict(readings),
        "columns": {key: reading for key, reading in recipe.columns.items() if key not in unused},
    }
    return recipe.model_copy(update=pruned)


def _of_anyone(recipe: Recipe, source: S, unasked: Collection[str] = ()) -> S:
    """A condition on ids chose a sample and no kind of patient, and must not travel with a model."""
    unasked = {*unasked, recipe.patient, recipe.key(source)}
    return source.model_copy(
        update={"where": [one for one in source.where if not unasked & set(columns_in([one]))]}
    )


def recipe_for(conventions: Conventions, names: Collection[str]) -> Recipe | None:
    """With the columns that say whether a patient is one of the model's own."""
    if (recipe := recipe_of(conventions)) is None:
        return None
    return for_features(recipe, {*names, *({*columns_in(conventions.population)} - recipe.hindsight)})


def gives(text: str, names: Collection[str]) -> bool:
    """Whether a recipe from elsewhere is a settled one, that gives these columns."""
    if bulk_of(text.encode()).values > _MOST_RECIPE_VALUES:
        return False
    try:
        recipe = validated(Recipe, from_json(text), _MOST_RECIPE_VALUES)
    except ValueError:
        return False
    if recipe.preset or not all(_is_settled(recipe.readings, entry) for entry in recipe.features):
        return False
    times = [
        (one, name)
        for one in recipe.sources
        for name in (one.time, getattr(one, "end", None), getattr(one, "available", None))
        if name
    ]
    readings = [recipe.reading(*one) for one in times if not getattr(one[0], "static", False)]
    if not all(
        one.type == "date" if recipe.dated else one.type == "numeric" and one.unit in MICROS
        for one in readings
    ):
        return False
    known = {entry.column(*one) for entry in recipe.features for one in recipe.features_of(entry)}
    inputs = {MOMENT, *(key.removeprefix(f"{recipe.stays.table}.") for key in recipe.columns)}
    for name in recipe.derived:
        if recipe.made_of(name) - {name} - known - inputs:
            return False
        known.add(name)
    return set(names) <= known | set(recipe.kept)


def _is_settled(readings: Readings, entry: Entry) -> bool:
    variables = entry.wanted or []
    read = all(name in readings.get(scope, {}) for name in variables if (scope := entry.scope(name)))
    grouped = entry.groups is None or set(variables) <= set(entry.groups)
    return bool(variables and entry.statistics and (entry.time or entry.static) and read and grouped)
