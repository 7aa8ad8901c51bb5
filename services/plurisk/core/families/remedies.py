"""What to ask for instead, when a model's own fit gives a warning."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.selection import excluding
from plurisk.core.families.base import Family
from plurisk.core.values import Notice, Remedy

_MOST_STRATA = 5
_KNOTS = 4


def with_remedies(notices: Sequence[Notice], prepared: PreparedCohort, family: Family) -> list[Notice]:
    """For a request that named this family. A search's members have no `model` to change."""
    return [
        one.model_copy(update={"remedies": one.remedies or _remedies(one, prepared, family)})
        for one in notices
    ]


def _remedies(notice: Notice, prepared: PreparedCohort, family: Family) -> list[Remedy]:
    cohort, splines = prepared.cohort, getattr(family, "splines", {})
    if notice.code == "separation" and 0 < len(notice.columns) < len(cohort.features):
        return [excluding(prepared.question, notice.columns)]
    if notice.code == "knots_outside_range" and (name := notice.columns[0]) in splines:
        return [
            Remedy.question(
                f"Place the knots of '{name}' among its values", model={"splines": {name: _KNOTS}}
            )
        ]
    if notice.code != "non_proportional_hazards":
        return []
    remedies = []
    for feature, values in zip(cohort.features, cohort.matrix.T, strict=True):
        if (name := feature.name) not in notice.columns:
            continue
        if feature.levels or len(np.unique(values)) <= _MOST_STRATA:
            if getattr(family, "strata", "") is None and len(cohort.features) > 1:
                remedies.append(
                    Remedy.question(f"Give each level of '{name}' its own baseline", model={"strata": name})
                )
        elif hasattr(family, "splines") and name not in splines:
            remedies.append(
                Remedy.question(f"Let '{name}' bend, with a spline", model={"splines": {name: _KNOTS}})
            )
    return remedies
