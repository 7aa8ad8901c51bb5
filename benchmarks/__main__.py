"""Run the benchmarks that are named, or all of them, each in a process of its own."""

import subprocess
import sys

ALL = [
    "tree_dependence",
    "predictors",
    "importance",
    "cox",
    "serving",
    "monitor",
    "batch",
    "ingest",
    "extraction",
    "replay",
    "load",
    "quality",
    "automl",
    "gaps",
    "scores",
    "study",
    "cold",
    "large",
    "gpu",
    "search",
    "workers",
    "alone",
    "racing",
    "growth",
]

names = sys.argv[1:] or ALL
if unknown := set(names) - set(ALL):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. There are: {', '.join(ALL)}.")
failed = [
    name
    for name in names
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode
]
sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)
