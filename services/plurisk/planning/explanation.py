from plurisk.core.cohort.question import Question
from plurisk.core.explain import Method, PartialDependence
from plurisk.core.models.imported_parts import refuse_points
from plurisk.jobs.plans import Action, DeviceChoice, JobPlan, Phases, device_for
from plurisk.planning.planner import Planner, require_subjects
from plurisk.schemas.explanations import ExplanationRequest
from plurisk.schemas.kinds import (
    EXPLANATION,
)
from plurisk.schemas.models import FittedModel


class SettledExplanation(ExplanationRequest):
    """The request as its job holds it. A set may have more members than a request may list."""

    model_ids: list[str] | None = None


class ExplainModel(Action):
    """A model that is explained `alone` shares no sample of rows with the others."""

    stored_as = "explanation.explain"
    model_id: str
    alone: bool = False


class ExplainReseeded(Action):
    """`asked` is the base's question as its search put it, for which a worker has the cohort at hand."""

    stored_as = "explanation.explain_twin"
    alone: bool = False
    asked: Question | None = None


class SummariseExplanation(Action):
    """`for_set` is the set, yet to be made, whose own explanation this is."""

    stored_as = "explanation.summarise"
    for_set: str | None = None


def plan_explanation(planner: Planner, request: ExplanationRequest) -> JobPlan:
    loader, subjects = planner.loader, require_subjects(planner, request)
    for model in subjects.models(loader).values():
        refuse_points(model.pipeline, "An explanation", "/model_ids")
    method = request.method.settle(subjects.context(loader, request.seed), planner.settings)
    base_id = subjects.model_ids[0]
    on_gpu = loader.body(base_id, FittedModel).device == "gpu"
    device = device_for(on_gpu and loader.recipe(base_id).accelerated, "auto")
    learned = loader.body(base_id, FittedModel).origin in ("fitted", "combined")
    phases = _phases(method, subjects.model_ids, device, None, reseed=learned)
    return JobPlan(EXPLANATION, request.model_copy(update={"method": method}), phases, subjects.needs)


def plan_set_explanation(
    set_id: str, model_ids: list[str], method: PartialDependence, asked: Question, device: DeviceChoice
) -> JobPlan:
    """The members need not be fitted yet, since the search has checked and settled all of this."""
    request = SettledExplanation(model_ids=model_ids, method=method, seed=asked.seed)
    return JobPlan(EXPLANATION, request, _phases(method, model_ids, device, set_id, asked=asked.bare))


def _phases(
    method: Method,
    model_ids: list[str],
    device: DeviceChoice,
    for_set: str | None,
    reseed: bool = True,
    asked: Question | None = None,
) -> Phases:
    """`device` is for refitting the base model."""
    alone = for_set is not None
    steps = [ExplainModel(model_id=one, alone=alone).step("explain") for one in dict.fromkeys(model_ids)]
    if reseed and isinstance(method, PartialDependence) and len(model_ids) > 1:
        steps.insert(0, ExplainReseeded(alone=alone, asked=asked).step("explain", device, optional=True))
    return [steps, [SummariseExplanation(for_set=for_set).step("summarise")]]
