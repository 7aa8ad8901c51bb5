"""A cohort's expectations, as what each feature's terms and their weights may be."""

import numpy as np
import scipy

from plurisk.core.encoding.bases import PiecewiseLinear
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.expectations import Expectation, Stretches, as_expectations
from plurisk.core.families.response import Response
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import population
from plurisk.core.tables.table import match
from plurisk.core.values import Floats, Ints, Monotone

_TURNS, _NEWTON_STEPS = np.linspace(0.05, 0.95, 19), 3
# How far the arms may differ, beside the parabola that they share.
_LOPSIDED = 0.15
_MOST_COVARIATES, _COVARIATE_PENALTY, _ARM_PENALTY = 200, 10.0, 1.0


def stretches_of(cohort: Cohort, monotone: Monotone | None = None) -> dict[int, Stretches]:
    """By position, with any that a family's own `monotone` adds."""
    by_feature: dict[int, list[Expectation]] = {}
    names = [feature.name for feature in cohort.features]
    for one in [*cohort.expectations, *as_expectations(monotone or {})]:
        for name in [one.feature] if one.feature in names else match(one.feature, names):
            j = names.index(name)
            own = one.turning_at(turn_of(cohort, j, one)) if one.shape == "u_shaped" else [one]
            by_feature.setdefault(j, []).extend(own)
    return {j: Stretches.of(own) for j, own in by_feature.items()}


def turn_of(cohort: Cohort, position: int, expectation: Expectation) -> float:
    """Where a U is lowest. It depends on the rows alone, so all that are fitted to them turn together."""
    rows = cohort if cohort.turns_in is None else cohort.turns_in
    j = [one.name for one in rows.features].index(cohort.features[position].name)
    return rows.once(expectation, lambda: _best_turn(rows, j, *expectation.span))


def _best_turn(cohort: Cohort, position: int, start: float, end: float) -> float:
    """Each arm is a line and a parabola, beside lines in the other features."""
    values = cohort.matrix[:, position]
    known = population(values, cohort.target.sampling_weights)
    inside = known[(known >= start) & (known <= end)]
    if not len(inside) or inside.min() == inside.max():
        return float(np.clip(0, start, end))
    scores = np.zeros(len(cohort))
    encoder = cohort.once(("encoder", False), lambda: Encoder.standardising(cohort))
    others = encoder.encode(cohort.matrix)[:, encoder.source != position].clip(-4, 4)
    pulls = np.abs(_derivatives(cohort.target, scores)[0] @ others)
    others = others[:, np.argsort(-pulls, kind="stable")[:_MOST_COVARIATES]]
    x = np.nan_to_num(values, nan=np.median(known)).clip(*np.quantile(known, [0.005, 0.995]))
    within, spread = x.clip(start, end), x.std() or 1
    beyond = [(x - within).clip(max=0) / spread, (x - within).clip(0) / spread]
    # The intercept's column is so large that the penalty spares it.
    free = np.column_stack([1e3 + 0 * x, np.isnan(values), *beyond, others])
    turns = np.unique(np.quantile(inside, _TURNS, method="inverted_cdf"))
    # Where no U shows, all turns tie, and the middle one rules out least.
    turns = turns[np.argsort(np.abs(turns - np.median(inside)), kind="stable")]
    lines = np.array([np.column_stack([turn - within, within - turn]).clip(0) / spread for turn in turns])
    apart = np.concatenate([lines, lines**2], axis=2)
    arms = np.concatenate([np.square(lines.sum(axis=2, keepdims=True)), _LOPSIDED * apart], axis=2)
    for _ in range(_NEWTON_STEPS):
        residuals, curvature = _derivatives(cohort.target, scores)
        best, scores = _best_arms(arms, free, residuals + curvature * scores, curvature)
    return float(turns[best])


def _derivatives(target: Target, scores: Floats) -> tuple[Floats, Floats]:
    """For scores about the average. Late entry gives no status at the horizon, so its hazard is constant."""
    if (follow_up := target.follow_up) is None or follow_up.entry is None:
        response = Response.of(target)
        residuals, curvature = response.derivatives(response.null_scores + scores[:, None])
        return residuals[:, 0], curvature[:, 0]
    events = follow_up.counts * (follow_up.cause == 1)
    expected = follow_up.counts * (follow_up.time - follow_up.entry.clip(0)) * np.exp(scores.clip(-5, 5))
    expected *= events.sum() / expected.sum()
    return events - expected, expected


def _best_arms(arms: Floats, free: Floats, pull: Floats, curvature: Floats) -> tuple[int, Floats]:
    """Which of the `arms` (turns, rows, T) fits best with positive weights, and the scores of that fit."""
    weighted = free.T * curvature
    factor = scipy.linalg.cho_factor(weighted @ free + _COVARIATE_PENALTY * np.eye(free.shape[1]))
    fits = []
    for own in arms:
        added = own - free @ scipy.linalg.cho_solve(factor, weighted @ own)
        upper = scipy.linalg.cholesky(added.T * curvature @ own + _ARM_PENALTY * np.eye(own.shape[1]))
        weights = scipy.optimize.nnls(upper, scipy.linalg.solve_triangular(upper, pull @ added, trans="T"))[0]
        fits.append((np.square(upper @ weights).sum(), added @ weights))
    best = int(np.argmax([gain for gain, _ in fits]))
    return best, fits[best][1] + free @ scipy.linalg.cho_solve(factor, pull @ free)


def broken_line(values: Floats, weights: Floats | None, stretches: Stretches) -> PiecewiseLinear | None:
    """The number itself, with a slope of its own along each stretch. None if it can't move at all."""
    known = population(values, weights)
    if not len(known):
        return None
    knots, median = stretches.among(np.unique([np.nanmin(values), np.nanmax(values)])), np.median(known)
    terms = stretches.split(knots, knots[:, None] / (np.ptp(knots) or 1)) * np.ptp(knots)
    at_median = np.array([np.interp(median, knots, term) for term in terms.T])
    return PiecewiseLinear(knots, terms, at_median, float(median)) if terms.size else None


def weight_signs(cohort: Cohort, encoder: Encoder) -> Ints:
    """For each encoded column, the sign that its weight must have, or 0."""
    signs = np.zeros(len(encoder.source), dtype=np.int64)
    for j, stretches in stretches_of(cohort).items():
        basis = encoder.basis(j, cohort.features[j])
        signs[encoder.columns_of(j)] = (
            stretches.signs_of(basis.knots, basis.values)
            if isinstance(basis, PiecewiseLinear)
            else stretches.signs[0]
        )
    return signs
