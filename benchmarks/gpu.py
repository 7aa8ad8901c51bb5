"""The CUDA tests, three studies with `cpu` and with `auto`, and a thousand small networks beside one.

Without a GPU it says so, and gives no figure.
"""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing

import pandas as pd

from benchmarks.harness import (
    HERE,
    ICU_QUESTION,
    Row,
    faster,
    icu_cohort,
    report,
    small_cohort,
    study_of,
    synthetic_cohort,
    timed,
)
from benchmarks.large import at_most
from benchmarks.services import running, timed_study, warm_up
from plurisk.core.families.base import succeeded
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.recipe import refit_all, resampled
from plurisk.core.parallel import core_count
from plurisk.core.values import Device
from plurisk.jobs.workers import live_slots
from plurisk_worker.gpu import gpu_fault
from tests.support.processes import wait_for
from tests.support.service import Service

# Where `auto` leaves every step to the cores, the two runs differ by chance alone.
NEVER_SLOWER = 0.95


def warm_device(service: Service, device: Device) -> None:
    """Have its worker load both libraries."""

    def is_served() -> bool:
        with closing(service.database()) as database, database.read() as session:
            return device in live_slots(session)

    wait_for(is_served, f"a worker for the {device}")
    question = {"dataset_id": service.api.upload(small_cohort())["id"], "device": device} | ICU_QUESTION
    for family in ("xgboost", "neural_network"):
        assert service.api.run("/v1/models", question | {"model": {"family": family}})["device"] == device


def studies(device: Device, cohorts: Mapping[str, tuple[pd.DataFrame, int, float]]) -> list[Row]:
    """Each cohort comes with how often to time it, and how many times faster `auto` should be."""
    rows = []
    with running() as service:
        warm_up(service)
        warm_device(service, device)
        for name, (frame, repeats, target) in cohorts.items():
            file = frame.to_parquet(index=False)
            # By turns, so that a machine whose speed drifts treats both alike.
            pairs = [
                [timed_study(service, file, device=one).whole for one in ("auto", "cpu")]
                for _ in range(repeats)
            ]
            auto, cpu = map(min, zip(*pairs, strict=True))
            rows.append(faster(f"{name}, with auto", f"cpu, on {core_count()} cores", auto, cpu, target))
    return rows


def networks(device: Device, count: int = 1_000) -> Row:
    """Bootstrap refits at the default settings, from the cohort to the exported models."""
    cohort = study_of(small_cohort()).cohort

    def refit(how_many: int) -> None:
        tasks = (resampled(cohort, NeuralNetwork(), seed) for seed in range(how_many))
        assert len([*map(succeeded, refit_all(tasks, device))]) == how_many

    one, many = (timed(lambda size=size: refit(size), repeats=3)[0] for size in (1, count))  # type: ignore[misc]
    return at_most(f"{count:,} networks of 500 by 20", "one", many, one, 20)


def main() -> None:
    if fault := gpu_fault():
        print(f"There is no GPU that works here, so nothing was measured: {fault}")
        return
    subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu"], cwd=HERE.parent, check=True)
    cohorts = {
        "A study of 500 by 20": (small_cohort(), 3, NEVER_SLOWER),
        "The ICU study": (icu_cohort(), 3, NEVER_SLOWER),
        "A study of 1,000,000 by 50": (synthetic_cohort(1_000_000, 50), 1, 3),
    }
    report("gpu", [*studies("gpu", cohorts), networks("gpu")])


if __name__ == "__main__":
    main()
