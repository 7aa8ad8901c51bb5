"""Small requests, and a workspace that holds one of everything."""

import re

import numpy as np
import pandas as pd

from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic

COHORT = clinic(200).assign(patient=[f"p{row}" for row in range(200)])
ROWS = COHORT[FEATURES].dropna().head(3).to_dict("records")
# These models are made to be quick, and most are too timid to serve.
FORCE = {"force": True}
PATIENTS = {"rows": ROWS} | FORCE
MEASUREMENTS = pd.DataFrame(
    {"patient": COHORT["patient"].repeat(2), "hour": [1, 2] * 200, "test": "urea", "result": np.arange(400.0)}
)
RECIPE = {
    "patient_id": "patient",
    "index": {"table": "stays", "offset": "2h"},
    "features": [{"table": "labs", "time": "hour", "variable": "test", "value": "result"}],
}
# By collection, the route that makes one.
SLOW = {"/v1/studies": "/v1/studies", "/v1/alternatives": "/v1/studies/{id}/alternatives"}


def question(dataset):
    return {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"], "features": FEATURES, "folds": 2}


def model_request(dataset, **changes):
    return question(dataset) | {"model": {"family": "xgboost", "rounds": 10}} | changes


def search_request(dataset, trials=4, rounds=10, **changes):
    space = {"xgboost": {"rounds": rounds, "reg_alpha": 0, "min_child_weight": 1, "eta": 0.05}}
    search = {"trials": trials, "keep": {"rule": "top", "count": 2}, "search_space": space}
    return question(dataset) | search | {"profile": {"points": 5}} | changes


def noise():
    """On this, a deep tree needs gigabytes for its histograms, and many shallow ones need minutes."""
    return pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 61)).round(4)).add_prefix("x")


def noise_question(dataset):
    return {"dataset_id": dataset["id"], "outcome": {"type": "continuous", "column": "x0"}, "folds": 2}


def endless_request(dataset):
    model = {"family": "xgboost", "rounds": 20_000, "max_depth": 6, "max_bin": 1024, "eta": 1e-4}
    return noise_question(dataset) | {"model": model | {"colsample_bytree": 1}}


class Furnished:
    """`ids` has an id for each collection's path, and `examples` some sound bodies for each POST route."""

    def __init__(self, api, cohort=COHORT):
        self.api, self.dataset, long = api, api.upload(cohort), api.upload(MEASUREMENTS)
        found = api.run("/v1/rashomon-sets", search_request(self.dataset))
        self.ids = {
            "/v1/datasets": long["id"],
            "/v1/models": found["base_model_id"],
            "/v1/rashomon-sets": found["id"],
            "/v1/explanations": found["explanation_id"],
            "/v1/jobs": found["job_id"],
        }
        on, second = {"dataset_id": self.dataset["id"]}, api.upload(clinic(100, seed=7))
        self.second = second
        subjects = [
            {"model_ids": [member["model_id"] for member in found["members"]]},
            {"rashomon_set_id": found["id"], **on},
        ]
        columns = {"patient_id": "patient", "time": "hour", "variable": "test", "value": "result"}
        method = {"method": {"type": "partial_dependence", "points": 5}}
        self.examples = {
            "/v1/datasets": [None],
            "/v1/datasets/{id}/aggregations": [columns | {"join_dataset_id": self.dataset["id"]}],
            "/v1/extractions": [
                {"tables": {"stays": self.dataset["id"], "labs": long["id"]}, "recipe": RECIPE}
            ],
            "/v1/models": [model_request(self.dataset)],
            "/v1/models/{id}/predictions": [PATIENTS],
            "/v1/models/{id}/batch-predictions": [on | FORCE],
            "/v1/rashomon-sets": [search_request(self.dataset, compare_to=found["id"])],
            "/v1/rashomon-sets/{id}/cuts": [{"keep": {"rule": "top", "count": 1}}],
            "/v1/rashomon-sets/{id}/predictions": [PATIENTS],
            "/v1/rashomon-sets/{id}/batch-predictions": [on | FORCE],
            "/v1/rashomon-sets/{id}/reviews": [{"expectations": [{"feature": "age", "shape": "increasing"}]}],
            "/v1/explanations": [one | method for one in subjects],
            "/v1/evaluations": subjects,
            "/v1/jobs/{id}/cancel": [None],
            "/v1/rashomon-sets/{id}/consensus": [{"bootstraps": 0}],
            "/v1/sample-sizes": [{"parameters": 24, "r_squared": 0.288, "prevalence": 0.174}],
            "/v1/studies": [
                question(self.dataset)
                | {"members": 2, "bootstraps": 0, "validation_dataset_id": second["id"]}
            ],
            "/v1/studies/{id}/predictions": [PATIENTS],
            "/v1/studies/{id}/batch-predictions": [on | FORCE],
            "/v1/studies/{id}/alternatives": [{"form": "points", "max_features": 1}],
            "/v1/studies/{id}/reviews": [{"expectations": [{"feature": "age", "shape": "increasing"}]}],
            "/v1/studies/{id}/revisions": [{"exclude": ["age"], "bootstraps": 0}],
            "/v1/studies/{id}/explanations": [{"rows": ROWS[:1]} | FORCE],
            "/v1/models/{id}/explanations": [{"rows": ROWS[:1]} | FORCE],
            "/v1/models/{id}/recalibrations": [on],
            "/v1/aliases/{name}": [{"target_id": found["base_model_id"]} | FORCE],
            "/v1/aliases/{name}/outcomes": [on | {"reference_column": "patient"}],
            "/v1/aliases/{name}/datasets": [{}],
            "/v1/aliases/{name}/undo": [FORCE],
            "/v1/aliases/{name}/explanations": [{"rows": ROWS[:1]} | FORCE],
            "/v1/aliases/{name}/batch-predictions": [on | FORCE],
            "/v1/aliases/{name}/predictions": [PATIENTS],
        }
        self.examples["/v1/study-checks"] = self.examples["/v1/studies"]
        self.examples["/v1/extraction-checks"] = self.examples["/v1/extractions"]
        self.examples["/v1/datasets/{id}/selections"] = [{"limit": 3}]
        self.alias = f"for-{found['id'][-8:]}"
        for collection, route in {
            "/v1/evaluations": "/v1/evaluations",
            "/v1/reviews": "/v1/rashomon-sets/{id}/reviews",
            "/v1/batch-predictions": "/v1/models/{id}/batch-predictions",
        }.items():
            self.ids[collection] = self.run(route)["id"]

    def id_for(self, route):
        """What takes long to make is made when it is first asked for."""
        if route.endswith(("/equation", "/archive")):
            return self.api.fetch(self.path("/v1/studies/{id}"))["benchmark_model_id"]
        collection = route.partition("/{id}")[0]
        if collection not in self.ids:
            self.ids[collection] = self.run(SLOW[collection])["id"]
        return self.ids[collection]

    def path(self, route):
        if route.startswith("/v1/aliases") and not self.api.fetch("/v1/aliases")["items"]:
            # A move too, so that there is one to undo.
            for target in (self.ids["/v1/rashomon-sets"], self.ids["/v1/models"]):
                expect(
                    self.api.put(
                        f"/v1/aliases/{self.alias}", json={"target_id": target, "log": True} | FORCE
                    ),
                    200,
                )
        route = route.replace("{name}", self.alias)
        return route.replace("{id}", self.id_for(route)) if "{id}" in route else route

    def run(self, route):
        return self.api.run(self.path(route), self.examples[route][0])

    def call(self, api, method, route):
        """A sound request about this workspace's things, with any client's key."""
        if (method, route) == ("POST", "/v1/datasets"):
            return api.send_file(COHORT)
        return api.request(method, self.path(route), json=self.body(method, route))

    def body(self, method, route):
        if method == "PATCH":
            return {"name": "Renamed"}
        return self.examples[route][0] if method in ("POST", "PUT") else None


def ids_in(text):
    return set(re.findall(r"\b[a-z]+_[0-9a-f]{34}\b", text))


def cancel(api, job):
    return expect(api.post(f"/v1/jobs/{job['id']}/cancel"), 200)
