"""The report of an explanation. Over a few models, it is their comparison."""

from collections.abc import Sequence

from plurisk.core.cohort.titles import Phrases
from plurisk.core.wording import counted
from plurisk.findings.assembly import LOCAL, findings_of_comparison, findings_of_explanation, notices_of
from plurisk.findings.names import plain_name
from plurisk.findings.subjects import Quantity
from plurisk.findings.topics import is_warning
from plurisk.reports.layout import Figure, Report, Section, Table, by_topic, no_signal_note
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.curves import curve_figures, lek_figure
from plurisk.reports.sections.distances import distances_section
from plurisk.reports.sections.importance import importance_figure, rank_figure
from plurisk.reports.sections.judged import judged_sections
from plurisk.reports.sections.necessity import changes_table, necessity_figure
from plurisk.reports.sections.patients import (
    contributions_figure,
    patients_table,
    what_if_figure,
    with_sentences,
)
from plurisk.reports.sections.ratios import coefficients_table, ratios_figure
from plurisk.reports.sections.record import (
    Datasets,
    cohort_facts,
    missing_text,
    provenance_section,
    settings_text,
    warnings_of,
)
from plurisk.schemas.analyses import Evaluation, Explanation
from plurisk.schemas.models import FittedModel, ModelSummary

# Each method's name, and what it does.
_METHODS = {
    "partial_dependence": (
        "Partial dependence",
        "One feature is moved for all patients, and the rest stay put.",
    ),
    "accumulated_local_effects": (
        "Accumulated local effects",
        "Each patient’s value is moved only a little, so related features keep realistic combinations.",
    ),
    "lek_profile": (
        "Lek profiles",
        "One feature is moved for an invented patient whose other values are all low or high.",
    ),
    "ceteris_paribus": ("Ceteris paribus profiles", "One feature at a time is moved for one patient."),
    "permutation": (
        "Permutation importance",
        "A feature is shuffled among patients. The worse the predictions get, the more the model needs it.",
    ),
    "subset_permutation": (
        "Subset permutation importance",
        "Random sets of features are shuffled together as a screen. "
        "Only its survivors are shuffled alone, and get intervals.",
    ),
    "necessity": (
        "Necessity",
        "Shuffling asks what one model leans on. This asks what any good model needs, by looking for one "
        "that does without it.",
    ),
    "garson": ("Garson’s importance", "Each feature gets its share of the sizes of a network’s weights."),
    "olden": (
        "Olden’s importance",
        "A network’s weights are multiplied along each path and summed. The sign gives the direction.",
    ),
    "shapley_effects": (
        "Shapley effects",
        "The variance of the predictions is divided among the features, and related ones share the credit.",
    ),
    "shap": (
        "SHAP values",
        "A patient’s prediction is divided among their features, and the parts add up to it.",
    ),
    "lime": (
        "LIME",
        "A few simple rules imitate the model near one patient. Trust them only where they fit well.",
    ),
}


def explanation_report(
    explanation: Explanation,
    models: Sequence[ModelSummary],
    fitted: Sequence[FittedModel],
    datasets: Datasets,
    evaluation: Evaluation | None = None,
    unveiled: Evaluation | None = None,
) -> Report:
    """`fitted` are the whole bodies of the first models: of the base at least.

    With an `evaluation` of the same models, the page also says which predicts better, and how well.
    If that is veiled, the findings are those of the `unveiled` one.
    """
    roster, across, method, base = Roster(models), explanation.across_models, explanation.method, fitted[0]
    quantity, kind = Quantity.labelled(Phrases.of(base), method.class_), explanation.models[0].kind
    name, description = _METHODS.get(method.type, (plain_name(method.type), ""))
    is_local, is_curves = kind in LOCAL, kind == "curves"
    own = list(zip(roster.names, fitted, strict=False)) if roster.few else []
    whole = [*fitted, *models[len(fitted) :]]
    findings = (
        findings_of_comparison(unveiled or evaluation, explanation, whole)
        if evaluation
        else findings_of_explanation(explanation, whole)
    )
    metrics = [model.metrics for model in models]

    drawn, several = _method_figures(explanation, roster, quantity), len(getattr(method, "rows", ())) > 1
    figures: list[Figure | Table | None] = [*drawn]
    if several:
        # A patient's sentences go with the picker, so that they are always those of the chart.
        figures = [patients_table(explanation, roster, quantity), with_sentences(drawn[0], findings)]
    if across and across.necessity:
        changes = [(roster.phrases.heading(e.feature), one) for e in across.necessity for one in e.subgroups]
        figures = [
            necessity_figure(across, roster.phrases),
            changes_table(changes, "Without", quantity, roster.phrases),
        ]
    elif not is_local or several:
        figures.append(importance_figure(explanation, roster, quantity))
        figures.append(rank_figure(across, roster) if across and not is_curves else None)
    scores = [performance.metrics_figure(roster, metrics), performance.metrics_table(roster, metrics)]
    judged = [Section("Performance", scores, f"{performance.how_judged(roster)} {performance.INTERVALS}")]
    ratios: list[Figure | Table | None] = []
    for label, model in own:
        ratios += [ratios_figure(model, label), coefficients_table(model, label)]
    notices = [*explanation.warnings, *(evaluation.warnings if evaluation else [])]
    cohort = cohort_facts(
        datasets[base.dataset_id],
        base.outcome,
        base.exclusions,
        base.rows_used,
        base.patients,
        base.events,
        roster.phrases,
        missing_text(fitted, roster.phrases),
    )
    dataset, features = datasets[explanation.dataset_id], len(explanation.models[0].features)
    if dataset.id != base.dataset_id:
        cohort.append(("Explained on", f"{dataset.name}, {counted(dataset.row_count, 'row')}"))
    settings = [("Method", settings_text(method.model_dump(mode="json", exclude={"rows"})))]
    settings += [("Evaluation", evaluation.id)] if evaluation else []
    settings += [(label, settings_text(model.settings)) for label, model in own]
    return Report(
        kind="Comparison" if across and roster.few else "Explanation",
        title=f"{roster.title}, compared" if evaluation and across else f"{name}: {roster.title}",
        subtitle=[f"The {roster.phrases.title}", dataset.name, counted(features, "feature")],
        findings=by_topic([one for one in findings if not (several and one.code == "patient")]),
        undermined=any(map(is_warning, findings)),
        warnings=warnings_of(notices_of(notices, whole, inherit=True), roster),
        sections=[
            *(judged_sections(evaluation, roster) if evaluation else []),
            Section(name, figures, f"{description} {no_signal_note(findings)}".strip()),
            distances_section(across, roster, quantity) if across and is_curves else None,
            Section("Regression estimates", ratios),
            *([] if evaluation else judged),
            Section(
                "Cohort"
                if len({(m.dataset_id, m.rows_used) for m in models}) == 1
                else f"Cohort of {roster.names[0]}",
                facts=cohort,
            ),
            provenance_section(explanation, datasets, roster, settings),
        ],
    )


def _method_figures(explanation: Explanation, roster: Roster, quantity: Quantity) -> list[Figure]:
    """By the shape of the result, so that a new method is drawn without more code."""
    match explanation.models[0].kind:
        case "curves":
            return curve_figures(explanation, roster, quantity)
        case "lek_curves":
            return [lek_figure(explanation, roster, quantity)]
        case "patient_curves":
            return [what_if_figure(explanation, roster, quantity)]
        case "contributions":
            return [contributions_figure(explanation, roster, quantity)]
        case "importances":
            return []
