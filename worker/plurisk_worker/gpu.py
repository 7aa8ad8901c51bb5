"""Whether this machine can fit on a GPU. A visible device is not enough: a build may lack its kernels."""

import logging
import subprocess
import sys
from collections.abc import Iterable

log = logging.getLogger(__name__)

_PROBE_SECONDS = 120
_REASON_CHARACTERS = 1000


def gpu_fault() -> str | None:
    """Why a tiny fit fails there, if it does. The fit is of made-up numbers, so the reason is safe to log."""
    # In a process of its own, so that this one doesn't hold torch and a CUDA context for its whole life.
    command = [sys.executable, "-P", "-m", __name__]
    try:
        probe = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return f"a tiny fit took more than {_PROBE_SECONDS} s"
    if probe.returncode == 0:
        return None
    return probe.stdout.strip() or f"a tiny fit ended with the status {probe.returncode}"


def gpu_works() -> bool:
    if fault := gpu_fault():
        log.warning("the GPU is not used: %s", fault)
    return fault is None


def lost_gpu() -> str | None:
    """After a fatal CUDA error, every call fails for the rest of this process's life."""
    return _faults([library for library in _FITS if library.lower() in sys.modules]) or None


def _fit_with_torch() -> None:
    import torch

    ones = torch.ones(2, 4, 4, device="cuda")
    (ones @ ones).tanh().cumsum(-1).cpu()


def _fit_with_xgboost() -> None:
    import numpy as np
    import xgboost

    from plurisk.core.families.trees.xgboost import require_gpu

    rows = xgboost.QuantileDMatrix(np.eye(4), label=np.arange(4))
    require_gpu(xgboost.train({"device": "cuda", "verbosity": 0}, rows, 1))


_FITS = {"torch": _fit_with_torch, "XGBoost": _fit_with_xgboost}


def _faults(libraries: Iterable[str]) -> str:
    faults = []
    for library in libraries:
        try:
            _FITS[library]()
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            faults.append(f"{library} raised {type(error).__name__}: {first_line}")
    return "; ".join(faults)[:_REASON_CHARACTERS]


if __name__ == "__main__":
    sys.exit(bool(sys.stdout.write(_faults(_FITS))))
