"""Write a small database as this release stores it: `python -m tests.compatibility.write_release NAME`.

Run it when a format's version rises, and commit the new folder. Never rewrite an old one.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from plurisk import Client
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.records import RECIPE, as_records, hospital
from tests.support.service import KEY, Service

RELEASES = Path(__file__).parent / "releases"

# Between them, every predictor, activation, link, basis and reduction.
MODELS = [
    ("binary", {"family": "logistic"}),
    ("continuous", {"family": "ridge", "reduce": {"method": "pca", "components": 3}}),
    ("multiclass", {"family": "xgboost", "rounds": 4}),
    ("binary", {"family": "xgboost", "rounds": 4, "reduce": {"method": "pca", "components": 2}}),
    ("binary", {"family": "neural_network", "width": 4}),
    ("multiclass", {"family": "neural_network", "width": 3, "activation": "tanh", "hidden_layers": 2}),
    ("continuous", {"family": "projection_pursuit", "terms": 1}),
    ("multiclass", {"family": "svm"}),
    ("binary", {"family": "svm", "reduce": {"method": "isomap", "components": 2}}),
    ("binary", {"family": "random_forest", "trees": 3}),
    ("time_to_event", {"family": "cox"}),
    ("time_to_event", {"family": "neural_cox", "width": 3, "activation": "selu"}),
    ("binary", {"family": "logistic", "splines": {"age": 3}, "interactions": [["age", "smoker"]]}),
    ("binary", {"family": "gam", "penalty": 10}),
    ("binary", {"family": "points", "max_features": 2, "require": ["ward"]}),
    ("binary", {"family": "equation", "intercept": -3, "coefficients": {"age": 0.05}}),
    ("binary", {"family": "score", "column": "age", "scale": "percent"}),
    ("time_to_event", {"family": "equation", "baseline_survival": 0.9, "coefficients": {"age": 0.02}}),
    ("time_to_event", {"family": "fine_gray"}),
    ("time_to_event", {"family": "cox", "strata": "smoker", "transforms": {"age": "log"}}),
    ("binary", {"family": "ga2m", "penalty": 1}),
]
RISING = [{"feature": "age", "shape": "increasing"}]
# Questions that add to what a model stores.
DESIGNS = [
    {"outcome": OUTCOMES["continuous"] | {"scale": "log"}, "model": {"family": "ridge"}},
    {"outcome": OUTCOMES["continuous"] | {"scale": "log"}, "model": {"family": "linear"}},
    {"outcome": OUTCOMES["time_to_event"] | {"horizons": [1]}, "model": {"family": "xgboost", "rounds": 4}},
    {"outcome": OUTCOMES["binary"], "prevalence": 0.1, "model": {"family": "logistic"}},
    {"outcome": OUTCOMES["binary"], "expectations": RISING, "model": {"family": "gam"}},
]


def from_records(api):
    """A model of raw records, and an alias that has logged some patients and their outcomes."""
    frames = hospital()
    tables = {name: api.upload(frame)["id"] for name, frame in frames.items()}
    dataset = api.run("/v1/extractions", {"tables": tables, "recipe": RECIPE})["id"]
    asked = {"dataset_id": dataset, "outcome": OUTCOMES["binary"], "model": {"family": "ridge"}, "folds": 2}
    model = api.run("/v1/models", asked)["id"]
    body = {"records": as_records({name: own[own["subject_id"] < 3] for name, own in frames.items()})}
    expect(api.put("/v1/aliases/ward", json={"target_id": model, "log": True, "force": True}), 200)
    api.answer("/v1/aliases/ward/predictions", body | {"references": ["a", "b"]})
    api.answer("/v1/aliases/ward/outcomes", {"items": [{"reference": "a", "outcome": 1}]})
    return f"/v1/models/{model}/predictions", body


def from_estimators(url, dataset, cohort):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer((numbers, FEATURES[:2]), (OneHotEncoder(), ["ward"]))
    with Client(url, KEY, progress=False) as client:
        for last in (LogisticRegression(), RandomForestClassifier(3, max_depth=3, random_state=0)):
            fitted = make_pipeline(columns, last).fit(cohort[[*FEATURES[:2], "ward"]], cohort["died"])
            yield client.models.import_estimator(dataset, "died", fitted).wait().id


def fill(api, url):
    """Store one of everything, and return the requests that a later release must answer alike."""
    cohort = clinic(150)
    dataset = api.upload(cohort, name="clinic.csv")["id"]
    patients = cohort[FEATURES].head(4)
    rows = patients.astype(object).where(patients.notna(), None).to_dict("records")
    question = {"dataset_id": dataset, "features": FEATURES, "folds": 2}
    models = [
        api.run("/v1/models", question | {"outcome": OUTCOMES[kind], "model": model})["id"]
        for kind, model in MODELS
    ]
    designs = [api.run("/v1/models", question | one)["id"] for one in DESIGNS]
    designs += from_estimators(url, dataset, cohort)
    search = {
        "families": ["logistic", "ridge"],
        "trials": 4,
        "keep": {"rule": "top", "count": 2},
        "profile": {"points": 5},
    }
    found = api.run("/v1/rashomon-sets", question | {"outcome": OUTCOMES["binary"]} | search)["id"]
    path = f"/v1/rashomon-sets/{found}"
    api.run(f"{path}/reviews", {"expectations": RISING})
    api.run(f"{path}/batch-predictions", {"dataset_id": dataset, "threshold": 0.3, "force": True})
    api.run("/v1/evaluations", {"rashomon_set_id": found, "thresholds": [0.3]})
    for method in (
        {"type": "permutation"},
        {"type": "necessity", "features": ["age"]},
        {"type": "shap", "rows": rows[:1]},
        {"type": "lek_profile", "points": 3},
    ):
        api.run("/v1/explanations", {"rashomon_set_id": found, "method": method})

    asked = {"outcome": OUTCOMES["binary"], "members": 2, "bootstraps": 3, "threshold": 0.3}
    study = api.run("/v1/studies", question | asked | {"features": FEATURES[:3]})["id"]
    api.run(f"/v1/studies/{study}/alternatives", {"max_features": 2})
    api.run(f"/v1/studies/{study}/revisions", {"expectations": RISING})
    replayed = from_records(api)
    mended = api.run(f"/v1/models/{models[0]}/recalibrations", {"dataset_id": dataset, "method": "slope"})[
        "id"
    ]
    expect(api.put("/v1/aliases/mortality", json={"target_id": study}), 200)

    results = [job["result_url"] for job in api.fetch("/v1/jobs")["items"]]
    reads = [
        *results,
        f"/v1/datasets/{dataset}/rows",
        f"{path}/multiplicity?threshold=0.3",
        "/v1/models",
        "/v1/jobs",
        "/v1/aliases",
        "/v1/aliases/ward/log",
    ]
    asks = [(f"/v1/models/{model}/predictions", {"rows": rows}) for model in [mended, *designs, *models]]
    asks += [
        ("/v1/aliases/mortality/predictions", {"rows": rows}),
        (f"{path}/predictions", {"rows": rows, "threshold": 0.3}),
        (asks[-2][0], {"rows": rows[:1], "times": [1, 2]}),
        replayed,
    ]
    asks = [(path, body | {"force": "/aliases/" not in path}) for path, body in asks]
    return [
        *({"path": path, "body": None, "answer": api.fetch(path)} for path in reads),
        *({"path": path, "body": body, "answer": api.answer(path, body)} for path, body in asks),
    ]


def main(name):
    folder = RELEASES / name
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        process = service.serve()
        exchanges = fill(service.api, service.url)
        process.stop()
        with closing(sqlite3.connect(Path(scratch, "data/plurisk.db"))) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        folder.mkdir(parents=True)
        (folder / "plurisk.db.gz").write_bytes(gzip.compress(Path(scratch, "copy.db").read_bytes(), mtime=0))
    (folder / "exchanges.json.gz").write_bytes(gzip.compress(json.dumps(exchanges).encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
