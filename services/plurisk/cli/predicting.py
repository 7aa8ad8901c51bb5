"""The work of `plurisk predict`. A file is read here, so the service sees its rows and keeps none."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd
from pydantic import ValidationError

from plurisk.cli.messages import advice, flag_at
from plurisk.cli.options import ReadingOptions
from plurisk.cli.report_file import check_output, named_after
from plurisk.cli.terminal import say, show, show_warnings
from plurisk.client import Client, ProblemError
from plurisk.core.cohort.outcome.kinds import horizons_of
from plurisk.core.cohort.selection import patient_ids
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError, PluriskError
from plurisk.core.limits import Limits
from plurisk.core.spreadsheet import BYTE_ORDER_MARK, csv_text
from plurisk.core.tables.options import ReadOptions
from plurisk.core.tables.reading import read_table
from plurisk.core.tables.table import Table, folded
from plurisk.core.values import Estimate, Row
from plurisk.core.wording import counted, joined, named, percent, plain, span, stated
from plurisk.findings.subjects import Quantity
from plurisk.findings.topics import is_warning
from plurisk.findings.variety import threshold_format
from plurisk.schemas.kinds import MODEL, RASHOMON_SET, STUDY
from plurisk.schemas.predictions import as_cells, risk_names

_ROWS_AT_ONCE = 1000
_MOST_WARNINGS, _FEWEST_FOR_A_COLUMN = 8, 10
_EMPTY = "For a missing value, leave it empty, as in: ldl="
_FORCE = "For research, --force answers all the same."


@dataclass(frozen=True)
class Target:
    """`body` is that of a model, a set or a study, and `collection` is the client's for its kind."""

    body: Any
    collection: Any
    threshold: float | None
    force: bool

    def predict(self, rows: Sequence[Row]) -> pd.DataFrame:
        return self.collection.predict(
            self.body, rows, *[self.threshold] * (not self.is_model), force=self.force
        )

    @property
    def is_model(self) -> bool:
        return self.body.id.startswith(f"{MODEL.prefix}_")

    def show_doubts(self) -> None:
        """What undermines it goes before any of its predictions. A verdict comes with each row."""
        doubts = [one.message for one in self.collection.findings(self.body) if is_warning(one)]
        show("Read this first", doubts, "- ")


@contextmanager
def reached(name: str, threshold: float | None, force: bool) -> Iterator[Target]:
    """An alias is followed once, so that one target answers every row."""
    if not os.environ.get("PLURISK_URL", "").strip():
        raise InputError(
            "A model is kept only on a running service. Start one with `plurisk serve`, set PLURISK_URL and "
            "PLURISK_API_KEY, and run `plurisk study` or `plurisk fit`, which then prints the id to use here."
        )
    with Client() as client:
        kinds = {kind.prefix: kind for kind in (MODEL, RASHOMON_SET, STUDY)}
        try:
            target_id = client.aliases.get(name).target_id
        except ProblemError as error:
            if error.status not in (404, 422):
                raise
            target_id = name
        if (kind := kinds.get(target_id.partition("_")[0])) is None:
            raise InputError(f"'{name}' is no alias, and not the id of a study, a model or a Rashomon set.")
        collection = getattr(client, kind.plural)
        body = collection.get(target_id)
        if kind is MODEL and threshold is not None:
            raise InputError("--threshold compares the members of a study or a set, and this is one model.")
        threshold = getattr(body, "threshold", None) if threshold is None else threshold
        yield Target(body, collection, threshold, force)


def predict_one(name: str, entries: Sequence[str], threshold: float | None, force: bool) -> None:
    """An entry is `feature=value`, and a value that is left empty is missing."""
    row: Row = {}
    for entry in entries:
        if (cut := entry.find("=", 1)) < 0:
            raise InputError(f"Give one file, or each value as feature=value. '{entry}' is neither.")
        if folded(entry[:cut]) in map(folded, row):
            raise InputError(f"'{entry[:cut]}' is given twice.")
        row[entry[:cut]] = entry[cut + 1 :].strip() or None
    with reached(name, threshold, force) as target:
        try:
            answer = target.predict([row]).iloc[0].to_dict()
        except ProblemError as error:
            raise _placed(error) from error
        if withheld := answer["withheld"]:
            raise _noted(InputError(f"No prediction is given. {withheld['message']}"), _EMPTY, _FORCE)
        target.show_doubts()
    show("About this patient", [one["message"] for one in answer["warnings"]], "- ")
    show("Prediction", _sentences(answer, target))
    show("Once a missing value is measured", _if_known(answer, target), "- ")


def _if_known(answer: dict[Any, Any], target: Target) -> Iterator[str]:
    quantity, threshold = Quantity.labelled(Phrases.of(target.body)), target.threshold
    for one in answer["if_known"]:
        crosses = threshold is not None and one["low"] < threshold <= one["high"]
        ends = span(one["low"], one["high"], quantity.show)
        yield f"{named(one['feature'])} could make it {ends}{', which crosses the threshold' * crosses}."


def _sentences(answer: dict[Any, Any], target: Target) -> Iterator[str]:
    body, value = target.body, answer["value"]
    quantity, title = Quantity.labelled(Phrases.of(body)), Phrases.of(body).title
    if isinstance(value, str):
        shares = {key.partition("_")[2]: one for key, one in answer.items() if key.startswith("probability_")}
        each = joined([f"{percent(share)} for {named(class_)}" for class_, share in shares.items()])
        yield f"The likeliest {title} is {named(value)}. The probabilities are {each}."
        return
    if getattr(body, "gives_points", False):
        yield f"The score is {plain(value)} points, which rank patients but are no risk."
        return
    estimate = Estimate(value=value, low=answer.get("interval_low"), high=answer.get("interval_high"))
    yield f"The predicted {title} is {stated(estimate, quantity.show)}."
    for horizon in horizons_of(body.outcome):
        value, low, high = map(answer.get, risk_names(horizon))
        if horizon != body.outcome.horizon and value is not None:
            estimate = Estimate(value=value, low=low, high=high)
            yield f"The risk {Phrases.of(body).within(horizon)} is {stated(estimate, quantity.show)}."
    if answer.get("low", 0) < answer.get("high", 0):
        text = f"The members give {span(answer['low'], answer['high'], quantity.show)}."
        if target.threshold is not None:
            side = "at or above" if answer["low"] >= target.threshold else "below"
            ending = (
                "the decision depends on a missing value"
                if answer["crosses_threshold"]
                else f"all are {side} it"
            )
            if answer["low"] < target.threshold <= answer["high"]:
                ending = "the decision depends on the model"
            text += f" At a threshold of {threshold_format(quantity)(target.threshold)}, {ending}."
        yield text


def predict_file(
    name: str,
    file: Path,
    reading: ReadingOptions,
    threshold: float | None,
    patient_id: str | None,
    out: Path | None,
    force: bool,
) -> None:
    path = named_after(file, out, "predictions.csv")
    check_output(file, path, "predictions", "--out")
    with reached(name, threshold, force) as target:
        table, parts = _read(file, reading), []
        ids = patient_ids(table, table.find(patient_id).name) if patient_id else None
        for start in range(0, table.row_count, _ROWS_AT_ONCE):
            rows = table.rows(start, _ROWS_AT_ONCE)
            try:
                parts.append(target.predict(rows))
            except ProblemError as error:
                raise _placed(error, table, start) from error
        target.show_doubts()
    answers = pd.concat(parts)
    answers.insert(0, "row", range(1, len(answers) + 1))
    if ids:
        answers.insert(1, "patient_id", ids)
    save_predictions(answers, path, target)


def ask_alias(name: str, file: Path, reference: str | None, at: str | None, out: Path | None) -> None:
    """As a ward system would, so a predict key will do, and the rows reach any log."""
    check_output(file, path := named_after(file, out, "predictions.csv"), "predictions", "--out")
    table = _read(file, ReadingOptions(text=[reference] if reference else None))
    rows = table.rows(0, table.row_count)
    columns = (one and table.find(one).name for one in (reference, at))
    references, moments = ([row[one] for row in rows] if one else None for one in columns)
    if None in (*(references or ()), *(moments or ())):
        raise InputError("Every row needs a value in the columns of --reference and --at.")
    with Client() as client:
        answers = client.aliases.predict(name, rows, references=cast(Any, references), at=cast(Any, moments))
    texts = pd.DataFrame(map(as_cells, answers.to_dict("records")))
    save_csv(answers.assign(**texts), path)
    show(f"Predictions for {answers['value'].count():,} of {counted(len(answers), 'row')}", [str(path)])


def save_csv(frame: pd.DataFrame, path: Path) -> None:
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    path.write_text(BYTE_ORDER_MARK + csv_text([list(frame), *cells]), encoding="utf-8", newline="")


def save_predictions(answers: pd.DataFrame, path: Path, target: Target) -> None:
    said = answers[["warnings", "withheld", "if_known"]].to_dict("records")
    warned, withheld = [one["warnings"] for one in said], [one["withheld"] for one in said if one["withheld"]]
    _refuse_if_off(withheld, len(answers))
    texts = pd.DataFrame(map(as_cells, said), index=answers.index)
    answers = pd.concat([answers.drop(columns=texts.columns), texts], axis=1)
    save_csv(answers, path)
    counts = Counter(one["code"] for own in warned for one in own)
    first = {one["code"]: one["message"] for own in reversed(warned) for one in own}
    lines = [f"{counted(n, 'time')}, first: {first[code]}" for code, n in counts.most_common(_MOST_WARNINGS)]
    show("Warnings about single rows, which the file has in full", lines, "- ")
    reasons = Counter(one["message"] for one in withheld).most_common(_MOST_WARNINGS)
    lines = [f"{counted(n, 'row')}: {message}" for message, n in reasons]
    show(f"No prediction is given for {counted(len(withheld), 'row')}", lines, "- ")
    depends = ""
    if "crosses_threshold" in answers and target.threshold is not None:
        depends = f"For {answers['crosses_threshold'].eq(True).sum():,} of them, the decision isn't settled."
    title = Phrases.of(target.body).title
    show(f"The {title}, for {counted(len(answers), 'row')}", filter(None, [depends, str(path)]))


def _refuse_if_off(withheld: Sequence[dict[str, Any]], rows: int) -> None:
    """As a batch is, if one column withholds most of the rows or seems to be in another unit."""
    faults = [one for one in withheld if one["code"] not in ("nothing_known", "short_follow_up")]
    counts = Counter(name for one in faults for name in one["columns"])
    for one in faults if rows >= _FEWEST_FOR_A_COLUMN else ():
        if one["code"] == "column_off" or any(2 * counts[name] > rows for name in one["columns"]):
            raise _noted(InputError(f"A whole column is off. {one['message']}"), _FORCE)


def _noted(error: InputError, *notes: str) -> InputError:
    for note in notes:
        error.add_note(note)
    return error


def _read(file: Path, reading: ReadingOptions) -> Table:
    try:
        options = ReadOptions(**reading.given())
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "".join(f"{flag_at(f'/{field}', {})}: " for field in fault["loc"][:1])
        raise InputError(flag + fault["msg"].removeprefix("Value error, ")) from None
    sent = {"upload": reading.given()}
    try:
        with file.open("rb") as source:
            read = read_table(source, file.name, options, Limits())
    except PluriskError as error:
        for line in advice(error.remedies, sent):
            error.add_note(line)
        raise
    say(f"Read {counted(read.table.row_count, 'row')} from {file.name}.")
    show_warnings(f"About the file {file.name}", {n.message: advice(n.remedies, sent) for n in read.warnings})
    return read.table


def _placed(error: ProblemError, table: Table | None = None, start: int = 0) -> InputError:
    """With the row's number in its file. One patient has no `table`."""
    place = next((fault.pointer.split("/") for fault in error.problem.errors), [])
    if place[1:2] != ["rows"] or not place[2:]:
        return _noted(InputError(error.problem.detail), *[_FORCE] * bool(error.problem.remedies))
    if table is None:
        return _noted(InputError(error.problem.detail), _EMPTY)
    return InputError(f"Row {table.row_number(start + int(place[2]))}: {error.problem.detail}")
