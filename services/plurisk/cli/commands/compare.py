from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.messages import Places
from plurisk.cli.options import Analysis, QuestionOptions, ReadingOptions
from plurisk.cli.report_file import report_path
from plurisk.cli.session import open_session
from plurisk.cli.terminal import say
from plurisk.client import Model, Pending
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.studies.benchmark import fair_regression
from plurisk.core.tables.table import Column
from plurisk.core.wording import named
from plurisk.findings.assembly import notices_of
from plurisk.schemas.models import FittedModel

PLACES: Places = {("model",): "--network", ("model", "family"): "--classical"}


def fair_rival(network: FittedModel, columns: Sequence[Column]) -> tuple[dict[str, Any], str]:
    """The family for the rows and features that the `network` used, and a sentence on it."""
    features = [column for column in columns if column.name in network.features]
    sizes = _class_sizes(network)
    events = min(sizes) * network.patients // network.rows_used
    family = fair_regression(network.outcome.type, events, features, network.levels, len(sizes))
    if isinstance(family, Ridge):
        how = "a ridge penalty, since there are too few patients for its terms to do without"
    elif splines := getattr(family, "splines", None):
        how = f"splines of {named(*splines)}, since there are patients enough for them"
    else:
        how = "neither splines nor a penalty"
    return family.model_dump(mode="json"), f"The regression gets {how}."


def _class_sizes(model: FittedModel) -> list[int]:
    """In rows. A time to an event has only its events, and a number all of its rows."""
    cohort = model.cohort
    if cohort and cohort.follow_up:
        return [cohort.follow_up.events]
    if model.events is not None:
        return [model.events, model.rows_used - model.events]
    groups = cohort.table_one.groups if cohort and cohort.table_one else []
    return [group.rows or 0 for group in groups if model.outcome.type == "multiclass"] or [model.rows_used]


app = typer.Typer(add_completion=False)


@app.command(cls=Analysis)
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
    path = report_path(file, report, "compare")
    with open_session(question, PLACES) as session:
        client, dataset = session.client, session.upload(file, reading)
        kind = session.outcome(dataset)["type"]
        neural = {"family": "neural_cox" if kind == "time_to_event" else "neural_network"} | (network or {})

        def start(family: dict[str, Any]) -> Pending[Model]:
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
