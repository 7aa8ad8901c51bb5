from typing import Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.options import Analysis
from plurisk.cli.report_file import report_path
from plurisk.cli.session import open_session
from plurisk.core.errors import InputError
from plurisk.core.metrics.decisions import check_threshold
from plurisk.core.rashomon.results import Strategy
from plurisk.findings.assembly import notices_of

app = typer.Typer(add_completion=False)


@app.command(cls=Analysis)
def search(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    threshold: flags.Threshold = None,
    strategy: Annotated[
        Strategy | None,
        typer.Option(
            help="By default portfolio. --trials, --metric, --racing or --search-space mean random."
        ),
    ] = None,
    trials: Annotated[int | None, typer.Option(help="How many models to try, by default 160.", min=1)] = None,
    families: Annotated[
        list[str] | None,
        typer.Option(
            "--families",
            "--family",
            help="A family to search. Repeatable.",
            **flags.several(str),
        ),
    ] = None,
    metric: Annotated[str | None, typer.Option(help="What ranks the models: roc_auc, brier, ...")] = None,
    top: Annotated[int | None, typer.Option(help="Keep this many of the best models.", min=1)] = None,
    within: Annotated[float | None, typer.Option(help="Or keep all this close to the best.", min=0)] = None,
    racing: Annotated[bool, typer.Option("--racing", help="Drop weak trials early.")] = False,
    search_space: Annotated[Any, flags.json_option("Ranges of settings, by family.")] = None,
    class_: Annotated[
        str | None, typer.Option("--class", help="Of several classes, the one to explain.")
    ] = None,
) -> None:
    question, reading = context.obj
    if top is not None and within is not None:
        raise InputError("Give --top or --within, not both.")
    keep = top and {"rule": "top", "count": top} if within is None else {"rule": "within", "epsilon": within}
    own: dict[str, Any] = {"trials": trials, "families": families, "metric": metric, "racing": racing}
    own |= {"strategy": strategy, "keep": keep, "search_space": search_space, "profile": {"class": class_}}
    path = report_path(file, report, "search")

    with open_session(question) as session:
        sets = session.client.rashomon_sets
        dataset = session.upload(file, reading)
        request = session.request(dataset, **own)
        # The service would refuse it only once the search was over.
        check_threshold(request["outcome"]["type"], threshold)
        found = session.started(sets.create(dataset, **request)).wait()
        members = [session.client.models.get(member.model_id) for member in found.members]
        explained = session.client.explanations.get(found.explanation_id)
        session.present(
            sets.report(found, path, threshold=threshold),
            [dataset.id, found.id],
            notices=notices_of([*found.warnings, *explained.warnings], members),
            findings=sets.findings(found, threshold=threshold),
        )
