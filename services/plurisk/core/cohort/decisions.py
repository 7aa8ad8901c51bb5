"""What was decided about a cohort's doubts, and those that only the user can decide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.errors import InputError
from plurisk.core.values import Notice, Remedy

_MOST_REMEDIES = 8
_MOST_TOLD = 12


def additions(*patches: Mapping[str, Any]) -> dict[str, Any]:
    """The patches as one, in which lists are joined."""
    merged: dict[str, Any] = {}
    for key, value in (item for patch in patches for item in patch.items()):
        if isinstance(value, list):
            value = list(dict.fromkeys([*merged.get(key, []), *value]))
        merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged


def with_added(asked: Question, options: Mapping[str, Any]) -> Question:
    own = asked.model_dump(exclude_unset=True)
    return Question.model_validate(Remedy.question("", **_whole(options, own)).applied_to(own))


def _whole(options: Mapping[str, Any], sent: Mapping[str, Any]) -> dict[str, Any]:
    """A patch replaces a list, so it must hold what was sent before."""
    return additions({key: sent[key] for key in options if isinstance(sent.get(key), list)}, options)


@dataclass
class Decisions:
    """`asked` becomes `now` by what is decided, and by each doubt's likeliest remedy.

    So later checks see the cohort as it will be. A doubt's remedies list only what they add, and its last one
    says that the data are as they were sent. `sent` is the request that remedies amend.
    """

    asked: Question
    now: Question
    sent: RowOptions
    notices: list[Notice] = field(default_factory=list)
    doubts: list[Notice] = field(default_factory=list)

    def decide(self, code: str, message: str, columns: list[str], undo: Remedy, **options: Any) -> None:
        self.now = with_added(self.now, options)
        self.tell(code, message, columns, undo)

    def tell(self, code: str, message: str, columns: list[str], undo: Remedy) -> None:
        self.notices.append(
            self._sendable(Notice(code=code, message=message, columns=columns, remedies=[undo]))
        )

    def doubt(self, code: str, message: str, columns: list[str], *remedies: Remedy) -> None:
        self.now = with_added(self.now, remedies[0].options)
        self.doubts.append(Notice(code=code, message=message, columns=columns, remedies=list(remedies)))

    def refuse_doubts(self) -> None:
        """Each remedy settles every doubt: the first in the likeliest way, and the last as they were sent."""
        if not (doubts := self.doubts):
            return
        likeliest, as_sent = [one.remedies[0] for one in doubts], [one.remedies[-1] for one in doubts]
        others = [
            [*likeliest[:k], other, *likeliest[k + 1 :]]
            for k, one in enumerate(doubts)
            for other in one.remedies[1:]
        ]
        choices = [one for one in [likeliest, *others][: _MOST_REMEDIES - 1] if one != as_sent]
        remedies = [
            Remedy.question(
                "; ".join(one.label for one in each[:_MOST_TOLD]), **additions(*(one.options for one in each))
            )
            for each in choices
        ]
        label = as_sent[0].label if len(doubts) == 1 else "All of it is as I sent it"
        remedies.append(Remedy.question(label, **additions(*(one.options for one in as_sent))))
        more = [f"{len(doubts) - _MOST_TOLD:,} more are listed in doubts."] * (len(doubts) > _MOST_TOLD)
        whole = Notice(
            code="",
            message=" ".join([*(one.message for one in doubts[:_MOST_TOLD]), *more]),
            remedies=remedies,
        )
        error = InputError(whole.message, "/dataset_id", self._sendable(whole).remedies)
        error.doubts = list(map(self._sendable, doubts))
        raise error

    def _sendable(self, notice: Notice) -> Notice:
        sent = self.sent.model_dump(include=set(Question.model_fields))
        remedies = [Remedy.question(one.label, **_whole(one.options, sent)) for one in notice.remedies]
        return notice.model_copy(update={"remedies": remedies})


def as_sent(*names: str, label: str = "It is as I sent it") -> Remedy:
    return Remedy.question(label, as_sent=list(names))
