"""Settling a surveyed recipe: its variables, their readings, and the doubts about its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.limits import Limit, Limits
from plurisk.core.records.defaults import with_defaults
from plurisk.core.records.events import Series
from plurisk.core.records.ids import Ids, as_text
from plurisk.core.records.moments import Extraction, Moments
from plurisk.core.records.readings import Settling, VariableReading
from plurisk.core.records.recipe import (
    MOMENT,
    OF_EVENTS,
    Accepted,
    Entry,
    Names,
    Readings,
    Recipe,
    Rows,
    stems,
)
from plurisk.core.records.sources import Reader, Records
from plurisk.core.records.survey import Counts, Surveyed, sampled
from plurisk.core.records.tallies import Tally
from plurisk.core.records.variables import said_of, settle, settle_range
from plurisk.core.tables import spelling
from plurisk.core.tables.options import Decision
from plurisk.core.tables.refusals import as_sent, one_refusal
from plurisk.core.tables.table import folded, match
from plurisk.core.values import Notice, Remedy, Result
from plurisk.core.wording import by_count, counted, share_of

_LONGEST_STEM = 60


class SettledRecipe(Result):
    recipe: Recipe
    warnings: list[Notice]
    decisions: list[Decision]
    latest: float | None = Field(description="The last time in the tables of features.")


def settle_recipe(
    extraction: Extraction, records: Records, moments: Moments, surveys: Sequence[Surveyed], limits: Limits
) -> SettledRecipe:
    """What is clear is done and said, and all that is doubtful is refused at once."""
    recipe = extraction.recipe
    if extraction.purpose != "new":
        return _settled_already(recipe, len(moments.time), surveys, limits)
    patients, chosen, warnings, doubts = (
        int(sampled(moments).sum()),
        dict[int, Entry](),
        list[Notice](),
        list[InputError](),
    )
    tallies: defaultdict[str, defaultdict[str, list[Tally]]] = defaultdict(lambda: defaultdict(list))
    for survey in surveys:
        series, values = (
            survey.series,
            survey.values.with_one_spelling() if survey.series.is_open else survey.values,
        )
        have = values.patient_counts()
        for entry in series.entries:
            chosen[id(entry)], notices = _with_variables(recipe, records, entry, have, patients)
            warnings += notices
        names = [*dict.fromkeys(name for entry in series.entries for name in chosen[id(entry)].wanted or ())]
        for name, tally in zip(names, values.tallies(names), strict=True):
            if scope := series.source.scope(name):
                tallies[scope][name].append(tally)
        found = len(values.patients["owner"].unique()) / patients
        for notice, doubtful in about_rows(series, survey.counts, found):
            if doubtful and notice.code not in recipe.as_sent:
                accepted = {"as_sent": [*recipe.as_sent, notice.code]}
                remedy = Remedy.question(as_sent("leave out what can't be placed"), recipe=accepted)
                doubts.append(
                    InputError(
                        f"{notice.message} If that is right, list {notice.code} in as_sent.",
                        "/recipe/as_sent",
                        [remedy],
                    )
                )
            else:
                warnings.append(notice)
    entries = [chosen[id(entry)] for entry in recipe.features]
    if unused := set(recipe.readings) - set(tallies):
        detail = (
            f"Readings are by table.column of values. {quoted(sorted(unused))} is not among "
            f"{quoted(tallies) or 'them'}."
        )
        raise InputError(detail, "/recipe/readings")
    readings, decisions = dict[str, dict[str, VariableReading]](), list[Decision]()
    for scope, own in tallies.items():
        settled = _settled(
            recipe, records, entries, scope, {name: Tally.joined(parts) for name, parts in own.items()}
        )
        readings[scope] = {one.name: one.reading for one in settled}
        doubts += [in_scope(doubt, scope, "new") for one in settled for doubt in one.doubts]
        decisions += [
            Decision(column=one.name, code=code, message=said)
            for one in settled
            for code, said in one.done.items()
        ]
        for notice in said_of(settled, scope):
            warnings.append(
                notice.model_copy(
                    update={"remedies": [_in_scope(one, scope, "new") for one in notice.remedies]}
                )
            )
    if doubts:
        raise one_refusal(doubts)
    features = [
        one
        for entry in entries
        for one in with_defaults(recipe, entry, _kinds(readings, entry))
        if one.wanted
    ]
    recipe = recipe.model_copy(update={"features": features, "readings": readings})
    _check_columns(recipe, len(moments.time), limits)
    return SettledRecipe(
        recipe=recipe,
        warnings=[*warnings, *_without_statistics(recipe)],
        decisions=decisions,
        latest=_latest(surveys),
    )


def _settled_already(recipe: Recipe, rows: int, surveys: Sequence[Surveyed], limits: Limits) -> SettledRecipe:
    """A few patients may well have no row in a table. Rows that can't be placed are a fault of the export."""
    _check_columns(recipe, rows, limits)
    notices = [one for survey in surveys for one in about_rows(survey.series, survey.counts)]
    for notice, doubtful in notices:
        if doubtful and notice.code == "incomplete_measurements" and notice.code not in recipe.as_sent:
            raise InputError(f"{notice.message} Mend those rows, or take them out.", "/tables")
    return SettledRecipe(
        recipe=recipe, warnings=[notice for notice, _ in notices], decisions=[], latest=_latest(surveys)
    )


def _latest(surveys: Sequence[Surveyed]) -> float | None:
    return max((one.counts.latest for one in surveys if one.counts.latest is not None), default=None)


def in_scope(doubt: InputError, scope: str, purpose: str) -> InputError:
    """A variable's doubt, as one about the request."""
    at = pointer_to("/recipe/readings" if purpose == "new" else "/readings", scope)
    remedies = [_in_scope(one, scope, purpose) for one in doubt.remedies]
    return InputError(doubt.detail, at + doubt.pointer.removeprefix("/readings"), remedies)


def _in_scope(remedy: Remedy, scope: str, purpose: str) -> Remedy:
    if "readings" not in remedy.options:
        return remedy
    options: dict[str, Any] = {"readings": {scope: remedy.options["readings"]}}
    return Remedy.question(remedy.label, **({"recipe": options} if purpose == "new" else options))


def about_rows(series: Series, counts: Counts, found: float | None = None) -> Iterator[tuple[Notice, bool]]:
    """Each with whether it is a doubt. `found` is the share of a new recipe's patients who have any event."""
    entry, rows = series.source, counts.rows
    key = series.recipe.key(entry)

    def notice(code: Accepted | str, count: int, what: str) -> Notice:
        message = (
            f"In '{entry.table}', {share_of(count, rows['all'], 'row')} {by_count(count, 'is', 'are')} left "
            f"out, {what}."
        )
        return Notice(code=code, message=message)

    if count := rows["incomplete"]:
        what = (
            f"for lack of {quoted(filter(None, [key, entry.variable, entry.time])).replace(' and ', ' or ')}"
        )
        yield notice("incomplete_measurements", count, what), count >= max(10, rows["all"] / 100)
    if count := rows["pending"]:
        yield (
            notice("not_yet_available", count, f"as not yet known, since '{entry.available}' is empty"),
            False,
        )
    unmatched = rows["all"] - rows["matched"] - rows["incomplete"]
    few = not rows["matched"] or (found is not None and found < 0.5 and 2 * unmatched > rows["all"])
    if few and unmatched > 0:
        what = f"since no row of '{series.recipe.stays.table}' has their '{key}'. The ids may be of two kinds"
        yield notice("patients_not_joined", unmatched, what), True


def _with_variables(
    recipe: Recipe, records: Records, entry: Entry, have: dict[str, int], patients: int
) -> tuple[Entry, list[Notice]]:
    """With its variables chosen, and named."""
    names, notices, own = entry.wanted, [], dict[str, Any]()
    if names is None:
        own["variables"] = names = sorted(
            name for name in have if have[name] >= entry.least_share * patients - 1e-9
        )
        if rare := sorted(set(have) - set(names), key=lambda name: (-have[name], name)):
            message = (
                f"In '{entry.table}', {counted(len(rare), 'variable')} that under {entry.least_share:.0%} "
                f"of the patients have {by_count(len(rare), 'is', 'are')} left out: {quoted(rare)}. List "
                "any in variables, or lower least_share."
            )
            notices.append(Notice(code="rare_variables", message=message))
        if not have and not entry.static:
            message = f"No row of '{entry.table}' lies in any moment's window, so it gives no columns."
            notices.append(Notice(code="no_events", message=message))
    elif absent := [name for name in names if not have.get(name)]:
        message = f"In '{entry.table}', no patient has {quoted(absent)} within the window."
        notices.append(Notice(code="no_events", message=message))
    titles = _titles(recipe, records, entry.names, names) if isinstance(entry.names, Names) else entry.names
    plain = stems(names)
    given = {name: titles.get(name) or plain[name] for name in names}
    counts = Counter(map(folded, given.values()))
    given |= {
        name: f"{given[name]}_{plain[name]}"
        for name in titles
        if name in given and counts[folded(given[name])] > 1 and given[name] != plain[name]
    }
    own["names"] = {name: stem for name, stem in given.items() if stem != name.lower()}
    return entry.model_copy(update=own), notices


def _titles(recipe: Recipe, records: Records, table: Names, names: Sequence[str]) -> dict[str, str]:
    ids, titles = Ids.of([pa.array(names, pa.string())]), {}
    for chunk in Reader(recipe, records, Rows(table=table.table)).chunks([table.code, table.name]):
        places = ids.positions(chunk.cells(table.code))
        rows = np.flatnonzero((places >= 0) & chunk.complete([table.name]))
        for place, text in zip(
            places[rows], as_text(chunk.cells(table.name).take(rows)).to_pylist(), strict=True
        ):
            if stem := "_".join(re.findall(r"[^\W_]+", text.lower()))[:_LONGEST_STEM].rstrip("_"):
                titles[ids.values[place].as_py()] = stem
    return titles


def _settled(
    recipe: Recipe, records: Records, entries: Sequence[Entry], scope: str, tallies: dict[str, Tally]
) -> list[Settling]:
    users = {
        name: [one for one in entries if name in (one.wanted or ()) and one.scope(name) == scope]
        for name in tallies
    }
    asked, settled = {}, []
    for name, reading in recipe.readings.get(scope, {}).items():
        if len(found := match(name, tallies)) != 1:
            detail = f"'{scope}' has no variable '{name}' among its features. They are {quoted(tallies, 20)}."
            raise InputError(detail, pointer_to(pointer_to("/recipe/readings", scope), name))
        asked[found[0]] = reading
    if not tallies:
        return []
    first = next(iter(users.values()))[0]
    file, column = Reader(recipe, records, first).found(scope.removeprefix(f"{first.table}."))[0]
    conventions = file.conventions
    # The upload emptied these, and new records won't have passed through it.
    declared = spelling.declared_numbers(conventions.missing, conventions.decimal)
    declared += [low for low, high in conventions.missing_codes.get(column.name, ()) if low == high]
    for name, tally in tallies.items():
        names = users[name][0].names
        one = Settling(
            name,
            tally,
            asked.get(name, VariableReading()),
            names.get(name, "") if isinstance(names, dict) else "",
        )
        valued = any(set(entry.statistics or ()) - set(OF_EVENTS) for entry in users[name])
        if len(tally.counts) and np.isnan(tally.numbers).all() and not any(tally.texts) and not valued:
            one.set(kind=one.reading.kind or "events")
        settled.append(one)
    settle(settled, conventions)
    for one in settled:
        settle_range(one)
        one.set(missing=[*dict.fromkeys([*one.reading.missing, *declared])])
    return settled


def _kinds(readings: Readings, entry: Entry) -> dict[str, str]:
    scopes = {name: entry.scope(name) for name in entry.wanted or ()}
    return {name: str(readings[scope][name].kind) if scope else "events" for name, scope in scopes.items()}


def _without_statistics(recipe: Recipe) -> Iterator[Notice]:
    for entry in recipe.features:
        own = Counter(name for name, _ in recipe.features_of(entry))
        if fewer := [name for name in entry.wanted or () if own[name] < len(set(entry.statistics or ()))]:
            message = (
                f"In '{entry.table}', words and grades have only first, last, count, any and hours_since, "
                f"and what has no value only the last three: {quoted(fewer)}."
            )
            yield Notice(code="text_variables", message=message)


def _check_columns(recipe: Recipe, rows: int, limits: Limits) -> None:
    features = [entry.column(*one) for entry in recipe.features for one in recipe.features_of(entry)]
    names = [
        *recipe.kept,
        MOMENT,
        *features,
        *recipe.derived,
        *(recipe.event.columns if recipe.event else ()),
    ]
    limits.enforce(Limit.COLUMNS, len(names), "columns in a dataset", "/recipe/features")
    limits.enforce(Limit.CELLS, len(names) * rows, "cells in a dataset", "/recipe/features")
    if twice := [name for name, count in Counter(map(folded, names)).items() if count > 1]:
        raise InputError(
            f"The result would have two columns {quoted(twice, 5)}. Give an entry a name, or rename the "
            "other.",
            "/recipe",
        )
    known = {MOMENT, *features, *(key.removeprefix(f"{recipe.stays.table}.") for key in recipe.columns)}
    for name in recipe.derived:
        if unknown := sorted(recipe.made_of(name) - known - {name}):
            detail = (
                f"There is no column {quoted(unknown)}. A formula may use the index's, earlier derived "
                f"ones, and {quoted(features, 5)}."
            )
            raise InputError(detail, pointer_to("/recipe/derived", name))
        known.add(name)
