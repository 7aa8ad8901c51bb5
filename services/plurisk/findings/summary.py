"""A study in plain words, for a reader with a minute. It claims nothing that its findings don't."""

from collections.abc import Mapping, Sequence
from typing import Any

from plurisk.core.cohort.results import Exclusions
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.values import Finding
from plurisk.core.wording import counted, exact_percent, joined, listed, number, sentence, with_unit
from plurisk.findings.topics import is_warning

MOST_WORDS = 120

_MOST_NAMED = 4
# Fewer events than this among 100 are counted among 1,000.
_FEWEST_EVENTS = 5
_DISAGREEMENT = 0.1

ByCode = Mapping[str, Mapping[str, Any]]


def counts_finding(consensus: Appraisal, threshold: float | None, phrases: Phrases) -> Finding | None:
    """How good it is, without a metric. Without a `threshold`, at the one nearest the mean risk."""
    if (average := consensus.baseline) is None:
        return None
    values: dict[str, float]
    if "mae" in consensus.metrics:
        values = {"error": consensus.metrics["mae"].value or 0, "error_of_the_mean": average.metrics["mae"]}
    elif consensus.class_:
        shares = consensus.metrics["accuracy"].value or 0, average.metrics["accuracy"]
        values = {"right": round(100 * shares[0]), "right_by_default": round(100 * shares[1])}
    else:
        wanted, risk = threshold or average.prediction, average.prediction
        at = min(consensus.thresholds, key=lambda one: abs(one.threshold - wanted), default=None)
        if at is None or at.alert_rate.value is None or at.sensitivity.value is None:
            return None
        among = next((one for one in (100, 1_000, 10_000) if one * risk >= _FEWEST_EVENTS), 100_000)
        events, flagged = round(among * risk), round(among * at.alert_rate.value)
        values = {"threshold": at.threshold, "among": among, "flagged": flagged, "events": events}
        values["caught"] = min(round(events * at.sensitivity.value), flagged)
    return Finding(code="counts", message=sentence(_counted(values, phrases)), values={**values})


def _counted(values: Mapping[str, Any], phrases: Phrases) -> str:
    if "error" in values:
        unit = phrases.units.get(phrases.outcome.columns[0], "")
        ours, theirs = (with_unit(number(values[key], 2), unit) for key in ("error", "error_of_the_mean"))
        return f"it misses by {ours} on average, where giving everyone the mean misses by {theirs}."
    if "right" in values:
        return (
            f"of 100 patients, it names the right class for {values['right']}, where always naming the "
            f"commonest does for {values['right_by_default']}."
        )
    caught = "all" if values["caught"] == values["events"] else f"{values['caught']:,} of the"
    return (
        f"of {values['among']:,} patients, it flags {values['flagged']:,} at a risk of "
        f"{exact_percent(values['threshold'])} or more, and catches {caught} {values['events']:,} who have "
        "the event."
    )


def summary_of(findings: Sequence[Finding], phrases: Phrases, patients: int, exclusions: Exclusions) -> str:
    """A line each: whether to use it, how good it is, what matters, and the caveat with what to do next."""
    verdict, studied = findings[0].code, counted(patients, "patient")
    if verdict == "no_signal":
        return (
            f"Don’t use this study’s models. In these {studied}, none was shown to predict the "
            f"{phrases.title} better than giving everyone the average.\nSo no factor is named. That doesn’t "
            "prove that none matters: more patients, or other measurements, may yet show one."
        )
    own: ByCode = {one.code: one.values for one in reversed(findings)}
    second: ByCode = {str(f.values["finding"]): f.values for f in findings if f.code == "second_cohort"}
    how_good = sentence(_counted(own["counts"], phrases)) if "counts" in own else ""
    how_good = (
        f"In the second cohort, {_counted(second['counts'], phrases)}" if "counts" in second else how_good
    )
    whom = joined([one.condition.words for one in exclusions.conditions])
    when = next((one.message for one in findings if one.code == "applies"), "")
    opening = {
        "supported": f"This model can estimate the {phrases.title} for patients like the "
        f"{patients:,} studied",
        "too_few_patients": f"Don’t use this model for single patients yet. It tells something of the "
        f"{phrases.title}, but its numbers can’t be trusted on the evidence of {studied}",
        "not_validated": f"Don’t use this model as it stands. It predicts the {phrases.title} in the "
        f"{studied} studied, but fails in the second cohort",
    }[verdict]
    # Users' names and conditions may be of any length, so those give way first.
    for most, only in ((_MOST_NAMED, whom), (2, whom), (2, ""), (0, "")):
        scope = f", whose {only}" if only else ", as they were chosen" * bool(whom)
        lines = [
            f"{opening}{scope * (verdict == 'supported')}. {when * bool(most)}".strip(),
            how_good,
            _what_matters(own.get("relies_on") or own.get("no_feature_shown", {}), phrases, most)
            if most
            else "",
            f"{_caveat(findings, own, second, phrases)} {_next_step(verdict, own, second)}".strip(),
        ]
        if len((text := "\n".join(filter(None, lines))).split()) <= MOST_WORDS:
            break
    return text


def beyond_summary(findings: Sequence[Finding], summary: str) -> list[Finding]:
    """Those that a reader of the summary hasn't yet been told. Its counts are the second cohort's, if any."""
    counts = [one for one in findings if "counts" in (one.code, one.values.get("finding"))]
    told = max(counts, key=lambda one: one.code == "second_cohort", default=None)
    return [one for one in findings if one is not told and one.message not in summary]


def _what_matters(values: Mapping[str, Any], phrases: Phrases, most: int) -> str:
    answers = values.get("answers", {})
    if needed := listed(map(phrases.feature, values.get("features", ())), most):
        return f"A good model needs {needed}." if answers else f"It leans most on {needed}."
    if related := listed((phrases.feature(one) for one in answers if answers[one] == "replaceable"), most):
        return f"It draws on {related}, though related measurements could stand in for any one."
    if costliest := listed(map(phrases.feature, [*answers][: min(most, 3)]), most, "or"):
        return f"Doing without {costliest} seems to cost most, but no single one was shown to be essential."
    return "No single measurement was shown to be essential."


def _caveat(findings: Sequence[Finding], own: ByCode, second: ByCode, phrases: Phrases) -> str:
    """The gravest one."""
    if warning := next(filter(is_warning, findings), None):
        about = listed(map(phrases.feature, own[warning.code]["columns"]), 2)
        return f"All this may be undermined: first read the warning{f' about {about}' * bool(about)}."
    if findings[0].code != "supported":
        return ""
    if "subgroup_miscalibrated" in {*own, *second}:
        return "But its predictions are too high or too low for some groups of patients."
    if "not_shown_useful" in (second or own):
        return "But acting on it wasn’t shown to beat treating everyone or no one."
    if (changed := own.get("decisions", {}).get("ambiguity") or 0) >= _DISAGREEMENT:
        return f"For {round(100 * changed)} of 100 patients, equally good models don’t all decide alike."
    return "" if second else "It has been tried on this cohort alone."


def _next_step(verdict: str, own: ByCode, second: ByCode) -> str:
    if verdict == "not_validated":
        return "Next, check that both cohorts measure things alike, and recalibrate it where it is to serve."
    if verdict == "supported":
        return (
            "Next, put it to use and watch that it stays right."
            if second
            else "Next, check it on other patients."
        )
    needed, had = own[verdict]["patients_needed"] or 0, own[verdict]["patients"] or 0
    more = f"about {float(f'{needed:.2g}'):,.0f}" if needed > 1.1 * had else "more"
    return f"Next, study {more} patients, or fewer measurements."
