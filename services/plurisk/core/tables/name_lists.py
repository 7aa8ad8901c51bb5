"""Several columns in one entry, with commas between them. A name may hold commas itself."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from plurisk.core.tables.table import folded


def separate_names(entries: Iterable[str], names: Sequence[str]) -> list[str]:
    """`age,sex` becomes two. The longest run that is one of the `names` stays whole."""
    known, found = set(map(folded, names)), []
    longest = 1 + max((name.count(",") for name in names), default=0)
    for entry in entries:
        parts, start = entry.split(","), 0
        while start < len(parts):
            runs = enumerate(accumulate(parts[start : start + longest], "{},{}".format), 1)
            size, run = max((one for one in runs if folded(one[1]) in known), default=(1, parts[start]))
            found += [run] if size == len(parts) else [run.strip()] * bool(run.strip())
            start += size
    return found


def separate_settings(entries: Iterable[str], names: Sequence[str], *, alone: bool = False) -> list[str]:
    """`sbp:mmHg,pain:none,mild` becomes two: a comma ends an entry only before a name and its colon.

    The key may also be `name=code`. With `alone`, a name needs no value.
    """
    either = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    ending = r"(?::|=[^,:]*:" + "|(?=,)|$" * alone + ")"
    key, found = re.compile(rf"(?:^|,)\s*(?:{either})\s*{ending}", re.IGNORECASE), []
    for entry in entries:
        commas = [one.start() for one in key.finditer(entry) if one.start()] if "," in entry else []
        found += [entry[a + 1 : b].lstrip() for a, b in zip([-1, *commas], [*commas, None], strict=True)]
    return found
