"""An embedded service, with a quiet workspace whose requests are timed from outside."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from cachetools.func import ttl_cache

from benchmarks.harness import ICU_QUESTION, synthetic_cohort
from plurisk.processes import Repeating
from tests.support.api import Api
from tests.support.processes import Process, wait_for
from tests.support.service import Service

SLOTS = 2
COHORT = synthetic_cohort(1000, 40)
PATIENT = COHORT.fillna(0).iloc[0].to_dict()


class Rig(Service):
    """`api` is the heavy user's client, and `quiet` another workspace's."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, log_level="WARNING")

    def environment(self, **settings: Any) -> dict[str, str]:
        return super().environment(**settings) | {"OMP_NUM_THREADS": "1"}

    def open(self) -> None:
        assert self.run("migrate").returncode == 0
        self.gateway = self.start_api()
        self.worker = self.start_worker(SLOTS)
        self.quiet = self.api_for("quiet")
        self.api.timeout = self.quiet.timeout = 600
        self.question = {"dataset_id": self.api.upload(COHORT)["id"]} | ICU_QUESTION
        self.small = {"dataset_id": self.quiet.upload(COHORT)["id"], "model": {"family": "logistic"}}
        self.small |= ICU_QUESTION
        # With all its features it would be too extreme to serve.
        served = self.quiet.run("/v1/models", self.small | {"features": ["x0", "x1", "x2", "x3", "x4"]})
        self.prediction = f"/v1/models/{served['id']}/predictions"

    def restart_api(self) -> None:
        """So that no earlier work counts towards its memory, or has filled its caches."""
        self.gateway.kill()
        self.gateway = self.start_api()
        self.quiet.answer(self.prediction, {"rows": [PATIENT]})

    def restart_worker(self) -> None:
        self.worker.kill()
        self.worker = self.start_worker(SLOTS)

    def cancel_all(self) -> None:
        for api in (self.api, self.quiet):
            for status in ("queued", "running"):
                for job in api.fetch("/v1/jobs", status=status, limit=1000)["items"]:
                    api.post(f"/v1/jobs/{job['id']}/cancel")

    def wait_for_full_slots(self) -> None:
        full = f'plurisk_steps_running{{queue="cpu"}} {SLOTS}.0'
        wait_for(lambda: full in self.api.get("/metrics").text, "every slot to be taken")

    def small_model(self, patience: float) -> str:
        start = time.perf_counter()
        job = self.quiet.start("/v1/models", self.small)
        ended = self.quiet.fetch(f"/v1/jobs/{job['id']}", wait=patience)["status"] == "succeeded"
        return f"{time.perf_counter() - start:.1f} s" if ended else f"not done in {patience:g} s"

    @contextmanager
    def probing(self, path: str | None = None) -> Iterator[list[float]]:
        """The seconds that the quiet workspace's predictions, or GETs of `path`, take meanwhile."""
        context, times = multiprocessing.get_context("fork"), []
        stop, (receiver, sender) = context.Event(), context.Pipe(duplex=False)

        def probe() -> None:
            api = Api(self.url, self.quiet.headers["Authorization"].split()[1])
            while not stop.wait(0.02) or not times:
                start = time.perf_counter()
                api.fetch(path) if path else api.answer(self.prediction, {"rows": [PATIENT]})
                times.append(time.perf_counter() - start)
            sender.send(times)

        # A process, so that the load's threads don't delay it.
        (prober := context.Process(target=probe, daemon=True)).start()
        sender.close()
        try:
            yield times
        finally:
            stop.set()
            times += receiver.recv()
            prober.join()


@contextmanager
def opened_rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        rig.open()
        yield rig


@contextmanager
def peak_memory(current: Callable[[], Process]) -> Iterator[list[float]]:
    """Gives the most gigabytes that the process and its children held together, sampled 20 times a second."""
    peak = [0.0]

    @ttl_cache(ttl=1)  # finding them takes much longer than a sample
    def family() -> list[psutil.Process]:
        return [psutil.Process(current().popen.pid), *current().descendants()]

    def sample() -> None:
        with suppress(psutil.Error):
            peak[0] = max(peak[0], sum(one.memory_info().rss for one in family()) / 1e9)

    (sampler := Repeating("sampling", 0.05, sample)).start()
    try:
        yield peak
    finally:
        sampler.stop()


def at_once(count: int, work: Callable[[int], Any]) -> list[Any]:
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))
