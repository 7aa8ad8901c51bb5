import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.manifold import ClassicalMDS, Isomap

from plurisk.core.encoding import projection
from plurisk.core.encoding.reduction import Reduce
from plurisk.core.errors import InputError
from plurisk.core.explain.methods.connection_weights import first_layer
from plurisk.core.families.catalogue import FAMILIES, check_family
from plurisk.core.limits import Limits
from plurisk.core.models import archive
from plurisk.core.models.pipeline import Pipeline
from tests.support.cohorts import OUTCOMES, clinic_study, study_of
from tests.support.families import assert_varies_as_brute_force, quick, usual_outcome


def cohort_of(values):
    frame = pd.DataFrame(values).add_prefix("x").assign(died=np.arange(len(values)) % 2)
    return study_of(frame, OUTCOMES["binary"]).cohort


def factor_data(rows, columns):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 3)) * [4, 2, 1]
    return 5 + factors @ rng.normal(size=(3, columns)) + 0.3 * rng.normal(size=(rows, columns))


def assert_same_up_to_signs_origin_and_one_scale(ours, theirs, atol=1e-7):
    ours, theirs = ((each - each.mean(axis=0)) for each in (ours, theirs))
    signs = np.sign((ours * theirs).sum(axis=0))
    np.testing.assert_allclose(ours / ours.std(), theirs * signs / theirs.std(), atol=atol)


@pytest.mark.parametrize("shape", [(150, 12), (60, 200)])
@pytest.mark.parametrize(
    ("method", "reference", "atol"),
    [
        ("pca", PCA(3, svd_solver="full"), 1e-7),
        ("svd", TruncatedSVD(3, algorithm="arpack"), 1e-7),
        ("isomap", Isomap(n_components=3, n_neighbors=10), 1e-4),
    ],
)
def test_new_patients_land_where_scikit_learn_puts_them(method, reference, atol, shape):
    old, new = np.split(factor_data(*shape), [-15])
    encoder = Reduce(method=method, components=3).encoder(cohort_of(old), 0)
    centre = 0 if method == "svd" else old.mean(axis=0)
    expected = reference.fit((old - centre) / old.std(axis=0)).transform((new - centre) / old.std(axis=0))
    assert_same_up_to_signs_origin_and_one_scale(encoder.encode(new), expected, atol)
    assert encoder.encode(old).var(axis=0).mean() == pytest.approx(1, abs=1e-4)


def test_mds_is_classical_scaling_of_the_distances():
    values = factor_data(80, 20)
    ours = Reduce(method="mds", components=3).encoder(cohort_of(values), 0).encode(values)
    assert_same_up_to_signs_origin_and_one_scale(
        ours, ClassicalMDS(3).fit_transform(values / values.std(axis=0))
    )


def test_the_randomised_decomposition_of_large_cohorts_agrees_with_the_exact_one(monkeypatch):
    values, reduce = factor_data(150, 60), Reduce(method="pca", components=3)
    exact = reduce.encoder(cohort_of(values), 0).encode(values)
    monkeypatch.setattr(projection, "_EXACT_SIZE", 0)
    np.testing.assert_allclose(reduce.encoder(cohort_of(values), 0).encode(values), exact, atol=1e-6)


def test_isomap_with_landmarks_unrolls_a_swiss_roll():
    values, position = make_swiss_roll(1500, random_state=0)
    first = Reduce(method="isomap", components=2).encoder(cohort_of(values), 0).encode(values)[:, 0]
    assert abs(np.corrcoef(first, position)[0, 1]) > 0.98


def test_isomap_joins_separate_groups_of_identical_and_tied_patients():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 3, (400, 3)) + 50.0 * (np.arange(400) % 3)[:, None]
    encoder = Reduce(method="isomap", components=2, neighbors=4).encoder(cohort_of(values), 0)
    inputs = encoder.encode(values)
    assert abs(np.corrcoef(inputs[:, 0], np.arange(400) % 3)[0, 1]) > 0.99
    alone = np.concatenate([encoder.encode(row[None] + 0.5) for row in values[:30]])
    np.testing.assert_allclose(alone, encoder.encode(values + 0.5)[:30], atol=1e-10)


@pytest.mark.parametrize("method", ["pca", "isomap"])
@pytest.mark.parametrize("name", sorted(set(FAMILIES) - {"gam", "ga2m", "points", "sparse_regression"}))
def test_every_family_fits_behind_a_reduction(name, method):
    cohort = clinic_study(usual_outcome(name), rows=150).cohort
    fit = quick(name, reduce={"method": method, "components": 3}).fit(cohort, 0, "cpu")
    pipeline = archive.load(archive.dump(fit.export()), Pipeline)
    np.testing.assert_allclose(pipeline.predict(cohort.matrix), fit.predict(cohort.matrix), atol=1e-6)
    assert_varies_as_brute_force(pipeline, cohort.matrix[:10])
    assert fit.infer().coefficients is None
    assert pipeline.varies_quickly == (method == "pca" and name not in ("svm", "random_forest", "xgboost"))


def test_all_the_components_lose_nothing():
    cohort = clinic_study().cohort
    whole, plain = quick("logistic", reduce={"method": "svd", "components": 50}), quick("logistic")
    np.testing.assert_allclose(
        *(each.fit(cohort, 0, "cpu").predict(cohort.matrix) for each in (whole, plain))
    )


def test_the_first_layer_reaches_the_columns_through_pca_but_not_through_isomap():
    cohort = clinic_study().cohort
    pca, isomap = (
        quick("neural_network", width=6, reduce={"method": method, "components": 3}).fit(cohort, 0, "cpu")
        for method in ("pca", "isomap")
    )
    weights = first_layer(pca.export())
    assert (weights.shape, np.linalg.matrix_rank(weights)) == ((8, 6), 3)
    with pytest.raises(InputError, match="Isomap"):
        first_layer(isomap.export())


@pytest.mark.parametrize(
    ("reduce", "message", "pointer"),
    [
        ({"method": "pca", "components": 3}, "at most 2, the number of features", "components"),
        ({"method": "isomap", "components": 2}, "PLURISK_MAX_ISOMAP_ROWS", "method"),
    ],
)
def test_what_cannot_be_reduced_is_refused_beforehand(reduce, message, pointer):
    design = clinic_study(features=["age", "noise"]).design
    with pytest.raises(InputError, match=message) as refusal:
        check_family(quick("xgboost", reduce=reduce), design, Limits(max_isomap_rows=100), "/model")
    assert refusal.value.pointer == f"/model/reduce/{pointer}"
