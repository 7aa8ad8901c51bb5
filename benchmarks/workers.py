"""The search on PostgreSQL and Redis, with two workers beside one. Each has one thread."""

from benchmarks.harness import faster, icu_cohort, report
from benchmarks.services import peak_gigabytes, running, timed_study


def main() -> None:
    frame, studies, answers = icu_cohort(), [], []
    for workers in (2, 1):
        with running(workers) as service:
            study = timed_study(service, frame)
            models, memory = study.explanation["models"], peak_gigabytes(service)
        print(
            f"{workers} worker(s): search {study.search:.1f} s, study {study.whole:.1f} s, "
            f"peak {memory:.2f} GB, best {study.found['best_score']:.4f}, "
            f"{len(models)} models by {len(models[0]['features'])} features",
            flush=True,
        )
        studies.append(study)
        answers.append(
            (study.found["trials"], [one["sum"] for one in study.explanation["across_models"]["distances"]])
        )
    assert answers[0] == answers[1]
    two, one = studies
    report(
        "workers",
        [
            faster(
                "Whole study, two workers",
                "one worker",
                two.whole,
                one.whole,
                1.8,
                "identical trials and distances",
            )
        ],
    )


if __name__ == "__main__":
    main()
