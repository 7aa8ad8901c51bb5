"""Refusing a job that would take far more than real work does. A job's children are part of its cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from plurisk.core.cohort.sampling import fitted_rows
from plurisk.core.errors import LimitError
from plurisk.core.explain.base import Method
from plurisk.core.explain.methods.partial_dependence import PartialDependence
from plurisk.core.explain.necessity import MOST_FAMILIES, Necessity
from plurisk.core.families.networks.gradient import GradientTrained
from plurisk.core.families.recipe import Recipe
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limit, Limits
from plurisk.core.wording import counted, joined
from plurisk.jobs.plans import JobPlan
from plurisk.schemas.datasets import Dataset
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import (
    ConsensusRequest,
    CutRequest,
    DatasetQuestion,
    EvaluationRequest,
    ExplanationRequest,
    ModelRequest,
    RashomonSetRequest,
    StudyRequest,
    Subjects,
)
from plurisk.store.loader import Loader
from plurisk.store.subjects import resolve_subjects
from plurisk.work.effort import CohortSize, counts_of, explanation_seconds, fit_seconds
from plurisk.work.planner import Planner

MOST_MENTIONS = 10
# An explanation whose counts make it this many times as costly as the default has a much lower limit.
RAISED = 10

# A portfolio's paths, and each of a study's members, cost about as much as this.
_TYPICAL, _PATHS = XGBoost(), 20
_USUAL_MEMBERS = 10


@dataclass(frozen=True)
class Cost:
    """Seconds of one core. `lower` names the settings that drive it, and `pointer` leads to the chief."""

    seconds: float
    lower: Sequence[str] = ()
    pointer: str = ""


def check_cost(planner: Planner, plan: JobPlan) -> None:
    cost = cost_of(planner, plan)
    _enforce(planner.settings, Limit.JOB_HOURS, cost.seconds / 3600, "hour", "for a job", cost)


def cost_of(planner: Planner, plan: JobPlan) -> Cost:
    """Reading, aggregating, reviewing and predicting cost what the limits on datasets already allow."""
    loader, limits = planner.loader, planner.settings
    match request := plan.request:
        case ModelRequest():
            shape = _shape(loader, request)
            _check_size(request.model, shape, limits, "/model")
            lower = _drivers(request.model)
            seconds = (request.folds + 1) * fit_seconds(request.model, shape)
            return Cost(seconds, [*lower, "folds"], f"/model/{lower[0]}" if lower else "/folds")
        case RashomonSetRequest():
            return _search(request, _shape(loader, request), limits)
        case StudyRequest():
            fits = _PATHS * request.folds + request.members * request.folds**2 + request.bootstraps
            seconds = fits * fit_seconds(_TYPICAL, _shape(loader, request))
            chief = "bootstraps" if 2 * request.bootstraps > fits else "folds"
            return Cost(seconds, ["folds", "members", "bootstraps"], f"/{chief}")
        case ConsensusRequest():
            members = _members(loader, plan.inputs[0])
            folds = loader.body(members[0], FittedModel).folds
            return Cost(
                (request.bootstraps + folds**2) * _refits(loader, members), ["bootstraps"], "/bootstraps"
            )
        case CutRequest():
            members = _members(loader, plan.inputs[0])
            trials = len(loader.body(plan.inputs[0], RashomonSet).trials)
            kept = min(getattr(request.keep, "count", None) or _USUAL_MEMBERS, trials)
            folds = loader.body(members[0], FittedModel).folds
            return Cost(kept * (folds + 1) * _refits(loader, members[:1]), ["keep"], "/keep")
        case EvaluationRequest():
            models = _distinct_models(loader, request)
            fits = (request.repeats or 0) * loader.body(models[0], FittedModel).folds
            return Cost(fits and fits * _refits(loader, models), ["repeats"], "/repeats")
        case ExplanationRequest():
            return _explanation(loader, request, limits)
    return Cost(0)


def _search(request: RashomonSetRequest, shape: CohortSize, limits: Limits) -> Cost:
    if request.strategy == "portfolio":
        trials, lower = [fit_seconds(_TYPICAL, shape)] * _PATHS, ["folds"]
    else:
        families = [candidate.family for candidate in request.candidates(request.seed)]
        for family in families:
            _check_size(family, shape, limits, f"/search_space/{family.family}")
        trials = [fit_seconds(family, shape) for family in families]
        lower = ["trials", "folds", *(["search_space"] if request.search_space else [])]
    members = min(getattr(request.keep, "count", None) or _USUAL_MEMBERS, len(trials))
    curves = explanation_seconds(
        PartialDependence(type="partial_dependence", points=request.profile.points), shape
    )
    seconds = request.folds * sum(trials) + members * (sum(trials) / len(trials) + curves)
    return Cost(seconds, lower, f"/{lower[0]}")


def _explanation(loader: Loader, request: ExplanationRequest, limits: Limits) -> Cost:
    models, method = _distinct_models(loader, request), request.method
    shape = _fitted_shape(loader, models[0])
    if isinstance(method, Necessity):
        # Each feature, perhaps its group, and all features together.
        fits = (2 * len(method.features or range(shape.features)) + 1) * loader.body(
            models[0], FittedModel
        ).folds
        return Cost(
            fits * _refits(loader, models[:MOST_FAMILIES]), ["the number of features"], "/method/features"
        )
    if request.dataset_id is not None:
        shape = CohortSize(loader.body(request.dataset_id, Dataset).row_count, shape.features)
    each = explanation_seconds(method, shape)
    # The dearest first: those that save most when they are put back to their defaults.
    saving = {name: explanation_seconds(_usual(method, [name]), shape) for name in counts_of(method)}
    lower = [name for name in sorted(saving, key=saving.__getitem__) if saving[name] < each]
    cost = Cost(len(models) * each, lower or ["the number of models"], f"/method/{lower[0]}" if lower else "")
    if each > RAISED * explanation_seconds(_usual(method, lower), shape):
        what = f"for an explanation whose counts cost over {RAISED} times their defaults"
        _enforce(limits, Limit.EXPLANATION_MINUTES, cost.seconds / 60, "minute", what, cost)
    return cost


def _usual(method: Method, names: Sequence[str]) -> Method:
    return method.model_copy(update={name: type(method).model_fields[name].default for name in names})


def _check_size(recipe: Recipe, shape: CohortSize, limits: Limits, pointer: str) -> None:
    """One fit is one step, which nothing can split."""
    if isinstance(recipe, XGBoost):
        what = "for rounds × max_depth (lower either)"
        limits.enforce(Limit.BOOSTED_LEVELS, recipe.rounds * recipe.max_depth, what, f"{pointer}/rounds")
    if isinstance(recipe, RandomForest):
        drawn = round(recipe.trees * shape.rows * recipe.sample_fraction)
        what = "for trees × rows drawn (lower trees or sample_fraction)"
        limits.enforce(Limit.FOREST_ROWS, drawn, what, f"{pointer}/trees")


def _drivers(recipe: Recipe) -> list[str]:
    if isinstance(recipe, GradientTrained):
        names = ("epochs", "width", "hidden_layers", "terms")
        return [name for name in names if getattr(recipe, name, None)]
    return [name for name in ("rounds", "max_depth", "trees") if hasattr(recipe, name)]


def _enforce(limits: Limits, limit: Limit, amount: float, unit: str, what: str, cost: Cost) -> None:
    if amount > (most := getattr(limits, limit)):
        about = max(int(float(f"{amount:.2g}")), most + 1)
        raise LimitError(
            f"This would take about {counted(about, unit)} of one core, and the limit is {most:,} {what}. "
            f"Lower {joined(cost.lower, 'or')}. An operator can raise it with PLURISK_{limit.upper()}.",
            cost.pointer,
        )


def _shape(loader: Loader, question: DatasetQuestion) -> CohortSize:
    dataset = loader.body(question.dataset_id, Dataset)
    features = len(question.features or ()) or len(dataset.columns) - len(question.exclude)
    most = fitted_rows(question.sample, max(features, 1)) if question.sample else dataset.row_count
    return CohortSize(min(dataset.row_count, most), features)


def _fitted_shape(loader: Loader, model_id: str) -> CohortSize:
    model = loader.body(model_id, FittedModel)
    return CohortSize(model.rows_used, len(model.features))


def _members(loader: Loader, set_id: str) -> list[str]:
    return [member.model_id for member in loader.body(set_id, RashomonSet).members]


def _refits(loader: Loader, model_ids: Sequence[str]) -> float:
    return sum(fit_seconds(loader.recipe(one), _fitted_shape(loader, one)) for one in model_ids)


def _distinct_models(loader: Loader, subjects: Subjects) -> list[str]:
    return list(resolve_subjects(loader, subjects).trained_on)


def check_mentions(request: object) -> None:
    """Every pair of the listed models is compared, so one id many times is much work for no answer."""
    if isinstance(request, Subjects) and request.model_ids:
        ((model_id, count),) = Counter(request.model_ids).most_common(1)
        if count > MOST_MENTIONS:
            raise LimitError(
                f"model_ids lists '{model_id[:80]}' {count:,} times, and the limit is {MOST_MENTIONS}. "
                "List each model once.",
                "/model_ids",
            )
