"""From the flags to the question that the service is asked."""

from typing import Any

from plurisk.cli.options import QuestionOptions
from plurisk.cli.terminal import say
from plurisk.core.errors import InputError
from plurisk.core.outcome_kind import OutcomeKind
from plurisk.core.tables.table import Column, match

# A numeric outcome with up to this many values may as well be classes as amounts.
_FEW_VALUES = 10


def check_outcome(asked: QuestionOptions) -> None:
    """Refuse flags that contradict each other, before a service is started."""
    timed = asked.time is not None or asked.horizon is not None or asked.censored or asked.competing
    if timed and asked.type not in (None, "time_to_event"):
        raise InputError("--time, --horizon, --censored and --competing go with a time to event only.")
    if (timed or asked.type == "time_to_event") and (asked.time is None or asked.horizon is None):
        raise InputError("A time to event needs both --time, its column, and --horizon, when risk is judged.")
    if asked.positive is not None and asked.type in ("multiclass", "continuous"):
        raise InputError(f"A {asked.type} outcome has no --positive code.")


def outcome_of(asked: QuestionOptions, columns: list[Column]) -> dict[str, Any]:
    kind = asked.type or _evident_kind(asked, columns)
    stated: dict[str, Any] = {"column": asked.outcome, "positive": asked.positive}
    if kind == "time_to_event":
        stated = {"event": asked.outcome, "positive": asked.positive, "time": asked.time}
        stated |= {"horizon": asked.horizon, "censored": asked.censored, "competing": asked.competing}
    return {"type": kind} | {name: value for name, value in stated.items() if value is not None}


def question_of(asked: QuestionOptions) -> dict[str, Any]:
    """The question's fields, other than the dataset and the outcome."""
    return {
        "features": asked.features,
        "exclude": asked.exclude,
        "patient_id": asked.patient_id,
        "missing": "drop_rows" if asked.drop_rows else "impute",
        "folds": asked.folds,
        "seed": asked.seed,
        "device": asked.device,
    }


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
