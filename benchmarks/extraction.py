"""Fifty million events of 100,000 patients to a dataset, beside a DuckDB query written for just that.

Ours is the whole job, from its request to its stored dataset, with its checks of units, codes and values.
The peer reads the same Parquet files on every core and writes one. Neither time includes the upload.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import HERE, Row, faster, report, timed
from benchmarks.services import peak_gigabytes
from plurisk.core.parallel import core_count
from plurisk.store.loader import Loader
from tests.support.service import Service

T = TypeVar("T")

ACES_PYTHON = HERE.parent / ".venv-aces/bin/python"
EVENTS_EACH, FILE_ROWS, MINUTE = 500, 5_000_000, np.timedelta64(60_000_000, "us")
TESTS = [f"test{k:02}" for k in range(40)]
STATISTICS = {"last": "arg_max(result, taken)", "min": "min(result)", "max": "max(result)"}
STATISTICS |= {"mean": "avg(result)", "std": "stddev(result)", "count": "count(*)"}
RECIPE = {
    "patient_id": "id",
    "index": {"table": "stays", "time": "admitted", "offset": "48h", "keep": ["age", "died"]},
    "features": [
        {"table": "labs", "time": "taken", "variable": "test", "value": "result", "unit": "unit"}
        | {"window": ["-48h", "0h"], "statistics": list(STATISTICS)}
    ],
}
QUERY = f"""
COPY (
  WITH stays AS (SELECT *, admitted + INTERVAL 48 HOUR AS moment FROM $stays),
  long AS (
    SELECT id, test, {", ".join(f'{sql} AS "{name}"' for name, sql in STATISTICS.items())}
    FROM $labs JOIN stays USING (id)
    WHERE taken BETWEEN moment - INTERVAL 48 HOUR AND moment GROUP BY id, test),
  wide AS (
    PIVOT long ON test IN {tuple(TESTS)}
    USING {", ".join(f'any_value("{name}") AS "{name}"' for name in STATISTICS)}
    GROUP BY id)
  SELECT * EXCLUDE admitted FROM stays LEFT JOIN wide USING (id)
) TO $out
"""


def write_records(folder: Path, patients: int, mixed: bool) -> list[Path]:
    """The stays, and then the events. If `mixed`, every file has some of every patient's."""
    rng, count = np.random.default_rng(0), patients * EVENTS_EACH
    admitted = np.datetime64("2020-01-01", "us") + rng.integers(2_000_000, size=patients) * MINUTE
    stays = {"id": np.arange(patients), "admitted": admitted, "age": rng.integers(18, 90, patients)}
    pq.write_table(pa.table(stays | {"died": rng.binomial(1, 0.1, patients)}), folder / "stays.parquet")
    shares, files = 1 / np.arange(4, 4 + len(TESTS)), [folder / "stays.parquet"]
    for first in range(0, count, FILE_ROWS):
        rows = np.arange(first, min(first + FILE_ROWS, count))
        nth, owner = np.divmod(rows, patients) if mixed else np.divmod(rows, EVENTS_EACH)[::-1]
        test = rng.choice(len(TESTS), len(rows), p=shares / shares.sum())
        # Seven minutes apart, so the last sixth come after the moment.
        events = {
            "id": owner,
            "taken": admitted[owner] + (7 * nth + rng.integers(7, size=len(rows))) * MINUTE,
        }
        events |= {
            "test": pa.array(TESTS).take(test),
            "result": (rng.normal(20, 3, len(rows)) * (1 + test / 8)).round(1),
        }
        events["unit"] = pa.array(["mg/dL", "mmol/L", "U/L"]).take(test % 3)
        files.append(folder / f"labs{first}.parquet")
        pq.write_table(pa.table(events), files[-1])
    return files


def by_hand(folder: Path) -> None:
    query = QUERY
    for name, file in {"$stays": "stays.parquet", "$labs": "labs*.parquet", "$out": "out.parquet"}.items():
        query = query.replace(name, f"'{folder / file}'")
    with duckdb.connect(config={"threads": core_count()}) as connection:
        connection.execute(query)


@contextmanager
def uploaded(patients: int, mixed: bool) -> Iterator[tuple[Service, Callable[[], dict[str, Any]]]]:
    """A service that has the records, whose files are in its folder, and its extraction."""
    with tempfile.TemporaryDirectory() as name, Service(Path(name)) as service:
        service.serve(core_count())
        stays, *labs = (
            service.api.upload(file)["id"] for file in write_records(service.folder, patients, mixed)
        )
        request = {"tables": {"stays": stays, "labs": labs}, "recipe": RECIPE}
        yield service, lambda: service.api.run("/v1/extractions", request)


def beside_aces(patients: int) -> Row:
    """It only counts events. MEDS-Tab 0.2.0 has more statistics, but they come out empty on these records."""
    with uploaded(patients, mixed=False) as (service, extract):
        ours, dataset = timed(extract, 3)
        command = [ACES_PYTHON, HERE / "peers/aces_counts.py", service.folder]
        theirs, count = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
        with closing(service.database()) as database:
            table = Loader(database, 1).table(dataset["id"])
            assert count == sum(table.numbers(f"{test}_count").sum() for test in TESTS)
    return faster(f"{patients * EVENTS_EACH:,} events", "ACES, for the counts alone", ours, theirs, None)


def seconds(work: Callable[[], T]) -> tuple[np.ndarray, T]:
    """The least of three runs on the clock, and of this process's and the service's time on the processor."""

    def now() -> np.ndarray:
        every = [own := psutil.Process(), *own.children(recursive=True)]
        return np.array([time.perf_counter(), sum(sum(one.cpu_times()[:2]) for one in every)])

    times = []
    for _ in range(3):
        start, answer = now(), work()
        times.append(now() - start)
    return np.min(times, axis=0), answer


def compared(patients: int, mixed: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """Our `seconds`, the peer's, and the gigabytes of our largest process."""
    with uploaded(patients, mixed) as (service, extract):
        folder = service.folder
        theirs, _ = seconds(lambda: by_hand(folder))
        ours, dataset = seconds(extract)
        rows = pd.DataFrame(service.api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"])
        expected = pd.read_parquet(folder / "out.parquet", filters=[("id", "<", 1000)]).sort_values("id")
        expected = expected.fillna({name: 0 for name in expected if name.endswith("count")})
        for column in expected.columns.drop("moment"):
            np.testing.assert_allclose(
                rows[column].astype(float), expected[column], 1e-9, 1e-9, err_msg=column
            )
        return ours, theirs, peak_gigabytes(service)


def slower(work: str, peer: str, ours: np.ndarray, theirs: np.ndarray, most: float) -> Row:
    ratio, note = ours[0] / theirs[0], f"{ours[1]:.3g} s and {theirs[1]:.3g} s of processor time"
    return Row(
        work, peer, f"{ours[0]:.3g} s", f"{theirs[0]:.3g} s", ratio, f"at most {most}", ratio <= most, note
    )


def main(patients: int = 100_000) -> None:
    rows = []
    for mixed in (False, True):
        (small, _, _), (ours, theirs, peak) = compared(patients // 10, mixed), compared(patients, mixed)
        work = f"{patients * EVENTS_EACH:,} events, {'patients mixed' if mixed else 'by patient'}"
        rows += [
            slower(work, "a DuckDB query", ours, theirs, 2),
            slower(work, "a tenth of them", ours, small, 12),
            Row(work, "the largest process", f"{peak:.2f} GB", "4 GB", peak / 4, "at most 1", peak <= 4),
        ]
    report("extraction", [*rows, beside_aces(patients // 10)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
