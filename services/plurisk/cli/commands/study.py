from pathlib import Path
from typing import Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.options import QuestionOptions, ReadingOptions

_TRIALS = 160
_SEARCH = "A random search, which any of these runs in place of the study"


def _searching(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=_SEARCH, **limits)


def study(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    threshold: Annotated[
        float | None, typer.Option(help="The risk at which you would act, such as 0.2. By default, the mean.")
    ] = None,
    validation: Annotated[Path | None, typer.Option(help="A second cohort, to judge the models on.")] = None,
    subgroup: Annotated[list[str] | None, typer.Option(help="A column to group by. Repeatable.")] = None,
    members: Annotated[int | None, typer.Option(help="The most models to keep, by default 10.")] = None,
    bootstraps: Annotated[
        int | None, typer.Option(help="Refits for patients' intervals, by default 100. 0 turns them off.")
    ] = None,
    score: Annotated[
        int | None, typer.Option(min=1, max=20, help="Also make a points score of up to this many features.")
    ] = None,
    trials: Annotated[int | None, _searching("How many models to try, by default 160.", min=1)] = None,
    families: Annotated[
        list[str] | None,
        _searching(
            "A family to search, by default xgboost. Repeatable.",
            "--families",
            "--family",
            **flags.several(str),
        ),
    ] = None,
    metric: Annotated[str | None, _searching("What ranks the models: roc_auc, brier, ...")] = None,
    top: Annotated[int | None, _searching("Keep this many models, by default 10.", min=1)] = None,
    within: Annotated[float | None, _searching("Or keep all this close to the best.", min=0)] = None,
    racing: Annotated[bool, _searching("Drop weak trials early.", "--racing")] = False,
    search_space: Annotated[Any, flags.json_option("Ranges of settings, by family.", _SEARCH)] = None,
    class_: Annotated[str | None, _searching("Of several classes, the one to explain.", "--class")] = None,
) -> None:
    """Find the models that are as good as any, average them, and say what the data support."""
    question, reading = context.obj
    own = {"subgroups": subgroup, "members": members, "bootstraps": bootstraps}
    search = (families, metric, top, within, racing, search_space)
    if all(value is None or value is False for value in (trials, *search, class_)):
        run_study(file, question, reading, report, validation, {"threshold": threshold, **own}, score)
    elif validation or score or any(value is not None for value in own.values()):
        from plurisk.core.errors import InputError

        raise InputError(
            "A search's flags, such as --trials and --family, run a random search in place of the study, so "
            "they can't go with --validation, --subgroup, --members, --bootstraps or --score."
        )
    else:
        run_search(file, question, reading, report, trials or _TRIALS, *search, threshold, class_)


def run_study(
    file: Path,
    question: QuestionOptions,
    reading: ReadingOptions,
    report: Path | None,
    validation: Path | None,
    own: dict[str, Any],
    score: int | None = None,
) -> None:
    """`own` holds the fields of the request that a study alone has."""
    from plurisk.cli.report_file import report_path
    from plurisk.cli.score import check_score, present_score
    from plurisk.cli.session import open_session

    path = report_path(file, report, "study")
    if validation:
        report_path(validation, path, "study")
    with open_session(question) as session:
        studies, dataset = session.client.studies, session.upload(file, reading)
        request = session.request(dataset, **own | {"subgroups": session.columns(own.get("subgroups"))})
        _check_threshold(own["threshold"], request["outcome"])
        if score:
            check_score(request["outcome"], file, path)
        second = session.upload_second(validation, reading) if validation else None
        made = session.started(studies.create(dataset, validation=second, **request)).wait()
        ids = [dataset.id, *([second.id] if second else []), made.id]
        session.present(studies.report(made, path), ids, notices=made.warnings, findings=made.findings)
        if score:
            present_score(session, made, score, path)


def _check_threshold(threshold: float | None, outcome: dict[str, Any]) -> None:
    from plurisk.core.errors import InputError

    if threshold is not None and outcome["type"] != "continuous" and not 0 <= threshold <= 1:
        raise InputError("--threshold is a risk from 0 to 1: write 20% as 0.2.")


def run_search(
    file: Path,
    question: QuestionOptions,
    reading: ReadingOptions,
    report: Path | None = None,
    trials: int = _TRIALS,
    families: list[str] | None = None,
    metric: str | None = None,
    top: int | None = None,
    within: float | None = None,
    racing: bool = False,
    search_space: dict[str, Any] | None = None,
    threshold: float | None = None,
    class_: str | None = None,
) -> None:
    from plurisk.cli.report_file import report_path
    from plurisk.cli.session import open_session
    from plurisk.core.errors import InputError
    from plurisk.reports.findings import notices_of

    if top is not None and within is not None:
        raise InputError("Give --top or --within, not both.")
    keep = {"rule": "top", "count": top or 10} if within is None else {"rule": "within", "epsilon": within}
    search: dict[str, Any] = {"trials": trials, "families": families, "metric": metric, "racing": racing}
    search |= {"keep": keep, "search_space": search_space, "profile": {"class": class_}}
    path = report_path(file, report, "study")
    with open_session(question) as session:
        sets = session.client.rashomon_sets
        dataset = session.upload(file, reading)
        request = session.request(dataset, **search)
        # The service would refuse it only once the search was over.
        _check_threshold(threshold, request["outcome"])
        found = session.started(sets.create(dataset, **request)).wait()
        members = [session.client.models.get(member.model_id) for member in found.members]
        explained = session.client.explanations.get(found.explanation_id)
        session.present(
            sets.report(found, path, threshold=threshold),
            [dataset.id, found.id],
            notices=notices_of([*found.warnings, *explained.warnings], members),
            findings=sets.findings(found, threshold=threshold),
        )
