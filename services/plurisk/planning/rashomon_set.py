from plurisk.core.cohort.outcomes import same_outcome
from plurisk.core.cohort.preparation import design_cohort
from plurisk.core.errors import InputError
from plurisk.core.families import FAMILIES, FamilySpec
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.membership import Top
from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner, check_device, require_set
from plurisk.schemas.kinds import (
    DATASET,
    RASHOMON_SET,
)
from plurisk.schemas.rashomon_sets import CutRequest, RashomonSetRequest

_USUAL_PATHS = 18


class PlanSearch(Action):
    stored_as = "search.plan"


class RunTrial(Action):
    stored_as = "search.trial"
    trial: int
    settings: FamilySpec
    folds: list[int]


class PlanPortfolio(Action):
    stored_as = "portfolio.plan"


class RunPath(Action):
    """Its trials are numbered on from `first`."""

    stored_as = "portfolio.path"
    first: int
    path: list[FamilySpec]


class WidenPortfolio(Action):
    stored_as = "portfolio.widen"


class JudgePortfolio(Action):
    stored_as = "portfolio.judge"


class JudgeTrials(Action):
    stored_as = "search.judge"
    seen: int


class CorrectScore(Action):
    stored_as = "search.correct"


class CutSet(Action):
    stored_as = "search.cut"
    set_id: str


class FitMember(Action):
    stored_as = "set.fit_member"
    rank: int


class PublishSet(Action):
    stored_as = "set.publish"
    set_id: str


def plan_search(planner: Planner, request: RashomonSetRequest) -> JobPlan:
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    design = design_cohort(table, request)
    settled = request.settle(design, planner.settings).model_copy(update={"folds": design.question.folds})
    check_device(planner, request.device, any(FAMILIES[name].accelerated for name in settled.families))
    inputs = [request.dataset_id]
    if request.compare_to is not None:
        other = require_set(planner, request.compare_to, "/compare_to")
        same = (request.dataset_id, settled.metric, len(design.rows))
        alike = same_outcome(other.outcome, design.question.outcome)
        if not alike or (other.dataset_id, other.metric, other.rows_used) != same:
            raise InputError(
                "Scores compare only on the same dataset, rows, outcome and metric.", "/compare_to"
            )
        inputs.append(other.id)
    if settled.strategy == "portfolio":
        later = _USUAL_PATHS + 2 + steps_after_search(settled)
        return JobPlan(RASHOMON_SET, settled, [[PlanPortfolio().step("search")]], inputs, later)
    later = settled.trials + 1 + steps_after_round(settled, settled.trials, first_folds(settled))
    return JobPlan(RASHOMON_SET, settled, [[PlanSearch().step("search")]], inputs, later)


def plan_cut(planner: Planner, set_id: str, request: CutRequest) -> JobPlan:
    found = require_set(planner, set_id)
    phases = [[CutSet(set_id=set_id).step("members")]]
    return JobPlan(
        RASHOMON_SET, request, phases, [set_id, found.dataset_id], _closing_steps(len(found.members))
    )


def first_folds(request: RashomonSetRequest) -> range:
    return range(1 if request.racing else request.folds)


def expected_members(request: RashomonSetRequest) -> int:
    return request.keep.count if isinstance(request.keep, Top | Indistinguishable) else 10


def steps_after_round(request: RashomonSetRequest, trials: int, folds: range) -> int:
    """About how many steps follow this round: more rounds, the fits, the correction and the rest."""
    return (trials + 1) * (request.folds - folds.stop) + steps_after_search(request, trials)


def steps_after_search(request: RashomonSetRequest, trials: int | None = None) -> int:
    members = min(expected_members(request), trials or request.trials)
    return members + 1 + _closing_steps(members)


def _closing_steps(members: int) -> int:
    """Each member's curves, the noise floor, their summary, and the set."""
    return members + 3
