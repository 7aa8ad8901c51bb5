"""A report as its reader meets it: saved to a file, and opened in Chromium."""

import csv
import io
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.servers import program

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_AXE = Path(__file__).parents[2] / "workbench/node_modules/axe-core/axe.min.js"
# A chart is one image to a screen reader, and its thousands of marks would take axe most of its time.
_VIOLATIONS = """async () => (await axe.run({ exclude: [".chart *"] }, { resultTypes: ["violations"] }))
  .violations.filter(({ impact }) => impact === "serious" || impact === "critical")
  .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`)"""
# Pairs of visible texts in one chart whose boxes overlap. Slanted labels' boxes say nothing.
_OVERLAPS = """() => [...document.querySelectorAll(".chart svg")].flatMap((svg) => {
  const texts = [...svg.querySelectorAll("text")]
    .filter((t) => t.textContent && t.getAttribute("opacity") !== "0")
    .filter((t) => !/rotate\\((?!-?90|270)/.test(t.getAttribute("transform")))
    .map((t) => [t.textContent, t.getBoundingClientRect()]);
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  return texts.flatMap(([one, a], i) =>
    texts.slice(i + 1).filter(([, b]) => meet(a, b)).map(([other]) => [one, other]));
})"""
_LEAST_SCALE = """() => Math.min(...[...document.querySelectorAll(".chart svg")]
  .map((svg) => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width))"""


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield Reader(browser.new_context(offline=True, viewport={"width": 1000, "height": 900}).new_page())
        browser.close()


class Viewer:
    """What a saved report and the workbench have in common."""

    def violations(self):
        """Of accessibility, the serious ones."""
        if not _AXE.exists():
            missing = pytest.fail if os.environ.get("PLURISK_REQUIRE_PROGRAMS") else pytest.skip
            missing("axe is not installed: run `make workbench`")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(_AXE.read_text())
        return self.page.evaluate(_VIOLATIONS)

    def table(self, title):
        """As the page prints it."""
        rows = (
            self.figure(title)
            .locator("tr")
            .evaluate_all("rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))")
        )
        return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]

    @property
    def text(self):
        return self.page.inner_text("main")

    def figure(self, title):
        return self.page.locator("figure").filter(
            has=self.page.get_by_role("heading", name=title, exact=True)
        )

    def labels(self, title):
        return self.figure(title).locator("svg:visible text").all_text_contents()

    def download(self, title, kind):
        """The file's name and text."""
        with self.page.expect_download() as started:
            self.figure(title).get_by_role("button", name=f"Download as {kind.upper()}").click()
        return started.value.suggested_filename, started.value.path().read_text(encoding="utf-8-sig")

    def rows(self, title):
        return list(csv.DictReader(io.StringIO(self.download(title, "csv")[1])))


class Reader(Viewer):
    def __init__(self, page):
        self.page, self.trouble, self.address = page, [], None
        page.set_default_timeout(120_000)
        page.on("console", lambda message: self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(str(error)))
        page.on("dialog", lambda dialog: (self.trouble.append("A dialog opened"), dialog.dismiss()))
        page.on("request", lambda request: request.url == self.address or self.trouble.append(request.url))

    def open(self, html, folder):
        file = folder / "report.html"
        file.write_text(html, encoding="utf-8")
        self.trouble, self.address = [], file.as_uri()
        self.page.goto(self.address)
        self.check()
        return self

    def check(self, least_scale=0.9):
        """Every chart is drawn and legible, with nothing in the console and no request."""
        self.page.locator("[aria-busy=true]").first.wait_for(state="detached")
        assert self.trouble == [], self.trouble
        assert self.page.locator(".chart svg").count() == self.page.locator(".chart").count() > 0
        overlaps = self.page.evaluate(_OVERLAPS)
        assert overlaps == [], overlaps
        assert self.page.evaluate(_LEAST_SCALE) > least_scale
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert self.page.locator("main :is(img, b, i)").count() == 0

    @contextmanager
    def at(self, width, media="screen"):
        usual = self.page.viewport_size
        self.page.set_viewport_size(usual | {"width": width})
        self.page.emulate_media(media=media)
        try:
            self.page.evaluate(
                "new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))"
            )
            yield self
        finally:
            self.page.emulate_media(media="screen")
            self.page.set_viewport_size(usual)

    @property
    def findings(self):
        topics, texts = (self.page.locator(f"#findings {tag}").all_inner_texts() for tag in ("dt", "dd"))
        return dict(zip(topics, texts, strict=True))

    def pick(self, title, label):
        self.figure(title).locator("select").select_option(label=label)
        self.check()


def report_of(api, kind, result, **query):
    response = api.get(f"/v1/{kind}/{result['id']}/report", params=query)
    assert response.status_code == 200, response.text[:500]
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    return response.text
