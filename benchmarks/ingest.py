"""A clean CSV beside pandas.read_csv: the reader alone, and then from upload to stored dataset.

`python -m benchmarks.ingest [ROWS]` ingests a tenth of ROWS and then ROWS, by 100 columns.
"""

import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.harness import Row, report, synthetic_cohort, timed
from plurisk.core.limits import Limits
from plurisk.core.tables.options import ReadOptions
from plurisk.core.tables.reading import read_table
from tests.support.api import expect
from tests.support.service import Service


@dataclass(frozen=True)
class Ingest:
    """Seconds, and the growth of resident memory in MB."""

    reader: float
    ours: float
    pandas: float
    api: float
    worker: float


@contextmanager
def growth(processes: list[psutil.Process]) -> Iterator[dict[int, float]]:
    """By process id, the most MB that it has held beyond what it held at the start."""
    start = {process.pid: process.memory_info().rss for process in processes}
    grown, done = dict.fromkeys(start, 0.0), threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    now = (process.memory_info().rss - start[process.pid]) / 1e6
                    grown[process.pid] = max(grown[process.pid], now)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield grown
    finally:
        done.set()
        watcher.join()


def read(path: Path) -> int:
    with path.open("rb") as file:
        return read_table(file, path.name, ReadOptions(), Limits()).table.row_count


def ingest(rows: int, folder: Path) -> Ingest:
    """A fresh service for each size, so that none inherits another's memory."""
    path = folder / "cohort.csv"
    header, body = synthetic_cohort(rows // 10, 98).to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.writelines([header, "\n", *[body] * 10])
    theirs, shape = timed(lambda: pd.read_csv(path).shape, repeats=3)
    reader, count = timed(lambda: read(path), repeats=3)
    assert count == shape[0]

    others = set(psutil.Process().children(recursive=True))
    with Service(folder) as service:
        service.serve()
        service.api.upload(b"age,bmi\n70,22.5\n")
        processes = list(set(psutil.Process().children(recursive=True)) - others)
        serving = {p.pid for p in processes if any(c.laddr.port == service.port for c in p.net_connections())}

        def upload() -> dict:
            with path.open("rb") as file:
                response = service.api.post("/v1/datasets", content=iter(partial(file.read, 2**20), b""))
            return service.api.result(expect(response, 202))

        with growth(processes) as grown:
            ours, dataset = timed(upload)
    assert (dataset["row_count"], len(dataset["columns"])) == shape
    api = max(grown.pop(pid) for pid in serving)
    return Ingest(reader, ours, theirs, api, max(grown.values()))


def main(rows: int = 1_000_000) -> None:
    results, table = [], []
    for size in (rows // 10, rows):
        with tempfile.TemporaryDirectory() as folder:
            results.append(found := ingest(size, Path(folder)))
        work = f"{size:,} rows by 100 columns"
        # Costs that don't grow with the file weigh more on the smaller one.
        whole = 4 if size == rows else 5
        for what, seconds, most in (("Read", found.reader, 3), ("Upload, read and store", found.ours, whole)):
            ratio, times = seconds / found.pandas, (f"{seconds:.3g} s", f"{found.pandas:.3g} s")
            table.append(
                Row(f"{what} {work}", "pandas.read_csv", *times, ratio, f"at most {most}", ratio <= most)
            )
        table += [
            Row(
                f"API growth, {work}",
                "the bound",
                f"{found.api:.0f} MB",
                "100 MB",
                found.api / 100,
                "below 1",
                found.api < 100,
            ),
        ]
    small, large = results
    for what, unit, one, ten, most in (
        ("Time", "s", small.ours, large.ours, 12),
        ("Worker growth", "MB", small.worker, large.worker, 10),
    ):
        amounts = f"{ten:,.1f} {unit}", f"{one:,.1f} {unit}"
        table.append(
            Row(
                f"{what}, ten times the rows",
                "a tenth",
                *amounts,
                ten / one,
                f"at most {most}",
                ten <= most * one,
            )
        )
    report("ingest", table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
