"""What a form for one patient needs: the features to ask for, and the reasons for the answer."""

from plurisk.core.cohort.labels import Phrases
from plurisk.core.findings.signal import NO_SIGNAL, has_signal
from plurisk.planning.forecasters import forecaster_of
from plurisk.reports.findings import scores_of
from plurisk.schemas.kinds import MODEL, STUDY
from plurisk.schemas.patients import ModelFeature, ModelFeatures, PatientExplanation, PatientRequest
from plurisk.schemas.studies import Study
from plurisk.store.selections import model_bodies
from plurisk_api.access import Granted, Id, does, guarded_router
from plurisk_api.explaining import explain_patient

router = guarded_router("/v1", "One patient")


@router.get("/models/{id}/features")
def get_model_features(access: Granted, model_id: Id) -> ModelFeatures:
    """What a row to predict must hold, with titles, units, levels and the ranges seen in training."""
    model = access.loader.model(access.require(MODEL, model_id))
    features = [
        ModelFeature(
            name=feature.name,
            title=model.question.titles.get(feature.name),
            unit=model.question.units.get(feature.name),
            levels=None if feature.levels is None else list(feature.levels),
            low=feature.low,
            high=feature.high,
            leading=feature.name in model.leading,
        )
        for feature in model.features
    ]
    return ModelFeatures(predicts=Phrases.of(model.question).title, features=features)


@router.post("/models/{id}/explanations")
@does("predict")
def explain_with_model(access: Granted, model_id: Id, request: PatientRequest) -> PatientExplanation:
    """What drives one patient's prediction. Answers at once, and stores nothing of the row."""
    (body,) = model_bodies(access.loader, [access.require(MODEL, model_id)])
    voided = any(one.code == NO_SIGNAL.code for one in forecaster_of(access.loader, model_id).caveats)
    return explain_patient(access, body, request, has_signal(scores_of([body])[0]) and not voided)


@router.post("/studies/{id}/explanations")
@does("predict")
def explain_with_study(access: Granted, study_id: Id, request: PatientRequest) -> PatientExplanation:
    """The same for a study's consensus, unless its verdict is `no_signal`."""
    study = access.loader.body(access.require(STUDY, study_id), Study)
    (body,) = model_bodies(access.loader, [study.consensus_model_id])
    return explain_patient(access, body, request, study.verdict != "no_signal")
