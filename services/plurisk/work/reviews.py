"""A review of a set's members against an expert's expectations."""

from plurisk.core.explain.explained import Explained
from plurisk.core.rashomon.review import check_expectations, review
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.analyses import Review
from plurisk.schemas.kinds import (
    REVIEW,
)
from plurisk.schemas.rashomon_sets import RashomonSetSummary
from plurisk.schemas.requests import ReviewRequest
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models
from plurisk.work.planner import Planner, require_set
from plurisk.work.step import Action, Step, id_for


def plan_review(planner: Planner, set_id: str, request: ReviewRequest) -> JobPlan:
    explained = planner.loader.body(require_set(planner, set_id).explanation_id, Explained)
    check_expectations(request.expectations, explained)
    return JobPlan(REVIEW, request, [[RankMembers(set_id=set_id).step("review")]], [set_id])


class RankMembers(Action):
    stored_as = "review.rank"
    set_id: str

    def run(self, step: Step) -> StepResult:
        found = step.loader.body(self.set_id, RashomonSetSummary)
        explained = step.loader.body(found.explanation_id, Explained)
        reviewed = review(step.request(ReviewRequest).expectations, explained)
        body = Review(
            **step.heading(id_for(REVIEW), step.sources([found.dataset_id])),
            **dict(reviewed),
            rashomon_set_id=self.set_id,
            model_names=names_of_models(step.loader, [entry.model_id for entry in explained.models]),
        )
        return StepResult(resources=[NewResource(body, [self.set_id])])
