from collections.abc import Mapping

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.screening import screen
from plurisk.core.evaluate.estimates import estimate_metrics
from plurisk.core.families.training import Trained, fit_fold, train
from plurisk.core.models import archive
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.values import Notice
from plurisk.jobs.plans import StepResult
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import FittedModel, ModelRequest
from plurisk.store import loader
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for


def fit_one_fold(step: Step, fold: int) -> StepResult:
    request = step.request(ModelRequest)
    fit = fit_fold(
        step.loader.prepared(request.dataset_id, request), request.model, fold, request.seed, step.device
    )
    return StepResult(blobs={f"pipeline/{fold}": archive.dump(fit.export())})


def finish(step: Step) -> StepResult:
    request = step.request(ModelRequest)
    prepared = step.loader.prepared(request.dataset_id, request)
    trained = train(prepared, request.model, request.seed, step.device, saved_pipelines(step, "pipeline/"))
    body = describe(step, id_for(MODEL), request.dataset_id, prepared, trained, request.seed)
    return StepResult(resources=[NewResource(body, [request.dataset_id], model_blobs(trained))])


def saved_pipelines(step: Step, prefix: str) -> Mapping[int, Pipeline]:
    return {int(fold): archive.load(data, Pipeline) for fold, data in step.blobs(prefix).items()}


def model_blobs(trained: Trained) -> dict[str, bytes]:
    return {
        loader.MODEL: archive.dump(trained.model),
        loader.VALIDATION: archive.dump(trained.validation),
        loader.FAMILY: trained.family.model_dump_json().encode(),
    }


def cohort_warnings(prepared: PreparedCohort, components: int | None = None) -> list[Notice]:
    """Behind a reduction, it is the `components` that events must suffice for."""
    screened = prepared.cohort.once(("screened", components), lambda: screen(prepared, components))
    return [*prepared.design.warnings, *screened]


def describe(
    step: Step, model_id: str, dataset_id: str, prepared: PreparedCohort, trained: Trained, seed: int
) -> FittedModel:
    cohort, question, reduce = prepared.cohort, prepared.question, trained.family.reduce
    return FittedModel(
        **step.heading(model_id, step.sources([dataset_id]), question.seed),
        **dict(trained.inference),
        dataset_id=dataset_id,
        family=trained.model.family,
        settings=trained.settings,
        outcome=question.outcome,
        features=[feature.name for feature in cohort.features],
        levels={feature.name: list(feature.levels) for feature in cohort.features if feature.levels},
        patient_id=question.patient_id,
        rows_used=len(cohort),
        patients=len(np.unique(cohort.patients)),
        events=int(cohort.target.y.sum()) if cohort.target.kind in ("binary", "time_to_event") else None,
        exclusions=prepared.design.exclusions,
        folds=question.folds,
        seed=seed,
        device=step.device,
        metrics=estimate_metrics(
            cohort.target, trained.validation.predictions, cohort.patients, question.seed
        ),
        warnings=[*cohort_warnings(prepared, reduce.components if reduce else None), *trained.warnings],
    )
