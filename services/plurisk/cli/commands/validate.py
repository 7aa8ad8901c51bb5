from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from plurisk.cli import flags
from plurisk.cli.messages import Places
from plurisk.cli.options import Analysis
from plurisk.cli.report_file import report_path
from plurisk.cli.session import open_session
from plurisk.client.predictors import FileFamily, model_in_file
from plurisk.core.errors import InputError

app = typer.Typer(add_completion=False)

PLACES: Places = {
    ("model", "column"): "--score",
    ("model", "scale"): "--scale",
    ("model", "check_column"): "--check-column",
    ("model",): "--settings",
    ("over_time", "column"): "--over-time",
    ("over_time", "period"): "--period",
    ("over_time", "delay_days"): "--delay-days",
    ("ward", "stay_id"): "--stay-id",
    ("ward", "time"): "--row-time",
    ("ward", "event_time"): "--event-time",
    ("thresholds",): "--threshold",
    ("subgroups",): "--subgroup",
    ("method",): "--recalibrate",
}


def _model(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="The model (give one)")


@app.command(cls=Analysis)
def validate(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    score: Annotated[str | None, _model("A column that holds each patient's prediction.")] = None,
    equation: Annotated[Path | None, _model("A JSON file with a regression's coefficients.")] = None,
    xgboost: Annotated[Path | None, _model("A JSON or UBJSON file that XGBoost saved.")] = None,
    lightgbm: Annotated[Path | None, _model("A text file that LightGBM saved.")] = None,
    archive: Annotated[Path | None, _model("An archive from another plurisk service.")] = None,
    scale: Annotated[
        Literal["probability", "percent", "log_odds", "points", "value"] | None,
        typer.Option(help="What --score holds. By default a probability, or a continuous outcome's value."),
    ] = None,
    check_column: Annotated[
        list[str] | None,
        typer.Option(
            help="A column with the model's own predictions, to check ours by. Repeat it for classes."
        ),
    ] = None,
    settings: Annotated[Any, flags.json_option('The model\'s other settings: {"rounds": 120}.')] = None,
    over_time: Annotated[str | None, typer.Option(help="A column of dates, to look for drift along.")] = None,
    period: Annotated[Literal["month", "quarter", "year"], typer.Option(help="For --over-time.")] = "quarter",
    delay_days: Annotated[
        float, typer.Option(help="For --over-time: how long an outcome takes to be known.")
    ] = 0,
    threshold: Annotated[
        list[float] | None,
        typer.Option(
            help="A risk at which you act, such as 0.2, or a cut-off in points. Repeatable.",
            **flags.several(float),
        ),
    ] = None,
    subgroup: Annotated[list[str] | None, typer.Option(help="A column to group by. Repeatable.")] = None,
    stay_id: Annotated[
        str | None, typer.Option(help="For figures by stay: the column that names it.")
    ] = None,
    row_time: Annotated[
        str | None, typer.Option(help="For a warning time: when each row was scored.")
    ] = None,
    event_time: Annotated[str | None, typer.Option(help="With --row-time: when the event came.")] = None,
    recalibrate: Annotated[
        Literal["intercept", "slope", "auto"] | None,
        typer.Option(help="Also mend the model on this cohort, and compare the two."),
    ] = None,
    pool: Annotated[
        bool, typer.Option("--pool", help="Recalibrate on all patients, and not those since a drift.")
    ] = False,
) -> None:
    question, reading = context.obj
    files: dict[FileFamily, Path | None] = {"equation": equation, "archive": archive}
    files |= {"xgboost_file": xgboost, "lightgbm_file": lightgbm}
    path, spec = report_path(file, report, "validate"), _spec(score, scale, files)
    if check_column:
        spec["check_column"] = check_column
    if delay_days and over_time is None:
        raise InputError("--delay-days goes with --over-time.")
    if pool and not recalibrate:
        raise InputError("--pool goes with --recalibrate.")
    with open_session(question, PLACES) as session:
        client, dataset = session.client, session.upload(file, reading)
        if score is not None:
            spec["scale"] = scale or (
                "value" if session.outcome(dataset)["type"] == "continuous" else "probability"
            )
        request = session.request(dataset, model=spec | (settings or {}))
        models = [session.started(client.models.create(dataset, **request)).wait()]
        dated: dict[str, Any] = {}
        if over_time is not None:
            dated["over_time"] = {"column": over_time, "period": period, "delay_days": delay_days}
        if recalibrate:
            which: dict[str, Any] = {"pool": True} if pool else dated
            which |= {"weights": question.weights, "prevalence": question.prevalence}
            mending = client.models.recalibrate(
                models[0], dataset, recalibrate, folds=question.folds, seed=question.seed, **which
            )
            models.append(session.started(mending).wait())
        asked: dict[str, Any] = {
            "thresholds": threshold,
            "subgroups": session.columns(subgroup),
            "seed": question.seed,
        }
        if stay_id or row_time or event_time:
            asked["ward"] = {"stay_id": stay_id, "time": row_time, "event_time": event_time}
        evaluation = session.started(client.evaluations.create(models, **asked, **dated)).wait()
        client.evaluations.report(evaluation, path)
        ids = [result.id for result in (dataset, *models, evaluation)]
        session.present(path, ids, notices=[*models[0].warnings, *evaluation.warnings])


def _spec(score: str | None, scale: str | None, files: dict[FileFamily, Path | None]) -> dict[str, Any]:
    """Read before a service is started."""
    if sum(one is not None for one in (score, *files.values())) != 1:
        raise InputError(
            "Give the model with one of --score, --equation, --xgboost, --lightgbm and --archive."
        )
    if scale and score is None:
        raise InputError("--scale goes with --score.")
    for family, path in files.items():
        if path is not None:
            return model_in_file(path, family)
    return {"family": "score", "column": score}
