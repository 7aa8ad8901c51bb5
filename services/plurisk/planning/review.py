from plurisk.core.explain import Explained
from plurisk.core.rashomon.review import check_expectations
from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner, require_set
from plurisk.schemas.kinds import (
    REVIEW,
)
from plurisk.schemas.reviews import ReviewRequest


class RankMembers(Action):
    stored_as = "review.rank"
    set_id: str


def plan_review(planner: Planner, set_id: str, request: ReviewRequest) -> JobPlan:
    explained = planner.loader.body(require_set(planner, set_id).explanation_id, Explained)
    check_expectations(request.expectations, explained)
    return JobPlan(REVIEW, request, [[RankMembers(set_id=set_id).step("review")]], [set_id])
