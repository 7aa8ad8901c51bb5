"""How much of the ICU study runs alone, however many slots there are, and what its later parts cost.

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

import pandas as pd
from sqlalchemy import select

from benchmarks.harness import ICU_QUESTION, faster, icu_cohort, report, synthetic_cohort
from benchmarks.large import at_most
from plurisk.processes import for_good
from plurisk.store.tables import OWN, ChildRow, StepRow
from tests.support.stepper import Stepper, open_stepper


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


def timeline(api: Stepper, job: dict[str, Any]) -> list[Span]:
    seconds: dict[str, float] = {}
    running = None
    for step in api.steps(job):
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


def total(spans: list[Span], prefix: str = "") -> float:
    return sum(one.end - one.start for one in spans if one.action.startswith(prefix))


def revising(api: Stepper, study: dict[str, Any]) -> dict[str, Any]:
    """With four expectations that the outcomes bear out."""
    found = api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")
    shapes, ways = (
        api.fetch(f"/v1/explanations/{found['explanation_id']}")["shapes"],
        {"rises": "increasing", "falls": "decreasing"},
    )
    expected = [{"feature": one["name"], "shape": ways[one["kind"]]} for one in shapes if one["kind"] in ways]
    return api.start(f"/v1/studies/{study['id']}/revisions", {"expectations": expected[:4]})


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, open_stepper(Path(folder)) as api:

        def studying(frame: pd.DataFrame) -> dict[str, Any]:
            return api.start(
                "/v1/studies", {"dataset_id": api.upload(frame)["id"], "threshold": 0.2} | ICU_QUESTION
            )

        # As in a worker, all that is imported and compiled stays out of the collector's way.
        with for_good():
            api.result(studying(synthetic_cohort(300, 40)))
        spans = timeline(api, job := studying(icu_cohort()))
        revision = total(timeline(api, revising(api, api.result(job))))
    by_action: Counter[str] = Counter()
    for span in spans:
        by_action[span.action] += alone(span, spans)  # type: ignore[assignment]
    print(*(f"{action} {own:.2f} s" for action, own in by_action.most_common(8)), sep=", ")
    whole, necessity, peer = total(spans), total(spans, "necessity."), "the whole study on one worker"
    rows = [
        at_most("Steps that run alone", peer, by_action.total(), whole, 0.03),
        faster("With a slot for every step, as laid out", peer, max(one.end for one in spans), whole, None),
        at_most("Necessity", "the rest of the study", necessity, whole - necessity, 0.25),
        at_most("A revision", "its parent", revision, whole, 0.7),
    ]
    report("alone", rows)


if __name__ == "__main__":
    main()
