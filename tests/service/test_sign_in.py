"""People, links and keys: who gets in, for how long, and what the audit log says of it."""

import time
from contextlib import closing

import jwt
import pytest
from pydantic import ValidationError
from sqlalchemy import update
from typer.testing import CliRunner

from plurisk.cli.commands.keys import app as keys_command
from plurisk.settings import Settings
from plurisk.store import keys, sessions
from plurisk.store.tables import KeyRow, SessionRow
from tests.support.api import expect
from tests.support.processes import wait_for
from tests.support.provider import Provider
from tests.support.service import KEY
from tests.support.stepper import open_stepper

BACK = {"redirect_uri": "http://127.0.0.1/"}


def bearing(token, workspace=None):
    return {"Authorization": f"Bearer {token}"} | ({"Plurisk-Workspace": workspace} if workspace else {})


@pytest.fixture
def provider():
    with closing(Provider()) as provider:
        yield provider


@pytest.fixture
def api(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(keys, "TRUST_SECONDS", 0)
    with open_stepper(tmp_path, **provider.settings, oidc_client_secret="any") as api:
        yield api


@pytest.fixture
def command(api, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(keys_command, arguments, env={"PLURISK_DATA_DIR": str(tmp_path)})
        return done.stdout.strip() if done.exit_code == 0 else str(done.exception)

    return run


def test_groups_give_workspaces_and_roles_and_the_audit_log_names_the_person(api, provider):
    def reach(name, workspace=None):
        key = expect(api.get("/v1/key", headers=bearing(provider.token(name), workspace)), 200)
        return key["workspace"], key["role"], key["rows"]

    assert [reach("ada"), reach("bo")] == [("icu", "write", True), ("icu", "read", False)]
    assert [reach("cy", "icu"), reach("cy", "theatre")] == [("icu", "read", True), ("theatre", "read", False)]
    for name, workspace in [("cy", None), ("bo", "theatre"), ("di", None)]:
        expect(api.get("/v1/models", headers=bearing(provider.token(name), workspace)), 403)
    expect(api.post("/v1/datasets", content=b"a", headers=bearing(provider.token("bo"))), 403)
    expect(api.get("/v1/models", headers=bearing(provider.token("ada"))), 200)
    events = expect(api.get("/v1/audit-events", headers=bearing(provider.token("ada"))), 200)["items"]
    assert [(one["key_id"], one["person"], one["action"], one["route"]) for one in events[:2]] == [
        ("person:ada", "ada@example.org", "list", "GET /v1/models"),
        ("person:bo", "bo@example.org", "refused", "POST /v1/datasets"),
    ]


def test_a_token_that_is_old_or_not_ours_is_refused(api, provider):
    def fault(token):
        return expect(api.get("/v1/key", headers=bearing(token)), 401)["detail"]

    provider.start(token_seconds=-60)
    assert "expired" in fault(provider.token("ada"))
    provider.start()
    time.sleep(1)
    assert "audience" in fault(provider.token("ada", audience="payroll"))
    assert "issuer" in fault(provider.token("ada", host="localhost"))
    good = provider.token("ada")
    claims, header = jwt.decode(good, options={"verify_signature": False}), jwt.get_unverified_header(good)
    named = {"kid": header["kid"]} if "kid" in header else {}
    for token in (
        jwt.encode(claims, None, "none", named),
        jwt.encode(claims, "s" * 32, "HS256", named),
        "a.b.c",
    ):
        assert "not valid" in fault(token)
    assert "not valid" in fault(f"{good.rpartition('.')[0]}.{provider.token('bo').rpartition('.')[2]}")


def test_rotated_keys_are_fetched_and_the_old_ones_dropped(api, provider):
    expect(api.get("/v1/key", headers=bearing(old := provider.token("ada"))), 200)
    provider.start()
    time.sleep(1)
    expect(api.get("/v1/key", headers=bearing(provider.token("ada"))), 200)
    expect(api.get("/v1/key", headers=bearing(old)), 401)


def test_while_the_provider_is_down_keys_work_and_so_do_tokens_that_can_be_checked(api, provider):
    token = provider.token("ada")
    provider.close()
    assert "Retry-After" in (answer := api.get("/v1/key", headers=bearing(token))).headers
    assert [answer.status_code, api.post("/sign-in/departure", json=BACK).status_code] == [503, 503]
    api.fetch("/v1/key")
    provider.start()
    expect(api.get("/v1/key", headers=bearing(token := provider.token("ada"))), 200)
    provider.close()
    expect(api.get("/v1/key", headers=bearing(token)), 200)


def test_a_code_signs_in_only_with_its_own_verifier_and_until_signing_out(api, provider):
    def departure():
        gone = expect(api.post("/sign-in/departure", json=BACK), 200)
        return BACK | {"code": provider.code_for("cy", gone["url"]), "verifier": gone["verifier"]}

    expect(api.post("/sign-in/return", json=departure() | {"verifier": "x" * 43}), 401)
    expect(api.post("/sign-in/return", json=departure() | {"verifier": departure()["verifier"]}), 401)
    tokens = expect(api.post("/sign-in/return", json=(back := departure())), 200)["tokens"]
    expect(api.post("/sign-in/return", json=back), 401)
    assert [*tokens] == ["icu", "theatre"]
    key = expect(api.get("/v1/key", headers=bearing(tokens["theatre"])), 200)
    assert (key["person"], key["workspace"], key["rows"]) == ("cy@example.org", "theatre", False)
    expect(api.post("/sign-in/end", json={"tokens": [*tokens.values()]}), 204)
    expect(api.get("/v1/key", headers=bearing(tokens["icu"])), 401)


@pytest.mark.parametrize(
    "fault",
    [{"oidc_groups": "all=icu:admin"}, {"oidc_issuer": "http://example.org"}, {"oidc_client_id": None}],
)
def test_settings_that_would_be_unsafe_or_useless_are_refused(fault):
    sound = {"oidc_issuer": "https://example.org", "oidc_client_id": "a", "oidc_groups": "all=icu:read"}
    assert Settings(**sound).oidc_groups == (("all", "icu", "read"),)
    with pytest.raises(ValidationError):
        Settings(**sound | fault)


def test_a_link_works_once_and_briefly_and_its_session_ends_with_its_key(api, command):
    def link(key):
        with api.backend.database.write() as session:
            return {"link": sessions.make_link(session, key)}

    first = link(key := command("create", "--workspace", "icu"))
    expect(api.get("/v1/key", headers=bearing(first["link"])), 401)
    token = expect(api.post("/sign-in/link", json=first), 200)["tokens"]["icu"]
    for used in (first, {"link": token}):
        expect(api.post("/sign-in/link", json=used), 401)
    expect(api.get("/v1/key", headers=bearing(token)), 200)
    command("revoke", key)
    expect(api.get("/v1/key", headers=bearing(token)), 401)

    expect(api.post("/sign-in/link", json=link(KEY)), 200)
    late = link(KEY)
    with api.backend.database.write() as session:
        session.execute(update(SessionRow).values(expires_at=SessionRow.expires_at - 301))
    expect(api.post("/sign-in/link", json=late), 401)


def test_a_key_expires_and_its_list_shows_its_last_use(api, command):
    key = command("create", "--role", "read", "--expires", "1h")
    assert command("list").split("\t")[6::2] == ["no use recorded", "no rows"]
    assert expect(api.get("/v1/key", headers=bearing(key)), 200)["rows"] is False
    wait_for(lambda: "last used 20" in command("list"), "its use to be noted")
    command("grant", key, "--rows")
    assert expect(api.get("/v1/key", headers=bearing(key)), 200)["rows"] is True
    with api.backend.database.write() as session:
        session.execute(update(KeyRow).values(expires_at=KeyRow.expires_at - 3600))
    assert expect(api.get("/v1/key", headers=bearing(key)), 401)["detail"] == "This key has expired."
    assert command("list").split("\t")[4] == "expired"
    (event,) = api.fetch("/v1/audit-events", action="refused")["items"]
    assert (event["key_id"], event["status"]) == (command("list").split("\t")[0], 401)


def test_a_key_that_makes_no_sense_is_not_made(command):
    assert "needs --alias" in command("create", "--role", "predict")
    assert "needs --alias" in command("create", "--alias", "ward")
    assert "for a read key" in command("create", "--role", "predict", "--alias", "ward", "--rows")
    assert "in the future" in command("create", "--expires", "2020-01-01")
    assert "such as 90d" in command("create", "--expires", "soon")
    assert command("list") == ""


def test_refusals_are_audited_within_a_bound(api, command):
    key = command("create", "--role", "predict", "--alias", "ward")
    for _ in range(130):
        expect(api.get("/v1/datasets/Jane Doe", headers=bearing(key)), 403)
    expect(api.get("/v1/datasets", headers=bearing("guess")), 401)
    stranger, *events = api.fetch("/v1/audit-events", action="refused")["items"]
    assert [one["refusals"] for one in events] == [128, 64, 32, *range(20, 0, -1)]
    assert {(one["status"], one["resource_id"]) for one in events} == {(403, None)}
    assert (stranger["key_id"], stranger["status"]) == ("unknown", 401)
