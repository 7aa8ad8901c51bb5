"""A study's own steps, which start its children and then put their results into words."""

import math
from collections.abc import Mapping
from dataclasses import replace

from plurisk.core.cohort.settling import second_options
from plurisk.core.cohort.titles import Labelled
from plurisk.core.evaluate.appraisal import DEFAULT_THRESHOLDS
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.necessity import Necessity
from plurisk.core.families.shortlist import WIDE
from plurisk.core.matrix import COSTLY_CELLS
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.studies.interactions import find_interactions
from plurisk.core.studies.missingness import missing_features
from plurisk.core.studies.results import Interaction, Revision
from plurisk.core.studies.stability import measure_stability
from plurisk.core.values import Finding
from plurisk.findings.assembly import scores_of, set_threshold
from plurisk.findings.comparison import addition_finding, rival_finding
from plurisk.findings.reliance import ranking
from plurisk.findings.signal import has_signal
from plurisk.findings.study_assembly import StudyParts, findings_of_study
from plurisk.findings.summary import summary_of
from plurisk.jobs.plans import Child, JobPlan, StepPlan, StepResult
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.kinds import STUDY
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import ConsensusRequest, EvaluationRequest, ExplanationRequest, StudyRequest
from plurisk.schemas.studies import Study
from plurisk.store.loader import Loader
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models
from plurisk.work.consensus import plan_consensus
from plurisk.work.evaluations import plan_evaluation
from plurisk.work.explanations import plan_explanation
from plurisk.work.step import Action, Step, id_for
from plurisk.work.studies.revised import Revises, necessity_that_holds, weigh_revision
from plurisk.work.studies.rivals import against_rival

# Many rows average out the luck of a shuffle, as repeats do. An importance's interval covers both.
_SHUFFLED_ROWS, _FEWEST_SHUFFLES, _MOST_SHUFFLES = 20_000, 3, 10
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
# The names of a study's children.
SEARCH, BENCHMARK, CONSENSUS = "search", "benchmark", "consensus"
EVALUATION, VALIDATION, IMPORTANCE, NECESSITY = "evaluation", "validation", "importance", "necessity"
# So many leading features are left out in turn, or fewer where a refit is costly.
_LEADING, _FEWER_LEADING = 10, 5


class CombineMembers(Action):
    stored_as = "study.combine"

    def run(self, step: Step) -> StepResult:
        request, found = step.request(StudyRequest), step.loader.body(step.result_of(SEARCH), RashomonSet)
        consensus = plan_consensus(step, found.id, ConsensusRequest(bootstraps=request.bootstraps), mend=True)
        repeats = min(max(math.ceil(_SHUFFLED_ROWS / found.rows_used), _FEWEST_SHUFFLES), _MOST_SHUFFLES)
        method = Permutation.model_validate({"class": found.explained_class, "repeats": repeats})
        if len(found.features) > WIDE:
            drawn = step.loader.body(found.explanation_id, Explained).models[0].features
            shortlist = {"features": [one.name for one in drawn], "picked_from": len(found.features)}
            method = method.model_copy(update=shortlist)
        importance = ExplanationRequest(rashomon_set_id=found.id, method=method, seed=request.seed)
        children = [
            Child(CONSENSUS, consensus),
            Child(IMPORTANCE, plan_explanation(step, importance), "importance"),
        ]
        return StepResult(then=[children], later=judging_steps(request, len(found.members)))


class JudgeModels(Action):
    """With signal it questions the features too, and its output names any necessity that a parent lends."""

    stored_as = "study.judge"
    benchmark_id: str | None = None

    def run(self, step: Step) -> StepResult:
        request, found = step.request(StudyRequest), step.loader.body(step.result_of(SEARCH), RashomonSet)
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
        children: list[StepPlan | Child] = [Child(EVALUATION, plan_evaluation(step, evaluation), "evaluate")]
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
        if not has_signal(scores_of(step.loader.model_bodies([found.base_model_id]))[0]):
            return StepResult(then=[children])
        lent = necessity_that_holds(step.loader, revision) if (revision := _revision(step)) else None
        needs = [] if lent else [Child(NECESSITY, _plan_necessity(step, request, found), "evaluate")]
        return StepResult({"lent": lent}, then=[[FindInteractions().step("evaluate"), *needs, *children]])


def _plan_necessity(step: Step, request: StudyRequest, found: RashomonSet) -> JobPlan:
    importance = step.loader.body(step.result_of(IMPORTANCE), Explained)
    costly = step.cohort(request.dataset_id).cohort.matrix.size > COSTLY_CELLS
    leading = ranking(importance)[: _FEWER_LEADING if costly else _LEADING]
    names = [importance.models[0].features[j].name for j in leading]
    method = Necessity.model_validate(
        {"class": found.explained_class, "features": names, "subgroups": request.subgroups}
    )
    return plan_explanation(
        step, ExplanationRequest(rashomon_set_id=found.id, method=method, seed=request.seed)
    )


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


class FindInteractions(Action):
    stored_as = "study.interactions"

    def run(self, step: Step) -> StepResult:
        request, found = step.request(StudyRequest), step.loader.body(step.result_of(SEARCH), RashomonSet)
        cohort = step.cohort(request.dataset_id).cohort
        output = cohort.target.classes.index(found.explained_class) if found.explained_class else 0
        return StepResult([one.model_dump(mode="json") for one in find_interactions(cohort, output)])


class PublishStudy(Action):
    stored_as = "study.publish"

    def run(self, step: Step) -> StepResult:
        request, loader = step.request(StudyRequest), step.loader
        importance_id, evaluation_id = step.result_of(IMPORTANCE), step.result_of(EVALUATION)
        validation_id = None if request.second_id is None else step.result_of(VALIDATION)
        asked, revision = step.ended(JudgeModels)[0].output, _revision(step)
        necessity_id = asked and (asked["lent"] or step.result_of(NECESSITY))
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
        consensus, members = loader.model(parts.consensus.id), [loader.model(one.id) for one in parts.members]
        output = consensus.classes.index(found.explained_class) if found.explained_class else 0
        assert isinstance(consensus.pipeline, Average)
        stability = measure_stability(
            prepared.cohort,
            consensus.pipeline,
            consensus.pipeline.members,
            consensus.uncertainty if isinstance(consensus.uncertainty, BootstrapSpread) else None,
            output,
            None if consensus.classes else set_threshold(found, parts.predictions, request.threshold),
        )
        missing = missing_features(prepared, members, output)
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
    """Necessity's, and those of the evaluations: one for each model, and a summary."""
    return _LEADING + (members + 3) * (1 if request.second_id is None else 2) + 3 * len(_rivalries(request))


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
