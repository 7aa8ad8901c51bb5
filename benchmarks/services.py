"""Starting the real service for a benchmark, and measuring it from outside."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness import ICU_QUESTION, icu_cohort, synthetic_cohort
from plurisk.core.parallel import core_count
from tests.support.servers import Postgres, Redis
from tests.support.service import Service


@dataclass(frozen=True)
class TimedSearch:
    """`search` is from the request until the members are chosen; `whole` from the upload to the distances."""

    search: float
    whole: float
    found: dict[str, Any]
    explanation: dict[str, Any]


@dataclass(frozen=True)
class TimedStudy:
    """Seconds from the start of the upload: until its end, and until the findings."""

    upload: float
    whole: float
    body: dict[str, Any]


@contextmanager
def running(workers: int | None = None) -> Iterator[Service]:
    """The embedded service on all cores or, given `workers`, that many of one thread on PostgreSQL and Redis.

    It has already run a small search, so that no import or compilation is timed.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if workers is None:
            service = stack.enter_context(Service(folder))
            service.serve(core_count())
        else:
            postgres, redis = (
                stack.enter_context(closing(Postgres())),
                stack.enter_context(closing(Redis(folder))),
            )
            service = stack.enter_context(
                Service(folder, database_url=postgres.new_database(), broker_url=redis.url)
            )
            service.environment = _with_one_thread(service.environment)
            service.deploy(workers)
        timed_search(service, synthetic_cohort(1000, 40), trials=20, search_space={"xgboost": {"rounds": 30}})
        yield service


def _with_one_thread(environment: Any) -> Any:
    return lambda **settings: environment(**settings) | {"OMP_NUM_THREADS": "1"}


def timed_search(service: Service, frame: pd.DataFrame, **request: Any) -> TimedSearch:
    api, file = service.api, frame.to_csv(index=False).encode()
    start = time.perf_counter()
    dataset = api.upload(file)
    asked = time.perf_counter()
    job = api.start("/v1/rashomon-sets", {"dataset_id": dataset["id"]} | ICU_QUESTION | request)
    while job["progress"]["stage"] == "search" and job["finished_at"] is None:
        time.sleep(0.25)
        job = api.fetch(f"/v1/jobs/{job['id']}")
    searched = time.perf_counter()
    found = api.result(job)
    explanation = api.fetch(f"/v1/explanations/{found['explanation_id']}")
    return TimedSearch(searched - asked, time.perf_counter() - start, found, explanation)


def timed_study(service: Service, file: bytes, **request: Any) -> TimedStudy:
    api, start = service.api, time.perf_counter()
    dataset = api.upload(file)
    uploaded = time.perf_counter()
    job = api.start("/v1/studies", {"dataset_id": dataset["id"], "threshold": 0.2} | ICU_QUESTION | request)
    body = api.result(job)
    return TimedStudy(uploaded - start, time.perf_counter() - start, body)


def warm_up(service: Service) -> None:
    """A tiny study, which has every process load every library."""
    frame = synthetic_cohort(200, 40).filter(regex="^x[0-2]$|_")
    timed_study(service, csv(frame), bootstraps=0, folds=2, members=4)


def csv(frame: pd.DataFrame) -> bytes:
    return frame.to_csv(index=False).encode()


def consensus_loss(service: Service, study: TimedStudy, unseen: pd.DataFrame) -> float:
    asked = {"model_ids": [study.body["consensus_model_id"]], "dataset_id": service.api.upload(unseen)["id"]}
    return service.api.run("/v1/evaluations", asked)["models"][0]["metrics"]["log_loss"]["value"]


def icu_study(service: Service) -> dict[str, Any]:
    """The ICU study at its defaults, with a hundred refits for the interval."""
    request = {"dataset_id": service.api.upload(icu_cohort())["id"], "threshold": 0.2}
    return service.api.run("/v1/studies", request | ICU_QUESTION)


def peak_gigabytes(service: Service) -> float:
    """The most that any one of its processes has held in memory, by Linux's own record."""
    alive = [one for one in service.processes if one.popen.poll() is None]
    pids = [pid for p in alive for pid in (p.popen.pid, *(child.pid for child in p.descendants()))]
    peaks = re.findall(r"VmHWM:\s+(\d+) kB", "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids))
    return max(map(int, peaks)) * 1024 / 1e9


def time_methods(service: Service, found: dict[str, Any], frame: pd.DataFrame) -> dict[str, float]:
    """Each method that applies to trees, with its defaults, over a set. Local ones explain 10 patients."""
    patients = frame.head(10)
    rows = {"rows": patients.astype(object).where(patients.notna(), None).to_dict("records")}
    overall = [
        "partial_dependence",
        "accumulated_local_effects",
        "lek_profile",
        "permutation",
        "subset_permutation",
        "shapley_effects",
    ]
    methods = [{"type": name} for name in overall] + [
        {"type": name} | rows for name in ("ceteris_paribus", "shap", "lime")
    ]
    seconds = {}
    for method in methods:
        start = time.perf_counter()
        service.api.run("/v1/explanations", {"rashomon_set_id": found["id"], "method": method})
        seconds[method["type"]] = time.perf_counter() - start
    return seconds
