"""What was done, as a paper's methods would say it. Each sentence is read from the results' own bodies."""

from dataclasses import dataclass

from plurisk.core.cohort.intervals import CHANGING
from plurisk.core.cohort.sampling import fitted_rows
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.metrics.resampling import sample_count
from plurisk.core.wording import counted, joined, named, sentence, share_of
from plurisk.findings.cohorts import weighting_text
from plurisk.findings.names import metric_name
from plurisk.reports.sections.model_building import building, constraints, fitted_by_hazard, fitting, terms
from plurisk.schemas.analyses import Evaluation
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet

_TREATMENTS = {
    "rows_dropped": "those rows were left out",
    "imputed": "the training rows' median or commonest level stood in for the fit",
    "multiple": "they were imputed by chained equations",
    "own_value": "a gap was read as a value of its own",
}


@dataclass(frozen=True)
class Methods:
    """Of a `model` and its out-of-fold `appraisal`. For a study that is the consensus, and the rest is given.

    Each property is one or more sentences, or empty where it doesn't apply.
    """

    model: FittedModel
    appraisal: Appraisal
    dataset: DatasetSummary
    search: RashomonSet | None = None
    benchmark: FittedModel | None = None
    evaluation: Evaluation | None = None
    validation: Evaluation | None = None

    @property
    def paragraph(self) -> str:
        parts = (
            self.cohort,
            self.weighting,
            self.outcome,
            self.missing,
            building(self.model, self.search),
            self.horizons,
            terms(self.model),
            constraints(self.model),
        )
        later = (self.resampling, self.measures, self.comparison, self.second_cohort, self.software)
        return " ".join(filter(None, (*parts, *later)))

    @property
    def phrases(self) -> Phrases:
        return Phrases.of(self.model)

    @property
    def families(self) -> list[str]:
        """Those of the model, or of its members where they are known."""
        members = self.search.members if self.search else []
        return list(dict.fromkeys(member.family for member in members)) or [self.model.family]

    @property
    def cohort(self) -> str:
        model, without = self.model, self.model.exclusions.missing_outcome
        rows = f"{counted(model.rows_used, 'row')} from " * (model.rows_used != model.patients)
        return (
            f"The analysis used {rows}{counted(model.patients, 'patient')} and "
            f"{counted(model.chosen_among or len(model.features), 'candidate predictor')}"
            + f", after leaving out {counted(without, 'row')} without an outcome" * bool(without)
            + "."
        )

    @property
    def weighting(self) -> str:
        model = self.model
        if not (sampling := model.cohort and model.cohort.sampling):
            return ""
        design = "a weighted" if sampling.weights else "a case-control"
        text = (
            f"They were {design} sample, so descriptions, measures and explanations weighted the rows "
            f"{weighting_text(sampling, self.phrases)}."
        )
        if model.origin == "imported":
            return text
        if model.family == "logistic" and not sampling.weights:
            return (
                f"{text} The regression was fitted without weights, and its intercept was moved to that "
                "prevalence."
            )
        robust = ", with robust standard errors" * (model.standard_errors == "robust")
        return f"{text} The fit used the same weights{robust}. Counts are of real patients."

    @property
    def outcome(self) -> str:
        phrases = self.phrases
        text = f"The model predicts the {phrases.title}"
        if phrases.outcome.type != "time_to_event":
            return f"{text}."
        text += f", with {joined(phrases.competing)} as competing." if phrases.competing else "."
        if changing := [one.message for one in self.model.warnings if one.code in CHANGING]:
            return " ".join([text, self.design, *changing])
        late = (
            self.model.outcome.type == "time_to_event"
            and self.model.outcome.entry
            and not self.model.outcome.landmark
        )
        scoring = (
            "having entered and staying uncensored. Performance estimates it within groups of alike "
            "predictions, where enough are at risk."
            if late
            else "staying uncensored, which assumes that censoring is unrelated to risk."
        )
        scoring = (
            f"Scores at the horizon weight each patient by the inverse Kaplan-Meier probability of {scoring}"
        )
        return " ".join(filter(None, [text, self.design, scoring]))

    @property
    def design(self) -> str:
        """Of a time to an event: when each row's follow-up begins."""
        outcome, feature = self.model.outcome, self.phrases.feature
        if outcome.type != "time_to_event":
            return ""
        if outcome.landmark:
            return (
                f"Each row was a visit, at the time in {feature(outcome.landmark)}, and was followed from "
                "there with the values known then. One model was fitted to all visits (a stacked landmark "
                "analysis)."
            )
        parts = [
            f"{feature(name)} was taken to change at the time in {feature(when)}."
            for name, when in (outcome.changes_at or {}).items()
        ]
        if outcome.entry:
            parts.append(f"Each row was at risk only after the time in {feature(outcome.entry)}.")
        return " ".join(map(sentence, parts))

    @property
    def horizons(self) -> str:
        model = self.model
        if not model.horizons:
            return ""
        text = (
            "Risks were given and judged "
            f"{joined([self.phrases.within(one.horizon) for one in model.horizons])}."
        )
        if fitted_by_hazard(model) and not any(one.code == "curves_refitted" for one in model.warnings):
            return f"{text} All come from the model's baseline hazard."
        return (
            f"{text} Those at the further horizons come from a piecewise hazard model, the mean of additive "
            "Cox models and boosted trees whose ratios vary by period, rescaled to the model's own risk at "
            "the main horizon. It was refitted in each fold, with the number of trees chosen once."
        )

    @property
    def missing(self) -> str:
        if (cohort := self.model.cohort) is None:
            return ""
        if not cohort.missing.rows:
            return "No predictor was missing."
        treatments, rows = (
            cohort.missing.treatments,
            self.model.rows_used + self.model.exclusions.missing_features,
        )
        text = f"Predictors were missing in {share_of(cohort.missing.rows, rows, 'row')}"
        if pooled := self.model.imputation:
            return (
                f"{text}. They were imputed {pooled.imputations} times by chained equations, using the "
                "outcome and borrowing each value from a similar patient, and the estimates were pooled by "
                "Rubin's rules. No prediction used its own patient's outcome."
            )
        done = joined([_TREATMENTS[one] for one in treatments], "or")
        by = f"depending on the {'member' if self.model.origin == 'combined' else 'predictor'}, "
        text += f", and {by * (len(treatments) > 1)}{done}." if done else "."
        if "imputed" in treatments and self.model.standard_errors:
            text += " Standard errors treat those values as observed."
        if "imputed" in treatments and self.model.family != "points":
            text += (
                " A prediction is averaged over what its missing values could be, unless such gaps were "
                "common and told of the outcome."
            )
        return text

    @property
    def resampling(self) -> str:
        model = self.model
        folds = f"{model.folds}-fold cross-validation, stratified by the outcome"
        if model.fold_by:
            folds = f"leaving out the sites of {self.phrases.feature(model.fold_by)}, in {model.folds} folds"
        together = ", with each patient's rows kept together" * (model.rows_used != model.patients)
        final = "The final fit used all rows."
        if self.appraisal.rows < model.rows_used:
            folds += f", in a random sample of {self.appraisal.rows:,} rows"
            columns = len(model.features) + sum(max(len(own) - 2, 0) for own in model.levels.values())
            if (most := fitted_rows(self.appraisal.rows, columns)) < model.rows_used:
                final = f"Each final fit used a random sample of about {most:,} rows."
        return (
            f"{final} Performance was estimated by {folds}{together}. Whatever a fit "
            "learned of the predictors, such as their scaling or imputed values, came from its training rows."
        )

    @property
    def measures(self) -> str:
        appraisal = self.appraisal
        curves = [
            "grouped and smooth calibration curves" if appraisal.calibration.smooth else "a calibration plot"
        ]
        curves += ["net benefit against treating all and none"] * bool(appraisal.net_benefit)
        curves *= any(point.observed.value is not None for point in appraisal.calibration.curve)
        metrics = [
            metric_name(name, within=True) for name, one in appraisal.metrics.items() if one.value is not None
        ]
        return (
            f"The measures were {joined([*metrics, *curves])}. The 95% intervals come from "
            f"{sample_count(appraisal.rows)} bootstrap samples of the patients, without refitting."
        )

    @property
    def comparison(self) -> str:
        if self.benchmark is None:
            return ""
        splines = f" and splines of {named(*self.benchmark.knots)}" if self.benchmark.knots else ""
        return (
            f"The model was compared, on the same patients, with one {fitting(self.benchmark)}, "
            f"from the same predictors{splines}."
        )

    @property
    def second_cohort(self) -> str:
        if self.validation is None:
            return ""
        patients = counted(self.validation.models[0].patients, "patient")
        text = f"The final model was then evaluated, unchanged, on a second dataset of {patients}."
        if sampling := self.validation.sampling:
            text += f" Its rows were weighted {weighting_text(sampling, self.phrases)}."
        if any(notice.code in ("same_cohort", "patients_overlap") for notice in self.validation.warnings):
            text += " It shares patients with the first, so that is no external validation."
        return text

    @property
    def software(self) -> str:
        record = self.model.provenance
        seed = f", with the seed {record.seed}" * (record.seed is not None)
        return f"The software was plurisk {record.versions.get('plurisk', '')}".strip() + f"{seed}."
