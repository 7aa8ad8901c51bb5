"""What an expert expects, where models go against it, and what keeping it costs."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.expectations import Expectation
from plurisk.core.rashomon.results import Violation
from plurisk.core.studies.results import Revision
from plurisk.core.values import Finding
from plurisk.core.wording import counted, exact_percent, listed, percent, stated
from plurisk.findings.interactions import value_of
from plurisk.findings.necessity import change_finding, harmed_groups, lost, of_the_gain
from plurisk.findings.subjects import Quantity
from plurisk.findings.variety import threshold_format

_VERBS = {
    "increasing": "never falls with",
    "decreasing": "never rises with",
    "u_shaped": "is U-shaped in",
    "flat": "doesn’t move with",
    "unused": "doesn’t depend on",
}
_ANSWERS = {
    "free": "The revision is free: it was shown to be as good as the study that it revises.",
    "costly": "The revision is costly: it predicts clearly worse than the study that it revises.",
    "unclear": "The data can’t tell whether the revision predicts as well as the study that it revises.",
}


def expected(one: Expectation, phrases: Phrases) -> str:
    """After "risk": `never falls with “age” from 50`."""
    ends = (("from", one.start), ("up to", one.end))
    limits = [f"{word} {phrases.amount(one.feature, end)}" for word, end in ends if end is not None]
    return " ".join([_VERBS[one.shape], phrases.feature(one.feature), *limits])


def departure(one: Violation, quantity: Quantity, phrases: Phrases) -> str:
    """`risk falls by 4 percentage points as “age” goes from 60 to 70, where 120 rows lie`."""
    verb = {"increasing": "falls", "decreasing": "rises", "u_shaped": "goes the other way"}.get(
        one.shape, "moves"
    )
    start, end = (value_of(one.feature, point, phrases) for point in (one.start, one.end))
    return (
        f"{quantity.noun} {verb} by {quantity.gap(one.size)} {quantity.gap_unit} as "
        f"{phrases.feature(one.feature)} goes from {start} to {end}, a stretch that holds "
        f"{counted(one.support, 'row')}"
    )


def expectations_finding(
    kept: Sequence[Expectation], revised: bool, quantity: Quantity, phrases: Phrases
) -> Finding:
    message = (
        f"For every patient, predicted {quantity.noun} {listed(expected(one, phrases) for one in kept)}. "
        "That was imposed, so it is no finding of the data."
    )
    if not revised:
        message += " To see what it costs, run the study without it, and then revise that study."
    return Finding(code="expectations", message=message, values={"features": [one.feature for one in kept]})


def revision_findings(revision: Revision, quantity: Quantity, phrases: Phrases) -> list[Finding]:
    margin, parts = revision.margin, [_ANSWERS[revision.answer]]
    if margin.gain > 0:
        parts.append(
            f"Its cost is {stated(of_the_gain(revision.cost, margin), percent)} of that study’s gain "
            f"over the average. Up to {exact_percent(margin.share)} counts as free, and below 0 it "
            "does better."
        )
    if revision.exclude:
        parts.append(f"It leaves out {listed(map(phrases.feature, revision.exclude))}.")
    if revision.decisions_differ is not None:
        threshold = revision.threshold
        what = (
            "likeliest class" if threshold is None else f"decision at {threshold_format(quantity)(threshold)}"
        )
        parts.append(f"The {what} changes for {percent(revision.decisions_differ)} of patients.")
    if revision.answer == "costly" and not revision.contradictions:
        parts.append(
            "The loss couldn’t be traced to one change. It may come from several together, or from the "
            "families that can’t keep expectations, which are left out."
        )
    values = revision.model_dump(mode="json", include={"parent_id", "answer", "cost", "decisions_differ"})
    found = [Finding(code="revision", message=" ".join(parts), values=values)]
    for one in revision.contradictions:
        name, cost = (
            one.expectation.feature,
            f"tried alone on one model, that loses {lost(one.cost, margin)} of the gain",
        )
        message = f"The data go against leaving out {phrases.feature(name)}: {cost}."
        if not one.expectation.excludes:
            shown = "the outcomes show otherwise, beyond chance, and " * one.outcomes_differ
            claim = f"{quantity.noun} {expected(one.expectation, phrases)}"
            message = f"The data contradict that {claim}: {shown}{cost}."
            if one.where:
                message += (
                    f" Before the revision, {departure(one.where, quantity, phrases)}. Look at those "
                    "patients: that may be a discovery, or a fault in the data."
                )
        found.append(Finding(code="contradicted", message=message, values={"feature": name}))
    groups = change_finding("After the revision", harmed_groups(revision.subgroups), quantity, phrases)
    return [*found, *filter(None, [groups])]
