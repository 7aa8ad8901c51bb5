"""Showing how far a job has got, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from plurisk.schemas.jobs import Job

_LINES_WITHOUT_A_TERMINAL = 5


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[Job], None]]:
    """Gives a function to call with each new state. A log file gets a few lines in place of a bar."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    live = shown and (console.is_interactive or console.is_jupyter)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(*columns, console=console, disable=not live, transient=True)
    task, printed = bar.add_task(""), set()

    def show(job: Job) -> None:
        done, total = job.progress.done, job.progress.total
        stage = job.progress.stage if job.status == "running" else job.status
        title = f"{job.kind.replace('_', ' ').capitalize()}: {stage}"
        bar.update(task, description=title, completed=done, total=total)
        milestone = (stage, _LINES_WITHOUT_A_TERMINAL * done // max(total, 1))
        if not live and milestone not in printed:
            printed.add(milestone)
            console.print(f"{title}, {done} of {total} steps")

    if live:
        bar.start()
    try:
        yield show
    finally:
        if live:
            bar.stop()
