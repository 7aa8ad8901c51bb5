"""The windows and statistics of an entry that names none."""

from plurisk.core.records.durations import DAY, HOUR, length
from plurisk.core.records.recipe import Entry, Recipe, Statistic

Window = tuple[str | None, str]

_WHOLE: list[Statistic] = ["first", "last", "min", "max", "mean", "std", "count", "change"]
_RECENT: list[Statistic] = ["min", "max", "sum"]
_LATEST: list[Statistic] = ["mean"]
_YEAR: Window = ("-365d", "0h")


def default_windows(recipe: Recipe, entry: Entry) -> list[Window]:
    """The widest first. Early in a stay they are of hours, and otherwise of a year and a month."""
    index = recipe.stays
    if entry.window or entry.statistics or entry.static:
        return [entry.window or (None, "0h")]
    if not recipe.dated:
        return [(None, "0h"), ("-24h", "0h"), ("-12h", "0h")]
    if not (entry.value or entry.is_wide):
        return [_YEAR]
    if 0 < length(index.every or index.offset) <= 7 * DAY:
        return [(f"-{max(length(index.offset) / HOUR, 48):g}h", "0h"), ("-24h", "0h"), ("-12h", "0h")]
    return [_YEAR, ("-30d", "0h")]


def with_defaults(recipe: Recipe, entry: Entry, kinds: dict[str, str]) -> list[Entry]:
    """An entry for each kind of variable and each window. `kinds` has each variable's."""
    windows, entries = default_windows(recipe, entry), list[Entry]()
    if entry.statistics:
        return [entry.model_copy(update={"window": windows[0]})]
    sets: dict[str, list[list[Statistic]]] = {
        "numbers": [["last"]] if entry.static else [_WHOLE, *[_RECENT, _LATEST][3 - len(windows) :]],
        "grades": [["last"] if entry.static else ["last", "count"]],
        "events": [["any"] if entry.variable else ["count"]],
    }
    for kind, each in sets.items():
        own = [name for name in kinds if kinds[name] == kind]
        for k, (window, statistics) in enumerate(zip(windows, each if own else [], strict=False)):
            name = "_".join(filter(None, [entry.name, (window[0] or "")[1:] if k else None])) or None
            fields = {"window": window, "statistics": statistics, "name": name}
            entries.append(entry.model_copy(update=fields | ({"variables": own} if entry.variables else {})))
    return entries
