"""What our readers make of damage: a refusal or a result, and never another error."""

import base64
import io
import json
import re
import zipfile
from contextlib import suppress

import lightgbm
import numpy as np
import pytest
import xgboost
from pydantic import ValidationError
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from plurisk.client.estimators.export import estimator_settings
from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.errors import InputError
from plurisk.core.families.training import model_of
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.models.sharing.writing import write_shared
from plurisk.core.records.arithmetic import Formula, Operand
from plurisk.core.records.durations import parsed_instant, parsed_length
from tests.core.tables.files import WRITERS, as_csv, read
from tests.support.cohorts import OUTCOMES, clinic, clinic_study, table_of
from tests.support.families import TERMS, quick
from tests.support.monitoring import brought

pytestmark = pytest.mark.acceptance

ATTEMPTS = 500
COHORT = clinic(200)
_ODD_WORDS = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "0.5",
    "99999999",
    "1e999",
    "nan",
    "9" * 30,
    "none",
    "[",
    '"',
    "\n",
    "é",
    "+",
]
_ODD = [
    None,
    True,
    -1,
    0,
    1,
    2,
    7,
    2**31,
    10**30,
    1e308,
    -0.5,
    float("nan"),
    "",
    "age",
    "\ud800",
    [],
    {},
    [[]],
]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def damaged_json(text, rng):
    """One to three places get an odd value or another place's, or go. An inline array gets an odd entry."""
    root = json.loads(text)
    places = list(_places(root))
    for _ in range(rng.choice([1, 1, 2, 3])):
        (holder, key), (donor, other) = (places[k] for k in rng.integers(len(places), size=2))
        try:
            if key in ("bytes", "dtype") and rng.random() < 0.9:
                array = np.frombuffer(base64.b64decode(holder["bytes"]), holder["dtype"]).copy()
                array[rng.integers(len(array))] = rng.choice([-2, -1, 0, 1, 2, 3, 5, 8, 40, 10**6])
                holder["bytes"] = base64.b64encode(array.tobytes()).decode()
            elif (how := rng.random()) < 0.15:
                del holder[key]
            else:
                new = donor[other] if how < 0.5 else _ODD[rng.integers(len(_ODD))]
                holder[key] = json.loads(json.dumps(new))
        except (LookupError, TypeError, ValueError):
            continue  # an earlier change took the place away
    return json.dumps(root)


def damaged_bytes(data, rng):
    changed = np.frombuffer(data, np.uint8).copy()
    changed[rng.integers(len(changed), size=rng.integers(1, 4))] = rng.integers(256)
    return changed[: len(changed) if rng.random() < 0.9 else rng.integers(len(changed))].tobytes()


def damaged_archive(data, rng):
    if rng.random() < 0.15:
        return damaged_bytes(data, rng)
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        members = {name: file.read(name) for name in file.namelist()}
    if rng.random() < 0.15:
        name = rng.choice(list(members))
        members[name] = damaged_bytes(members[name][:160], rng) + members[name][160:]
    else:
        manifest = damaged_json(np.load(io.BytesIO(members["manifest.npy"])).tobytes(), rng)
        np.save(buffer := io.BytesIO(), np.frombuffer(manifest.encode(), np.uint8))
        members["manifest.npy"] = buffer.getvalue()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def survives(read, attempts):
    """Each input is refused, or else predicts and explains. Set NUMBA_BOUNDSCHECK=1 to watch the kernels."""
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(attempts):
        try:
            with np.errstate(all="ignore"):
                model = read(rng)
                matrix = read_dataset(table_of(COHORT[:20]), model.features, model.conventions).matrix
                assert model.pipeline.predict(matrix).shape == (20, len(model.classes) or 1)
                model.pipeline.partial_dependence(
                    matrix, {j: column[:3] for j, column in enumerate(matrix.T)}
                )
                model.interval(matrix)
                accepted += 1
        except (InputError, ValidationError):
            pass
    print(f"\n{accepted} of {attempts} damaged inputs were still models")
    assert 0 < accepted < attempts


def fitted(name, kind, **settings):
    prepared, family = clinic_study(kind), quick(name, **settings)
    return model_of(prepared, family, family.refit(prepared.cohort, 0, "cpu"))


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("xgboost", "binary", {"rounds": 3}),
        ("gam", "binary", {}),
        ("logistic", "multiclass", TERMS),
        ("fine_gray", "time_to_event", {}),
        ("projection_pursuit", "continuous", {"epochs": 2}),
        ("neural_network", "binary", {"epochs": 2, "reduce": {"method": "pca", "components": 3}}),
    ],
)
def test_a_damaged_archive_is_refused_or_works(name, kind, settings):
    data = write_shared(fitted(name, kind, **settings), None, [])
    survives(lambda rng: read_shared(damaged_archive(data, rng)).model, ATTEMPTS)


def damaged_text(text, rng):
    """One to three of its words or numbers become odd ones, or others of its own."""
    parts = re.split(r"([\s=:,]+)", text)
    for k in 2 * rng.integers(len(parts) // 2, size=rng.choice([1, 1, 2, 3])):
        parts[k] = rng.choice(_ODD_WORDS) if rng.random() < 0.6 else parts[2 * rng.integers(len(parts) // 2)]
    return "".join(parts)


@pytest.mark.parametrize("form", ["json", "ubj", "lightgbm"])
def test_a_damaged_booster_is_refused_or_works(form):
    """Each attempt starts a process, so they are fewer."""
    frame = COHORT[["age", "noise", "ward"]].astype({"ward": "category"})
    if form == "lightgbm":
        settings = {"objective": "binary", "verbose": -1, "num_leaves": 4, "min_data_per_group": 5}
        text = lightgbm.train(settings, lightgbm.Dataset(frame, COHORT.died), 2).model_to_string()
        text = re.sub(r"parameters:.*end of parameters", "", text, flags=re.DOTALL)
    else:
        matrix = xgboost.DMatrix(frame, COHORT.died, enable_categorical=True)
        data = xgboost.train({"objective": "binary:logistic", "max_depth": 3}, matrix, 2).save_raw(form)

    def spec(rng):
        if form == "lightgbm":
            return {"family": "lightgbm_file", "content": damaged_text(text, rng)}
        content = (
            damaged_json(data, rng) if form == "json" else base64.b64encode(damaged_bytes(data, rng)).decode()
        )
        return {"family": "xgboost_file", "content": content}

    survives(lambda rng: brought(COHORT, spec(rng)), ATTEMPTS // 5)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (LogisticRegression(), "binary"),
        (RandomForestClassifier(2, max_depth=2, random_state=0), "multiclass"),
        (HistGradientBoostingClassifier(max_iter=2, max_depth=2, categorical_features=[1]), "binary"),
    ],
)
def test_a_damaged_estimator_is_refused_or_works(model, kind):
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["Na [mmol/L]"]),
        (OrdinalEncoder(encoded_missing_value=7), ["ward"]),
    )
    own = make_pipeline(steps, model).fit(COHORT[["Na [mmol/L]", "ward"]], COHORT[OUTCOMES[kind]["column"]])
    spec = estimator_settings(own, table_of(COHORT).columns, COHORT[:2], {})

    def damaged(rng):
        if "trees" not in spec["content"] or rng.random() < 0.4:
            return json.loads(damaged_json(json.dumps(spec), rng))
        arrays = dict(np.load(io.BytesIO(base64.b64decode(spec["content"]["trees"]))))
        array = arrays[name := rng.choice(list(arrays))]
        if (how := rng.random()) < 0.8 and array.size:
            odd = [-2, -1, 0, 1, 2, 5, 10**6, *[np.nan, np.inf] * (array.dtype.kind == "f")]
            array.flat[rng.integers(array.size)] = rng.choice(odd)
        else:
            arrays[name] = array[1:] if how < 0.9 else arrays[rng.choice(list(arrays))]
        np.savez(buffer := io.BytesIO(), **arrays)
        content = spec["content"] | {"trees": base64.b64encode(buffer.getvalue()).decode()}
        return {"family": "estimator", "content": content}

    survives(lambda rng: brought(COHORT, damaged(rng), kind), ATTEMPTS)


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [("logistic", "binary", TERMS), ("cox", "time_to_event", {"strata": "smoker"})],
)
def test_a_damaged_equation_is_refused_or_works(name, kind, settings):
    prepared, family = clinic_study(kind, 80, categorical=["smoker"]), quick(name, **settings)
    text = equation_of(model_of(prepared, family, family.refit(prepared.cohort, 0, "cpu"))).model_dump_json()
    survives(
        lambda rng: brought(COHORT, {"family": "equation", **json.loads(damaged_json(text, rng))}, kind),
        ATTEMPTS,
    )


@pytest.mark.parametrize("kind", [*WRITERS, "csv"])
def test_a_damaged_table_is_refused_or_read(kind):
    content, rng = as_csv().encode() if kind == "csv" else WRITERS[kind](), np.random.default_rng(0)
    for _ in range(ATTEMPTS // 3):
        by_words = kind == "csv" and rng.random() < 0.7
        with suppress(InputError):
            read(
                damaged_text(as_csv(), rng).encode() if by_words else damaged_bytes(content, rng)
            ).table.rows(0, 10)


def test_a_damaged_formula_or_length_of_time_is_refused_or_works():
    rng, columns = np.random.default_rng(0), dict.fromkeys(["age", "a b"], Operand(np.arange(3.0)))
    for _ in range(10 * ATTEMPTS):
        parsed_length(text := damaged_text("1.5 h ", rng)), parsed_instant(text)
        with suppress(ValueError):
            formula = Formula.of(damaged_text("log ( age + 1 ) / ( `a b` ** 2 - max ( age , - 3 ) ) ", rng))
            assert not set(formula.names) <= set(columns) or formula.of_columns(columns, 3).shape == (3,)
