from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from plurisk.cli import flags
from plurisk.cli.findings import model_tables, table_one_of
from plurisk.cli.messages import Places
from plurisk.cli.model_terms import REGRESSIONS, Terms, without
from plurisk.cli.options import Analysis, QuestionOptions, ReadingOptions
from plurisk.cli.report_file import check_equation_path, check_output, report_path
from plurisk.cli.session import Session, open_session
from plurisk.cli.terminal import show
from plurisk.client import Model
from plurisk.core.models.equations.form import DialectName
from plurisk.findings.assembly import with_new_topics
from plurisk.findings.comparison import markers_finding

app = typer.Typer(add_completion=False)


PLACES: Places = {
    ("model",): "--settings",
    ("model", "family"): "--family",
    ("model", "splines"): "--spline",
    ("model", "transforms"): "--transform",
    ("model", "reference"): "--reference",
    ("model", "interactions"): "--interaction",
    ("model", "contrasts"): "--contrast",
    ("model", "strata"): "--strata",
}


def _term(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="The model's terms")


@dataclass(frozen=True)
class Extras:
    """What is wanted beside the model and its card."""

    markers: list[str]
    equations: list[Path]
    class_: str | None
    dialect: DialectName | None
    force: bool
    table_one: bool


@app.command(cls=Analysis)
def fit(
    context: typer.Context,
    file: flags.File,
    *,
    report: flags.ReportFile = None,
    family: Annotated[
        str | None, typer.Option(help="By default logistic, linear or cox. Or fine_gray, ridge, gam, ...")
    ] = None,
    spline: Annotated[
        list[str] | None,
        _term("A restricted cubic spline: age (4 knots), age:5 or age:40,55,70. Repeatable."),
    ] = None,
    transform: Annotated[list[str] | None, _term("ldl:log, or log1p or sqrt. Repeatable.")] = None,
    reference: Annotated[list[str] | None, _term("The level to compare with: race:3. Repeatable.")] = None,
    interaction: Annotated[list[str] | None, _term("Two features: age:smoke. Repeatable.")] = None,
    strata: Annotated[str | None, _term("For Cox, a column whose levels each get a baseline.")] = None,
    contrast: Annotated[
        list[str] | None, _term("Values to set against the first: age:50,60,70. Repeatable.")
    ] = None,
    settings: Annotated[Any, flags.json_option('The family\'s other settings: {"ties": "breslow"}.')] = None,
    marker: Annotated[
        list[str] | None, typer.Option(help="A feature whose added value is tested. Repeatable.")
    ] = None,
    equation: Annotated[
        list[Path] | None,
        typer.Option(help="Save the whole model as a .txt, .json or .sql file. Repeatable."),
    ] = None,
    class_: Annotated[
        str | None, typer.Option("--class", help="Of several classes, the one that the SQL predicts.")
    ] = None,
    dialect: Annotated[
        DialectName | None, typer.Option(help="Of the SQL. By default it suits SQLite and PostgreSQL.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="For research: save the SQL though the model shouldn't serve.")
    ] = False,
    table_one: Annotated[bool, typer.Option("--table-one", help="Print the cohort's Table 1.")] = False,
) -> None:
    question, reading = context.obj
    terms = Terms(spline, transform, reference, interaction, strata, contrast, settings or {})
    extras = Extras(marker or [], equation or [], class_, dialect, force, table_one)
    run_fit(file, question, reading, report, family, terms, extras)


def run_fit(
    file: Path,
    question: QuestionOptions,
    reading: ReadingOptions,
    report: Path | None,
    family: str | None,
    terms: Terms,
    extras: Extras,
) -> None:
    path = report_path(file, report, "fit")
    second = path.with_stem(f"{path.stem}-evaluation") if extras.markers or question.fold_by else None
    for wanted in extras.equations:
        check_equation_path(file, wanted, path)
    if second:
        check_output(file, second, "evaluation's report", "--report")
    with open_session(question, PLACES) as session:
        client, dataset = session.client, session.upload(file, reading)
        spec = {"family": family or REGRESSIONS[session.outcome(dataset)["type"]]}
        request = session.request(dataset, model=spec | terms.settings_for(dataset.columns))
        model = session.started(client.models.create(dataset, **request)).wait()
        ids, findings = [dataset.id, model.id], client.models.findings(model)
        tables, saved = [*table_one_of(model) * extras.table_one, *model_tables(model)], []
        if second:
            judged = [model]
            if markers := session.columns(extras.markers):
                smaller = client.models.create(dataset, **without(markers, request, model.features))
                judged.insert(0, session.started(smaller).wait())
                findings = [*findings, markers_finding(model.family, markers)]
            evaluation = session.started(client.evaluations.create(judged, seed=question.seed)).wait()
            ids += [*(one.id for one in judged[:-1]), evaluation.id]
            findings = with_new_topics(findings, client.evaluations.findings(evaluation))
            saved.append(client.evaluations.report(evaluation, second))
        client.models.report(model, path)
        saved += [_save_equation(session, model, wanted, extras) for wanted in extras.equations]
        session.present(path, ids, [("Also saved", list(map(str, saved)))], model.warnings, findings, tables)


def _save_equation(session: Session, model: Model, path: Path, extras: Extras) -> Path:
    equation = session.client.models.equation(
        model, class_=extras.class_, dialect=extras.dialect, force=extras.force
    )
    if path.suffix.lower() == ".sql":
        show(f"About {path}", [one.message for one in equation.warnings if one.code == "no_sql"])
    forms = {".txt": equation.text, ".sql": equation.sql, ".json": equation.model_dump_json(indent=2)}
    path.write_text(forms[path.suffix.lower()].rstrip("\n") + "\n", encoding="utf-8")
    return path
