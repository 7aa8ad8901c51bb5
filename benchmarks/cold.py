"""`plurisk study` on 500 patients by 20 features, when it starts a service and when it finds one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Row, report, synthetic_cohort, timed
from benchmarks.services import running, warm_up
from tests.support.service import KEY

ALLOWED = 10


def command(folder: str, **environment: str) -> float:
    flags = ["--outcome", "in_hospital_death", "--patient-id", "record_id", "--threshold", "0.2"]
    line = [sys.executable, "-m", "plurisk", "study", "cohort.csv", *flags]
    options = {"cwd": folder, "env": os.environ | environment, "check": True, "capture_output": True}
    return timed(lambda: subprocess.run(line, **options))[0]


def main() -> None:
    frame = synthetic_cohort(500, 40).drop(columns=[f"x{j}" for j in range(1, 40, 2)])
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "cohort.csv"), index=False)
        first, cold = (command(folder, NUMBA_CACHE_DIR=f"{folder}/kernels") for _ in range(2))
        with running() as service:
            warm_up(service)
            warm = command(folder, PLURISK_URL=service.url, PLURISK_API_KEY=KEY)
    rows = [
        Row(work, "itself, warm", f"{own:.3g} s", f"{warm:.3g} s", own / warm, target, own < warm + most)
        for work, own, target, most in (
            ("A study of 500 by 20, cold", cold, f"under {ALLOWED} s more", ALLOWED),
            ("The very first run, which compiles", first, "none", first),
        )
    ]
    report("cold", rows)


if __name__ == "__main__":
    main()
