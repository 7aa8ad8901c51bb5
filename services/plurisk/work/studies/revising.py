"""Checking a revision of a study, and planning it from what the study has settled and found."""

from dataclasses import replace

from plurisk.core.cohort.expecting import settle_expectations
from plurisk.core.cohort.preparation import Settled, lay_out
from plurisk.core.cohort.selection import ChosenColumns
from plurisk.core.errors import InputError
from plurisk.core.families.sparse.base import feature_named
from plurisk.core.rashomon.portfolio import Portfolio
from plurisk.core.studies.revision import paths_to_repeat
from plurisk.jobs.plans import JobPlan
from plurisk.schemas.kinds import STUDY
from plurisk.schemas.requests import RevisionRequest, StudyRequest
from plurisk.schemas.studies import Study
from plurisk.store.loader import SETTLED
from plurisk.work.planner import Planner, require_set
from plurisk.work.studies.plan import plan_study
from plurisk.work.studies.revised import Revises

# Refits are half of a study's time, and an interval's width from 50 is within about a tenth of the truth.
_MOST_BOOTSTRAPS = 50


def plan_revision(planner: Planner, study_id: str, request: RevisionRequest) -> JobPlan:
    """Nothing is screened or decided again, so the rows and the folds are the parent's."""
    loader = planner.loader
    parent = loader.body(planner.require(STUDY, study_id), Study)
    found, asked = (
        require_set(planner, parent.rashomon_set_id),
        StudyRequest.model_validate(parent.provenance.request),
    )
    settled = loader.parsed(found.id, SETTLED, Settled)
    before, table = settled.question, settled.question.applied_to(loader.table(parent.dataset_id))
    chosen = ChosenColumns(parent.features, before.categorical, None, [])
    added = settle_expectations(table, request.expectations, before.outcome, chosen)
    for i, one in enumerate(request.expectations):
        if not one.excludes and table.find(one.feature).name not in parent.features:
            raise InputError(
                f"'{one.feature}' is not one of the study's features, and a revision can't add one.",
                f"/expectations/{i}/feature",
            )
    named = {feature_named(name, parent.features, f"/exclude/{i}") for i, name in enumerate(request.exclude)}
    gone = [
        name for name in parent.features if name in named | {one.feature for one in added if one.excludes}
    ]
    if len(gone) == len(parent.features):
        raise InputError("That leaves no feature.", "/exclude")
    replaced = {*gone, *(one.feature for one in added)}
    changes = {
        "features": [name for name in parent.features if name not in gone],
        "exclude": [*before.exclude, *gone],
        "expectations": [*(one for one in before.expectations if one.feature not in replaced), *added],
        "also_complete": [*before.also_complete, *gone] if before.missing == "drop_rows" else [],
    }
    question = before.model_copy(
        update=changes | {"categorical": [n for n in before.categorical if n not in gone]}
    )
    still = [
        one
        for one in settled.warnings
        if one.code == "rows_dropped" or not one.columns or {*one.columns} - {*gone}
    ]
    design = replace(lay_out(table, question), warnings=still, screened=True)

    portfolio = Portfolio(design.target, len(parent.features), bool(question.constraints))
    revises = Revises(
        parent_id=parent.id,
        expectations=added,
        exclude=gone,
        margin=request.margin,
        benchmark_id=None if gone else parent.benchmark_model_id,
    )
    bootstraps = min(asked.bootstraps, _MOST_BOOTSTRAPS) if request.bootstraps is None else request.bootstraps
    own = {"name": request.name, "labels": request.labels, "bootstraps": bootstraps}
    paths = paths_to_repeat(portfolio, found.trials, [member.trial for member in found.members])
    plan = plan_study(planner, asked.model_copy(update=changes | own), design, revises, paths)
    return replace(plan, inputs=[parent.id, *plan.inputs])
