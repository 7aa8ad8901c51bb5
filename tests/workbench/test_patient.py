"""The Patient screen, where a value is missing, a row is withheld, or the model shouldn't serve."""

import re

import pytest
from playwright.sync_api import expect
from scipy.special import expit

from tests.support.cohorts import OUTCOMES, clinic
from tests.support.proxy import behind_a_prefix
from tests.workbench.browser import open_workbench


@pytest.fixture(scope="module")
def ward(embedded):
    api = embedded.api_for("bedside")
    question = {
        "dataset_id": api.upload(
            clinic(600).assign(vendor=lambda own: (100 * expit((own["age"] - 68) / 18)).round(1))
        )["id"],
        "outcome": OUTCOMES["binary"],
    }

    def fit(*features, **more):
        asked = question | {"features": features or None, "model": {"family": "logistic"}} | more
        return api.run("/v1/models", asked)["id"]

    with behind_a_prefix(embedded.url) as url, open_workbench(url) as user:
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
    user.sees("This patient has no value for")
    user.sees("It isn’t settled. Measuring “age” could put this patient on either side")
    expect(user.field("age")).to_have_accessible_description(re.compile("Could settle the decision"))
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
    user.was_refused(422)
    user.check()


def test_an_own_score_has_its_unit_and_range_and_is_never_rounded_across_the_threshold(ward):
    user, _, fit = ward
    model = fit(
        model={"family": "score", "column": "vendor", "scale": "percent"}, titles={"vendor": "Sepsis index"}
    )
    user.visit(f"/patient/{model}")
    field = user.field("Sepsis index")
    field.fill("0.3")
    expect(field).to_have_accessible_description("% Outside the 10.8 to 76.3 seen")
    field.fill("29.96")
    user.field("The risk at which you would act").fill("30")
    user.press("Predict")
    expect(user.page.locator(".figure strong")).to_have_text("29.96%")
    user.sees("below your threshold of 30%")
    field.fill("300")
    user.press("Predict")
    expect(user.page.get_by_role("alert")).to_contain_text("“Sepsis index”")
    expect(field).to_have_accessible_description(re.compile("This is why there is no answer"))
    user.check()


def test_a_what_if_offers_no_other_age_and_each_horizon_has_its_risk(ward):
    user, api, fit = ward
    outcome = OUTCOMES["time_to_event"] | {"horizons": [1], "unit": "years"}
    model = fit("age", "smoker", outcome=outcome, model={"family": "cox"})
    user.visit(f"/patient/{model}")
    user.field("age").fill("80")
    user.field("smoker").fill("1")
    user.press("Predict")
    (own,) = api.answer(f"/v1/models/{model}/predictions", {"rows": [{"age": 80, "smoker": 1}]})[
        "predictions"
    ]
    user.sees(f"Within 1 year: {own['risks'][0]['value']:.1%}")
    user.sees("With “smoker” at 0 in place of 1")
    assert "For this patient" not in user.text
    assert "“age” at" not in user.page.inner_text("main")
    user.check()
