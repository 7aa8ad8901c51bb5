"""Which features no good model can do without, and what leaving one out does to groups of patients."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.cost_results import CalibrationChange, Margin
from plurisk.core.evaluate.groups.subgroups import SMALL_SUBGROUP
from plurisk.core.explain.across import AcrossModels
from plurisk.core.explain.results import FeatureNecessity
from plurisk.core.metrics.significance import beyond_chance, z_score
from plurisk.core.values import Estimate, Finding
from plurisk.core.wording import by_count, counted, exact_percent, interval, listed, named, percent, sentence
from plurisk.findings.subjects import Quantity

_MOST_NAMED, _MOST_GROUPS = 6, 3


def of_the_gain(cost: Estimate, margin: Margin) -> Estimate:
    """As a share of what the reference gains over the average."""
    if margin.gain <= 0 or cost.value is None or cost.low is None or cost.high is None:
        return Estimate(value=None)
    return Estimate.of(cost.value / margin.gain, cost.low / margin.gain, cost.high / margin.gain)


def lost(cost: Estimate, margin: Margin) -> str:
    return interval(of_the_gain(cost, margin), lambda share: percent(share, 0))


def necessity_finding(across: AcrossModels, features: int, phrases: Phrases) -> Finding:
    """Every feature that was tried stands under its answer, as it does in the chart."""
    entries, margin, sentences = across.necessity, across.margin, []
    assert margin

    def answered(answer: str) -> list[FeatureNecessity]:
        return [one for one in entries if one.answer == answer]

    def some(own: Sequence[FeatureNecessity], word: str = "and") -> str:
        return listed((phrases.feature(one.feature) for one in own), _MOST_NAMED, word)

    if necessary := answered("necessary"):
        costs = listed((f"{lost(one.cost, margin)} without {some([one])}" for one in necessary), _MOST_NAMED)
        sentences.append(
            f"Every model that we could find without {some(necessary, 'or')} is clearly worse. Of its gain "
            f"over the average, the best loses {costs}."
        )
    groups: dict[frozenset[str], list[FeatureNecessity]] = {}
    for one in entries:
        if one.group_needed and one.answer != "necessary":
            groups.setdefault(frozenset([one.feature, *one.related]), []).append(one)
    for own in groups.values():
        tried, replaceable = [one.feature for one in own], [one for one in own if one.answer == "replaceable"]
        whole = listed(map(phrases.feature, dict.fromkeys([*tried, *own[0].related])), _MOST_NAMED)
        cost = lost(own[0].group_cost or own[0].cost, margin)
        text = f"{whole} are related, and can’t all go: that loses {cost} of the gain over the average."
        if replaceable:
            which = by_count(len(replaceable), "", "any one of ")
            text += f" But the others can stand in for {which}{some(replaceable)}."
        sentences.append(sentence(text))
    if not necessary:
        sentences.insert(0, "No single feature was shown to be necessary.")
    if unneeded := answered("unneeded"):
        which = by_count(len(unneeded), "", "any one of ")
        sentences.append(
            f"A model without {which}{some(unneeded)} was shown to be as good, to within "
            f"{exact_percent(margin.share)} of the gain over the average."
        )
    spare = [one for one in answered("unclear") if margin.holds(one.cost) and (one.cost.value or 0) <= 0]
    if spare := [one for one in spare if one.related]:
        sentences.append(
            f"A model without just {some(spare, 'or')} does as well, but the data can’t tell whether "
            "its related features could go too."
        )
    if unclear := [one for one in answered("unclear") if one not in spare]:
        signs = [one for one in unclear if (one.cost.low or 0) > 0]
        sentences.append(
            f"The data can’t tell whether a good model needs {some(unclear, 'or')}"
            + (f", though there are signs of it for {some(signs)}." if signs else ".")
        )
    if len(entries) < features:
        sentences.append(f"That covers {len(entries):,} of the {features:,} features.")
    needed = [one.feature for one in entries if one.answer == "necessary"]
    values = {"features": needed, "answers": {one.feature: one.answer for one in entries}}
    code = "relies_on" if necessary or groups else "no_feature_shown"
    return Finding.model_validate({"code": code, "message": " ".join(sentences), "values": values})


def harmed_groups(changes: Sequence[CalibrationChange], tests: int = 0) -> list[CalibrationChange]:
    """Those that are clearly miscalibrated afterwards, and were by under half as much before."""
    clear = beyond_chance([abs(z_score(one.gap_after)) for one in changes], max(tests, len(changes)), sides=2)
    return [
        one
        for one, shown in zip(changes, clear, strict=True)
        if shown
        and one.patients >= SMALL_SUBGROUP
        and abs(one.gap_after.value or 0) > 2 * abs(one.gap_before.value or 0)
    ]


def change_finding(
    cause: str, harmed: Sequence[CalibrationChange], quantity: Quantity, phrases: Phrases
) -> Finding | None:
    """`cause` opens the sentence: `Without “race”`."""
    parts = [
        f"where {phrases.feature(one.column)} is {'missing' if one.level is None else named(one.level)}, "
        f"{quantity.show(one.observed)} was observed, and the mean prediction goes from "
        f"{quantity.show(one.predicted_before)} to {quantity.show(one.predicted_after)}"
        for one in sorted(harmed, key=lambda one: -abs(one.gap_after.value or 0))[:_MOST_GROUPS]
    ]
    if not parts:
        return None
    groups = f"{counted(len(harmed), 'group')} {by_count(len(harmed), 'is', 'are')}"
    message = f"{cause}, {groups} clearly miscalibrated: {'; '.join(parts)}."
    values = {"groups": [{"column": one.column, "level": one.level} for one in harmed]}
    return Finding.model_validate({"code": "calibration_lost", "message": message, "values": values})


def necessity_findings(
    across: AcrossModels, features: int, quantity: Quantity, phrases: Phrases
) -> list[Finding]:
    tests = sum(len(one.subgroups) for one in across.necessity)
    changes = (
        change_finding(
            f"Without {phrases.feature(one.feature)}", harmed_groups(one.subgroups, tests), quantity, phrases
        )
        for one in across.necessity
    )
    return [necessity_finding(across, features, phrases), *[*filter(None, changes)][:_MOST_NAMED]]
