"""Several doubts as one refusal, so that one more request settles them all."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from plurisk.core.errors import InputError, PluriskError
from plurisk.core.values import Remedy
from plurisk.core.wording import counted, sentence

AS_SENT = "It is as I sent it"

_MOST_TOLD = 12
_MOST_REMEDIES = 20


def as_sent(meaning: str) -> str:
    """The label of the remedy that changes nothing."""
    return f"{AS_SENT}: {meaning}"


def one_refusal(doubts: Sequence[PluriskError]) -> PluriskError:
    """Each remedy settles every doubt: in one way where that is offered, and else in the likeliest."""
    if len(doubts) == 1:
        return doubts[0]
    request = doubts[0].remedies[-1].request
    offers = [[remedy for remedy in doubt.remedies if remedy.request == request] for doubt in doubts]
    others = [remedy for doubt in doubts for remedy in doubt.remedies if remedy.request != request]
    labels = dict.fromkeys(remedy.label for own in offers for remedy in own[1:])
    choices = [
        [next((remedy for remedy in own if remedy.label == label), own[0]) for own in offers]
        for label in [None, *labels][:_MOST_REMEDIES]
    ]
    choices.append([next((one for one in own if one.label.startswith(AS_SENT)), own[0]) for own in offers])
    remedies = {remedy.label: remedy for remedy in map(_together, choices)}
    told = [doubt.detail for doubt in doubts[:_MOST_TOLD]]
    if rest := len(doubts) - len(told):
        told.append(f"The remedies also settle {counted(rest, 'more such doubt')}.")
    return InputError(" ".join(told), doubts[0].pointer, [*remedies.values(), *others])


def _together(remedies: list[Remedy]) -> Remedy:
    labels = list(dict.fromkeys(remedy.label for remedy in remedies))
    deeds = [label.removeprefix(as_sent("")) for label in labels]
    unchanged = all(label.startswith(AS_SENT) for label in labels)
    label = as_sent("; ".join(deeds)) if unchanged else ". ".join(map(sentence, deeds))
    return Remedy(label=label, request=remedies[0].request, options=merged(one.options for one in remedies))


def merged(patches: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Lists are joined and objects merged."""
    options: dict[str, Any] = {}
    for patch in patches:
        for key, value in patch.items():
            if isinstance(value, list):
                value = list(dict.fromkeys([*(options.get(key) or ()), *value]))
            options[key] = merged([options.get(key) or {}, value]) if isinstance(value, Mapping) else value
    return options
