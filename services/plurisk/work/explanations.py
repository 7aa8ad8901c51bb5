"""An explanation: a step for each model, and a summary."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.question import RowOptions
from plurisk.core.cohort.training_rows import overlap_with
from plurisk.core.explain.base import Method
from plurisk.core.explain.catalogue import MethodSpec
from plurisk.core.explain.catalogue import summarise as summarise_parts
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.methods.partial_dependence import PartialDependence
from plurisk.core.explain.necessity import Necessity
from plurisk.core.explain.results import ModelExplanation
from plurisk.core.families.recipe import Recipe, refit_reseeded
from plurisk.core.families.training import named_model
from plurisk.core.models.imported_parts import refuse_points
from plurisk.core.models.model import Model
from plurisk.core.values import Notice
from plurisk.jobs.plans import DeviceChoice, JobPlan, Phases, StepResult
from plurisk.schemas.analyses import Explanation
from plurisk.schemas.kinds import (
    EXPLANATION,
)
from plurisk.schemas.models import FittedModel
from plurisk.schemas.requests import ExplanationRequest
from plurisk.store.lineage import training_data
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models, resolve_subjects
from plurisk.work.devices import device_for
from plurisk.work.effort import CohortSize
from plurisk.work.necessity import plan_necessity
from plurisk.work.planner import Planner, require_subjects
from plurisk.work.step import Action, Step, id_for

# The base model refitted with another seed. Its distance from the base is the noise floor.
RESEEDED = "twin"


class SettledExplanation(ExplanationRequest):
    """The request as its job holds it. A set may have more members than a request may list."""

    model_ids: list[str] | None = None
    method: MethodSpec


def plan_explanation(planner: Planner, request: ExplanationRequest) -> JobPlan:
    if isinstance(request.method, Necessity):
        return plan_necessity(planner, request, request.method)
    loader, subjects = planner.loader, require_subjects(planner, request)
    for model in subjects.models(loader).values():
        refuse_points(model.pipeline, "An explanation", "/model_ids")
    method = request.method.settle(subjects.context(loader, request.seed), planner.settings)
    base_id = subjects.model_ids[0]
    base = loader.body(base_id, FittedModel)
    shape = CohortSize(base.rows_used, len(base.features))
    device = device_for(loader.recipe(base_id), shape, "auto") if base.device == "gpu" else "cpu"
    learned = base.origin in ("fitted", "combined")
    phases = _phases(method, subjects.model_ids, device, None, reseed=learned)
    return JobPlan(EXPLANATION, request.model_copy(update={"method": method}), phases, subjects.needs)


def plan_set_explanation(
    set_id: str, model_ids: list[str], method: PartialDependence, seed: int, device: DeviceChoice
) -> JobPlan:
    """The members need not be fitted yet, since the search has checked and settled all of this."""
    request = SettledExplanation(model_ids=model_ids, method=method, seed=seed)
    return JobPlan(EXPLANATION, request, _phases(method, model_ids, device, set_id))


def _phases(
    method: Method,
    model_ids: list[str],
    device: DeviceChoice,
    for_set: str | None,
    reseed: bool = True,
) -> Phases:
    """`device` is for refitting the base model."""
    alone = for_set is not None
    steps = [ExplainModel(model_id=one, alone=alone).step("explain") for one in dict.fromkeys(model_ids)]
    if reseed and isinstance(method, PartialDependence) and len(model_ids) > 1:
        steps.insert(0, ExplainReseeded(alone=alone).step("explain", device, optional=True))
    return [steps, [SummariseExplanation(for_set=for_set).step("summarise")]]


class ExplainModel(Action):
    """A model that is explained `alone` shares no sample of rows with the others."""

    stored_as = "explanation.explain"
    model_id: str
    alone: bool = False

    def run(self, step: Step) -> StepResult:
        request = step.request(SettledExplanation)
        context = _context(step, request, self.model_id if self.alone else None)
        return StepResult(blobs=part_blob(self.model_id, request.method.explain(context, self.model_id)))


class ExplainReseeded(Action):
    stored_as = "explanation.explain_twin"
    alone: bool = False

    def run(self, step: Step) -> StepResult:
        request = step.request(SettledExplanation)
        base = step.loader.body(resolve_subjects(step.loader, request).model_ids[0], FittedModel)
        context = _context(step, request, base.id if self.alone else None)
        prepared = step.loader.prepared(base.dataset_id, context.base.question)

        def explain_it(reseeded: Model) -> ModelExplanation:
            models = {**({} if self.alone else context.models), RESEEDED: reseeded}
            return request.method.explain(replace(context, models=models), RESEEDED)

        part = reseeded_part(step, prepared, step.loader.recipe(base.id), base.seed, explain_it)
        return StepResult(blobs=part_blob(RESEEDED, part))


class SummariseExplanation(Action):
    """`for_set` is the set, yet to be made, whose own explanation this is."""

    stored_as = "explanation.summarise"
    for_set: str | None = None

    def run(self, step: Step) -> StepResult:
        request = step.request(SettledExplanation)
        subjects = resolve_subjects(step.loader, request)
        context = _context(step, request, None)
        explained = summarised(step, request.method, subjects.model_ids, context)
        if not subjects.own_rows:
            fitted = [one for model_id in subjects.trained_on for one in training_data(step.loader, model_id)]
            explained.warnings.extend(overlap_with(context.table, fitted, RowOptions()).notices(kept=True))
        body = Explanation(
            **step.heading(id_for(EXPLANATION), step.sources(subjects.datasets), request.seed),
            **dict(explained),
            model_ids=subjects.model_ids,
            model_names=names_of_models(step.loader, subjects.model_ids),
            rashomon_set_id=self.for_set or subjects.rashomon_set_id,
            dataset_id=subjects.dataset_id,
            method_type=request.method.type,
        )
        return StepResult(
            resources=[NewResource(body, subjects.model_ids if self.for_set else subjects.needs)]
        )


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
