"""The warnings that undermine a result. They come before its findings, wherever those are shown."""

from collections.abc import Iterable

from plurisk.core.values import Finding, Notice

# The gravest first.
UNDERMINING = (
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
