"""Reading files, building a cohort and asking a question of it, behind a proxy. They run in order."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.cohorts import clinic
from tests.support.proxy import behind_a_prefix
from tests.support.records import RECIPE, assert_same, hospital, plain_extraction
from tests.workbench.browser import DESKTOP, PHONE, open_workbench

OUTCOME = "The column that holds the outcome"
FRAME = clinic(400)[["age", "ward", "died", "years", "status"]].assign(
    mrn=range(7000, 7400),
    unit_number=np.arange(400) % 20,
    joined=lambda own: (own["years"] * (np.arange(400) % 5) / 10).round(3),
    factor=1 + np.arange(400) % 3,
    start=pd.date_range("2020-01-01", periods=400, freq="2D"),
    end=lambda own: (
        own["start"] + pd.to_timedelta(np.where(own.index == 40, -5, 1 + own["years"] * 365 // 1), "D")
    ),
)
FILE = FRAME.to_csv(index=False)


@pytest.fixture(scope="module")
def ward(embedded):
    api = embedded.api_for("cohorts")
    with behind_a_prefix(embedded.url) as url, open_workbench(url) as user:
        user.visit(embedded.link_for(api))
        user.arrives("Cohorts")
        yield SimpleNamespace(user=user, page=user.page, api=api)


def shown_dataset(ward):
    return ward.api.fetch(f"/v1/datasets/{ward.page.url.split('/')[-1]}")


def sent_by(page, route, press):
    """The request that a form sends. It starts nothing."""
    sent = []
    page.route(f"**{route}", lambda own: (sent.append(own.request.post_data_json), own.abort()), times=1)
    with page.expect_console_message():  # which notes the failure
        press()
    return sent[0]


def test_a_cohorts_rows_are_shown_and_the_same_file_is_read_with_other_options(ward):
    user, page = ward.user, ward.page
    user.upload("ward.csv", FILE)
    user.sees("400 rows")
    ward.first = shown_dataset(ward)["id"]
    user.unfold("See its rows")
    user.field("From row").fill("42")
    expect(page.locator(".cells tbody tr").first).to_contain_text(f"42{FRAME['age'][40]}")
    expect(page.locator(".cells tbody tr").first).to_contain_text("7040")

    page.reload()
    page.set_viewport_size(PHONE)
    user.unfold("See its rows")
    user.unfold("Read the file otherwise")
    user.field("Encoding").fill("cp1250")
    user.field("Cells that mean missing").fill("<65; none")
    user.choose({"The column to change": "unit_number", "Its type": "Category"})
    user.choose({"The column to change": "age"})
    user.field("Its codes for missing").fill("88..89")
    user.check()
    user.press("Read it again")
    user.upload("ward.csv", FILE.replace("7040", "9040"))
    user.sees("This is another file")
    user.was_refused(422)
    user.press("Read it again")
    user.upload("renamed.csv", FILE)
    user.arrives("ward.csv (2)")
    user.sees("This is a new reading of the file")
    user.check()
    page.set_viewport_size(DESKTOP)
    ward.second = shown_dataset(ward)
    columns = {one["name"]: one for one in ward.second["columns"]}
    assert (ward.second["read_as"]["encoding"], columns["unit_number"]["type"]) == ("cp1250", "categorical")
    assert columns["age"]["missing"] == (FRAME["age"] >= 88).sum()
    assert columns["ward"]["missing"] == (FRAME["ward"].isna() | (FRAME["ward"] == "<65")).sum()


def test_whatever_keeps_a_study_from_starting_is_said_at_its_field(ward):
    user, page = ward.user, ward.page
    user.visit(f"/studies/new?cohort={ward.first}")
    user.choose({OUTCOME: "status"})
    page.get_by_label("within a set time").check()
    user.choose({"What “0” means": "censored", "What “1” means": "positive", "What “2” means": "positive"})
    user.choose({"The length of follow-up": "end", "The date on which follow-up began": "start"})
    user.choose({"Count time in": "years"})
    user.field("Predict the risk within").fill("0")
    user.is_told("Predict the risk within", "Write a time above 0.")
    user.field("Predict the risk within").fill("3")
    user.is_told("The date on which follow-up began", "It is row 42.")
    user.choose({"The length of follow-up": "years", "The column that identifies the patient": "status"})
    user.is_told("The column that identifies the patient", "is the outcome, so it can't be the column that")
    user.check()

    user.choose({"The column that identifies the patient": "mrn", "A second cohort": ward.second["id"]})
    user.settles()
    ward.api.delete(f"/v1/datasets/{ward.second['id']}")
    page.reload()
    user.is_told("A second cohort", "no longer at hand")
    expect(page.get_by_role("button", name="Start the study")).to_be_disabled()
    user.choose({"A second cohort": ""})
    user.check()


def test_a_study_takes_conditions_several_codes_weights_late_entry_and_horizons(ward):
    user, page = ward.user, ward.page
    page.set_viewport_size(PHONE)
    user.press("Add a condition")
    user.choose({"Column": "age"})
    user.is_told("Value", "Give a value")
    user.field("Value").fill("50,5")
    user.sees(f"{(FRAME['age'] > 50).sum()} of 400 rows are chosen")
    user.press("Add an alternative")
    user.choose({"Or whose column": "ward"})
    page.get_by_role("checkbox", name="medical").check()
    chosen = FRAME[(FRAME["age"] > 50) | (FRAME["ward"] == "medical")]
    user.sees(f"{len(chosen)} of 400 rows are chosen")
    user.unfold("Hold some out")
    user.press("Add a condition for holding out")
    user.choose({"Column": "start"})
    user.field("Value").last.fill("2021-08")
    held = (chosen["start"] >= "2021-08-01").sum()
    user.sees(f"{held} of {len(chosen)} rows are held out")

    user.unfold("They are a survey")
    user.unfold("Late entry, visits and more horizons")
    user.choose({"Sampling weights": "factor", "Late entry": "joined"})
    user.field("Also within").fill("1; 2,5")
    user.unfold("Give them names and units")
    page.get_by_role("group", name="unit_number").get_by_label("Its numbers are codes").check()
    page.get_by_role("checkbox", name="died").uncheck()
    user.sees(f"{held} more are held out")
    user.check()
    page.set_viewport_size(DESKTOP)
    sent = sent_by(page, "/v1/studies", lambda: user.press("Start the study"))
    user.trouble.clear()
    settled = ward.api.answer("/v1/study-checks", sent)["cohort"]
    asked, outcome = settled["question"], settled["question"]["outcome"]
    assert (asked["weights"], "unit_number" in asked["categorical"]) == ("factor", True)
    assert (outcome["positive"], outcome["entry"], outcome["horizons"]) == (["1", "2"], "joined", [1, 2.5])
    assert settled["exclusions"]["conditions"][0]["rows"] == 400 - len(chosen)

    user.choose({"Late entry": "", "Visits": "joined"})
    user.settles()
    assert (
        sent_by(page, "/v1/studies", lambda: user.press("Start the study"))["outcome"]["landmark"] == "joined"
    )
    user.trouble.clear()
    user.choose({OUTCOME: "status"})
    page.get_by_label("Whether something happens").check()
    for code in "12":
        page.get_by_role("checkbox", name=re.compile(f"^{code} ")).check()
    user.press("Leave out 'years'")
    page.get_by_role("checkbox", name="joined").uncheck()
    user.sees(f"{(chosen[chosen['start'] < '2021-08-01']['status'] > 0).sum()} of them with the event")


def test_a_cohort_is_built_from_several_tables_as_its_preview_shows(ward):
    user, page, api = ward.user, ward.page, ward.api
    frames = hospital(120)
    ids = {name: api.upload(frame, name=f"{name}.csv")["id"] for name, frame in frames.items()}
    user.visit("/cohorts")
    user.follow("Build one from several tables")
    for name in frames:
        page.get_by_role("checkbox", name=f"{name}.csv").check()
    user.choose({"For each row of": "stays", "The column that identifies the patient": "subject_id"})
    user.choose({"The time to count from": "admitted", "The time at which the patient left": "discharged"})
    user.field("Predict after").fill("a day")
    user.is_told("Predict after", "Write a length of time")
    user.field("Predict after").fill("24h")
    for name in ("age", "sex"):
        page.get_by_role("checkbox", name=name, exact=True).check()
    user.press("Add a condition")
    user.choose({"Column": "age"})
    user.field("Value").fill("18")

    def add_features(choices, back, *statistics):
        user.press("Add features")
        user.choose(choices)
        user.field("Look back").last.fill(back)
        for name in statistics:
            user.field(name).last.check()

    labs = {"From the table": "labs", "When it happened": "taken", "What each row is of": "test"}
    add_features(labs | {"Its result": "result"}, "24h", "Last", "Lowest", "Highest")
    codes = {"From the table": "dx", "When it happened": "coded", "What each row is of": "icd"}
    add_features(codes, "365d", "Any at all")
    user.unfold("Which rows and codes")
    user.field("End the columns’ names with").fill("year")
    user.press("Count several codes as one")
    user.sees("Fill in each group of codes")
    user.field("The group’s name").fill("heart_failure")
    user.field("Its codes").fill("I50*")
    page.get_by_label("An event after the prediction").check()
    user.choose({"The table of those events": "stays", "The time of the event": "died_at"})
    user.field("Within").fill("30d")
    user.field("Call it").fill("died")
    user.sees("died_event")
    page.reload()
    user.sees("heart_failure_any_year")
    user.check()
    preview = page.locator(".cells tbody tr").first.locator("td").all_inner_texts()

    stay, day, year, outcome = (one.bounding_box() for one in page.locator(".time-line li > div").all())
    assert year["x"] < day["x"] == stay["x"]
    assert [one["x"] + one["width"] for one in (day, year)] == pytest.approx([outcome["x"]] * 2, abs=1)
    page.set_viewport_size(PHONE)
    user.check()
    page.set_viewport_size(DESKTOP)

    user.press("Build the cohort")
    user.sees("How it was built")
    user.check()
    rows = api.fetch(f"/v1/datasets/{shown_dataset(ward)['id']}/rows", limit=1000)["items"]
    built = [f"{cell:.8g}" if isinstance(cell, float) else cell for cell in rows[0].values()]
    assert preview == ["" if cell is None else str(cell) for cell in built]
    features = [
        RECIPE["features"][0] | {"variables": ["Creatinine", "sodium", "troponin"]},
        RECIPE["features"][1],
    ]
    assert_same(
        pd.DataFrame(rows).astype({"moment": "datetime64[us]"}),
        plain_extraction(frames, RECIPE | {"features": features}),
    )
    user.follow("Change the recipe")
    user.sees("heart_failure_any_year")
    user.check()

    labs = page.get_by_role("group", name="Features 1")
    labs.locator("summary").click()
    labs.get_by_label("Or else those that").select_option("0.5")
    user.sees("List any in “Only these”")
    assert "troponin_last" not in page.inner_text("main")
    entry = page.get_by_role("group", name="Features 2")
    entry.get_by_label("Also read the columns of").select_option("stays")
    entry.get_by_label("When it happened", exact=True).select_option("discharged")
    expect(page.get_by_role("alert")).to_contain_text("needs one row for each key")
    few = api.upload(frames["stays"][:30], name="later.csv")["id"]
    page.go_back()
    user.follow("Build one like it")
    user.choose({"The table “stays”": few} | {f"The table “{name}”": ids[name] for name in ("labs", "dx")})
    user.check()
    user.press("Build the cohort")
    user.sees("How it was built")
    second = shown_dataset(ward)
    assert ([one["name"] for one in second["columns"]], second["row_count"] < 30) == ([*rows[0]], True)
