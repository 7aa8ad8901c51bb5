"""Signing in through a provider, in a browser."""

from contextlib import closing

import httpx
from playwright.sync_api import expect

from tests.support.provider import Provider
from tests.support.proxy import behind_a_prefix
from tests.support.service import Service
from tests.workbench.browser import open_workbench


def test_a_person_signs_in_by_the_code_flow_and_a_used_link_says_so(tmp_path):
    with (
        closing(Provider()) as provider,
        Service(tmp_path, **provider.settings, oidc_client_secret="any") as service,
        behind_a_prefix(service.url) as url,
        open_workbench(url) as user,
    ):
        service.start_api()
        page = user.page
        # The provider's own page would fetch a style sheet from elsewhere.
        page.route(lambda own: not own.startswith("http://127.0.0.1:"), lambda route: route.fulfill(body=""))
        user.visit("/jobs")
        user.arrives("Sign in")
        user.check()
        user.press("Use your hospital account")
        page.locator("button[value=cy]").click()
        user.arrives("Jobs")
        assert page.url == f"{url}/#/jobs"
        expect(page.locator(".who")).to_contain_text("cy@example.org")
        user.field("Workspace").select_option("theatre")
        expect(user.field("Workspace")).to_have_value("theatre")
        token = page.evaluate("sessionStorage.getItem('plurisk.key')")
        with page.expect_response("**/sign-in/end"):
            user.press("Sign out")
        assert token not in service.logs()

        link = service.run("keys", "link").stdout.strip().partition("#")[2]
        user.visit(link)
        user.arrives("Cohorts")
        user.press("Sign out")
        user.visit(link)
        user.sees("A link works once")
        headers = {"Authorization": f"Bearer {token}"}
        assert httpx.get(f"{service.url}/v1/key", headers=headers, trust_env=False).status_code == 401
