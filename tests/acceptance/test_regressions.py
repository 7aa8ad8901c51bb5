"""How often regressions' intervals hold the truth, in simulations where it is known."""

import numpy as np
import pytest
from scipy.special import expit

from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.regression.hazards.proportional_hazards import drift_warnings
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.target import FollowUp, Target

pytestmark = pytest.mark.acceptance

RUNS, ROWS = 500, 400
FEATURES = (Feature("marker"), Feature("age"), Feature("stage", ("I", "II", "III")))
SLOPES = [0.7, -0.5, 0.4, 0.8]
INTERACTION = 0.5


def patients(random):
    """Three correlated features, and their terms."""
    age = random.normal(size=ROWS)
    marker = 0.5 * age + 0.87 * random.normal(size=ROWS)
    stage = np.digitize(0.5 * marker + random.logistic(size=ROWS), [-0.5, 0.8])
    return np.column_stack([marker, age, stage]), np.column_stack([marker, age, stage == 1, stage == 2])


def outcome(random, family, scores):
    if family == "linear":
        return Target("continuous", scores + random.normal(size=ROWS))
    if family == "logistic":
        return Target("binary", 1.0 * (random.random(ROWS) < expit(scores - 1)))
    time, censoring = random.exponential(np.exp(-scores)), random.exponential(1.5, ROWS)
    return Target.of_follow_up(FollowUp(np.minimum(time, censoring), 1 * (time < censoring), 0.5))


def missing_at_random(random, family, interacting=False):
    """About 35% lack the marker and 20% the stage, the more so with a high outcome and by age."""
    matrix, terms = patients(random)
    target = outcome(random, family, terms @ SLOPES + interacting * INTERACTION * terms[:, 0] * terms[:, 1])
    y = (target.y - target.y.mean()) / target.y.std()
    matrix[random.random(ROWS) < expit(-0.75 + 0.7 * y + 0.7 * matrix[:, 1]), 0] = np.nan
    matrix[random.random(ROWS) < expit(-1.5 + 0.5 * y - 0.5 * matrix[:, 1]), 2] = np.nan
    return Cohort(FEATURES, matrix, target, np.arange(ROWS), multiple_imputation=True)


@pytest.mark.parametrize("interacting", [False, True])
@pytest.mark.parametrize("family", ["logistic", "linear", "cox"])
def test_multiple_imputation_covers_under_missing_at_random(family, interacting):
    recipe = FAMILIES[family](imputations=10, interactions=[["marker", "age"]] * interacting)
    truth, bounds = np.array(SLOPES + [INTERACTION] * interacting), []
    # This one's coverage lies so near the limit that 500 cohorts can't tell on which side.
    for run in range(2 * RUNS if interacting and family == "logistic" else RUNS):
        found = recipe.fit(
            missing_at_random(np.random.default_rng(run), family, interacting), run, "cpu"
        ).infer()
        bounds.append(
            [[row.estimate.low, row.estimate.value, row.estimate.high] for row in found.coefficients]
        )
    low, value, high = np.moveaxis(bounds, 2, 0)
    coverage = ((low <= truth) & (truth <= high)).mean(axis=0)
    print(f"\n{family}: coverage {coverage.round(3)}, bias {(value.mean(axis=0) - truth).round(3)}")
    assert ((coverage >= 0.92) & (coverage <= 0.98)).all()


def competing_causes(random, scores):
    """Two constant hazards, and the true risk of the first by time 1."""
    rates = np.array([0.3 * np.exp(scores), 0.6 * np.exp(0.5 * scores)])
    times = random.exponential(1 / rates)
    return (
        times.min(axis=0),
        1 + times.argmin(axis=0),
        -np.expm1(-rates.sum(axis=0)) * rates[0] / rates.sum(axis=0),
    )


def subdistribution(random, scores):
    """The design of Fine and Gray's paper, with the true risk by time 1."""
    ratios, draws = np.exp(scores), random.random(ROWS)
    first = draws < 1 - 0.6**ratios
    own = -np.log1p(-np.where(first, 1 - (1 - draws) ** (1 / ratios), 0) / 0.4)
    return (
        np.where(first, own, random.exponential(1, ROWS)),
        2 - first,
        1 - (1 + 0.4 * np.expm1(-1)) ** ratios,
    )


@pytest.mark.parametrize(
    ("family", "settings", "design"),
    [
        ("cox", {}, competing_causes),
        ("cox", {"robust": True}, competing_causes),
        ("fine_gray", {}, subdistribution),
    ],
)
def test_a_risks_interval_covers_where_events_compete(family, settings, design):
    held = []
    for run in range(RUNS):
        random = np.random.default_rng(run)
        matrix, terms = patients(random)
        time, cause, risks = design(random, terms @ SLOPES)
        censoring = random.exponential(2, ROWS)
        target = Target.of_follow_up(FollowUp(np.minimum(time, censoring), cause * (time < censoring), 1))
        fit = FAMILIES[family](**settings).fit(Cohort(FEATURES, matrix, target, np.arange(ROWS)), 0, "cpu")
        low, high = fit.uncertainty().interval(fit.export(), matrix).T
        held.append(((low <= risks) & (risks <= high))[np.argsort(risks)])
    fifths = np.mean(held, axis=0).reshape(5, -1).mean(axis=1)
    print(f"\n{family} {settings}: coverage by fifths of the true risk {fifths.round(3)}")
    assert ((fifths >= 0.92) & (fifths <= 0.98)).all()


@pytest.mark.parametrize(("power", "least", "most"), [(1, 0, 0.1), (2, 0.8, 1)])
def test_the_warning_on_proportional_hazards_is_rare_where_they_hold(power, least, most):
    """Where they don't, the hazard of stage III rises with time while the others' stays level."""
    warned = 0
    for run in range(RUNS):
        random = np.random.default_rng(run)
        matrix, terms = patients(random)
        time = random.exponential(np.exp(-terms @ SLOPES)) ** np.where(terms[:, 3], 1 / power, 1)
        censoring = random.exponential(1.5, ROWS)
        target = Target.of_follow_up(FollowUp(np.minimum(time, censoring), 1 * (time < censoring), 0.5))
        found = FAMILIES["cox"]().fit(Cohort(FEATURES, matrix, target, np.arange(ROWS)), 0, "cpu").infer()
        warned += len(drift_warnings(found.proportional_hazards, set()))
    print(f"\nwarned in {warned / RUNS:.1%}")
    assert least <= warned / RUNS <= most
