"""The plain regression that a study's models must beat to be worth their complexity."""

from collections.abc import Collection, Sequence

from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.families.catalogue import AnyFamily
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.families.regression.linear import LeastSquares
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import OutcomeKind

EVENTS_FOR_A_LINE, EVENTS_FOR_A_SPLINE = 10, 15

_MOST_PARAMETERS = 400
_VALUES_FOR_A_SPLINE = 10


def benchmark_family(design: CohortDesign, table: Table) -> AnyFamily:
    target, question = design.target, design.question
    events = (
        int((target.follow_up.cause == 1).sum())
        if target.follow_up
        else limiting_count(target, design.patients)
    )
    if target.skewed:
        return Ridge()
    columns = [table.find(name) for name in question.features or []]
    return fair_regression(target.kind, events, columns, question.categorical, target.outputs)


def fair_regression(
    kind: OutcomeKind, events: int, features: Sequence[Column], categorical: Collection[str], classes: int = 2
) -> AnyFamily:
    """With splines if each parameter has `events` enough, and with a ridge penalty if even lines haven't.

    For a number `events` are the patients, for classes those of the rarest, and for Cox all in follow-up.
    """
    lines = sum(max(one.distinct - 1, 1) if one.name in categorical else 1 for one in features)
    curved = [c.name for c in features if c.name not in categorical and c.distinct >= _VALUES_FOR_A_SPLINE]
    plain = Cox if kind == "time_to_event" else LeastSquares if kind == "continuous" else Logistic

    def affords(parameters: int, each: int) -> bool:
        return events >= each * parameters and parameters * max(classes - 1, 1) <= _MOST_PARAMETERS

    for knots in (4, 3) if curved else ():
        if affords(lines + (knots - 2) * len(curved), EVENTS_FOR_A_SPLINE):
            return plain(splines=dict.fromkeys(curved, knots))
    if affords(lines, EVENTS_FOR_A_LINE):
        return plain()
    return Ridge(likelihood="cox" if plain is Cox else "horizon")
