from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.messages import Places
from plurisk.cli.options import QuestionOptions, ReadingOptions

if TYPE_CHECKING:
    from plurisk.client import Model, Pending

PLACES: Places = {("model",): "--network", ("model", "family"): "--classical"}


def compare(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    classical: Annotated[
        str | None, typer.Option(help="A family, such as lasso. By default, the regression that suits.")
    ] = None,
    network: Annotated[Any, flags.json_option('The network\'s settings, such as {"width": 16}.')] = None,
) -> None:
    """Fit a classical model and a network, and report which predicts better and what each relies on."""
    question, reading = context.obj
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
    from plurisk.cli.rival import fair_rival
    from plurisk.cli.session import open_session
    from plurisk.cli.terminal import say
    from plurisk.reports.findings import notices_of

    path = report_path(file, report, "compare")
    with open_session(question, PLACES) as session:
        client, dataset = session.client, session.upload(file, reading)
        kind = session.outcome(dataset)["type"]
        neural = {"family": "neural_cox" if kind == "time_to_event" else "neural_network"} | (network or {})

        def start(family: dict[str, Any]) -> "Pending[Model]":
            return session.started(client.models.create(dataset, **session.request(dataset, model=family)))

        chosen = start({"family": classical}) if classical else None
        fitted = start(neural).wait()
        if chosen is None:
            family, why = fair_rival(fitted, dataset.columns)
            say(why)
            chosen = start(family)
        models = [chosen.wait(), fitted]
        evaluating = session.started(client.evaluations.create(models, seed=question.seed))
        explaining = session.started(client.explanations.create(models, "permutation", seed=question.seed))
        evaluation, explanation = evaluating.wait(), explaining.wait()
        session.present(
            client.explanations.report(explanation, path, evaluation_id=evaluation.id),
            [result.id for result in (dataset, *models, evaluation, explanation)],
            notices=notices_of([*evaluation.warnings, *explanation.warnings], models, inherit=True),
            findings=client.explanations.findings(explanation, evaluation_id=evaluation.id),
        )
