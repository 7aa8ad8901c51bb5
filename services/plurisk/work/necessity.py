"""The explanation `necessity`: a step for each refit with all features, and one for each that is left out."""

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import InputError
from plurisk.core.evaluate.cost_results import Margin
from plurisk.core.explain.across import compare
from plurisk.core.explain.base import settled_class
from plurisk.core.explain.context import settle_features
from plurisk.core.explain.explained import AskedMethod
from plurisk.core.explain.necessity import MOST_FAMILIES, Attempt, Necessity, judge, panel_of, refitted
from plurisk.core.explain.related import related_groups
from plurisk.core.explain.results import Importance, ModelImportances
from plurisk.core.families.base import Family, contained
from plurisk.core.matrix import COSTLY_CELLS
from plurisk.core.models import archive
from plurisk.core.tables.table import label
from plurisk.core.values import Floats
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.analyses import Explanation
from plurisk.schemas.kinds import EXPLANATION
from plurisk.schemas.requests import ExplanationRequest
from plurisk.store.loader import Loader
from plurisk.store.resources import NewResource
from plurisk.store.subjects import names_of_models, resolve_subjects
from plurisk.work.planner import Planner, require_subjects
from plurisk.work.step import Action, Step, id_for


def plan_necessity(planner: Planner, request: ExplanationRequest, method: Necessity) -> JobPlan:
    loader, subjects = planner.loader, require_subjects(planner, request)
    if not subjects.own_rows:
        raise InputError(
            "Necessity refits the models on their own cohort. Leave dataset_id out.", "/dataset_id"
        )
    fitted = fitted_behind(loader, subjects.model_ids)
    if any(loader.model(one).question != loader.model(fitted[0]).question for one in fitted):
        raise InputError(
            "Necessity needs models of one question, with the same features and folds, as a set's are.",
            "/model_ids",
        )
    context = subjects.context(loader, request.seed)
    _ = context.foretold
    for position, grouping in enumerate(method.groupings):
        grouping.check(context.table, f"/method/subgroups/{position}")
    settled = {
        "class_": settled_class(method.class_, context),
        "features": settle_features(context, method.features),
    }
    request = request.model_copy(update={"method": method.model_copy(update=settled)})
    phases = [[PlanRefits().step("refit")], [JudgeNecessity().step("summarise")]]
    return JobPlan(
        EXPLANATION, request, phases, subjects.needs, MOST_FAMILIES + len(method.features or context.names)
    )


def fitted_behind(loader: Loader, model_ids: list[str]) -> list[str]:
    """A consensus stands for its members."""
    fitted = []
    for body in loader.model_bodies(model_ids):
        if body.origin not in ("fitted", "combined"):
            raise InputError(f"Model '{body.id}' wasn't fitted here, so it can't be refitted.", "/model_ids")
        fitted += body.parent_ids if body.origin == "combined" else [body.id]
    return fitted


class PlanRefits(Action):
    stored_as = "necessity.plan"

    @contained()
    def run(self, step: Step) -> StepResult:
        method, prepared, panel = _load(step)
        names = [feature.name for feature in prepared.cohort.features]
        groups = related_groups(prepared.cohort, [*map(names.index, method.features or names)])
        left_out = dict.fromkeys(one for j, group in groups.items() for one in ((j,), tuple(group)))
        return StepResult(
            [[j, [*group]] for j, group in groups.items()],
            then=[
                [RefitWithAll(place=k).step("refit") for k in range(len(panel))],
                [RefitWithout(features=list(one)).step("refit") for one in left_out],
            ],
        )


class RefitWithAll(Action):
    stored_as = "necessity.refit"
    place: int

    def run(self, step: Step) -> StepResult:
        _, prepared, panel = _load(step)
        predictions = refitted(prepared, panel[self.place], [], step.request(ExplanationRequest).seed, "cpu")
        return StepResult(blobs={f"all/{self.place}": archive.dump(predictions)})


class RefitWithout(Action):
    """The others try only if the first of the panel can't show that the features can go.

    Where refits are costly, they are also spared a case that is bound for no claim.
    """

    stored_as = "necessity.refit_without"
    features: list[int]

    @property
    def blob(self) -> str:
        return f"without/{self.features[0]}/{len(self.features)}/"

    def run(self, step: Step) -> StepResult:
        (method, prepared, panel), seed = _load(step), step.request(ExplanationRequest).seed
        full, reduced = _with_all(step), [refitted(prepared, panel[0], self.features, seed, "cpu")]
        first, cohort = Attempt.of(prepared, full, np.array(reduced)), prepared.cohort
        # Holm's test is at its most lenient once every other attempt has passed.
        fewest = len(cohort.features) - 2 * len(method.features or cohort.features)
        spared = cohort.matrix.size > COSTLY_CELLS and first.stays_unclear(fewest)
        if not (spared or first.settles(_margin(method, prepared, full))):
            reduced += [refitted(prepared, one, self.features, seed, "cpu") for one in panel[1:]]
        return StepResult(blobs={self.blob: archive.dump(np.array(reduced))})


class JudgeNecessity(Action):
    stored_as = "necessity.judge"

    def run(self, step: Step) -> StepResult:
        request, (method, prepared, panel) = step.request(ExplanationRequest), _load(step)
        subjects, full = resolve_subjects(step.loader, request), _with_all(step)
        output = 0 if method.class_ is None else prepared.cohort.target.classes.index(label(method.class_))
        attempts = {
            tuple(one.features): Attempt.of(
                prepared, full, archive.load(step.blobs(one.blob)[""], np.ndarray), output
            )
            for one in (ran.arguments for ran in step.ended(RefitWithout))
        }
        groups, margin = dict(step.ended(PlanRefits)[0].output), _margin(method, prepared, full)
        found = judge(method, prepared, step.loader.table(subjects.dataset_id), groups, attempts, margin)
        entry = ModelImportances(
            model_id=subjects.model_ids[0],
            features=[
                Importance(name=one.feature, importance=one.cost, relevant=one.answer == "necessary")
                for one in found
            ],
            rows_used=len(prepared.cohort),
        )
        own = {"necessity": found, "margin": margin, "refitted": [one.family for one in panel]}
        body = Explanation(
            **step.heading(id_for(EXPLANATION), step.sources(subjects.datasets), request.seed),
            method=AskedMethod.model_validate(method.model_dump(mode="json")),
            scale="squared_error" if margin.metric == "mean_squared_error" else margin.metric,
            models=[entry],
            across_models=compare([entry]).model_copy(update=own | {"features": []}),
            warnings=[one for one in prepared.warnings if one.code == "cohort_sampled"],
            model_ids=subjects.model_ids,
            model_names=names_of_models(step.loader, subjects.model_ids),
            rashomon_set_id=subjects.rashomon_set_id,
            dataset_id=subjects.dataset_id,
            method_type=method.type,
        )
        return StepResult(resources=[NewResource(body, subjects.needs)])


def _load(step: Step) -> tuple[Necessity, PreparedCohort, list[Family]]:
    loader, request = step.loader, step.request(ExplanationRequest)
    assert isinstance(request.method, Necessity)
    subjects = resolve_subjects(loader, request)
    fitted = fitted_behind(loader, subjects.model_ids)
    prepared = loader.prepared(subjects.dataset_id, loader.model(fitted[0]).question)
    return request.method, prepared, panel_of([loader.family(one) for one in fitted], prepared.cohort)


def _with_all(step: Step) -> Floats:
    stored = step.blobs("all/")
    return np.array([archive.load(stored[str(k)], np.ndarray) for k in range(len(stored))])


def _margin(method: Necessity, prepared: PreparedCohort, full: Floats) -> Margin:
    return Attempt.of(prepared, full, full).reference.margin(method.margin)
