"""Who may fetch a report, and what comes with it."""

from html import unescape

import pytest

from tests.support.api import expect


@pytest.fixture(scope="module")
def paths(api, study):
    evaluation = api.run("/v1/evaluations", {"model_ids": [study.regression["id"]]})
    return [
        f"/v1/models/{study.regression['id']}/report",
        f"/v1/rashomon-sets/{study.found['id']}/report",
        f"/v1/explanations/{study.found['explanation_id']}/report",
        f"/v1/evaluations/{evaluation['id']}/report",
    ]


def test_a_report_belongs_to_its_workspace(embedded, paths):
    with embedded.api_for("elsewhere") as stranger, embedded.api_for("default", "read") as colleague:
        for path in paths:
            assert stranger.get(path).status_code == 404
            assert colleague.get(path).status_code == 200
            assert colleague.get(path, headers={"Authorization": ""}).status_code == 401


def test_the_policy_allows_no_request_and_stays_with_a_saved_page(api, paths):
    for path in paths:
        response = api.get(path)
        policy = response.headers["content-security-policy"]
        rules = {name: sources for name, *sources in map(str.split, policy.split(";"))}
        assert rules["default-src"] == ["'none'"]
        assert all(source.startswith("'sha256-") for source in rules.pop("script-src"))
        assert {source for sources in rules.values() for source in sources} == {
            "'none'",
            "'unsafe-inline'",
            "data:",
        }
        assert f'http-equiv="Content-Security-Policy" content="{policy}"' in unescape(response.text[:1000])
        assert "Patient-Name" not in response.text
        assert api.get(path).text == response.text


@pytest.mark.parametrize("query", [{"threshold": 20}, {"threshold": "nan"}, {"treshold": 0.2}])
def test_a_threshold_that_is_no_risk_is_refused(api, paths, query):
    assert "reshold" in str(expect(api.get(paths[1], params=query), 422)["errors"])
