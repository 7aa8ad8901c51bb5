"""A command's use of a service: it reaches one or starts its own, and leaves nothing running."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from plurisk.cli.findings import show_opening, show_other_warnings, show_tables
from plurisk.cli.messages import Places, advice, worded
from plurisk.cli.options import QuestionOptions, ReadingOptions
from plurisk.cli.processes.embedded import embedded_service
from plurisk.cli.question import check_outcome, each_column, outcome_of, question_of
from plurisk.cli.report_file import is_dataset_id
from plurisk.cli.terminal import say, show, show_warnings
from plurisk.client import Client, ClientError, Dataset, Pending, ProblemError
from plurisk.client.transport import Body
from plurisk.core.errors import InputError
from plurisk.core.tables.options import separate_names
from plurisk.core.tables.table import Column
from plurisk.core.values import Finding, Notice, Remedy
from plurisk.core.wording import counted
from plurisk.reports.layout import Table
from plurisk.schemas.kinds import Kind, kind_of
from plurisk.schemas.problems import Problem


@dataclass
class Session:
    """`flags` are the command's own, by the part of a request that each sets."""

    client: Client
    asked: QuestionOptions
    remote: bool
    _started: list[Pending[Any]] = field(default_factory=list)
    flags: Places = field(default_factory=dict)
    _sent: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    _columns: Sequence[Column] = ()
    _outcome: dict[str, Any] | None = None

    def started(self, pending: Pending[Body]) -> Pending[Body]:
        """Note a job, so that it is cancelled if the command ends before it."""
        self._started.append(pending)
        return pending

    def cancel_unfinished(self) -> None:
        for pending in self._started:
            if pending.job.finished_at is None and pending.cancel().status == "cancelled":
                say(f"Cancelled {pending.job.id}.")

    def upload(self, file: Path, reading: ReadingOptions) -> Dataset:
        self._sent["upload"] = reading.given()
        if not is_dataset_id(file):
            dataset = self.started(self.client.datasets.upload(file, **reading.given())).wait()
        elif self.remote:
            dataset = self.client.datasets.get(str(file))
        else:
            raise InputError(
                f"The dataset {file} is kept on a service, so set PLURISK_URL and PLURISK_API_KEY."
            )
        self._columns = self._columns or dataset.columns
        rows, columns = counted(dataset.row_count, "row"), counted(len(dataset.columns), "column")
        say(f"Read {rows} and {columns} from {dataset.name}.")
        warnings = {notice.message: self.advice(notice.remedies) for notice in dataset.warnings}
        show_warnings(f"About the file {dataset.name}", warnings)
        return dataset

    def upload_second(self, file: Path, reading: ReadingOptions) -> Dataset:
        """It is read like the first, but the numbers of rows are the first file's alone."""
        try:
            return self.upload(file, replace(reading, skip_rows=None, last_row=None))
        except ProblemError as error:
            shared = [one for one in error.remedies if not {"skip_rows", "last_row"} & set(one.options)]
            raise self.refusal(error.problem, shared, f"In {file.name}: ") from error

    def refusal(self, problem: Problem, remedies: Iterable[Remedy], where: str = "") -> InputError:
        """With a note for each remedy."""
        error = InputError(where + worded(problem, self.flags))
        for line in self.advice(remedies):
            error.add_note(line)
        return error

    def outcome(self, dataset: Dataset) -> dict[str, Any]:
        if self._outcome is None:
            codes = ("positive", "censored", "competing")
            own: dict[str, Any] = {name: self._codes(dataset, getattr(self.asked, name)) for name in codes}
            asked = replace(self.asked, **own)
            self._outcome = outcome_of(asked, dataset.columns)
        return self._outcome

    def _codes(self, dataset: Dataset, entries: list[str] | None) -> list[str] | None:
        """A code in words may hold a comma itself, so the outcome's own levels decide."""
        if not any("," in entry for entry in entries or []):
            return entries
        (column,) = self.client.datasets.summary(dataset, columns=[self.asked.outcome]).columns
        return separate_names(entries or [], [one.level for one in column.overall.levels or []])

    @property
    def question(self) -> dict[str, Any]:
        return question_of(self.asked, self._columns)

    def columns(self, entries: list[str] | None) -> list[str] | None:
        return each_column(entries, self._columns)

    def request(self, dataset: Dataset, **own: Any) -> dict[str, Any]:
        """The outcome, the question and the command's `own` fields. A remedy is told as a change to them."""
        fields = {"outcome": self.outcome(dataset), **self.question, **own}
        self._sent["question"] = fields
        return fields

    def advice(self, remedies: Iterable[Remedy]) -> list[str]:
        return advice(remedies, self._sent, self.flags)

    def present(
        self,
        report: Path,
        ids: Iterable[str],
        more: Iterable[tuple[str, list[str]]] = (),
        notices: Iterable[Notice] = (),
        findings: Sequence[Finding] | None = None,
        tables: Sequence[Table] = (),
    ) -> None:
        """Print the `findings`, by default those of the last of the `ids`, and then the rest."""
        ids, notices = list(ids), list(notices)
        if findings is None:
            findings = getattr(self.client, kind_of(ids[-1]).plural).findings(ids[-1])
        show_opening(findings, notices, self.advice)
        show_tables(tables, findings)
        show_other_warnings(findings, notices, self.advice)
        for topic, paragraphs in more:
            show(topic, paragraphs)
        show("These findings describe models, not causes. The report has the charts", [str(report)])
        show("Kept on the service", [", ".join(ids)] if self.remote else [])


def session_about(result_id: str, *kinds: Kind) -> AbstractContextManager[Session]:
    """For a command that goes on from a result of one of these kinds."""
    if not os.environ.get("PLURISK_URL", "").strip():
        raise InputError(
            "This goes on from a result that a service keeps, so set PLURISK_URL and PLURISK_API_KEY."
        )
    if not any(result_id.startswith(f"{kind.prefix}_") for kind in kinds):
        raise InputError(f"'{result_id}' is not the id of a {' or a '.join(kind.noun for kind in kinds)}.")
    return open_session()


@contextmanager
def open_session(asked: QuestionOptions | None = None, flags: Places | None = None) -> Iterator[Session]:
    if asked:
        check_outcome(asked)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    with ExitStack() as stack:
        if remote := bool(os.environ.get("PLURISK_URL", "").strip()):
            client = Client()
        else:
            say("PLURISK_URL is not set, so a service is started for this run, and erased afterwards.")
            client = Client(*stack.enter_context(embedded_service()), workspace="default")
        session = Session(
            stack.enter_context(client), asked or QuestionOptions(""), remote, flags=flags or {}
        )
        try:
            yield session
        except ProblemError as error:
            raise session.refusal(error.problem, error.remedies) from error
        finally:
            # An embedded service takes its jobs with it.
            if remote:
                with suppress(ClientError):
                    session.cancel_unfinished()
