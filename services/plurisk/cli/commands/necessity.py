from pathlib import Path
from typing import Annotated

import typer

from plurisk.cli import flags
from plurisk.cli.report_file import report_of_result
from plurisk.cli.session import session_about
from plurisk.core.tables.options import separate_names
from plurisk.reports.sections.necessity import necessity_table
from plurisk.schemas.kinds import RASHOMON_SET, STUDY, kind_of

app = typer.Typer(add_completion=False)


@app.command()
def necessity(
    result: Annotated[str, typer.Argument(help="The id of a study or a set.")],
    *,
    features: flags.Features = None,
    subgroup: Annotated[
        list[str] | None, typer.Option(help="A column to give calibration by. Repeatable.")
    ] = None,
    margin: flags.Margin = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to save the report, by default necessity.html.")
    ] = None,
) -> None:
    path = report_of_result(result, report, "necessity")
    with session_about(result, STUDY, RASHOMON_SET) as session:
        client = session.client
        found = client.rashomon_sets.get(
            client.studies.get(result).rashomon_set_id if kind_of(result) is STUDY else result
        )
        asked = {
            "features": features and separate_names(features, found.features),
            "subgroups": subgroup,
            "margin": margin,
        }
        method = {"type": "necessity"} | {name: value for name, value in asked.items() if value is not None}
        made = session.started(client.explanations.create(found, method)).wait()
        assert made.across_models
        table = necessity_table(made.across_models)
        session.present(
            client.explanations.report(made, path), [made.id], notices=made.warnings, tables=[table]
        )
