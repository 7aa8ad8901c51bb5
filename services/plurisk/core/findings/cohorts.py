"""What was missing and what was done about it, how follow-up ended, and what competed with the event."""

from collections.abc import Mapping

from plurisk.core.cohort.follow_up import FollowUpSummary
from plurisk.core.cohort.labels import Phrases
from plurisk.core.cohort.summary import MissingValues
from plurisk.core.values import Finding
from plurisk.core.wording import counted, joined, listed, percent, sentence, share_of, stated

_TREATMENTS = {
    "rows_dropped": "those rows were left out",
    "imputed": "the median or the commonest level stood in",
    "multiple": "the gaps were filled by multiple imputation",
    "own_value": "a gap counted as a value of its own",
}


def gaps_text(columns: Mapping[str, int], phrases: Phrases) -> str:
    return listed((f"{phrases.feature(name)} ({count:,})" for name, count in columns.items()), 4)


def missing_finding(missing: MissingValues, rows: int, phrases: Phrases) -> Finding | None:
    """`rows` are all that have an outcome."""
    if not missing.rows:
        return None
    done = ", or else ".join(_TREATMENTS[one] for one in missing.treatments)
    done = f"Depending on the model, {done}" if len(missing.treatments) > 1 else sentence(done)
    message = (
        f"A value was missing in {share_of(missing.rows, rows, 'row')}: "
        f"{gaps_text(missing.columns, phrases)}."
    )
    return Finding(
        code="missing_values",
        message=f"{message} {done}." if done else message,
        values=missing.model_dump(mode="json"),
    )


def follow_up_finding(follow_up: FollowUpSummary, phrases: Phrases) -> Finding:
    def duration(time: float) -> str:
        return phrases.duration(float(f"{time:.3g}") if time < 100 else round(time))

    length = f"The longest follow-up was {duration(follow_up.longest)}"
    if follow_up.median is not None:
        length = (
            f"Median follow-up was {duration(follow_up.median)}, and the longest "
            f"{duration(follow_up.longest)}"
        )
    if not phrases.time_unit and phrases.outcome.type == "time_to_event":
        length += f", in the units of {phrases.feature(phrases.outcome.time)}"
    early = format(follow_up.censored_before_horizon, ",") if follow_up.censored_before_horizon else "none"
    censored = f"{follow_up.censored:,}, and for {early} of them before the horizon"
    censored = censored if follow_up.censored else "no one"
    message = (
        f"The observed {phrases.title} was {stated(follow_up.observed_risk, percent)}, from "
        f"{counted(follow_up.events_by_horizon, 'event')} of the {follow_up.events:,} in all of follow-up. "
        f"Follow-up was censored for {censored}. {length}."
    )
    return Finding(code="follow_up", message=message, values=follow_up.model_dump(mode="json"))


def competing_finding(phrases: Phrases, follow_up: FollowUpSummary | None) -> Finding | None:
    """A result of the first release has no counts, and then only names the events."""
    if not phrases.competing:
        return None
    counts = follow_up.competing if follow_up else []
    parts = [
        f"{name} ({one.events:,} in all, {one.events_by_horizon:,} by the horizon)"
        for name, one in zip(phrases.competing, counts, strict=False)
    ]
    message = (
        f"Whoever first has {joined(parts or phrases.competing, 'or')} can no longer have {phrases.event}, "
        "and the risks allow for that. So a factor that hastens a competing event can lower the risk "
        "without protecting anyone."
    )
    return Finding(
        code="competing_events", message=message, values={"events": [one.model_dump() for one in counts]}
    )
