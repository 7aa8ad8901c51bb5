"""Each kind of report, fetched from the running service and read in a browser."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.reports.study import AWKWARD, DATASET_NAME, FIELD, FORMULA, IMAGE, LEVEL, OUTCOME, SCRIPT
from tests.support.cohorts import OUTCOMES

ONE_FEATURE = "Curves of one feature"
IMPORTANCE = "Importance of each feature"
CONTRIBUTIONS = "Contributions for one patient"
# Each method's own chart, and settings that keep it quick.
METHODS = {
    "partial_dependence": (ONE_FEATURE, {"points": 11}),
    "accumulated_local_effects": (ONE_FEATURE, {"points": 11}),
    "lek_profile": (ONE_FEATURE, {"points": 11}),
    "ceteris_paribus": ("If one value were different", {"points": 11}),
    "permutation": (IMPORTANCE, {"repeats": 2}),
    "subset_permutation": (IMPORTANCE, {"repeats": 2, "survivors": 3}),
    "garson": (IMPORTANCE, {}),
    "olden": (IMPORTANCE, {}),
    "shapley_effects": (IMPORTANCE, {"budget": 5000}),
    "shap": (CONTRIBUTIONS, {"background": 20}),
    "lime": (CONTRIBUTIONS, {"samples": 500}),
}


def explain(api, study, method, **subjects):
    settings = {"type": method} | METHODS[method][1]
    if method in ("ceteris_paribus", "shap", "lime"):
        settings["rows"] = json.loads(study.cohort[[*AWKWARD, "name"]].head(2).to_json(orient="records"))
    return api.run("/v1/explanations", subjects | {"method": settings})


def test_a_set_opens_with_its_findings(api, study, read):
    reader, found = read("rashomon-sets", study.found, threshold=0.35), study.found
    decisions = api.fetch(f"/v1/rashomon-sets/{found['id']}/multiplicity", threshold=0.35)
    changed = round(decisions["ambiguity"] * 300)
    assert changed > 0
    assert "At a threshold of 35%," in reader.findings["For patients"]
    assert f"for {changed} of 300 patients" in reader.findings["For patients"]
    assert f"best 6 of {len(found['trials'])} models" in reader.findings["The models"]
    # The cohort's risk was made to rise with the first column, and to fall with the second.
    assert f"rises with “{IMAGE}”" in reader.findings["Shapes"]
    assert f"falls with “{SCRIPT}”" in reader.findings["Shapes"]
    assert "Noise floor" in reader.labels("Distances by model")
    assert set(AWKWARD) <= set(reader.labels("Distances by feature"))
    assert len(reader.rows("How many models do how well")) == len(found["ratio_curve"])
    matrix = api.fetch(f"/v1/explanations/{found['explanation_id']}")["across_models"]["distance_matrix"]
    shown = [
        list(map(float, [*row.values()][1:])) for row in reader.rows("Distance between all pairs of models")
    ]
    np.testing.assert_allclose(shown, 100 * np.array(matrix), rtol=1e-5)
    for statement in ("not causes", "inner bound", "not a certified medical device"):
        assert reader.text.count(statement) == 1


def test_the_reader_picks_another_features_curves(api, study, read):
    reader = read("rashomon-sets", study.found)
    models = api.fetch(f"/v1/explanations/{study.found['explanation_id']}")["models"]
    for j, name in enumerate(AWKWARD):
        reader.pick(ONE_FEATURE, name)
        assert set(reader.labels(ONE_FEATURE)) & set(AWKWARD) == {name}
        assert any(label.endswith("#1 (base)") for label in reader.labels(ONE_FEATURE))
        curves = [list(map(float, [*row.values()][1:7])) for row in reader.rows(ONE_FEATURE)]
        np.testing.assert_allclose(
            np.transpose(curves), [m["features"][j]["values"] for m in models], rtol=1e-5
        )
    assert reader.figure(ONE_FEATURE).locator(".mark-line.role-mark path").count() == 6
    reader.pick(ONE_FEATURE, FIELD)
    assert {LEVEL, "constructor", "<65"} <= set(reader.labels(ONE_FEATURE))


def test_users_text_stays_text_on_the_page_and_in_downloads(study, read):
    reader = read("rashomon-sets", study.found)
    assert DATASET_NAME in reader.text
    assert OUTCOME["column"] in reader.page.title()

    reader.figure(IMPORTANCE).locator("svg text", has_text=IMAGE).hover()
    assert reader.page.inner_text(".chart-tip") == IMAGE
    reader.pick(ONE_FEATURE, SCRIPT)
    name, _ = reader.download(ONE_FEATURE, "svg")
    assert name == "curves-of-one-feature-script.svg"
    picture = ElementTree.fromstring(reader.download(IMPORTANCE, "svg")[1])
    assert set(AWKWARD) <= {element.text for element in picture.iter("{http://www.w3.org/2000/svg}text")}
    assert {row["Feature"] for row in reader.rows(IMPORTANCE)} == {*AWKWARD, f"'{FORMULA}"} - {FORMULA}
    reader.check()


def test_a_model_card_agrees_with_the_model_and_its_evaluation(api, study, read):
    model = study.regression
    reader = read("models", model)
    (evaluated,) = api.run("/v1/evaluations", {"model_ids": [model["id"]]})["models"]
    auc = model["metrics"]["roc_auc"]
    assert "{value:.3f} ({low:.3f} to {high:.3f})".format(**auc) in reader.findings["Performance"]
    for title, column, expected in [
        ("Odds ratios", "Odds ratio high", [term["ratio"]["high"] for term in model["coefficients"]]),
        ("Net benefit", "Net benefit", [point["model"]["value"] for point in evaluated["net_benefit"]]),
        (
            "Calibration and discrimination",
            "Observed",
            [p["observed"]["value"] for p in evaluated["calibration"]["curve"]],
        ),
    ]:
        found = [float(row[column]) for row in reader.rows(title) if row[column]]
        assert found == pytest.approx(expected, rel=1e-5)
    assert f"{FIELD}: {LEVEL} vs <65" in reader.labels("Odds ratios")
    assert f"{study.cohort[OUTCOME['column']].sum()} (" in reader.text
    assert study.dataset["sha256"] in reader.text


@pytest.mark.parametrize(
    ("kind", "family", "title", "decision"),
    [
        ("time_to_event", "cox", "Cause-specific hazard ratios", "the mean risk, as none was given"),
        ("multiclass", "logistic", "Odds ratios", "changes the likeliest class"),
        ("continuous", "linear", "Coefficients", "units of stay"),
    ],
)
def test_every_outcome_has_its_reports(api, study, read, kind, family, title, decision):
    question = study.question | {"outcome": OUTCOMES[kind]}
    model = api.run("/v1/models", question | {"model": {"family": family}})
    assert len(read("models", model).rows(title)) == len(model["coefficients"])
    found = api.run(
        "/v1/rashomon-sets", question | {"families": ["ridge"], "trials": 2, "profile": {"points": 5}}
    )
    assert decision in read("rashomon-sets", found).findings["For patients"]
    evaluation = api.run("/v1/evaluations", {"rashomon_set_id": found["id"]})
    assert "Ridge regression #2" in read("evaluations", evaluation).labels("Difference from the base model")


def test_a_set_of_one_claims_no_agreement(api, study, read):
    one = api.run(f"/v1/rashomon-sets/{study.found['id']}/cuts", {"keep": {"rule": "top", "count": 1}})
    said = read("rashomon-sets", one, threshold=0.2).findings
    assert "no agreement to measure" in said["The models"]
    assert not {"For patients", "Their curves"} & said.keys()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_drawn_for_one_model_and_across_models(api, study, read, method):
    title, network = METHODS[method][0], study.network["id"]
    casts = [({"model_ids": [network]}, set())]
    if method not in ("garson", "olden"):
        casts.append(
            ({"model_ids": [study.regression["id"], network]}, {"Logistic regression", "Neural network"})
        )
    if method in ("lek_profile", "ceteris_paribus", "permutation", "lime"):
        casts.append(({"rashomon_set_id": study.found["id"]}, set()))
    for subjects, legend in casts:
        reader = read("explanations", explain(api, study, method, **subjects))
        labels = reader.labels(title)
        assert legend <= set(labels)
        assert any(label.startswith(("<img src=x", SCRIPT)) for label in labels)
        assert "Patient-Name" not in reader.page.content()


def test_the_methods_above_are_all_that_the_service_has(api):
    method = api.fetch("/openapi.json")["components"]["schemas"]["ExplanationRequest"]["properties"]["method"]
    assert set(method["discriminator"]["mapping"]) == {*METHODS, "necessity"}


def test_necessity_is_drawn_for_a_set(api, study, read):
    asked = {"rashomon_set_id": study.found["id"], "method": {"type": "necessity", "features": [IMAGE]}}
    reader = read("explanations", api.run("/v1/explanations", asked))
    assert IMAGE in reader.findings["What matters"]


def test_a_patients_contributions_add_up_to_their_risk(api, study, read):
    explanation = explain(api, study, "shap", model_ids=[study.network["id"]])
    reader, second = read("explanations", explanation), explanation["models"][0]["rows"][1]
    reader.pick(CONTRIBUTIONS, "Patient 2")
    assert f"Predicted risk: {second['value']:.1%}" in "".join(reader.labels(CONTRIBUTIONS))
    total = sum(float(row["Neural network"]) for row in reader.rows(CONTRIBUTIONS))
    assert second["baseline"] + total == pytest.approx(second["value"], abs=1e-5)


def test_a_comparison_shows_each_models_performance_and_ratios(api, study, read):
    models = {"Logistic regression": study.regression, "Neural network": study.network}
    reader = read(
        "explanations", explain(api, study, "permutation", model_ids=[m["id"] for m in models.values()])
    )
    for name, model in models.items():
        expected = "{value:.3f} ({low:.3f} to {high:.3f})".format(**model["metrics"]["roc_auc"])
        assert f"{expected} for {name}" in reader.findings["Performance"]
        assert model["id"] not in reader.text.partition("Provenance")[0]
    assert len(reader.rows("Odds ratios: Logistic regression")) == len(study.regression["coefficients"])


def test_an_evaluation_shows_shifts_and_leaves_out_tiny_groups(api, study, read):
    older = study.cohort.assign(**{IMAGE: study.cohort[IMAGE] + 20}, site=["island"] * 2 + ["city"] * 298)
    request = {
        "model_ids": [study.regression["id"], study.network["id"]],
        "subgroups": ["site", FIELD],
        "keep_training_rows": True,
    }
    reader = read(
        "evaluations", api.run("/v1/evaluations", request | {"dataset_id": api.upload(older)["id"]})
    )
    assert "too high on average" in reader.findings["Calibration"]
    first = reader.rows("How this cohort differs from the training data")[0]
    assert (first["Feature"], first["Shifted"]) == (IMAGE, "Yes")
    assert {"site: city", f"{FIELD}: {LEVEL}"} <= set(reader.labels("ROC AUC by subgroup"))
    assert "Any group of fewer than 10 patients" in reader.text
    assert "island" not in reader.page.content()
