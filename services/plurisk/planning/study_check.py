"""All that can be said of a study before it runs."""

import numpy as np

from plurisk.core.cohort.labels import Phrases
from plurisk.core.cohort.preparation import design_cohort, prepare_cohort
from plurisk.core.cohort.screening import screen
from plurisk.core.errors import InputError
from plurisk.planning.costs import check_cost, check_mentions
from plurisk.planning.planner import Planner
from plurisk.planning.study import plan_study
from plurisk.schemas.problems import problem_of
from plurisk.schemas.studies import StudyRequest
from plurisk.schemas.study_checks import CheckedCohort, StudyCheck

# Screening holds the feature matrix, which a gateway otherwise leaves to the workers.
MAX_SCREENED_CELLS = 20_000_000


def check_study(planner: Planner, request: StudyRequest) -> StudyCheck:
    try:
        check_mentions(request)
        check_cost(planner, plan_study(planner, request))
        return StudyCheck(refusal=None, cohort=_checked(planner, request))
    except InputError as error:
        return StudyCheck(refusal=problem_of(error), cohort=None)


def _checked(planner: Planner, request: StudyRequest) -> CheckedCohort:
    table = planner.loader.table(request.dataset_id)
    design = design_cohort(table, request)
    warnings = design.warnings
    if screened := len(design.rows) * len(design.question.features or []) <= MAX_SCREENED_CELLS:
        prepared = prepare_cohort(table, request)
        design, warnings = prepared.design, [*screen(prepared), *prepared.design.warnings]
    has_events = design.target.kind in ("binary", "time_to_event")
    return CheckedCohort(
        question=design.question,
        predicts=Phrases.of(design.question).title,
        rows_used=len(design.rows),
        patients=len(np.unique(design.patients)),
        events=int(design.target.y.sum()) if has_events else None,
        exclusions=design.exclusions,
        screened=screened,
        warnings=warnings,
    )
