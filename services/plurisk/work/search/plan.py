"""Checking a search or a cut, and planning it."""

from collections.abc import Sequence

from plurisk.core.cohort.expecting import with_monotone
from plurisk.core.cohort.outcome.kinds import same_outcome
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import InputError
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.rashomon.portfolio import Path
from plurisk.core.values import Remedy
from plurisk.jobs.plans import JobPlan
from plurisk.schemas.kinds import (
    RASHOMON_SET,
)
from plurisk.schemas.requests import CutRequest, RashomonSetRequest
from plurisk.store.loader import SETTLED
from plurisk.work.devices import check_device
from plurisk.work.planner import Planner, require_set, settle, with_design
from plurisk.work.search.members import CutSet, closing_steps, steps_after_search
from plurisk.work.search.portfolio import PlanPortfolio
from plurisk.work.search.random_trials import PlanSearch, first_folds, steps_after_round
from plurisk.work.step import Action

_USUAL_PATHS = 18


def plan_search(
    planner: Planner,
    request: RashomonSetRequest,
    design: CohortDesign | None = None,
    paths: Sequence[Path] = (),
) -> JobPlan:
    """A study gives the `design` that it has settled, and a revision the `paths` to fit."""
    design = design or settle(planner, request)
    settled = request.settle(design, planner.settings).model_copy(update={"folds": design.question.folds})
    check_device(planner, request.device, any(FAMILIES[name].accelerated for name in settled.families))
    inputs = [request.dataset_id]
    if request.compare_to is not None:
        other = require_set(planner, request.compare_to, "/compare_to")
        same = (request.dataset_id, settled.metric, len(design.rows))
        alike = same_outcome(other.outcome, design.question.outcome)
        if not alike or (other.dataset_id, other.metric, other.rows_used) != same:
            as_it = Remedy.question("Search as that set did", strategy=other.strategy, metric=other.metric)
            raise InputError(
                "Scores compare only on the same dataset, rows, outcome and metric.",
                "/compare_to",
                [as_it] * (alike and other.metric != settled.metric),
            )
        inputs.append(other.id)
    first: Action = PlanPortfolio.model_validate({"paths": paths})
    later = (len(paths) or _USUAL_PATHS) + 2 + steps_after_search(settled)
    if settled.strategy == "random":
        first = PlanSearch()
        later = settled.trials + 1 + steps_after_round(settled, settled.trials, first_folds(settled))
    return with_design(
        JobPlan(RASHOMON_SET, settled, [[first.step("search")]], inputs, later),
        with_monotone(design, request.monotone),
    )


def plan_cut(planner: Planner, set_id: str, request: CutRequest) -> JobPlan:
    found = require_set(planner, set_id)
    phases = [[CutSet(set_id=set_id).step("members")]]
    later, blobs = closing_steps(len(found.members)), {SETTLED: planner.loader.blob(set_id, SETTLED)}
    return JobPlan(RASHOMON_SET, request, phases, [set_id, found.dataset_id], later, blobs)
