"""`plurisk study` on 500 patients by 20 features, when it starts a service and when it finds one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import Row, report, small_cohort
from benchmarks.services import running, warm_up
from tests.support.service import KEY

ALLOWED = 5


def command(folder: str, **environment: str) -> float:
    """The seconds until the report is saved."""
    flags = ["--outcome", "in_hospital_death", "--patient-id", "record_id", "--threshold", "0.2"]
    line = [sys.executable, "-m", "plurisk", "study", "cohort.csv", *flags]
    options = {"cwd": folder, "env": os.environ | environment, "check": True, "capture_output": True}
    saved = Path(folder, "cohort-study.html")
    saved.unlink(missing_ok=True)
    start = time.time()
    subprocess.run(line, **options)
    return saved.stat().st_mtime - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small_cohort().to_csv(Path(folder, "cohort.csv"), index=False)
        kernels = {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
        first = command(folder, **kernels)
        with running() as service:
            warm_up(service)
            remote = {"PLURISK_URL": service.url, "PLURISK_API_KEY": KEY}
            # By turns, so that a machine whose speed drifts treats both alike.
            pairs = [(command(folder, **kernels), command(folder, **remote)) for _ in range(3)]
    cold, warm = map(median, zip(*pairs, strict=True))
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
