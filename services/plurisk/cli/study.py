from typing import Annotated, Any

import typer

from plurisk.cli.options import File, QuestionOptions, ReadingOptions, ReportFile, json_option


def study(
    file: File,
    question: QuestionOptions,
    reading: ReadingOptions,
    report: ReportFile = None,
    trials: Annotated[int, typer.Option(min=1, help="How many models to try.")] = 160,
    families: Annotated[
        list[str] | None,
        typer.Option("--families", "--family", help="A family to search, by default xgboost. Repeatable."),
    ] = None,
    metric: Annotated[str | None, typer.Option(help="What ranks the models: roc_auc, brier, ...")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Keep this many models, by default 10.")] = None,
    within: Annotated[float | None, typer.Option(min=0, help="Or keep all this close to the best.")] = None,
    racing: Annotated[bool, typer.Option("--racing", help="Drop weak trials early.")] = False,
    search_space: Annotated[Any, json_option("Ranges of settings, by family.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The risk at which you would act, such as 0.2. By default, the mean.")
    ] = None,
    class_: Annotated[
        str | None, typer.Option("--class", help="Of several classes, the one to explain.")
    ] = None,
) -> None:
    """Find the models that predict about equally well, and report where they agree and where they don't."""
    from plurisk.cli.session import open_session, report_path
    from plurisk.core.errors import InputError

    if top is not None and within is not None:
        raise InputError("Give --top or --within, not both.")
    keep = {"rule": "top", "count": top or 10} if within is None else {"rule": "within", "epsilon": within}
    search: dict[str, Any] = {"trials": trials, "families": families, "metric": metric, "racing": racing}
    search |= {"keep": keep, "search_space": search_space, "profile": {"class": class_}}
    path = report_path(file, report, "study")
    with open_session(question) as session:
        sets = session.client.rashomon_sets
        dataset = session.upload(file, reading)
        outcome = session.outcome(dataset)
        # The service would refuse it only once the search was over.
        if threshold is not None and outcome["type"] != "continuous" and not 0 <= threshold <= 1:
            raise InputError("--threshold is a risk from 0 to 1: write 20% as 0.2.")
        found = session.started(sets.create(dataset, outcome, **session.question, **search)).wait()
        session.present(sets.report(found, path, threshold=threshold), [dataset.id, found.id])
