"""The TRIPOD+AI appendix says what was done, and nothing that wasn't."""

import pytest

from plurisk import Client
from plurisk.reports.sections.methods import Methods
from plurisk.reports.sections.tripod import CHECKLIST, tripod_section
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.service import KEY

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
