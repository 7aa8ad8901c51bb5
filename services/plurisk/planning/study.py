from typing import Any

from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.matrix import check_dataset
from plurisk.core.cohort.preparation import CohortDesign, design_cohort
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.sampling import enough_rows
from plurisk.core.errors import InputError
from plurisk.core.evaluate.evaluation import EvaluationSpec
from plurisk.core.models.prediction import check_threshold
from plurisk.core.outcome_kind import OutcomeKind
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.studies.benchmark import benchmark_family
from plurisk.core.tables.table import Table
from plurisk.jobs.plans import Action, Child, JobPlan, Phases
from plurisk.planning.batch import ForStudy, plan_batch
from plurisk.planning.consensus import consensus_steps
from plurisk.planning.model import plan_model
from plurisk.planning.planner import Planner
from plurisk.planning.rashomon_set import plan_search
from plurisk.planning.rivals import require_rivals
from plurisk.schemas.kinds import DATASET, STUDY
from plurisk.schemas.models import ModelRequest
from plurisk.schemas.predictions import SetBatchRequest
from plurisk.schemas.rashomon_sets import RashomonSet, RashomonSetRequest
from plurisk.schemas.studies import Study, StudyRequest

# The names of a study's children.
SEARCH, BENCHMARK, CONSENSUS = "search", "benchmark", "consensus"
EVALUATION, VALIDATION, IMPORTANCE = "evaluation", "validation", "importance"

_SAMPLED_BOOTSTRAPS = 20


class CombineMembers(Action):
    stored_as = "study.combine"


class JudgeModels(Action):
    stored_as = "study.judge"


class PublishStudy(Action):
    stored_as = "study.publish"


def plan_study(planner: Planner, request: StudyRequest) -> JobPlan:
    """All that a later child could refuse is refused here, before the search has taken its time."""
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    design, inputs = design_cohort(table, request), [request.dataset_id]
    check_study_threshold(design.target.kind, request.threshold)
    _check_subgroups(request, table)
    if request.validation_dataset_id is not None:
        inputs.append(planner.require(DATASET, request.validation_dataset_id, "/validation_dataset_id"))
        _check_second_cohort(request, design, table, planner.loader.table(inputs[-1]))
    inputs += require_rivals(planner, request, design.question.outcome)
    request = _for_its_size(request, design)
    question: dict[str, Any] = {
        name: getattr(request, name) for name in (*Question.model_fields, "dataset_id")
    }
    keep = Indistinguishable(rule="indistinguishable", count=request.members)
    search = plan_search(planner, RashomonSetRequest(**question, strategy="portfolio", keep=keep))
    # The same question shares a worker's prepared cohort, but a regression would refuse a GPU.
    question["device"] = "cpu" if request.device == "gpu" else request.device
    plain = ModelRequest(**question, model=benchmark_family(design, table))
    first = [Child(SEARCH, search), Child(BENCHMARK, plan_model(planner, plain), "search")]
    phases: Phases = [
        first,
        [CombineMembers().step("consensus")],
        [JudgeModels().step("evaluate")],
        [PublishStudy().step("findings")],
    ]
    later = consensus_steps(design.question.folds, request.bootstraps) + judging_steps(
        request, request.members
    )
    return JobPlan(STUDY, request, phases, inputs, later)


def _for_its_size(request: StudyRequest, design: CohortDesign) -> StudyRequest:
    """Where the request is silent, a large cohort is sampled and gets fewer bootstrap refits."""
    sample = request.sample or enough_rows(
        design.target, design.patients, len(design.question.features or ())
    )
    if sample is None or sample >= len(design.rows):
        return request
    bootstraps = request.bootstraps if "bootstraps" in request.model_fields_set else _SAMPLED_BOOTSTRAPS
    return request.model_copy(update={"sample": sample, "bootstraps": bootstraps})


def plan_study_batch(planner: Planner, study_id: str, request: SetBatchRequest) -> JobPlan:
    study = planner.loader.body(planner.require(STUDY, study_id), Study)
    found = planner.loader.body(study.rashomon_set_id, RashomonSet)
    if request.threshold is None:
        request = request.model_copy(update={"threshold": study.threshold})
    check_threshold(planner.loader.model(study.consensus_model_id), request.threshold)
    own = ForStudy(study_id=study.id, consensus_id=study.consensus_model_id)
    return plan_batch(planner, request, [member.model_id for member in found.members], found.id, own)


def judging_steps(request: StudyRequest, members: int) -> int:
    """Those of the evaluations and of the importance: one for each model, and a summary."""
    return (members + 3) * (1 if request.validation_dataset_id is None else 2) + members + 1


def check_study_threshold(kind: OutcomeKind, threshold: float | None) -> None:
    if threshold is not None and kind != "continuous" and not 0 < threshold < 1:
        raise InputError("The threshold is a risk above 0 and below 1: write 20% as 0.2.", "/threshold")


def _check_subgroups(request: StudyRequest, table: Table) -> None:
    for position, grouping in enumerate(EvaluationSpec(subgroups=request.subgroups).groupings):
        grouping.check(table, f"/subgroups/{position}")


def _check_second_cohort(request: StudyRequest, design: CohortDesign, training: Table, second: Table) -> None:
    question = design.question
    features = [
        Feature(name, training.codes(name)[1] if name in question.categorical else None)
        for name in question.features or []
    ]
    try:
        question.outcome.read(second)
        check_dataset(second, features, training.conventions)
        _check_subgroups(request, second)
    except InputError as error:
        raise InputError(f"In the second cohort: {error.detail}", "/validation_dataset_id") from None
