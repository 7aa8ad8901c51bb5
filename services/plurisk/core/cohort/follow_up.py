"""How a cohort's follow-up ended, how long it was, and the risk that was observed."""

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcomes import TimeToEvent
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.metrics.target import FollowUp
from plurisk.core.tables.table import label
from plurisk.core.values import Estimate, Floats, Ints, Result, finite


class CompetingEvent(Result):
    code: str
    events: int
    events_by_horizon: int


class FollowUpSummary(Result):
    """Counts are of rows, and times are in the outcome's unit."""

    events: int = Field(description="Of interest, in all of follow-up.")
    events_by_horizon: int
    competing: list[CompetingEvent] = Field(description="In the order of `outcome.competing`.")
    censored: int
    censored_before_horizon: int = Field(description="Their status at the horizon is unknown.")
    median: float | None = Field(description="By the reverse Kaplan-Meier method. Null if never reached.")
    longest: float
    observed_risk: Estimate = Field(
        description="By the horizon, by Aalen and Johansen. It has no interval if patients have several rows."
    )


def summarise_follow_up(follow_up: FollowUp, outcome: TimeToEvent, patients: Ints) -> FollowUpSummary:
    time, cause, horizon = follow_up.time, follow_up.cause, follow_up.horizon
    causes = 2 + len(outcome.competing)
    ever, by_horizon = (np.bincount(rows, minlength=causes) for rows in (cause, cause[time <= horizon]))
    times, position = np.unique(time, return_inverse=True)
    censored, events, others = (
        np.bincount(position, rows).astype(np.float64) for rows in (cause == 0, cause == 1, cause > 1)
    )
    at_risk = np.cumsum((censored + events + others)[::-1])[::-1]
    followed = np.cumprod(1 - censored / at_risk)
    early = times <= horizon
    risk, error = _incidence(at_risk[early], events[early], others[early])
    independent = len(np.unique(patients)) == len(patients)
    return FollowUpSummary(
        events=ever[1],
        events_by_horizon=by_horizon[1],
        competing=[
            CompetingEvent(code=label(code), events=ever[k], events_by_horizon=by_horizon[k])
            for k, code in enumerate(outcome.competing, 2)
        ],
        censored=ever[0],
        censored_before_horizon=((cause == 0) & (time < horizon)).sum(),
        median=finite(times[np.argmax(followed <= 0.5)]) if followed[-1] <= 0.5 else None,
        longest=times[-1],
        observed_risk=_with_interval(risk, error) if independent and 0 < risk < 1 else Estimate.of(risk),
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
