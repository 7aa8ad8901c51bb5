from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from plurisk.cli.predicting import ask_alias
from plurisk.cli.report_file import unused
from plurisk.cli.terminal import show, show_table
from plurisk.client import Client, ProblemError
from plurisk.core.errors import InputError
from plurisk.core.monitoring.results import Span
from plurisk.core.wording import UNDEFINED, counted, number, percent
from plurisk.schemas.aliases import Alias, AliasMove

app = typer.Typer(no_args_is_help=True, add_completion=False)

Target = Annotated[str, typer.Argument(help="The id of a study, a model or a set.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the alias's history.")]
Force = Annotated[bool, typer.Option("--force", help="Do it despite the objections.")]
IfMatch = Annotated[str | None, typer.Option(help="Only if this is still the ETag that `show` printed.")]
_WHEN = "%Y-%m-%d %H:%M UTC"


@contextmanager
def _client() -> Iterator[Client]:
    with Client() as client:
        try:
            yield client
        except ProblemError as error:
            if error.status != 409 or not error.problem.doubts:
                raise
            refusal = InputError("Nothing was changed. --force overrules these objections:")
            for doubt in error.problem.doubts:
                refusal.add_note(doubt.message)
            raise refusal from error


def _watching(alias: Alias | AliasMove) -> list[str]:
    return ["with a log"] * alias.log + [f"and the shadow {alias.shadow_id}"] * bool(alias.shadow_id)


def _announce(alias: Alias) -> None:
    show(f"'{alias.name}' serves", [alias.target_id, *_watching(alias)])
    show("Tell those who call it", [one.message for one in alias.warnings], "- ")


@app.command("list")
def list_aliases() -> None:
    """Print each alias's name, target and last move."""
    with _client() as client:
        for alias in client.aliases.list():
            print(alias.name, alias.target_id, f"{alias.moved_at:{_WHEN}}", sep="\t")


@app.command("show")
def show_alias(name: str) -> None:
    """Print an alias's target, its ETag and its history."""
    with _client() as client:
        alias = client.aliases.get(name)
    show(f"'{name}' serves", [alias.target_id, *_watching(alias), f"ETag {alias.etag}"])
    show_table("History", [["When", "Target", "Key", "Reason", ""], *map(_row, alias.history)])


def _row(move: AliasMove) -> list[str]:
    notes = ["undo"] * move.undo + [f"forced past {', '.join(move.forced_past)}"] * bool(move.forced_past)
    target = move.target_id or "deleted"
    return [
        f"{move.moved_at:{_WHEN}}",
        target,
        move.key_id,
        move.reason or "",
        "; ".join([*notes, *_watching(move)]),
    ]


@app.command()
def create(name: str, target: Target, reason: Reason = None, force: Force = False) -> None:
    """Make an alias. One that exists is left alone."""
    with _client() as client:
        _announce(client.aliases.put(name, target, reason=reason, force=force, new=True))


@app.command()
def move(
    name: str, target: Target, reason: Reason = None, force: Force = False, if_match: IfMatch = None
) -> None:
    """Point an alias that exists at another target. Its callers get that one's answers at once."""
    with _client() as client:
        etag = if_match or client.aliases.get(name).etag
        _announce(client.aliases.put(name, target, reason=reason, force=force, if_match=etag))


@app.command()
def undo(name: str, reason: Reason = None, force: Force = False, if_match: IfMatch = None) -> None:
    """Take back the last move, or a deletion. A second undo takes back the move before."""
    with _client() as client:
        _announce(client.aliases.undo(name, reason=reason, force=force, if_match=if_match))


@app.command()
def delete(
    name: str,
    cascade: Annotated[bool, typer.Option("--cascade", help="Also erase its log.")] = False,
    if_match: IfMatch = None,
) -> None:
    """Delete an alias. Its target and its history stay."""
    with _client() as client:
        client.aliases.delete(name, cascade=cascade, if_match=if_match)


@app.command()
def watch(
    name: str,
    log: Annotated[bool, typer.Option(help="Keep what it is asked and answers, or stop.")] = True,
    shadow: Annotated[
        str | None, typer.Option(help="The id of a challenger, or `none` to end its trial.")
    ] = None,
    reason: Reason = None,
) -> None:
    """Start or stop an alias's log, or name its shadow."""
    with _client() as client:
        _announce(
            client.aliases.put(name, log=log, shadow=False if shadow == "none" else shadow, reason=reason)
        )


@app.command()
def ask(
    name: str,
    file: Path,
    reference: Annotated[str | None, typer.Option(help="The column of each row's opaque id.")] = None,
    at: Annotated[
        str | None, typer.Option(help="To load the past: the column of the prediction's date.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="By default here, named after the file.")] = None,
) -> None:
    """Send a file's patients through an alias, and so into its log. A predict key will do."""
    ask_alias(name, file, reference, at, out)


@app.command()
def outcomes(
    name: str, file: Annotated[Path, typer.Argument(help="With reference, outcome and any time.")]
) -> None:
    """Report what became of logged patients."""
    with _client() as client:
        dataset = client.datasets.upload(file, text=["reference"]).wait()
        try:
            taken = client.aliases.report_outcomes(name, dataset)
        finally:
            client.datasets.delete(dataset)
    counts = taken.model_dump(exclude={"unknown_references"})
    show("Outcomes", [", ".join(f"{count:,} {what.replace('_', ' ')}" for what, count in counts.items())])
    show("Not in the log, so not kept", taken.unknown_references[:10], "- ")


@app.command()
def monitor(
    name: str,
    period: Span = "month",
    threshold: Annotated[float | None, typer.Option(help="For the alert rate.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Save the report as this file, or in this folder.")
    ] = None,
) -> None:
    """Print whether an alias's target still works. The exit status is 3 if it is drifting."""
    with _client() as client:
        found = client.aliases.monitor(name, period=period, threshold=threshold)
        show("Status", [one.message for one in found.findings], "- ")
        rows = [
            [one.period, f"{one.volume:,}", percent(one.withheld), f"{one.judged:,}"]
            + [UNDEFINED if value is None else number(value) for value in (one.predicted, one.observed.value)]
            for one in found.periods
        ]
        show_table("By period", [["Period", "Rows", "Withheld", "Judged", "Predicted", "Observed"], *rows])
        if report:
            path = unused(report / f"{name}-monitor.html") if report.is_dir() else report
            show("The report", [str(client.aliases.report(name, path, period=period, threshold=threshold))])
    raise typer.Exit(3 if found.status == "drifting" else 0)


@app.command()
def dataset(
    name: str, since: Annotated[str | None, typer.Option(help="A date, such as 2026-03-01.")] = None
) -> None:
    """Make a dataset of an alias's log, to recalibrate or to study again."""
    with _client() as client:
        made = client.aliases.dataset(name, since=since).wait()
    show("About it", [one.message for one in made.warnings], "- ")
    show(f"A dataset of {counted(made.row_count, 'row')}", [made.id])


@app.command()
def erase(
    name: str,
    references: Annotated[list[str] | None, typer.Argument()] = None,
    everything: Annotated[bool, typer.Option("--everything", help="The whole log.")] = False,
) -> None:
    """Take patients out of an alias's log, and out of its figures."""
    with _client() as client:
        print(
            f"Erased {counted(client.aliases.erase(name, *references or (), everything=everything), 'row')}."
        )
