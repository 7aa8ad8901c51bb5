"""What `study` and `compare` do alike: reach a service, upload the cohort, and leave nothing running."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plurisk.cli.embedded import embedded_service
from plurisk.cli.findings import show_findings
from plurisk.cli.options import OutcomeType, QuestionOptions, ReadingOptions, as_flags
from plurisk.cli.terminal import say, show
from plurisk.client import Client, ClientError, Dataset, Pending
from plurisk.client.transport import Body
from plurisk.core.errors import InputError
from plurisk.core.tables.table import Column, match
from plurisk.core.values import Notice

# A numeric outcome with up to this many values may as well be classes as amounts.
_FEW_VALUES = 10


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
        say(f"Read {dataset.row_count:,} rows and {len(dataset.columns):,} columns from {dataset.name}.")
        show("About the file", [as_flags(notice.message) for notice in dataset.warnings], "- ")
        return dataset

    def outcome(self, dataset: Dataset) -> dict[str, Any]:
        asked = self.asked
        kind = asked.type or _evident_type(asked, dataset.columns)
        stated: dict[str, Any] = {"column": asked.outcome, "positive": asked.positive}
        if kind == "time_to_event":
            stated = {"event": asked.outcome, "positive": asked.positive, "time": asked.time}
            stated |= {"horizon": asked.horizon, "censored": asked.censored, "competing": asked.competing}
        return {"type": kind} | {name: value for name, value in stated.items() if value is not None}

    @property
    def question(self) -> dict[str, Any]:
        names = ("features", "exclude", "patient_id", "folds", "seed", "device")
        missing = "drop_rows" if self.asked.drop_rows else "impute"
        return {name: getattr(self.asked, name) for name in names} | {"missing": missing}

    def present(
        self,
        report: Path,
        ids: Iterable[str],
        more: Iterable[tuple[str, list[str]]] = (),
        notices: Iterable[Notice] = (),
    ) -> None:
        """Print the report's findings, then `more` of them, and then every warning."""
        warnings = [*show_findings(report), *(notice.message for notice in notices)]
        for topic, paragraphs in more:
            show(topic, paragraphs)
        show("Read before relying on this", map(as_flags, dict.fromkeys(warnings)), "- ")
        show("These findings describe models, not causes. The report has the charts", [str(report)])
        show("Kept on the service", [", ".join(ids)] if self.remote else [])


@contextmanager
def open_session(asked: QuestionOptions) -> Iterator[Session]:
    _check_outcome(asked)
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


def report_path(file: Path, report: Path | None, command: str) -> Path:
    """Checked before the work starts, which may take an hour."""
    if not file.exists() or file.is_dir():
        raise InputError(f"There is no file '{file}'.")
    name = f"{file.name.removesuffix('.gz').rsplit('.', 1)[0] or 'cohort'}-{command}.html"
    path = Path(name) if report is None else report / name if report.is_dir() else report
    if path.exists() and path.samefile(file):
        raise InputError("The report would overwrite the cohort. Give another --report.")
    if not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"The report can't be saved as '{path}'. Give another --report.")
    return path


def _check_outcome(asked: QuestionOptions) -> None:
    timed = asked.time is not None or asked.horizon is not None or asked.censored or asked.competing
    if timed and asked.type not in (None, "time_to_event"):
        raise InputError("--time, --horizon, --censored and --competing go with a time to event only.")
    if (timed or asked.type == "time_to_event") and (asked.time is None or asked.horizon is None):
        raise InputError("A time to event needs both --time, its column, and --horizon, when risk is judged.")
    if asked.positive is not None and asked.type in ("multiclass", "continuous"):
        raise InputError(f"A {asked.type} outcome has no --positive code.")


def _evident_type(asked: QuestionOptions, columns: list[Column]) -> OutcomeType:
    if asked.time is not None:
        return "time_to_event"
    by_name = {column.name: column for column in columns}
    found = [by_name[name] for name in match(asked.outcome, by_name)]
    # The service has the better message for a column that isn't there.
    if len(found) != 1 or found[0].distinct <= 2 or asked.positive is not None:
        return "binary"
    (column,) = found
    if column.type == "numeric" and column.distinct <= _FEW_VALUES:
        raise InputError(
            f"Column '{column.name}' holds {column.distinct} different numbers. Say what they are, with "
            "--type multiclass, --type continuous, or --time and --horizon. If one means missing, give it "
            "in --missing."
        )
    kind: OutcomeType = "continuous" if column.type == "numeric" else "multiclass"
    say(f"'{column.name}' has {column.distinct:,} different values, so it is taken as a {kind} outcome.")
    return kind
