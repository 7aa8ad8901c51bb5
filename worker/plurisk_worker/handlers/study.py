"""A study's own steps, which start its children and then put their results into words."""

import math

from plurisk.core.cohort.labels import Labelled
from plurisk.core.evaluate.appraisal import DEFAULT_THRESHOLDS
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.studies.benchmark import benchmark_family
from plurisk.core.studies.missingness import missing_features
from plurisk.core.studies.stability import measure_stability
from plurisk.jobs.plans import Child, StepResult
from plurisk.planning.consensus import plan_consensus
from plurisk.planning.evaluation import plan_evaluation
from plurisk.planning.explanation import plan_explanation
from plurisk.planning.rivals import rival_findings
from plurisk.planning.study import (
    BENCHMARK,
    CONSENSUS,
    EVALUATION,
    IMPORTANCE,
    SEARCH,
    VALIDATION,
    CombineMembers,
    JudgeModels,
    PublishStudy,
    judging_steps,
)
from plurisk.planning.study_parts import load_parts
from plurisk.reports.findings import set_threshold
from plurisk.reports.study_findings import findings_of_study
from plurisk.schemas.evaluations import EvaluationRequest
from plurisk.schemas.explanations import ExplanationRequest
from plurisk.schemas.kinds import STUDY
from plurisk.schemas.rashomon_sets import ConsensusRequest, RashomonSet
from plurisk.schemas.studies import Study, StudyRequest
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name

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


def combine(step: Step) -> StepResult:
    request, found = step.request(StudyRequest), step.loader.body(step.result_of(SEARCH), RashomonSet)
    consensus = plan_consensus(step, found.id, ConsensusRequest(bootstraps=request.bootstraps))
    return StepResult(then=[[Child(CONSENSUS, consensus)]], later=judging_steps(request, len(found.members)))


def judge(step: Step) -> StepResult:
    request, found = step.request(StudyRequest), step.loader.body(step.result_of(SEARCH), RashomonSet)
    usual = () if found.outcome.type == "continuous" else DEFAULT_THRESHOLDS
    evaluation = EvaluationRequest.model_validate(
        {
            "model_ids": [
                step.result_of(CONSENSUS),
                step.result_of(BENCHMARK),
                *(m.model_id for m in found.members),
            ],
            "thresholds": None if request.threshold is None else sorted({request.threshold, *usual}),
            "subgroups": request.subgroups,
            "class": found.explained_class,
            "seed": request.seed,
        }
    )
    children = [Child(EVALUATION, plan_evaluation(step, evaluation), "evaluate")]
    if request.validation_dataset_id is not None:
        second = evaluation.model_copy(update={"dataset_id": request.validation_dataset_id})
        children.append(Child(VALIDATION, plan_evaluation(step, second), "validate"))
    repeats = min(max(math.ceil(_SHUFFLED_ROWS / found.rows_used), _FEWEST_SHUFFLES), _MOST_SHUFFLES)
    method = Permutation.model_validate({"class": found.explained_class, "repeats": repeats})
    importance = ExplanationRequest(rashomon_set_id=found.id, method=method, seed=request.seed)
    return StepResult(then=[[*children, Child(IMPORTANCE, plan_explanation(step, importance), "importance")]])


def publish(step: Step) -> StepResult:
    request, loader = step.request(StudyRequest), step.loader
    importance_id, evaluation_id = step.result_of(IMPORTANCE), step.result_of(EVALUATION)
    validation_id = None if request.validation_dataset_id is None else step.result_of(VALIDATION)
    parts = load_parts(loader, step.result_of(SEARCH), importance_id, evaluation_id, validation_id)
    found, prepared = parts.found, loader.prepared(request.dataset_id, request)
    consensus, members = loader.model(parts.consensus.id), [loader.model(one.id) for one in parts.members]
    output = consensus.classes.index(found.explained_class) if found.explained_class else 0
    stability = measure_stability(
        prepared.cohort,
        consensus.pipeline,
        [member.pipeline for member in members],
        consensus.uncertainty if isinstance(consensus.uncertainty, BootstrapSpread) else None,
        output,
        None if consensus.classes else set_threshold(found, parts.predictions, request.threshold),
    )
    missing = missing_features(prepared, members, output)
    plain = benchmark_family(prepared.whole.design, loader.table(request.dataset_id))
    data = step.sources([*dict.fromkeys(filter(None, [request.dataset_id, request.validation_dataset_id]))])
    body = Study(
        **step.heading(id_for(STUDY), data, request.seed),
        **{name: getattr(parts.consensus, name) for name in _OF_THE_COHORT},
        verdict=parts.verdict,
        findings=findings_of_study(
            parts,
            plain,
            stability,
            missing,
            request.threshold,
            prepared.fitted_rows,
            rival_findings(loader, request, parts.consensus.id),
        ),
        warnings=parts.warnings,
        rashomon_set_id=found.id,
        consensus_model_id=parts.consensus.id,
        benchmark_model_id=parts.benchmark.id,
        evaluation_id=evaluation_id,
        validation_id=validation_id,
        importance_id=importance_id,
        stability=stability,
        missing=missing,
        threshold=request.threshold,
    )
    needs = [found.id, parts.consensus.id, parts.benchmark.id, evaluation_id, importance_id, validation_id]
    return StepResult(resources=[NewResource(body, list(filter(None, needs)))])


HANDLERS = by_stored_name({CombineMembers: combine, JudgeModels: judge, PublishStudy: publish})
