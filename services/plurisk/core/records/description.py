"""A recipe in words."""

from collections.abc import Sequence

from plurisk.core.records.durations import DAY, length, length_in_words, time_in_words
from plurisk.core.records.moments import PLACED, Extraction
from plurisk.core.records.recipe import Entry, EventOutcome, KeptOutcome, Recipe, Rows
from plurisk.core.records.results import Extracted, Stage
from plurisk.core.tables.table import label
from plurisk.core.wording import counted, joined, named

_STATISTICS = {
    **{"min": "lowest", "max": "highest", "std": "standard deviation", "any": "presence"},
    **{
        "change": "change from first to last",
        "slope": "slope per hour",
        "hours_since": "hours since the last",
    },
}


def follow_up_unit(event: EventOutcome) -> str:
    return "days" if length(event.within) > 3 * DAY else "hours"


def applies(recipe: Recipe) -> str:
    """After "a prediction applies"."""
    index, offset = recipe.stays, length(recipe.stays.offset)
    start = named(index.time) if index.time else "the start of the stay"
    first = (
        f"{length_in_words(offset)} {'after' if offset > 0 else 'before'} {start}"
        if offset
        else f"at {start}"
    )
    until = f" until {named(index.end)}" if index.end else ""
    return first + (f", and then every {length_in_words(length(index.every))}{until}" if index.every else "")


def described(extraction: Extraction, flow: Sequence[Stage], records_end: float) -> Extracted:
    recipe, index = extraction.recipe, extraction.recipe.stays
    when = applies(recipe)
    if extraction.as_of:
        when = f"at {time_in_words(extraction.instant(extraction.as_of, '/as_of'), recipe.dated)}"
    lines = [f"Each row of {_rows(index)} gives a moment of prediction {when}."]
    lines += [
        f"{named(*index.keep, most=20)} {'is' if len(index.keep) == 1 else 'are'} taken from that row."
    ] * bool(index.keep)
    lines += [_entry(recipe, entry) for entry in recipe.features]
    lines += [f"{named(name)} is {text}." for name, text in recipe.derived.items()]
    if isinstance(recipe.outcome, KeptOutcome):
        lines.append(f"The outcome is {named(recipe.outcome.column)}.")
    elif event := extraction.outcome:
        until = event.until and named(event.until if isinstance(event.until, str) else event.until.time or "")
        last = (
            f"at {until}, or else " * bool(until)
            + f"with the records, at {time_in_words(records_end, recipe.dated)}"
        )
        lines.append(
            f"The outcome {named(event.name)} is a {named(event.time or '')} in {_rows(event)} within "
            f"{length_in_words(length(event.within))} of the moment. Follow-up ends {last}."
        )
    # That no row lacked its patient or its time is not worth a step.
    stages = [
        one for k, one in enumerate(flow) if not (k and one.step == PLACED and one.rows == flow[k - 1].rows)
    ]
    return Extracted(applies=when, flow=stages, in_words=lines)


def _rows(rows: Rows) -> str:
    coded = [f"{named(rows.variable or '')} is among {named(*map(label, rows.codes))}"] * bool(rows.codes)
    conditions = [*coded, *(one.words for one in rows.where)]
    return named(rows.table) + (f" where {joined(conditions)}" if conditions else "")


def _entry(recipe: Recipe, entry: Entry) -> str:
    (start, end), variables = entry.span, entry.wanted or []
    window = f"up to {f'{length_in_words(end)} before ' * bool(end)}the moment"
    if start > -float("inf"):
        since = length_in_words(start)
        window = (
            f"from {since} to {length_in_words(end)} before the moment" if end else f"in the {since} {window}"
        )
    when = (
        "whatever their time" if entry.static else f"by {named(entry.available or entry.time or '')} {window}"
    )
    statistics = joined([_STATISTICS.get(one, one) for one in entry.statistics or ()])
    titles = [entry.names.get(name, name) if isinstance(entry.names, dict) else name for name in variables]
    some = (
        named(*titles, most=8)
        if len(titles) < 10
        else f"{counted(len(titles), 'variable')}, such as {named(*titles[:3])}"
    )
    return f"From {_rows(entry)}, {when}: the {statistics} of {some}."
