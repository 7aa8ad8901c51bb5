"""From the flags to the question that the service is asked."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from plurisk.cli.options import QuestionOptions
from plurisk.cli.terminal import say
from plurisk.core.errors import InputError, quoted
from plurisk.core.expectations import ExpectedShape
from plurisk.core.tables.options import separate_names, separate_settings
from plurisk.core.tables.table import Column, folded, match
from plurisk.core.values import OutcomeKind

# A numeric outcome with up to this many values may as well be classes as amounts.
_FEW_VALUES = 10
_NUMBER = r"-?\d*\.?\d+(?:e-?\d+)?"
_OPERATORS = r"[<>!=]=|[<>=]|(?<=\s)(?:not[ _]in|in|starts[ _]with|missing|present)\b"


def check_outcome(asked: QuestionOptions) -> None:
    """Refuse flags that contradict each other, before a service is started."""
    timing = (asked.time, asked.horizon, asked.censored, asked.competing, asked.start, asked.time_unit)
    timed = any(
        value is not None
        for value in (*timing, asked.landmark, asked.horizons, asked.entry, asked.changes_at)
    )
    if asked.drop_rows and asked.multiple_imputation:
        raise InputError("Give --drop-rows or --multiple-imputation, not both.")
    if timed and asked.type not in (None, "time_to_event"):
        raise InputError(
            "--time, --horizon, --horizons, --censored, --competing, --start, --landmark, --entry, "
            "--changes-at and --time-unit are for a time to event."
        )
    if (timed or asked.type == "time_to_event") and (asked.time is None or asked.horizon is None):
        raise InputError("A time to event needs both --time, its column, and --horizon, when risk is judged.")
    if asked.positive is not None and asked.type in ("multiclass", "continuous"):
        raise InputError(f"A {asked.type} outcome has no --positive code.")


def outcome_of(asked: QuestionOptions, columns: list[Column]) -> dict[str, Any]:
    kind = asked.type or _evident_kind(asked, columns)
    positive = asked.positive[0] if asked.positive and len(asked.positive) == 1 else asked.positive
    stated: dict[str, Any] = {"column": asked.outcome, "positive": positive}
    if kind == "time_to_event":
        stated = {"event": asked.outcome, "positive": positive, "time": asked.time}
        stated |= {"horizon": asked.horizon, "censored": asked.censored, "competing": asked.competing}
        stated |= {"start": asked.start, "unit": asked.time_unit, "landmark": asked.landmark}
        stated |= {"horizons": asked.horizons, "entry": asked.entry}
        stated |= {"changes_at": by_column("--changes-at", asked.changes_at, columns) or None}
    if asked.outcome_scale and kind != "continuous":
        raise InputError(f"A {kind} outcome has no --outcome-scale.")
    stated["scale"] = asked.outcome_scale
    return {"type": kind} | {name: value for name, value in stated.items() if value is not None}


def question_of(asked: QuestionOptions, columns: Sequence[Column]) -> dict[str, Any]:
    """The question's fields, other than the dataset and the outcome."""
    return {
        "features": each_column(asked.features, columns),
        "exclude": each_column(asked.exclude, columns),
        "expectations": [expectation_of(entry) for entry in asked.expect or ()] or None,
        "patient_id": asked.patient_id,
        "where": [condition_of(entry, columns) for entry in asked.where or ()] or None,
        "validation_where": [condition_of(entry, columns) for entry in asked.validation_where or ()] or None,
        "known_at_prediction": each_column(asked.known_at_prediction, columns),
        "as_sent": each_column(asked.as_sent, columns),
        "first_visit": asked.first_visit,
        "weights": asked.weights,
        "prevalence": asked.prevalence,
        "copies_by": None if asked.copies else [],
        "blank_means": by_column("--blank-means", asked.blank_means, columns) or None,
        "convert": asked.convert,
        "inapplicable": asked.inapplicable,
        "missing": "drop_rows" if asked.drop_rows else "multiple" if asked.multiple_imputation else "impute",
        "folds": asked.folds,
        "seed": asked.seed,
        "device": asked.device,
        "fold_by": asked.fold_by,
        "sample": asked.sample,
        "titles": by_column("--title", asked.titles, columns) or None,
    }


def expectation_of(entry: str) -> dict[str, Any]:
    """`COLUMN:SHAPE`, or `COLUMN:SHAPE:START..END` with either end left out at will."""
    shapes = get_args(ExpectedShape)
    found = re.fullmatch(rf"(.+):({'|'.join(shapes)})(?::({_NUMBER})?\.\.({_NUMBER})?)?", entry.strip())
    if not found:
        raise InputError(
            f"'{entry}' is no expectation. Give a column, a shape and any range: age:increasing, or "
            f"age:increasing:50..90. The shapes are {quoted(shapes)}."
        )
    ends = {name: float(end) for name, end in (("start", found[3]), ("end", found[4])) if end}
    return {"feature": found[1], "shape": found[2]} | ends


def condition_of(entry: str, columns: Sequence[Column]) -> dict[str, Any]:
    """A name or a value may hold an operator or an `or` itself, so the table's names decide."""
    names = sorted((re.escape(column.name) for column in columns), key=len, reverse=True)
    start = rf"\s*({'|'.join(names)})\s*({_OPERATORS})"
    each = []
    for part in re.split(
        rf"\s+or\s+(?=(?:{'|'.join(names)})\s*(?:{_OPERATORS}))", entry, flags=re.IGNORECASE
    ):
        if not (found := re.fullmatch(rf"{start}\s*(.*?)\s*", part, re.IGNORECASE)):
            raise InputError(
                f"'{entry}' is no condition. Give a column's name, an operator and a value: age>=50."
            )
        op = "_".join(found[2].lower().replace("==", "=").split())
        value = (
            [one.strip() for one in found[3].split(",")]
            if op in ("in", "not_in", "starts_with")
            else found[3]
        )
        each.append({"column": found[1], "op": op} | ({"value": value} if found[3] else {}))
    return each[0] if len(each) == 1 else {"any": each}


def each_column(entries: list[str] | None, columns: Sequence[Column]) -> list[str] | None:
    """A flag's columns, whether it was repeated or they have commas between them."""
    return entries and separate_names(entries, [column.name for column in columns])


def each_setting(entries: list[str] | None, columns: Sequence[Column], *, alone: bool = False) -> list[str]:
    """The same for `COLUMN:VALUE`."""
    return separate_settings(entries or [], [column.name for column in columns], alone=alone)


def by_column(
    flag: str, entries: list[str] | None, columns: Sequence[Column], default: str | None = None
) -> dict[str, str]:
    """A repeated flag's entries, as `COLUMN:VALUE`. With a `default`, a column may stand alone."""
    each = each_setting(entries, columns, alone=default is not None)
    pairs = [column_and_value(flag, entry, columns, default) for entry in each]
    names = [folded(name) for name, _ in pairs]
    if twice := [name for name, _ in pairs if names.count(folded(name)) > 1]:
        raise InputError(f"{flag} is given twice for '{twice[0]}'.")
    return dict(pairs)


def column_and_value(
    flag: str, entry: str, columns: Sequence[Column], default: str | None = None
) -> tuple[str, str]:
    """Either part may hold a colon itself, so the longest start that names a column is taken for it."""
    names, parts = [column.name for column in columns], entry.split(":")
    if default is not None and (len(parts) == 1 or match(entry, names)):
        return entry, default
    splits = [(":".join(parts[:k]), ":".join(parts[k:]).strip()) for k in range(1, len(parts))]
    if not splits:
        raise InputError(f"{flag} takes a column, a colon and a value, and got '{entry}'.")
    return next((split for split in reversed(splits) if match(split[0], names)), splits[0])


def _evident_kind(asked: QuestionOptions, columns: list[Column]) -> OutcomeKind:
    if asked.time is not None:
        return "time_to_event"
    by_name = {column.name: column for column in columns}
    found = [by_name[name] for name in match(asked.outcome, by_name)]
    # The service has the better message for a column that isn't there.
    if len(found) != 1 or found[0].distinct <= 2 or asked.positive is not None:
        return "binary"
    (column,) = found
    if column.type == "numeric" and column.distinct <= _FEW_VALUES:
        raise InputError(
            f"Column '{column.name}' holds {column.distinct} different numbers. Say what they are, with "
            "--type multiclass, --type continuous, or --time and --horizon. If one means missing, give it "
            "in --missing."
        )
    kind: OutcomeKind = "continuous" if column.type == "numeric" else "multiclass"
    say(f"'{column.name}' has {column.distinct:,} different values, so it is taken as a {kind} outcome.")
    return kind
