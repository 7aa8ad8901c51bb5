"""The work of `plurisk extract`, and of `plurisk predict` on raw tables."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plurisk.cli.options import ReadingOptions
from plurisk.cli.predicting import reached, save_csv, save_predictions
from plurisk.cli.report_file import check_output, is_dataset_id, named_after
from plurisk.cli.session import Session, open_session
from plurisk.cli.terminal import show, show_warnings
from plurisk.client import Dataset, ProblemError
from plurisk.core.errors import InputError
from plurisk.core.values import Notice, Remedy
from plurisk.core.wording import counted

Files = dict[str, list[Path]]


def files_of(entries: Sequence[str]) -> Files:
    """Each is `table=file`, where a name may repeat. `table=` says that the table has no rows."""
    files: Files = {}
    for entry in entries:
        name, sign, file = entry.partition("=")
        if not (name and sign):
            raise InputError(f"Give each table as name=file, such as labs=labs.csv. '{entry}' is none.")
        files.setdefault(name, []).extend([Path(file)] * bool(file))
    if not any(files.values()):
        raise InputError("Give the tables, each as name=file, such as stays=stays.csv labs=labs.csv.")
    return files


def _json_object(text: str | bytes, what: str) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} holds no JSON. {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{what} holds no JSON object.")
    return content


def replay_fields(as_of: str | None, readings: str | None) -> dict[str, Any]:
    return {"as_of": as_of, "readings": readings and _json_object(readings, "--readings")}


def extract_files(
    files: Files, reading: ReadingOptions, out: Path | None, recipe: Path | None, **fields: Any
) -> None:
    """The recipe's file may also hold a whole request, or the body of a dataset or a model."""
    if recipe:
        content = _json_object(recipe.read_bytes(), f"'{recipe}'")
        fields["recipe"] = content.get("recipe", content)
    path = _output(files, out, "extracted.csv", "dataset")
    with open_session() as session, _advising():
        tables = _uploaded(session, files, reading, [])
        made = session.started(session.client.datasets.extract(tables, **fields)).wait()
        _show_warnings(made.warnings)
        assert made.extraction
        flow = [
            f"{one.step}: {counted(one.rows, 'row')} of {counted(one.patients, 'patient')}"
            for one in made.extraction.flow
        ]
        show("The recipe", made.extraction.in_words, "- ")
        show("The flow of patients", flow, "- ")
        size = f"{counted(made.row_count, 'row')} and {counted(len(made.columns), 'column')}"
        if out or not session.remote:
            save_csv(session.client.datasets.rows(made), path)
            show(f"The dataset, of {size}. A file doesn't keep the recipe", [str(path)])
        show(f"Kept on the service, with {size}", [made.id] * session.remote)


def predict_tables(
    name: str,
    files: Files,
    reading: ReadingOptions,
    threshold: float | None,
    out: Path | None,
    force: bool,
    **fields: Any,
) -> None:
    """What it uploads it deletes again, with all that was made of it."""
    path, uploads = _output(files, out, "predictions.csv", "predictions"), list[Dataset]()
    with reached(name, threshold, force) as target, open_session() as session:
        try:
            with _advising():
                tables = _uploaded(session, files, reading, uploads)
                fields |= {} if target.is_model else {"threshold": target.threshold}
                pending = target.collection.batch_predict(target.body, tables, force=force, **fields)
                batch = session.started(pending).wait()
            answers = session.client.batch_predictions.rows(batch)
        finally:
            for one in uploads:
                session.client.datasets.delete(one, cascade=True)
        target.show_doubts()
    _show_warnings(batch.warnings)
    save_predictions(answers, path, target)


def _output(files: Files, out: Path | None, ending: str, noun: str) -> Path:
    every = [file for own in files.values() for file in own]
    paths = [named_after(file, out, ending) for file in every]
    for file in every:
        check_output(file, paths[0], noun, "--out")
    return paths[0]


def _uploaded(
    session: Session, files: Files, reading: ReadingOptions, uploads: list[Dataset]
) -> dict[str, list[Dataset]]:
    """`uploads` gains those that are new. A file that is given twice is sent once."""
    found = {}
    for file in dict.fromkeys(file for own in files.values() for file in own):
        try:
            found[file] = session.upload(file, reading)
        except ProblemError as error:
            raise session.refusal(error.problem, error.remedies, f"In {file.name}: ") from error
        uploads += [found[file]] * (not is_dataset_id(file))
    return {name: [found[file] for file in own] for name, own in files.items()}


@contextmanager
def _advising() -> Iterator[None]:
    try:
        yield
    except ProblemError as refusal:
        places = [one.pointer for one in refusal.problem.errors if one.pointer.startswith("/recipe/")]
        where = f" See {places[0].removeprefix('/recipe/')} in the recipe." if places else ""
        error = InputError(refusal.problem.detail + where)
        for line in _advice(refusal.remedies):
            error.add_note(line)
        raise error from refusal


def _advice(remedies: Sequence[Remedy]) -> list[str]:
    lines = []
    for one in (one for one in remedies if one.request == "question"):
        field, value = next(iter(one.options.items()))
        text = json.dumps(value, ensure_ascii=False)
        ways = {
            "recipe": f"add to the recipe {text}",
            "readings": f"use --readings '{text}'",
            "force": "use --force",
        }
        empty = " ".join(f"{name}=" for name in value) if isinstance(value, dict) else ""
        lines.append(f"{one.label}: {ways.get(field, f'give the table as {empty}')}")
    return lines


def _show_warnings(notices: Sequence[Notice]) -> None:
    show_warnings("About the records", {one.message: _advice(one.remedies) for one in notices})
