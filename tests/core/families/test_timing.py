"""The model of when an event comes, by itself."""

import numpy as np
import pytest

from plurisk.core.families.timing import fit_timing
from plurisk.core.models import archive
from plurisk.core.models.timing import Timing, anchored
from tests.support.cohorts import clinic_study, study_of
from tests.support.designs import crossing, crossing_risk

OUTCOME = {"type": "time_to_event", "time": "time", "event": "event", "horizon": 2}


def test_it_follows_ratios_that_change_over_time_among_many_features():
    frame, new, times = crossing(1000), crossing(500, seed=1), np.array([0.25, 0.5, 2, 4])
    noise = {f"x{j}": one for j, one in enumerate(np.random.default_rng(0).normal(size=(50, 1000)).round(2))}
    cohort = study_of(frame.join(frame.from_dict(noise)), OUTCOME).cohort
    timing = archive.load(archive.dump(fit_timing(cohort, 0)), Timing)
    matrix = np.column_stack([new[["early", "late", "always"]], cohort.matrix[:500, 3:]])
    truth = crossing_risk(new, times)
    errors = anchored(timing.incidence(matrix, times), truth[:, 2])[:, 0] - truth
    assert np.abs(errors).mean(axis=0).max() < 0.06


def test_on_average_it_gives_the_aalen_johansen_risk():
    cohort = clinic_study("time_to_event", 1000).cohort
    risks = fit_timing(cohort, 0).incidence(cohort.matrix, np.array([3.0])).mean(axis=0)[:, 0]
    weights, follow_up = cohort.target.weights, cohort.target.follow_up
    observed = [weights @ ((follow_up.cause == k) & (follow_up.time <= 3)) / len(cohort) for k in (1, 2)]
    assert risks == pytest.approx(observed, abs=0.02)


def test_anchoring_reweighs_those_with_and_without_the_event_by_the_horizon():
    # At three times and then the horizon, which is the second of them.
    incidence = np.array([[[0.1, 0.2, 0.6, 0.2], [0.04, 0.08, 0.2, 0.08]]])
    risk, survival = anchored(incidence, np.array([0.6]))[0]
    assert risk == pytest.approx([0.3, 0.6, 0.8])
    assert survival == pytest.approx([0.68, 0.36, 0.1])
