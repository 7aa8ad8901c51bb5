import base64
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from plurisk.core.errors import InputError, LimitError
from plurisk.core.families.training import model_of
from plurisk.core.models import archive
from plurisk.core.models.model import CrossValidation
from plurisk.core.models.sharing.form import SharedModel
from plurisk.core.models.sharing.reading import MOST_BYTES, read_shared
from plurisk.core.models.sharing.writing import write_shared
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_of
from tests.support.families import TERMS, quick
from tests.support.monitoring import brought, predicted

HERE, ELSEWHERE = clinic(300), clinic(100, seed=3)
ONE_CAUSE = OUTCOMES["time_to_event"] | {"competing": [], "censored": [0, 2]}


def fitted(name, outcome="binary", frame=HERE, **settings):
    prepared = study_of(frame, OUTCOMES[outcome] if isinstance(outcome, str) else outcome, features=FEATURES)
    fit = (family := quick(name, **settings)).fit(prepared.cohort, 0, "cpu")
    model = replace(model_of(prepared, family, fit.export()), uncertainty=fit.uncertainty())
    return model, (prepared.cohort.matrix, prepared.cohort.patients)


@pytest.mark.parametrize(
    ("name", "outcome", "settings"),
    [
        ("logistic", "binary", TERMS),
        ("logistic", "multiclass", {"reduce": {"method": "pca", "components": 3}}),
        ("linear", "continuous", {}),
        ("gam", "binary", {}),
        ("points", "binary", {"max_features": 4}),
        ("lasso", "binary", {}),
        ("cox", ONE_CAUSE, {"strata": "ward"}),
        ("fine_gray", "time_to_event", {}),
        ("xgboost", "binary", {}),
        ("random_forest", "multiclass", {}),
        ("neural_network", "binary", {"epochs": 3}),
        ("projection_pursuit", "continuous", {"epochs": 3}),
    ],
)
def test_an_archive_gives_the_same_predictions_elsewhere(name, outcome, settings):
    model, training = fitted(name, outcome, **settings)
    content = base64.b64encode(write_shared(model, training, [])).decode()
    renamed = ELSEWHERE.rename(columns={"noise": "other"})
    again = brought(
        renamed, {"family": "archive", "content": content, "columns": {"noise": "other"}}, outcome
    )
    np.testing.assert_allclose(predicted(again, renamed), predicted(model, ELSEWHERE), rtol=0, atol=1e-12)


def test_an_archive_holds_neither_event_times_nor_extreme_values():
    frame = HERE.assign(years=HERE.years + np.random.default_rng(0).random(len(HERE)) / 100)
    model, training = fitted("cox", ONE_CAUSE, frame)
    shared = read_shared(write_shared(model, training, [])).model
    assert shared.pipeline.link.hazards.shape == (1,)
    assert shared.pipeline.curve_span is None
    noise = shared.features[-1]
    assert (noise.low, noise.high) == (np.floor(frame.noise.min()), np.ceil(frame.noise.max()))


@pytest.mark.parametrize(
    ("name", "outcome", "settings", "cause"),
    [
        ("svm", "binary", {}, "support vectors"),
        ("logistic", "binary", {"reduce": {"method": "isomap", "components": 2}}, "Isomap"),
        ("cox", "time_to_event", {}, "every patient's event"),
        ("xgboost", "continuous", {"max_depth": 10, "reg_lambda": 0}, "a leaf of its trees"),
        ("ridge", "binary", {"frame": HERE.assign(ward=["lone", *HERE.ward[1:]])}, "a level of 'ward'"),
    ],
)
def test_a_model_that_tells_of_one_patient_is_refused(name, outcome, settings, cause):
    with pytest.raises(InputError, match=cause):
        write_shared(*fitted(name, outcome, **settings), [])


@pytest.fixture(scope="module")
def boosted():
    return read_shared(write_shared(*fitted("xgboost"), [])).model


@pytest.mark.parametrize(
    ("part", "field", "damage"),
    [
        ("predictor", "children", lambda own: own + 10**6),
        ("predictor", "children", lambda own: 0 * own),
        ("predictor", "column", lambda own: np.where(own >= 0, 99, own)),
        ("predictor", "roots", lambda own: own - 1),
        ("predictor", "value", lambda own: own[1:]),
        ("predictor", "value", lambda own: own * np.nan),
        ("predictor", "threshold", lambda own: own.astype(np.float64)),
        ("predictor", "base", lambda own: "0"),
        ("encoder", "source", lambda own: own + 1),
        ("encoder", "lookup", lambda own: own[:, :1]),
        ("encoder", "reduction", lambda own: CrossValidation(*[np.zeros(1)] * 4)),
    ],
)
def test_a_damaged_part_is_refused_before_any_kernel_runs(boosted, part, field, damage):
    own = getattr(boosted.pipeline, part)
    pipeline = replace(boosted.pipeline, **{part: replace(own, **{field: damage(getattr(own, field))})})
    read_shared(archive.dump(SharedModel(boosted, ())))
    with pytest.raises(InputError):
        read_shared(archive.dump(SharedModel(replace(boosted, pipeline=pipeline), ())))


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("quantiles", lambda own: own[:, 1:]),
        ("quantiles", lambda own: own + 100),
        ("joined", lambda own: own + 1),
        ("joined", lambda own: 0 * own),
        ("levels", lambda own: own + 1000),
        ("clarity", lambda own: 0 * own),
        ("mean", lambda own: own[1:]),
        ("precision", lambda own: -own),
        ("precision", lambda own: np.triu(own)),
    ],
)
def test_a_damaged_copula_is_refused(boosted, field, damage):
    copula = replace(boosted.gaps.copula, **{field: damage(getattr(boosted.gaps.copula, field))})
    with pytest.raises(InputError, match="can't be used"):
        read_shared(
            archive.dump(SharedModel(replace(boosted, gaps=replace(boosted.gaps, copula=copula)), ()))
        )


def test_an_archive_that_would_unpack_too_large_is_refused_unopened():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("manifest.npy", b"")
        file.writestr("array_0.npy", b"")
        file.getinfo("array_0.npy").file_size = MOST_BYTES + 1
    with pytest.raises(LimitError):
        read_shared(buffer.getvalue())


def test_an_array_of_objects_is_never_unpickled():
    buffer = io.BytesIO()
    np.savez(buffer, manifest=np.array([{"version": 1}], dtype=object))
    with pytest.raises(InputError, match="no archive"):
        read_shared(buffer.getvalue())
