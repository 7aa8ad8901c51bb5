"""A study's summary is short, and its counts are the cohort's own."""

import numpy as np
import pytest

from plurisk.core.cohort.outcome.kinds import Binary
from plurisk.core.cohort.results import Exclusions, Unmet
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.metrics.target import Target
from plurisk.core.tables.conditions import Condition
from plurisk.core.values import Finding
from plurisk.findings.summary import MOST_WORDS, counts_finding, summary_of

DIED = Binary(type="binary", column="died", positive="1")
PHRASES = Phrases(DIED, {"died": "death"})


def counts(risk):
    """Of 1,000 patients, 310 have a risk of 0.3. They hold four in five of those who die."""
    events = round(1000 * risk)
    y = np.zeros(1000)
    y[: events * 4 // 5] = y[-(events // 5) :] = 1
    predicted = np.where(np.arange(1000) < 310, 0.3, 0.01)[:, None]
    return counts_finding(appraise(Target("binary", y), predicted, np.arange(1000), [0.2], 0), 0.2, PHRASES)


def finding(code, message="", **values):
    return Finding(code=code, message=message, values=values)


def test_the_counts_are_among_enough_patients_to_hold_a_few_events():
    assert counts(0.1).message.startswith(
        "Of 100 patients, it flags 31 at a risk of 20% or more, and catches 8 of the 10"
    )
    assert counts(0.01).values == {"threshold": 0.2, "among": 1000, "flagged": 310, "events": 10, "caught": 8}


@pytest.mark.parametrize("verdict", ["supported", "too_few_patients", "not_validated", "no_signal"])
def test_long_names_and_conditions_give_way_to_the_limit(verdict):
    names = [" ".join(["a long title"] * 5) + str(k) for k in range(9)]
    findings = [
        finding(verdict, patients=500, patients_needed=1234),
        counts(0.1),
        finding("relies_on", features=names, answers=dict.fromkeys(names, "necessary")),
        finding("decisions", ambiguity=0.147),
    ]
    unmet = [Unmet(condition=Condition(column=name, op="present"), rows=1) for name in names]
    summary = summary_of(
        findings, Phrases(DIED, {one: one for one in names}), 500, Exclusions(conditions=unmet)
    )
    assert len(summary.split()) <= MOST_WORDS
    assert summary.startswith("Don’t use") == (verdict != "supported")
    assert ("15 of 100" in summary, "about 1,200" in summary) == (
        verdict == "supported",
        verdict == "too_few_patients",
    )


def test_without_a_necessary_feature_it_names_the_costliest_and_claims_nothing():
    answers = dict.fromkeys(["age", "ldl", "tobacco", "sbp"], "unclear")
    findings = [finding("supported"), finding("no_feature_shown", features=[], answers=answers)]
    summary = summary_of(findings, PHRASES, 500, Exclusions())
    assert "“age”, “ldl” or “tobacco” seems to cost most, but no single one was shown" in summary


def test_a_warning_that_undermines_the_study_is_its_caveat():
    findings = [finding("supported"), finding("taken_as_known", warning=True, columns=["ward"]), counts(0.1)]
    summary = summary_of(findings, PHRASES, 500, Exclusions())
    assert "risk of death" in summary
    assert "first read the warning about “ward”" in summary
