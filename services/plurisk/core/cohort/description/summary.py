"""What a model's cohort held: its gaps, what was done about them, and how follow-up ended."""

from collections.abc import Collection
from typing import get_args

import numpy as np

from plurisk.core.cohort.description.table_one import describe_cohort
from plurisk.core.cohort.intervals import Succession, at_entry
from plurisk.core.cohort.outcome.kinds import TimeToEvent
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.results import (
    CohortSummary,
    CompetingEvent,
    FollowUpSummary,
    MissingValues,
    Treatment,
)
from plurisk.core.cohort.weighting import describe_sampling
from plurisk.core.metrics.resampling import Z_95, bootstrap, share_estimate
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.tables.table import label
from plurisk.core.values import Estimate, Floats, Ints, finite


def summarise_follow_up(follow_up: FollowUp, outcome: TimeToEvent, patients: Ints) -> FollowUpSummary:
    if rows := Succession.of(follow_up, patients):
        first, follow_up = rows.to_first_events()
        patients = patients[first]
    time, cause, horizon = follow_up.time, follow_up.cause, follow_up.horizon
    causes = 2 + len(outcome.competing)
    ever, by_horizon = (np.bincount(rows, minlength=causes) for rows in (cause, cause[time <= horizon]))
    times, position = np.unique(time, return_inverse=True)
    censored, events, others = (
        np.bincount(position, follow_up.counts * rows).astype(np.float64)
        for rows in (cause == 0, cause == 1, cause > 1)
    )
    at_risk = follow_up.at_risk(times, follow_up.counts)
    followed = np.cumprod(1 - censored / at_risk)
    late = follow_up.entry is not None and (follow_up.entry > 0).any()
    early = times <= horizon
    risk, error = _incidence(at_risk[early], events[early], others[early])
    independent = count_distinct(patients) == len(patients)
    observed = _with_interval(risk, error) if independent and 0 < risk < 1 else Estimate.of(risk)
    if (target := Target.of_follow_up(follow_up)).is_weighted:
        draws = bootstrap({"risk": lambda samples: samples.mean(target.y)}, target, patients, 0)["risk"]
        observed = share_estimate(np.append(risk, draws[1:]), count_distinct(patients))
    return FollowUpSummary(
        events=ever[1],
        events_by_horizon=by_horizon[1],
        competing=[
            CompetingEvent(code=label(code), events=ever[k], events_by_horizon=by_horizon[k])
            for k, code in enumerate(outcome.competing, 2)
        ],
        censored=ever[0],
        censored_before_horizon=((cause == 0) & (time < horizon)).sum(),
        median=finite(times[np.argmax(followed <= 0.5)]) if followed[-1] <= 0.5 and not late else None,
        longest=times[-1],
        observed_risk=observed,
    )


def _incidence(at_risk: Floats, events: Floats, others: Floats) -> tuple[float, float]:
    """The cumulative incidence after the last of these times, and its standard error by the delta method."""
    ended = events + others
    free_before = np.cumprod(np.concatenate([[1.0], 1 - ended / at_risk]))[:-1]
    steps = free_before * events / at_risk
    to_come = steps.sum() - np.cumsum(steps)
    variance = (
        to_come**2 * ended / (at_risk * np.maximum(at_risk - ended, 1))
        + free_before**2 * events * (at_risk - events) / at_risk**3
        - 2 * to_come * free_before * events / at_risk**2
    )
    return float(steps.sum()), float(np.sqrt(max(variance.sum(), 0)))


def _with_interval(risk: float, error: float) -> Estimate:
    """Symmetric in the log odds."""
    factor = np.exp(Z_95 * error / (risk * (1 - risk)))
    return Estimate.of(risk, *(risk * f / (1 - risk + risk * f) for f in (1 / factor, factor)))


def summarise_cohort(prepared: PreparedCohort, treatments: Collection[Treatment]) -> CohortSummary:
    """`treatments` are what the models do with a gap in the rows that they are given."""
    design, cohort, outcome = prepared.whole.design, prepared.whole.cohort, prepared.question.outcome
    if dropped := design.exclusions.missing_features:
        rows, counts, treatments = dropped, design.dropped_for, ["rows_dropped"]
    else:
        rows = cohort.once("rows with gaps", lambda: int(np.isnan(cohort.matrix).any(axis=1).sum()))
        counts = {feature.name: feature.missing for feature in cohort.features if feature.missing}
    missing = MissingValues(
        rows=rows,
        columns=dict(sorted(counts.items(), key=lambda item: -item[1])),
        treatments=[one for one in get_args(Treatment) if rows and one in treatments],
    )
    follow_up = None
    if isinstance(outcome, TimeToEvent) and cohort.target.follow_up:
        follow_up = summarise_follow_up(cohort.target.follow_up, outcome, cohort.patients)
    table_one = cohort.once("table one", lambda: describe_cohort(at_entry(cohort)))
    uploaded = len(cohort) + design.exclusions.total - design.added_rows
    return CohortSummary(
        rows_uploaded=uploaded,
        rows_added=design.added_rows,
        missing=missing,
        follow_up=follow_up,
        sampling=describe_sampling(prepared.question, cohort.target),
        table_one=table_one,
    )
