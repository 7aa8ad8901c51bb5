"""From what was trained to the model that is stored."""

from collections.abc import Mapping

from plurisk.core.cohort.feature_checks import few_events
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.encoding.bases import Dummies
from plurisk.core.evaluate.adequacy import cohort_sample_size, model_sample_size
from plurisk.core.evaluate.results import Appraisal, AtHorizon
from plurisk.core.evaluate.served import appraise_served, unserved_groups
from plurisk.core.families.training import Trained
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models import archive
from plurisk.core.models.missing_values import cohort_summary
from plurisk.core.models.model import Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.records.description import applies
from plurisk.core.records.for_models import recipe_for
from plurisk.schemas.models import FittedModel
from plurisk.store import loader
from plurisk.store.resources import NewResource
from plurisk.work.horizons import with_horizons
from plurisk.work.step import Step


def model_resource(
    step: Step, model_id: str, dataset_id: str, prepared: PreparedCohort, trained: Trained, seed: int
) -> NewResource:
    """One bootstrap gives its metrics and the appraisal that its card shows. A consensus has curves."""
    trained, horizons = with_horizons(prepared, trained, seed, curves=trained.family is None)
    appraisal = appraise_served(trained.model, prepared.cohort, trained.validation.predictions)
    body = describe(step, model_id, dataset_id, prepared, trained, seed, appraisal, horizons)
    stored = model_blobs(trained) | {loader.APPRAISAL: appraisal.model_dump_json().encode()}
    return NewResource(body, [dataset_id], stored)


def saved_pipelines(step: Step, prefix: str) -> Mapping[int, Pipeline]:
    return {int(fold): archive.load(data, Pipeline) for fold, data in step.blobs(prefix).items()}


def model_blobs(trained: Trained) -> dict[str, bytes]:
    blobs = {loader.MODEL: archive.dump(trained.model), loader.VALIDATION: archive.dump(trained.validation)}
    return blobs | ({loader.FAMILY: trained.family.model_dump_json().encode()} if trained.family else {})


def _levels(model: Model) -> dict[str, list[str]]:
    """With the reference first."""
    encoder, levels = model.pipeline.pipelines[0].encoder, {}
    for j, feature in enumerate(model.features):
        if feature.levels:
            basis = encoder.basis(j, feature)
            first = basis.reference if isinstance(basis, Dummies) else feature.levels[0]
            levels[feature.name] = [first, *(level for level in feature.levels if level != first)]
    return levels


def describe(
    step: Step,
    model_id: str,
    dataset_id: str,
    prepared: PreparedCohort,
    trained: Trained,
    seed: int,
    appraisal: Appraisal,
    horizons: list[AtHorizon],
) -> FittedModel:
    cohort, question, function = prepared.cohort, prepared.question, trained.model.pipeline
    whole, predictions = prepared.whole.cohort, trained.validation.predictions
    patients = whole.once("patients", lambda: count_distinct(whole.patients))
    size = model_sample_size(cohort, function, predictions, patients)
    if among := trained.inference.chosen_among:
        size = cohort_sample_size(cohort, predictions, max(among, size.parameters), patients=patients)
    few = few_events(prepared, size.parameters, whole_follow_up=function.curve_span is not None)
    recipe = recipe_for(trained.model.conventions, [feature.name for feature in cohort.features])
    return FittedModel(
        **step.heading(model_id, step.sources([dataset_id]), question.seed),
        **dict(trained.inference),
        dataset_id=dataset_id,
        family=trained.model.family,
        settings=trained.settings,
        outcome=question.outcome,
        features=[feature.name for feature in cohort.features],
        levels=_levels(trained.model),
        patient_id=question.patient_id,
        rows_used=len(whole),
        patients=patients,
        events=int(whole.target.y.sum()) if cohort.target.kind in ("binary", "time_to_event") else None,
        exclusions=prepared.design.exclusions,
        cohort=cohort_summary(prepared, [trained.model]),
        sample_size=size,
        titles=question.titles,
        units=question.units,
        applies=recipe and applies(recipe),
        recipe=recipe,
        folds=question.folds,
        fold_by=question.fold_by,
        weights=question.weights,
        prevalence=question.prevalence,
        seed=seed,
        device=step.device,
        metrics=appraisal.metrics,
        horizons=horizons,
        warnings=[*prepared.warnings, *few, *trained.warnings, *unserved_groups(trained.model, cohort)],
    )
