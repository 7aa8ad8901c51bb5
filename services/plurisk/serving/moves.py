"""What moving an alias would do to the systems that call it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.outcome.kinds import Continuous, TimeToEvent, same_outcome
from plurisk.core.cohort.outcome.times import DAYS, time_unit
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import ConflictError, quoted
from plurisk.core.models.imported_parts import gives_points, lower_is_riskier
from plurisk.core.models.model import Model
from plurisk.core.records.for_models import recipe_for
from plurisk.core.tables.conversions import Change, conversion
from plurisk.core.tables.spelling import declared_numbers, is_code, level_key
from plurisk.core.tables.table import label, match
from plurisk.core.values import Cell, Floats, Notice, Remedy, Row
from plurisk.core.wording import joined, plain
from plurisk.schemas.models import FittedModel
from plurisk.serving.explanation import reference_rows
from plurisk.serving.targets import Served
from plurisk.store.loader import Loader

_FORCE = Remedy.question("Move it all the same", force=True)
# Of the usual pairs of units, pounds and kilograms are about the closest whose values overlap.
_LEAST_FACTOR = 1.8
# In standard errors, and high since a model may have hundreds of features.
_BEYOND_CHANCE = 4
_FEWEST_VALUES, _MOST_SAID = 10, 5


def objections(loader: Loader, before: Served | None, after: Served) -> list[Notice]:
    """Why the alias shouldn't go from one target to the other. A new alias has none `before`."""
    found = [one for one in after.forecaster.caveats if one is after.refusal or one.code == "not_validated"]
    if before is None:
        return found
    old, new = before.model, after.model
    rows, later = (_patients(loader, one) for one in (before, after))
    matrices = read_rows(rows, old.features, old.conventions), read_rows(later, new.features, new.conventions)
    changes = [
        *_of_outcome(old, new),
        *_of_features(old, new),
        *_of_recipes(old, new),
        *_of_values(old, new, *(one.matrix for one in matrices)),
    ]
    if (lost := sorted({*before.forecaster.horizons} - {*after.forecaster.horizons})) and not changes:
        message = f"The new target's predictions have no entry in risks for {joined(list(map(plain, lost)))}."
        changes.append(Notice(code="other_horizon", message=message))
    return found + (changes or list(_of_predictions(old, new, rows)))


def remarks(before: Served | None, after: Served) -> list[Notice]:
    """What callers may notice, though their answers stay right."""
    notices = [one for one in after.forecaster.caveats if one.code == "too_few_patients"]
    if before and _has_curves(before) and not _has_curves(after):
        notices.append(Notice(code="no_curves", message="The new target gives no survival curves."))
    if before and before.threshold != after.threshold:
        old, new = ("none" if one.threshold is None else plain(one.threshold) for one in (before, after))
        message = f"For a request without a threshold of its own, it was {old} and is now {new}."
        notices.append(Notice(code="other_threshold", message=message))
    return notices


def refused(reasons: list[Notice]) -> ConflictError:
    said = [one.message for one in reasons[:_MOST_SAID]]
    said += [f"And {more:,} more."] if (more := len(reasons[_MOST_SAID:])) else []
    error = ConflictError(" ".join(["Nothing was changed.", *said]), remedies=[_FORCE])
    error.doubts = reasons
    return error


def _has_curves(target: Served) -> bool:
    return bool(target.model.curve_span)


def _patients(loader: Loader, target: Served) -> list[Row]:
    table = reference_rows(loader, loader.body(target.model_id, FittedModel))
    return table.rows(0, table.row_count)


def _of_outcome(old: Model, new: Model) -> Iterator[Notice]:
    was, now = Phrases.of(old.question), Phrases.of(new.question)
    outcome, change = now.outcome, f"Callers get the {was.title}, and would get the {now.title}."
    if isinstance(was.outcome, TimeToEvent) and isinstance(outcome, TimeToEvent):
        units = [time_unit(one.time_unit) for one in (was, now)]
        factor = DAYS[units[0]] / DAYS[units[1]] if units[0] and units[1] else 1
        if not math.isclose(was.outcome.horizon * factor, outcome.horizon):
            yield Notice(code="other_horizon", message=f"The horizon changes. {change}")
        outcome = outcome.model_copy(update={"horizon": was.outcome.horizon, "unit": was.outcome.unit})
    # One column's name may stand for two things in two datasets, which only their titles tell.
    titles = sorted((level_key(one.event_label or "") for one in (was, now)), key=len)
    if not same_outcome(was.outcome, outcome) or titles[0] not in titles[1]:
        if was.title == now.title:
            change = "Its type, its columns or the meaning of their codes is another."
        yield Notice(code="other_outcome", message=f"The outcome changes. {change}", columns=outcome.columns)
    elif isinstance(outcome, Continuous):
        yield from _of_units(outcome.column, was.units.get(outcome.column), now.units.get(outcome.column))
    if (before := _scale(old)) != (after := _scale(new)):
        yield Notice(code="other_scale", message=f"Callers get {before}, and would get {after}.")


def _scale(model: Model) -> str:
    if not gives_points(model.pipeline):
        return "predictions"
    return f"points that {'fall' if lower_is_riskier(model.pipeline) else 'rise'} with the risk"


def _of_features(old: Model, new: Model) -> Iterator[Notice]:
    was, now = ([feature.name for feature in one.features] for one in (old, new))
    pairs = _pairs(old, new)
    if added := [name for k, name in enumerate(now) if k not in pairs]:
        message = f"The new target also needs {quoted(added)}. A row that lacks such a key would be refused."
        yield Notice(code="new_features", message=message, columns=added)
    if dropped := [was[j] for j in sorted(set(range(len(was))) - set(pairs.values()))]:
        message = f"The new target does without {quoted(dropped)}, which callers send and expect to count."
        yield Notice(code="dropped_features", message=message, columns=dropped)


def _of_recipes(old: Model, new: Model) -> Iterator[Notice]:
    """How variables are read may differ, since units are converted. Other features are told of already."""
    was, now = (recipe_for(one.conventions, [feature.name for feature in one.features]) for one in (old, new))
    apart: Any = {
        "readings": True,
        "as_sent": True,
        "columns": {"__all__": {"missing", "levels", "whole_days"}},
    }
    apart["features"] = {"__all__": {"variables", "names", "statistics", "least_share"}}
    if was and not now:
        yield Notice(
            code="other_recipe", message="The new target has no recipe, so takes no records or tables."
        )
    elif (
        was
        and now
        and (
            parts := [
                k
                for k, one in was.model_dump(exclude=apart).items()
                if one != now.model_dump(exclude=apart)[k]
            ]
        )
    ):
        message = f"The new target reads raw records by another recipe, which differs in {quoted(parts)}."
        yield Notice(code="other_recipe", message=message)


def _pairs(old: Model, new: Model) -> dict[int, int]:
    """For each of the new features, the old one whose key callers send for it."""
    was = {feature.name: j for j, feature in enumerate(old.features)}
    spare = was.keys() - {feature.name for feature in new.features}
    keys = ([one.name] if one.name in was else match(one.name, spare) for one in new.features)
    return {k: was[found[0]] for k, found in enumerate(keys) if len(found) == 1}


def _of_values(old: Model, new: Model, earlier: Floats, later: Floats) -> Iterator[Notice]:
    """The matrices hold some of each model's own patients."""
    for k, j in _pairs(old, new).items():
        was, now = old.features[j], new.features[k]
        found = [*_of_units(now.name, old.question.units.get(was.name), new.question.units.get(now.name))]
        if not found and was.levels is None and now.levels is None:
            found += _of_sizes(now.name, earlier[:, j], later[:, k], f"'{now.name}'")
        yield from found or _of_codes(old, j, new, k)


def _of_units(name: str, was: str | None, now: str | None) -> Iterator[Notice]:
    if was and now and conversion(name, was, now) != Change(1):
        message = f"'{name}' is in {was} now, and in {now} for the new target."
        yield Notice(code="other_unit", message=message, columns=[name])


def _of_sizes(name: str, earlier: Floats, later: Floats, what: str) -> Iterator[Notice]:
    """Most units are never declared, so the values have to tell."""
    both = [values[~np.isnan(values)] for values in (earlier, later)]
    sizes = [np.log(np.abs(values[values != 0])) for values in both]
    if min(map(len, sizes)) < _FEWEST_VALUES:
        return
    shift = abs(np.median(sizes[0]) - np.median(sizes[1]))
    # A median's standard error is a quarter more than a mean's.
    error = 1.25 * math.sqrt(sum(one.var() / len(one) for one in sizes))
    (low, was, high), (least, now, most) = (np.quantile(values, [0.005, 0.5, 0.995]) for values in both)
    apart = not (low <= now <= high or least <= was <= most)
    if apart or shift > max(math.log(_LEAST_FACTOR), _BEYOND_CHANCE * error):
        shown = [" to ".join(plain(end, 3) for end in np.quantile(values, [0.1, 0.9])) for values in both]
        message = (
            f"{what} seems to be in another unit: mostly {shown[0]} for the patients behind the present "
            f"target, and {shown[1]} for those behind the new one."
        )
        yield Notice(code="other_unit", message=message, columns=[name])


def _of_codes(old: Model, j: int, new: Model, k: int) -> Iterator[Notice]:
    """Levels, codes and second units that callers may send now must keep their meaning."""
    was, now, lost = old.features[j], new.features[k], []
    # A 0 that stands for a gap is harmless to a model that learned from such rows.
    unseen = [0] if (now.low or 0) > 0 and math.isnan(_entry(old, j, 0) or 0) else []
    for cell in dict.fromkeys([*_codes(old, j), *_codes(new, k), *unseen]):
        if (meant := _entry(old, j, cell)) is None:
            continue
        read = _entry(new, k, cell)
        if math.isnan(meant):
            # A code for missing that gets its row withheld gives no wrong answer.
            kept = read is None or math.isnan(read)
        else:
            kept = read is not None and read == _entry(new, k, was.shown(meant))
        lost += [] if kept else [label(cell)]
    if lost:
        message = f"In '{now.name}', the new target doesn't read {quoted(lost, 5)} as the present one does."
        yield Notice(code="other_codes", message=message, columns=[now.name])
    elif was.levels is None and now.levels is not None and old.scope and not old.scope.two_valued[j]:
        message = f"'{now.name}' is a number now, and the new target takes only {quoted(now.levels, 5)}."
        yield Notice(code="other_codes", message=message, columns=[now.name])


def _codes(model: Model, j: int) -> Iterator[Cell]:
    feature, conventions = model.features[j], model.conventions
    yield from (*(feature.levels or ()), *conventions.labels.get(feature.name, ()))
    yield from declared_numbers(conventions.missing, conventions.decimal)
    # The other ranges are one cohort's wild values, which no caller means to send.
    yield from (
        end for ends in conventions.missing_codes.get(feature.name, ()) for end in ends if is_code(end)
    )
    if other := conventions.conversions.get(feature.name):
        middle = math.sqrt(other.low * other.high) if other.low > 0 else (other.low + other.high) / 2
        yield float(f"{middle:.3g}")
    if model.scope and model.scope.two_valued[j]:
        yield from model.scope.plausible[j].tolist()


def _entry(model: Model, j: int, cell: Cell) -> float | None:
    """As the model reads it: NaN for a gap, and None if it would have the row withheld."""
    assert model.scope
    feature = model.features[j]
    read = read_rows([{feature.name: cell}], [feature], model.conventions)
    value, (low, high) = read.matrix.item(), model.scope.plausible[j]
    between = model.scope.two_valued[j] and low < value < high
    return (
        None if read.unreadable or read.new_level.any() or value < low or value > high or between else value
    )


def _of_predictions(old: Model, new: Model, rows: list[Row]) -> Iterator[Notice]:
    """What no name shows, such as an outcome whose codes mean the opposite in another dataset."""
    assert old.scope
    assert new.scope
    matrices = [read_rows(rows, one.features, one.conventions).matrix for one in (old, new)]
    usable = np.ones(len(rows), dtype=bool)
    for matrix, scope in zip(matrices, (old.scope, new.scope), strict=True):
        usable &= ~((matrix < scope.domain[:, 0]) | (matrix > scope.domain[:, 1])).any(axis=1)
    if usable.sum() < _FEWEST_VALUES:
        return
    was, now = old.predict(matrices[0][usable]), new.predict(matrices[1][usable])
    column = new.question.outcome.columns[-1]
    if ((was - was.mean(axis=0)) * (now - now.mean(axis=0))).sum() < 0:
        message = (
            "The two targets go opposite ways: patients who get high predictions now would get low ones. "
            "Check that both datasets code the outcome and the features alike."
        )
        yield Notice(code="opposite_predictions", message=message)
    elif isinstance(new.question.outcome, Continuous):
        yield from _of_sizes(column, was[:, 0], now[:, 0], f"The predicted '{column}'")
