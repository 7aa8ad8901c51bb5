"""What the benchmarks share: the cohort, the clock, the peers' environment and the table of results."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.settling import settle_cohort
from plurisk.core.limits import Limits
from plurisk.core.screening.columns import screen_table
from plurisk.core.tables.options import ReadOptions
from plurisk.core.tables.reading import read_table
from plurisk.core.tables.table import Table

T = TypeVar("T")

HERE = Path(__file__).parent
PEER_PYTHON = HERE.parent / ".venv-peers/bin/python"
ICU_QUESTION = {"outcome": {"type": "binary", "column": "in_hospital_death"}, "patient_id": "record_id"}


@dataclass(frozen=True)
class Row:
    """One comparison. `ratio` is what `target` speaks of, and `note` says how the answers agreed."""

    work: str
    peer: str
    ours: str
    theirs: str
    ratio: float
    target: str
    met: bool
    note: str = ""


def faster(work: str, peer: str, ours: float, theirs: float, target: float | None, note: str = "") -> Row:
    """A row for two times in seconds, where we should be `target` times faster."""
    goal = "none" if target is None else f"at least {target:g}"
    return Row(
        work,
        peer,
        f"{ours:.3g} s",
        f"{theirs:.3g} s",
        theirs / ours,
        goal,
        theirs / ours >= (target or 0),
        note,
    )


def report(name: str, rows: list[Row]) -> None:
    """Print the rows as a Markdown table, and keep them in benchmarks/results."""
    print("\n| Work | Peer | Ours | Peer's | Ratio | Target | Met | Note |\n" + "|---" * 8 + "|")
    for row in rows:
        cells = [row.work, row.peer, row.ours, row.theirs, f"{row.ratio:,.2f}", row.target]
        print("|", " | ".join([*cells, "yes" if row.met else "NO", row.note]), "|", flush=True)
    (HERE / "results").mkdir(exist_ok=True)
    (HERE / "results" / f"{name}.json").write_text(
        json.dumps([asdict(row) for row in rows], indent=1, default=bool)
    )


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least wall time of some runs, and the last one's answer."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def run_peer(script: str, python: Path = PEER_PYTHON, **arrays: Any) -> dict[str, Any]:
    """Run a script of benchmarks/peers in the peers' environment.

    It reads the arrays from the .npz file named by its first argument, and writes its own to the second.
    """
    with tempfile.TemporaryDirectory() as folder:
        given, answered = Path(folder, "given.npz"), Path(folder, "answered.npz")
        np.savez(given, **arrays)
        subprocess.run([python, HERE / "peers" / script, given, answered], check=True)
        with np.load(answered) as answer:
            return dict(answer)


def synthetic_cohort(rows: int, features: int, seed: int = 0) -> pd.DataFrame:
    """Like the ICU cohort: correlated measurements, a quarter of them missing, and 14% deaths."""
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(rows, (features + 3) // 4))
    values = series.repeat(4, axis=1)[:, :features] + 0.6 * rng.normal(size=(rows, features))
    score = (
        series[:, :10] @ np.linspace(0.8, 0.1, 10)
        + 0.5 * series[:, 0] * series[:, 1]
        + 0.3 * series[:, 2] ** 2
    )
    measured = rng.random(series.shape) > np.linspace(0, 0.55, series.shape[1])
    values[~measured.repeat(4, axis=1)[:, :features]] = np.nan
    frame = pd.DataFrame(values.round(2), columns=[f"x{j}" for j in range(features)])
    return frame.assign(
        record_id=np.arange(rows), in_hospital_death=1 * (rng.random(rows) < expit(score - 2.9))
    )


def small_cohort() -> pd.DataFrame:
    """500 patients by 20 features."""
    return synthetic_cohort(500, 40).drop(columns=[f"x{j}" for j in range(1, 40, 2)])


def icu_cohort(set_b: bool = False) -> pd.DataFrame:
    path = Path(os.environ.get("PLURISK_OPEN_DATA", ""), f"icu_mortality{'_set_b' * set_b}.csv")
    if path.is_file():
        return pd.read_csv(path)
    print(f"PLURISK_OPEN_DATA leads to no {path.name}: using a synthetic cohort of the same shape.")
    return synthetic_cohort(4000, 150, seed=set_b)


def table_of(frame: pd.DataFrame) -> Table:
    """The frame as the service would read it."""
    with tempfile.TemporaryFile() as file:
        frame.to_parquet(file, index=False)
        file.seek(0)
        return screen_table(read_table(file, "cohort.parquet", ReadOptions(), Limits()).table)


def study_of(frame: pd.DataFrame, **question: Any) -> PreparedCohort:
    """With the ICU cohort's question, unless another is given."""
    return settle_cohort(table_of(frame), Question(**ICU_QUESTION | question))
