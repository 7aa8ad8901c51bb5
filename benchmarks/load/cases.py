"""Each case loads the service in one way, and says what came of it."""

import socket
import time
from contextlib import ExitStack, closing
from functools import cache

import numpy as np
import pandas as pd
import psutil
from sqlalchemy import text

from benchmarks.harness import ICU_QUESTION, synthetic_cohort
from benchmarks.load import large
from benchmarks.load.rig import COHORT, PATIENT, SLOTS, Rig, at_once, peak_memory
from tests.support.service import KEY

_ENDLESS = {"family": "neural_network", "epochs": 100_000, "width": 128, "hidden_layers": 2}


@cache
def _long_dataset(rig: Rig) -> str:
    return rig.api.upload(synthetic_cohort(400_000, 40).iloc[:, -12:])["id"]


@cache
def _wide_dataset(rig: Rig) -> str:
    frame = pd.DataFrame(np.random.default_rng(0).integers(10, size=(1000, 19_993), dtype=np.int8))
    return rig.api.upload(frame.add_prefix("g"))["id"]


@cache
def _cox_model(rig: Rig) -> str:
    frame = COHORT.assign(days=np.random.default_rng(0).uniform(1, 1000, len(COHORT)))
    outcome = {"type": "time_to_event", "time": "days", "event": "in_hospital_death", "horizon": 365}
    request = {"dataset_id": rig.api.upload(frame)["id"], "outcome": outcome, "features": ["x0", "x4"]}
    return rig.api.run("/v1/models", request | {"model": {"family": "cox"}})["id"]


@cache
def _small_set(rig: Rig) -> str:
    return rig.api.run("/v1/rashomon-sets", rig.question | {"trials": 10, "families": ["ridge"]})["id"]


def backlog(rig: Rig) -> str:
    """Another workspace's small model behind 100 searches, and the steps left once they are cancelled"""
    for seed in range(100):
        rig.api.start("/v1/rashomon-sets", rig.question | {"strategy": "random", "seed": seed})
    rig.wait_for_full_slots()
    time.sleep(5)
    took = rig.small_model(30)
    rig.cancel_all()
    with closing(rig.database()) as database, database.read() as session:
        return f"{took}; {session.scalar(text('SELECT count(*) FROM steps')):,} steps"


def long_steps(rig: Rig) -> str:
    """The same model, while long fits hold every slot"""
    rig.api.start("/v1/models", rig.question | {"model": _ENDLESS})
    rig.wait_for_full_slots()
    time.sleep(5)
    return rig.small_model(30)


def refusals(rig: Rig) -> str:
    """The slowest answer to three costly models, on 400,000 rows"""
    question = {"dataset_id": _long_dataset(rig)} | ICU_QUESTION
    models = [
        {"family": "neural_network", "hidden_layers": 8, "width": 2048, "epochs": 100_000},
        {"family": "random_forest", "trees": 10_000},
        {"family": "xgboost", "rounds": 20_000, "max_depth": 30},
    ]
    answers = [rig.api.post("/v1/models", json=question | {"model": one, "folds": 50}) for one in models]
    statuses = ", ".join(str(one.status_code) for one in answers)
    return f"{statuses} in {max(one.elapsed.total_seconds() for one in answers):.2f} s"


def wide_rows(rig: Rig) -> str:
    """1,000 rows of 19,993 columns, and the slowest health check"""
    path = f"/v1/datasets/{_wide_dataset(rig)}/rows?limit=1000"
    with rig.probing("/health/live") as times:
        size = len(rig.api.get(path).content)
    return f"{size / 1e6:.0f} MB; {max(times):.2f} s"


def fhir(rig: Rig) -> str:
    """FHIR for 1,000 rows by 1,000 times"""
    body = {"rows": [PATIENT] * 1000, "times": np.linspace(1, 900, 1000).round(1).tolist()}
    answer = rig.api.post(
        f"/v1/models/{_cox_model(rig)}/predictions", json=body, headers={"Accept": "application/fhir+json"}
    )
    return (
        f"{answer.status_code}, {len(answer.content) / 1e6:.0f} MB in {answer.elapsed.total_seconds():.2f} s"
    )


def uploads(rig: Rig) -> str:
    """The slowest prediction during 16 uploads of 81 MB at once"""
    header, _, rows = COHORT.to_csv(index=False).encode().partition(b"\n")
    file = header + b"\n" + rows * (81_000_000 // len(rows))
    with rig.probing() as times:
        assert set(at_once(16, lambda _: rig.api.send_file(file).status_code)) == {202}
    return f"{max(times):.2f} s"


def _reports(rig: Rig, count: int) -> list[str]:
    """Different pages: one set's report, at as many thresholds."""
    return [f"/v1/rashomon-sets/{_small_set(rig)}/report?threshold={0.1 + k / 1000}" for k in range(count)]


def first_reports(rig: Rig) -> str:
    """12 first requests for a report at once"""
    (path,) = _reports(rig, 1)
    answers = at_once(12, lambda _: rig.api.get(path))
    assert {one.status_code for one in answers} == {200}
    return f"{max(one.elapsed.total_seconds() for one in answers):.1f} s"


def capped_report(rig: Rig) -> str:
    """A report, with 5 GB of address space"""
    (path,) = _reports(rig, 1)
    psutil.Process(rig.gateway.popen.pid).rlimit(psutil.RLIMIT_AS, (5 * 10**9,) * 2)
    return str(rig.api.get(path).status_code)


def _against_idle(rig: Rig, loaded: list[float]) -> str:
    with rig.probing() as idle:
        time.sleep(4)
    slow, usual = (1000 * np.quantile(times, 0.95) for times in (loaded, idle))
    return f"{slow:.0f} ms, {slow / usual:.1f} times idle; slowest {max(loaded):.2f} s"


def many_reports(rig: Rig) -> str:
    """Predictions' 95th percentile, during 60 different reports at once"""
    first, *paths = _reports(rig, 61)
    rig.api.get(first)
    with rig.probing() as times:
        assert set(at_once(60, lambda k: rig.api.get(paths[k]).status_code)) == {200}
    return _against_idle(rig, times)


def long_polls(rig: Rig) -> str:
    """The same, while 900 long polls arrive and wait"""
    rig.worker.stop()
    job = rig.api.start("/v1/models", rig.question | {"model": {"family": "logistic"}})
    poll = (
        f"GET /v1/jobs/{job['id']}?wait=60 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n\r\n"
    )
    with ExitStack() as polls, rig.probing() as times:
        for _ in range(900):
            polls.enter_context(socket.create_connection(("127.0.0.1", rig.port))).sendall(poll.encode())
        time.sleep(8)
    rig.api.post(f"/v1/jobs/{job['id']}/cancel")
    time.sleep(3)
    result = _against_idle(rig, times)
    rig.worker = rig.start_worker(SLOTS)
    return result


def audit_filter(rig: Rig) -> str:
    """One resource's events among a million"""
    fill = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000) "
        "INSERT INTO audit_events "
        "(id, workspace, key_id, action, route, resource_id, request_id, created_at) SELECT "
        "printf('aud_%034x', i), 'default', 'key', 'read', 'GET', printf('ds_%034x', i), 'req', 1 FROM n"
    )
    with closing(rig.database()) as database, database.write() as session:
        session.execute(text(fill))
    answers = [rig.api.get("/v1/audit-events", params={"resource_id": f"ds_{7:034x}"}) for _ in range(3)]
    assert len(answers[0].json()["items"]) == 1
    return f"{1000 * min(one.elapsed.total_seconds() for one in answers):.0f} ms"


def bins(rig: Rig) -> str:
    """A worker's growth over 40 values of `max_bin`, with a cache of 0.1 GB"""
    question = {"dataset_id": rig.api.upload(synthetic_cohort(50_000, 50))["id"], "folds": 2} | ICU_QUESTION
    question |= {"keep": {"rule": "top", "count": 1}, "profile": {"points": 2}}
    space = {"rounds": 1, "max_depth": 2, "reg_alpha": 0, "max_bin": {"low": 16, "high": 250}}
    rig.worker.stop()
    rig.worker, peaks = rig.start_worker(1, cache_bytes=10**8), []
    for trials in (1, 40):
        with peak_memory(lambda: rig.worker) as peak:
            rig.api.run(
                "/v1/rashomon-sets", question | {"trials": trials, "search_space": {"xgboost": space}}
            )
        peaks += peak
    rig.worker.stop()
    rig.worker = rig.start_worker(SLOTS)
    return f"{peaks[1] - peaks[0]:.2f} GB"


def one_search(rig: Rig) -> str:
    """A search of 20 trials alone: the time, and the processor time of the whole service"""

    def used() -> float:
        family = [psutil.Process(one.popen.pid) for one in (rig.gateway, rig.worker)]
        return sum(sum(one.cpu_times()[:2]) for one in (*family, *rig.worker.descendants()))

    rig.api.run("/v1/rashomon-sets", rig.question | {"trials": 4, "keep": {"rule": "top", "count": 2}})
    start, before = time.perf_counter(), used()
    rig.api.run("/v1/rashomon-sets", rig.question | {"trials": 20})
    return f"{time.perf_counter() - start:.1f} s; {used() - before:.1f} s"


CASES = (
    *(first_reports, capped_report, many_reports, long_polls, fhir, wide_rows, one_search),
    *(backlog, long_steps, bins, refusals, uploads, audit_filter),
    *(large.summary, large.one_explanation, large.dry_runs, large.many_levels, large.wide_study),
)
