import numpy as np

from plurisk.core.evaluate import evaluation
from plurisk.core.evaluate.comparison import ScoredModel
from plurisk.core.evaluate.points import as_ranks
from plurisk.core.evaluate.repeats import repeated_predictions
from plurisk.core.models import archive
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.values import Notice
from plurisk.core.wording import counted
from plurisk.jobs.plans import StepResult
from plurisk.planning.evaluation import EvaluateModel, RepeatFolds, SummariseEvaluation
from plurisk.schemas.evaluations import Evaluation, EvaluationRequest
from plurisk.schemas.kinds import EVALUATION
from plurisk.schemas.models import ModelSummary
from plurisk.store.lineage import cohort_of, seen_by_ancestors
from plurisk.store.regressions import likelihood_ratio_tests
from plurisk.store.resources import NewResource
from plurisk.store.selections import names_of_models
from plurisk.store.subjects import resolve_subjects
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name


def evaluate(step: Step, model_id: str) -> StepResult:
    request, loader = step.request(EvaluationRequest), step.loader
    subjects = resolve_subjects(loader, request)
    validation = loader.validation(model_id) if request.dataset_id is None else None
    imported = loader.body(model_id, ModelSummary).origin == "imported"
    training = None if validation or imported else loader.table(subjects.trained_on[model_id])
    part = evaluation.evaluate_model(
        request, model_id, loader.model(model_id), loader.table(subjects.dataset_id), validation, training
    )
    return StepResult(blobs={f"part/{model_id}": archive.dump(part)})


def repeat_folds(step: Step, model_id: str, repeat: int) -> StepResult:
    loader, seed = step.loader, step.request(EvaluationRequest).seed
    prepared = cohort_of(loader, model_id)
    predictions = repeated_predictions(prepared, loader.recipe(model_id), seed, repeat, step.device)
    if gives_points(loader.model(model_id).pipeline):
        predictions = as_ranks(predictions)
    return StepResult(blobs={f"repeat/{repeat}/{model_id}": archive.dump(predictions)})


def summarise(step: Step) -> StepResult:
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
    if request.dataset_id is None:
        evaluated.likelihood_ratio_tests.extend(likelihood_ratio_tests(step.loader, subjects.model_ids))
    for model_id in subjects.trained_on:
        seen = seen_by_ancestors(step.loader, model_id, subjects.dataset_id)
        evaluated.warnings.extend(notice for notice in seen if notice not in evaluated.warnings)
    origins = {step.loader.body(one, ModelSummary).origin for one in subjects.trained_on}
    if failed:
        message = (
            f"The comparison leaves out {counted(len(failed), 'further split')} into folds, since a refit "
            f"failed: {next(iter(failed.values()))}"
        )
        evaluated.warnings.append(Notice(code="refits_failed", message=message))
    body = Evaluation(
        **step.heading(id_for(EVALUATION), step.sources(subjects.datasets), request.seed),
        **dict(evaluated),
        model_ids=subjects.model_ids,
        model_names=names_of_models(step.loader, subjects.model_ids),
        rashomon_set_id=subjects.rashomon_set_id,
        dataset_id=subjects.dataset_id,
        out_of_fold=request.dataset_id is None and origins != {"imported"},
    )
    return StepResult(resources=[NewResource(body, subjects.needs)])


HANDLERS = by_stored_name(
    {EvaluateModel: evaluate, RepeatFolds: repeat_folds, SummariseEvaluation: summarise}
)
