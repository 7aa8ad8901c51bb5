"""Requests a second on PostgreSQL, beside a bare FastAPI route. The load comes from `wrk`, on loopback."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from statistics import median

import httpx

from benchmarks.harness import HERE, Row, icu_cohort, report
from benchmarks.services import running, timed_study
from tests.support.processes import Process, free_port, wait_for
from tests.support.service import Service

CONNECTIONS, SECONDS, REPEATS = 16, 4, 3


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


def main() -> None:
    frame = icu_cohort()
    patient = json.dumps(
        {
            "rows": [frame.head(1).astype(object).where(frame.head(1).notna(), None).iloc[0].to_dict()],
            "threshold": 0.2,
        }
    )
    # Ten models as large as those that the full search keeps.
    space = {
        "rounds": 550,
        "max_depth": 8,
        "eta": 0.02,
        "subsample": 0.7,
        "min_child_weight": 4,
        "reg_alpha": 0.1,
    }
    with running(workers=2) as service:
        found = timed_study(service, frame, trials=10, folds=2, search_space={"xgboost": space}).found
        assert len(found["members"]) == 10
        key, port = service.api_for("default", "read").headers["Authorization"], free_port()
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "benchmarks.bare_api:app",
            "--port",
            port,
            "--no-access-log",
        ]
        service.processes.append(
            Process(command, service.folder / "bare.log", env=service.environment(), cwd=HERE.parent)
        )
        bare = f"http://127.0.0.1:{port}/jobs/{found['job_id']}"
        wait_for(lambda: answers(bare), "the bare route")
        predictions = f"/v1/rashomon-sets/{found['id']}/predictions"
        service.api.answer(predictions, json.loads(patient))
        loads = [
            (bare, None),
            (f"{service.url}/v1/jobs/{found['job_id']}", None),
            (service.url + predictions, patient),
        ]
        runs = [[throughput(service, url, key, body) for url, body in loads] for _ in range(REPEATS)]
    theirs, polling, predicting = map(median, zip(*runs, strict=True))
    report(
        "serving",
        [
            Row(
                work,
                "a bare FastAPI route",
                f"{ours:,.0f} /s",
                f"{theirs:,.0f} /s",
                ours / theirs,
                f"at least {share:.2f}",
                ours / theirs >= share,
            )
            for work, ours, share in [
                ("Polling a job", polling, 1 / 2),
                ("One patient over ten models", predicting, 1 / 3),
            ]
        ],
    )


if __name__ == "__main__":
    main()
