"""The report of a Rashomon set."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.evaluate.appraisal import DEFAULT_THRESHOLDS
from plurisk.core.evaluate.multiplicity import Multiplicity, multiplicity
from plurisk.core.explain import Explained
from plurisk.core.rashomon.membership import OneStandardError, merit_sign
from plurisk.core.values import Floats
from plurisk.core.wording import counted, interval, number, score, whole
from plurisk.reports.charts.performance import ratio_chart
from plurisk.reports.layout import Column, Entry, Figure, Finding, Report, Section, Table, View
from plurisk.reports.roster import Roster
from plurisk.reports.sections.curves import curve_figures
from plurisk.reports.sections.distances import distances_finding, distances_section
from plurisk.reports.sections.importance import importance_figure, reliance_findings
from plurisk.reports.sections.multiplicity import decision_finding, decisions_table
from plurisk.reports.sections.performance import OUT_OF_FOLD
from plurisk.reports.sections.record import (
    Datasets,
    cohort_facts,
    provenance_section,
    settings_text,
    warnings_of,
)
from plurisk.reports.wording import Quantity, metric_name, outcome_name
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet


def set_report(
    found: RashomonSet,
    explained: Explained,
    members: Sequence[ModelSummary],
    base: FittedModel,
    predictions: Floats,
    threshold: float | None,
    datasets: Datasets,
) -> Report:
    """`predictions` are the members' own out of fold: (members, rows, C)."""
    roster, across, dataset = Roster(members), explained.across_models, datasets[found.dataset_id]
    quantity = Quantity.of(found.outcome, found.explained_class)
    asked, each = _multiplicities(found, predictions, threshold)
    why = " (the mean risk, as none was given)" if threshold is None else ""
    decisions = decisions_table(each, Quantity.of(found.outcome)) if across else None
    cohort = cohort_facts(
        dataset, found.outcome, found.exclusions, found.rows_used, base.patients, base.events
    )
    search = [
        ("Kept by", settings_text(found.keep.model_dump())),
        ("Curves", settings_text(found.profile.model_dump())),
        *([("Constraints", settings_text(dict(found.monotone)))] if found.monotone else []),
        *([("Cut from", found.cut_from)] if found.cut_from else []),
        ("Base model", settings_text(base.settings)),
    ]
    return Report(
        kind="Rashomon set",
        title=f"{counted(len(roster), 'model')} of the {outcome_name(found.outcome)}",
        subtitle=[dataset.name, counted(base.patients, "patient"), counted(len(found.features), "feature")],
        findings=set_findings(found, explained, members, base.patients, asked, why),
        warnings=warnings_of([*found.warnings, *explained.warnings], roster),
        sections=[
            Section(
                "What the models have learned",
                [*curve_figures(explained, roster, quantity), importance_figure(explained, roster, quantity)],
            ),
            Section("The search", [_ratio_figure(found), _members_table(found, roster)]),
            distances_section(across, roster, quantity) if across else None,
            Section("What the choice means for patients", [decisions]),
            Section("Cohort", facts=cohort),
            provenance_section(found, datasets, roster, search),
        ],
    )


def set_findings(
    found: RashomonSet,
    explained: Explained,
    members: Sequence[ModelSummary],
    patients: int,
    decisions: Multiplicity,
    why: str = "",
) -> list[Finding]:
    """The sentences that open the report. `why` follows the threshold, to say where it came from."""
    quantity = Quantity.of(found.outcome, found.explained_class)
    findings = [_size_finding(found), *reliance_findings(explained, Roster(members), quantity)]
    if across := explained.across_models:
        findings.append(decision_finding(decisions, found.rows_used, patients, quantity, why))
        findings.append(distances_finding(across, quantity))
    return findings


def _size_finding(found: RashomonSet) -> Finding:
    """A set of the top ten holds ten however they score, so being about equally good is checked."""
    metric, count, tried = metric_name(found.metric), len(found.members), len(found.trials)
    merits = merit_sign(found.metric) * np.array([found.trials[m.trial].fold_scores for m in found.members])
    close = OneStandardError(rule="one_standard_error").count_kept(merits)
    span = f"{metric} " + " to ".join(dict.fromkeys(map(score, (found.best_score, found.members[-1].score))))
    if count == 1:
        text = (
            f"The set holds one of {counted(tried, 'model')} tried, with {metric} {score(found.best_score)}."
        )
        text += " With one model there is no agreement to measure."
    elif close == count:
        text = f"The best {count:,} of {tried:,} models tried predict about equally well ({span})."
    else:
        others = {1: "No other is", 2: "Only one other is"}.get(close, f"Only {close - 1:,} others are")
        text = f"The set holds the best {count:,} of {tried:,} models tried ({span}). "
        text += f"{others} about as good as the best, which means within one standard error."
    if found.corrected_score.value is not None:
        text += f" Allowing for the luck of picking the best, expect {interval(found.corrected_score)}."
    if found.score_cost:
        cost = found.score_cost
        text += f" Against the set it was compared with, the best score loses {interval(cost.cost)}."
    return Finding("The models", text)


def _multiplicities(
    found: RashomonSet, predictions: Floats, threshold: float | None
) -> tuple[Multiplicity, list[Multiplicity]]:
    """At the threshold, and at it among the usual ones.

    Without one, the mean risk serves, since any fixed threshold may lie where no patient does.
    """
    kind = found.outcome.type
    is_risk = kind in ("binary", "time_to_event")
    if threshold is None and is_risk:
        threshold = float(f"{predictions[0].mean():.2g}")
    thresholds = sorted({threshold, *(DEFAULT_THRESHOLDS if is_risk else ())}, key=lambda one: one or 0)
    each = {one: multiplicity(kind, predictions, one) for one in thresholds}
    return each[threshold], list(each.values())


def _ratio_figure(found: RashomonSet) -> Figure:
    metric, curve = metric_name(found.metric), found.ratio_curve
    caption = (
        "The Rashomon ratio: the share of all trials that beat each score. A steep end means many near ties."
    )
    if found.ratio_curve_complete_to is not None:
        caption += f" Racing dropped weak trials, so it stops at {score(found.ratio_curve_complete_to)}."
    chart = ratio_chart(curve, [member.score for member in found.members], metric, found.higher_is_better)
    table = Table(
        "Ratio", [Column(metric, score), Column("Ratio", number)], [(p.threshold, p.ratio) for p in curve]
    )
    return Figure("How many models do how well", caption, [View(chart, table)])


def _members_table(found: RashomonSet, roster: Roster) -> Table:
    metric = metric_name(found.metric)
    beside = [
        name
        for name in ("brier", "calibration_slope")
        if name in roster.models[0].metrics and name != found.metric
    ]
    columns = [Column("Model"), Column("Trial", whole), Column(f"{metric}, mean over folds", score)]
    rows: list[list[Entry]] = [
        [name, member.trial, member.score, *(model.metrics[key] for key in beside)]
        for name, member, model in zip(roster.names, found.members, roster.models, strict=True)
    ]
    caption = f"The first is the base model. {OUT_OF_FOLD} Brackets are 95% confidence intervals."
    return Table(
        "The models in the set",
        [*columns, *(Column(metric_name(key), score) for key in beside)],
        rows,
        caption,
    )
