import numpy as np
import pytest

from plurisk.core.explain.kernels.walks import draw_ranks, walker
from tests.support.cohorts import clinic_study
from tests.support.families import SHAPED, quick


@pytest.mark.parametrize(("family", "kind", "settings"), SHAPED)
def test_every_step_of_a_walk_is_the_prediction_for_that_mixture(family, kind, settings):
    cohort = clinic_study(kind).cohort
    pipeline = quick(family, **settings).refit(cohort, 0, "cpu")
    background, patient, width = cohort.matrix[:20], cohort.matrix[25], len(cohort.features)
    ranks = draw_ranks(np.random.default_rng(0), len(background), width)
    switched = ranks[:, :, None] < np.arange(width + 1)[:, None]
    mixtures = np.where(switched, patient, background[:, None, None])
    expected = pipeline.predict(mixtures.reshape(-1, width)).reshape(*mixtures.shape[:3], -1)
    np.testing.assert_allclose(walker(pipeline, background)(patient, ranks), expected, atol=1e-9)
