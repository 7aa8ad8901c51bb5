"""The first release's functions that wrote a page's sentences, answered by today's rules.

Only the table of old names leads here.
"""

from collections.abc import Mapping, Sequence

from plurisk.core import values
from plurisk.core.cohort.labels import Phrases
from plurisk.core.cohort.outcomes import Continuous, Outcome
from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.explain import Explained
from plurisk.core.explain.across import AcrossModels
from plurisk.core.findings import calibration, patients, ratios, reliance, signal, usefulness, variety
from plurisk.core.findings.subjects import ModelScores, Quantity
from plurisk.core.findings.topics import topic_of
from plurisk.reports import findings
from plurisk.reports.layout import Finding, by_topic
from plurisk.reports.roster import Roster
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet

_UNLABELLED = Phrases(Continuous(type="continuous", column="outcome"))
_ANY_OUTCOME = Quantity("prediction", False)


def _shown(finding: values.Finding) -> Finding:
    return Finding(topic_of(finding), finding.message)


def outcome_name(outcome: Outcome) -> str:
    return Phrases(outcome).title


def performance_finding(
    roster: Roster, metrics: Sequence[Mapping[str, values.Estimate]], where: str
) -> Finding:
    out_of_fold = not where.startswith("On “")
    scores = [
        ModelScores(name, name, own, out_of_fold) for name, own in zip(roster.names, metrics, strict=True)
    ]
    return _shown(signal.signal_findings(scores, _ANY_OUTCOME)[0])


def appraisal_findings(appraisal: Appraisal, subject: str) -> list[Finding]:
    model = findings.with_appraisal(ModelScores(subject, subject, {}), appraisal)
    useful = [usefulness.usefulness_finding(model, appraisal.net_benefit)] if appraisal.net_benefit else []
    return by_topic([calibration.calibration_finding(model), *useful])


def reliance_findings(explained: Explained, roster: Roster, quantity: Quantity) -> list[Finding]:
    return by_topic(reliance.importance_findings(explained, roster.names, _UNLABELLED))


def ratios_finding(model: FittedModel, name: str) -> Finding | None:
    found = ratios.estimates_finding(findings.estimates_of(model), name)
    return _shown(found) if found else None


def decision_finding(
    found: Multiplicity, rows: int, patients: int, quantity: Quantity, why: str = ""
) -> Finding:
    return _shown(variety.decisions_finding(found, rows, patients, quantity, why))


def distances_finding(across: AcrossModels, quantity: Quantity) -> Finding:
    return _shown(variety.curve_distance_finding(across, quantity, _UNLABELLED))


def patient_finding(explained: Explained, roster: Roster, quantity: Quantity) -> Finding:
    return _shown(patients.patient_findings(explained, roster.names, quantity, _UNLABELLED, True)[0])


def explanation_findings(
    explained: Explained, models: Sequence[ModelSummary], fitted: Sequence[FittedModel]
) -> list[Finding]:
    return by_topic(findings.findings_of_explanation(explained, [*fitted, *models[len(fitted) :]]))


def set_findings(
    found: RashomonSet,
    explained: Explained,
    members: Sequence[ModelSummary],
    patients: int,
    decisions: Multiplicity,
    why: str = "",
) -> list[Finding]:
    items = [findings.members_of(found, members), *findings.findings_of_explanation(explained, members)]
    if explained.across_models and all(item.code != "no_signal" for item in items):
        items.append(
            variety.decisions_finding(
                decisions, found.rows_used, patients, Quantity.labelled(Phrases.of(found)), why
            )
        )
    return by_topic(items)
