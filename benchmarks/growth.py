"""How time and memory grow with the rows, on synthetic cohorts."""

from contextlib import closing
from typing import Any

from benchmarks.harness import Row, report, synthetic_cohort
from benchmarks.services import peak_gigabytes, running, time_methods, timed_study
from plurisk.store.loader import Loader
from tests.support.service import Service

# A short search with fixed seeds, so that both sizes run the same trials.
SEARCH = {"trials": 8, "keep": {"rule": "top", "count": 2}}
# Ten times the rows may take this many times as long, and still count as in line with them.
IN_LINE = 13
MOST_GIGABYTES = 4


def memory_row(work: str, gigabytes: float, note: str = "") -> Row:
    target = f"under {MOST_GIGABYTES} GB"
    return Row(
        work,
        "none",
        f"{gigabytes:.2f} GB",
        "",
        gigabytes / MOST_GIGABYTES,
        target,
        gigabytes < MOST_GIGABYTES,
        note,
    )


def tree_nodes(service: Service, found: dict[str, Any]) -> int:
    """The same settings grow larger trees on more rows, which is work beyond the rows themselves."""
    with closing(service.database()) as database:
        models = [Loader(database, 1).model(member["model_id"]) for member in found["members"]]
    return sum(len(model.pipeline.predictor.column) for model in models)


def main() -> None:
    with running() as service:
        seconds = []
        for rows in (1_000, 4_000, 40_000):  # the first only compiles the methods' kernels
            frame = synthetic_cohort(rows, 150)
            study = timed_study(service, frame, **SEARCH)
            seconds.append({"study": study.whole} | time_methods(service, study.found, frame))
            print(f"{rows:,} rows: the members have {tree_nodes(service, study.found):,} nodes.", flush=True)
        _, small, large = seconds
        results = [
            Row(
                f"{name}, 40,000 rows",
                "4,000 rows",
                f"{large[name]:.3g} s",
                f"{small[name]:.3g} s",
                ratio,
                f"at most {IN_LINE}",
                ratio <= IN_LINE,
            )
            for name in small
            for ratio in [large[name] / small[name]]
        ]
        results.append(memory_row("Peak of a process, 40,000 by 150", peak_gigabytes(service)))
    with running() as service:
        study = timed_study(service, synthetic_cohort(27_616, 76), racing=True)
        note = f"160 trials with racing: search {study.search:.0f} s, whole study {study.whole:.0f} s"
        results.append(memory_row("Peak of a process, 27,616 by 76", peak_gigabytes(service), note))
    report("growth", results)


if __name__ == "__main__":
    main()
