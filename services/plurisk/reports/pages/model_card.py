"""A model card."""

from plurisk.core.evaluate.results import Appraisal
from plurisk.core.models.equations.form import WrittenEquation
from plurisk.core.wording import counted, named, number, p_value, whole
from plurisk.findings.assembly import findings_of_model
from plurisk.findings.topics import is_warning
from plurisk.reports.layout import Column, Report, Section, Table, by_topic, no_signal_note
from plurisk.reports.roster import Roster
from plurisk.reports.sections import performance
from plurisk.reports.sections.equation import equation_section
from plurisk.reports.sections.extraction import extraction_section
from plurisk.reports.sections.horizons import horizons_table
from plurisk.reports.sections.ladder import score_tables
from plurisk.reports.sections.methods import Methods
from plurisk.reports.sections.ratios import coefficients_table, ratios_figure
from plurisk.reports.sections.record import (
    Datasets,
    cohort_facts,
    missing_text,
    provenance_section,
    settings_text,
    warnings_of,
)
from plurisk.reports.sections.regression import regression_tables
from plurisk.reports.sections.table_one import patients_section
from plurisk.reports.sections.tripod import tripod_section
from plurisk.schemas.models import FittedModel


def model_card(
    model: FittedModel, appraisal: Appraisal, datasets: Datasets, equation: WrittenEquation | None = None
) -> Report:
    """`appraisal` is of the model's out-of-fold predictions."""
    roster, dataset = Roster([model]), datasets[model.dataset_id]
    cohort = cohort_facts(
        dataset,
        model.outcome,
        model.exclusions,
        model.rows_used,
        model.patients,
        model.events,
        roster.phrases,
        missing_text([model], roster.phrases),
    )
    cohort.append((counted(len(model.features), "feature"), named(*model.features, most=30)))
    findings = findings_of_model(model, appraisal)
    folds = (
        f"Each value of {named(model.fold_by)} was left out in turn"
        if model.fold_by
        else f"There are {model.folds} folds"
    )
    folds = f" {folds}." * (model.origin != "imported")
    text = f"{performance.how_judged(roster)}{folds} {performance.INTERVALS}"
    if appraisal.class_ is not None:
        text += f" The charts set the rarest class, {named(appraisal.class_)}, against the rest."
    blocks = [
        performance.metrics_table(roster, [appraisal.metrics], appraisal.baseline),
        horizons_table(roster, [model.horizons]),
        *performance.appraisal_blocks(roster, [appraisal]),
    ]
    fitting = [("Settings", settings_text(model.settings)), ("Fitted on", f"The {model.device.upper()}")]
    fitting = fitting[: 1 if model.origin == "imported" else None]
    return Report(
        kind="Model card",
        title=f"{roster.title} for the {roster.phrases.title}",
        subtitle=[dataset.name, counted(model.patients, "patient"), counted(len(model.features), "feature")],
        findings=by_topic(findings),
        undermined=any(map(is_warning, findings)),
        warnings=warnings_of(model.warnings, roster),
        sections=[
            Section("Cohort", facts=cohort),
            extraction_section(dataset),
            patients_section(model.cohort, model.exclusions, roster.phrases, len(model.features)),
            Section("Performance", blocks, text),
            Section(
                "What the model has learned",
                [
                    ratios_figure(model),
                    coefficients_table(model),
                    *regression_tables(model),
                    _hazards_table(model),
                ],
                no_signal_note(findings) if model.coefficients else "",
            ),
            Section("The score", score_tables(model)),
            equation_section(equation),
            provenance_section(model, datasets, roster, fitting),
            # The appendix tells how a model was developed, which isn't known of one from elsewhere.
            tripod_section(Methods(model, appraisal, dataset))
            if model.origin in ("fitted", "combined")
            else None,
        ],
    )


def _hazards_table(model: FittedModel) -> Table | None:
    tests = model.proportional_hazards
    if tests is None:
        return None
    ranked = sorted(tests.features, key=lambda test: 1 if test.p_value is None else test.p_value)
    return Table(
        "Do the hazard ratios hold over time?",
        [Column("Feature"), Column("χ²", number), Column("Degrees of freedom", whole), Column("p", p_value)],
        [
            (name, test.statistic, test.degrees_of_freedom, test.p_value)
            for name, test in [("All together", tests.overall), *((test.feature, test) for test in ranked)]
        ],
        "A small p says that a ratio drifts over follow-up, so that one number describes it poorly.",
        most=10,
    )
