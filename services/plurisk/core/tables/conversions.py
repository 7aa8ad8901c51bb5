"""From one clinical unit to another.

A general library of units has neither a laboratory's spellings nor the molar masses, which are most of this.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from plurisk.core.tables.spelling import unit_key


class Change(NamedTuple):
    """A number becomes (number + `offset`) × `factor`."""

    factor: float
    offset: float = 0

    def of(self, number: float) -> float:
        return (number + self.offset) * self.factor

    def inverse(self) -> "Change":
        return Change(1 / self.factor, 0 - self.offset * self.factor)


@dataclass(frozen=True)
class UnitPair:
    """Two units in which hospitals report one quantity. `change` leads from `conventional` to `si`.

    `hint` is searched for in a name's lower-case words. `typical` is a usual value in `conventional`.
    """

    quantity: str
    hint: str
    conventional: str
    si: str
    change: Change
    typical: float
    valence: int | None = None


_HAEMOGLOBIN = r"\bhg?b\b(?! a1)|h(a?e|a)?moglobin(?!e? a1)|emoglobin[ae]\b"
USUAL_PAIRS = (
    UnitPair("creatinine", r"[ck]reatinin|\bs?[ck]r(eat?)?\b", "mg/dL", "µmol/L", Change(88.4), 1),
    UnitPair(
        "glucose", r"\bglu|gl[iy]ca?em|sugar|zucker|\bf?bg\b", "mg/dL", "mmol/L", Change(1 / 18.016), 110
    ),
    UnitPair("urea nitrogen", r"\bbun\b|urea n(itrogen)?\b", "mg/dL", "mmol/L", Change(0.357), 18),
    UnitPair("urea", r"\bure[ae]\b(?! n(itrogen)?\b)|harnstoff", "mg/dL", "mmol/L", Change(0.1665), 38),
    UnitPair("bilirubin", r"bili(r|\b)|\btbil", "mg/dL", "µmol/L", Change(17.1), 0.8),
    UnitPair(
        "cholesterol", r"\b(t|tot)?ch?ol(est|\b)|\b[hl]dlc?\b", "mg/dL", "mmol/L", Change(1 / 38.67), 130
    ),
    UnitPair("triglycerides", r"\btrig(l|\b)|\btg\b", "mg/dL", "mmol/L", Change(1 / 88.57), 130),
    UnitPair("uric acid", r"\buric|\burat|harnsaure", "mg/dL", "µmol/L", Change(59.48), 5.5),
    UnitPair("lactate", r"\bla[ck]tato?e?\b(?! de)|\blact?\b", "mg/dL", "mmol/L", Change(1 / 9.008), 15),
    UnitPair("calcium", r"[ck]al[cz]i(um|o)|^i?ca$", "mg/dL", "mmol/L", Change(1 / 4.008), 9, 2),
    UnitPair("magnesium", r"magnesi|^mg$", "mg/dL", "mmol/L", Change(1 / 2.431), 2, 2),
    UnitPair("phosphate", r"\bphos(phate?|phorus)?\b|\bpo4", "mg/dL", "mmol/L", Change(1 / 3.097), 3.5),
    UnitPair("sodium", r"\bsodi|natri|\bna\b", "mEq/L", "mmol/L", Change(1), 140, 1),
    UnitPair("potassium", r"potass?i|\bkali|^k$", "mEq/L", "mmol/L", Change(1), 4, 1),
    UnitPair("chloride", r"\bch?lor|^cl$", "mEq/L", "mmol/L", Change(1), 103, 1),
    UnitPair("bicarbonate", r"bi[ck]arb|hco3|base ex|anion", "mEq/L", "mmol/L", Change(1), 24, 1),
    UnitPair("iron", r"\biron\b|eisen|^fe$", "µg/dL", "µmol/L", Change(0.179), 90),
    UnitPair("vitamin D", r"\bvit(amine?)? ?d", "ng/mL", "nmol/L", Change(2.496), 25),
    UnitPair("cortisol", r"[ck]ortisol", "µg/dL", "nmol/L", Change(27.59), 14),
    UnitPair("HbA1c", r"a1c", "%", "mmol/mol", Change(10.929, -2.15), 6),
    UnitPair("haemoglobin", _HAEMOGLOBIN, "g/dL", "g/L", Change(10), 13),
    UnitPair("haemoglobin", _HAEMOGLOBIN, "g/dL", "mmol/L", Change(0.6206), 13),
    UnitPair("haematocrit", r"\bh[ck]t\b|mato[ck]rit", "%", "L/L", Change(0.01), 38),
    UnitPair("albumin", r"\balb(umin[ae]?)?\b", "g/dL", "g/L", Change(10), 3.8),
    UnitPair("C-reactive protein", r"\b(hs)?crp\b|c reactive", "mg/dL", "mg/L", Change(10), 1),
    UnitPair("troponin", r"\btrop|\bc?tn[it]\b", "ng/mL", "ng/L", Change(1000), 0.03),
    UnitPair("inspired oxygen", r"\bfi ?o2", "%", "fraction", Change(0.01), 40),
    UnitPair("a blood gas", r"\bp[av]?c?o2", "mmHg", "kPa", Change(0.133322), 60),
    UnitPair("temperature", r"\btemp(erat\w*|[cf])?\b", "°F", "°C", Change(5 / 9, -32), 98.6),
    UnitPair("weight", r"weight|gewicht|\b(wt|poids|peso)\b", "lb", "kg", Change(0.45359237), 170),
    UnitPair("height", r"height|\b(ht|grosse|taille|altura)\b", "in", "cm", Change(2.54), 67),
    UnitPair("height", r"height|\b(ht|grosse|taille|altura)\b", "m", "cm", Change(100), 1.7),
)
_DERIVED = re.compile(r"clear|ratio\b|kinase")

_PREFIXES = {"k": 1e3, "": 1, "d": 0.1, "c": 0.01, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "n": 1e-9, "p": 1e-12}
_BASES = {"g": "mass", "mol": "amount", "eq": "charge", "l": "volume", "m": "length", "iu": "activity"}
# By `unit_key`, each unit's dimension and its size.
_SIZES = {
    prefix + base: (dimension, size)
    for prefix, size in _PREFIXES.items()
    for base, dimension in (_BASES | {"u": "activity"}).items()
}
_SIZES |= {
    **{"mm3": ("volume", 1e-6), "cumm": ("volume", 1e-6), "cc": ("volume", 1e-3), "ukat": ("activity", 60)},
    **{"lb": ("mass", 453.59237), "oz": ("mass", 28.349523125), "in": ("length", 0.0254)},
    **{"inch": ("length", 0.0254), "inche": ("length", 0.0254), "ft": ("length", 0.3048)},
    **{"mmhg": ("pressure", 133.322), "kpa": ("pressure", 1000), "cmh2o": ("pressure", 98.0665)},
    **{"s": ("time", 1), "sec": ("time", 1), "min": ("time", 60), "h": ("time", 3600), "hr": ("time", 3600)},
    **{"second": ("time", 1), "minute": ("time", 60), "hour": ("time", 3600)},
    **{"%": ("share", 0.01), "fraction": ("share", 1), "l/l": ("share", 1), "unit": ("activity", 1)},
    **{"": ("count", 1), "#": ("count", 1), "cells": ("count", 1), "k": ("count", 1e3)},
    **{f"10{sign}{power}": ("count", 10.0**power) for sign in ("^", "*", "e", "") for power in (3, 6, 9, 12)},
}
_DIMENSIONS = {dimension for dimension, _ in _SIZES.values()}
_DEGREES = re.compile(r"(?:°|o|deg(?:rees?)?\.?)?(?:(c)(?:el(?:sius?)?)?|(f)(?:ahrenheit)?)")


def usual_pairs(name: str) -> list[UnitPair]:
    """The pairs of units of the quantity that a column's or a variable's name hints at."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spelled = (plain, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain))
    words = [" ".join(re.findall(r"[^\W_]+", one.casefold())) for one in spelled]
    if _DERIVED.search(words[0]):
        return []
    return [pair for pair in USUAL_PAIRS if any(re.search(pair.hint, one) for one in words)]


def conversion(name: str, source: str, target: str) -> Change | None:
    """From one written unit to another. From a mass to moles, `name` must say of what."""
    (ours, own), (theirs, other) = _measure(source), _measure(target)
    if ours == theirs:
        return Change(float(f"{own / other:.12g}"))
    if {ours, theirs} == {"°f", "°c"}:
        name = "temperature"
    pairs = usual_pairs(name)
    if len({pair.quantity for pair in pairs}) > 1:
        return None
    for pair in pairs:
        (start, before), (end, after) = (
            _measure(unit, pair.valence) for unit in (pair.conventional, pair.si)
        )
        (ours, own), (theirs, other) = (_measure(unit, pair.valence) for unit in (source, target))
        if ours == theirs:
            return Change(float(f"{own / other:.12g}"))
        change = pair.change
        if (ours, theirs) == (end, start):
            change, before, after = change.inverse(), after, before
        elif (ours, theirs) != (start, end):
            continue
        return Change(change.factor * (own / before) * (after / other), change.offset * before / own)
    return None


def is_unit(text: str) -> bool:
    """Whether it is a known unit, or a ratio with one in it."""
    parts = _measure(text)[0].split("/")
    return bool(text) and (
        parts[0] in ("°c", "°f") or any(part in _DIMENSIONS for part in parts[: 1 + ("/" in text)])
    )


def _measure(unit: str, valence: int | None = None) -> tuple[str, float]:
    """A unit's dimension and size. One that isn't known is a dimension of its own."""
    key = re.sub(r"^[x×](?=10)|[\[\]]", "", unit_key(unit))
    if degrees := _DEGREES.fullmatch(key):
        return f"°{degrees[1] or degrees[2]}", 1
    above, _, below = (key, "", "") if key in _SIZES else key.partition("/")
    (dimension, size), (per, each) = (_SIZES.get(part, (part, 1)) for part in (above, below))
    if dimension == "charge" and valence:
        dimension, size = "amount", size / valence
    return f"{dimension}/{per}", size / each
