"""All that a model needs, beyond its function, to answer for new patients."""

from dataclasses import replace

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.models.averaging import SERVING_EFFORT, gaps_for
from plurisk.core.models.influence import Influence
from plurisk.core.models.model import Model
from plurisk.core.models.scope import Scope


def made_ready(
    model: Model, prepared: PreparedCohort, gaps: Gaps | None = None, unfollowed: Groups | None = None
) -> Model:
    """By default the model was fitted to this cohort, which then gives the `gaps` and the `unfollowed`."""
    function, cohort = model.pipeline, prepared.cohort
    gaps = gaps or gaps_for(function, cohort, SERVING_EFFORT)
    influence = Influence.of(function, cohort, gaps)
    return replace(
        model,
        gaps=gaps,
        influence=influence,
        scope=Scope.of(function, prepared.whole.cohort, unfollowed),
        leading=tuple(model.features[j].name for j in influence.leading),
    )


def import_ready(model: Model, prepared: PreparedCohort, gaps: Gaps, unfollowed: Groups) -> Model:
    """It has seen the values of the cohort that checks it, unless it came with ranges of its own."""
    features = list(model.features)
    for j, values in enumerate(prepared.whole.cohort.matrix.T):
        if features[j].levels is None and features[j].low is None and not np.isnan(values).all():
            features[j] = replace(features[j], low=float(np.nanmin(values)), high=float(np.nanmax(values)))
    return made_ready(replace(model, features=tuple(features)), prepared, gaps, unfollowed)


def recalibration_ready(model: Model, parent: Model, prepared: PreparedCohort) -> Model:
    """It reads gaps as its parent does, and answers for the patients of either's cohort."""
    assert parent.scope
    own = made_ready(model, prepared, parent.gaps, parent.scope.unfollowed)
    assert own.scope
    return replace(own, scope=parent.scope.joined(own.scope))
