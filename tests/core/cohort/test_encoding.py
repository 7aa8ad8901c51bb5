from dataclasses import replace

import numpy as np
import pytest

from plurisk.core.encoding.bases import Dummies, Number, PiecewiseLinear, Spline, plain_basis
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import InputError
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.target import Target
from plurisk.core.models import archive

FEATURES = (Feature("age"), Feature("ward", ("a", "b", "c", "d")), Feature("ldl"), Feature("sbp"))


@pytest.fixture
def cohort():
    random = np.random.default_rng(0)
    matrix = np.column_stack(
        [
            random.normal(60, 10, 200),
            random.choice([0, 2, 3], 200, p=[0.2, 0.6, 0.2]),
            random.lognormal(size=200),
            random.normal(size=200),
        ]
    )
    matrix[::7, 0] = np.nan
    return Cohort(FEATURES, matrix, Target("binary", np.zeros(len(matrix))), np.arange(200))


def polyline(knots, terms):
    random = np.random.default_rng(knots)
    return PiecewiseLinear(
        np.sort(random.normal(60, 6, knots)), random.normal(size=(knots, terms)), random.normal(size=terms)
    )


@pytest.fixture
def mixed(cohort):
    encoder = Encoder.standardising(cohort, {0: polyline(9, 2), 2: Spline("ldl", 1.0, "log", (0.5, 1, 2, 3))})
    return encoder.with_products(np.array([[0, 2], [5, 3], [7, 1]]), cohort.matrix)


@pytest.mark.parametrize("knots", [1, 2, 3, 8, 33])
def test_piecewise_linear_terms_are_numpys_interpolation(cohort, knots):
    basis, age = polyline(knots, 3), cohort.matrix[:, 0]
    age[1 : 1 + knots] = basis.knots
    columns = Encoder.of(FEATURES, {3: polyline(4, 1), 1: None, 0: basis, 2: Number(0)}).encode(cohort.matrix)
    expected = np.column_stack([np.interp(age, basis.knots, values) for values in basis.values.T])
    expected[np.isnan(age)] = basis.missing
    np.testing.assert_allclose(columns[:, 1:4], expected, atol=1e-13)
    np.testing.assert_array_equal(columns[:, 4], cohort.matrix[:, 2])


def test_a_spline_is_harrells_formula():
    knots, x = np.array([1.0, 2, 4, 7, 9]), np.linspace(-3, 30, 100)
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = cubes[:, :3] - cubes[:, 3:4] * (9 - knots[:3]) / 2 + cubes[:, 4:] * (7 - knots[:3]) / 2
    np.testing.assert_allclose(Spline("x", 0, None, tuple(knots)).expand(x)[:, 1:], bends / 64, atol=1e-10)


def test_each_column_is_named_by_its_basis(mixed):
    assert [term.name for term in mixed.terms(FEATURES)] == [
        *("f1(age)", "f2(age)", "ward = c", "ward = d", "log(ldl)", "log(ldl)'", "log(ldl)''", "sbp"),
        *("f1(age) × ward = c", "log(ldl)' × ward = d", "sbp × f2(age)"),
    ]


@pytest.mark.parametrize("feature", range(4))
@pytest.mark.parametrize("rows", [1, 200])
def test_a_change_is_what_encoding_the_changed_rows_gives(cohort, mixed, feature, rows):
    values = np.random.default_rng(1).choice(np.append(cohort.matrix[:9, feature], np.nan), (6, rows))
    inputs = mixed.encode(cohort.matrix)
    change = mixed.change(feature, values, inputs)
    for variant, columns in zip(values, change.values, strict=True):
        changed, patched = cohort.matrix.copy(), inputs.copy()
        changed[:, feature], patched[:, change.columns] = variant, columns
        np.testing.assert_allclose(patched, mixed.encode(changed), atol=1e-12)


def test_an_archived_encoder_is_the_same(cohort, mixed):
    loaded = archive.load(archive.dump(mixed), Encoder)
    assert loaded.identity == mixed.identity
    np.testing.assert_array_equal(loaded.encode(cohort.matrix), mixed.encode(cohort.matrix))


def test_encoders_that_differ_only_in_a_basis_share_no_work():
    bases = [polyline(3, 2), polyline(4, 2), Spline("age", 1, "log"), Spline("age", 1, "sqrt")]
    assert len({Encoder.of(FEATURES, {0: basis}).identity for basis in bases}) == 4


def test_a_value_outside_a_transforms_domain_is_refused_by_name(cohort, mixed):
    cohort.matrix[3, 2] = 0
    with pytest.raises(InputError, match="'ldl' holds 0, but the model takes its log"):
        mixed.encode(cohort.matrix)


def test_trees_impute_only_what_was_never_missing(cohort):
    encoder, median = Encoder.passing(cohort), np.median(cohort.matrix, axis=0)
    np.testing.assert_array_equal(encoder.encode(np.full((1, 4), np.nan))[0], [np.nan, 2, *median[2:]])
    assert [encoder.stand_in(j, one) for j, one in enumerate(FEATURES)] == [None, "c", *median[2:]]


def test_an_encoder_of_the_first_format_still_knows_its_bases(cohort):
    old = replace(Encoder.standardising(cohort), bases=(), basis_row=None, term=None)
    assert old.basis(1, FEATURES[1]) == Dummies("a", ("c", "d"), "c")
    assert old.basis(0, FEATURES[0]) == plain_basis(FEATURES[0], cohort.matrix[:, 0])
    assert [term.level for term in old.terms(FEATURES)] == [None, "c", "d", None, None]
