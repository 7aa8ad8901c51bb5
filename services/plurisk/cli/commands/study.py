from pathlib import Path
from typing import Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.options import QuestionOptions, ReadingOptions

_TRIALS = 160


def study(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    trials: Annotated[int, typer.Option(min=1, help="How many models to try.")] = _TRIALS,
    families: Annotated[
        list[str] | None,
        typer.Option("--families", "--family", help="A family to search, by default xgboost. Repeatable."),
    ] = None,
    metric: Annotated[str | None, typer.Option(help="What ranks the models: roc_auc, brier, ...")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Keep this many models, by default 10.")] = None,
    within: Annotated[float | None, typer.Option(min=0, help="Or keep all this close to the best.")] = None,
    racing: Annotated[bool, typer.Option("--racing", help="Drop weak trials early.")] = False,
    search_space: Annotated[Any, flags.json_option("Ranges of settings, by family.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The risk at which you would act, such as 0.2. By default, the mean.")
    ] = None,
    class_: Annotated[
        str | None, typer.Option("--class", help="Of several classes, the one to explain.")
    ] = None,
    outcome: flags.Outcome,
    type: flags.Kind = None,
    positive: flags.Positive = None,
    time: flags.Time = None,
    horizon: flags.Horizon = None,
    censored: flags.Censored = None,
    competing: flags.Competing = None,
    features: flags.Features = None,
    exclude: flags.Exclude = None,
    patient_id: flags.PatientId = None,
    drop_rows: flags.DropRows = False,
    folds: flags.Folds = 5,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    header_row: flags.HeaderRow = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
    not_missing: flags.NotMissing = None,
    date_order: flags.DateOrder = None,
    numeric: flags.Numeric = None,
    categorical: flags.Categorical = None,
    text: flags.TextColumns = None,
    detection_limits: flags.DetectionLimits = None,
    duplicate_headers: flags.DuplicateHeaders = None,
    ragged_rows: flags.RaggedRows = None,
    skip_rows: flags.SkipRows = None,
    value_labels: flags.ValueLabels = True,
) -> None:
    """Find the models that predict about equally well, and report where they agree and where they don't."""
    question, reading = QuestionOptions.among(context.params), ReadingOptions.among(context.params)
    run_search(
        file,
        question,
        reading,
        report,
        trials,
        families,
        metric,
        top,
        within,
        racing,
        search_space,
        threshold,
        class_,
    )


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
