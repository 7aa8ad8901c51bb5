"""What the imports of trees share: their outputs, their gaps, and a booster's file."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, JsonValue

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.cohort.outcome.kinds import Observed, occurring
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.imported.base import Brought, Import
from plurisk.core.families.imported.flows import FIRST_TREES, ROWS, Suspect, suspects
from plurisk.core.families.imported.splits import Reading, Translated, translated
from plurisk.core.models.averaging import gaps_of_booster
from plurisk.core.models.foreign.form import Forest, Input, LinkName
from plurisk.core.models.foreign.saved import About, Library, read_saved
from plurisk.core.models.links import Identity, Link, Probability, Sigmoid, Softmax
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.sharing.checks import check_function
from plurisk.core.tables.table import Table, folded, label
from plurisk.core.values import Bools, Code, Remedy
from plurisk.core.wording import counted, plain

Missing = float | Literal["empty"] | None
MISSING = (
    "The number that XGBoost took for a gap: its own `missing`, or 0 after training on a sparse matrix. "
    "`empty` says that there was none."
)
_MOST_LEVELS = 1000
_RISKS = ("binary", "time_to_event")
_LINKS: dict[LinkName, tuple[Link, tuple[str, ...]]] = {
    "identity": (Identity(), ("continuous",)),
    "logit": (Sigmoid(), _RISKS),
    "softmax": (Softmax(), ("multiclass",)),
    "probability": (Probability(), (*_RISKS, "multiclass")),
}


def link_for(name: LinkName, outputs: int, observed: Observed, what: str) -> Link:
    link, kinds = _LINKS[name]
    if (kind := observed.target.kind) not in kinds or outputs != observed.target.outputs:
        raise InputError(
            f"{what} and {counted(outputs, 'output')} doesn't predict this {kind} outcome.", "/content"
        )
    return link


@dataclass(frozen=True)
class ForeignTrees:
    """`inputs` has those that are split on, by their position."""

    forest: Forest
    inputs: Mapping[int, Input]
    levels: Mapping[str, Sequence[str]]
    reading: Reading
    fails_on_gaps: Sequence[str] = ()

    def brought(self, table: Table, link: Link, *, checked: bool, may_have_a_gap: bool) -> Brought:
        """Unless it is `checked` against its own predictions, its numbers for gaps are looked into."""
        own = translated(self.forest, self.inputs, self.levels, self.reading)
        function = Pipeline(own.encoder, own.trees, link)
        check_function(function, own.features, len(self.forest.base))
        names, learned = np.array([one.name for one in own.features]), self._learned(own)
        imputed = np.isin(names, [one.column for one in self.inputs.values() if one.gap is not None])
        as_sent: list[str] = []
        if not checked and self.reading.gap is None:
            rows = np.flatnonzero(table.chosen)[:: 1 + table.chosen.sum() // ROWS]
            matrix = read_dataset(table, own.features, table.conventions, rows).matrix
            first = self.forest.first(FIRST_TREES)

            def read_with(gap: float | None) -> Translated:
                return translated(first, self.inputs, self.levels, replace(self.reading, gap=gap))

            # Trees that learned where a gap goes, beside a column without any, had them from somewhere.
            unexplained = learned & ~imputed & ~np.isnan(matrix).any(axis=0)
            for one in suspects(matrix, read_with) if len(matrix) else ():
                if one.lean < 0:
                    as_sent += names[one.held].tolist() if one.number else []
                elif may_have_a_gap and (
                    one.lean > 0 or abs(one.number) > 99 or (one.held & unexplained).any()
                ):
                    raise _gap_in_doubt(one, names[one.held].tolist())
        kept = learned | imputed | (self.reading.gap is not None)
        return Brought(
            own.features,
            function,
            table.conventions,
            gaps=partial(gaps_of_booster, kept=kept, possible=~np.isin(names, self.fails_on_gaps)),
            as_sent=tuple(as_sent),
        )

    def _learned(self, own: Translated) -> Bools:
        """A feature that had no gap in training sends them all one way, or where the most rows went."""
        forest, splits = self.forest, self.forest.splits
        left, right = forest.cover[forest.children[splits] + forest.roots[forest.tree[splits], None]].T
        went, threshold = forest.missing_left[splits], forest.threshold[splits]
        habits = [went, ~went, (went == (left > right)) | (left == right), went == (threshold > 0)]
        numbers = forest.listed[splits] < 0
        broken = [set(forest.column[splits[~habit & numbers]].tolist()) for habit in habits]
        learned = {self.inputs[c].column for c in set.intersection(*broken)}
        return np.array([one.name in learned for one in own.features])


def _gap_in_doubt(suspect: Suspect, columns: list[str]) -> InputError:
    number = plain(suspect.number)
    how = "on a sparse matrix, or with missing=0" if suspect.number == 0 else f"with missing={number}"
    where = f" in {quoted(columns)}" if columns else ""
    return InputError(
        f"The trees seem to have taken {number}{where} for a gap, as XGBoost does if it is trained {how}. "
        "Its file doesn't record that, and the predictions hang on it. Say so in model.missing, or give the "
        "model's own predictions in model.check_column.",
        "/missing",
        [
            Remedy.question(f"{number} is a gap", model={"missing": suspect.number}),
            Remedy.question(f"It is as I sent it: {number} is a value", model={"missing": "empty"}),
        ],
    )


class BoosterFile(Import):
    library: ClassVar[Library]

    columns: list[str] | None = Field(
        None, description="The dataset's column for each of the booster's features. By default, their names."
    )
    categories: dict[str, list[Code]] = Field(
        default_factory=dict,
        description="A column's levels in the order of their codes, if the file lacks them. An empty list "
        "says that its numbers are the codes.",
    )
    rounds: int | None = Field(None, ge=1, description="Use only this many first rounds.")

    @property
    @abstractmethod
    def _data(self) -> bytes: ...

    @abstractmethod
    def _reading(self, about: About) -> Reading: ...

    @cached_property
    def _saved(self) -> tuple[Forest, About]:
        return read_saved(self.library, self._data)

    def settings(self) -> dict[str, JsonValue]:
        return super().settings() | {"content": f"sha256:{hashlib.sha256(self._data).hexdigest()}"}

    def bring(self, table: Table, observed: Observed) -> Brought:
        forest, about = self._saved
        what = f"A booster with the objective '{about.objective}'"
        link = link_for(about.link(self.library), len(forest.base), observed, what)
        names = self._names(table)
        forest = forest.first(self._rounds() * about.trees_in_a_round)
        used = {
            c: table.find(names[c], "/columns").name for c in np.unique(forest.column[forest.splits]).tolist()
        }
        levels, doubtful = self._levels(table, used)
        if unsure := [
            name for name in doubtful if not self.check_column or table.find(name).type != "numeric"
        ]:
            raise _levels_in_doubt(table, unsure)
        inputs = {
            c: Input(column=name, values=[*range(len(levels[name]))] if name in levels else None)
            for c, name in used.items()
        }
        return ForeignTrees(forest, inputs, levels, self._reading(about)).brought(
            table, link, checked=bool(self.check_column), may_have_a_gap=getattr(self, "missing", 0) is None
        )

    def other_readings(self, table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
        (forest, about), names = self._saved, self._names(table)
        used = {c: table.find(name).name for c, name in enumerate(names) if table.has(name)}
        sorts = {name: _sorted_levels(table, name) for name in self._levels(table, used)[1]}
        rounds = {about.best_rounds or 0, len(forest.sizes) // about.trees_in_a_round} - {0, self._rounds()}
        choices: list[list[tuple[str, dict[str, Any]]]] = [
            [(f"it predicts with {counted(count, 'round')}", {"rounds": count}) for count in rounds],
            [
                (
                    f"it knows the sorted levels of {quoted(sorts)} by their positions",
                    {"categories": self.categories | sorts},
                )
            ]
            * bool(sorts),
            list(self._other_gaps(table, list(used.values()))),
        ]
        for chosen in product(*([("", {}), *each] for each in choices)):
            if changes := {key: value for _, one in chosen for key, value in one.items()}:
                yield ", and ".join(cause for cause, _ in chosen if cause), changes

    def _other_gaps(self, table: Table, names: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        return iter(())

    def _names(self, table: Table) -> list[str]:
        about = self._saved[1]
        # LightGBM writes a space in a name as an underscore.
        spaced = {folded(one.name).replace(" ", "_"): one.name for one in table.columns}
        names = self.columns or [
            name if table.has(name) else spaced.get(folded(name), name) for name in about.names
        ]
        if len(names) != about.width or (names[0] == "Column_0" and not table.has(names[0])):
            raise InputError(
                f"The booster has {counted(about.width, 'feature')}. Name the dataset's column for each, in "
                "order.",
                "/columns",
            )
        return names

    def _levels(self, table: Table, used: Mapping[int, str]) -> tuple[dict[str, list[str]], list[str]]:
        """Of the categories, and the columns whose levels the file leaves in doubt."""
        about, names = self._saved[1], self._names(table)
        given = {table.find(name, "/categories").name: own for name, own in self.categories.items()}

        def held(c: int) -> Sequence[str] | None:
            return _sorted_levels(table, table.find(names[c]).name) if table.has(names[c]) else None

        stored, levels, doubtful = about.placed_levels(held), {}, []
        for c, name in used.items():
            own = given.get(name, stored.get(c, []))
            if own:
                levels[name] = list(map(label, own))
                if len(set(levels[name])) < len(own):
                    raise InputError(f"A level of '{name}' comes twice.", "/categories")
            elif name not in given and (own is None or c in about.categorical):
                # Before release 3.1, XGBoost drops a DataFrame's levels and keeps its names.
                framed = own is None or (self.library == "XGBoost" and about.names)
                here = _sorted_levels(table, name)
                if table.find(name).type != "numeric" or (framed and here != [*map(str, range(len(here)))]):
                    doubtful.append(name)
        return levels, doubtful

    def _rounds(self) -> int:
        forest, about = self._saved
        total, rest = divmod(len(forest.sizes), about.trees_in_a_round)
        best = about.best_rounds if about.best_rounds and 0 < about.best_rounds < total else total
        if rest:
            raise InputError("The model is damaged: its trees don't match its outputs.", "/content")
        if self.rounds is None and best < total and not self.check_column:
            raise InputError(
                f"Early stopping chose {best:,} of this booster's {total:,} rounds. XGBoost's scikit-learn "
                "models predict with those, and a Booster with all. Say which, in model.rounds.",
                "/rounds",
                [
                    Remedy.question(f"Use the best {counted(best, 'round')}", model={"rounds": best}),
                    Remedy.question("It is as I sent it: use all rounds", model={"rounds": total}),
                ],
            )
        if self.rounds and self.rounds > total:
            raise InputError(f"The booster has only {counted(total, 'round')}.", "/rounds")
        return self.rounds or (best if about.of_scikit_learn else total)


def _sorted_levels(table: Table, name: str) -> list[str]:
    """As pandas would make a category of the column. Of one that has too many to be that, the first."""
    if table.find(name).distinct > _MOST_LEVELS:
        return list(map(label, table.unlabelled_codes(name)[1][: _MOST_LEVELS + 1].to_pylist()))
    return list(occurring(*table.choosing(None).codes(name))[1])


def _levels_in_doubt(table: Table, names: list[str]) -> InputError:
    sorts = {name: _sorted_levels(table, name) for name in names}
    remedies = [Remedy.question("Training had just these levels, in this order", model={"categories": sorts})]
    if all(table.find(name).type == "numeric" for name in names):
        codes: dict[str, list[str]] = {name: [] for name in names}
        remedies.append(
            Remedy.question("It is as I sent it: the numbers are the codes", model={"categories": codes})
        )
    return InputError(
        f"The booster knows the levels of {quoted(names)} by their positions in a list, which its file lacks "
        "or garbles. List them in the order of their codes, in model.categories.",
        "/categories",
        remedies,
    )
