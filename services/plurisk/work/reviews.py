"""A review of a set's members and their consensus against an expert's expectations."""

from typing import Any

from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.expectations import Expectation
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.methods.partial_dependence import PartialDependence
from plurisk.core.explain.results import ModelCurves
from plurisk.core.rashomon.results import Recommendation, Reviewed
from plurisk.core.rashomon.review import check_expectations, review, too_small_to_matter
from plurisk.core.tables.table import match
from plurisk.findings.expectations import departure
from plurisk.findings.subjects import Quantity
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.analyses import Review
from plurisk.schemas.kinds import RASHOMON_SET, REVIEW, STUDY
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import (
    DatasetQuestion,
    RashomonSetRequest,
    ReviewRequest,
    RevisionRequest,
    Subjects,
)
from plurisk.schemas.studies import Study
from plurisk.serving.targets import study_behind
from plurisk.store.loader import DRAFT, Loader
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models, resolve_subjects
from plurisk.work.planner import Planner, require_set
from plurisk.work.search.draft import Draft
from plurisk.work.search.plan import plan_search
from plurisk.work.step import Action, Step, id_for
from plurisk.work.studies.revising import plan_revision

_ON_AVERAGE = "That is true of its average curves, and need not be of every patient."


def plan_review(planner: Planner, set_id: str, request: ReviewRequest) -> JobPlan:
    found = require_set(planner, set_id)
    explained = planner.loader.body(found.explanation_id, Explained)
    check_expectations(request.expectations, explained, _left_out(planner.loader, found))
    return JobPlan(REVIEW, request, [[RankMembers(set_id=set_id).step("review")]], [set_id])


def _left_out(loader: Loader, found: RashomonSet) -> list[str]:
    return [name for name in loader.model(found.base_model_id).question.exclude if name not in found.features]


class RankMembers(Action):
    stored_as = "review.rank"
    set_id: str

    def run(self, step: Step) -> StepResult:
        loader, asked = step.loader, step.request(ReviewRequest).expectations
        found = loader.body(self.set_id, RashomonSet)
        explained, study = loader.body(found.explanation_id, Explained), study_behind(loader, found)
        expectations = [one for one in asked if not match(one.feature, _left_out(loader, found))]
        classes = loader.model(found.base_model_id).classes
        output = classes.index(found.explained_class) if found.explained_class else 0
        predictions = loader.member_predictions(found.id).outputs[0, :, output]
        tolerance = too_small_to_matter(predictions, found.outcome.type != "continuous")
        consensus = _curves(step, study, explained, expectations) if study else None
        reviewed = review(expectations, explained, tolerance, consensus)
        names = names_of_models(loader, [entry.model_id for entry in explained.models])
        advice = _recommend(step, found, study, reviewed, names, asked)
        body = Review(
            **step.heading(id_for(REVIEW), step.sources([found.dataset_id])),
            **dict(reviewed) | {"recommendation": advice},
            rashomon_set_id=self.set_id,
            study_id=study and study.id,
            model_names=names,
        )
        return StepResult(resources=[NewResource(body, [self.set_id])])


def _curves(step: Step, study: Study, members: Explained, expectations: list[Expectation]) -> ModelCurves:
    """A consensus may have been recalibrated, so it has curves of its own."""
    model_id, features = study.consensus_model_id, [one.feature for one in expectations] or study.features[:1]
    context = resolve_subjects(step.loader, Subjects(model_ids=[model_id])).context(
        step.loader, study.provenance.seed or 0
    )
    method = PartialDependence.model_validate(members.method.model_dump() | {"features": features})
    entry = method.settle(context, step.settings).explain(context, model_id).entry
    assert isinstance(entry, ModelCurves)
    return entry


def _recommend(
    step: Step,
    found: RashomonSet,
    study: Study | None,
    reviewed: Reviewed,
    names: dict[str, str],
    expectations: list[Expectation],
) -> Recommendation:
    """A request is recommended only if it would be accepted."""
    consensus, phrases = reviewed.consensus, Phrases.of(found)
    assert consensus
    sound = {one.model_id for one in found.members if not one.shortfalls}
    member = next((one.model_id for one in reviewed.members if one.conforms and one.model_id in sound), None)
    if study and study.verdict == "no_signal":
        return Recommendation(action="none", message="The study found no signal, so it has no model to use.")
    if study and consensus.conforms:
        message = (
            f"Use the study: its consensus meets every expectation. {_ON_AVERAGE} A revision makes it so."
        )
        held = {one.model_copy(update={"tolerance": None}) for one in study.expectations}
        if all(one.model_copy(update={"tolerance": None}) in held for one in expectations):
            message = "Use the study: it was fitted to meet every expectation, for every patient."
        return Recommendation(action="use", message=message, target_id=study.id)
    opening, reason = "No sound member meets every expectation.", ""
    if consensus.violations:
        worst = departure(consensus.violations[0], Quantity.labelled(phrases, found.explained_class), phrases)
        opening = (
            f"{'The study serves a consensus in which' if study else 'On the members’ average,'} {worst}."
        )
    if study or not member:
        try:
            return _refit(step, found, study, expectations, opening)
        except InputError as error:
            reason = error.detail
    if member:
        message = f"Use {names[member]}, the best member that meets every expectation. {_ON_AVERAGE}"
        return Recommendation(action="use", message=message, target_id=member)
    return Recommendation(action="none", message=f"{opening} No fit can be made to keep them all. {reason}")


def _refit(
    step: Step, found: RashomonSet, study: Study | None, expectations: list[Expectation], opening: str
) -> Recommendation:
    request: dict[str, Any] = {
        "expectations": [one.model_dump(exclude_none=True, exclude={"tolerance"}) for one in expectations]
    }
    purpose = "so that every patient’s prediction meets the expectations"
    if study:
        plan_revision(step, study.id, RevisionRequest.model_validate(request))
        message = f"{opening} Revise the study, {purpose}, and see what that costs."
        return Recommendation(
            action="revise", message=message, path=f"{STUDY.path}/{study.id}/revisions", request=request
        )
    asked = step.loader.parsed(found.id, DRAFT, Draft).request
    request["expectations"][:0] = [one.model_dump(exclude_none=True) for one in asked.expectations]
    question = asked.asked_as(DatasetQuestion, name=None, labels={}).model_dump(
        mode="json", exclude_defaults=True
    )
    request = question | {"outcome": asked.outcome.model_dump(mode="json", exclude_none=True)} | request
    plan_search(step, RashomonSetRequest.model_validate(request))
    message = f"{opening} Search again, {purpose}."
    return Recommendation(action="search", message=message, path=RASHOMON_SET.path, request=request)
