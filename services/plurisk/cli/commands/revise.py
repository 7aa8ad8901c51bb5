from pathlib import Path
from typing import Annotated

import typer

from plurisk.cli import flags
from plurisk.cli.question import expectation_of
from plurisk.cli.report_file import report_of_result
from plurisk.cli.session import session_about
from plurisk.core.errors import InputError
from plurisk.core.tables.options import separate_names
from plurisk.schemas.kinds import STUDY

app = typer.Typer(add_completion=False)


@app.command()
def revise(
    study: Annotated[str, typer.Argument(help="The id of the study.")],
    *,
    expect: flags.Expect = None,
    exclude: flags.Exclude = None,
    margin: flags.Margin = None,
    bootstraps: Annotated[
        int | None, typer.Option(help="Refits for patients' intervals, by default at most 50.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to save the report, by default revision.html.")
    ] = None,
) -> None:
    if not (expect or exclude):
        raise InputError("Say what to change, with --expect or --exclude.")
    expectations, path = list(map(expectation_of, expect or ())), report_of_result(study, report, "revision")
    with session_about(study, STUDY) as session:
        studies = session.client.studies
        names = separate_names(exclude or [], studies.get(study).features)
        options = {"exclude": names, "margin": margin, "bootstraps": bootstraps}
        made = session.started(studies.revise(study, expectations, **options)).wait()  # type: ignore[arg-type]
        session.present(studies.report(made, path), [made.id], notices=made.warnings, findings=made.findings)
