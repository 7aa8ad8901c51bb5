"""A study's simpler models: the ladder on all rows, again without each fold, and then each step's model."""

from dataclasses import replace

from plurisk.core.cohort.labels import Phrases
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.families.containment import contained
from plurisk.core.families.narrowing import narrowed, with_features
from plurisk.core.families.recipe import cross_validate
from plurisk.core.families.sparse.base import positions_of
from plurisk.core.families.training import Trained, model_of
from plurisk.core.findings.cautions import caution_findings
from plurisk.core.models import archive
from plurisk.core.studies.alternatives import steps
from plurisk.core.studies.alternatives.findings import NO_SIGNAL, ladder_findings, recommended_step
from plurisk.core.studies.alternatives.folds import FoldRung, climb_without_fold
from plurisk.core.studies.alternatives.ladder import Ladder, Rung
from plurisk.core.studies.verdict import row_caveats
from plurisk.jobs.plans import StepResult
from plurisk.planning.alternatives import ChooseRungs, ClimbWithoutFold, FinishRung, PublishAlternatives
from plurisk.reports.findings import set_threshold
from plurisk.schemas.alternatives import Alternatives, AlternativesRequest
from plurisk.schemas.kinds import ALTERNATIVE, MODEL
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.studies import Study
from plurisk.store.loader import DRAFT
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.draft import Draft
from plurisk_worker.handlers.model import model_resource


@contained()
def choose(step: Step, study_id: str) -> StepResult:
    _, prepared, ladder = _load(step, study_id)
    rungs = ladder.rungs()
    folds = [
        ClimbWithoutFold(study_id=study_id, fold=k).step("folds") for k in range(prepared.question.folds)
    ]
    models = [FinishRung(study_id=study_id, position=k).step("models") for k in range(len(rungs))]
    return StepResult([rung.model_dump(mode="json") for rung in rungs], then=[folds, models])


def climb(step: Step, study_id: str, fold: int) -> StepResult:
    _, prepared, ladder = _load(step, study_id)
    parts = climb_without_fold(prepared, ladder.spec, ladder.prices, _rungs(step), fold)
    return StepResult(blobs={f"rung/{k}/{fold}": archive.dump(part) for k, part in enumerate(parts)})


@contained()
def finish_rung(step: Step, study_id: str, position: int) -> StepResult:
    (study, prepared, ladder), rung = _load(step, study_id), _rungs(step)[position]
    question, stored = prepared.question, step.blobs(f"rung/{position}/")
    folds = [archive.load(stored[str(fold)], FoldRung) for fold in range(question.folds)]
    family = ladder.spec.family(rung.form).model_copy(update={"max_features": len(rung.features)})
    fit, by_fold = ladder.fit(rung.form, rung.features), {k: part.pipeline for k, part in enumerate(folds)}
    trained = Trained(
        family=family,
        model=replace(model_of(prepared, family, fit.export()), uncertainty=fit.uncertainty()),
        validation=cross_validate(prepared, family, question.seed, step.device, by_fold),
        settings=family.model_dump(mode="json", exclude={"family"}),
        inference=fit.infer(),
        warnings=row_caveats(study.verdict),
    )
    made = model_resource(step, id_for(MODEL), study.dataset_id, *narrowed(prepared, trained), question.seed)
    assert isinstance(made.body, FittedModel)
    yardstick, predictions = _yardstick(step, study, prepared), trained.validation.predictions
    own = steps.Performance(
        model_id=made.body.id, metrics=made.body.metrics, net_benefit=yardstick.net_benefit(predictions)
    )
    features = positions_of(prepared.cohort, made.body.features)
    cost = ladder.tariff.cost(features) if ladder.prices else None
    result = yardstick.step(own, predictions, rung.model_copy(update={"features": features}), folds, cost)
    return StepResult(result.model_dump(mode="json"), adds=[made])


def publish(step: Step, study_id: str) -> StepResult:
    study, prepared, _ = _load(step, study_id)
    yardstick, model = (
        _yardstick(step, study, prepared),
        step.loader.body(study.consensus_model_id, FittedModel),
    )
    consensus = steps.Performance(
        model_id=model.id, metrics=model.metrics, net_benefit=yardstick.net_benefit(yardstick.consensus)
    )
    ladder = [steps.Step.model_validate(one.output) for one in step.ended(FinishRung)]
    margin, threshold = yardstick.margin, yardstick.threshold
    findings = (
        ladder_findings(ladder, consensus, margin, threshold, study.verdict, Phrases.of(study))
        if ladder
        else [NO_SIGNAL]
    )
    body = Alternatives(
        **step.heading(id_for(ALTERNATIVE), step.sources([study.dataset_id]), prepared.question.seed),
        **{name: getattr(study, name) for name in ("dataset_id", "outcome", "titles", "units", "warnings")},
        study_id=study.id,
        steps=ladder,
        recommended=recommended_step(ladder),
        reason=findings[0].message,
        consensus=consensus,
        margin=margin,
        threshold=threshold,
        findings=[*caution_findings(study.warnings), *findings],
    )
    return StepResult(resources=[NewResource(body, [study.id, *(one.model_id for one in ladder)])])


def _load(step: Step, study_id: str) -> tuple[Study, PreparedCohort, Ladder]:
    """The study's own rows and folds, without the excluded features."""
    study, request = step.loader.body(study_id, Study), step.request(AlternativesRequest)

    def build() -> tuple[PreparedCohort, int]:
        asked = step.loader.parsed(study.rashomon_set_id, DRAFT, Draft).request
        whole = step.loader.prepared(study.dataset_id, asked)
        excluded = positions_of(whole.cohort, request.exclude)
        allowed = with_features(whole, [j for j in range(len(whole.cohort.features)) if j not in excluded])
        return allowed, 2 * allowed.cohort.matrix.nbytes

    prepared = step.cached("allowed", build)
    return study, prepared, Ladder(prepared.cohort, request, request.prices(study.features))


def _rungs(step: Step) -> list[Rung]:
    return [Rung.model_validate(one) for one in step.ended(ChooseRungs)[0].output]


def _yardstick(step: Step, study: Study, prepared: PreparedCohort) -> steps.Yardstick:
    found, classes = step.loader.body(study.rashomon_set_id, RashomonSet), prepared.cohort.target.classes
    predictions = step.loader.validation(study.consensus_model_id).predictions
    output = classes.index(found.explained_class) if found.explained_class else 0
    threshold = set_threshold(found, predictions[None], study.threshold)
    return steps.Yardstick(prepared, predictions, threshold, output, step.request(AlternativesRequest).margin)


HANDLERS = by_stored_name(
    {ChooseRungs: choose, ClimbWithoutFold: climb, FinishRung: finish_rung, PublishAlternatives: publish}
)
