"""The TRIPOD+AI appendix says what was done, and nothing that wasn't."""

import json
import re

import numpy as np
import pytest

from plurisk import Client
from plurisk.core.encoding.bases import Bands, PiecewiseLinear
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.reports.sections.methods import Methods
from plurisk.reports.sections.tripod import CHECKLIST, tripod_section
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.service import KEY
from tests.support.stepper import open_stepper

SHAPED = {"splines": {"age": [40, 60, 80]}, "strata": "smoker", "imputations": 2, "ties": "breslow"}


@pytest.fixture(scope="module")
def methods_of(embedded):
    with Client(embedded.url, KEY, progress=False) as client:
        dataset = client.datasets.upload(clinic(200).assign(site=[*"ABCD"] * 50)).wait()

        def methods(kind, family, **question):
            question = {"features": ["age", "Na [mmol/L]"], "folds": 2} | question
            model = client.models.create(dataset, OUTCOMES[kind], family, **question).wait()
            return Methods(model, client.evaluations.create(model).wait().models[0], dataset)

        yield methods


@pytest.mark.parametrize(
    ("kind", "family", "question", "said", "unsaid"),
    [
        (
            "time_to_event",
            {"family": "cox", **SHAPED},
            {"missing": "multiple", "fold_by": "site"},
            [
                "imputed 2 times",
                "cause-specific",
                "Breslow",
                "knots at 40, 60 and 80",
                "sites of “site”, in 4",
            ],
            ["-fold", "median", "Each fit chose"],
        ),
        (
            "time_to_event",
            "lasso",
            {},
            [
                "status at the horizon",
                "chose its penalty",
                "median or commonest level",
                "missing values could be",
                "2-fold",
            ],
            ["all of follow-up", "Rubin", "Standard errors"],
        ),
        (
            "continuous",
            {"family": "ridge", "penalty": 2},
            {"missing": "drop_rows"},
            ["of 200 rows", "those rows were left out", "RMSE"],
            ["Each fit chose", "missing values could be", "net benefit", "censoring"],
        ),
    ],
)
def test_the_methods_follow_the_request(methods_of, kind, family, question, said, unsaid):
    paragraph = methods_of(kind, family, **question).paragraph
    assert [words for words in said if words not in paragraph] == []
    assert [words for words in unsaid if words in paragraph] == []


def test_every_item_stands_once_and_the_authors_keep_what_no_file_holds(methods_of):
    known, wanted = tripod_section(methods_of("binary", "svm")).blocks
    supplied = {row[0].partition(".")[0]: row[1] for row in known.rows}
    left = {row[0].partition(".")[0]: row[1] for row in wanted.rows}
    assert len(supplied) + len(left) == len(CHECKLIST) == 52
    assert all(left.values())
    assert {"5b", "6b", "17", "18a", "19", "25"} <= set(left)
    assert "weighs its classes equally" in supplied["13"]
    assert "Riley" in supplied["10"]
    assert supplied["16"] == "There was no second cohort."


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("tripod")) as api:
        cohort = clinic(200)
        yield api, api.upload(cohort.assign(cost=np.exp(cohort.stay / 4).round()))["id"]


COST = {"type": "continuous", "column": "cost", "scale": "log"}
SMALL = {"epochs": 2, "rounds": 3, "trees": 3, "max_features": 2}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in FAMILIES),
        ("sparse_regression", {"curved": True, "monotone": {"age": "increasing"}}),
        ("gam", {"adaptive": True}),
    ],
)
def test_each_familys_paragraph_tells_what_its_stored_model_does(in_process, name, settings):
    (api, dataset_id), family = in_process, FAMILIES[name]
    kinds = [kind for kind in ("continuous", "binary", "time_to_event") if kind in family.outcomes]
    outcome = COST if kinds[0] == "continuous" else OUTCOMES[kinds[0]]
    settings = {key: one for key, one in SMALL.items() if key in family.model_fields} | settings
    request = {"dataset_id": dataset_id, "outcome": outcome, "features": FEATURES, "folds": 2}
    made = api.result(api.start("/v1/models", request | {"model": {"family": name, **settings}}))
    report = api.fetch(f"/v1/models/{made['id']}/report", format="json")
    paragraph = max(re.findall(r'"The analysis used [^"]*', json.dumps(report)), key=len)
    own = api.backend.loader.model(made["id"]).pipeline
    bases, linear = set(map(type, own.encoder.bases)), isinstance(own.predictor, Linear)
    plain = not bases & {Bands, PiecewiseLinear}
    true = {
        "cut into bands": Bands in bases,
        "smooth curves": PiecewiseLinear in bases,
        "straight lines": linear and plain,
        "as measured": isinstance(own.predictor, Trees),
        "entered standardised": not linear and (own.encoder.scale != 1).all(),
        "log link": outcome is COST
        and own.link(np.array([[1.0]])) / own.link(np.array([[0.0]])) == pytest.approx(np.e),
        "among the 6 candidates": len(made["features"]) < 6,
        "and 6 candidate predictors": True,
        "held monotone in": "monotone" in settings,
        "Each fit chose its": name in ("ridge", "lasso", "svm") or (name == "gam" and not settings),
        "depending on the member": False,
    }
    assert {words: words in paragraph for words in true} == true
