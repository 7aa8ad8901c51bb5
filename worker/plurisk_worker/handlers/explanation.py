from collections.abc import Callable, Sequence
from dataclasses import replace

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.question import Question
from plurisk.core.evaluate.second_cohort import same_cohort
from plurisk.core.explain import Explained, ExplanationContext, Method, ModelExplanation
from plurisk.core.explain.explained import summarise as summarise_parts
from plurisk.core.families.recipe import Recipe, refit_reseeded
from plurisk.core.families.training import named_model
from plurisk.core.models.model import Model
from plurisk.core.values import Notice
from plurisk.jobs.plans import StepResult
from plurisk.planning.explanation import (
    ExplainModel,
    ExplainReseeded,
    SettledExplanation,
    SummariseExplanation,
)
from plurisk.schemas.explanations import Explanation
from plurisk.schemas.kinds import EXPLANATION
from plurisk.schemas.models import FittedModel
from plurisk.store.lineage import learners
from plurisk.store.resources import NewResource
from plurisk.store.selections import names_of_models
from plurisk.store.subjects import resolve_subjects
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name

# The base model refitted with another seed. Its distance from the base is the noise floor.
RESEEDED = "twin"


def explain(step: Step, model_id: str, alone: bool = False) -> StepResult:
    request = step.request(SettledExplanation)
    context = _context(step, request, model_id if alone else None)
    return StepResult(blobs=part_blob(model_id, request.method.explain(context, model_id)))


def explain_reseeded(step: Step, alone: bool = False, asked: Question | None = None) -> StepResult:
    request = step.request(SettledExplanation)
    base = step.loader.body(resolve_subjects(step.loader, request).model_ids[0], FittedModel)
    context = _context(step, request, base.id if alone else None)
    prepared = step.loader.prepared(base.dataset_id, asked or context.base.question)

    def explain_it(reseeded: Model) -> ModelExplanation:
        models = {**({} if alone else context.models), RESEEDED: reseeded}
        return request.method.explain(replace(context, models=models), RESEEDED)

    part = reseeded_part(step, prepared, step.loader.recipe(base.id), base.seed, explain_it)
    return StepResult(blobs=part_blob(RESEEDED, part))


def summarise(step: Step, for_set: str | None = None) -> StepResult:
    request = step.request(SettledExplanation)
    subjects = resolve_subjects(step.loader, request)
    context = _context(step, request, None)
    explained = summarised(step, request.method, subjects.model_ids, context)
    if not subjects.own_rows:
        seen = (one for model_id in subjects.trained_on for one in learners(step.loader, model_id))
        fitted = [(step.loader.model(one.id), step.loader.table(one.dataset_id)) for one in seen]
        explained.warnings.extend(same_cohort(fitted, context.table))
    body = Explanation(
        **step.heading(id_for(EXPLANATION), step.sources(subjects.datasets), request.seed),
        **dict(explained),
        model_ids=subjects.model_ids,
        model_names=names_of_models(step.loader, subjects.model_ids),
        rashomon_set_id=for_set or subjects.rashomon_set_id,
        dataset_id=subjects.dataset_id,
        method_type=request.method.type,
    )
    return StepResult(resources=[NewResource(body, subjects.model_ids if for_set else subjects.needs)])


def reseeded_part(
    step: Step,
    prepared: PreparedCohort,
    recipe: Recipe,
    seed: int,
    explain_it: Callable[[Model], ModelExplanation],
) -> ModelExplanation:
    function = refit_reseeded(prepared.fitting(seed), recipe, seed, step.device)
    return explain_it(named_model(prepared, "reseeded", function))


def part_blob(model_id: str, part: ModelExplanation) -> dict[str, bytes]:
    return {f"part/{model_id}": part.model_dump_json().encode()}


def summarised(
    step: Step, method: Method, model_ids: Sequence[str], context: ExplanationContext | None = None
) -> Explained:
    parts = {name: ModelExplanation.model_validate_json(data) for name, data in step.blobs("part/").items()}
    summary = summarise_parts(
        method, [parts[model_id] for model_id in model_ids], parts.get(RESEEDED), context
    )
    for refit in step.ended(ExplainReseeded):
        if refit.error:
            message = f"There is no noise floor, since refitting the base model failed: {refit.error}"
            summary.warnings.append(Notice(code="no_noise_floor", message=message))
    return summary


def _context(step: Step, request: SettledExplanation, only: str | None) -> ExplanationContext:
    if only is not None:
        alone = request.model_copy(update={"model_ids": [only]})
        return resolve_subjects(step.loader, alone).context(step.loader, request.seed)

    def build() -> tuple[ExplanationContext, int]:
        context = resolve_subjects(step.loader, request).context(step.loader, request.seed)
        return context, 10 * len(context.rows) * len(context.features)

    return step.cached("context", build)


HANDLERS = by_stored_name(
    {ExplainModel: explain, ExplainReseeded: explain_reseeded, SummariseExplanation: summarise}
)
