"""Which measurements belong to which row of the result, and the doubts about that."""

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError, quoted
from plurisk.core.records.ids import Ids
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.table import Column, Table, match
from plurisk.core.values import Bools, Ints, Notice, Remedy
from plurisk.core.wording import by_count, counted, percent


def joined_rows(
    ids: tuple[str, ...], long: Table, join: Table, name: str, time: Column
) -> tuple[Ints, list[Notice]]:
    """For each row of `join`, the position of its patient in `ids`, or -1."""
    codes, others = join.codes(join.find(name).name)
    source = _positions(ids, others)[codes]
    if (source < 0).all():
        raise InputError(
            f"The datasets share no '{name}': one has {quoted(ids, 3)}, the other {quoted(others, 3)}.",
            "/join_dataset_id",
        )
    notices: list[Notice] = []

    def say(code: str, message: str, *remedies: Remedy) -> None:
        notices.append(Notice(code=code, message=message, columns=[name], remedies=[*remedies]))

    if unmeasured := int((source < 0).sum()):
        say(
            "patients_without_measurements",
            f"{_are(unmeasured, 'row')} without measurements in the joined dataset, so with empty cells.",
        )
    if len(lost := np.setdiff1d(np.arange(len(ids)), source)):
        message = (
            f"{_are(len(lost), 'measured patient')} not in the joined dataset, and so left out: "
            f"{quoted((ids[place] for place in lost), 5)}."
        )
        # One dataset may be a part of the other, or of a stretch of it. Otherwise ids may agree by chance.
        if _scattered(source) and _scattered(codes[source >= 0]):
            message += " Few of that dataset's ids match either, so the ids may be of two kinds."
            say("patients_not_joined", message, accepting("patients_not_joined", "join those that match"))
        else:
            say("patients_not_joined", message)
    if repeated := int((np.bincount(codes[codes >= 0]) > 1).sum()):
        message = (
            f"{_are(repeated, 'patient')} in several rows of the joined dataset, all with the same summaries."
        )
        unique = (one.name for one in join.columns if one.distinct == join.row_count and one.type != "date")
        stays = [found for one in unique for found in match(one, (column.name for column in long.columns))]
        stays = [
            one
            for one in stays
            if (_positions(long.codes(one)[1], join.codes(join.find(one).name)[1]) >= 0).mean() > 0.5
        ]
        if stays or time.type == "date":
            message += " An earlier stay would get the results of a later one."
            by_stay = [Remedy.question(f"Make a row for each '{one}'", patient_id=one) for one in stays[:3]]
            say(
                "repeated_patients",
                message,
                *by_stay,
                accepting("repeated_patients", "give a patient's rows the same summaries"),
            )
        else:
            say("repeated_patients", message)
    return source, notices


def accepting(code: str, meaning: str) -> Remedy:
    """A notice that ends with this remedy is a doubt, and is refused until `as_sent` lists its code."""
    return Remedy.question(as_sent(meaning), as_sent=[code])


def incomplete_rows(rows: Bools, total: int, unnamed: bool, long: Table) -> Notice:
    """A few slips change little. More may be a whole variable, or ids written once for several rows."""
    code, count, remedies = "incomplete_measurements", int(rows.sum()), []
    message = (
        f"{_are(count, 'measurement')} left out for lack of a patient, a variable or a time, first row "
        f"{rows.argmax() + 1}. That is {percent(count / total)} of all."
    )
    if unnamed and "NA" not in long.conventions.not_missing:
        message += " If a variable is spelled NA, upload with not_missing=NA."
        remedies.append(Remedy.upload("Read NA as a name", not_missing=[*long.conventions.not_missing, "NA"]))
    if count >= max(10, total / 100):
        remedies.append(accepting(code, "leave out what can't be placed"))
    return Notice(code=code, message=message, remedies=remedies)


def _scattered(positions: Ints) -> bool:
    """Whether most ids between the first and the last that matched did not."""
    matched = np.unique(positions[positions >= 0])
    return bool(2 * len(matched) < np.ptp(matched))


def _positions(ids: tuple[str, ...], others: tuple[str, ...]) -> Ints:
    """Where each of the `others` is among the `ids`, and a last -1 for no id."""
    return np.append(Ids(pa.array(ids, pa.string())).positions(pa.array(others, pa.string())), -1)


def _are(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {by_count(count, 'is', 'are')}"
