"""The hypotheses that are watched: of the outcomes, and of each input."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np
import scipy

from plurisk.core.monitoring.baseline import INPUT_BINS, Input
from plurisk.core.monitoring.figures import censoring_offset, log_odds, metrics_of, observed_mean, wilson
from plurisk.core.monitoring.results import Alarm, Measure
from plurisk.core.monitoring.sequential import Episodes, episodes, start_weights
from plurisk.core.monitoring.tallies import (
    BETS,
    ERROR_ALLOWANCE,
    EXPECTED,
    KNOWN,
    OBSERVED,
    SCORES,
    VOLUME,
    Tally,
)
from plurisk.core.values import Floats, Ints

# The chances of ever a false alarm. With the inputs' they add up to 5%.
_ALPHAS, _INPUTS_ALPHA = np.array([0.018, 0.018, 0.008]), 0.006
# The changes that are looked for: in log odds, in the slope, and in a number's usual errors. Below about half
# of each, evidence falls, so a model needn't be perfect to stay steady.
_SHIFT, _SLOPE, _BIAS = 0.5, 0.5, 0.3
# The model's own errors that are tried, in standard errors.
_STATES = np.linspace(-3, 3, 13)
# An input's share may have this many times the odds that its cohort allows, and always this much.
_TOLERATED_ODDS, _TOLERATED = 1.5, 0.01

# Which of an input's bins each hypothesis counts: for a number, the lowest few, and then the highest.
_TAILS = np.r_[np.tri(INPUT_BINS)[:5], np.tri(INPUT_BINS)[:5, ::-1]]


def day_of(number: int) -> date:
    return date(1970, 1, 1) + timedelta(int(number))


def months_of(days: Ints) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def outcome_alarms(days: Ints, tally: Tally) -> Iterator[Alarm]:
    """Of the judged days. Points promise no risk, so have nothing to be tested against."""
    baseline = tally.baseline
    if baseline.scale == "points" or not len(days):
        return
    if is_number := baseline.scale == "number":
        scores, allowance = tally.totals[:, SCORES], tally.count(KNOWN) * ERROR_ALLOWANCE * _BIAS**2 / 2
        ratios = np.column_stack(
            [-_BIAS * scores - allowance, _BIAS * scores - allowance, tally.totals[:, BETS]]
        )
        ratios, beliefs = ratios[..., None], None
    else:
        ratios, beliefs = _risk_ratios(days, tally)
    found = episodes(ratios, start_weights(days), -np.log(_ALPHAS), True, beliefs)
    measures: list[Measure] = ["too_high", "too_low", "error" if is_number else "slope"]
    for k in np.flatnonzero(found.shown >= 0).tolist():
        if k < 2:
            scores = (ratios[:, k] - ratios[:, 1 - k])[:, ratios.shape[2] // 2]
            found.since[k] = _likeliest_start(scores, tally.count(KNOWN), found, k)
        own = tally[_steps(found, k)].summed()
        known = own.count(KNOWN)
        observed: float | None
        if k < 2:
            expected, observed = own.count(EXPECTED) / known, observed_mean(own)
        else:
            expected, observed = (
                baseline.error,
                metrics_of(own)["rmse" if is_number else "calibration_slope"].value,
            )
        figures = {"patients": known, "expected": expected, "observed": observed}
        yield Alarm(kind="calibration", measure=measures[k], **figures, **_dates(found, k, days))


def _likeliest_start(scores: Floats, sizes: Floats, found: Episodes, k: int) -> int:
    """For a change of any size. Page's is for the size that was looked for, and too early for a larger."""
    steps = _steps(found, k)
    sums, counts = (one[steps][::-1].cumsum()[::-1] for one in (scores, sizes))
    return found.since[k] + (sums / np.sqrt(counts.clip(1)))[: found.shown[k] - found.since[k] + 1].argmax()


def _risk_ratios(days: Ints, tally: Tally) -> tuple[Floats, Floats]:
    """No fitted model is quite right. Its own error is a state, which the patients before a change reveal."""
    months = months_of(days)
    offsets = {month: censoring_offset(tally[months == month].summed()) for month in np.unique(months)}
    day, place = np.nonzero(tally.bins[:, KNOWN])
    odds, offset = log_odds(tally)[day, place], np.array([offsets[month] for month in months])[day]
    events, known = tally.bins[day, OBSERVED, place], tally.bins[day, KNOWN, place]
    spread = odds - scipy.special.logit(np.clip(tally.baseline.mean, 1e-5, 1 - 1e-5))
    errors = tally.baseline.uncertainty * _STATES

    def likelihoods(changes: Floats, along: Floats | float) -> Floats:
        each = (odds + offset + change * along for change in changes)
        return np.column_stack(
            [np.bincount(day, events * x - known * np.logaddexp(0, x), len(days)) for x in each]
        )

    level = likelihoods(errors, 1)
    before = np.stack([level, level, likelihoods(errors, spread)], axis=1)
    changes = (-_SHIFT, 1), (_SHIFT, 1), (_SLOPE - 1, spread)
    after = np.stack([likelihoods(errors + change, along) for change, along in changes], axis=1)
    return after - before, scipy.special.log_softmax(before.cumsum(axis=0) - _STATES**2 / 2, axis=2)


def input_alarms(days: Ints, tally: Tally) -> Iterator[Alarm]:
    """The steps are days and, for the latest patients, requests. Each input has at most one alarm."""
    baseline = tally.baseline
    if not (baseline.inputs and len(days)):
        return
    maps = np.array([np.eye(INPUT_BINS) if one.cuts is None else _TAILS for one in baseline.inputs])
    hits, trials = _shares(tally.inputs[..., :INPUT_BINS], tally.totals[:, VOLUME], maps)
    usual, sizes = (one[0] for one in _shares(np.array([baseline.bins]), np.array([baseline.rows]), maps))
    null = _times_odds(wilson(usual / sizes, sizes)[1], _TOLERATED_ODDS).clip(_TOLERATED, 1 - 1e-6)
    # A shift in who is seen, a feed that is half broken, and one that is wholly so.
    shift = np.maximum(_times_odds(null, 3), null + 0.15 * (1 - null))
    others = np.stack([shift, shift.clip(0.5), shift.clip(0.98)], axis=-1)
    on_hit, on_miss = np.log(others / null[..., None]), np.log((1 - others) / (1 - null[..., None]))
    ratios = (hits[..., None] * on_hit + (trials - hits)[..., None] * on_miss).reshape(len(days), -1)
    found = episodes(ratios[..., None], start_weights(days), np.log(ratios.shape[1] / _INPUTS_ALPHA), False)
    for j, (one, own) in enumerate(
        zip(baseline.inputs, np.arange(others.size).reshape(len(maps), -1), strict=True)
    ):
        if rung := own[found.shown[own] >= 0].tolist():
            # One that lasts or, failing that, the latest. Of those, the first that was shown.
            last = max(found.shown[k] for k in rung)
            k = min(
                (k for k in rung if not 0 <= found.passed[k] <= last),
                key=lambda k: (found.passed[k] >= 0, found.shown[k], -ratios[_steps(found, k), k].sum()),
            )
            steps, which = _steps(found, k), k // 3 % (INPUT_BINS + 1)
            count = trials[steps, j, which].sum()
            yield Alarm(
                kind="inputs",
                feature=one.name,
                patients=count,
                expected=usual[j, which] / sizes[j, which],
                observed=hits[steps, j, which].sum() / count,
                **_named(one, which),
                **_dates(found, k, days),
            )


def _shares(bins: Floats, rows: Floats, maps: Floats) -> tuple[Floats, Floats]:
    """Each hypothesis's count, and what that is a share of, as (steps, inputs, 11). The last is of gaps."""
    known, every = bins.sum(axis=2, keepdims=True), rows[:, None, None] + 0 * bins[..., :1]
    hits = np.concatenate([np.einsum("sib,ihb->sih", bins, maps), every - known], axis=2)
    return hits, np.concatenate([known.repeat(INPUT_BINS, axis=2), every], axis=2)


def _times_odds(share: Floats, factor: float) -> Floats:
    return factor * share / (1 + (factor - 1) * share)


def _named(one: Input, which: int) -> dict[str, Any]:
    if which == INPUT_BINS:
        return {"measure": "missing"}
    if one.cuts is None:
        return {"measure": "level", "level": dict(enumerate(one.commonest.values())).get(which)}
    return {"measure": "low" if which < 5 else "high"}


def _steps(found: Episodes, k: int) -> slice:
    return slice(found.since[k], None if found.passed[k] < 0 else found.passed[k])


def _dates(found: Episodes, k: int, days: Ints) -> dict[str, Any]:
    steps = {"since": found.since[k], "shown": found.shown[k], "until": found.passed[k]}
    return {name: day_of(days[step]) if step >= 0 else None for name, step in steps.items()}
