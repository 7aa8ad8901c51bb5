"""What was missing and what was done about it, how follow-up ended, and what competed with the event."""

from collections.abc import Mapping, Sequence

from plurisk.core.cohort.results import FollowUpSummary, MissingValues, Sampling
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.studies.results import MissingFeature
from plurisk.core.values import Finding, Metric
from plurisk.core.wording import counted, joined, listed, number, percent, plain, sentence, share_of, stated
from plurisk.findings.names import metric_name
from plurisk.findings.subjects import Quantity

_TREATMENTS = {
    "rows_dropped": "those rows were left out",
    "imputed": "the median or the commonest level stood in for the fit",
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


def weighting_text(sampling: Sampling, phrases: Phrases) -> str:
    ways = [f"by {phrases.feature(sampling.weights)}"] if sampling.weights else []
    if sampling.prevalence:
        ways.append(
            f"to a prevalence of {plain(100 * sampling.prevalence, 4)}%, which was given and not measured"
        )
    return " and ".join(ways)


def sampling_finding(sampling: Sampling | None, phrases: Phrases) -> Finding | None:
    if sampling is None:
        return None
    message = (
        f"The rows are weighted {weighting_text(sampling, phrases)}, so the figures are their population’s."
    )
    if sampling.outcome_in_sample is not None and sampling.outcome_in_population is not None:
        noun, show = ("mean", number) if phrases.outcome.type == "continuous" else ("risk", percent)
        message += (
            f" Its {noun} is {show(sampling.outcome_in_population)}, against "
            f"{show(sampling.outcome_in_sample)} in the rows as they are."
        )
    message += (
        f" The heaviest row counts {plain(sampling.weight_ratio, 3)} times as much as the lightest. Counts "
        "of patients and events are real, and intervals allow for the weights."
    )
    return Finding(code="sampling", message=message, values=sampling.model_dump(mode="json"))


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


def sample_finding(consensus: Appraisal, metric: Metric, rows: int, fitted: int) -> Finding | None:
    """`consensus` is out of fold. The cohort has `rows`, of which a model's last fit takes `fitted`."""
    if consensus.rows == rows:
        return None
    message = (
        f"Models were compared, judged and explained on a random {consensus.rows:,} of the {rows:,} rows."
    )
    estimate, error = consensus.metrics[metric], None
    if estimate.low is not None and estimate.high is not None:
        error = (estimate.high - estimate.low) / 2
        name = metric_name(metric, within=True)
        message += f" That leaves a 95% margin of error of {number(error, 2)} in the consensus’s {name}."
    message += (
        f" Each model was then fitted to {'all the' if fitted == rows else f'a random {fitted:,}'} rows. The "
        "figures below and patients’ intervals come from fits to no more rows than the sample has, so they "
        "probably understate how good and how steady the finished models are."
    )
    values = {"rows": rows, "sample": consensus.rows, "fitted": fitted, "metric": metric, "error": error}
    return Finding.model_validate({"code": "sampled", "message": message, "values": values})


def informative_gaps_finding(
    missing: Sequence[MissingFeature], quantity: Quantity, phrases: Phrases
) -> Finding | None:
    telling = [one for one in missing if one.predicts_outcome]
    if not telling:
        return None
    top = max(telling, key=lambda one: one.share * (1 - one.share) * _contrast(one) ** 2)
    names = [top.feature, *(one.feature for one in telling if one is not top)]
    message = (
        f"Being missing is itself linked to the outcome for {listed(map(phrases.feature, names), 3)}. "
        f"The observed {quantity.noun} is {quantity.show(top.outcome_when_missing or 0)} where "
        f"{phrases.feature(top.feature)} is missing, and {quantity.show(top.outcome_when_present or 0)} "
        "where it isn’t. Such a link reflects who gets measured, so it may not hold where practice differs."
    )
    return Finding(code="informative_missing", message=message, values={"features": [*names]})


def _contrast(feature: MissingFeature) -> float:
    return (feature.outcome_when_missing or 0) - (feature.outcome_when_present or 0)
