"""From an alias's alarm to a recalibration and the move, behind a proxy."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.service.test_monitor import BINARY, FEATURES, ward
from tests.support.proxy import behind_a_prefix
from tests.workbench.browser import DESKTOP, PHONE, open_workbench


@pytest.fixture(scope="module")
def served(embedded):
    api = embedded.api_for("monitored")
    question = {"dataset_id": api.upload(ward(0, 1500)[[*FEATURES, "died"]])["id"], "outcome": BINARY}
    model = api.run(
        "/v1/models", question | {"model": {"family": "logistic"}, "folds": 2, "name": "Ward risk"}
    )
    api.put("/v1/aliases/ward", json={"target_id": model["id"]})
    with behind_a_prefix(embedded.url) as url, open_workbench(url) as user:
        user.visit(embedded.link_for(api))
        user.arrives("Cohorts")
        yield user, api, model


def test_an_alarm_leads_to_a_recalibration_and_the_move(served):
    user, api, model = served
    page = user.page
    user.follow("Own models")
    user.follow("Monitor ward")
    user.sees("Too early to tell")
    user.check()
    user.press("Start logging")
    user.sees("It is logging")

    later = pd.concat([ward(1, 700), ward(2, 1300, fall=1.2, first_day=84)])
    for some in (later[:1000], later[1000:]):
        logged = {"references": some["reference"].tolist(), "at": some["at"].tolist()}
        api.answer("/v1/aliases/ward/predictions", {"rows": some[FEATURES].to_dict("records")} | logged)
    outcomes = api.upload(later[["reference", "died"]])["id"]
    user.unfold("Report outcomes from a file")
    user.choose({"The file of outcomes": outcomes})
    user.choose({"The reference that was sent": "reference", "The outcome": "died"})
    user.press("Record the outcomes")
    user.sees("2,000 recorded")
    expect(page.locator(".verdict h2")).to_have_text("Drifting")
    monitor = api.fetch("/v1/aliases/ward/monitor")
    for finding in monitor["findings"]:
        user.sees(finding["message"])
    page.set_viewport_size(PHONE)
    user.check()
    page.set_viewport_size(DESKTOP)

    user.press("Recalibrate on the log")
    user.arrives("Recalibration")
    user.check()
    user.press("Recalibrate")
    user.follow("Back to “ward”")
    user.press("Try it beside the old one")
    user.sees("On trial")
    user.check()
    mended = api.fetch(f"/v1/models/{api.fetch('/v1/aliases/ward')['shadow_id']}")
    since = pd.Timestamp(monitor["alarms"][0]["since"], tz="UTC")
    patients = (pd.to_datetime(later["at"], format="ISO8601") >= since).sum()
    assert (mended["parent_ids"], mended["cohort"]["rows_uploaded"]) == ([model["id"]], patients)
    user.press("Move the alias to it")
    user.press("Move it now")
    user.sees("It serves Recalibration: Ward risk")
    user.check()
    assert api.fetch("/v1/aliases/ward")["target_id"] == mended["id"]


def test_a_recalibration_that_its_job_refuses_has_its_remedies_as_buttons(served):
    user, api, model = served
    frame = ward(3, 2500).assign(admitted=lambda own: own["at"].str[:10])[[*FEATURES, "died", "admitted"]]
    frame.loc[2200:, "died"] = 0
    user.visit(f"/models/{model['id']}/recalibration?cohort={api.upload(frame)['id']}")
    user.press("Recalibrate")
    expect(user.page.get_by_role("alert")).to_contain_text("far fewer events")
    assert "/jobs/" in user.page.url
    user.check()
    user.press("Their outcomes aren't in")
    user.sees("Findings")
    mended = api.fetch(f"/v1/models/{user.page.url.split('/')[-1]}")
    assert (mended["parent_ids"], mended["exclusions"]["other_periods"] >= 300) == ([model["id"]], True)
