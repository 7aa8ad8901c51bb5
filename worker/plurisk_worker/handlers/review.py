from plurisk.core.explain import Explained
from plurisk.core.rashomon.review import review
from plurisk.jobs.plans import StepResult
from plurisk.planning.review import RankMembers
from plurisk.schemas.kinds import REVIEW
from plurisk.schemas.rashomon_sets import RashomonSetSummary
from plurisk.schemas.reviews import Review, ReviewRequest
from plurisk.store.resources import NewResource
from plurisk.store.selections import names_of_models
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name


def rank(step: Step, set_id: str) -> StepResult:
    found = step.loader.body(set_id, RashomonSetSummary)
    explained = step.loader.body(found.explanation_id, Explained)
    reviewed = review(step.request(ReviewRequest).expectations, explained)
    body = Review(
        **step.heading(id_for(REVIEW), step.sources([found.dataset_id])),
        **dict(reviewed),
        rashomon_set_id=set_id,
        model_names=names_of_models(step.loader, [entry.model_id for entry in explained.models]),
    )
    return StepResult(resources=[NewResource(body, [set_id])])


HANDLERS = by_stored_name({RankMembers: rank})
