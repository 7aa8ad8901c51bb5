"""The client against a stand-in that fails as networks and proxies do."""

import hashlib
import json
import os
import threading
import time
import tracemalloc
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from plurisk import Client
from plurisk.client import ClientError, JobCancelledError, JobTimeoutError, ProblemError, UnreachableError

JOB = {
    "id": "job_1",
    "kind": "dataset",
    "status": "queued",
    "progress": {"stage": "read", "done": 0, "total": 1},
    "created_at": "2030-01-01T00:00:00Z",
    "from_a_later_release": 1,
} | dict.fromkeys(["result_id", "result_url", "error", "started_at", "finished_at"])
HANG_UP = None


@pytest.fixture
def flaky(monkeypatch):
    """It gives its `answers` in turn, each (status, headers, body), and notes the requests and the pauses."""
    state = SimpleNamespace(answers=[], requests=[], pauses=[])

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            digest, left = hashlib.sha256(), int(self.headers.get("content-length", 0))
            while left and (chunk := self.rfile.read(min(left, 65536))):
                digest.update(chunk)
                left -= len(chunk)
            state.requests.append((self.path, self.headers["idempotency-key"], digest.hexdigest()))
            if (answer := state.answers.pop(0)) is not HANG_UP:
                self.send_response_only(answer[0])
                for header in answer[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(answer[2]).encode())

        do_GET = do_POST = do_DELETE = answer

    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=state.pauses.append))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        with Client(f"{state.url}/behind/proxy/", "key", progress=False) as state.client:
            yield state
        server.shutdown()


def test_an_upload_is_streamed_whole_each_time_under_one_key(flaky, tmp_path):
    (path := tmp_path / "big.csv").write_bytes(content := os.urandom(20_000_000))
    later = formatdate(time.time() + 100, usegmt=True)
    flaky.answers += [HANG_UP, (502, {}, ""), (429, {"Retry-After": "7"}, "")]
    flaky.answers += [(503, {"Retry-After": later}, ""), (504, {"Retry-After": "soon"}, ""), (202, {}, JOB)]
    tracemalloc.start()
    pending = flaky.client.datasets.upload(path, missing=[-1, "?"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    ((url, key, digest),) = set(flaky.requests)
    assert (len(flaky.requests), pending.job.id) == (6, "job_1")
    assert url == "/behind/proxy/v1/datasets?name=big.csv&missing=-1&missing=%3F"
    assert digest == hashlib.sha256(content).hexdigest()
    assert peak < len(content) / 4
    assert flaky.pauses[0] < flaky.pauses[1] < flaky.pauses[2] == 7
    assert 30 < flaky.pauses[3] <= 100

    flaky.answers += [(202, {}, JOB)]
    flaky.client.datasets.upload(path)
    assert flaky.requests[-1][1] not in (key, None)


def test_a_pipe_is_sent_whole_again(flaky, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[b"a,b\n1,2\n"], daemon=True).start()
    flaky.answers += [HANG_UP, (202, {}, JOB)]
    flaky.client.datasets.upload(pipe)
    assert [digest for *_, digest in flaky.requests] == [hashlib.sha256(b"a,b\n1,2\n").hexdigest()] * 2


@pytest.mark.parametrize(
    ("answer", "attempts", "error"),
    [
        (HANG_UP, 6, UnreachableError),
        ((503, {}, "<html>"), 6, ProblemError),
        ((503, {"Retry-After": "86400"}, ""), 1, ProblemError),
        ((500, {}, ""), 1, ProblemError),
        ((302, {"Location": "/login"}, ""), 1, ProblemError),
        ((200, {}, "a login page"), 1, ClientError),
    ],
)
def test_it_gives_up(flaky, answer, attempts, error):
    flaky.answers += [answer] * 10
    with pytest.raises(error):
        flaky.client.jobs.get("job_1")
    assert len(flaky.requests) == attempts


def test_a_deletion_whose_answer_was_lost_has_succeeded(flaky):
    flaky.answers += [HANG_UP, (404, {}, ""), (404, {}, "")]
    flaky.client.models.delete("mdl_1")
    with pytest.raises(ProblemError, match="404"):
        flaky.client.models.delete("mdl_1")


def test_an_id_stays_one_segment_of_the_path(flaky):
    flaky.answers += [(204, {}, "")]
    flaky.client.models.delete("a?cascade=true#é")
    assert flaky.requests[0][0].endswith("/v1/models/a%3Fcascade%3Dtrue%23%C3%A9?cascade=false")
    for no_id in ("", "..", "../datasets/ds_1"):
        with pytest.raises(ClientError, match="not an id"):
            flaky.client.models.delete(no_id)


def test_a_wait_can_time_out_or_meet_a_cancellation(flaky, capsys):
    flaky.answers += [
        (200, {}, JOB),
        (200, {}, JOB | {"status": "cancelled", "finished_at": JOB["created_at"]}),
    ]
    with pytest.raises(JobTimeoutError, match="still queued"):
        flaky.client.jobs.wait("job_1", timeout=0)
    assert capsys.readouterr().err == ""
    with pytest.raises(JobCancelledError), Client(flaky.url, "key") as loud:
        loud.jobs.wait("job_1")
    assert "cancelled, 0 of 1 steps" in capsys.readouterr().err


def test_settings_come_from_the_environment(flaky, monkeypatch):
    monkeypatch.setenv("PLURISK_URL", flaky.url)
    monkeypatch.setenv("PLURISK_API_KEY", "secret\n")
    monkeypatch.setenv("HTTP_PROXY", flaky.url)
    flaky.answers += [(200, {}, JOB)]
    with Client() as client:
        client.jobs.get("job_1")
    assert flaky.requests[0][0] == "/v1/jobs/job_1", "a proxy would have been sent the whole URL"
    assert "secret" not in repr(client)
    with pytest.raises(ClientError, match="PLURISK_URL"):
        Client("localhost")
    monkeypatch.delenv("PLURISK_API_KEY")
    with pytest.raises(ClientError, match="PLURISK_API_KEY"):
        Client()
