import numpy as np
import pytest

from plurisk.core.errors import InputError
from plurisk.core.evaluate.adequacy import cohort_sample_size
from plurisk.core.evaluate.sample_size import SampleSizePlan, plan_sample_size
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.target import FollowUp, Target

FEATURES = (Feature("age"), Feature("stage", ("I", "II", "III")))


def planned(**inputs):
    return plan_sample_size(SampleSizePlan(**inputs))


def sized(target, predictions, patients=None, **options):
    patients = np.arange(len(target)) if patients is None else patients
    cohort = Cohort(FEATURES, np.zeros((len(target), 2)), target, patients)
    return cohort_sample_size(cohort, predictions.reshape(len(target), -1), **options)


def test_plans_match_pmsampsize():
    binary = planned(parameters=24, r_squared=0.288, prevalence=0.174)
    assert [criterion.needed for criterion in binary.criteria] == [623, 662, 221]
    assert binary.needed == 662
    assert planned(parameters=25, r_squared=0.051, rate=0.065, mean_follow_up=2.07, horizon=2).needed == 4286
    assert planned(parameters=25, r_squared=0.2, mean=1.9, standard_deviation=0.6).needed == 918


def test_each_class_but_one_has_its_own_parameters():
    two, binary = planned(parameters=9, prevalences=[0.3, 0.7]), planned(parameters=9, prevalence=0.3)
    assert two.criteria[:2] == binary.criteria[:2]
    assert planned(parameters=9, prevalences=[0.3, 0.3, 0.4]).parameters == 18


def test_an_unknown_r_squared_is_assumed_and_said_to_be():
    size = planned(parameters=10, prevalence=0.5)
    assert (size.r_squared, size.r_squared_source) == (pytest.approx(0.15 * 0.75), "assumed")
    assert "assumed" in size.message


def test_the_overall_risk_at_the_horizon_is_known_to_five_points():
    needed = planned(parameters=1, r_squared=0.3, rate=0.2, mean_follow_up=2, horizon=3).needed

    def margin(n):
        return np.exp(-(0.2 - 1.96 * np.sqrt(0.2 / (2 * n))) * 3) - np.exp(-0.2 * 3)

    assert margin(needed) <= 0.05 < margin(needed - 1)


def test_a_mean_of_zero_asks_for_no_more_than_any_other():
    assert planned(parameters=25, r_squared=0.2, mean=0, standard_deviation=1).needed == 918


@pytest.mark.parametrize(
    ("inputs", "pointer", "said"),
    [
        ({}, "", "Describe the outcome"),
        ({"prevalence": 0.02, "r_squared": 0.4}, "/r_squared", "Nagelkerke"),
        ({"prevalence": 0.2, "horizon": 5}, "/horizon", "takes no 'horizon'"),
        ({"rate": 0.1, "horizon": 5}, "/mean_follow_up", "also needs"),
        ({"rate": 6.5, "mean_follow_up": 2, "horizon": 5}, "/rate", "same unit"),
        ({"prevalences": [0.2, 0.3]}, "/prevalences", "add up to 0.500"),
    ],
)
def test_a_plan_that_cannot_be_meant_is_refused(inputs, pointer, said):
    with pytest.raises(InputError, match=said) as refusal:
        planned(parameters=5, **inputs)
    assert refusal.value.pointer == pointer


def test_a_cohort_is_judged_by_its_likelihood_ratio_and_its_patients():
    y, risk = np.tile([1.0, 1, 1, 0, 0, 0, 0, 1], 50), np.tile(np.repeat([0.75, 0.25], 4), 50)
    size = sized(Target("binary", y), risk, np.arange(400) // 2)
    assert size.r_squared == pytest.approx(1 - (0.5 / (0.75**0.75 * 0.25**0.25)) ** 2)
    assert (size.patients, size.parameters, size.needed, size.enough) == (200, 3, 385, False)
    assert "out of fold" in size.message
    assert sized(Target("binary", y), risk).enough


@pytest.mark.parametrize("risk", [0.5, 0.8])
def test_a_model_that_explains_nothing_gets_no_sample_size(risk):
    size = sized(Target("binary", np.tile([0.0, 1], 50)), np.full(100, risk))
    assert (size.needed, size.enough, size.criteria) == (None, False, [])
    assert size.r_squared <= 1e-12
    assert "explains nothing" in size.message


@pytest.mark.parametrize(
    ("target", "predictions"),
    [
        (Target("binary", np.tile([0.0, 1], 60)), np.tile([0.0, 1], 60)),
        (Target("continuous", np.arange(120.0)), np.arange(120.0)),
        (Target("multiclass", np.arange(120.0) % 6, tuple("abcdef")), np.tile(np.eye(6), (20, 1))),
    ],
)
def test_a_perfect_model_still_needs_patients(target, predictions):
    size = sized(target, predictions)
    assert size.r_squared == pytest.approx(size.max_r_squared)
    assert 200 < size.needed < 500


def test_time_to_event_matches_the_partial_likelihoods_of_r():
    """The expected values are from survival's `coxph` at a fixed coefficient, after `finegray`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    times = np.array([rng.exponential(2, 300), rng.exponential(np.exp(-x)), rng.exponential(2, 300)])
    time, cause, risk = times.min(axis=0), times.argmin(axis=0), 1 - np.exp(-0.3 * np.exp(0.8 * x))

    def r_squared(causes, **options):
        return sized(Target.of_follow_up(FollowUp(time, causes, 0.5)), risk, **options).r_squared

    assert r_squared(cause, whole_follow_up=True) == pytest.approx(0.2091643992)
    assert r_squared(cause * (cause == 1), whole_follow_up=True) == pytest.approx(0.2488621154)
    assert r_squared(cause) == r_squared(np.where(time > 0.5, 1, cause))
