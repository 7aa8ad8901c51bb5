"""Checking a study, and planning it or saying what it would do."""

from collections.abc import Sequence
from dataclasses import replace

from plurisk.core.cohort.new_patients.reading import check_dataset
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.cohort.question import RowOptions
from plurisk.core.cohort.sampling import enough_rows
from plurisk.core.cohort.settling import for_another_table
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.expectations import as_expectations
from plurisk.core.matrix import Feature
from plurisk.core.metrics.decisions import check_threshold
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.portfolio import Path
from plurisk.core.studies.benchmark import benchmark_family
from plurisk.core.tables.table import Table
from plurisk.jobs.plans import Child, JobPlan, Phases
from plurisk.schemas.kinds import DATASET, STUDY
from plurisk.schemas.problems import problem_of
from plurisk.schemas.requests import DatasetQuestion, ModelRequest, RashomonSetRequest, StudyRequest
from plurisk.schemas.studies import CheckedCohort, StudyCheck
from plurisk.work.consensus import consensus_steps
from plurisk.work.costs import check_cost
from plurisk.work.models import plan_model
from plurisk.work.planner import Planner, settle, with_design
from plurisk.work.search.plan import plan_search
from plurisk.work.studies.children import BENCHMARK, SEARCH
from plurisk.work.studies.questioning import LEADING, RankFeatures
from plurisk.work.studies.revised import Revises
from plurisk.work.studies.rivals import require_rivals, without_rivals
from plurisk.work.studies.steps import (
    CombineMembers,
    JudgeModels,
    PublishStudy,
    WeighRevision,
    judging_steps,
)

_SAMPLED_BOOTSTRAPS = 20


def plan_study(
    planner: Planner,
    request: StudyRequest,
    design: CohortDesign | None = None,
    revises: Revises | None = None,
    paths: Sequence[Path] = (),
) -> JobPlan:
    """All that a later child could refuse is refused here, before the search has taken its time.

    One that `revises` another searches only these `paths`.
    """
    request = _as_expectations(request)
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    design, inputs = design or _settle(planner, request), [request.dataset_id]
    check_threshold(design.target.kind, request.threshold)
    _check_subgroups(request, table)
    if request.validation_dataset_id is not None:
        inputs.append(planner.require(DATASET, request.validation_dataset_id, "/validation_dataset_id"))
        _check_second_cohort(request, design, table, planner.loader.table(inputs[-1]))
    inputs += require_rivals(planner, request, design.question)
    request = _for_its_size(request, design)
    design = replace(design, question=design.question.model_copy(update={"sample": request.sample}))

    keep = Indistinguishable(rule="indistinguishable", count=request.members)
    question = request.asked_as(DatasetQuestion, name=None, labels={}, merge_sites=request.merge_sites)
    question = question.model_copy(
        update={"exclude": design.question.exclude} if request.compare_with else {}
    )
    search = question.asked_as(RashomonSetRequest, strategy="portfolio", keep=keep)
    # A regression would refuse a GPU.
    plain = question.asked_as(
        ModelRequest, model=benchmark_family(design, table), device="cpu", expectations=[]
    )
    # The benchmark is what a paper would fit, so no expectation binds it.
    free = replace(design, question=design.question.model_copy(update={"expectations": []}))
    first = [Child(SEARCH, plan_search(planner, search, design, paths))]
    if (benchmark_id := revises and revises.benchmark_id) is None:
        first.append(Child(BENCHMARK, plan_model(planner, plain, free), "search"))
    later = consensus_steps(design.question.folds, request.bootstraps) + LEADING
    later += judging_steps(request, request.members)
    phases: Phases = [
        first,
        [RankFeatures(later=later).step("importance")],
        [CombineMembers(is_revision=bool(revises)).step("consensus")],
        *([[WeighRevision(revises=revises).step("evaluate")]] if revises else []),
        [JudgeModels(benchmark_id=benchmark_id).step("evaluate")],
        [PublishStudy().step("findings")],
    ]
    return with_design(JobPlan(STUDY, request, phases, inputs, later + request.members + 1), design)


def _as_expectations(request: StudyRequest) -> StudyRequest:
    stated = [*request.expectations, *as_expectations(request.monotone)]
    return request.model_copy(update={"expectations": stated, "monotone": {}})


def _settle(planner: Planner, request: StudyRequest) -> CohortDesign:
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    asked, notices = without_rivals(planner, request, table)
    design = settle(planner, asked)
    return replace(design, warnings=[*notices, *design.warnings])


def _for_its_size(request: StudyRequest, design: CohortDesign) -> StudyRequest:
    """Where the request is silent, a large cohort is sampled and gets fewer bootstrap refits."""
    sample = request.sample or enough_rows(
        design.target, design.patients, len(design.question.features or ())
    )
    if sample is None or sample >= len(design.rows):
        return request
    bootstraps = request.bootstraps if "bootstraps" in request.model_fields_set else _SAMPLED_BOOTSTRAPS
    return request.model_copy(update={"sample": sample, "bootstraps": bootstraps})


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
        question.outcome.read(for_another_table(question, second, RowOptions()).applied_to(second))
        check_dataset(second, features, training.conventions)
        _check_subgroups(request, second)
    except InputError as error:
        raise InputError(f"In the second cohort: {error.detail}", "/validation_dataset_id") from None


def check_study(planner: Planner, request: StudyRequest) -> StudyCheck:
    try:
        design = _settle(planner, _as_expectations(request))
        check_cost(planner, plan_study(planner, request, design))
    except InputError as error:
        return StudyCheck(refusal=problem_of(error), cohort=None)
    has_events = design.target.kind in ("binary", "time_to_event")
    cohort = CheckedCohort(
        question=design.question,
        predicts=Phrases.of(design.question).title,
        rows_used=len(design.rows),
        patients=count_distinct(design.patients),
        events=int(design.target.y.sum()) if has_events else None,
        exclusions=design.exclusions,
        screened=design.screened,
        warnings=design.warnings,
    )
    return StudyCheck(refusal=None, cohort=cohort)
