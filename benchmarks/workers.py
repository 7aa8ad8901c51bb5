"""The ICU study on PostgreSQL and Redis, with two workers beside one. Each has one thread."""

import sys

from benchmarks.harness import faster, icu_cohort, report
from benchmarks.services import csv, running, timed_study, warm_up


def main(bootstraps: int = 100) -> None:
    file, seconds, said = csv(icu_cohort()), [], []
    for workers in (2, 1):
        with running(workers) as service:
            warm_up(service)
            study = timed_study(service, file, bootstraps=bootstraps)
        seconds.append(study.whole)
        said.append([finding["message"] for finding in study.body["findings"]])
    assert said[0] == said[1]
    work = f"The study with {bootstraps} bootstraps, on two workers"
    report("workers", [faster(work, "one worker", seconds[0], seconds[1], 1.8, "identical findings")])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
