"""Columns of words: which are categories, and which spellings are one level."""

import csv
import io
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.values import Bools, Remedy

MOST_LEVELS = 1_000

_FEW_LEVELS = 60
_LONGEST_LEVEL = 80
_SHORT_SCALES = [
    set(scale.split()) for scale in ("a b ab o 0", "0 i ii iii iv v", "ja nein nee nej", "si sí no", "re li")
]
_WORDS = spelling.TRUE | spelling.FALSE | {"yes", "no"}


def is_category(cells: Cells, present: Bools) -> bool:
    """Levels repeat. A small cohort may show a few dozen, most of them only once or twice."""
    distinct, rows = int(present.sum()), cells.count(present)
    if distinct > MOST_LEVELS or cells.mostly_match(spelling.CLOCK, present):
        return False
    if np.median(pc.utf8_length(cells.values).to_numpy()[present]) > _LONGEST_LEVEL:
        return False
    return distinct <= 2 or distinct <= rows * (0.9 if distinct <= _FEW_LEVELS else 0.5)


def as_yes_no(cells: Cells, present: Bools, context: Context) -> tuple[pa.Array, Bools] | None:
    """The cells as yes/no or true/false, and which are missing. None if the column holds anything else."""
    if present.sum() > _FEW_LEVELS:
        return None
    keys = [spelling.level_key(text) for text in cells.values.filter(present).to_pylist()]
    # Python writes a missing boolean as None.
    nothing = {"none"} - {text.lower() for text in context.options.not_missing}
    if not set(keys) & _WORDS or not set(keys) <= spelling.YES | spelling.NO | nothing:
        return None
    yes, no = ("yes", "no") if {"yes", "no"} & set(keys) else ("true", "false")
    if "none" in keys and yes == "yes":
        return None
    levels = np.full(len(present), "", dtype=object)
    levels[present] = [yes if key in spelling.YES else no if key in spelling.NO else "" for key in keys]
    if set(cells.texts(levels != "")) - {yes, no}:
        context.decide(
            cells.name, "yes_no", f"{quoted(cells.texts(levels != ''))} are read as {yes} and {no}."
        )
    return pa.array(levels, pa.string()), levels == ""


def merged_levels(cells: Cells, present: Bools, context: Context) -> pa.Array:
    """Each level in its commonest spelling."""
    if present.sum() > MOST_LEVELS:
        return cells.values
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(cells.texts(present), cells.counts[present], strict=True):
        groups[spelling.level_key(text)][text] += count
    # In short codes, case can be the meaning: AA, Aa and aa are three genotypes, and Co is not CO.
    varied = [key for key, spellings in groups.items() if len(spellings) > 1]
    letters = all(len(key) == 1 for key in groups) and len(groups) > 1
    genotypes = all(len(key) == 2 and key[0] == key[1] for key in groups)
    careless = len(varied) > 1 or any(set(groups) <= scale for scale in _SHORT_SCALES)
    renamed: dict[str, str] = {}
    apart: list[str] = []
    for key, spellings in groups.items():
        if len(spellings) > 1 and len(key) <= 2 and (genotypes or not (letters or careless or key == "no")):
            apart += spellings
        else:
            best = max(sorted(spellings), key=spellings.__getitem__)
            renamed |= {text: best for text in spellings if text != best}
    if apart:
        message = f"{quoted(apart)} differ only in case, and are kept as separate levels."
        context.decide(cells.name, "similar_levels", message, warn=True)
    if not renamed:
        return cells.values
    pairs = ", ".join(f"'{text}' as '{best}'" for text, best in list(renamed.items())[:5])
    message = f"It has other spellings of a level, and reads {pairs}. To keep them, list it in categorical."
    remedy = Remedy.upload("Keep each spelling as a level", categorical=[cells.name])
    context.decide(cells.name, "merged_levels", message, warn=True, remedies=[remedy])
    return pa.array([renamed.get(text, text) for text in cells.values.to_pylist()], pa.string())


def in_order(cells: Cells, levels: pa.Array, present: Bools) -> list[str]:
    """The levels that occur, in the declared order. `levels` holds what each distinct cell is read as."""
    order = cells.source.order
    exact = {spelling.tidy(level): rank for rank, level in reversed(list(enumerate(order)))}
    close = {spelling.level_key(level): rank for level, rank in exact.items()}
    read = levels.filter(present).to_pylist()
    ranks: dict[str, int] = {}
    for written, level in zip(cells.texts(present), read, strict=True):
        found = [exact.get(written), *(close.get(spelling.level_key(text)) for text in (written, level))]
        if (rank := next((one for one in found if one is not None), None)) is not None:
            ranks[level] = min(rank, ranks.get(level, rank))
    if unlisted := sorted(set(read) - set(ranks)):
        csv.writer(line := io.StringIO(), lineterminator="").writerow([*order, *unlisted])
        remedy = Remedy.upload("Put the other levels last", levels=[f"{cells.name}:{line.getvalue()}"])
        raise InputError(
            f"Column '{cells.name}' also holds {quoted(unlisted)}, which levels doesn't list. List every "
            "level, or give those that mean no result in missing.",
            "/levels",
            [remedy] if len(unlisted) <= _FEW_LEVELS else [],
        )
    return sorted(ranks, key=lambda level: (ranks[level], level))
