"""The points score that `plurisk study --score` adds to a study."""

from pathlib import Path
from typing import Any

from plurisk.cli.findings import show_opening, show_tables
from plurisk.cli.report_file import check_output
from plurisk.cli.session import Session
from plurisk.cli.terminal import show
from plurisk.client import Study
from plurisk.core.errors import InputError
from plurisk.core.findings.cautions import is_warning
from plurisk.core.wording import counted
from plurisk.reports.sections.ladder import ladder_table, score_tables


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
