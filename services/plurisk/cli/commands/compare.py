from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.options import QuestionOptions, ReadingOptions

if TYPE_CHECKING:
    from plurisk.client import Evaluation, Model
    from plurisk.core.metrics.scoring import Metric

# By the kind of outcome, a classical family and a network.
_RIVALS = {
    "binary": ("logistic", "neural_network"),
    "multiclass": ("logistic", "neural_network"),
    "continuous": ("linear", "neural_network"),
    "time_to_event": ("cox", "neural_cox"),
}
# The metrics whose differences are put in words, if the outcome has them.
_JUDGED: "tuple[Metric, ...]" = ("roc_auc", "concordance", "brier", "rmse")


def compare(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    classical: Annotated[
        str | None, typer.Option(help="Another family than logistic, linear or cox, such as lasso.")
    ] = None,
    network: Annotated[Any, flags.json_option('The network\'s settings, such as {"width": 16}.')] = None,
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
    """Fit a classical model and a network, and report which predicts better and what each relies on."""
    question, reading = QuestionOptions.among(context.params), ReadingOptions.among(context.params)
    run_comparison(file, question, reading, report, classical, network)


def run_comparison(
    file: Path,
    question: QuestionOptions,
    reading: ReadingOptions,
    report: Path | None = None,
    classical: str | None = None,
    network: dict[str, Any] | None = None,
) -> None:
    from plurisk.cli.report_file import report_path
    from plurisk.cli.session import open_session

    path = report_path(file, report, "compare")
    with open_session(question) as session:
        client = session.client
        dataset = session.upload(file, reading)
        outcome = session.outcome(dataset)
        usual, neural = _RIVALS[outcome["type"]]
        fits = [
            session.started(client.models.create(dataset, outcome, family, **session.question))
            for family in ({"family": classical or usual}, {"family": neural} | (network or {}))
        ]
        models = [fit.wait() for fit in fits]
        evaluating = session.started(client.evaluations.create(models, seed=question.seed))
        explaining = session.started(client.explanations.create(models, "permutation", seed=question.seed))
        evaluation, explanation = evaluating.wait(), explaining.wait()
        session.present(
            client.explanations.report(explanation, path),
            [result.id for result in (dataset, *models, evaluation, explanation)],
            [("Which predicts better, on the same patients", _differences(evaluation, models))],
            evaluation.warnings,
        )


def _differences(evaluation: "Evaluation", models: "list[Model]") -> list[str]:
    from plurisk.core.metrics.scoring import higher_is_better
    from plurisk.core.wording import interval
    from plurisk.reports.wording import family_name, metric_name

    assert evaluation.across_models is not None
    first, second = (family_name(model.family) for model in models)
    differences, sentences = evaluation.across_models.differences[0].metrics, []
    for metric in _JUDGED:
        if (gap := differences.get(metric)) is None or gap.low is None or gap.high is None:
            continue
        winner = second if (gap.low > 0) == higher_is_better(metric) else first
        verdict = (
            f"{winner} is better, by more than chance" if gap.low * gap.high > 0 else "no clear difference"
        )
        sentences.append(f"{metric_name(metric)}: {verdict}. {second} less {first} is {interval(gap)}.")
    return sentences
