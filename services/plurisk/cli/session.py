"""A command's use of a service: it reaches one or starts its own, and leaves nothing running."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plurisk.cli.findings import show_result
from plurisk.cli.messages import as_flags
from plurisk.cli.options import QuestionOptions, ReadingOptions
from plurisk.cli.processes.embedded import embedded_service
from plurisk.cli.question import check_outcome, outcome_of, question_of
from plurisk.cli.terminal import say, show
from plurisk.client import Client, ClientError, Dataset, Pending
from plurisk.client.transport import Body
from plurisk.core.values import Notice
from plurisk.core.wording import counted


@dataclass
class Session:
    client: Client
    asked: QuestionOptions
    remote: bool
    _started: list[Pending[Any]] = field(default_factory=list)

    def started(self, pending: Pending[Body]) -> Pending[Body]:
        """Note a job, so that it is cancelled if the command ends before it."""
        self._started.append(pending)
        return pending

    def cancel_unfinished(self) -> None:
        for pending in self._started:
            if pending.job.finished_at is None and pending.cancel().status == "cancelled":
                say(f"Cancelled {pending.job.id}.")

    def upload(self, file: Path, reading: ReadingOptions) -> Dataset:
        dataset = self.started(self.client.datasets.upload(file, **reading.given())).wait()
        rows, columns = counted(dataset.row_count, "row"), counted(len(dataset.columns), "column")
        say(f"Read {rows} and {columns} from {dataset.name}.")
        show("About the file", [as_flags(notice.message) for notice in dataset.warnings], "- ")
        return dataset

    def outcome(self, dataset: Dataset) -> dict[str, Any]:
        return outcome_of(self.asked, dataset.columns)

    @property
    def question(self) -> dict[str, Any]:
        return question_of(self.asked)

    def present(
        self,
        report: Path,
        ids: Iterable[str],
        more: Iterable[tuple[str, list[str]]] = (),
        notices: Iterable[Notice] = (),
    ) -> None:
        show_result(report, more, [notice.message for notice in notices], list(ids) if self.remote else [])


@contextmanager
def open_session(asked: QuestionOptions) -> Iterator[Session]:
    check_outcome(asked)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    with ExitStack() as stack:
        if remote := bool(os.environ.get("PLURISK_URL", "").strip()):
            client = Client()
        else:
            say("PLURISK_URL is not set, so a service is started for this run, and erased afterwards.")
            client = Client(*stack.enter_context(embedded_service()))
        session = Session(stack.enter_context(client), asked, remote)
        try:
            yield session
        finally:
            # An embedded service takes its jobs with it.
            if remote:
                with suppress(ClientError):
                    session.cancel_unfinished()
