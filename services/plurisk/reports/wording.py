"""Phrases that only a page needs."""

from collections.abc import Sequence

from plurisk.core.values import Finding


def part_shown(shown: int, total: int, nouns: str, which: str = "first") -> str:
    """What a page says when it holds only a part, and nothing when it holds all."""
    return f" Only the {which} {shown:,} of {total:,} {nouns} are shown." if shown < total else ""


def no_signal_note(findings: Sequence[Finding]) -> str:
    """To stand above any chart of what a model has learned."""
    if any(finding.code == "no_signal" for finding in findings):
        return "No signal was shown, so what follows may all be chance. Read no risk factor from it."
    return ""
