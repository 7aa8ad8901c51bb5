"""A study's steps that ask which features matter. They need its members, and not their consensus."""

import math

from plurisk.core.explain.explained import Explained
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.necessity import Necessity
from plurisk.core.families.shortlist import WIDE
from plurisk.core.matrix import COSTLY_CELLS
from plurisk.core.studies.interactions import find_interactions
from plurisk.findings.assembly import scores_of
from plurisk.findings.reliance import ranking
from plurisk.findings.signal import has_signal
from plurisk.jobs.plans import Child, StepPlan, StepResult
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import ExplanationRequest, StudyRequest
from plurisk.work.explanations import plan_explanation
from plurisk.work.step import Action, Step
from plurisk.work.studies.children import IMPORTANCE, NECESSITY, explained_output, found_set

# Many rows average out the luck of a shuffle, as repeats do. An importance's interval covers both.
_SHUFFLED_ROWS, _FEWEST_SHUFFLES, _MOST_SHUFFLES = 20_000, 3, 10
# So many leading features are left out in turn, or fewer where a refit is costly.
LEADING, _FEWER_LEADING = 10, 5


class RankFeatures(Action):
    """Of a very wide cohort, only those that have curves."""

    stored_as = "study.rank"
    later: int

    def run(self, step: Step) -> StepResult:
        found = found_set(step)
        repeats = min(max(math.ceil(_SHUFFLED_ROWS / found.rows_used), _FEWEST_SHUFFLES), _MOST_SHUFFLES)
        method = Permutation.model_validate({"class": found.explained_class, "repeats": repeats})
        if len(found.features) > WIDE:
            drawn = step.loader.body(found.explanation_id, Explained).models[0].features
            shortlist = {"features": [one.name for one in drawn], "picked_from": len(found.features)}
            method = method.model_copy(update=shortlist)
        return StepResult(then=[[_explaining(step, IMPORTANCE, method, "importance")]], later=self.later)


class FindInteractions(Action):
    stored_as = "study.interactions"

    def run(self, step: Step) -> StepResult:
        found = found_set(step)
        pairs = find_interactions(step.cohort(found.dataset_id).cohort, explained_output(step, found))
        return StepResult([one.model_dump(mode="json") for one in pairs])


def is_worth_questioning(step: Step, found: RashomonSet) -> bool:
    return has_signal(scores_of(step.loader.model_bodies([found.base_model_id]))[0])


def questions(step: Step, stage: str, lent: str | None = None) -> list[StepPlan | Child]:
    """The interactions and, unless a parent has `lent` its own, the necessity of the leading features."""
    if not is_worth_questioning(step, found := found_set(step)):
        return []
    if lent:
        return [FindInteractions().step(stage)]
    importance = step.loader.body(step.result_of(IMPORTANCE), Explained)
    costly = step.cohort(found.dataset_id).cohort.matrix.size > COSTLY_CELLS
    leading = ranking(importance)[: _FEWER_LEADING if costly else LEADING]
    names, subgroups = (
        [importance.models[0].features[j].name for j in leading],
        step.request(StudyRequest).subgroups,
    )
    method = Necessity.model_validate(
        {"class": found.explained_class, "features": names, "subgroups": subgroups}
    )
    return [FindInteractions().step(stage), _explaining(step, NECESSITY, method, stage)]


def _explaining(step: Step, name: str, method: Permutation | Necessity, stage: str) -> Child:
    asked = ExplanationRequest(
        rashomon_set_id=found_set(step).id, method=method, seed=step.request(StudyRequest).seed
    )
    return Child(name, plan_explanation(step, asked), stage)
