"""A study's reports, in the workbench behind a proxy and as saved pages."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import expit

from tests.reports.browser import Reader, report_of
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.proxy import behind_a_prefix
from tests.workbench.browser import DESKTOP, PHONE, open_workbench

# Alike at both ends, which is what shortening keeps.
LONG = [f"Highest concentration in plasma of {one} in the first two days, in mg/L" for one in ("CRP", "PCT")]
NAMES = [
    f"Model of the northern {one} for the spring audit of 2026" for one in ("clinic", "wards", "hospice")
]
ONE_FEATURE, ALL_FEATURES = "Curves of one feature", "All features at a glance"
# For each table that can scroll: how far its models' names then lie outside it, or behind another cell.
HIDDEN_NAMES = """(all) => all.flatMap((one) => {
  const place = [...one.querySelectorAll("th")].findIndex((cell) => cell.textContent === "Model");
  one.scrollLeft = 1000;
  if (place < 0 || one.scrollLeft < 50) return [];
  const [frame, first, name] = [one, ...[0, place].map((k) => one.querySelector("tbody tr").cells[k])]
    .map((part) => part.getBoundingClientRect());
  return [Math.max(0, (place ? first.right : frame.left) - name.left, name.right - frame.right)];
})"""
# In pixels, as drawn.
LEAST_TEXT = """(all) => Math.min(...all.flatMap((svg) => [...svg.querySelectorAll("text")]
  .map((text) => parseFloat(text.getAttribute("font-size")) * svg.getScreenCTM().a)))"""


def cohort(rows=600):
    """Of seven units, the two rarest have the lowest and the highest risk."""
    frame, rng = clinic(rows), np.random.default_rng(1)
    unit = rng.choice(list("ABCDEFG"), rows, p=[0.16] * 5 + [0.1] * 2)
    signal = (frame["age"] - 60) / 15 + 2.5 * (unit == "G") - 2.5 * (unit == "F") - 0.5
    columns = dict(zip(LONG, [frame["age"], frame["noise"]], strict=True))
    return frame[[]].assign(**columns, unit=unit, died=1 * (rng.random(rows) < expit(signal)))


@pytest.fixture(scope="module")
def ward(embedded):
    api, frame = embedded.api_for("readers"), cohort()
    question = {"dataset_id": api.upload(frame)["id"], "outcome": OUTCOMES["binary"], "folds": 2}
    study = api.run(
        "/v1/studies", question | {"name": "Audit", "threshold": 0.3, "members": 5, "bootstraps": 4}
    )
    members = [
        one["model_id"] for one in api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")["members"]
    ]
    rows = json.loads(frame.drop(columns="died")[:5].to_json(orient="records"))

    def explain(model_ids, **method):
        return api.run("/v1/explanations", {"model_ids": model_ids, "method": method})["id"]

    named = [
        api.run("/v1/models", question | {"name": one, "model": {"family": "ridge"}})["id"] for one in NAMES
    ]
    reports = {
        "study": ("studies", study["id"]),
        "set": ("rashomon-sets", study["rashomon_set_id"]),
        "evaluation": ("evaluations", study["evaluation_id"]),
        "shap": ("explanations", explain(members, type="shap", rows=rows, background=20)),
        "what if": ("explanations", explain(named, type="ceteris_paribus", rows=rows[:1], points=5)),
        "curves": ("explanations", explain(named, type="partial_dependence", points=4)),
        "named": (
            "evaluations",
            api.run("/v1/evaluations", {"model_ids": named, "subgroups": ["unit"], "repeats": 0})["id"],
        ),
    }
    with behind_a_prefix(embedded.url) as url, open_workbench(url) as user:
        user.visit(embedded.link_for(api))
        user.arrives("Cohorts")
        reader = Reader(user.page.context.browser.new_page(offline=True, viewport=DESKTOP))
        yield SimpleNamespace(
            api=api, user=user, reader=reader, study=study, members=members, reports=reports
        )


# Both have the same charts and files, and differ in their tables and style sheets.
in_both = pytest.mark.parametrize("read", ["workbench", "saved"], indirect=True)


@pytest.fixture
def read(request, ward, tmp_path):
    viewer = ward.reader if getattr(request, "param", None) == "saved" else ward.user

    def opened(name, size=DESKTOP):
        kind, result = ward.reports[name]
        viewer.page.set_viewport_size(size)
        if viewer is ward.reader:
            return viewer.open(report_of(ward.api, kind, {"id": result}), tmp_path)
        viewer.visit("/jobs")
        viewer.arrives("Jobs")
        viewer.visit(f"/{kind if kind == 'studies' else 'results'}/{result}")
        viewer.sees("Findings")
        viewer.settles()
        return viewer

    yield opened
    assert viewer.trouble == []


def point_at(line, share):
    """That far along it. Gives the tip."""
    line.scroll_into_view_if_needed()
    spot = line.evaluate(
        """async (line, share) => {
          await new Promise(requestAnimationFrame);
          const own = DOMPoint.fromPoint(line.getPointAtLength(share * line.getTotalLength()));
          return own.matrixTransform(line.getScreenCTM()).toJSON();
        }""",
        share,
    )
    line.page.mouse.move(spot["x"], spot["y"])
    return line.page.inner_text(".chart-tip")


def lines_of(viewer, title):
    return viewer.figure(title).locator("svg:visible .mark-line.role-mark path")


@in_both
def test_a_study_says_each_thing_once_and_prints_from_a_phone_as_from_a_desktop(ward, read):
    def pages():
        return len(re.findall(rb"/Type /Page\b", page.pdf(format="A4")))

    page = (viewer := read("study")).page
    assert [viewer.text.count(line) for line in ward.study["summary"].splitlines()] == [1] * 4
    assert "Performance" in page.get_by_role("navigation", name="Contents").inner_text()
    from_a_desktop = pages()

    page.set_viewport_size(PHONE)
    expect(page.locator(".on-paper")).to_have_count(page.locator(".chart").count())
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    point_at(lines_of(viewer, ONE_FEATURE).first, 0.4)
    expect(lines_of(viewer, ONE_FEATURE).and_(page.locator("[opacity='0.2']"))).to_have_count(4)
    page.emulate_media(media="print")
    looks = lines_of(viewer, ONE_FEATURE).evaluate_all("all => all.map(one => getComputedStyle(one).opacity)")
    assert looks == ["1"] * 5
    expect(page.locator(".chart-tip")).to_be_hidden()
    page.emulate_media(media="null")
    assert pages() == from_a_desktop

    # As wide as A4 within its margins. A point is 4/3 of a pixel.
    page.emulate_media(media="print")
    page.set_viewport_size(PHONE | {"width": 688})
    assert page.locator("figure svg:visible").evaluate_all(LEAST_TEXT) >= 6 * 4 / 3
    page.emulate_media(media="null")


def test_a_set_keeps_its_studys_threshold_and_the_levels_that_it_names(read):
    viewer = read("set")
    assert "At a threshold of 30%, the choice of model" in viewer.text
    assert re.search(r"differs by “unit”.* at “F” and .* at “G”", viewer.text)
    labels = viewer.labels(ALL_FEATURES)
    assert {"4 of 7 levels shown", "F", "G"} <= set(labels)
    names = viewer.page.locator(".chart").evaluate_all(
        "all => all.map(one => [one.ariaLabel, one.closest('figure').querySelector('h3').textContent])"
    )
    assert len(names) > 5
    assert all(name.startswith(title) for name, title in names)

    assert {row["Value"] for row in viewer.rows(ALL_FEATURES) if row["Panel"] == "unit"} == set("ABCDEFG")
    assert sum(row["In the set"] == "Yes" for row in viewer.rows("How many models do how well")) == 5
    drawn = any(one.startswith("Noise floor") for one in viewer.labels("Distances by feature"))
    assert all(bool(row.get("Noise floor")) == drawn for row in viewer.rows("Distances by feature"))


def test_shap_says_whom_it_rests_on_and_its_files_hold_every_model(ward, read):
    viewer, title = read("shap"), "Mean contributions for these 5 patients"
    assert "It rests on these 5 patients alone" in viewer.figure(title).inner_text()
    explanation = ward.api.fetch(f"/v1/explanations/{ward.reports['shap'][1]}")
    rows = viewer.rows("Contributions for one patient")
    for entry in explanation["models"]:
        name, own = explanation["model_names"][entry["model_id"]], entry["rows"][0]
        total = sum(float(row[name]) for row in rows)
        assert own["baseline"] + total == pytest.approx(own["value"], abs=1e-5)
        assert name in viewer.rows(title)[0]


def test_long_names_are_told_apart_and_a_line_has_a_tip_between_its_points(read):
    def has_each(title, words):
        labels = " ".join(viewer.labels(title))
        assert [one for one in words if one not in labels] == [], labels

    viewer = read("what if", PHONE)
    has_each("If one value were different", ["CRP", "PCT", "clinic", "wards", "hospice"])
    assert set(LONG) < {row["Panel"].partition(": ")[0] for row in viewer.rows("If one value were different")}
    viewer = read("curves")
    has_each(ALL_FEATURES, ["CRP", "PCT", "clinic", "wards", "hospice"])
    has_each("Distances by feature", ["CRP", "PCT"])
    has_each("Distance between all pairs of models", ["clinic", "wards", "hospice"])

    viewer.figure(ONE_FEATURE).locator("select").select_option(label=LONG[0])
    expect(viewer.page.locator("[aria-busy=true]")).to_have_count(0)
    line, rows = lines_of(viewer, ONE_FEATURE).first, viewer.rows(ONE_FEATURE)
    # Of four points, the nearest is over 100 pixels away.
    assert len(rows) == 4
    risk, value = re.search(r": (\S+) at (\S+)$", point_at(line, 0.15)).groups()
    assert (risk, float(value)) in [(f"{float([*row.values()][1]):.1%}", float(row["Value"])) for row in rows]


@in_both
def test_on_a_phone_a_models_name_stays_in_view_and_every_chart_has_its_file(ward, read):
    viewer = read("named", PHONE)
    hidden = viewer.page.locator(".scroll:visible").evaluate_all(HIDDEN_NAMES)
    assert len(hidden) >= 2
    assert max(hidden) < 2
    assert viewer.violations() == []
    assert not re.search(r"#\d", viewer.text)

    charts = viewer.page.locator("figure:has(.chart)")
    assert charts.get_by_role("button", name="Download as CSV").count() == charts.count()
    first = ward.api.fetch(f"/v1/evaluations/{ward.reports['named'][1]}")["models"][0]
    assert len(viewer.rows("ROC AUC by subgroup")) == 3 * 7
    assert float(viewer.rows("ROC AUC by model")[0]["ROC AUC"]) == pytest.approx(
        first["metrics"]["roc_auc"]["value"], abs=1e-5
    )
    points = [row for row in viewer.rows("Calibration and discrimination") if row["Sensitivity"]]
    assert len(points) == 3 * len(first["roc_curve"])
    assert sum(int(row["Rows"] or 0) for row in viewer.rows("Smooth calibration")) == 600


def test_a_member_has_one_label_until_its_user_gives_it_another(ward):
    user, api, member = ward.user, ward.api, ward.members[2]
    paths = [
        "/v1/{}/{}/report?format=json".format(*ward.reports[one]) for one in ("study", "set", "evaluation")
    ]
    paths.append(f"/v1/models/{member}/report?format=json")
    label = api.fetch(f"/v1/evaluations/{ward.study['evaluation_id']}")["model_names"][member]
    held = [api.get(path) for path in paths]
    assert [label.endswith(" #3") and label in one.text for one in held] == [True] * 4

    user.page.set_viewport_size(DESKTOP)
    user.visit(f"/models?serve={member}")
    user.sees(f"To serve “{label}: Audit”")
    user.sees("There is no alias yet")
    user.requests.clear()
    user.visit(f"/results/{ward.study['evaluation_id']}")
    user.arrives("Evaluation: Audit")
    user.sees(label)
    assert [one for one in user.requests if "limit=" in one and not re.search("job_id=|name=", one)] == []

    user.visit(f"/models/{member}")
    user.arrives(f"{label}: Audit")
    user.press("Rename")
    user.field("Name").fill("Bedside model")
    user.page.keyboard.press("Enter")
    user.sees("Bedside model for the risk")
    for path, before in zip(paths, held, strict=True):
        now = api.get(path, headers={"If-None-Match": before.headers["etag"]}).text
        assert ("Bedside model" in now, label in now) == (True, False), path
    user.follow("Audit")
    user.follow("Serve it")
    user.sees("To serve “Audit”")
    user.visit(f"/patient/{ward.study['rashomon_set_id']}")
    expect(user.field("The risk at which you would act")).to_have_value("30")
    user.check()
