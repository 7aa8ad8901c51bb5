"""Whether hazard ratios stay the same over time."""

import numpy as np

from plurisk.core.cohort.intervals import has_dependent_rows
from plurisk.core.errors import quoted
from plurisk.core.families.inference import ChiSquared, FeatureTest, ProportionalHazards
from plurisk.core.families.regression.estimates import chi_squared
from plurisk.core.families.regression.hazards.strata import SummedLikelihood
from plurisk.core.families.regression.likelihood import Maximum, independent, sandwich
from plurisk.core.families.regression.terms import Terms
from plurisk.core.metrics.target import FollowUp
from plurisk.core.values import Floats, Notice
from plurisk.core.wording import by_count, p_value

_LEVEL = 0.05


def drift_tests(
    model: SummedLikelihood, best: Maximum, terms: Terms, follow_up: FollowUp
) -> ProportionalHazards:
    """The score test of Grambsch and Therneau (1994) on the Kaplan-Meier time scale, as R's cox.zph.

    A penalised coefficient is held at its estimate, and isn't tested. With weights or dependent rows, the
    information is not the score's variance, which then comes from the patients' residuals.
    """
    tested = np.flatnonzero(best.free & ~best.penalised)
    block, (times, clock) = np.ix_(tested, tested), _kaplan_meier_clock(follow_up)
    clocks = [clock[np.searchsorted(times, part.sets.time[part.sets.events])] for part in model.parts]
    drifts = [part.drift(best.parameters, own) for part, own in zip(model.parts, clocks, strict=True)]
    gradient, mixed, squared = (np.sum(own, axis=0) for own in zip(*drifts, strict=True))
    explained = np.linalg.solve(best.information[block], mixed[block])
    variance = squared[block] - mixed[block] @ explained
    if terms.cohort.target.is_weighted or has_dependent_rows(terms.cohort):
        residuals = np.zeros((len(terms.cohort), len(tested)))
        for part, ticks in zip(model.parts, clocks, strict=True):
            drifting, steady = (part.score_residuals(best.parameters, by)[:, tested] for by in (ticks, 1))
            residuals[part.sets.order] = drifting - steady @ explained
        variance = sandwich(np.eye(len(tested)), residuals, terms.cohort.patients)
    overall = _score_test(gradient[tested], variance)
    if terms.encoder.reduction:
        return ProportionalHazards(overall=overall, features=[])
    # An interaction is tested as the product of the bare terms, not of the centred ones.
    width = len(gradient)
    bare = np.linalg.inv(terms.encoder.unscale(np.eye(width), np.zeros(width))[0])[block]
    bare /= np.linalg.norm(bare, axis=0)
    groups, features = terms.groups(width)[tested], []
    for group in dict.fromkeys(groups.tolist()):
        own = bare[:, groups == group]
        test = _score_test(gradient[tested] @ own, own.T @ variance @ own)
        features.append(FeatureTest(feature=terms.name(tested[groups == group][0]), **dict(test)))
    return ProportionalHazards(overall=overall, features=features)


def _score_test(gradient: Floats, variance: Floats) -> ChiSquared:
    among = np.flatnonzero(independent(variance)) if len(gradient) else np.arange(0)
    own = gradient[among]
    return chi_squared(float(own @ np.linalg.solve(variance[np.ix_(among, among)], own)), len(among))


def _kaplan_meier_clock(follow_up: FollowUp) -> tuple[Floats, Floats]:
    """The times of events, and one minus the Kaplan-Meier estimate just before each."""
    times, position = np.unique(follow_up.time, return_inverse=True)
    deaths = np.bincount(position, follow_up.counts * (follow_up.cause == 1))
    at_risk = follow_up.at_risk(times, follow_up.counts).clip(1e-300)
    return times, 1 - np.append(1, np.cumprod(1 - deaths / at_risk))[:-1]


def drift_warnings(tests: ProportionalHazards | None, features: set[str]) -> list[Notice]:
    """If the overall test fails, or a feature's does after allowing for how many were tested."""
    if tests is None or tests.overall.p_value is None:
        return []
    own = {test.feature: test.p_value for test in tests.features if test.p_value is not None}
    names = sorted((name for name in own if own[name] * len(own) < _LEVEL), key=own.__getitem__)
    if names:
        ratios = by_count(len(names), "hazard ratio of {} changes", "hazard ratios of {} change")
        shown = ", ".join(map(_shown, (own[name] for name in names[:10])))
        found = f"The {ratios.format(quoted(names))} over follow-up ({shown})"
    elif tests.overall.p_value < _LEVEL:
        names = sorted(own, key=own.__getitem__)[:1]
        found = f"The hazard ratios change over follow-up ({_shown(tests.overall.p_value)} for all together)"
        found += f", with the strongest sign in {quoted(names)}" if names else ""
    else:
        return []
    message = (
        f"{found}. Cox's model assumes that they don't, so a ratio is only an average over time, and risks "
        "may be off. Give a category as `strata`, which lets each level have its own baseline hazard. "
        "For a number, try `splines` first, or group it into strata."
    )
    columns = [name for name in names if name in features]
    return [Notice(code="non_proportional_hazards", message=message, columns=columns)]


def _shown(p: float) -> str:
    return f"p = {p_value(p)}".replace("= <", "< ")
