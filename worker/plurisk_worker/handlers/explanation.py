from collections.abc import Callable, Sequence
from dataclasses import replace

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.explain import Explained, ExplanationContext, Method, ModelExplanation
from plurisk.core.families.recipe import Recipe, refit_reseeded
from plurisk.core.families.training import named_model
from plurisk.core.models.model import Model
from plurisk.core.values import Notice
from plurisk.jobs.plans import StepResult
from plurisk.schemas.explanations import Explanation, ExplanationRequest
from plurisk.schemas.kinds import EXPLANATION
from plurisk.schemas.models import FittedModel
from plurisk.store.resources import NewResource
from plurisk.store.subjects import cast_of
from plurisk_worker.context import Step, id_for

# The base model refitted with another seed. Its distance from the base is the noise floor.
TWIN = "twin"


def explain(step: Step, model_id: str) -> StepResult:
    request = step.request(ExplanationRequest)
    return StepResult(blobs=part_blob(model_id, request.method.explain(_scene(step, request), model_id)))


def explain_twin(step: Step) -> StepResult:
    request = step.request(ExplanationRequest)
    context = _scene(step, request)
    base = step.loader.body(next(iter(context.models)), FittedModel)
    prepared = step.loader.prepared(base.dataset_id, context.base.question)

    def explain_it(twin: Model) -> ModelExplanation:
        return request.method.explain(replace(context, models={**context.models, TWIN: twin}), TWIN)

    return StepResult(
        blobs=part_blob(TWIN, twin_part(step, prepared, step.loader.recipe(base.id), base.seed, explain_it))
    )


def summarise(step: Step) -> StepResult:
    request = step.request(ExplanationRequest)
    cast = cast_of(step.loader, request)
    explained = summarised(step, request.method, cast.model_ids)
    if not cast.own_rows and (
        seen := [one for one, own in cast.trained_on.items() if own == cast.dataset_id]
    ):
        message = (
            f"{len(seen)} of the models were fitted to these very rows, which flatters their importances."
        )
        explained.warnings.append(Notice(code="same_cohort", message=message))
    body = Explanation(
        **step.heading(id_for(EXPLANATION), step.sources(cast.datasets), request.seed),
        **dict(explained),
        model_ids=cast.model_ids,
        rashomon_set_id=cast.rashomon_set_id,
        dataset_id=cast.dataset_id,
        method_type=request.method.type,
    )
    return StepResult(resources=[NewResource(body, cast.needs)])


def twin_part(
    step: Step,
    prepared: PreparedCohort,
    recipe: Recipe,
    seed: int,
    explain_it: Callable[[Model], ModelExplanation],
) -> ModelExplanation:
    function = refit_reseeded(prepared.cohort, recipe, seed, step.device)
    return explain_it(named_model(prepared, "reseeded", function))


def part_blob(model_id: str, part: ModelExplanation) -> dict[str, bytes]:
    return {f"part/{model_id}": part.model_dump_json().encode()}


def summarised(step: Step, method: Method, model_ids: Sequence[str]) -> Explained:
    parts = {name: ModelExplanation.model_validate_json(data) for name, data in step.blobs("part/").items()}
    explained = method.summarise([parts[model_id] for model_id in model_ids], parts.get(TWIN))
    for twin in (*step.ended("explanation.explain_twin"), *step.ended("set.explain_twin")):
        if twin.error:
            message = f"There is no noise floor, since refitting the base model failed: {twin.error}"
            explained.warnings.append(Notice(code="no_noise_floor", message=message))
    return explained


def _scene(step: Step, request: ExplanationRequest) -> ExplanationContext:
    def build() -> tuple[ExplanationContext, int]:
        context = cast_of(step.loader, request).scene(step.loader, request.seed)
        return context, 10 * context.table.row_count * len(context.features)

    return step.loader.cached(step.job_id, "scene", build)
