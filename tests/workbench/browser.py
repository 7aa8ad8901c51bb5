"""The workbench as its user meets it, in Chromium, against a running service."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.reports.browser import QUIET, Viewer
from tests.support.servers import program

_API_WORDS = re.compile(r"read_as|detection_limits|known_at_prediction|as_sent|missing_in|outcome\.[a-z]+")
DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 390, "height": 844}
PATIENCE = 120_000


@contextmanager
def open_workbench(url):
    path = program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield User(browser.new_page(viewport=DESKTOP), url)
        browser.close()


class User(Viewer):
    """`requests` are the addresses that the browser asked for, and `trouble` is all that went wrong."""

    def __init__(self, page, url):
        self.page, self.url, self.trouble, self.requests = page, url, [], []
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(str(error)))
        page.on("dialog", lambda dialog: (self.trouble.append("A dialog opened"), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    def visit(self, address):
        self.page.goto(f"{self.url}/#{address}")

    def press(self, name):
        self.page.get_by_role("button", name=re.compile(f"^{re.escape(name)}")).last.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def choose(self, choices):
        for label, value in choices.items():
            self.field(label).last.select_option(value)

    def upload(self, name, text):
        file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        self.page.locator("input[type=file]").set_input_files(file)

    def unfold(self, title):
        self.page.locator("summary", has_text=title).last.click()

    def is_told(self, label, text):
        """At this field."""
        expect(self.field(label).last).to_have_attribute("aria-invalid", "true")
        expect(self.field(label).last).to_have_accessible_description(re.compile(re.escape(text)))

    def was_refused(self, *statuses):
        """The browser notes each refusal on its console."""
        assert [re.findall(r"status of (\d+)", one) for one in self.trouble] == [
            [str(one)] for one in statuses
        ]
        self.trouble.clear()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def settles(self):
        expect(self.page.locator(".waiting, [aria-busy=true]")).to_have_count(0)

    def arrives(self, heading):
        expect(self.page.locator("h1")).to_contain_text(heading)
        self.settles()

    def check(self):
        """Nothing went wrong or outside, users' text stayed text, and it is accessible and fits a phone."""
        self.settles()
        assert self.page.locator("main :is(b, i, script), main img:not(.brand img)").count() == 0
        assert not (found := self.violations()), found
        assert self.page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
        assert not _API_WORDS.findall(self.page.inner_text("main"))
        assert self.trouble == [], self.trouble
        assert [one for one in self.requests if not one.removeprefix("blob:").startswith(self.url)] == []
