"""What a refused upload leaves behind, and for whom."""

import pytest

from plurisk.jobs.removal import forget_old
from plurisk.store import keys
from tests.support.api import expect
from tests.support.stepper import open_stepper

NAME = "Jane Doe.csv"
MENDED = b"age,died\n" + b"".join(b"%d,%d\n" % (40 + k, k % 2) for k in range(30))
FILE = MENDED + b"Zebedee,1\n"


@pytest.fixture
def api(tmp_path):
    with open_stepper(tmp_path) as api:
        yield api


def send(api, file, **query):
    return api.finish(expect(api.send_file(file, **{"name": NAME} | query), 202))


def quotes(api, **headers):
    text = api.get("/v1/jobs", params={"status": "failed"}, headers=headers).text
    return ["Zebedee" in text, NAME in text]


def test_they_are_shown_only_to_those_who_may_see_rows_and_expire(api):
    job = send(api, FILE)
    with api.backend.database.write() as session:
        reader, trusted = (
            f"Bearer {keys.create(session, 'default', 'read', rows=one)[1]}" for one in (False, True)
        )
    assert [quotes(api, Authorization=reader), quotes(api, Authorization=trusted)] == [
        [False] * 2,
        [True] * 2,
    ]
    seen = expect(api.get(f"/v1/jobs/{job['id']}", headers={"Authorization": reader}), 200)
    assert (seen["error"]["status"], seen["error"]["remedies"], seen["request"]) == (422, [], None)
    assert api.get("/v1/jobs", params={"name": NAME}, headers={"Authorization": reader}).json()["items"] == []
    forget_old(api.backend.settings, api.backend.database)
    assert quotes(api) == [True, True]
    forget_old(api.backend.settings.model_copy(update={"error_retention_days": 1e-9}), api.backend.database)
    assert quotes(api) == [False, False]


@pytest.mark.parametrize(("file", "query"), [(MENDED, {}), (FILE, {"missing": "Zebedee", "name": "other"})])
def test_they_go_with_the_cohort_whether_the_file_or_the_request_was_mended(api, file, query):
    send(api, FILE)
    unrelated, own = send(api, MENDED + b"99,1\n", name="unrelated"), send(api, file, **query)
    expect(api.delete(unrelated["result_url"]), 204)
    assert quotes(api) == [True, True]
    expect(api.delete(own["result_url"]), 204)
    assert quotes(api) == [False, False]


def test_a_cohort_names_its_other_readings(api):
    first, again = send(api, MENDED), send(api, MENDED, name="again", categorical="died")
    edited = send(api, MENDED + b"99,1\n")
    labelled = send(api, MENDED + b"98,1\n", name="third", label=f"replaces:{edited['result_id']}")
    send(api, MENDED + b"97,1\n", name="unrelated")
    found = api.fetch(f"{first['result_url']}/dependents")["other_readings"]
    expected = [(again["result_id"], True), (edited["result_id"], False), (labelled["result_id"], False)]
    assert [(one["id"], one["same_file"]) for one in found] == expected
