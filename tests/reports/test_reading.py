"""A report in a reader's hands: picking, pointing, going back, on a phone and on paper."""

import re

import numpy as np
import pytest

from tests.reports.study import FIELD, IMAGE, LEVEL, SCRIPT
from tests.reports.test_pages import ONE_FEATURE, explain
from tests.support.api import expect

WHAT_IF = "If one value were different"
# Words of a table that take more than one line. Those too long for any column are in several nodes.
BROKEN_WORDS = """() => [...document.querySelectorAll("td, th")].flatMap((cell) => [...cell.childNodes])
  .filter((node) => node.nodeType === Node.TEXT_NODE)
  .flatMap((node) => [...node.data.matchAll(/\\w+/g)].filter((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(String))"""


@pytest.fixture(scope="module")
def evaluation(api, study):
    models = [study.regression["id"], study.network["id"], study.found["base_model_id"]]
    return api.run("/v1/evaluations", {"model_ids": models, "subgroups": [FIELD], "repeats": 0})


def test_the_picker_the_sentences_the_chart_and_the_file_agree_after_going_back(api, study, read):
    explanation = explain(api, study, "ceteris_paribus", model_ids=[study.regression["id"]])
    reader = read("explanations", explanation)
    figure, page = reader.figure(WHAT_IF), reader.page

    def check(place):
        risk = f"{explanation['models'][0]['rows'][place - 1]['value']:.1%}"
        said = figure.locator(".said:visible").inner_text()
        assert f"For patient {place} of 2, predicted risk is {risk}." in said
        assert "this model would give" in said
        assert f"Patient {place}" in reader.labels(WHAT_IF)
        assert reader.download(WHAT_IF, "svg")[0].endswith(f"patient-{place}.svg")

    reader.pick(WHAT_IF, "Patient 2")
    check(2)
    page.goto("about:blank")
    page.go_back()
    reader.check()
    check(2)


def test_a_what_if_is_what_the_model_gives(api, study):
    model = study.regression
    explanation = explain(api, study, "ceteris_paribus", model_ids=[model["id"]])
    found = api.fetch(f"/v1/explanations/{explanation['id']}/findings")["items"]
    patients = [one for one in found if one["code"] == "patient"]
    assert [one["values"]["row"] for one in patients] == [0, 1]
    for patient, row in zip(patients, explanation["method"]["rows"], strict=True):
        pattern = (
            rf"“{re.escape(IMAGE)}” at ([\d.]+) in place of [\d.]+, (?:this model would give )?([\d.]+%)"
        )
        value, risk = re.search(pattern, patient["message"]).groups()
        changed = api.post(
            f"/v1/models/{model['id']}/predictions",
            json={"rows": [row | {IMAGE: float(value)}], "force": True},
        )
        assert f"{expect(changed, 200)['predictions'][0]['value']:.1%}" == risk


def test_every_line_has_a_name_and_gives_its_values(api, study, read):
    reader = read("rashomon-sets", study.found)
    explanation = api.fetch(f"/v1/explanations/{study.found['explanation_id']}")
    reader.pick(ONE_FEATURE, SCRIPT)
    lines, names = reader.figure(ONE_FEATURE).locator(".mark-line.role-mark path"), explanation["model_names"]
    looks = lines.evaluate_all(
        "all => all.map((one) => one.getAttribute('stroke') + one.getAttribute('stroke-dasharray'))"
    )
    assert len(set(looks)) == 6
    assert set(names.values()) <= {label.removesuffix(" (base)") for label in reader.labels(ONE_FEATURE)}

    lines.first.scroll_into_view_if_needed()
    spot = lines.first.evaluate(
        "l => DOMPoint.fromPoint(l.getPointAtLength(0)).matrixTransform(l.getScreenCTM()).toJSON()"
    )
    reader.page.mouse.move(spot["x"], spot["y"])
    name, risk, value = re.fullmatch(
        r"(.+#\d).*: (.+) at (.+)", reader.page.inner_text(".chart-tip")
    ).groups()
    (curve,) = (one["features"][1] for one in explanation["models"] if names[one["model_id"]] == name)
    assert f"{np.interp(float(value), curve['grid'], curve['values']):.1%}" == risk


def test_an_evaluation_of_three_models_has_it_all_in_tables(evaluation, read):
    reader = read("evaluations", evaluation)
    names = list(evaluation["model_names"].values())
    assert "1 is ideal; below 1" in reader.figure("Metrics").inner_text()
    benefits, groups = (
        reader.table("Net benefit at each threshold"),
        reader.table("Observed and predicted risk"),
    )
    for name, entry in zip(names, evaluation["models"], strict=True):
        shown = [float(row[name].split()[0].replace("−", "-")) for row in benefits]
        assert shown == pytest.approx([at["net_benefit"]["value"] for at in entry["thresholds"]], abs=6e-4)
        for row, group in zip(groups, entry["subgroups"], strict=True):
            assert row["Observed"].startswith(f"{group['events'] / group['rows']:.1%}")
            expected = group["events"] / group["metrics"]["observed_expected"]["value"]
            assert row[name] == f"{expected / group['rows']:.1%}"
            assert ("Too few" in row["Subgroup"]) == group["small"]
    assert any(group["small"] for group in entry["subgroups"])


def test_a_regression_has_a_table_of_coefficients(study, read):
    rows, terms = (
        read("models", study.regression).table("Table of coefficients"),
        study.regression["coefficients"],
    )
    assert [float(row["Odds ratio"].split()[0]) for row in rows] == pytest.approx(
        [term["ratio"]["value"] for term in terms], abs=0.006
    )
    assert (FIELD, LEVEL, "<65") in {(row["Term"], row["Level"], row["Reference"]) for row in rows}
    assert all(" to " in row["Odds ratio"] and row["p"] != "–" for row in rows)


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (688, "print")])
def test_charts_fit_and_words_stay_whole(study, evaluation, read, width, media):
    for kind, result in (("rashomon-sets", study.found), ("evaluations", evaluation)):
        with read(kind, result).at(width, media) as reader:
            reader.check(least_scale=0.9 if media == "screen" else 0.75)
            assert reader.page.evaluate(BROKEN_WORDS) == []


def test_a_report_as_data_says_what_the_page_says(api, evaluation, read):
    document, reader = (
        api.fetch(f"/v1/evaluations/{evaluation['id']}/report", format="json"),
        read("evaluations", evaluation),
    )
    assert [one["topic"] for one in document["findings"]] == list(reader.findings)
    titles = [block["title"] for section in document["sections"] for block in section["blocks"]]
    assert titles == reader.page.locator("h3").all_text_contents()


def test_an_explanation_takes_only_an_evaluation_of_its_own_models(api, study, evaluation):
    path = f"/v1/explanations/{study.found['explanation_id']}/report"
    assert "same order" in expect(api.get(path, params={"evaluation_id": evaluation["id"]}), 422)["detail"]
    expect(api.get(path, params={"evaluation_id": "ev_unknown"}), 404)
