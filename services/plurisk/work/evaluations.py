"""An evaluation: a step for each model, and a summary."""

from collections.abc import Iterable

import numpy as np

from plurisk.core.evaluate import evaluation
from plurisk.core.evaluate.comparison import ScoredModel, repeated_predictions
from plurisk.core.evaluate.nesting import FittedRegression, nested_tests
from plurisk.core.evaluate.points import as_judged
from plurisk.core.evaluate.results import NestedTest
from plurisk.core.evaluate.rows import SecondCohort, narrowed, observe
from plurisk.core.models import archive
from plurisk.core.values import Notice
from plurisk.core.wording import counted
from plurisk.findings.own_models import seen_before
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.kinds import EVALUATION
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.requests import EvaluationRequest
from plurisk.store.lineage import (
    cohort_of,
    is_made_from,
    learned_from,
    learners,
    training_data,
)
from plurisk.store.loader import Loader
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models, resolve_subjects
from plurisk.work.planner import Planner, require_subjects, screens_here
from plurisk.work.step import Action, Step, id_for


def plan_evaluation(planner: Planner, request: EvaluationRequest) -> JobPlan:
    loader, subjects = planner.loader, require_subjects(planner, request)
    request.check(subjects.models(loader), loader.table(subjects.dataset_id), request.dataset_id is not None)
    first = subjects.model_ids[0]
    if request.where and (request.dataset_id is None or _out_of_fold(loader, request, first)):
        table = loader.table(subjects.dataset_id)
        observe(narrowed(loader.model(first), table, loader.validation(first), request.where)[0], table)
    if screens_here(planner, loader.table(subjects.dataset_id), len(loader.model(first).features)):
        second_cohort_of(loader, request, first)
    steps = [EvaluateModel(model_id=one).step("evaluate") for one in subjects.trained_on]
    models = [loader.body(one, FittedModel) for one in subjects.trained_on]
    rows, origins = max(model.rows_used for model in models), [model.origin for model in models]
    fixed = bool(request.dataset_id or request.where) or any(
        loader.model(one.id).question.fold_by for one in models
    )
    # On other folds, such a model would keep the features that all the rows chose, and be flattered.
    fixed |= any(model.chosen_among for model in models)
    # A recalibration since a change would refit its parent to the recent rows alone.
    fixed |= any(model.exclusions.other_periods for model in models)
    # Other weights may leave out rows that a refit would predict.
    fixed |= any(request.weights not in (None, one.weights) for one in models)
    steps += [
        RepeatFolds(model_id=model.id, repeat=repeat).step("evaluate", optional=True)
        for repeat in range(request.repeat_count(rows, origins, fixed))
        for model in models
    ]
    return JobPlan(EVALUATION, request, [steps, [SummariseEvaluation().step("summarise")]], subjects.needs)


class EvaluateModel(Action):
    stored_as = "evaluation.evaluate"
    model_id: str

    def run(self, step: Step) -> StepResult:
        request, loader = step.request(EvaluationRequest), step.loader
        subjects = resolve_subjects(loader, request)
        second = second_cohort_of(loader, request, self.model_id)
        validation = None if second else loader.validation(self.model_id)
        imported = loader.body(self.model_id, ModelSummary).origin == "imported"
        training = None if validation or imported else loader.table(subjects.trained_on[self.model_id])
        model = loader.model(self.model_id)
        part = evaluation.evaluate_model(
            request.for_model(model, subjects.models(loader).values()),
            self.model_id,
            model,
            loader.table(subjects.dataset_id),
            validation,
            training,
            second,
        )
        return StepResult(blobs={f"part/{self.model_id}": archive.dump(part)})


class RepeatFolds(Action):
    stored_as = "evaluation.repeat_folds"
    model_id: str
    repeat: int

    def run(self, step: Step) -> StepResult:
        loader, seed = step.loader, step.request(EvaluationRequest).seed
        prepared = cohort_of(loader, self.model_id)
        predictions = repeated_predictions(
            prepared, loader.recipe(self.model_id), seed, self.repeat, step.device
        )
        predictions = as_judged(loader.model(self.model_id).pipeline, predictions)
        return StepResult(blobs={f"repeat/{self.repeat}/{self.model_id}": archive.dump(predictions)})


class SummariseEvaluation(Action):
    stored_as = "evaluation.summarise"

    def run(self, step: Step) -> StepResult:
        request = step.request(EvaluationRequest)
        subjects, parts = resolve_subjects(step.loader, request), step.blobs("part/")
        scored = [archive.load(parts[one], ScoredModel) for one in subjects.model_ids]
        refits = step.ended(RepeatFolds)
        failed = {refit.arguments.repeat: refit.error for refit in refits if refit.error}
        repeats = []
        for repeat in sorted({refit.arguments.repeat for refit in refits} - failed.keys()):
            saved = step.blobs(f"repeat/{repeat}/")
            repeats.append([archive.load(saved[one], np.ndarray) for one in subjects.model_ids])
        evaluated = evaluation.summarise(request, scored, repeats)
        if request.dataset_id is None and not request.where:
            evaluated.likelihood_ratio_tests.extend(likelihood_ratio_tests(step.loader, subjects.model_ids))
        if any(is_made_from(step.loader, one, subjects.dataset_id) for one in subjects.trained_on):
            evaluated.warnings.append(seen_before())
        if failed:
            message = (
                f"The comparison leaves out {counted(len(failed), 'further split')} into folds, since a "
                f"refit failed: {next(iter(failed.values()))}"
            )
            evaluated.warnings.append(Notice(code="refits_failed", message=message))
        body = Evaluation(
            **step.heading(id_for(EVALUATION), step.sources(subjects.datasets), request.seed),
            **dict(evaluated),
            model_ids=subjects.model_ids,
            model_names=names_of_models(step.loader, subjects.model_ids),
            rashomon_set_id=subjects.rashomon_set_id,
            dataset_id=subjects.dataset_id,
            out_of_fold=any(_out_of_fold(step.loader, request, one) for one in subjects.trained_on),
        )
        return StepResult(resources=[NewResource(body, subjects.needs)])


def likelihood_ratio_tests(loader: Loader, model_ids: Iterable[str]) -> list[NestedTest]:
    bodies = [loader.body(model_id, FittedModel) for model_id in dict.fromkeys(model_ids)]
    fitted = [(body, body.fit_statistics) for body in bodies if body.fit_statistics]
    return nested_tests(
        [
            FittedRegression(
                body.id,
                loader.model(body.id),
                body.settings,
                statistics,
                body.dataset_id,
                loader.validation(body.id).rows,
            )
            for body, statistics in (fitted if len(fitted) > 1 else [])
        ]
    )


def second_cohort_of(loader: Loader, request: EvaluationRequest, model_id: str) -> SecondCohort | None:
    """None if the model is judged on its own rows. A set's members share theirs."""
    if (dataset_id := request.dataset_id) is None or _out_of_fold(loader, request, model_id):
        return None
    model, table = loader.model(model_id), loader.table(dataset_id)
    sources = tuple(one.dataset_id for one in learners(loader, model_id))
    key = request.model_dump_json(), model.question.model_dump_json(), model.features, sources
    return loader.cached(
        dataset_id,
        key,
        lambda: (
            request.second_cohort(model, table, training_data(loader, model_id)),
            8 * table.row_count * len(model.features),
        ),
    )


def _out_of_fold(loader: Loader, request: EvaluationRequest, model_id: str) -> bool:
    if request.dataset_id is None:
        return loader.body(model_id, ModelSummary).origin != "imported"
    return learned_from(loader, model_id, request.dataset_id, request) and not request.keep_training_rows
