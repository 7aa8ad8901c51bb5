"""What a revision fits again, and which of its changes the data contradict."""

from collections.abc import Sequence

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.evaluate.costs import Reference
from plurisk.core.expectations import Expectation
from plurisk.core.explain.necessity import flexible, refitted
from plurisk.core.explain.results import ModelCurves, Shape
from plurisk.core.families.base import Family
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.metrics.significance import beyond_chance, z_score
from plurisk.core.rashomon.portfolio import Path, Portfolio
from plurisk.core.rashomon.results import Trial
from plurisk.core.rashomon.review import conformity
from plurisk.core.rashomon.trials import family_of
from plurisk.core.studies.results import Contradiction
from plurisk.core.values import Floats

_MOST_TRIED = 8
_RULED_OUT = {
    "increasing": ("falls", "u_shaped", "peaked"),
    "decreasing": ("rises", "u_shaped", "peaked"),
    "u_shaped": ("peaked",),
}


def paths_to_repeat(portfolio: Portfolio, trials: Sequence[Trial], members: Sequence[int]) -> list[Path]:
    """The parent's search has shown which settings suit the cohort, so its members' paths are repeated.

    A change can favour another family, so the first path of each that keeps expectations is there too.
    """
    firsts = dict.fromkeys(trials[member].first_of_path for member in members)
    paths = [[family_of(one) for one in trials if one.first_of_path == first] for first in firsts]
    paths = [path for path in paths if portfolio.admits(path[0])]
    for path in portfolio.first_round():
        if path[0].constrainable and all(path[0].family != other[0].family for other in paths):
            paths.append(path)
    return paths


def against_outcomes(expectations: Sequence[Expectation], shapes: Sequence[Shape]) -> list[Expectation]:
    """A shape shows in fewer patients than it takes to show its cost."""
    kinds = {shape.name: shape.kind for shape in shapes}
    return [
        one
        for one in expectations
        if not one.is_ranged and kinds.get(one.feature) in _RULED_OUT.get(one.shape, ())
    ]


def contradictions(
    parent: PreparedCohort,
    members: Sequence[Family],
    kept: Sequence[Expectation],
    changes: Sequence[Expectation],
    curves: ModelCurves,
    opposed: Sequence[Expectation],
    cost: float | None,
) -> list[Contradiction]:
    """Each change is undone in turn, beside the expectations that were `kept` and the other `changes`.

    The judge is the parent's best member that can bend and be constrained. Those that the outcomes have
    `opposed` are named. If the whole has a clear `cost`, so are those that cost beyond chance or, failing
    all that, one that accounts for most of it.
    """
    cohort, seed = parent.cohort, parent.question.seed
    portfolio = Portfolio(cohort.target, len(cohort.features), constrained=True)
    able = (
        one for one in members if isinstance(one, GeneralisedAdditive | XGBoost) and portfolio.admits(one)
    )
    family, names = next(able, flexible(cohort.target)), [feature.name for feature in cohort.features]

    def predictions(stated: Sequence[Expectation]) -> Floats:
        without = [names.index(one.feature) for one in stated if one.excludes]
        return refitted(parent, family, without, seed, "cpu", [*kept, *stated])

    departures = {one: conformity([one], curves) for one in changes if one.feature in names}
    suspects = opposed if cost is None else departures
    tried = sorted(suspects, key=lambda one: (one not in opposed, -departures[one].departure))[:_MOST_TRIED]
    revised = predictions([*departures])
    found = [
        Contradiction(
            expectation=one,
            cost=Reference(parent, predictions([other for other in departures if other != one]))
            .cost(revised)
            .estimate,
            where=next(iter(departures[one].violations), None),
            outcomes_differ=one in opposed,
        )
        for one in tried
    ]
    found.sort(key=lambda one: -(one.cost.value or 0))
    clear = beyond_chance([z_score(one.cost) for one in found], len(departures))
    named = [one for one, shown in zip(found, clear, strict=True) if shown or one.outcomes_differ]
    return named or [one for one in found[:1] if (one.cost.value or 0) > (cost or 0) / 2]
