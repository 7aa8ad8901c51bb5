"""A design that a refusal offers reaches the study's question."""

import numpy as np

from tests.support.designs import late_entrants
from tests.workbench.browser import open_workbench


def test_remedies_declare_late_entry_and_weights(embedded):
    api, frame = embedded.api_for("designs"), late_entrants()
    dataset = api.upload(frame.assign(ipw=np.where(frame.died == 1, 1, 2.5)))["id"]
    with open_workbench(embedded.url) as user:
        user.visit(embedded.link_for(api))
        user.arrives("")
        user.visit(f"/studies/new?cohort={dataset}")
        user.field("The column that holds the outcome").select_option("died")
        user.page.get_by_label("within a set time").check()
        user.field("The length of follow-up").select_option("years")
        user.field("That column counts").select_option("years")
        user.field("Predict the risk within").fill("3")
        user.press("Patients enter at")
        user.settles()
        user.press("Weigh the rows by")
        user.sees("from 1 feature")
        user.sees("The rows are weighted by “ipw”.")
        user.sees("Patients entered follow-up late.")
        user.check()
