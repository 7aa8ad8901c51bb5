"""How much of the ICU study runs alone, however many slots there are.

Its steps are timed one by one on one thread, and then laid out by the job's own phases.
"""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import select

from benchmarks.harness import ICU_QUESTION, Row, icu_cohort, report, synthetic_cohort
from plurisk.processes import for_good
from plurisk.store.tables import OWN, ChildRow, StepRow
from tests.support.stepper import Stepper, open_stepper

MOST = 0.03


@dataclass(frozen=True)
class Span:
    """`single` says that its phase has no other part."""

    action: str
    start: float
    end: float
    single: bool


def laid_out(
    steps: list[Any], children: list[Any], seconds: dict[str, float], owner: str, start: float
) -> Iterator[Span]:
    own = [one for one in steps if one.child_id == owner and one.id in seconds]
    inner = [one for one in children if one.parent_id == owner]
    for phase in sorted({one.phase for one in (*own, *inner)}):
        single = sum(one.phase == phase for one in (*own, *inner)) == 1
        spans = [
            Span(one.action, start, start + seconds[one.id], single) for one in own if one.phase == phase
        ]
        for child in (one for one in inner if one.phase == phase):
            spans += laid_out(steps, children, seconds, child.id, start)
        yield from spans
        start = max(one.end for one in spans)


def timeline(api: Stepper, request: dict[str, Any]) -> list[Span]:
    seconds: dict[str, float] = {}
    running = None
    for step in api.steps(api.start("/v1/studies", request | ICU_QUESTION)):
        if running:
            seconds[running[0]] = time.perf_counter() - running[1]
        if step.action == "study.publish":
            with api.backend.database.read() as session:
                steps, children = (list(session.scalars(select(table))) for table in (StepRow, ChildRow))
        running = step.id, time.perf_counter()
    assert running
    seconds[running[0]] = time.perf_counter() - running[1]
    return list(laid_out(steps, children, seconds, OWN, 0))


def alone(span: Span, spans: list[Span]) -> float:
    """The time that a phase of one step goes on after all that runs beside it has ended."""
    beside = (one.end for one in spans if one is not span and one.start < span.end)
    return max(span.end - max([span.start, *beside]), 0) if span.single else 0


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, open_stepper(Path(folder)) as api:
        # As in a worker, all that is imported and compiled stays out of the collector's way.
        with for_good():
            timeline(api, {"dataset_id": api.upload(synthetic_cohort(300, 40))["id"], "bootstraps": 10})
        spans = timeline(api, {"dataset_id": api.upload(icu_cohort())["id"], "threshold": 0.2})
    by_action: Counter[str] = Counter()
    for span in spans:
        by_action[span.action] += alone(span, spans)  # type: ignore[assignment]
    whole, part, least = (
        sum(one.end - one.start for one in spans),
        by_action.total(),
        max(one.end for one in spans),
    )
    note = ", ".join(f"{action} {own:.2f}" for action, own in by_action.most_common(8))
    peer, theirs = "the whole study on one worker", f"{whole:.3g} s"
    report(
        "alone",
        [
            Row(
                "Steps that run alone",
                peer,
                f"{part:.3g} s",
                theirs,
                100 * part / whole,
                f"under {MOST:.0%}",
                part < MOST * whole,
                note,
            ),
            Row(
                "With a slot for every step, as laid out",
                peer,
                f"{least:.3g} s",
                theirs,
                whole / least,
                "none",
                True,
            ),
        ],
    )


if __name__ == "__main__":
    main()
