"""A study's own steps, which start its children and then put their results into words."""

from collections.abc import Mapping
from dataclasses import replace

from plurisk.core.cohort.settling import second_options
from plurisk.core.cohort.titles import Labelled
from plurisk.core.evaluate.appraisal import DEFAULT_THRESHOLDS
from plurisk.core.explain.explained import Explained
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.studies.missingness import missing_features
from plurisk.core.studies.results import Interaction, Revision, Stability
from plurisk.core.studies.stability import measure_stability
from plurisk.core.values import Finding
from plurisk.findings.assembly import scores_of, set_threshold
from plurisk.findings.comparison import addition_finding, rival_finding
from plurisk.findings.study_assembly import StudyParts, findings_of_study
from plurisk.findings.summary import summary_of
from plurisk.jobs.plans import Child, StepResult
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.kinds import STUDY
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import ConsensusRequest, EvaluationRequest, StudyRequest
from plurisk.schemas.studies import Study
from plurisk.store.loader import Loader
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models
from plurisk.work.consensus import plan_consensus
from plurisk.work.evaluations import plan_evaluation
from plurisk.work.step import Action, Step, id_for
from plurisk.work.studies.children import (
    BENCHMARK,
    CONSENSUS,
    EVALUATION,
    IMPORTANCE,
    NECESSITY,
    SEARCH,
    VALIDATION,
    explained_output,
    found_set,
)
from plurisk.work.studies.questioning import FindInteractions, is_worth_questioning, questions
from plurisk.work.studies.revised import Revises, necessity_that_holds, weigh_revision
from plurisk.work.studies.rivals import against_rival

_OF_THE_COHORT = (
    "dataset_id",
    "outcome",
    *Labelled.model_fields,
    "features",
    "rows_used",
    "patients",
    "exclusions",
    "cohort",
    "sample_size",
)


class CombineMembers(Action):
    """The features are questioned meanwhile, unless it is a revision, which may not need to."""

    stored_as = "study.combine"
    is_revision: bool

    def run(self, step: Step) -> StepResult:
        request, found = step.request(StudyRequest), found_set(step)
        consensus = plan_consensus(step, found.id, ConsensusRequest(bootstraps=request.bootstraps), mend=True)
        beside = [] if self.is_revision else questions(step, "consensus")
        return StepResult(
            then=[[*beside, Child(CONSENSUS, consensus)]], later=judging_steps(request, len(found.members))
        )


class JudgeModels(Action):
    """Its output is any necessity that a parent lends."""

    stored_as = "study.judge"
    benchmark_id: str | None = None

    def run(self, step: Step) -> StepResult:
        request, found = step.request(StudyRequest), found_set(step)
        usual = () if found.outcome.type == "continuous" else DEFAULT_THRESHOLDS
        threshold = set_threshold(found, step.loader.member_predictions(found.id), request.threshold)
        evaluation = EvaluationRequest.model_validate(
            {
                "model_ids": [
                    step.result_of(CONSENSUS),
                    self.benchmark_id or step.result_of(BENCHMARK),
                    *(m.model_id for m in found.members),
                ],
                "thresholds": None if threshold is None else sorted({threshold, *usual}),
                "subgroups": request.subgroups,
                "class": found.explained_class,
                "seed": request.seed,
            }
        )
        question = step.loader.model(step.result_of(CONSENSUS)).question
        children = [Child(EVALUATION, plan_evaluation(step, evaluation), "evaluate")]
        if request.second_id:
            own = second_options(question, step.loader.table(request.second_id))
            second = evaluation.model_copy(
                update={"dataset_id": request.second_id, "where": own.where, "prevalence": own.prevalence}
            )
            children.append(Child(VALIDATION, plan_evaluation(step, second), "validate"))
        for name, (rival_id, is_second) in _rivalries(request).items():
            ids = [step.result_of(CONSENSUS), rival_id]
            pair = against_rival(step.loader, request, question, ids, is_second)
            children.append(Child(name, plan_evaluation(step, pair), "evaluate"))
        revision = _revision(step)
        lent = necessity_that_holds(step.loader, revision) if revision else None
        beside = questions(step, "evaluate", lent) if revision else []
        return StepResult(lent, then=[[MeasureStability().step("evaluate"), *beside, *children]])


class WeighRevision(Action):
    stored_as = "study.weigh_revision"
    revises: Revises

    def run(self, step: Step) -> StepResult:
        revision = weigh_revision(
            step.loader, self.revises, step.request(StudyRequest), step.result_of(CONSENSUS)
        )
        return StepResult(revision.model_dump(mode="json"))


def _revision(step: Step) -> Revision | None:
    return next((Revision.model_validate(one.output) for one in step.ended(WeighRevision)), None)


class MeasureStability(Action):
    stored_as = "study.stability"

    def run(self, step: Step) -> StepResult:
        found, consensus = found_set(step), step.loader.model(step.result_of(CONSENSUS))
        asked, predictions = step.request(StudyRequest).threshold, step.loader.member_predictions(found.id)
        assert isinstance(consensus.pipeline, Average)
        stability = measure_stability(
            step.cohort(found.dataset_id).cohort,
            consensus.pipeline,
            consensus.pipeline.members,
            consensus.uncertainty if isinstance(consensus.uncertainty, BootstrapSpread) else None,
            explained_output(step, found),
            None if consensus.classes else set_threshold(found, predictions, asked),
        )
        return StepResult(stability.model_dump(mode="json"))


class PublishStudy(Action):
    stored_as = "study.publish"

    def run(self, step: Step) -> StepResult:
        request, loader = step.request(StudyRequest), step.loader
        importance_id, evaluation_id = step.result_of(IMPORTANCE), step.result_of(EVALUATION)
        validation_id = None if request.second_id is None else step.result_of(VALIDATION)
        lent, revision = step.ended(JudgeModels)[0].output, _revision(step)
        necessity_id = (
            (lent or step.result_of(NECESSITY)) if is_worth_questioning(step, found_set(step)) else None
        )
        parts = load_parts(
            loader, step.result_of(SEARCH), importance_id, evaluation_id, validation_id, necessity_id
        )
        found, prepared = parts.found, step.cohort(request.dataset_id)
        pairs = [
            Interaction.model_validate(one) for ran in step.ended(FindInteractions) for one in ran.output
        ]
        parts = replace(
            parts, interactions=pairs, expectations=prepared.question.expectations, revision=revision
        )
        stability = Stability.model_validate(step.ended(MeasureStability)[0].output)
        members = [loader.model(one.id) for one in parts.members]
        missing = missing_features(prepared, members, explained_output(step, found))
        plain = loader.family(parts.benchmark.id)
        data = step.sources(
            [*dict.fromkeys(filter(None, [request.dataset_id, request.validation_dataset_id]))]
        )
        rivals = {name: loader.body(step.result_of(name), Evaluation) for name in _rivalries(request)}
        compared = _rival_findings(step, request, rivals)
        findings = findings_of_study(
            parts, plain, stability, missing, request.threshold, prepared.fitted_rows, compared
        )
        body = Study(
            **step.heading(id_for(STUDY), data, request.seed),
            **{name: getattr(parts.consensus, name) for name in _OF_THE_COHORT},
            verdict=parts.verdict,
            summary=summary_of(findings, parts.phrases, parts.consensus.patients, parts.consensus.exclusions),
            findings=findings,
            warnings=parts.warnings,
            rashomon_set_id=found.id,
            consensus_model_id=parts.consensus.id,
            benchmark_model_id=parts.benchmark.id,
            evaluation_id=evaluation_id,
            validation_id=validation_id,
            importance_id=importance_id,
            necessity_id=necessity_id,
            expectations=prepared.question.expectations,
            interactions=pairs,
            parent_id=revision and revision.parent_id,
            revision=revision,
            stability=stability,
            missing=missing,
            threshold=request.threshold,
        )
        needs = [
            found.id,
            parts.consensus.id,
            parts.benchmark.id,
            evaluation_id,
            importance_id,
            validation_id,
            necessity_id,
        ]
        return StepResult(
            resources=[NewResource(body, [*filter(None, needs), *(one.id for one in rivals.values())])]
        )


def load_parts(
    loader: Loader,
    set_id: str,
    importance_id: str,
    evaluation_id: str,
    validation_id: str | None,
    necessity_id: str | None,
) -> StudyParts:
    found, evaluation = loader.body(set_id, RashomonSet), loader.body(evaluation_id, Evaluation)
    consensus, benchmark, *members = (loader.body(one, FittedModel) for one in evaluation.model_ids)
    return StudyParts(
        found=found,
        consensus=consensus,
        benchmark=benchmark,
        members=members,
        curves=loader.body(found.explanation_id, Explained),
        importance=loader.body(importance_id, Explained),
        evaluation=evaluation,
        validation=loader.body(validation_id, Evaluation) if validation_id else None,
        predictions=loader.member_predictions(set_id),
        necessity=loader.body(necessity_id, Explained).across_models if necessity_id else None,
    )


def judging_steps(request: StudyRequest, members: int) -> int:
    """The stability's, and those of the evaluations: one for each model, and a summary."""
    return 1 + (members + 3) * (1 if request.second_id is None else 2) + 3 * len(_rivalries(request))


def _rivalries(request: StudyRequest) -> dict[str, tuple[str, bool]]:
    """By the name of its child: a model to set the consensus against, and whether on the second cohort."""
    cohorts = (False, True) if request.second_id else (False,)
    pairs = [(rival, second) for second in cohorts for rival in dict.fromkeys(request.compare_with)]
    return {f"rival {k}": pair for k, pair in enumerate(pairs)}


def _rival_findings(
    step: Step, request: StudyRequest, evaluations: Mapping[str, Evaluation]
) -> list[Finding]:
    ids, findings = [step.result_of(CONSENSUS), *dict.fromkeys(request.compare_with)], []
    names = names_of_models(step.loader, ids)
    for child, (rival_id, second) in _rivalries(request).items():
        judged = evaluations[child]
        consensus, rival = scores_of(step.loader.model_bodies(judged.model_ids), judged.models, judged)
        seen = any(notice.code == "same_cohort" for notice in judged.warnings)
        rival = replace(rival, name=names[rival_id])
        findings.append(rival_finding(consensus, rival, judged.across_models, len(ids) - 1, second, seen))
        if across := judged.across_models:
            findings.append(addition_finding(consensus, rival, across.added_value, len(ids) - 1, second))
    return findings
