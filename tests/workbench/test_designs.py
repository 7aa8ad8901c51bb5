"""The designs of clinical studies, in the study's form."""

import numpy as np
import pytest

from tests.support.designs import late_entrants, waiting_list
from tests.support.proxy import behind_a_prefix
from tests.workbench.browser import PHONE, open_workbench


@pytest.fixture(scope="module")
def ward(embedded):
    api = embedded.api_for("designs")
    with behind_a_prefix(embedded.url) as url, open_workbench(url) as user:
        user.visit(embedded.link_for(api))
        user.arrives("Cohorts")
        yield user, api


def ask_of_death(user, dataset, unit, within):
    user.visit(f"/studies/new?cohort={dataset['id']}")
    user.sees(f"{dataset['row_count']:,} rows")
    user.field("The column that holds the outcome").select_option("died")
    user.page.get_by_label("within a set time").check()
    user.choose({"The length of follow-up": unit, "That column counts": unit})
    user.field("Predict the risk within").fill(within)


def test_remedies_declare_late_entry_and_weights(ward):
    (user, api), frame = ward, late_entrants()
    ask_of_death(user, api.upload(frame.assign(ipw=np.where(frame.died == 1, 1, 2.5))), "years", "3")
    user.press("Patients enter at")
    user.settles()
    user.press("Weigh the rows by")
    user.sees("from 1 feature")
    user.sees("The rows are weighted by “ipw”.")
    user.sees("Patients entered follow-up late.")
    user.check()


def test_a_feature_that_came_about_later_leads_to_a_cox_regression(ward):
    user, api = ward
    user.follow("Cohorts")
    user.page.set_viewport_size(PHONE)
    ask_of_death(user, api.upload(waiting_list()), "days", "365")
    user.sees("as changing at that time, with “Times of change”")
    user.unfold("Times of change")
    user.choose({"A feature that came about later": "graft"})
    user.is_told("When “graft” came about", "Choose the column")
    user.choose({"When “graft” came about": "wait"})
    user.check()
    user.press("Fit a Cox regression")
    user.sees("'graft' changes during follow-up")
    model = api.fetch(f"/v1/models/{user.page.url.split('/')[-1]}")
    assert (model["outcome"]["changes_at"], model["features"]) == ({"graft": "wait"}, ["age", "graft"])
    # The graft was made to do nothing, and as a plain feature would seem to protect.
    assert model["coefficients"][1]["ratio"]["low"] < 1 < model["coefficients"][1]["ratio"]["high"]
