"""Numbers, counts and lists as a doctor writes them. Every message and page takes them from here."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from os.path import commonprefix

from plurisk.core.values import Estimate

Format = Callable[[float], str]
UNDEFINED = "–"
# No measurement lies outside these, and its digits would fill a line.
_SMALLEST, _LARGEST = 1e-12, 1e15
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")


def _extreme(value: float, digits: int) -> str | None:
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else "∞" if value > 0 else "−∞"
    if not value or _SMALLEST <= abs(value) < _LARGEST:
        return None
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{float(mantissa):g} × 10{str(int(exponent)).translate(_RAISED)}".replace("-", "−")


def _decimals(value: float, digits: int) -> int:
    """The decimals that show `digits` significant figures."""
    return max(0, digits - 1 - Decimal(f"{value:.{digits - 1}e}").adjusted()) if value else 0


def number(value: float, digits: int = 3) -> str:
    """An estimate to `digits` significant figures, but with every digit before the point."""
    return _extreme(value, digits) or _fixed(value, _decimals(value, digits))


def plain(value: float, digits: int = 6) -> str:
    """A value that someone typed or measured, with no trailing zeros: 365, 4.1, 0.00002, 1,500,000."""
    if extreme := _extreme(value, digits):
        return extreme
    text = _fixed(value, _decimals(value, digits))
    text = text.rstrip("0").rstrip(".") if "." in text else text
    # Years and codes are written without a comma.
    return text.replace(",", "") if abs(value) < 10_000 else text


def score(value: float) -> str:
    """To three decimals, where that shows its size."""
    return _fixed(value, 3) if 0.001 <= abs(value) < 10 else number(value, 2 + (abs(value) > 1))


def whole(value: float) -> str:
    return _fixed(value, 0)


def percent(share: float, decimals: int = 1) -> str:
    """Nothing is rounded to none or to all."""
    step = 10.0**-decimals
    if 0 < 100 * share <= step / 2:
        return f"<{_fixed(step, decimals)}%"
    if 100 - step / 2 <= 100 * share < 100:
        return f">{_fixed(100 - step, decimals)}%"
    return f"{_fixed(100 * share, decimals)}%"


def exact_percent(share: float) -> str:
    """A share that someone chose, such as a threshold: 20%, 7.5%."""
    return f"{plain(100 * share)}%"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def interval(estimate: Estimate, show: Format = score, *, labelled: bool = False) -> str:
    """`0.712 (0.664 to 0.760)`. Within a sentence, `labelled` says what the brackets hold."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None:
        return UNDEFINED
    if low is None or high is None:
        return show(value)
    figures = (value, low, high)
    largest = max(map(abs, figures))
    show = number if show is score and largest >= 10 else show
    if show in (score, number) and largest and not _extreme(largest, 3):
        # A figure near zero needs no more decimals than the largest of the three can use.
        most = max(3, _decimals(largest, 3))
        shown = [
            _fixed(one, most) if len(show(one).partition(".")[2]) > most else show(one) for one in figures
        ]
    else:
        shown = [show(one) for one in figures]
    return f"{shown[0]} ({'95% interval ' if labelled else ''}{shown[1]} to {shown[2]})"


def stated(estimate: Estimate, show: Format = score) -> str:
    """An estimate within a sentence: `0.712 (95% interval 0.664 to 0.760)`."""
    return interval(estimate, show, labelled=True)


def span(low: float, high: float, show: Format = score) -> str:
    """The lowest and highest of several values. It has no brackets, so that nobody reads an interval."""
    return show(low) if show(low) == show(high) else f"from {show(low)} to {show(high)}"


def by_count(count: float, one: str, several: str) -> str:
    """The word that agrees with a count: `by_count(n, "is", "are")`."""
    return one if count == 1 else several


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`, or `counted(2, "family", "families")`."""
    return f"{count:,} {by_count(count, noun, plural or f'{noun}s')}"


def share_of(count: int, total: int, noun: str, plural: str | None = None) -> str:
    """`61 of 228 rows (26.8%)`."""
    return f"{count:,} of {counted(total, noun, plural)}" + (f" ({percent(count / total)})" if total else "")


def shortened(text: str, most: int = 36) -> str:
    """On one line. The middle goes, since related columns often differ only at their ends."""
    text = re.sub(r"[\s\x00-\x1f]+", " ", text).strip()
    tail = (most - 1) // 2
    return text if len(text) <= most else f"{text[: most - 1 - tail]}…{text[-tail:]}"


def told_apart(texts: Sequence[str], most: int = 36) -> list[str]:
    """As `shortened`, but where two would then be alike, each keeps the part in which it differs."""
    short, alike = [shortened(text, most) for text in texts], defaultdict[str, set[str]](set)
    for own, text in zip(short, texts, strict=True):
        alike[own].add(text)

    def differing(text: str, others: set[str]) -> str:
        shared = max(len(commonprefix([text, other])) for other in others)  # noqa: RUF071
        head = most // 4
        start = max(head, shared - (most - head) // 3)
        rest = (
            text[start:] if len(text) - start < most - head else text[start : start + most - head - 2] + "…"
        )
        return shortened(f"{text[:head]}…{rest}", most)

    return [
        differing(text, others) if (others := alike[own] - {text}) else own
        for own, text in zip(short, texts, strict=True)
    ]


def joined(parts: Sequence[str], word: str = "and") -> str:
    """`a, b and c`."""
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def listed(parts: Iterable[str], most: int = 10, word: str = "and") -> str:
    """`a, b and 12 more`. A last one is named, since that takes no more room than counting it."""
    every = list(parts)
    cut = len(every) > most + 1
    return joined([*every[:most], f"{len(every) - most:,} more"] if cut else every, word)


def named(*names: str, most: int = 5) -> str:
    """Users' names within a finding or a page. Errors use `errors.quoted`."""
    return listed((f"“{shortened(name, 60)}”" for name in names), most)


def sentence(text: str) -> str:
    """With a capital at its start, and the rest as it is."""
    return text[:1].upper() + text[1:]


def with_unit(amount: str, unit: str) -> str:
    """`140 mmHg`, `12%`, or just `140`."""
    return f"{amount}{' ' * (unit not in ('', '%'))}{unit}"
