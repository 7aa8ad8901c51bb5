"""How often drift is claimed, falsely and truly, and what the readers of foreign models make of damage."""

import base64
import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import xgboost
from pydantic import ValidationError
from scipy.special import expit

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.errors import InputError
from plurisk.core.evaluate.groups.drift import Inputs, Series, detect_drift
from plurisk.core.evaluate.groups.periods import reaches_horizon
from plurisk.core.families.training import model_of
from plurisk.core.matrix import Feature
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models.equations.export import equation_of
from plurisk.core.models.sharing.reading import read_shared
from plurisk.core.models.sharing.writing import write_shared
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, table_of
from tests.support.families import TERMS, quick
from tests.support.monitoring import DIED, admissions, brought
from tests.support.stepper import open_stepper

pytestmark = pytest.mark.acceptance

RUNS, QUARTERS, ATTEMPTS = 200, 16, 500


def drift_in(seed, base=-1.8, fall=0.0, rows=4000, kind="binary", fault=0.0, periods=QUARTERS):
    """A score with five inputs. `fault` is a miscalibration that is there from the start."""
    rng = np.random.default_rng([seed, rows])
    patients = np.arange(rows) // (4 if kind == "repeated" else 1)
    matrix = rng.normal(size=(rows, 5))[patients]
    when = (rng.random(rows)[patients] + rng.random(rows) / 100 * (kind == "repeated")) % 1
    period, stated = (when * periods).astype(int), base + matrix.sum(axis=1) / np.sqrt(5)
    truth = stated - fall * (when >= 0.5) + fault * (1 - (stated - base) / 2)
    luck, predicted = rng.logistic(size=rows), expit(stated)
    target = Target("binary", 1.0 * (truth > np.where(rng.random(rows) < 0.8, luck[patients], luck)))
    if kind == "continuous":
        target, predicted = Target(kind, truth + luck), stated
    elif kind == "censored":
        time, left = (
            rng.exponential(1 / np.logaddexp(0, truth)),
            np.minimum(4 * (1 - when), rng.exponential(4, rows)),
        )
        target = Target.of_follow_up(FollowUp(np.minimum(time, left), 1 * (time <= left), 1.0))
    weights = np.zeros(rows)
    for k in range(periods):
        if reaches_horizon(own := target.take(period == k)):
            weights[period == k] = own.censoring_weights
    series = Series(target, predicted, patients, period, list(map(str, range(periods))), weights)
    return detect_drift(series, Inputs([Feature(str(j)) for j in range(5)], matrix, patients, period))[0]


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"base": -3.5},
        {"fault": 1},
        {"rows": 600, "periods": 48},
        *({"kind": k} for k in ("censored", "repeated", "continuous")),
    ],
    ids=str,
)
def test_a_steady_score_seldom_alarms(design):
    alarms = np.mean([bool(drift_in(seed, **design)) for seed in range(RUNS)])
    print(f"\nFalse alarms, {design}: {alarms:.1%}")
    assert alarms <= 0.07


@pytest.mark.parametrize(("base", "least"), [(-1.8, 0.9), (-2.3, 0.9), (-3.3, 0.5)])
def test_a_fall_of_half_in_the_log_odds_is_found(base, least):
    found = [drift_in(seed, base, fall=0.5) for seed in range(RUNS)]
    dated = np.mean([abs(int(changes[0].since) - QUARTERS // 2) <= 1 for changes in found if changes])
    risk, power = (
        expit(base + np.random.default_rng(0).normal(size=10**5)).mean(),
        np.mean(list(map(bool, found))),
    )
    print(f"\nAt a risk of {risk:.0%}: found in {power:.1%}, and of those within a quarter in {dated:.0%}")
    assert power >= least


COHORT = clinic(200)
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


def test_a_damaged_xgboost_file_is_refused_or_works():
    frame = COHORT[["age", "noise", "ward"]].astype({"ward": "category"})
    matrix = xgboost.DMatrix(frame, COHORT.died, enable_categorical=True)
    text = (
        xgboost.train({"objective": "binary:logistic", "max_depth": 3}, matrix, 2).save_raw("json").decode()
    )
    survives(
        lambda rng: brought(COHORT, {"family": "xgboost_file", "content": damaged_json(text, rng)}), ATTEMPTS
    )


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


def test_moving_an_alias_under_load_fails_no_prediction(service):
    """Each old target is deleted as soon as the alias has left it."""
    api, path, stop = service.api, "/v1/aliases/under-load", threading.Event()
    question = {"dataset_id": api.upload(COHORT)["id"], "outcome": OUTCOMES["binary"]}
    risks = {}
    for intercept in range(12):
        model = {"family": "equation", "intercept": -intercept, "coefficients": {"age": 0.1}}
        risks[api.run("/v1/models", question | {"model": model})["id"]] = expit(5 - intercept)
    ids, served = list(risks), []
    expect(api.put(path, json={"target_id": ids[0], "force": True}), 200)

    def call():
        while not stop.is_set():
            answer = api.answer(
                f"{path}/predictions", {"rows": [dict.fromkeys(FEATURES) | {"age": 50}], "force": True}
            )
            assert answer["predictions"][0]["value"] == pytest.approx(risks[answer["target_id"]])
            served.append(answer["target_id"])

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(call) for _ in range(8)]
        try:
            for old, new in pairwise(ids):
                for target in [new, old] * 5 + [new]:
                    expect(api.put(path, json={"target_id": target, "force": True}), 200)
                expect(api.delete(f"/v1/models/{old}"), 204)
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    print(f"\n{len(served):,} predictions during 121 moves, from {len(set(served))} targets")
    assert len(set(served)) > len(ids) / 2


@pytest.mark.parametrize(("fall", "least", "most"), [(0, 0, 0.05), (0.6, 0.9, 1)])
def test_a_recalibration_leaves_out_patients_where_there_is_drift_and_seldom_otherwise(
    tmp_path, fall, least, most
):
    """Nothing is said of dates. The ratio is of today's true risks to the new model's."""
    score, cut, refused, ratios = {"family": "score", "column": "vendor", "scale": "percent"}, 0, 0, []
    stated = np.random.default_rng(0).normal(-1.8, 1, 10_000)
    with open_stepper(tmp_path) as api:
        for seed in range(100):
            sent = {
                "dataset_id": api.upload(admissions(seed=seed, fall=fall)[["admitted", "vendor", "died"]])[
                    "id"
                ]
            }
            parent = api.result(api.start("/v1/models", sent | {"outcome": DIED, "model": score}))
            job = api.finish(api.start(f"/v1/models/{parent['id']}/recalibrations", sent))
            if job["error"]:
                refused += 1
                continue
            made = api.fetch(job["result_url"])["recalibration"]
            cut += made["since"] is not None
            ratios.append(
                expit(stated - fall).mean() / expit(made["intercept"] + made["slope"] * stated).mean()
            )
    print(
        f"fall {fall}: {cut} cut, {refused} refused, ratios {np.quantile(ratios, [0.05, 0.5, 0.95]).round(2)}"
    )
    assert least <= cut / 100 <= most
    assert refused <= 2
    assert np.median(ratios) == pytest.approx(1, abs=0.05)
