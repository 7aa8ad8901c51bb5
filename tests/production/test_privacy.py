"""Where a cohort's values may go, and what is left of them after a deletion."""

import base64
import json
import logging
import re
import threading
from contextlib import closing, contextmanager

from sqlalchemy import func, select

from plurisk.logs import JsonFormatter
from plurisk.store.loader import Loader
from plurisk.store.tables import Base
from tests.production.studies import COHORT, FORCE, ROWS, Furnished, model_request, search_request
from tests.support.api import expect
from tests.support.processes import wait_for

WORD, NUMBER = "Zyxwvut", 7319.531
# A column that is constant in one fold's training rows.
RARE = f"{WORD} count"
MARKED = COHORT.assign(
    ward=COHORT["ward"].replace("medical", WORD),
    noise=COHORT["noise"].mask(COHORT.index == 5, NUMBER),
    patient=COHORT["patient"].replace("p7", f"{WORD}7"),
    **{
        RARE: [NUMBER] + [0] * (len(COHORT) - 1),
        "huge": COHORT["age"].astype(float).mask(COHORT.index == 9, NUMBER * 1e20),
    },
)


@contextmanager
def redis_commands(client):
    commands = []
    with client.monitor() as monitor:

        def listen():
            while (command := monitor.next_command()["command"]) != "ECHO done":
                commands.append(command)

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        try:
            yield commands
        finally:
            client.echo("done")
            listener.join()


def use_and_misuse(api):
    """Every kind of job, and then errors. Returns what the errors told the user."""
    furnished = Furnished(api, MARKED)
    dataset, predictions = furnished.dataset, furnished.path("/v1/models/{id}/predictions")
    for route in ("/v1/datasets/{id}/aggregations", "/v1/explanations", "/v1/rashomon-sets/{id}/cuts"):
        furnished.run(route)
    rows = [ROWS[0] | {"ward": f"{WORD} east", "noise": NUMBER}]
    api.answer(predictions, {"rows": rows} | FORCE)
    method = {"type": "ceteris_paribus", "rows": rows} | FORCE
    api.run("/v1/explanations", {"model_ids": [furnished.ids["/v1/models"]], "method": method})
    for path in (
        f"/v1/datasets/{dataset['id']}/rows",
        f"/v1/models/{WORD}",
        f"/{WORD}",
        f"/v1/jobs?{WORD}=1",
    ):
        api.get(path)
    words = api.upload(MARKED.assign(age=[f"{WORD}{row % 3}" for row in MARKED.index]), name=f"{WORD}.csv")
    wild = {"model": {"family": "linear"}, "outcome": {"type": "continuous", "column": "huge"}}
    outcome = {"type": "binary", "column": "ward"}
    broken = {"Content-Type": "multipart/form-data; boundary=b"}
    answers = [
        api.send_file(f'a,b\n1,2\n"{WORD},{NUMBER},3\n4,5,6,{WORD}\n'.encode(), name=f"{WORD}.csv"),
        api.send_file(f"PK\x03\x04{WORD}".encode(), name=f"{WORD}.xlsx"),
        api.send_file(f"PAR1{WORD}PAR1".encode(), name=f"{WORD}.parquet"),
        api.send_file(f'[{{"a": {WORD}}}]'.encode(), name=f"{WORD}.json"),
        api.send_file(f"$FL2{WORD}".encode() * 30, name=f"{WORD}.sav"),
        api.post("/v1/datasets", files={"file": (f"{WORD}.csv", WORD.encode())}),
        api.post("/v1/datasets", content=f"--b\r\n{WORD} {NUMBER}\r\n\r\n", headers=broken),
        api.post(predictions, json={"rows": [ROWS[0] | {"age": WORD}]} | FORCE),
        api.post(predictions, json={"rows": [[WORD, NUMBER]], WORD: 1}),
        api.post(predictions, content=f'{{"rows": {WORD}'),
        api.post(furnished.path("/v1/models/{id}/batch-predictions"), json={"dataset_id": words["id"]}),
        api.post("/v1/models", json=model_request(dataset, outcome=outcome, features=["age"])),
        api.post("/v1/models", json=model_request(dataset, **wild)),
        api.post("/v1/models", json=model_request(dataset, model={"family": "logistic"}, features=[RARE])),
        api.post(
            "/v1/rashomon-sets", json=search_request(dataset, search_space={"xgboost": {"reg_alpha": 1e9}})
        ),
    ]
    return [api.wait(one.json())["error"] if one.status_code == 202 else one.json() for one in answers]


def test_a_marker_reaches_no_log_message_metric_or_audit_event(stack):
    with closing(stack.api_for("marked")) as api, redis_commands(stack.redis.client) as commands:
        errors = use_and_misuse(api)
        audit = api.get("/v1/audit-events", params={"limit": 1000}).text

    assert sum(map(bool, errors)) >= 10
    assert WORD in json.dumps(errors)
    assert [error["type"] for error in errors[-2:]] == ["urn:plurisk:problem:fit-failed"] * 2
    bodies = [
        json.loads(base64.b64decode(one)) for one in re.findall(r'"body": "([^"]+)"', "\n".join(commands))
    ]
    assert len(bodies) > 20
    for (step_id,), keywords, extras in bodies:
        assert re.fullmatch("step_[0-9a-f]+", step_id)
        assert not keywords
        assert not any(extras.values())
    places = {
        "logs": stack.logs(),
        "PostgreSQL's log": stack.postgres.process.output(),
        "Redis": "\n".join(commands),
        "metrics": stack.api.get("/metrics").text,
        "audit": audit,
    }
    for place, text in places.items():
        assert not re.findall(rf".*(?:{WORD}|7319\.531|7\.319531).*", text, re.IGNORECASE), place


def test_a_librarys_message_and_an_exceptions_text_are_withheld():
    error = ValueError(WORD)
    for logger, message in (
        ("asyncio", f"A task failed with {error!r}"),
        ("plurisk_worker.runner", "failed"),
    ):
        record = logging.LogRecord(
            logger, logging.ERROR, "file.py", 1, message, (), (ValueError, error, None)
        )
        line = JsonFormatter().format(record)
        assert WORD not in line
        assert json.loads(line)["error"] == "ValueError"


def row_counts(database):
    with database.read() as session:
        return {
            name: session.scalar(select(func.count()).select_from(Base.metadata.tables[name]))
            for name in ("resources", "dependencies", "chunks", "job_inputs")
        }


def test_a_cascade_cancels_jobs_and_removes_every_row_and_cached_copy(stack):
    def all_ended():
        return all(
            f'plurisk_jobs{{status="{one}"}} 0.0' in stack.api.get("/metrics").text
            for one in ("queued", "running")
        )

    wait_for(all_ended, "other tests' jobs")
    before, loader = row_counts(stack.store), Loader(stack.store, 2**20)
    with closing(stack.api_for("deleting")) as api:
        furnished = Furnished(api, MARKED)
        furnished.run("/v1/datasets/{id}/aggregations")
        path, model_id = f"/v1/datasets/{furnished.dataset['id']}", furnished.ids["/v1/models"]
        loader.cached(model_id, "copy", lambda: ("held", 1))
        job = api.start("/v1/rashomon-sets", search_request(furnished.dataset, trials=500))
        wait_for(lambda: api.fetch(f"/v1/jobs/{job['id']}")["progress"]["done"] > 2, "working data")

        expect(api.delete(path), 409)
        expect(api.delete(path, params={"cascade": True}), 204)

        assert api.fetch(f"/v1/jobs/{job['id']}")["status"] == "cancelled"
        api.refusal(f"/v1/models/{model_id}/predictions", {"rows": ROWS}, 404)
        expect(api.delete(furnished.path("/v1/datasets/{id}")), 204)
        expect(api.delete(f"/v1/datasets/{furnished.second['id']}"), 204)
        deleted = {one["resource_id"] for one in api.fetch("/v1/audit-events", action="delete")["items"]}
    assert deleted >= set(furnished.ids.values()) - {furnished.ids["/v1/jobs"]}
    assert row_counts(stack.store) == before
    loader.forget_deleted()
    assert loader.cached(model_id, "copy", lambda: ("dropped", 1)) == "dropped"


def test_a_deleted_cohort_is_in_none_of_the_embedded_files(embedded):
    def holders():
        files = embedded.settings["data_dir"].iterdir()
        return [file.name for file in files if WORD.encode() in file.read_bytes()]

    dataset = embedded.api.upload(MARKED)
    embedded.api.run("/v1/models", model_request(dataset))
    assert holders()
    assert not any(name.startswith("broker") for name in holders())
    expect(embedded.api.delete(f"/v1/datasets/{dataset['id']}", params={"cascade": True}), 204)
    assert holders() == []
    assert WORD not in embedded.logs()
