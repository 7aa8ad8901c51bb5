"""Which shapes the patients' own outcomes bear out, whatever a curve happens to draw.

The outcome is regressed on the feature, beside what the other features predict: the held-out prediction, less
the curve at the patient's value. That keeps any shape that the models miss. Related features can cancel each
other within a model, so the outcomes as they stand must lean the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from plurisk.core.errors import InputError
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.results import FeatureCurve, ModelCurves, Shape
from plurisk.core.families.shortlist import WIDE
from plurisk.core.metrics.significance import critical_z
from plurisk.core.metrics.target import FollowUp
from plurisk.core.metrics.weighted import taken
from plurisk.core.values import Bools, Floats, Ints

_MOST_MODELS, _MOST_FEATURES, _MOST_ROWS = 10, 200, 20_000
_FEWEST_PATIENTS = 10
_LEAST_SLOPE = 0.7
_TURNS = (0.15, 0.25, 0.35, 0.5, 0.65, 0.75, 0.85)
# Each arm of a turn is tested at the best of those quantiles, and must make up some of the whole swing.
_ARM_Z, LEAST_ARM = 2.6, 0.15
_LEANING_Z, _COMPETING_Z = 1.645, 3.3


@dataclass(frozen=True)
class _Bars:
    """`features` counts those tested, and `leaning` is the z score asked of the outcomes as they stand."""

    features: int
    leaning: float


@dataclass(frozen=True)
class _Rows:
    """`outcomes` are (2, rows), with the competing residual second. `others` is what the rest predict.

    `weights` include any `sampling` weights.
    """

    outcomes: Floats
    others: Floats
    weights: Floats
    patients: Ints
    sampling: Floats | None

    def take(self, rows: Bools) -> "_Rows":
        at = np.flatnonzero(rows)
        own = self.outcomes.take(at, axis=1), self.others[at], self.weights[at], self.patients[at]
        return _Rows(*own, taken(self.sampling, rows))

    def trend(self, score: Floats) -> tuple[Floats, float]:
        """Slopes' z scores: of the outcome given the `others`, as it stands, and of competing events.

        With them comes the first one's rise over the range of `score`.
        """
        if (self.weights > 0).sum() < _FEWEST_PATIENTS or np.ptp(score[self.weights > 0]) == 0:
            return np.zeros(3), 0.0
        share = self.weights / self.weights.sum()
        x, others, y = (own - own @ share for own in (score, self.others, self.outcomes[0]))
        along = (
            others * share / (others**2 @ share) if others**2 @ share > 1e-24 * (y**2 @ share) else 0 * others
        )
        own_x, own_y = x - others * (x @ along), y - others * (y @ along)
        scores = [self._z(a * share, b, share) for a, b in ((own_x, own_y), (x, y))]
        rise = float(own_x * own_y @ share / max(own_x**2 @ share, 1e-300) * np.ptp(score))
        if not self.outcomes[1].any():
            return np.array([*scores, 0]), rise
        # Residuals of a rate already allow for censoring, and need no weights for it.
        counts = np.ones(len(score)) if self.sampling is None else self.sampling
        counts = counts / counts.sum()
        lever, competing = (own - own @ counts for own in (score, self.outcomes[1]))
        return np.array([*scores, self._z(lever * counts, competing, counts)]), rise

    def _z(self, lever: Floats, errors: Floats, share: Floats) -> float:
        """A patient's rows count together. A stretch without events would make that variance too small."""
        by_patient = (np.bincount(self.patients, lever * errors) ** 2).sum()
        least = errors**2 @ share * (lever @ lever)
        if self.sampling is not None:  # such weights may depend on the errors
            least = errors**2 @ share**2 * (lever**2 / np.where(share, share, 1)).sum()
        variance = max(by_patient, least)
        return float(errors @ lever / np.sqrt(variance)) if variance > 1e-300 else 0.0


def supported_shapes(
    context: ExplanationContext, entries: Sequence[ModelCurves], output: int
) -> list[Shape] | None:
    """The most important first. None if the rows explained have no outcome to test against."""
    try:
        observed = context.foretold
    except InputError:
        return None
    entries = entries[:_MOST_MODELS]
    rows = context.sample(_MOST_ROWS)
    rows = rows[observed.known[context.rows[rows]]]
    if len(rows) < _FEWEST_PATIENTS:
        return None
    in_table = context.rows[rows]
    target = context.target(rows)
    y = 1.0 * (target.y == output) if target.kind == "multiclass" else target.y
    competing = _competing_residuals(target.follow_up) if target.follow_up else np.zeros(len(y))
    each = np.array([held_out(context, entry.model_id, rows)[:, output] for entry in entries])
    predicted = each.mean(axis=0)
    patients = np.unique(context.patients[in_table], return_inverse=True)[1]

    views = list(zip(*(entry.features for entry in entries), strict=True))
    views.sort(key=lambda curves: -sum(curve.importance.value or 0 for curve in curves))
    # In an overfitted model features cancel freely, so there the outcomes as they stand must carry the claim.
    # The curves of a wide cohort were chosen by the outcome, so all its features count as tested.
    count = len(context.names) if len(context.names) > WIDE else len(views)
    leaning = critical_z(count) if _overfitted(each, y, target.weights) else _LEANING_Z
    bars, shapes = _Bars(count, leaning), []
    for curves in views[:_MOST_FEATURES]:
        j, mean = context.position(curves[0].name), np.mean([curve.values for curve in curves], axis=0)
        grid = np.arange(len(mean)) if context.features[j].levels else np.array(curves[0].grid)
        column = context.matrix[rows, j]
        known = ~np.isnan(column)
        # With no other feature, that difference would be only the folds' noise, which follows this one.
        others = predicted - np.interp(column, grid, mean) if len(context.features) > 1 else np.zeros(len(y))
        tested = _Rows(
            np.array([y, competing]), others, target.weights, patients, target.sampling_weights
        ).take(known)
        if context.features[j].levels or len(np.unique(column[known])) <= 2:
            shapes.append(_of_levels(curves[0], tested, column[known] == grid[:, None], mean, bars))
        else:
            shapes.append(_of_number(curves[0], tested, column[known], bars))
    return [shape for shape in shapes if shape]


def held_out(context: ExplanationContext, model_id: str, rows: Ints) -> Floats:
    """A model's predictions for some rows of the matrix, from fits that never saw them."""
    if context.validation is None:
        return context.pipeline(model_id).predict(context.matrix[rows])
    validation = context.validation(model_id)
    return validation.predictions[np.searchsorted(validation.rows, context.rows[rows])]


def _overfitted(predictions: Floats, y: Floats, weights: Floats) -> bool:
    """Some model's held-out predictions, (models, rows), move far more than the outcomes follow."""
    centred = predictions - np.average(predictions, axis=1, weights=weights)[:, None]
    return bool((centred @ (weights * y) < _LEAST_SLOPE * centred**2 @ weights).any())


def _competing_residuals(follow_up: FollowUp) -> Floats:
    """Competing events by the horizon, less those expected in each patient's time at risk.

    Their mere number won't do: whoever is spared the event of interest has longer to meet another.
    """
    competed = (follow_up.cause > 1) & (follow_up.time <= follow_up.horizon)
    times, position = np.unique(follow_up.time[competed], return_inverse=True)
    events = np.bincount(position, follow_up.counts[competed])
    return competed - follow_up.accrued(times, events / follow_up.at_risk(times, follow_up.counts))


def _of_levels(curve: FeatureCurve, rows: _Rows, members: Bools, mean: Floats, bars: _Bars) -> Shape | None:
    common = np.flatnonzero(members[:, rows.weights > 0].sum(axis=1) >= _FEWEST_PATIENTS)
    if len(common) < 2:
        return None
    low, high = int(common[mean[common].argmin()]), int(common[mean[common].argmax()])
    both = members[low] | members[high]
    (partial, crude, competing), _ = rows.take(both).trend(1.0 * members[high][both])
    if partial < critical_z(bars.features * len(common) * (len(common) - 1) / 2) or crude < bars.leaning:
        return None
    return Shape(
        name=curve.name, kind="levels_differ", points=(low, high), competing=competing < -_COMPETING_Z
    )


def _of_number(curve: FeatureCurve, rows: _Rows, values: Floats, bars: _Bars) -> Shape | None:
    """Slopes are on normal scores, which give the ends their due and leave one mistyped value harmless."""
    score = scipy.special.ndtri(scipy.stats.rankdata(values) / (len(values) + 1))
    turns = np.unique(np.quantile(values, _TURNS, method="nearest"))
    trend, _ = rows.trend(score)
    sign = 1 if trend[0] > 0 else -1
    partial, crude, competing = sign * trend
    # A feature that clearly hastens a competing event is expected to lower the risk, so is no chance find.
    trends = (
        partial >= critical_z(1 if competing < -_COMPETING_Z else bars.features) and crude >= bars.leaning
    )

    def arm(side: Bools) -> tuple[Floats, float]:
        return rows.take(side).trend(score[side])

    # Most features show nothing, which the shorter arms tell at a fraction of the cost.
    shorter = (min(values <= at, values >= at, key=np.count_nonzero) for at in turns)
    if not trends and all(abs(arm(side)[0][0]) <= _ARM_Z for side in shorter):
        return None
    arms = [[arm(values <= at), arm(values >= at)] for at in turns]
    # By turn, arm and outcome, with the sign that makes both arms of a U positive.
    scores = np.array([[z for z, _ in pair] for pair in arms]) * np.array([-1, 1])[:, None]
    for way, kind in ((1, "u_shaped"), (-1, "peaked")):
        best = int((way * scores[:, :, 0]).min(axis=1).argmax())
        partial, crude, _ = way * scores[best].T
        smaller, larger = sorted(abs(rise) for _, rise in arms[best])
        clear = partial.min() > _ARM_Z and partial.sum() / np.sqrt(2) > critical_z(bars.features * len(turns))
        if (
            clear
            and crude.min() > _LEANING_Z
            and crude.sum() / np.sqrt(2) > bars.leaning
            and smaller >= LEAST_ARM * larger
        ):
            return Shape.model_validate({"name": curve.name, "kind": kind, "turn": turns[best]})
    if not trends:
        return None
    steady = (sign * scores[:, :, 0] * np.array([-1, 1])).min() > -_LEANING_Z
    return Shape(
        name=curve.name,
        kind="rises" if sign > 0 else "falls",
        steady=steady,
        competing=competing < -_COMPETING_Z,
    )
