"""A study's simpler models: the ladder on all rows, again without each fold, and then each step's model."""

from dataclasses import replace

from plurisk.core.cohort.expecting import cohort_with_monotone
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.multiplicity import MemberPredictions
from plurisk.core.families.base import contained
from plurisk.core.families.horizons import at_one_horizon
from plurisk.core.families.narrowing import narrowed, with_features
from plurisk.core.families.recipe import cross_validate
from plurisk.core.families.sparse.base import positions_of
from plurisk.core.families.training import Trained, model_of
from plurisk.core.models import archive
from plurisk.core.studies.alternatives import steps
from plurisk.core.studies.alternatives.folds import FoldRung, climb_without_fold
from plurisk.core.studies.alternatives.ladder import Ladder, Rung
from plurisk.core.studies.results import Performance
from plurisk.core.studies.results import Step as LadderStep
from plurisk.findings.assembly import set_threshold
from plurisk.findings.ladder import NO_SIGNAL, ladder_findings, recommended_step
from plurisk.findings.topics import caution_findings
from plurisk.findings.verdict import row_caveats
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.kinds import ALTERNATIVE, MODEL, STUDY
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import AlternativesRequest
from plurisk.schemas.studies import Alternatives, Study
from plurisk.store.resources import NewResource
from plurisk.work.model_resources import model_resource
from plurisk.work.planner import Planner
from plurisk.work.step import Action, Step, id_for


def plan_alternatives(planner: Planner, study_id: str, request: AlternativesRequest) -> JobPlan:
    study = planner.loader.body(planner.require(STUDY, study_id), Study)
    question = planner.loader.model(study.consensus_model_id).question
    request.check(question)
    last, inputs = [PublishAlternatives(study_id=study.id).step("findings")], [study.id, study.dataset_id]
    if study.verdict == "no_signal":
        return JobPlan(ALTERNATIVE, request, [last], inputs)
    first = [ChooseRungs(study_id=study.id).step("choose")]
    return JobPlan(ALTERNATIVE, request, [first, last], inputs, question.folds + request.max_features)


class ChooseRungs(Action):
    stored_as = "alternatives.choose"
    study_id: str

    @contained()
    def run(self, step: Step) -> StepResult:
        _, prepared, ladder = _load(step, self.study_id)
        rungs = ladder.rungs()
        folds = [
            ClimbWithoutFold(study_id=self.study_id, fold=k).step("folds")
            for k in range(prepared.question.folds)
        ]
        models = [FinishRung(study_id=self.study_id, position=k).step("models") for k in range(len(rungs))]
        return StepResult([rung.model_dump(mode="json") for rung in rungs], then=[folds, models])


class ClimbWithoutFold(Action):
    stored_as = "alternatives.fold"
    study_id: str
    fold: int

    def run(self, step: Step) -> StepResult:
        _, prepared, ladder = _load(step, self.study_id)
        parts = climb_without_fold(prepared, ladder.spec, ladder.prices, _rungs(step), self.fold)
        return StepResult(blobs={f"rung/{k}/{self.fold}": archive.dump(part) for k, part in enumerate(parts)})


class FinishRung(Action):
    stored_as = "alternatives.rung"
    study_id: str
    position: int

    @contained()
    def run(self, step: Step) -> StepResult:
        (study, prepared, ladder), rung = _load(step, self.study_id), _rungs(step)[self.position]
        question, stored = prepared.question, step.blobs(f"rung/{self.position}/")
        folds = [archive.load(stored[str(fold)], FoldRung) for fold in range(question.folds)]
        family = ladder.spec.family(rung.form).model_copy(update={"max_features": len(rung.features)})
        fit, by_fold = (
            ladder.fit(rung.form, rung.features),
            {k: part.pipeline for k, part in enumerate(folds)},
        )
        trained = Trained(
            family=family,
            model=replace(model_of(prepared, family, fit.export()), uncertainty=fit.uncertainty()),
            validation=cross_validate(prepared, family, question.seed, step.device, by_fold),
            settings=family.model_dump(mode="json", exclude={"family"}),
            inference=fit.infer(),
            warnings=row_caveats(study.verdict),
        )
        made = model_resource(
            step, id_for(MODEL), study.dataset_id, *narrowed(prepared, trained), question.seed
        )
        assert isinstance(made.body, FittedModel)
        yardstick, predictions = _yardstick(step, study, prepared), trained.validation.predictions
        own = Performance(
            model_id=made.body.id, metrics=made.body.metrics, net_benefit=yardstick.net_benefit(predictions)
        )
        features = positions_of(prepared.cohort, made.body.features)
        cost = ladder.tariff.cost(features) if ladder.prices else None
        result = yardstick.step(own, predictions, rung.model_copy(update={"features": features}), folds, cost)
        return StepResult(result.model_dump(mode="json"), adds=[made])


class PublishAlternatives(Action):
    stored_as = "alternatives.publish"
    study_id: str

    def run(self, step: Step) -> StepResult:
        study, prepared, _ = _load(step, self.study_id)
        yardstick, model = (
            _yardstick(step, study, prepared),
            step.loader.body(study.consensus_model_id, FittedModel),
        )
        consensus = Performance(
            model_id=model.id, metrics=model.metrics, net_benefit=yardstick.net_benefit(yardstick.consensus)
        )
        ladder = [LadderStep.model_validate(one.output) for one in step.ended(FinishRung)]
        margin, threshold = yardstick.margin, yardstick.threshold
        findings = (
            ladder_findings(ladder, consensus, margin, threshold, study.verdict, Phrases.of(study))
            if ladder
            else [NO_SIGNAL]
        )
        body = Alternatives(
            **step.heading(id_for(ALTERNATIVE), step.sources([study.dataset_id]), prepared.question.seed),
            **{
                name: getattr(study, name)
                for name in ("dataset_id", "outcome", "titles", "units", "warnings")
            },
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
    """The study's own rows and folds, without the excluded features. A simple model is for one horizon."""
    study, request = step.loader.body(study_id, Study), step.request(AlternativesRequest)

    def build() -> tuple[PreparedCohort, int]:
        whole = at_one_horizon(step.loader.cohort_of_set(study.rashomon_set_id))
        excluded = positions_of(whole.cohort, request.exclude)
        allowed = with_features(whole, [j for j in range(len(whole.cohort.features)) if j not in excluded])
        return cohort_with_monotone(allowed, request.monotone), 2 * allowed.cohort.matrix.nbytes

    prepared = step.cached("allowed", build)
    return study, prepared, Ladder(prepared.cohort, request, request.prices(study.features))


def _rungs(step: Step) -> list[Rung]:
    return [Rung.model_validate(one) for one in step.ended(ChooseRungs)[0].output]


def _yardstick(step: Step, study: Study, prepared: PreparedCohort) -> steps.Yardstick:
    found, classes = step.loader.body(study.rashomon_set_id, RashomonSet), prepared.cohort.target.classes
    predictions = step.loader.validation(study.consensus_model_id).predictions
    output = classes.index(found.explained_class) if found.explained_class else 0
    threshold = set_threshold(
        found, MemberPredictions(predictions[None], prepared.cohort.target.sampling_weights), study.threshold
    )
    return steps.Yardstick(prepared, predictions, threshold, output, step.request(AlternativesRequest).margin)
