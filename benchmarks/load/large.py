"""Cheap requests about large or awkward cohorts."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import psutil

from benchmarks.load.rig import Rig
from benchmarks.services import peak_gigabytes

DIED = {"outcome": {"type": "binary", "column": "died"}}


def _cohort(rows: int, features: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, features)).round(2)).add_prefix("g")
    return frame.assign(died=1 * (frame.g0 + frame.g1 + rng.normal(size=rows) > 0))


def _uploaded(rig: Rig, frame: pd.DataFrame) -> str:
    dataset_id: str = rig.api.upload(frame.to_parquet())["id"]
    rig.restart_api()
    return dataset_id


def _timed(rig: Rig, work: Callable[[], Any]) -> tuple[str, Any]:
    """The second time, once the API has loaded its libraries."""
    api = psutil.Process(rig.gateway.popen.pid)
    work()
    start, used = time.perf_counter(), sum(api.cpu_times()[:2])
    answer = work()
    seconds = time.perf_counter() - start, sum(api.cpu_times()[:2]) - used
    return "{:.1f} s, {:.1f} s of them on the processor".format(*seconds), answer


def summary(rig: Rig) -> str:
    """A Table 1 of 200 categories in 50 groups, with 8 levels each and with 50"""
    rng, found = np.random.default_rng(0), []
    for levels in (8, 50):
        frame = pd.DataFrame(rng.integers(levels, size=(20_000, 200)).astype(str)).radd("L").add_prefix("c")
        path = f"/v1/datasets/{_uploaded(rig, frame.assign(group=rng.integers(50, size=20_000)))}/summary"
        found.append(_timed(rig, lambda path=path: rig.api.get(f"{path}?by=group").raise_for_status())[0])  # type: ignore[misc]
    return "; ".join(found)


def one_explanation(rig: Rig) -> str:
    """One patient's explanation by an SVM of 500 features"""
    frame = _cohort(2_000, 500)
    asked = {"dataset_id": _uploaded(rig, frame), "model": {"family": "svm", "cost": 1}, "folds": 2}
    path = f"/v1/models/{rig.api.run('/v1/models', asked | DIED)['id']}/explanations"
    return _timed(rig, lambda: rig.api.answer(path, {"rows": [frame.iloc[0].to_dict()], "force": True}))[0]


def dry_runs(rig: Rig) -> str:
    """`study-checks` on 5 million rows, and on 20,000 columns"""
    found = []
    for shape in ((5_000_000, 3), (100, 19_999)):
        asked = {"dataset_id": _uploaded(rig, _cohort(*shape))} | DIED
        found.append(_timed(rig, lambda asked=asked: rig.api.answer("/v1/study-checks", asked))[0])  # type: ignore[misc]
    return "; ".join(found)


def _study(rig: Rig, frame: pd.DataFrame, **more: Any) -> str:
    asked = {"dataset_id": _uploaded(rig, frame)} | DIED | more
    rig.restart_worker()
    start = time.perf_counter()
    study = rig.api.run("/v1/studies", asked)
    seconds = time.perf_counter() - start
    rig.api.get(f"/v1/studies/{study['id']}/report").raise_for_status()
    return f"{seconds:.0f} s, and {peak_gigabytes(rig):.2f} GB in the largest process: {study['verdict']}"


def many_levels(rig: Rig) -> str:
    """A study of 2,700 rows with a category of 900 levels, and its report"""
    frame = _cohort(2_700, 6).assign(practice=[f"P{k % 900}" for k in range(2_700)])
    return _study(rig, frame, features=[*frame.columns.drop("died")])


def wide_study(rig: Rig) -> str:
    """A study of 100 rows by 20,000 columns, and its report"""
    return _study(rig, _cohort(100, 19_999))
