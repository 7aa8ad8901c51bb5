"""The patients that a prediction model needs, by Riley and others (BMJ 2020;368:m441)."""

import math
from bisect import bisect_left
from collections.abc import Callable
from statistics import NormalDist
from typing import Annotated, Literal

import scipy
from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.values import OutcomeKind, Result, Spec
from plurisk.core.wording import counted, score

SHRINKAGE = 0.9
OPTIMISM = 0.05
MARGIN = 0.05
# Of the highest R² that the outcome allows: what the paper assumes where nothing is known.
ASSUMED_SHARE = 0.15

Share = Annotated[float, Field(ge=1e-9, lt=1)]
Size = Annotated[float | None, Field(ge=1e-12, le=1e15)]
CriterionName = Literal["shrinkage", "optimism", "overall_risk", "residual_spread", "mean"]

_INPUTS: dict[OutcomeKind, tuple[str, ...]] = {
    "binary": ("prevalence",),
    "multiclass": ("prevalences",),
    "continuous": ("mean", "standard_deviation"),
    "time_to_event": ("rate", "mean_follow_up", "horizon"),
}
_AIMS: dict[CriterionName, str] = {
    "shrinkage": "keep overfitting to 10%",
    "optimism": "keep the apparent R² within 0.05 of the adjusted one",
    "overall_risk": "know the overall risk to within 5 percentage points",
    "residual_spread": "know the residual standard deviation to within 10%",
    "mean": "know the mean to within a tenth of itself, or of the standard deviation if that is larger",
}


class SampleSizePlan(Spec):
    """Give `prevalence`; or `rate`, `mean_follow_up` and `horizon`; or `mean` and `standard_deviation`; or
    `prevalences`."""

    type: OutcomeKind | None = Field(None, description="By default, the one that the other fields describe.")
    parameters: int = Field(ge=1, le=10**9, description="Of all candidate predictors, without the intercept.")
    r_squared: Share | None = Field(
        None, description="The expected Cox-Snell R². By default, 15% of the highest that the outcome allows."
    )
    prevalence: Share | None = Field(None, description="The share of patients who have the outcome.")
    prevalences: list[Share] | None = Field(None, min_length=2, max_length=50, description="Of each class.")
    rate: Size = Field(None, description="Events for each unit of time that a patient is followed.")
    mean_follow_up: Size = None
    horizon: Size = None
    mean: float | None = None
    standard_deviation: Size = None


class Criterion(Result):
    name: str
    aim: str
    needed: int


class SampleSize(Result):
    type: OutcomeKind
    needed: int | None = Field(description="The largest criterion. Null if R² is at or below 0.")
    patients: int | None = Field(None, description="Those at hand. Null for a plan.")
    enough: bool | None = Field(None, description="Null for a plan.")
    parameters: int = Field(description="With several classes, those of all the classes' equations.")
    r_squared: float = Field(description="Cox-Snell, which for a continuous outcome is the ordinary R².")
    r_squared_source: Literal["given", "assumed", "out_of_fold"]
    max_r_squared: float
    criteria: list[Criterion]
    message: str


def plan_sample_size(plan: SampleSizePlan) -> SampleSize:
    kind = _kind(plan)
    highest = max_r_squared(plan)
    r_squared = ASSUMED_SHARE * highest if plan.r_squared is None else plan.r_squared
    if r_squared > highest:
        raise InputError(
            f"A Cox-Snell R² can't pass {score(highest)} for this outcome. If {score(r_squared)} is "
            f"Nagelkerke's, multiply it by {score(highest)}.",
            "/r_squared",
        )
    parameters = plan.parameters * (len(plan.prevalences) - 1 if plan.prevalences else 1)
    if kind == "continuous":
        needs = _continuous(plan, r_squared)
    else:
        needs = {
            "shrinkage": _for_shrinkage(parameters, r_squared, SHRINKAGE),
            "optimism": _for_shrinkage(parameters, r_squared, r_squared / (r_squared + OPTIMISM * highest)),
            "overall_risk": _for_overall_risk(plan),
        }
    criteria = [Criterion(name=name, aim=_AIMS[name], needed=math.ceil(n)) for name, n in needs.items()]
    largest = max(criteria, key=lambda criterion: criterion.needed)
    assumed = ", assumed to be 15% of the highest possible" if plan.r_squared is None else ""
    return SampleSize(
        type=kind,
        needed=largest.needed,
        parameters=parameters,
        r_squared=r_squared,
        r_squared_source="assumed" if assumed else "given",
        max_r_squared=highest,
        criteria=criteria,
        message=f"By Riley's criteria, {counted(largest.needed, 'patient')} are needed to {largest.aim}, "
        f"with {counted(parameters, 'parameter')} and {r_squared_name(kind)} of {score(r_squared)}{assumed}.",
    )


def r_squared_name(kind: OutcomeKind) -> str:
    return "an R²" if kind == "continuous" else "a Cox-Snell R²"


def max_r_squared(plan: SampleSizePlan) -> float:
    """What a perfect model would reach, from the likelihood of the model without predictors."""
    if plan.rate and plan.mean_follow_up:
        events = min(plan.rate * plan.mean_follow_up, 1)
        return -math.expm1(2 * (events * math.log(events) - events))
    shares = [plan.prevalence, 1 - plan.prevalence] if plan.prevalence else plan.prevalences
    return -math.expm1(2 * sum(share * math.log(share) for share in shares)) if shares else 1.0


def _kind(plan: SampleSizePlan) -> OutcomeKind:
    given = [name for names in _INPUTS.values() for name in names if getattr(plan, name) is not None]
    kind = plan.type or next((kind for kind, names in _INPUTS.items() if given and given[0] in names), None)
    if kind is None:
        raise InputError(
            "Describe the outcome. Give prevalence if it is binary; rate, mean_follow_up and horizon for a "
            "time to an event; mean and standard_deviation for a number; or prevalences for several classes."
        )
    if foreign := [name for name in given if name not in _INPUTS[kind]]:
        raise InputError(f"A {kind} outcome takes no {quoted(foreign)}.", f"/{foreign[0]}")
    if absent := [name for name in _INPUTS[kind] if name not in given]:
        raise InputError(f"A {kind} outcome also needs {quoted(absent)}.", f"/{absent[0]}")
    if plan.prevalences and abs(sum(plan.prevalences) - 1) > 0.011:
        raise InputError(f"The prevalences add up to {score(sum(plan.prevalences))}, not 1.", "/prevalences")
    if plan.rate and plan.mean_follow_up and plan.rate * plan.mean_follow_up > 1.01:
        raise InputError(
            "The rate times the mean follow-up gives each patient more than one event. Give both in the same "
            "unit of time, and the rate for one patient: 6.5 in 100 patient-years is 0.065.",
            "/rate",
        )
    return kind


def _for_shrinkage(parameters: int, r_squared: float, shrinkage: float) -> float:
    if r_squared >= shrinkage:
        return parameters + 1
    return max(parameters / ((shrinkage - 1) * math.log1p(-r_squared / shrinkage)), parameters + 1)


def _for_overall_risk(plan: SampleSizePlan) -> float:
    if plan.prevalence:
        return (1.96 / MARGIN) ** 2 * plan.prevalence * (1 - plan.prevalence)
    if plan.prevalences:
        z = NormalDist().inv_cdf(1 - 0.025 / len(plan.prevalences))
        return (z / MARGIN) ** 2 * max(share * (1 - share) for share in plan.prevalences)
    assert plan.rate
    assert plan.mean_follow_up
    assert plan.horizon
    # The rate's interval, taken to the risk at the horizon, is widest on its lower side.
    hazard = plan.rate * plan.horizon
    room = (hazard + math.log(MARGIN + math.exp(-hazard))) / plan.horizon
    return (1.96 / room) ** 2 * plan.rate / plan.mean_follow_up


def _continuous(plan: SampleSizePlan, r_squared: float) -> dict[CriterionName, float]:
    assert plan.mean is not None
    assert plan.standard_deviation
    p = plan.parameters
    # A tenth of a mean near 0 would ask for any number of patients, only for where the scale starts.
    margin = 0.1 * max(abs(plan.mean) / plan.standard_deviation, 1)

    def little_shrinkage(n: int) -> bool:
        likelihood_ratio = -n * (math.log1p(-r_squared) + math.log1p(-p / (n - 1)))
        return p - 2 <= (1 - SHRINKAGE) * likelihood_ratio

    def least(enough: Callable[[int], bool]) -> int:
        return bisect_left(range(2**62), True, lo=p + 2, key=enough)

    return {
        "shrinkage": least(little_shrinkage),
        "optimism": round(1 + p * (1 - r_squared) / OPTIMISM, 6),
        "residual_spread": 234 + p,
        "mean": least(
            lambda n: scipy.special.stdtrit(n - p - 1, 0.975) * math.sqrt((1 - r_squared) / n) <= margin
        ),
    }
