"""Requests a second on PostgreSQL, beside a bare FastAPI route. The load comes from `wrk`, on loopback."""

import json
import re
import subprocess
import sys
from contextlib import closing, suppress
from statistics import median
from typing import Any

import httpx

from benchmarks.harness import HERE, Row, icu_cohort, report
from benchmarks.services import icu_study, running
from plurisk.store.loader import Loader
from tests.support.processes import Process, free_port, wait_for
from tests.support.service import Service

CONNECTIONS, SECONDS, REPEATS = 16, 2, 3


def throughput(service: Service, url: str, key: str, body: str | None = None) -> float:
    script = service.folder / "request.lua"
    script.write_text("" if body is None else f'wrk.method = "POST"\nwrk.body = [==[{body}]==]\n')
    headers = ["-H", f"Authorization: {key}", "-H", "Content-Type: application/json"]
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", script, *headers, url]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in output, output
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])


def answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def start_bare(service: Service) -> str:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.bare_api:app", "--port", port, "--no-access-log"]
    log = service.folder / "bare.log"
    service.processes.append(Process(command, log, env=service.environment(), cwd=HERE.parent))
    return f"http://127.0.0.1:{port}"


def compared(service: Service, bare_url: str, study: dict[str, Any]) -> list[Row]:
    cohort = icu_cohort()
    recorded = cohort.head(1).astype(object).where(cohort.head(1).notna(), None).to_dict("records")[0]
    complete = cohort.fillna(cohort.median(numeric_only=True)).head(1).to_dict("records")[0]
    # The ten that the study leans on most, which are the dearest to lack.
    with closing(service.database()) as database:
        model = Loader(database, 1).model(study["consensus_model_id"])
    assert model.influence
    gaps = dict.fromkeys(model.features[j].name for j in model.influence.sizes.argsort()[-10:])
    patient = {"rows": [complete]}
    key, bare = (
        service.api_for("default", "read").headers["Authorization"],
        f"{bare_url}/jobs/{study['job_id']}",
    )
    wait_for(lambda: answers(bare), "the bare route")
    through_set = f"/v1/rashomon-sets/{study['rashomon_set_id']}/predictions"
    through_study = f"/v1/studies/{study['id']}/predictions"
    service.api.answer(through_set, patient)
    assert "interval" in service.api.answer(through_study, patient)["predictions"][0]
    works = [
        ("Polling a job", 1 / 2, f"/v1/jobs/{study['job_id']}", None),
        ("A complete patient through the study's set", 1 / 3, through_set, json.dumps(patient)),
        ("A complete patient through a study, with the interval", 1 / 4, through_study, json.dumps(patient)),
    ]
    loads = [(bare, None), *((service.url + path, body) for _, _, path, body in works)]
    loads += [
        (service.url + through_study, json.dumps({"rows": [row]})) for row in (complete | gaps, recorded)
    ]
    runs = [[throughput(service, url, key, body) for url, body in loads] for _ in range(REPEATS)]
    theirs, *rates, ten, usual = map(median, zip(*runs, strict=True))
    peer = "a bare FastAPI route"
    return [
        Row(work, peer, f"{ours:,.0f} /s", f"{theirs:,.0f} /s", share, f"at least {goal:.2f}", share >= goal)
        for (work, goal, _, _), ours in zip(works, rates, strict=True)
        for share in [ours / theirs]
    ] + [
        Row(
            work,
            "a complete patient",
            f"{ours:,.0f} /s",
            f"{rates[-1]:,.0f} /s",
            share,
            "at least 0.33",
            share >= 1 / 3,
        )
        for work, ours in [
            ("The same with ten gaps", ten),
            (f"The same with {list(recorded.values()).count(None)} gaps, as recorded", usual),
        ]
        for share in [ours / rates[-1]]
    ]


def main() -> None:
    with running(workers=2) as service:
        study = icu_study(service)
        report("serving", compared(service, start_bare(service), study))


if __name__ == "__main__":
    main()
