"""The heading under which a page or a terminal shows each finding."""

from plurisk.core.findings.cautions import is_warning
from plurisk.core.findings.names import plain_name
from plurisk.core.values import Finding

_CODES = {
    "Verdict": ("supported", "too_few_patients"),
    "Against a plain regression": ("benchmark",),
    "Recommendation": ("recommended", "not_recommended"),
    "The model": ("external_validation", "points", "recalibration"),
    "Against other models": ("compared_with",),
    "Over time": ("drift", "no_drift_shown", "drift_untested"),
    "Second cohort": ("second_cohort",),
    "Added value": ("added_value", "added_value_not_shown", "added_value_untested"),
    "Performance": ("no_signal", "signal", "member_no_signal", "selection"),
    "The models": ("members", "distinct_models", "score_cost", "rival", "markers"),
    "Calibration": ("calibrated", "miscalibrated", "calibration_imprecise", "calibration_of_models"),
    "Usefulness": ("useful", "not_shown_useful", "usefulness_untested"),
    "Which is better": ("better_model", "no_clear_difference"),
    "Subgroups": ("subgroup_miscalibrated", "subgroup_ranked_worse", "no_subgroup_shown"),
    "What matters": (
        "relies_on",
        "no_feature_shown",
        "largest_weights",
        "models_disagree",
        "no_disagreement_shown",
    ),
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
    "Cohort": ("sample_size", "follow_up", "competing_events", "missing_values", "informative_missing"),
}
_TOPICS = {code: topic for topic, codes in _CODES.items() for code in codes}


def topic_of(finding: Finding) -> str:
    if is_warning(finding):
        return "Warning"
    # A study's verdict says how many patients it would take, and a model's `no_signal` doesn't.
    if finding.code == "no_signal" and "patients_needed" in finding.values:
        return "Verdict"
    return _TOPICS.get(finding.code) or plain_name(finding.code)
