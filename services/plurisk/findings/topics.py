"""The heading under which each finding is shown, and the warnings that come before them all."""

from collections.abc import Iterable

from plurisk.core.values import Finding, Notice
from plurisk.findings.names import plain_name

# The gravest first. Several are now refused or mended instead, and stand only in results of earlier releases.
UNDERMINING = (
    "taken_as_known",
    "possible_leak",
    "follow_up_as_feature",
    "censoring_flag",
    "missing_times",
    "same_cohort",
    "patients_overlap",
    "reversed_score",
    "doubtful_scale",
    "competing_events_ignored",
    "periods_by_outcome",
    "duplicate_rows",
    "repeated_patients",
    "separation",
    "not_converged",
    "empty_feature",
    "thin_strata",
    "likely_code",
    "non_proportional_hazards",
)
_CODES = {
    "Verdict": ("supported", "too_few_patients", "not_validated"),
    "The revision": ("revision", "contradicted"),
    "What was expected": ("expectations",),
    "Against a plain regression": ("benchmark",),
    "Recommendation": ("recommended", "not_recommended"),
    "The model": ("external_validation", "points", "recalibration"),
    "Against other models": ("compared_with",),
    "Over time": ("drift", "no_drift_shown", "drift_untested"),
    "Status": ("steady", "drifting", "too_early"),
    "Alarms": ("input_alarm", "calibration_alarm", "past_alarm"),
    "Outcomes": ("outcomes_awaited",),
    "The shadow": ("shadow_better", "shadow_worse", "shadow_undecided"),
    "Second cohort": ("second_cohort",),
    "Added value": ("added_value", "added_value_not_shown", "added_value_untested"),
    "Performance": ("no_signal", "signal", "member_no_signal", "selection"),
    "The models": ("members", "distinct_models", "score_cost", "rival", "markers"),
    "Calibration": ("calibrated", "miscalibrated", "calibration_imprecise", "calibration_of_models"),
    "Other horizons": ("horizon",),
    "Usefulness": ("counts", "useful", "not_shown_useful", "usefulness_untested"),
    "Visits and stays": ("visits", "ward"),
    "Which is better": ("better_model", "no_clear_difference"),
    "Subgroups": ("subgroup_miscalibrated", "subgroup_ranked_worse", "no_subgroup_shown"),
    "What matters": (
        "relies_on",
        "no_feature_shown",
        "largest_weights",
        "models_disagree",
        "no_disagreement_shown",
    ),
    "What groups lose": ("calibration_lost",),
    "Interactions": ("interaction",),
    "Shapes": (
        "rises",
        "falls",
        "u_shaped",
        "peaked",
        "levels_differ",
        "shape_missed",
        "more_shapes",
        "larger_curves",
        "no_shape_shown",
        "shapes_untested",
    ),
    "Their curves": ("curve_distances",),
    "For patients": ("decisions", "stability"),
    "Estimates": ("ratios",),
    "The patient": ("patient",),
    "Sites": ("sites",),
    "Cohort": (
        "applies",
        "sampling",
        "sample_size",
        "follow_up",
        "competing_events",
        "missing_values",
        "informative_missing",
    ),
}
_TOPICS = {code: topic for topic, codes in _CODES.items() for code in codes}


def caution_findings(notices: Iterable[Notice]) -> list[Finding]:
    """Each once, under the warning's own code."""
    grave = {(one.code, one.message): one for one in notices if one.code in UNDERMINING}
    return [as_finding(one) for one in sorted(grave.values(), key=lambda one: UNDERMINING.index(one.code))]


def as_finding(notice: Notice) -> Finding:
    return Finding(
        code=notice.code, message=notice.message, values={"warning": True, "columns": [*notice.columns]}
    )


def is_warning(finding: Finding) -> bool:
    return finding.values.get("warning") is True


def likely_codes(notices: Iterable[Notice]) -> set[str]:
    """Features whose numbers probably have no order, so get no trend and no ratio for each unit."""
    return {name for notice in notices if notice.code == "likely_code" for name in notice.columns}


def topic_of(finding: Finding) -> str:
    if is_warning(finding):
        return "Warning"
    # A study's verdict says how many patients it would take, and a model's `no_signal` doesn't.
    if finding.code == "no_signal" and "patients_needed" in finding.values:
        return "Verdict"
    return _TOPICS.get(finding.code) or plain_name(finding.code)
