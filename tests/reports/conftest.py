from types import SimpleNamespace

import pytest

from tests.reports.browser import chromium, report_of
from tests.reports.study import AWKWARD, DATASET_NAME, OUTCOME, awkward_cohort


@pytest.fixture(scope="module")
def browser():
    """A thread can run only one Playwright at a time, so other modules get their turn."""
    with chromium() as opened:
        yield opened


@pytest.fixture
def read(api, browser, tmp_path):
    return lambda kind, result, **query: browser.open(report_of(api, kind, result, **query), tmp_path)


@pytest.fixture(scope="session")
def study(api):
    """A regression, a network and a set, on a cohort in which every name is awkward."""
    cohort = awkward_cohort()
    dataset = api.upload(cohort, name=DATASET_NAME)
    question = {"dataset_id": dataset["id"], "outcome": OUTCOME, "features": AWKWARD, "folds": 2}
    search = {"families": ["ridge", "logistic"], "trials": 8, "keep": {"rule": "top", "count": 6}}
    return SimpleNamespace(
        cohort=cohort,
        dataset=dataset,
        question=question,
        regression=api.run("/v1/models", question | {"model": {"family": "logistic"}}),
        network=api.run("/v1/models", question | {"model": {"family": "neural_network", "epochs": 20}}),
        found=api.run("/v1/rashomon-sets", question | search | {"profile": {"points": 21}}),
    )
