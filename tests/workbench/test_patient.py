"""The Patient screen, where a value is missing, a row is withheld, or the model shouldn't serve."""

import pytest
from playwright.sync_api import expect

from tests.support.cohorts import OUTCOMES, clinic
from tests.workbench.browser import open_workbench


@pytest.fixture(scope="module")
def ward(embedded):
    api = embedded.api_for("bedside")
    question = {"dataset_id": api.upload(clinic(600))["id"], "outcome": OUTCOMES["binary"]}

    def fit(*features):
        return api.run("/v1/models", question | {"features": features, "model": {"family": "logistic"}})["id"]

    with open_workbench(embedded.url) as user:
        user.visit(embedded.link_for(api))
        user.arrives("")
        yield user, api, fit


def test_a_missing_value_leaves_the_decision_open_and_a_far_one_gets_no_risk(ward):
    user, api, fit = ward
    model = fit("age", "Na [mmol/L]")
    user.visit(f"/patient/{model}")
    user.field("Na [mmol/L]").fill("140")
    user.field("The risk at which you would act").fill("60")
    user.press("Predict")
    (own,) = api.answer(f"/v1/models/{model}/predictions", {"rows": [{"age": None, "Na [mmol/L]": 140}]})[
        "predictions"
    ]
    expect(user.page.locator(".figure strong")).to_have_text(f"{own['value']:.1%}")
    user.sees("“age” could make it {low:.1%} to {high:.1%}".format(**own["if_known"][0]))
    user.sees("It isn’t settled. Measuring “age” could put this patient on either side")
    user.check()

    user.field("age").fill("600")
    user.press("Predict")
    expect(user.page.get_by_role("alert")).to_contain_text("'age' is far beyond anything")
    expect(user.page.locator(".figure")).to_have_count(0)
    user.check()
    user.press("Answer all the same")
    expect(user.page.locator(".figure")).to_have_count(1)
    user.sees("'age' is far beyond anything")


def test_a_model_without_signal_gives_the_average_in_place_of_a_risk(ward):
    user, _, fit = ward
    user.visit(f"/patient/{fit('noise')}")
    user.field("noise").fill("1")
    user.press("Predict")
    expect(user.page.get_by_role("alert")).to_contain_text("The average risk in its cohort is")
    expect(user.page.locator(".figure")).to_have_count(0)
    user.press("Answer all the same")
    user.sees("No factor is named")
