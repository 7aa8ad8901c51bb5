"""What a points score is set beside. Both take minutes, so their answers are kept in benchmarks/results."""

import hashlib
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import HERE
from benchmarks.quality import member_risks
from tests.support.stepper import open_stepper

FASTERRISK_PYTHON = HERE.parent / ".venv-fasterrisk/bin/python"
OUTCOME = {"type": "binary", "column": "event"}


def _kept(name: str, training: pd.DataFrame, work: Callable[[Path], None]) -> dict[str, Any]:
    key = hashlib.sha256(training.to_csv().encode()).hexdigest()
    if not (path := HERE / "results" / f"{name}-{key[:16]}.npz").exists():
        path.parent.mkdir(exist_ok=True)
        work(path)
    with np.load(path) as answer:
        return dict(answer)


def consensus_risks(training: pd.DataFrame, held_out: pd.DataFrame) -> np.ndarray:
    """Those of a study of the training rows. Delete benchmarks/results when the study changes."""

    def work(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder, open_stepper(Path(folder)) as api:
            np.savez(path, risks=member_risks(api, training, held_out).mean(axis=0))

    return np.asarray(_kept("consensus", training, work)["risks"])


def fasterrisk(training: pd.DataFrame, held_out: pd.DataFrame, features: int, terms: int) -> dict[str, Any]:
    """Its held-out `risks`, and the CPU `seconds` of its search."""

    def work(path: Path) -> None:
        both = pd.concat([training, held_out]).drop(columns="event")
        parts = [pd.get_dummies(both[[name]]).to_numpy(float) for name in both]
        x, y = np.hstack(parts), training["event"].to_numpy()
        source = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        with tempfile.TemporaryDirectory() as folder:
            given, sizes = Path(folder, "given.npz"), {"features": features, "terms": terms}
            np.savez(given, x=x[: len(y)], y=y, held_out=x[len(y) :], source=source, **sizes)
            subprocess.run([FASTERRISK_PYTHON, HERE / "peers/fasterrisk_score.py", given, path], check=True)

    return _kept(f"fasterrisk-{features}-{terms}", training, work)
