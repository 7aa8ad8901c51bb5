from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.findings import show_opening, show_tables
from plurisk.cli.options import Analysis
from plurisk.cli.report_file import check_output, report_path
from plurisk.cli.session import Session, open_session
from plurisk.cli.terminal import show
from plurisk.client import Study
from plurisk.core.errors import InputError
from plurisk.core.wording import counted
from plurisk.findings.summary import beyond_summary
from plurisk.findings.topics import is_warning
from plurisk.reports.sections.ladder import ladder_table, score_tables

_OF_A_SEARCH = "--trials --family --families --metric --top --within --racing --search-space --class".split()  # noqa: SIM905


def _paths(report: Path) -> tuple[Path, Path]:
    """Of the ladder's report and of the card, beside the study's report."""
    return report.with_name(f"{report.stem}-ladder.html"), report.with_name(f"{report.stem}-score.html")


def check_score(outcome: dict[str, Any], file: Path, report: Path) -> None:
    """Before the study has taken its time."""
    if outcome["type"] not in ("binary", "time_to_event"):
        raise InputError(
            f"--score needs a binary or time_to_event outcome, and this one is {outcome['type']}."
        )
    for path in _paths(report):
        check_output(file, path, "score", "--report")


def present_score(session: Session, study: Study, features: int, report: Path) -> None:
    """The card is the recommended step's or, without one, the last step's."""
    client, (ladder, card) = session.client, _paths(report)
    made = session.started(client.alternatives.create(study, form="points", max_features=features)).wait()
    show_opening([one for one in made.findings if not is_warning(one)], [], session.advice)
    if made.steps:
        model = client.models.get((made.recommended or made.steps[-1]).model_id)
        show_tables([ladder_table(made), *score_tables(model)], made.findings)
        which = "the recommended score" if made.recommended else "that score, which is not recommended,"
        heading = (
            f"The card of {which} with {counted(len(model.features), 'feature')}, and the ladder’s report"
        )
        show(heading, [str(client.models.report(model, card)), str(client.alternatives.report(made, ladder))])
    show("Kept on the service", [made.id] if session.remote else [])


app = typer.Typer(add_completion=False)


class _Study(Analysis):
    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        own = takewhile(lambda word: word != "--", arguments)
        if flag := next((name for word in own if (name := word.partition("=")[0]) in _OF_A_SEARCH), None):
            raise InputError(f"{flag} is a flag of a search. Run `plurisk search` with these flags.")
        return super().parse_args(context, arguments)


@app.command(cls=_Study)
def study(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    threshold: flags.Threshold = None,
    validation: Annotated[Path | None, typer.Option(help="A second cohort, to judge the models on.")] = None,
    subgroup: Annotated[list[str] | None, typer.Option(help="A column to group by. Repeatable.")] = None,
    members: Annotated[int | None, typer.Option(help="The most models to keep, by default 10.")] = None,
    bootstraps: Annotated[
        int | None, typer.Option(help="Refits for patients' intervals, by default 100. 0 turns them off.")
    ] = None,
    score: Annotated[
        int | None, typer.Option(min=1, max=20, help="Also make a points score of up to this many features.")
    ] = None,
    details: Annotated[bool, typer.Option("--details", help="Also print every finding.")] = False,
) -> None:
    question, reading = context.obj
    path = report_path(file, report, "study")
    if validation:
        report_path(validation, path, "study")
    with open_session(question) as session:
        studies, dataset = session.client.studies, session.upload(file, reading)
        request = session.request(
            dataset,
            threshold=threshold,
            subgroups=session.columns(subgroup),
            members=members,
            bootstraps=bootstraps,
        )
        if score:
            check_score(request["outcome"], file, path)
        second = session.upload_second(validation, reading) if validation else None
        made = session.started(studies.create(dataset, validation=second, **request)).wait()
        ids = [dataset.id, *([second.id] if second else []), made.id]
        show("In short", made.summary.split("\n"))
        findings = [one for one in beyond_summary(made.findings, made.summary) if details or is_warning(one)]
        more = (
            []
            if details
            else [("The rules and figures", ["They are in the report. To print them, add --details."])]
        )
        session.present(studies.report(made, path), ids, more, made.warnings, findings)
        if score:
            present_score(session, made, score, path)
