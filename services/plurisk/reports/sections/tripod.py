"""An appendix by the items of TRIPOD+AI (Collins and others, BMJ 2024;385:e078378), in our own words."""

from plurisk.core.evaluate.results import Appraisal, AtHorizon, Subgroup
from plurisk.core.wording import counted, interval, joined, listed, named, sentence
from plurisk.findings.cohorts import follow_up_finding
from plurisk.findings.names import metric_name
from plurisk.reports.layout import Column, Section, Table
from plurisk.reports.sections.methods import Methods
from plurisk.reports.sections.model_building import building, constraints, selection, terms
from plurisk.reports.sections.record import settings_text

# Each item's topic, and what it needs that no file holds.
CHECKLIST = {
    "1": ("Title", "Name the population and the outcome, and say that a prediction model was developed."),
    "2": ("Abstract", "Follow the statement's own checklist for abstracts."),
    "3a": ("Background", "The clinical problem, and the models that already exist."),
    "3b": ("Intended use", "For whom the model is meant, who would use it, and at which step of care."),
    "3c": ("Inequalities", "What is known of unequal health between social and demographic groups."),
    "4": ("Objectives", "What the study set out to do."),
    "5a": ("Data", "Where the data came from, why they were used, and whom they represent."),
    "5b": ("Dates", "When patients were enrolled, and when follow-up ended."),
    "6a": ("Setting", "The kind of care, and how many centres, and where."),
    "6b": ("Eligibility", "Who could be included, and who could not."),
    "6c": ("Treatments", "Which were given, and how the analysis dealt with them."),
    "7": ("Data preparation", "Cleaning and checks before the upload, and whether all groups got the same."),
    "8a": ("Outcome", "Why this outcome, and how and when it was assessed in each group."),
    "8b": ("Outcome assessors", "Who judged the outcome, if that took judgement."),
    "8c": ("Blinding", "Whether they knew the predictors."),
    "9a": ("Choice of predictors", "How the candidates were chosen, and any that were tried and dropped."),
    "9b": ("Predictors", "How and when each was measured, and whether blind to the outcome."),
    "9c": ("Predictor assessors", "Who judged a predictor, if that took judgement."),
    "10": ("Sample size", "How the number of patients came about."),
    "11": ("Missing data", "Why values were missing, and any rows removed before the upload."),
    "12a": ("Use of the data", ""),
    "12b": ("Form of predictors", ""),
    "12c": ("Model building", "Why this kind of model, and any others that were run on these data."),
    "12d": ("Clusters", "Any other way in which centres differ."),
    "12e": ("Measures", "Why these measures suit the intended use."),
    "12f": ("Updating", "Any updating done elsewhere."),
    "12g": ("Predictions in evaluation", ""),
    "13": ("Class imbalance", "Any resampling before the upload."),
    "14": ("Fairness", "Which groups matter here, and what else was done for them."),
    "15": ("Output", "Any threshold for action, and its reason."),
    "16": ("Differences between cohorts", "In setting, eligibility, and how things were measured."),
    "17": ("Ethics", "The approving body, and the consent or its waiver."),
    "18a": ("Funding", "Who paid, and what part they took."),
    "18b": ("Interests", "Each author's declarations."),
    "18c": ("Protocol", "Where it can be read, or that there was none."),
    "18d": ("Registration", "The register and the number, or that there was none."),
    "18e": ("Data sharing", "Whether and how the data can be had."),
    "18f": ("Code sharing", "Where the request and any code before the upload can be had."),
    "19": ("Patients and the public", "How they were involved, or that they were not."),
    "20a": ("Flow of patients", "The numbers before the upload."),
    "20b": ("Characteristics", "Dates, treatments and demographics that are not among the predictors."),
    "20c": ("The cohorts compared", "Differences in what is not among the predictors."),
    "21": ("Numbers analysed", ""),
    "22": ("The full model", "The terms on which others may use it."),
    "23a": ("Performance", "Results in any other group that matters."),
    "23b": ("Performance by cluster", ""),
    "24": ("Results of updating", ""),
    "25": ("Interpretation", "What the results mean beside earlier work, and for fairness."),
    "26": ("Limitations", "Start from this report's warnings, and add those of the data's origin."),
    "27a": ("Poor input in use", "Who checks a patient's values, and what they do about a warning."),
    "27b": ("Users", "What users must do, and the skill that it takes."),
    "27c": ("Next steps", "What must be studied before the model is used, here or elsewhere."),
}
_NO_SECOND_COHORT = "There was no second cohort."
_OUTPUTS = {"continuous": "A number", "multiclass": "A probability for each class, and the likeliest class"}


def tripod_section(methods: Methods) -> Section:
    supplied = {item: text for item, text in (_of_methods(methods) | _of_results(methods)).items() if text}
    rows = [(f"{item}. {topic}", supplied.get(item), rest) for item, (topic, rest) in CHECKLIST.items()]
    known = Table(
        "What this analysis supplies",
        [Column("Item"), Column("From this analysis"), Column("For the authors to add")],
        [row for row in rows if row[1]],
        "Items are numbered as in the TRIPOD+AI statement, and put in our words. Check a paper against the "
        "statement itself. Nothing that was done before the upload, or in another job, is known here.",
        len(CHECKLIST),
    )
    wanted = Table(
        "What only the authors can supply",
        [Column("Item"), Column("What is needed")],
        [(item, rest) for item, text, rest in rows if not text],
        most=len(CHECKLIST),
    )
    return Section("Appendix: TRIPOD+AI", [known, wanted], facts=[("Methods", methods.paragraph)])


def _of_methods(methods: Methods) -> dict[str, str]:
    model, second = methods.model, methods.validation
    size, fitted = model.sample_size, model.origin == "fitted"
    groups = dict.fromkeys(
        one.column for judged in (methods.evaluation, second) if judged for one in judged.models[0].subgroups
    )
    balanced = "No class was resampled or reweighted for being rare."
    if "svm" in methods.families:
        balanced = "An SVM weighs its classes equally, and is then calibrated on held-out training rows."
    elif not fitted and methods.search is None:
        balanced += " An SVM among the members would be the exception."
    if methods.weighting:
        balanced = (
            f"The rows were weighted back to their population, and not to balance the outcomes. {balanced}"
        )
    source = f"The file {named(methods.dataset.name)}, with {counted(methods.dataset.row_count, 'row')}."
    return {
        "5a": f"{source} {methods.weighting}".strip(),
        "7": "The rows were checked for copies, codes for missing, impossible values, mixed units and "
        "predictors that give the outcome away. The warnings say what was found, and what was changed.",
        "8a": methods.outcome,
        "9a": selection(model),
        "9b": f"{listed(map(methods.phrases.feature, model.features), 30)}.",
        "10": f"{size.message} It was worked out after the analysis." if size else "",
        "11": methods.missing,
        "12a": f"{methods.resampling} {methods.second_cohort}".strip(),
        "12b": f"{terms(model)} {constraints(model)}".strip()
        or "Each member's own card says how it reads the predictors.",
        "12c": f"{building(model, methods.search)} {methods.horizons}".strip()
        + f" Settings: {settings_text(model.settings)}." * fitted,
        "12d": f"The sites of {named(model.fold_by)} were left out in turn."
        if model.fold_by
        else "No site was left out in turn, and differences between sites were not measured.",
        "12e": f"{methods.measures} {methods.comparison}".strip(),
        "12f": "The model was not updated after it was evaluated.",
        "12g": "Each patient was predicted by the fit that left out their fold."
        + " The second cohort was predicted by the stored final model." * bool(second),
        "13": "It doesn't apply to a number." if model.outcome.type == "continuous" else balanced,
        "14": f"Performance was measured by {named(*groups)}. Nothing was adjusted for fairness."
        if groups
        else "Performance was not measured by subgroup here, and nothing was adjusted for fairness.",
        "15": f"{_OUTPUTS.get(model.outcome.type, 'A probability')}. No threshold was fitted to the data.",
        "16": "" if second else _NO_SECOND_COHORT,
        "18f": f"{methods.software} The result's provenance holds the request and the data's checksum.",
    }


def _of_results(methods: Methods) -> dict[str, str]:
    model, second, cohort = methods.model, methods.validation, methods.model.cohort
    follow_up = cohort and cohort.follow_up
    shifted = [shift.feature for shift in second.shifts or [] if shift.shifted] if second else []
    compared = f"The second cohort differs in {named(*shifted)}." if shifted else "No predictor was flagged."
    flattered = " A search chose the model on these folds." * bool(
        model.selection and model.origin == "fitted"
    )
    further = [
        one
        for one in model.horizons
        if one.observed.value and one.horizon != getattr(model.outcome, "horizon", None)
    ]
    visits = methods.evaluation and methods.evaluation.models[0].visits
    equation = f", and GET /v1/models/{model.id}/equation writes it out" * bool(model.coefficients)
    return {
        "20a": " ".join(
            [methods.cohort, *([follow_up_finding(follow_up, methods.phrases).message] if follow_up else [])]
        ),
        "20b": "See Table 1." if cohort and cohort.table_one else "",
        "20c": f"Each predictor's distribution was compared. {compared}" if second else _NO_SECOND_COHORT,
        "21": f"Development and cross-validation: {_counts(methods.appraisal)}."
        + (f" Second cohort: {_counts(second.models[0])}." if second else ""),
        "22": f"The service stores it as {model.id}, and predicts with it{equation}.",
        "23a": f"Out of fold, with 95% intervals: {_scores(methods.appraisal)}.{flattered}"
        + "".join(f" {sentence(methods.phrases.within(one.horizon))}: {_scores(one)}." for one in further)
        + (f" With each patient once, at the first visit: {_scores(visits.by_patient)}." if visits else "")
        + (f" In the second cohort: {_scores(second.models[0])}." if second else ""),
        "23b": "An evaluation of the model gives each site's performance, pooled by random effects."
        if model.fold_by
        else "Not examined.",
        "24": "There was no updating.",
        "27a": "A prediction is withheld for a value far outside the training range, an unknown level, or "
        "a row of which too little is known. It warns of a lesser excess, and of missing values that matter.",
    }


def _counts(appraisal: Appraisal) -> str:
    text = counted(appraisal.patients, "patient")
    text += f" in {counted(appraisal.rows, 'row')}" * (appraisal.rows != appraisal.patients)
    if appraisal.events is None:
        return text
    if appraisal.class_ is not None:
        return f"{text}, with {appraisal.events:,} in the class {named(appraisal.class_)}"
    timed = "concordance" in appraisal.metrics
    return f"{text}, with {counted(appraisal.events, 'event')}{' by the horizon' * timed}"


def _scores(appraisal: Appraisal | AtHorizon | Subgroup) -> str:
    wanted = ("roc_auc", "rmse", "brier", "r_squared", "calibration_slope", "observed_expected")
    metrics = {name: own for name in wanted if (own := appraisal.metrics.get(name)) and own.value is not None}
    metrics = metrics or {name: own for name, own in appraisal.metrics.items() if own.value is not None}
    return joined([f"{metric_name(name, within=True)} {interval(own)}" for name, own in metrics.items()])
