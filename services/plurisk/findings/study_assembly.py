"""Which findings a study gives, and in what order. They are stored with it, so all readers get the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.multiplicity import MemberPredictions, alike_groups
from plurisk.core.evaluate.sample_size import SampleSize
from plurisk.core.expectations import Expectation
from plurisk.core.explain.across import AcrossModels
from plurisk.core.explain.explained import Explained
from plurisk.core.families.base import Family
from plurisk.core.studies.results import Interaction, MissingFeature, Revision, Stability
from plurisk.core.values import Finding, Notice
from plurisk.core.wording import counted, named
from plurisk.findings.assembly import (
    cohort_findings,
    decisions_of,
    members_of,
    notices_of,
    scores_of,
    set_threshold,
)
from plurisk.findings.calibration import calibration_finding
from plurisk.findings.cohorts import informative_gaps_finding, sample_finding
from plurisk.findings.comparison import benchmark_finding, pair_finding
from plurisk.findings.expectations import expectations_finding, revision_findings
from plurisk.findings.horizons import horizon_findings
from plurisk.findings.interactions import interaction_finding
from plurisk.findings.necessity import necessity_finding
from plurisk.findings.own_models import mending_finding
from plurisk.findings.shapes import shape_findings
from plurisk.findings.signal import has_signal, signal_findings
from plurisk.findings.stays import stay_findings
from plurisk.findings.subgroups import subgroup_findings
from plurisk.findings.subjects import ModelScores, Quantity
from plurisk.findings.summary import counts_finding
from plurisk.findings.topics import caution_findings, likely_codes
from plurisk.findings.usefulness import usefulness_finding
from plurisk.findings.variety import sound, stability_finding, variety_finding
from plurisk.findings.verdict import verdict_finding, verdict_of
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.studies import Verdict


@dataclass(frozen=True)
class StudyParts:
    """What a study's children made."""

    found: RashomonSet
    consensus: FittedModel
    benchmark: FittedModel
    members: Sequence[FittedModel]
    curves: Explained
    importance: Explained
    evaluation: Evaluation
    validation: Evaluation | None
    predictions: MemberPredictions
    necessity: AcrossModels | None = None
    interactions: Sequence[Interaction] = ()
    expectations: Sequence[Expectation] = ()
    revision: Revision | None = None

    @property
    def models(self) -> list[FittedModel]:
        return [self.consensus, self.benchmark, *self.members]

    @property
    def phrases(self) -> Phrases:
        return Phrases.of(self.consensus)

    @property
    def quantity(self) -> Quantity:
        return Quantity.labelled(self.phrases, self.found.explained_class)

    @property
    def sample_size(self) -> SampleSize:
        assert self.consensus.sample_size is not None
        return self.consensus.sample_size

    @cached_property
    def member_scores(self) -> list[ModelScores]:
        return scores_of(self.members)

    def leading_scores(self, evaluation: Evaluation) -> tuple[ModelScores, ModelScores]:
        """The consensus, whose figures already allow for the choice of its members, and the benchmark."""
        first, second = scores_of(self.models[:2], evaluation.models[:2], evaluation)
        return replace(first, name="the consensus", selection=None), replace(second, name="the benchmark")

    @property
    def second(self) -> ModelScores | None:
        """The consensus on the second cohort."""
        return self.leading_scores(self.validation)[0] if self.validation else None

    @property
    def verdict(self) -> Verdict:
        consensus = self.leading_scores(self.evaluation)[0]
        return verdict_of(self.member_scores[0], consensus, self.sample_size, self.second)

    @cached_property
    def warnings(self) -> list[Notice]:
        """The verdict weighs the sample's size itself, so a rule of thumb about it would only confuse."""
        own = [*self.found.warnings, *self.consensus.warnings, *self.evaluation.warnings]
        own = [notice for notice in own if notice.code != "few_events"]
        second = [
            notice.model_copy(update={"message": f"In the second cohort: {notice.message}"})
            for notice in (self.validation.warnings if self.validation else [])
        ]
        return notices_of([*own, *second], self.members)


def findings_of_study(
    parts: StudyParts,
    plain: Family,
    stability: Stability,
    missing: Sequence[MissingFeature],
    threshold: float | None,
    fitted_rows: int,
    rivals: Sequence[Finding] = (),
) -> list[Finding]:
    """`plain` is the benchmark's family, and `fitted_rows` counts those of each model's last fit."""
    consensus, benchmark = parts.leading_scores(parts.evaluation)
    across, signal = parts.evaluation.across_models, parts.verdict != "no_signal"
    best, failed = parts.member_scores[0], parts.verdict == "not_validated"
    found = [
        verdict_finding(best, consensus, parts.sample_size, parts.quantity, parts.warnings, parts.second),
        *caution_findings(parts.warnings),
        *_imposed(parts),
        *(_second_cohort(parts, threshold) if failed else []),
        sample_finding(
            parts.evaluation.models[0], parts.found.metric, parts.consensus.rows_used, fitted_rows
        ),
        *(_performance(parts, parts.evaluation, threshold) if signal else []),
        benchmark_finding(consensus, benchmark, across, plain) if across else None,
        *rivals,
        *([] if failed else _second_cohort(parts, threshold)),
        *(_across_members(parts, threshold) if signal else []),
        stability_finding(stability, parts.quantity) if signal else None,
        *cohort_findings(parts.consensus, parts.phrases),
        informative_gaps_finding(missing, parts.quantity, parts.phrases) if signal else None,
    ]
    return list(filter(None, found))


def _imposed(parts: StudyParts) -> list[Finding]:
    quantity, phrases, revision = parts.quantity, parts.phrases, parts.revision
    found = revision_findings(revision, quantity, phrases) if revision else []
    if parts.expectations:
        found.append(expectations_finding(parts.expectations, bool(revision), quantity, phrases))
    return found


def _performance(parts: StudyParts, evaluation: Evaluation, threshold: float | None) -> list[Finding]:
    consensus, entry = parts.leading_scores(evaluation)[0], evaluation.models[0]
    # The verdict has tested for signal out of fold, so here the consensus keeps the search's word for it.
    tested = replace(consensus, selection=parts.found.selection) if evaluation.out_of_fold else consensus
    opening = signal_findings([tested], parts.quantity, entry.baseline)[0]
    if evaluation.out_of_fold:
        which = f"The consensus is the average of {len(parts.members):,} models"
        which = which if len(parts.members) > 1 else "The consensus is the one model that was kept"
        note = f"{which}, and its figures allow for that choice."
        opening = opening.model_copy(update={"message": f"{note} {opening.message}"})
    of_class = f" for the class {named(entry.class_)}" if entry.class_ else ""
    findings = [opening, calibration_finding(consensus, of=of_class)]
    if evaluation.out_of_fold and (made := parts.consensus.recalibration):
        findings.append(mending_finding(made, parts.quantity))
    if has_signal(tested):
        mean = set_threshold(parts.found, parts.predictions, threshold)
        findings += filter(None, [counts_finding(entry, mean, parts.phrases)])
        findings += horizon_findings(consensus, entry.horizons, parts.phrases)
        findings += [usefulness_finding(tested, entry.net_benefit, threshold)] if entry.net_benefit else []
        findings += subgroup_findings(consensus, entry.subgroups, parts.phrases)
        findings += stay_findings(consensus, entry, parts.phrases, threshold)
    return findings


def _second_cohort(parts: StudyParts, threshold: float | None) -> list[Finding]:
    if (validation := parts.validation) is None:
        return []
    found = _performance(parts, validation, threshold)
    if across := validation.across_models:
        found.append(pair_finding(*parts.leading_scores(validation), across.differences[0], across))
    patients = counted(validation.models[0].patients, "patient")
    opening = f"The consensus was also judged on a second cohort of {patients}."
    return [
        Finding(
            code="second_cohort",
            message=f"{'In the second cohort:' if place else opening} {one.message}",
            values={"finding": one.code, **one.values},
        )
        for place, one in enumerate(found)
    ]


def _across_members(parts: StudyParts, threshold: float | None) -> list[Finding]:
    found, scores, several = parts.found, parts.member_scores, len(parts.members) > 1
    findings = [members_of(found, parts.members)]
    if several:
        findings.append(
            variety_finding([one.family for one in parts.members], alike_groups(parts.predictions.outputs))
        )
    if parts.necessity:
        findings.append(necessity_finding(parts.necessity, len(found.features), parts.phrases))
    findings += shape_findings(parts.curves, parts.phrases, likely_codes(parts.warnings), sound(scores))
    findings += [interaction_finding(one, parts.quantity, parts.phrases) for one in parts.interactions]
    if several:
        patients = parts.consensus.patients
        findings.append(decisions_of(found, scores, patients, parts.predictions, threshold, parts.quantity))
    return findings
