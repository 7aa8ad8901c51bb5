"""A model's own figures, which are of the patients that it gives a prediction."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.outcome.kinds import horizons_of
from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.evaluate.groups.horizons import evaluate_horizons
from plurisk.core.evaluate.results import Appraisal, AtHorizon
from plurisk.core.matrix import Cohort
from plurisk.core.models.model import Model
from plurisk.core.values import Bools, Floats, Notice
from plurisk.core.wording import counted


def appraise_served(
    model: Model, cohort: Cohort, predictions: Floats, thresholds: Sequence[float] | None = None
) -> Appraisal:
    """A group that wasn't followed to the horizon would make a sound model look miscalibrated."""
    rows = ~_unserved(model, cohort)
    return appraise(
        cohort.target.take(rows), predictions[rows], cohort.patients[rows], thresholds, model.question.seed
    )


def served_horizons(model: Model, cohort: Cohort, risks: Floats | None) -> list[AtHorizon]:
    if risks is None:
        return []
    rows, question = ~_unserved(model, cohort), model.question
    own = cohort.target.take(rows), risks[rows], cohort.patients[rows]
    return evaluate_horizons(horizons_of(question.outcome), *own, [], question.seed)


def unserved_groups(model: Model, cohort: Cohort) -> list[Notice]:
    if not (model.scope and (count := int(_unserved(model, cohort).sum()))):
        return []
    groups = model.scope.unfollowed
    message = (
        f"Nobody with {groups.named(model.features)} was followed as far as the horizon, or had the event by "
        "then. Such patients get no prediction, and this model's own figures leave out their "
        f"{counted(count, 'row')}."
    )
    columns = [model.features[j].name for j in np.unique(groups.features)]
    return [Notice(code="short_follow_up", message=message, columns=columns)]


def _unserved(model: Model, cohort: Cohort) -> Bools:
    assert model.scope
    rows = model.scope.unfollowed.members(cohort.matrix).sum(axis=1) > 0
    # With no other patient there would be nothing to judge.
    return rows & (not rows.all())
