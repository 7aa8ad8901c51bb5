"""Which of the core's findings each kind of result gives, and in what order.

The routes and the pages both call these, so they can't say different things. Warnings that undermine a result
come first, then whether there is signal. Without it, no factor and no disagreement is named.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from plurisk.core.cohort.intervals import CHANGING
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.multiplicity import MemberPredictions, Multiplicity, alike_groups, multiplicity
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.explain.explained import Explained
from plurisk.core.values import Finding, Notice
from plurisk.core.wording import named, sentence
from plurisk.findings.calibration import calibration_findings
from plurisk.findings.cohorts import competing_finding, follow_up_finding, missing_finding, sampling_finding
from plurisk.findings.comparison import comparison_findings, nested_finding
from plurisk.findings.drift import drift_findings
from plurisk.findings.horizons import horizon_findings
from plurisk.findings.members import cost_finding, members_finding
from plurisk.findings.names import model_names
from plurisk.findings.necessity import necessity_findings
from plurisk.findings.own_models import mending_finding, origin_findings, recalibration_finding
from plurisk.findings.patients import patient_findings
from plurisk.findings.ratios import Estimates, estimates_finding
from plurisk.findings.reliance import importance_findings
from plurisk.findings.shapes import shape_findings
from plurisk.findings.signal import any_signal, has_signal, signal_findings
from plurisk.findings.stays import stay_findings
from plurisk.findings.subgroups import site_findings, subgroup_findings
from plurisk.findings.subjects import FEW, ModelScores, Quantity
from plurisk.findings.topics import caution_findings, is_warning, likely_codes, topic_of
from plurisk.findings.usefulness import usefulness_finding
from plurisk.findings.variety import curve_distance_finding, decisions_finding, sound, variety_finding
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.rashomon_sets import RashomonSet

LOCAL = ("contributions", "patient_curves")


def findings_of_model(model: FittedModel, appraisal: Appraisal) -> list[Finding]:
    """`appraisal` is of its out-of-fold predictions."""
    scores = scores_of([model], [appraisal])
    quantity = Quantity.labelled(Phrases.of(model), appraisal.class_)
    found: list[Finding | None] = [
        *caution_findings(model.warnings),
        *origin_findings(scores, model.warnings),
        *_recalibrations(model, quantity, scores[0].name),
        *signal_findings(scores, quantity, appraisal.baseline),
        *calibration_findings(scores, _of_class(appraisal)),
    ]
    if any_signal(scores):
        found += horizon_findings(scores[0], model.horizons, Phrases.of(model))
        found.append(usefulness_finding(scores[0], appraisal.net_benefit) if appraisal.net_benefit else None)
        found.append(estimates_finding(estimates_of(model), scores[0].name, likely_codes(model.warnings)))
        if size := model.sample_size:
            values = size.model_dump(mode="json", include={"needed", "patients", "enough"})
            found.append(Finding(code="sample_size", message=size.message, values=values))
    return [*filter(None, found), *cohort_findings(model, Phrases.of(model))]


def findings_of_set(
    found: RashomonSet,
    explained: Explained,
    members: Sequence[ModelSummary],
    patients: int,
    predictions: MemberPredictions,
    threshold: float | None,
) -> list[Finding]:
    scores, phrases = scores_of(members), Phrases.of(members[0])
    quantity = Quantity.labelled(phrases, found.explained_class)
    findings = [
        *caution_findings(notices_of([*found.warnings, *explained.warnings], members)),
        *signal_findings(scores, quantity),
        members_of(found, members),
        *(
            [variety_finding([m.family for m in members], alike_groups(predictions.outputs))]
            if len(members) > 1
            else []
        ),
        *([cost_finding(found.score_cost.cost, found.metric)] if found.score_cost else []),
        *calibration_findings(scores),
    ]
    if any_signal(scores):
        findings += shape_findings(explained, phrases, likely_codes(found.warnings), sound(scores))
    if any_signal(scores) and explained.across_models:
        findings += [
            decisions_of(found, scores, patients, predictions, threshold, quantity),
            curve_distance_finding(explained.across_models, quantity, phrases),
        ]
    return [*findings, *cohort_findings(members, phrases)]


def findings_of_explanation(explained: Explained, models: Sequence[ModelSummary]) -> list[Finding]:
    """With the models' whole bodies, their warnings and estimates are included."""
    scores, phrases, across = scores_of(models), Phrases.of(models[0]), explained.across_models
    quantity = Quantity.labelled(phrases, explained.method.class_)
    kind, names = explained.models[0].kind, [one.name for one in scores]
    notices, signal = notices_of(explained.warnings, models, inherit=True), any_signal(scores)
    findings = [
        *caution_findings(notices),
        *origin_findings(scores, notices),
        *signal_findings(scores, quantity),
    ]
    if kind in LOCAL:
        # Contributions are those of the first model, and what-ifs those of all.
        drives = has_signal(scores[0], len(scores)) if kind == "contributions" else signal
        findings += patient_findings(explained, names, quantity, phrases, drives, likely_codes(notices))
        findings += calibration_findings(scores)
    if not signal or kind in LOCAL:
        return findings
    if across and across.necessity:
        features = len(models[0].features) if isinstance(models[0], FittedModel) else 0
        return [*findings, *necessity_findings(across, features, quantity, phrases)]
    if across and (len(models) > 2 or (across.alike and not any(across.alike))):
        findings.append(variety_finding([model.family for model in models], across.alike))
    if kind == "curves":
        findings += shape_findings(explained, phrases, likely_codes(notices), sound(scores))
        findings += [curve_distance_finding(across, quantity, phrases)] if across else []
    else:
        findings += importance_findings(explained, names, phrases)
    for model, own in zip(models, scores, strict=True):
        if len(models) <= FEW and isinstance(model, FittedModel) and has_signal(own):
            findings += filter(
                None, [estimates_finding(estimates_of(model), own.name, likely_codes(notices))]
            )
    return [
        *findings,
        *(one for one in cohort_findings(models, phrases) if one.code in ("sampling", "competing_events")),
    ]


def findings_of_evaluation(evaluation: Evaluation, models: Sequence[ModelSummary]) -> list[Finding]:
    """With the models' whole bodies, their warnings and whether they were chosen are allowed for."""
    first, across, phrases = evaluation.models[0], evaluation.across_models, Phrases.of(models[0])
    scores = scores_of(models, evaluation.models, evaluation)
    quantity = Quantity.labelled(phrases, first.class_)
    spoken_of = list(zip(scores, evaluation.models, strict=True))[: None if len(scores) <= FEW else 1]
    findings = [
        *caution_findings(notices := notices_of(evaluation.warnings, models, inherit=True)),
        *origin_findings(scores, notices),
        *(
            one
            for model, own in zip(models[:FEW], scores, strict=False)
            for one in _recalibrations(model, quantity, own.name)
        ),
        *signal_findings(scores, quantity, first.baseline),
        *(
            one
            for own, entry in spoken_of
            for one in drift_findings(own, entry.periods, entry.drift, quantity, phrases)
        ),
        *(comparison_findings(scores, across) if across else []),
        *(_despite_drift(one, evaluation) for one in calibration_findings(scores, _of_class(first))),
    ]
    if any_signal(scores):
        findings += [
            one for own, entry in spoken_of for one in horizon_findings(own, entry.horizons, phrases)
        ]
        findings += [
            usefulness_finding(own, entry.net_benefit) for own, entry in spoken_of if entry.net_benefit
        ]
        names = {one.id: one.name for one in scores}
        findings += [nested_finding(t, names[t.smaller_model_id]) for t in evaluation.likelihood_ratio_tests]
        for own, entry in spoken_of:
            findings += subgroup_findings(own, entry.subgroups, phrases, len(spoken_of))
            findings += stay_findings(own, entry, phrases)
        if across and len(models) > 2:
            findings.append(variety_finding([model.family for model in models], across.alike))
        if across and across.multiplicity:
            patients = across.rows if first.rows == first.patients else first.patients
            telling = _nearest_the_average(across.multiplicity, first)
            findings.append(
                decisions_finding(telling, across.rows, patients, quantity, "", sound(scores).count(False))
            )
    for own, entry in spoken_of:
        findings += site_findings(entry.sites, phrases, own.id, own.name)
    follow_up = evaluation.follow_up
    about = [
        sampling_finding(evaluation.sampling, phrases),
        follow_up_finding(follow_up, phrases) if follow_up else None,
        competing_finding(phrases, follow_up),
    ]
    if evaluation.out_of_fold:
        about += [one for one in cohort_findings(models, phrases) if one.code == "missing_values"]
    return [*{one.message: one for one in findings}.values(), *filter(None, about)]


def findings_of_comparison(
    evaluation: Evaluation, explained: Explained, models: Sequence[ModelSummary]
) -> list[Finding]:
    """Of the same models: how well they predict, and then what they have learned."""
    judged = findings_of_evaluation(evaluation, models)
    for model, own in zip(models[:FEW], scores_of(models), strict=False):
        if isinstance(model, FittedModel) and model.knots:
            message = f"{sentence(own.name)} has splines of {named(*model.knots)}, so it can bend there."
            judged.append(Finding(code="rival", message=message, values={"model_id": model.id}))
    return with_new_topics(judged, findings_of_explanation(explained, models))


def with_new_topics(first: Sequence[Finding], second: Sequence[Finding]) -> list[Finding]:
    """A second result of the same models repeats their scores, so it adds only other topics and warnings."""
    topics, warned = set(map(topic_of, first)), {one.message for one in first}
    new = [
        one
        for one in second
        if (one.message not in warned if is_warning(one) else topic_of(one) not in topics)
    ]
    return sorted([*first, *new], key=lambda one: (not is_warning(one), topic_of(one) == "Cohort"))


def scores_of(
    models: Sequence[ModelSummary], appraisals: Sequence[Appraisal] = (), judged: Evaluation | None = None
) -> list[ModelScores]:
    """By their own metrics, or else by the `appraisals`, which may be those of the evaluation `judged`."""
    names = model_names(models) if len(models) > 1 else ["this model"]

    def scores(model: ModelSummary, name: str) -> ModelScores:
        own = ModelScores(model.id, name, model.metrics, out_of_fold=False)
        said = judged.warnings if judged else model.warnings if isinstance(model, FittedModel) else []
        own = replace(own, changing=any(one.code in CHANGING for one in said))
        if model.origin == "imported":
            return replace(
                own, external=True, points=model.gives_points, lower_is_riskier=model.lower_is_riskier
            )
        if judged and not (judged.out_of_fold and judged.dataset_id == model.dataset_id):
            return own
        # Having been chosen flatters a model on its own folds alone.
        selection = model.selection if isinstance(model, FittedModel) else None
        return replace(own, out_of_fold=True, selection=selection, chosen_anew=model.origin == "combined")

    found = list(map(scores, models, names))
    return list(map(with_appraisal, found, appraisals)) if appraisals else found


def with_appraisal(scores: ModelScores, appraisal: Appraisal) -> ModelScores:
    """A multiclass outcome's calibration is that of the appraisal's class."""
    own = appraisal.calibration
    of_class = {"calibration_slope": own.slope, "observed_expected": own.observed_expected}
    metrics = {name: estimate for name, estimate in of_class.items() if estimate} | appraisal.metrics
    return replace(scores, metrics=metrics, calibration_curve=own.curve)


def members_of(found: RashomonSet, members: Sequence[ModelSummary]) -> Finding:
    trials, tested = (
        [found.trials[m.trial] for m in found.members],
        str(found.keep.rule) == "indistinguishable",
    )
    constant = sum(bool(trial.constant) for trial in found.trials)
    return members_finding(scores_of(members), trials, len(found.trials), found.metric, tested, constant)


def notices_of(
    own: Iterable[Notice], models: Sequence[ModelSummary], *, inherit: bool = False
) -> list[Notice]:
    """Each once, with models named as findings name them. One that not all models have says whose it is."""
    names, notices = model_names(models), list(own)
    whole = [
        (name, m) for name, m in zip(names, models, strict=True) if inherit and isinstance(m, FittedModel)
    ]
    holders = Counter(message for _, model in whole for message in {one.message for one in model.warnings})
    for name, fitted in whole:
        notices += [
            one
            if holders[one.message] == len(whole)
            else one.model_copy(update={"message": f"{name}: {one.message}"})
            for one in fitted.warnings
        ]
    notices = list({notice.message: notice for notice in notices}.values())
    for model, name in zip(models, names, strict=True):
        notices = [
            n.model_copy(update={"message": n.message.replace(model.id, name)})
            if model.id in n.message
            else n
            for n in notices
        ]
    return notices


def cohort_findings(models: ModelSummary | Sequence[ModelSummary], phrases: Phrases) -> list[Finding]:
    """Of the first model's cohort, with what any of the models did about its missing values."""
    first, *others = [models] if isinstance(models, ModelSummary) else models
    cohort = first.cohort if isinstance(first, FittedModel) else None
    follow_up = cohort.follow_up if cohort else None
    when = first.applies if isinstance(first, FittedModel) else None
    found = [
        Finding(code="applies", message=f"A prediction applies {when}, from what is known by then.")
        if when
        else None,
        sampling_finding(cohort.sampling if cohort else None, phrases),
        follow_up_finding(follow_up, phrases) if follow_up else None,
        competing_finding(phrases, follow_up),
    ]
    if cohort and isinstance(first, FittedModel):
        each = [cohort, *(one.cohort for one in others if isinstance(one, FittedModel) and one.cohort)]
        treatments = list(dict.fromkeys(one for own in each for one in own.missing.treatments))
        missing = cohort.missing.model_copy(update={"treatments": treatments})
        found.append(missing_finding(missing, first.rows_used + first.exclusions.missing_features, phrases))
    return list(filter(None, found))


def estimates_of(model: FittedModel) -> Estimates:
    return Estimates(model, Phrases.of(model))


def judged_counts(found: RashomonSet, patients: int, predictions: MemberPredictions) -> tuple[int, int]:
    """The rows that have predictions, which may be a sample, and about how many patients those are."""
    rows = predictions.outputs.shape[1]
    return rows, patients * rows // found.rows_used


def set_threshold(
    found: RashomonSet, predictions: MemberPredictions, threshold: float | None
) -> float | None:
    """Without one, the mean risk serves, since any fixed threshold may lie where no patient does."""
    if threshold is None and found.outcome.type in ("binary", "time_to_event"):
        return float(f"{predictions.base_mean:.2g}")
    return threshold


def _recalibrations(model: ModelSummary, quantity: Quantity, name: str) -> list[Finding]:
    if not (isinstance(model, FittedModel) and (made := model.recalibration)):
        return []
    combined = model.origin == "combined"
    return [mending_finding(made, quantity) if combined else recalibration_finding(made, quantity, name)]


def _nearest_the_average(found: Sequence[Multiplicity], appraisal: Appraisal) -> Multiplicity:
    average = (
        appraisal.baseline.prediction if appraisal.baseline else (appraisal.events or 0) / appraisal.rows
    )
    return min(found, key=lambda one: abs((one.threshold or 0) - average))


def _despite_drift(finding: Finding, evaluation: Evaluation) -> Finding:
    """Too high later and too low earlier is right on the whole."""
    drift = next((e.drift for e in evaluation.models if e.model_id == finding.values.get("model_id")), None)
    if not (drift and "calibration" in drift.kinds):
        return finding
    note = " These figures pool all periods. Calibration drifted, so they don’t describe today’s patients."
    return finding.model_copy(update={"message": finding.message + note})


def _of_class(appraisal: Appraisal) -> str:
    return "" if appraisal.class_ is None else f" for the class {named(appraisal.class_)}"


def decisions_of(
    found: RashomonSet,
    scores: Sequence[ModelScores],
    patients: int,
    predictions: MemberPredictions,
    threshold: float | None,
    quantity: Quantity,
) -> Finding:
    """For how many patients the choice of member changes the decision, and the same among the sound ones."""
    asked, kind, good = set_threshold(found, predictions, threshold), found.outcome.type, sound(scores)
    among = (
        multiplicity(kind, predictions.outputs[good], asked, predictions.weights)
        if 1 < sum(good) < len(good)
        else None
    )
    why = " (the mean risk, as none was given)" if threshold is None else ""
    everyone, counts = predictions.multiplicity(kind, asked), judged_counts(found, patients, predictions)
    return decisions_finding(everyone, *counts, quantity, why, good.count(False), among)
