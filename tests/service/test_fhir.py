"""RiskAssessments, held to the plain predictions and to an independent validator.

The models of fhir.resources are R4B's, in which RiskAssessment has the elements that it has in R4.
"""

import re
from functools import cache
from xml.etree import ElementTree

import pytest
from fhir.resources.R4B.bundle import Bundle

from tests.support.api import expect
from tests.support.cohorts import OUTCOMES, clinic

FHIR = "application/fhir+json"
LINK = "[a](b) <i>"
COHORT = clinic(200).rename(columns={"noise": LINK, "died": "<died>"}).assign(mrn=range(1000, 1200))
ROWS = [{"age": 71, LINK: 0.5, "mrn": "007"}, {"age": 50, LINK: 4, "mrn": None}]


@pytest.fixture(scope="module")
def fitted(api):
    """The path that predicts with a model of this family, or without one, with a set."""
    dataset = api.upload(COHORT)

    @cache
    def fit(kind, family=None):
        outcome = OUTCOMES[kind] | ({"column": "<died>"} if kind == "binary" else {})
        question = {"dataset_id": dataset["id"], "outcome": outcome, "features": ["age", LINK]}
        question |= {"patient_id": "mrn", "folds": 2}
        path = "/v1/models" if family else "/v1/rashomon-sets"
        more = (
            {"model": {"family": family}}
            if family
            else {"families": ["ridge"], "trials": 4, "metric": "log_loss"}
        )
        return f"{path}/{api.run(path, question | more)['id']}/predictions"

    return fit


def assess(api, path, **fields):
    """The valid RiskAssessments, each beside the plain prediction."""
    body = {"rows": ROWS} | fields
    response = api.post(path, json=body, headers={"Accept": FHIR})
    bundle = expect(response, 200)
    assert response.headers["content-type"] == FHIR
    Bundle.model_validate_json(response.content)
    check_invariants(bundle)
    resources = [entry["resource"] for entry in bundle["entry"]]
    return list(zip(resources, api.answer(path, body)["predictions"], strict=True))


def check_invariants(bundle):
    """The specification's rules that the validator leaves out."""

    def filled(element):
        inner = (
            element.values() if isinstance(element, dict) else element if isinstance(element, list) else []
        )
        return element not in (None, "", [], {}) and all(map(filled, inner))

    assert filled(bundle), "ele-1"
    assert len({entry["fullUrl"] for entry in bundle["entry"]}) == len(bundle["entry"]), "bdl-7"
    for entry in bundle["entry"]:
        assert ElementTree.fromstring(entry["resource"]["text"]["div"]).findall("*") == []
        for prediction in entry["resource"]["prediction"]:
            assert 0 <= prediction.get("probabilityDecimal", 0) <= 100, "ras-2"
            if ends := prediction.get("probabilityRange"):
                units = {(end["system"], end["code"]) for end in ends.values()}
                assert units == {("http://unitsofmeasure.org", "%")}, "ras-1"
                assert ends["low"]["value"] <= ends["high"]["value"], "rng-2"


def test_a_risk_is_a_percentage_and_warnings_are_notes(api, fitted):
    (first, plain), (second, _) = assess(api, fitted("binary", "logistic"))
    assert first["prediction"] == [
        {"outcome": {"text": "<died> = 1"}, "probabilityDecimal": pytest.approx(100 * plain["value"])}
    ]
    assert "note" not in first
    assert r"'\[a\](b) \<i\>'" in second["note"][0]["text"]


def test_the_subject_is_a_given_reference_or_the_patients_id_or_the_row(api, fitted):
    path = fitted("binary", "logistic")
    assert [resource["subject"] for resource, _ in assess(api, path)] == [
        {"type": "Patient", "identifier": {"value": "007"}},
        {"type": "Patient", "display": "Row 1 of the request"},
    ]
    named = assess(api, path, fhir={"subjects": ["Patient/a", "Patient/b"]})
    assert [one["subject"] for one, _ in named] == [{"reference": "Patient/a"}, {"reference": "Patient/b"}]
    assert all("reference is relative" in one["note"][-1]["text"] for one, _ in named)
    subjects = ["https://ehr.example.org/r4/Patient/a", "https://other.example.org/Patient/b"]
    based = assess(
        api, path, fhir={"subjects": ["Patient/a", subjects[1]], "base_url": "https://ehr.example.org/r4/"}
    )
    assert [one["subject"]["reference"] for one, _ in based] == subjects
    assert "reference is relative" not in str(based)
    short = api.post(path, json={"rows": ROWS, "fhir": {"subjects": ["Patient/a"]}}, headers={"Accept": FHIR})
    assert expect(short, 422)["errors"][0]["pointer"] == "/fhir/subjects"


def test_a_set_gives_the_base_models_risk_and_the_range(api, fitted):
    path = fitted("binary")
    (_, plain), _ = assess(api, path)
    (resource, _), _ = assess(api, path, threshold=(plain["low"] + plain["high"]) / 2)
    point, spread = resource["prediction"]
    found = [point["probabilityDecimal"], *(end["value"] for end in spread["probabilityRange"].values())]
    assert found == pytest.approx([100 * plain[name] for name in ("value", "low", "high")])
    assert "no confidence interval" in spread["rationale"]
    assert "some don't" in resource["note"][0]["text"]


def test_each_class_has_a_prediction(api, fitted):
    (resource, plain), _ = assess(api, fitted("multiclass"))
    *classes, spread = resource["prediction"]
    found = {one["outcome"]["text"]: one["probabilityDecimal"] for one in classes}
    assert found == pytest.approx({f"stage = {k}": 100 * p for k, p in plain["probabilities"].items()})
    ends = spread["probabilityRange"]
    assert ends["low"]["value"] <= found[spread["outcome"]["text"]] <= ends["high"]["value"]


def test_among_classes_the_narrative_gives_an_interval_to_its_own_class_alone(api, fitted):
    consensus = api.run(fitted("multiclass").replace("predictions", "consensus"), {"bootstraps": 10})
    (resource, plain), _ = assess(api, f"/v1/models/{consensus['id']}/predictions")
    ((name, risk),) = re.findall(r"stage = (\w+): ([\d.]+)% \(95% interval", resource["text"]["div"])
    assert name == COHORT.stage.value_counts().idxmin()
    assert plain["interval"]["low"] < float(risk) / 100 < plain["interval"]["high"]


def test_an_id_that_is_longer_than_r4_allows_gets_its_base_too(api, fitted):
    subjects, base = ["Patient/" + "eXy-3." * 15, "Patient/a_b"], "https://ehr.example.org/r4"
    based = assess(api, fitted("binary", "logistic"), fhir={"subjects": subjects, "base_url": base})
    assert [one["subject"]["reference"] for one, _ in based] == [f"{base}/{one}" for one in subjects]


def test_the_horizon_is_a_period(api, fitted):
    path, start = fitted("time_to_event", "cox"), "2030-01-01T00:00:00+01:00"
    (resource, plain), _ = assess(api, path, times=[4], fhir={"time_unit": "years", "start": start})
    assert resource["prediction"] == [
        {
            "outcome": {"text": f"status = 1 within {years} years"},
            "whenPeriod": {"start": start, "end": end},
            "probabilityDecimal": pytest.approx(100 * risk),
        }
        for years, end, risk in [
            (3, "2032-12-31T18:00:00+01:00", plain["value"]),
            (4, "2034-01-01T00:00:00+01:00", plain["curve"]["risk"][0]),
        ]
    ]


def test_without_a_unit_the_periods_end_is_marked_unknown(api, fitted):
    (resource, _), _ = assess(api, fitted("time_to_event", "cox"))
    (prediction,) = resource["prediction"]
    assert prediction["outcome"]["text"] == "status = 1 by years = 3"
    assert prediction["whenPeriod"]["_end"]["extension"][0]["valueCode"] == "unknown"
    assert "unit of time" in resource["note"][0]["text"]


def test_a_continuous_outcome_has_no_risk(api, fitted):
    response = api.post(fitted("continuous", "linear"), json={"rows": ROWS}, headers={"Accept": FHIR})
    assert "'stay' is a continuous outcome" in expect(response, 422)["detail"]


@pytest.mark.parametrize(
    ("accept", "answer"),
    [
        ("Application/FHIR+json; fhirVersion=4.0", FHIR),
        (f"{FHIR};q=1.0, application/json;q=0.9", FHIR),
        (f"application/json, {FHIR};q=0.5", "application/json"),
        (f"{FHIR};q=0", "application/json"),
        ("*/*", "application/json"),
    ],
)
def test_the_accept_header_chooses(api, fitted, accept, answer):
    response = api.post(fitted("binary", "logistic"), json={"rows": ROWS}, headers={"Accept": accept})
    assert response.headers["content-type"] == answer


def test_too_many_rows_by_times_are_refused(api, fitted):
    body = {"rows": ROWS[:1] * 51, "times": [1] * 1000}
    refusal = expect(api.post(fitted("time_to_event", "cox"), json=body, headers={"Accept": FHIR}), 422)
    assert "50,000 for rows × times" in refusal["detail"]
