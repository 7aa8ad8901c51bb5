"""The workbench in a browser, behind a proxy. The tests follow one user, so they run in order."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xgboost
from playwright.sync_api import expect
from scipy.special import expit

from tests.support.cohorts import clinic
from tests.support.proxy import behind_a_prefix
from tests.workbench.browser import DESKTOP, PHONE, open_workbench

MARKUP = "<img src=x onerror=alert(1)><b>age</b>"
LONG = "serum_sodium_at_the_first_measurement_after_admission_to_the_intensive_care_unit_in_mmol_per_litre"
FILE_NAME = "<i>März & co.csv"
OUTCOME = "The column that holds the outcome"
CLINIC = clinic(300)
COHORT = pd.DataFrame(
    {
        "record_id": range(1000, 1300),
        MARKUP: CLINIC["age"],
        LONG: CLINIC["Na [mmol/L]"],
        "constructor": CLINIC["ward"],
        "__proto__": ["<0.01", *(CLINIC["noise"].abs() + 0.02).round(3)[1:]],
        "vendor": (100 * expit((CLINIC["age"] - 50) / 15)).round(1),
        "admitted": pd.date_range("2020-01-01", periods=300, freq="3D"),
        "discharge": np.where(CLINIC["died"] == 1, "morgue", "home"),
    }
    | {name: CLINIC[name] for name in ("died", "years", "status")}
)
# The form leaves these at their defaults, which would take several times as long.
QUICK = {"folds": 2, "members": 3, "bootstraps": 10}


def key_of(api):
    return api.headers["authorization"].removeprefix("Bearer ")


@pytest.fixture(scope="module")
def ward(embedded):
    with behind_a_prefix(embedded.url) as url, open_workbench(url) as user:
        yield SimpleNamespace(user=user, page=user.page, api=embedded.api_for("workbench"))


def only(api, collection):
    (result,) = api.fetch(f"/v1/{collection}")["items"]
    return api.fetch(f"/v1/{collection}/{result['id']}")


def test_a_link_signs_in_and_a_refused_file_is_mended_by_its_remedy(ward, embedded):
    user, page = ward.user, ward.page
    user.visit("/")
    user.arrives("Sign in")
    user.check()
    user.visit(embedded.link_for(ward.api))
    user.sees("Use the demo cohort")
    assert page.url == f"{user.url}/#/"
    user.check()

    user.upload(FILE_NAME, COHORT.to_csv(index=False))
    expect(page.get_by_role("alert")).to_contain_text("<0.01")
    user.check()
    page.get_by_role("alert").get_by_role("button").first.click()
    user.sees("300 rows · 11 columns")
    user.check()
    assert only(ward.api, "datasets")["provenance"]["request"]["options"]["detection_limits"]


def test_a_study_is_checked_before_it_starts_and_its_form_survives_a_reload(ward):
    user, page = ward.user, ward.page
    user.follow("Start a study")
    user.field(OUTCOME).select_option("status")
    page.get_by_label("within a set time").check()
    for code, meaning in enumerate(("censored", "positive", "competing")):
        user.field(f"What “{code}” means").select_option(meaning)
    user.field("The length of follow-up").select_option("years")
    user.field("That column counts").select_option("years")
    user.field("Predict the risk within").fill("99")
    expect(page.get_by_role("alert")).to_contain_text("the longest follow-up")
    user.field("Predict the risk within").fill("2,5")
    user.sees("within 2.5 years")

    user.field(OUTCOME).select_option("died")
    user.field("In words (optional)").fill("death")
    user.field("The risk at which you would act").fill("30")
    for name in ("vendor", "years", "status"):
        page.get_by_role("checkbox", name=name).uncheck()
    user.sees("To be decided first")
    page.reload()
    user.sees("May leak the outcome")
    expect(page.get_by_role("button", name="Start the study")).to_be_disabled()
    user.check()
    user.press("Leave out 'discharge'")
    user.sees("the risk of death from 4 features")
    user.sees("looking like an identifier or a code: 'record_id'")

    page.route(
        "**/v1/studies",
        lambda route: route.continue_(post_data=route.request.post_data_json | QUICK),
        times=1,
    )
    user.press("Start the study")
    user.sees("Cancel this job")
    user.check()
    user.sees("Verdict")
    user.check()
    study = ward.study = only(ward.api, "studies")
    assert (study["features"], study["threshold"]) == ([MARKUP, LONG, "constructor", "__proto__"], 0.3)
    assert study["verdict"] == "too_few_patients"
    shown = page.inner_text("main")
    assert " ".join(page.locator(".verdict p").all_inner_texts()).split() == study["summary"].split()
    assert {shown.count(one["message"]) for one in study["findings"] if "warning" not in one["values"]} == {1}
    assert shown.count("and catches") == 1
    assert page.locator(".chart > svg").count() == page.locator(".chart").count() > 3
    assert "Vega visualization" not in page.locator(".chart").evaluate_all(
        "all => all.map(one => one.ariaLabel)"
    )
    with page.expect_download() as started:
        page.get_by_role("button", name="Download: death").click()
    assert started.value.suggested_filename == "death-in-i-märz-co-csv.html"
    assert key_of(ward.api) not in started.value.path().read_text()


def test_a_study_names_its_parts_and_keeps_a_pick(ward):
    user, page = ward.user, ward.page
    pick = page.locator("figure select").first
    pick.select_option("1")
    user.unfold("Its models and other parts")
    names = ward.api.fetch(f"/v1/explanations/{ward.study['importance_id']}")["model_names"]
    member, name = [*names.items()][-1]
    user.follow(f"{name}: death in")
    user.arrives(name)
    assert page.url.endswith(member)
    user.sees(f"part of death in {FILE_NAME}")
    page.go_back()
    expect(pick).to_have_value("1")
    user.check()


def test_a_patient_gets_the_apis_own_answer_on_a_phone_and_nothing_typed_is_kept(ward, embedded):
    user, page = ward.user, ward.page
    user.follow("Predict for a patient")
    page.set_viewport_size(PHONE)
    user.field(MARKUP).fill("1,234")
    user.sees("This could mean 1234 or 1.234")
    user.field(MARKUP).fill("77,0625")
    user.field("constructor").select_option("medical")
    user.field("__proto__").fill("0.5")
    user.field("__proto__").press("Enter")
    user.sees("Contributions for one patient")
    user.check()
    row = {MARKUP: 77.0625, LONG: None, "constructor": "medical", "__proto__": 0.5}
    (own,) = ward.api.answer(f"/v1/studies/{ward.study['id']}/predictions", {"rows": [row]})["predictions"]
    expect(page.locator(".figure strong")).to_have_text(f"{own['value']:.1%}")
    user.sees("95% interval{low:.1%} to {high:.1%}".format(**own["interval"]))
    user.sees("Across models{low:.1%} to {high:.1%}".format(**own))
    user.sees("It doesn’t depend on the choice among these models")
    user.sees("Take this one as rough")

    user.field("The risk at which you would act").fill(str(50 * (own["low"] + own["high"])))
    expect(page.locator(".figure")).to_have_count(0)
    user.press("Predict")
    user.sees("It depends on the model")
    user.field(MARKUP).fill("50")
    user.press("Predict")
    user.sees(f"Last answer: {own['value']:.1%}")
    user.sees(f"“{MARKUP}” went from 77.0625 to 50")
    user.check()
    kept = page.evaluate("JSON.stringify([history.state, sessionStorage, localStorage, document.cookie])")
    assert not re.search(r"77[.,]0625", kept + embedded.logs() + " ".join(user.requests))
    assert key_of(ward.api) not in embedded.logs() + " ".join(user.requests)
    page.set_viewport_size(DESKTOP)


def test_a_study_leads_to_a_review_and_a_score_card(ward):
    user, page = ward.user, ward.page
    user.visit(f"/studies/{ward.study['id']}")
    user.follow("A review")
    user.field(MARKUP).select_option("decreasing")
    user.check()
    user.press("Review the models")
    user.sees("None of 3 models meets all that you expect")
    user.sees("the average prediction rises by")
    expect(page.get_by_role("button", name="Revise the study")).to_be_visible()
    user.check()
    review = ward.api.fetch(f"/v1/reviews/{page.url.split('/')[-1]}")
    ward.api.run(f"/v1/studies/{ward.study['id']}/reviews", review["provenance"]["request"])
    user.visit("/library")
    user.sees(f"{review['name']} (2)")

    user.visit(f"/studies/{ward.study['id']}/score-card")
    user.field("The most features to use").select_option("1")
    user.press("Make the score card")
    with page.expect_download() as started:
        user.press("Save the card to print")
    assert "&lt;img src=x" in started.value.path().read_text()
    user.check()
    user.visit("/patient")
    user.follow("Points score of 1 feature")
    user.arrives("Predict for a patient")
    expect(user.field("The risk at which you would act")).to_have_value("30")
    card = ward.api.fetch(f"/v1/models/{page.url.split('/')[-1]}")
    risks = {one["total"]: one["risk"] for one in card["risks"]}
    # At a band's very edge, the total that the form adds up has the risk that the service gives.
    for band in card["points"][0]["bands"][1:-1]:
        user.field(card["features"][0]).fill(str(band["low"]))
        user.sees(f"Total: {band['points']} point")
        user.press("Predict")
        expect(page.locator(".figure strong")).to_have_text(f"{risks[band['points']]:.1%}")
    user.check()
    user.press("Try a patient from the cohort")
    user.press("Predict")
    user.sees("The study's cohort doesn't support predictions for single patients")
    user.settles()


def test_a_curve_that_looks_wrong_leads_to_a_revision_and_its_cost(ward):
    user, page = ward.user, ward.page
    user.visit(f"/studies/{ward.study['id']}")
    user.field("Feature").select_option(label=MARKUP)
    user.follow("Does this curve look wrong?")
    user.field(MARKUP).select_option("decreasing")
    user.field("Only from (optional)").fill("40")
    user.sees("The curve as it is")
    user.check()
    user.press("Revise the study")
    user.sees("The rest of this page is the revised study")
    user.check()
    revised = ward.api.fetch(f"/v1/studies/{page.url.split('/')[-1]}")
    (expected,) = revised["revision"]["expectations"]
    assert (expected["feature"], expected["shape"], expected["start"]) == (MARKUP, "decreasing", 40)
    assert revised["revision"]["answer"] == "costly"
    first = page.locator(".verdict").first
    expect(first).to_contain_text("has a clear cost")
    expect(first).to_contain_text(
        next(one["message"] for one in revised["findings"] if one["code"] == "revision")
    )
    user.follow("The study before it")
    expect(page.locator(f".made-from a[href$={revised['id']}]")).to_be_visible()


def test_a_score_is_checked_over_time_recalibrated_and_served(ward):
    user, page, api = ward.user, ward.page, ward.api
    user.visit(f"/models/new?cohort={ward.study['dataset_id']}")
    user.field(OUTCOME).select_option("died")
    user.field("The column that holds the score").select_option("vendor")
    page.get_by_label("from 0 to 100%").check()
    user.press("Check it")
    user.follow("Check it over time")
    model_id = page.url.split("/")[-2]
    user.field("The date of each prediction").select_option("admitted")
    user.check()
    user.press("Check it")
    user.sees("Over time")
    user.visit(f"/models/{model_id}/recalibration")
    page.get_by_label("Shift all predictions").check()
    user.field("The date of each prediction (optional)").select_option("admitted")
    user.check()
    user.press("Recalibrate")
    user.sees("Findings")
    mended = api.fetch(f"/v1/models/{page.url.split('/')[-1]}")
    assert (mended["parent_ids"], mended["recalibration"]["method"]) == ([model_id], "intercept")
    assert mended["provenance"]["request"]["over_time"]["column"] == "admitted"

    api.put("/v1/aliases/mortality", json={"target_id": mended["id"]})
    user.follow("Serve it")
    user.press("Move mortality")
    user.field("What it serves").select_option(ward.study["id"])
    user.field("Reason").fill(MARKUP)
    user.press("Move it now")
    user.sees("The new target also needs")
    assert api.fetch("/v1/aliases/mortality")["target_id"] == mended["id"]
    user.press("Move it all the same")
    user.sees("Tell those who call it")
    assert api.fetch("/v1/aliases/mortality")["target_id"] == ward.study["id"]

    api.put("/v1/aliases/theirs", json={"target_id": mended["id"]})
    user.press("New alias")
    user.field("Name").fill("theirs")
    user.field("What it serves").select_option(ward.study["id"])
    user.press("Create it")
    user.sees("That alias exists already")
    user.press("Cancel")
    assert api.fetch("/v1/aliases/theirs")["target_id"] == mended["id"]
    api.delete("/v1/aliases/theirs")

    user.press("History mortality")
    user.sees(MARKUP)
    user.was_refused(409, 412)
    user.check()
    user.press("Undo the move")
    user.press("Move it all the same")
    expect(page.locator("dialog")).to_have_count(0)
    user.trouble.clear()
    assert api.fetch("/v1/aliases/mortality")["target_id"] == mended["id"]


def test_a_saved_booster_is_checked(ward, tmp_path):
    user, data = ward.user, xgboost.DMatrix(COHORT[["vendor"]], COHORT.died)
    xgboost.train({"objective": "binary:logistic"}, data, 3).save_model(tmp_path / "model.ubj")
    user.visit(f"/models/new?cohort={ward.study['dataset_id']}")
    user.field(OUTCOME).select_option("died")
    ward.page.get_by_label("A saved model").check()
    ward.page.locator("input[type=file]").last.set_input_files(tmp_path / "model.ubj")
    user.check()
    user.press("Check it")
    expect(ward.page.get_by_role("link", name="Check it over time")).to_be_visible(timeout=60_000)


def test_a_typed_equation_predicts_by_its_formula(ward):
    user, page = ward.user, ward.page
    user.visit(f"/models/new?cohort={ward.study['dataset_id']}")
    user.field(OUTCOME).select_option("died")
    page.get_by_label("An equation that I type in").check()
    user.field("Intercept").fill("−4")
    for name in (MARKUP, "constructor"):
        user.field("Add a column to the equation").select_option(name)
    user.field("For each unit").fill("0,06")
    for level, size in (("cardiac", "0"), ("medical", "1"), ("surgical", "0")):
        user.field(f"If “{level}”").fill(size)
    user.check()
    user.press("Check it")
    page.get_by_text("Use it in a data warehouse").click()
    user.field("Database").select_option("tsql")
    with page.expect_download() as saved:
        user.press("Save the SQL")
    assert f"[{MARKUP}]" in saved.value.path().read_text()
    user.follow("Predict for a patient")
    user.field(MARKUP).fill("70")
    user.field("constructor").select_option("medical")
    user.press("Predict")
    expect(page.locator(".figure strong")).to_have_text(f"{expit(-4 + 0.06 * 70 + 1):.1%}")
    user.settles()


def test_a_read_key_is_offered_only_what_it_may_do(ward, embedded):
    user, page = ward.user, ward.page
    user.visit("/library")
    user.press("Sign out")
    user.field("Your key").fill(key_of(embedded.api_for("workbench", "read")))
    user.press("Sign in")
    user.arrives("Library")
    assert set(page.locator("main button").all_inner_texts()) == {"Download"}
    user.visit("/studies/new")
    user.arrives("This needs a write key")
    user.visit("/cohorts")
    user.arrives("Cohorts")
    assert page.locator("main button").count() == 0


def test_a_job_is_cancelled_and_a_deletion_first_says_what_goes_with_it(ward, embedded):
    user, page, api = ward.user, ward.page, ward.api
    job = api.start("/v1/studies", ward.study["provenance"]["request"] | {"bootstraps": 1000})
    user.visit(embedded.link_for(api))
    user.follow(FILE_NAME)
    user.sees("Under way")
    user.sees("Done so far")
    expect(page.locator(f"a[href$={ward.study['id']}]")).to_be_visible()
    user.press("Cancel this job")
    user.check()
    user.press("Let it run")
    assert api.fetch(f"/v1/jobs/{job['id']}")["finished_at"] is None
    user.follow("Jobs")
    user.arrives("Jobs")
    user.press("Cancel this job")
    user.press("Stop it")
    user.sees("Cancelled")
    assert api.fetch(f"/v1/jobs/{job['id']}")["status"] == "cancelled"
    user.check()
    user.follow("Try it again")
    user.press("Start it again")
    user.sees("Cancel this job")
    again = api.post(f"/v1/jobs/{page.url.split('/')[-1]}/cancel").json()
    assert (again["id"] != job["id"], again["request"]) == (True, job["request"])

    user.follow("Library")
    user.press(f"Rename {FILE_NAME}")
    user.field("Name").fill("Ward 3")
    page.keyboard.press("Enter")
    user.press("Delete Ward 3")
    user.sees("may call it as “mortality”")
    expect(page.get_by_role("button", name="Delete for good")).to_be_disabled()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Delete Ward 3")).to_be_focused()
    user.check()
    api.delete("/v1/aliases/mortality")
    user.press("Delete Ward 3")
    models = len(api.fetch("/v1/models")["items"])
    user.sees(f"2 studies, 1 search for simpler models, 2 sets of models, {models} models")
    user.check()
    user.press("Delete for good")
    user.sees("Nothing here yet")
    assert api.fetch("/v1/models")["items"] == []
