from plurisk.core.evaluate import evaluation
from plurisk.core.evaluate.comparison import ScoredModel
from plurisk.core.models import archive
from plurisk.core.values import Notice
from plurisk.jobs.plans import StepResult
from plurisk.planning.evaluation import EvaluateModel, SummariseEvaluation
from plurisk.schemas.evaluations import Evaluation, EvaluationRequest
from plurisk.schemas.kinds import EVALUATION
from plurisk.store.resources import NewResource
from plurisk.store.subjects import resolve_subjects
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name


def evaluate(step: Step, model_id: str) -> StepResult:
    request, loader = step.request(EvaluationRequest), step.loader
    subjects = resolve_subjects(loader, request)
    validation = loader.validation(model_id) if request.dataset_id is None else None
    training = None if validation else loader.table(subjects.trained_on[model_id])
    part = evaluation.evaluate_model(
        request, model_id, loader.model(model_id), loader.table(subjects.dataset_id), validation, training
    )
    return StepResult(blobs={f"part/{model_id}": archive.dump(part)})


def summarise(step: Step) -> StepResult:
    request = step.request(EvaluationRequest)
    subjects, parts = resolve_subjects(step.loader, request), step.blobs("part/")
    evaluated = evaluation.summarise(
        request, [archive.load(parts[one], ScoredModel) for one in subjects.model_ids]
    )
    judged_on, *fitted_to = step.sources([subjects.dataset_id, *dict.fromkeys(subjects.trained_on.values())])
    if request.dataset_id is not None and judged_on.sha256 in {source.sha256 for source in fitted_to}:
        message = "A model was fitted to these very rows, so its figures are optimistic."
        evaluated.warnings.append(Notice(code="same_cohort", message=message))
    body = Evaluation(
        **step.heading(id_for(EVALUATION), step.sources(subjects.datasets), request.seed),
        **dict(evaluated),
        model_ids=subjects.model_ids,
        rashomon_set_id=subjects.rashomon_set_id,
        dataset_id=subjects.dataset_id,
        out_of_fold=request.dataset_id is None,
    )
    return StepResult(resources=[NewResource(body, subjects.needs)])


HANDLERS = by_stored_name({EvaluateModel: evaluate, SummariseEvaluation: summarise})
