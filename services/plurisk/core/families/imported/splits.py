"""From a library's splits of its own inputs, to splits of the dataset's columns that send every row alike.

A split is taken as some rising cuts: values go to one side below the first, and change sides at each. That
covers a threshold, a set of codes, and a number that stands for a gap. It becomes a node for each cut.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.encoding.bases import Basis, Number, Positions, Ranks
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.models.foreign.form import (
    MOST_NODES,
    Forest,
    Input,
    Scaling,
    positions_within,
    starts_of,
    too_large,
)
from plurisk.core.models.predictors.trees import Trees, as_single
from plurisk.core.tables.spelling import LARGEST
from plurisk.core.values import Bools, Floats, Ints

_MOST_LEVEL_TESTS = 2**26


@dataclass(frozen=True)
class Reading:
    """How a library reads its inputs: perhaps as float32, and with a number that it takes for a `gap`."""

    single: bool
    gap: float | None = None
    gap_in_codes: bool = True


@dataclass(frozen=True)
class Translated:
    """`share` is the part of the training data that came to each leaf, or NaN."""

    features: tuple[Feature, ...]
    encoder: Encoder
    trees: Trees
    share: Floats


@dataclass(frozen=True)
class _Cuts:
    """Each cut's `node` and `value`. By node, whether the lowest values and the gaps go right."""

    node: Ints
    value: Floats
    low_right: Bools
    gap_right: Bools

    def right_of(self, values: Floats) -> Bools:
        """By node, where the value that is given for it goes."""
        passed = np.bincount(self.node, self.value <= values[self.node], len(values))
        return np.where(np.isnan(values), self.gap_right, self.low_right ^ (passed % 2 > 0))


def translated(
    forest: Forest, inputs: Mapping[int, Input], levels: Mapping[str, Sequence[str]], reading: Reading
) -> Translated:
    """`inputs` has those that are split on, by their position."""
    if not inputs:
        raise InputError("No tree of this model makes a split, so it ranks no patients.", "/content")
    names = {name: j for j, name in enumerate(dict.fromkeys(one.column for one in inputs.values()))}
    features = tuple(Feature(name, tuple(levels[name]) if name in levels else None) for name in names)
    column = np.full(len(forest.column), -1)
    column[forest.splits] = np.searchsorted(sorted(inputs), forest.column[forest.splits])
    own = [inputs[c] for c in sorted(inputs)]
    source = np.array([*(names[one.column] for one in own), -1])[column]

    cuts = _cuts(forest, reading)
    gap_right = cuts.right_of(_as_read([*(one.gap for one in own), None], reading)[column])
    of_levels = np.array([one.values is not None for one in own])[column[cuts.node]]
    node, low_right = cuts.node[~of_levels], cuts.low_right.copy()
    value, bases = _of_numbers(cuts.value[~of_levels], column[node], source[node], own, reading)
    parts, tests = [(node, value)], 0
    for c, which in _grouped(column[cuts.node], np.flatnonzero(of_levels)):
        nodes, row = np.unique(cuts.node[which], return_inverse=True)
        values = _as_read(own[c].values or [], reading)
        if (tests := tests + len(nodes) * len(values)) > _MOST_LEVEL_TESTS:
            raise too_large()
        right = _sides(values, row, cuts.value[which], cuts.low_right[nodes], cuts.gap_right[nodes])
        # The last cut lies past every level, and is only for a split that sends them all one way.
        changes = right[:, 1:] != right[:, :-1]
        row, place = np.nonzero(np.column_stack([changes, ~changes.any(axis=1)]))
        parts.append((nodes[row], (place + 1).astype(np.float64)))
        low_right[nodes] = right[:, 0]
    node, value = map(np.concatenate, zip(*parts, strict=True))
    trees, share = _chained(forest, _Cuts(node, value, low_right, gap_right), source)
    every = {j: Positions(one.levels, None) if one.levels else bases[j] for j, one in enumerate(features)}
    return Translated(features, Encoder.of(features, every), trees, share)


def _as_read(values: Sequence[float | None] | Floats, reading: Reading) -> Floats:
    numbers = np.array(values, dtype=np.float64)
    return as_single(numbers).astype(np.float64) if reading.single else numbers


def _grouped(keys: Ints, among: Ints) -> list[tuple[int, Ints]]:
    order = among[np.argsort(keys[among], kind="stable")]
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def _cuts(forest: Forest, reading: Reading) -> _Cuts:
    """In the library's inputs."""
    of_codes, owner = forest.listed >= 0, np.repeat(np.arange(len(forest.listed)), forest.listed.clip(0))
    # The side changes at each end of a run of listed codes.
    listed = np.unique(owner << 25 | forest.codes)
    ends = np.setxor1d(listed, listed + 1, assume_unique=True)
    plain = forest.splits[forest.listed[forest.splits] <= 0]
    cuts = _Cuts(
        np.append(plain, ends >> 25),
        np.append(np.where(of_codes[plain], np.inf, forest.threshold[plain]), ends % 2**25),
        of_codes & ~forest.listed_right,
        ~forest.missing_left,
    )
    if reading.gap is None:
        return cuts
    (gap,) = _as_read([reading.gap], reading)
    astray = cuts.right_of(np.full(len(of_codes), gap)) != cuts.gap_right
    nodes = forest.splits[(astray & (reading.gap_in_codes | ~of_codes))[forest.splits]]
    around = np.tile([gap, np.nextafter(gap, np.inf)], len(nodes))
    return _Cuts(
        np.append(cuts.node, nodes.repeat(2)), np.append(cuts.value, around), cuts.low_right, cuts.gap_right
    )


def _sides(values: Floats, row: Ints, cuts: Floats, low_right: Bools, gap_right: Bools) -> Bools:
    """Whether each of some splits sends each value right, (splits, values). Cut k is of split `row[k]`."""
    order = np.argsort(values)
    changes = np.zeros((len(low_right), len(values) + 1), dtype=bool)
    np.logical_xor.at(changes, (row, np.searchsorted(values[order], cuts)), True)
    right = np.logical_xor.accumulate(changes[:, :-1], axis=1)[:, np.argsort(order)] ^ low_right[:, None]
    right[:, np.isnan(values)] = gap_right[:, None]
    return right


def _of_numbers(
    cuts: Floats, column: Ints, source: Ints, inputs: Sequence[Input], reading: Reading
) -> tuple[Floats, dict[int, Basis]]:
    """The cuts in what each feature's basis gives. Our trees compare in float32, which ranks never round."""
    plain = defaultdict[int, bool](lambda: reading.single)
    for c, j in np.unique(np.column_stack([column, source]), axis=0).tolist():
        plain[j] &= not inputs[c].scalings
    ranked = np.isin(source, [j for j in plain if not plain[j]])
    rounded, bases = as_single(cuts), dict[int, Basis](dict.fromkeys(plain, Number(np.nan)))
    found = np.where(rounded < cuts, np.nextafter(rounded, np.float32(np.inf)), rounded).astype(np.float64)
    pairs, which = np.unique(column[ranked] + 1j * cuts[ranked].clip(-1e300, 1e300), return_inverse=True)
    found[ranked] = _least_reaching(pairs.imag, pairs.real.astype(np.int64), inputs, reading)[which]
    for j, own in _grouped(source, np.flatnonzero(ranked)):
        rising, rank = np.unique(found[own], return_inverse=True)
        bases[j], found[own] = Ranks(rising), rank + 1
    return found, bases


def _least_reaching(cuts: Floats, column: Ints, inputs: Sequence[Input], reading: Reading) -> Floats:
    """The least number whose input reaches each cut, to the last bit. XGBoost's cuts are patients' values."""
    steps = []
    for k in range(max(len(one.scalings) for one in inputs)):
        each = [one.scalings[k] if k < len(one.scalings) else Scaling() for one in inputs]
        numbers = [(s.minus, s.over, s.times, s.plus, *(s.within or (-np.inf, np.inf))) for s in each]
        steps.append(np.array(numbers).T[:, column])
    if not steps and not reading.single:
        return cuts

    def number(place: Ints) -> Floats:
        return np.copysign(np.abs(place).view(np.float64), place)

    # Floats of one sign rise with their bits, so 64 halvings find any one.
    end = np.float64(2 * LARGEST).view(np.int64)
    low, high = np.full(len(cuts), -end), np.full(len(cuts), end)
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            value = number(middle)
            for minus, over, times, plus, least, most in steps:
                value = ((value - minus) / over * times + plus).clip(least, most)
            reaches = _as_read(value, reading) >= cuts
            low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
    return number(high)


def _chained(forest: Forest, cuts: _Cuts, source: Ints) -> tuple[Trees, Floats]:
    counts, order = np.bincount(cuts.node, minlength=len(source)), np.lexsort((cuts.value, cuts.node))
    copies = counts.clip(1)
    if copies.sum() > MOST_NODES:
        raise too_large()
    moved, old = starts_of(copies), np.repeat(np.arange(len(source)), copies)
    inner, k = source[old] >= 0, positions_within(copies)
    sides = moved[forest.children.clip(0) + forest.roots[forest.tree, None]]
    below = (cuts.low_right[old] + k) % 2
    above = np.where(k == copies[old] - 1, sides[old, 1 - below], np.arange(len(old)) + 1)
    threshold, value = np.zeros(len(old)), np.zeros((len(old), len(forest.base)))
    threshold[inner] = cuts.value[order]
    leaves = old[~inner]
    if forest.value.shape[1] > 1:
        value[~inner] = forest.value[leaves]
    else:
        value[~inner, forest.output[forest.tree[leaves]]] = forest.value[leaves, 0]
    trees = Trees(
        column=source[old].astype(np.int32),
        threshold=as_single(threshold),
        missing_left=below == cuts.gap_right[old],
        children=(np.column_stack([sides[old, below], above]) * inner[:, None]).astype(np.int32),
        value=as_single(value),
        roots=moved[forest.roots].astype(np.int32),
        base=forest.base,
    )
    with np.errstate(all="ignore"):
        return trees, (forest.cover / forest.cover[forest.roots[forest.tree]])[old]
