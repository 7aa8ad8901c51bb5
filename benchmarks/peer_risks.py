"""The peers' held-out risks. They take minutes and never change, so they are kept in benchmarks/results."""

import hashlib

import numpy as np
import pandas as pd

from benchmarks.harness import HERE, run_peer


def peer_risks(training: pd.DataFrame, held_out: pd.DataFrame) -> dict[str, np.ndarray]:
    both = pd.get_dummies(pd.concat([training, held_out]).drop(columns="event"), drop_first=True)
    x, y = np.ascontiguousarray(both.to_numpy(float)), training["event"].to_numpy()
    peers = [(HERE / "peers" / name).read_text().split() for name in ("risk_models.py", "requirements.txt")]
    key = hashlib.sha256(x.tobytes() + y.tobytes() + "".join(peers[0] + peers[1]).encode()).hexdigest()
    kept = HERE / "results" / f"peers-{key[:16]}.npz"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        np.savez(kept, **run_peer("risk_models.py", x=x[: len(y)], y=y, held_out=x[len(y) :]))
    with np.load(kept) as risks:
        return dict(risks)
