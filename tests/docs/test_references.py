"""The manual's links lead somewhere, and its reference pages leave nothing out."""

import json
import re
from pathlib import Path

import pytest
from typer.main import get_command

from plurisk.cli.main import app
from plurisk.core.limits import Limits

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as its file and its anchor."""
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_anchors_resolve(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.is_file() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []


def test_the_reference_names_every_route():
    named = set()
    for row in re.findall(r"^\| (`/.*?) \|(.*)", (ROOT / "docs/api.md").read_text(), re.MULTILINE):
        parents, children = (re.findall(r"`(.*?)`", cells) for cells in row)
        named |= {*parents, *(f"{parent}/{child}" for parent in parents for child in children)}
    routes = json.loads((ROOT / "tests/compatibility/openapi.json").read_text())["paths"]
    paths = {path.removesuffix("/dependents").removesuffix("/{id}") for path in routes}
    assert paths - named == set()


def test_the_reference_names_every_command():
    page = (ROOT / "docs/clients.md").read_text()
    assert [name for name in get_command(app).commands if f"`{name}`" not in page] == []


def test_the_reference_names_every_limit():
    page = (ROOT / "docs/operations.md").read_text()
    assert [name for name in Limits.model_fields if f"`PLURISK_{name.upper()}`" not in page] == []
