"""What was done, as a paper's methods would say it. Each sentence is read from the results' own bodies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plurisk.core.cohort.labels import Phrases
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.findings.names import family_name, metric_name
from plurisk.core.metrics.resampling import sample_count
from plurisk.core.wording import counted, joined, listed, named, plain, share_of
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.evaluations import Evaluation
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet

_TREATMENTS = {
    "rows_dropped": "those rows were left out",
    "imputed": "the training rows' median or commonest level stood in",
    "multiple": "they were imputed by chained equations",
    "own_value": "a gap was read as a value of its own",
}
_TUNED = {"penalty": "penalty", "cost": "cost", "epochs": "number of epochs"}
_TREES = ("xgboost", "random_forest")
_BY_HAZARD = ("cox", "neural_cox", "fine_gray")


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
        parts = (self.cohort, self.outcome, self.missing, self.building, self.terms, self.resampling)
        later = (self.measures, self.comparison, self.second_cohort, self.software)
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
            f"{counted(len(model.features), 'candidate predictor')}"
            + f", after leaving out {counted(without, 'row')} without an outcome" * bool(without)
            + "."
        )

    @property
    def outcome(self) -> str:
        phrases = self.phrases
        text = f"The model predicts the {phrases.title}"
        if phrases.outcome.type != "time_to_event":
            return f"{text}."
        text += f", with {joined(phrases.competing)} as competing." if phrases.competing else "."
        return (
            f"{text} Scores at the horizon weight each patient by the inverse Kaplan-Meier probability of "
            "staying uncensored, which assumes that censoring is unrelated to risk."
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
                f"{text}. They were imputed {pooled.imputations} times by chained equations with predictive "
                "mean matching, using the outcome, and the estimates were pooled by Rubin's rules. No "
                "prediction used its own patient's outcome."
            )
        done = joined([_TREATMENTS[one] for one in treatments], "or")
        text += f", and {'depending on the member, ' * (len(treatments) > 1)}{done}." if done else "."
        if "imputed" in treatments and self.model.standard_errors:
            text += " Standard errors treat those values as observed."
        return text

    @property
    def building(self) -> str:
        if self.model.origin == "combined":
            return self._averaging
        if self.model.origin != "fitted":
            return f"The model was {self.model.origin}, and not fitted here."
        return " ".join(filter(None, [f"The model was {self._fitting(self.model)}.", self._choosing]))

    def _fitting(self, model: FittedModel) -> str:
        settings, how = model.settings, []
        if model.outcome.type == "time_to_event":
            by_hazard = model.family in _BY_HAZARD or settings.get("likelihood") == "cox"
            how.append(
                "to all of follow-up" if by_hazard else "to the censoring-weighted status at the horizon"
            )
            if by_hazard and self.phrases.competing and model.family != "fine_gray":
                how.append("with a cause-specific hazard for each event")
        if ties := settings.get("ties"):
            how.append(f"with {str(ties).capitalize()}'s method for ties")
        if strata := settings.get("strata"):
            how.append(f"stratified by {self.phrases.feature(str(strata))}")
        if model.standard_errors == "robust":
            how.append("with sandwich standard errors")
        if separated := [name for one in model.warnings if one.code == "separation" for name in one.columns]:
            how.append(f"with a weak penalty on {named(*separated)}, because of separation")
        return f"fitted by {_within(model.family)}{' ' * bool(how)}{', '.join(how)}"

    @property
    def _choosing(self) -> str:
        model, asked = self.model, self.model.provenance.request.get("model")
        if not isinstance(asked, dict):
            among = f" among {model.selection.candidates:,} candidates" if model.selection else ""
            tried = model.selection is not None or "trials" in model.provenance.request
            return f"A search chose it{among} on the same folds that score it, which flatters it." * tried
        tuned = [words for name, words in _TUNED.items() if model.settings.get(name) and not asked.get(name)]
        linear = model.settings.get("hidden_layers") == 0 or model.settings.get("activation") == "identity"
        if not tuned or linear or any(notice.code == "no_early_stopping" for notice in model.warnings):
            return ""
        return f"Each fit chose its {joined(tuned)} on held-out parts of its own training rows."

    @property
    def _averaging(self) -> str:
        model, search = self.model, self.search
        members = counted(len(model.parent_ids), "model")
        text = f"The model is the plain average of {members}" if model.parent_ids[1:] else "The model is one"
        if search is None:
            text += " that a search chose."
        else:
            tried = joined(list(dict.fromkeys(_within(trial.family) for trial in search.trials)))
            text += (
                f" ({joined(list(map(_within, self.families)))}) chosen among {len(search.trials):,} "
                f"candidates of {tried}, which were ranked by their out-of-fold "
                f"{metric_name(search.metric, within=True)}."
            )
        if search and search.keep.rule == "indistinguishable":
            text += (
                " No candidate both beat the average and was calibrated, so the best stood alone."
                if any(member.shortfalls for member in search.members) and len(search.members) == 1
                else " A member had to beat the average, be roughly calibrated, and trail the best candidate "
                "by no more than chance or a trivial amount."
            )
        text += " To allow for that choice, each fold was predicted by members chosen without its scores."
        if search and search.selection:
            text += (
                " The best candidate's score was corrected for its selection by bootstrapping the "
                "out-of-fold predictions."
            )
        if refits := model.settings.get("bootstraps"):
            text += f" Patients' intervals come from {refits} refits of the members to bootstrap samples."
        return text

    @property
    def terms(self) -> str:
        model, feature = self.model, self.phrases.feature
        settings: Mapping[str, Any] = model.settings
        if model.origin != "fitted":
            return ""
        if reduce := settings.get("reduce"):
            method = "Isomap" if reduce["method"] == "isomap" else reduce["method"].upper()
            return f"The predictors were reduced to at most {reduce['components']} components by {method}."
        if model.family in _TREES:
            return "Numbers entered as measured, and categories by their levels."
        shaped = [f"{feature(name)} as its {how}" for name, how in settings.get("transforms", {}).items()]
        shaped += [
            f"{feature(name)} as a restricted cubic spline with knots at "
            + joined([plain(knot, 4) for knot in knots])
            for name, knots in (model.knots or {}).items()
        ]
        usual = "as penalised smooth curves" if model.family == "gam" else "standardised"
        usual = "as straight lines" if model.coefficients and model.family != "gam" else usual
        text = f"The model took {listed(shaped)}. Any other numbers" if shaped else "Numbers"
        text += f" entered {usual}, and categories as indicators of their levels."
        if pairs := [
            f"{feature(one)} with {feature(other)}" for one, other in settings.get("interactions", [])
        ]:
            text += f" There {'were interactions' if pairs[1:] else 'was an interaction'} of {listed(pairs)}."
        return text

    @property
    def resampling(self) -> str:
        model = self.model
        folds = f"{model.folds}-fold cross-validation, stratified by the outcome"
        if model.fold_by:
            folds = f"leaving out the sites of {self.phrases.feature(model.fold_by)}, in {model.folds} folds"
        together = ", with each patient's rows kept together" * (model.rows_used != model.patients)
        return (
            f"The final fit used all rows. Performance was estimated by {folds}{together}. Whatever a fit "
            "learned of the predictors, such as their scaling or imputed values, came from its training rows."
        )

    @property
    def measures(self) -> str:
        appraisal = self.appraisal
        curves = [
            "grouped and smooth calibration curves" if appraisal.calibration.smooth else "a calibration plot"
        ]
        curves += ["net benefit against treating all and none"] * bool(appraisal.net_benefit)
        metrics = [metric_name(name, within=True) for name in appraisal.metrics]
        return (
            f"The measures were {joined([*metrics, *curves])}. Their 95% intervals come from "
            f"{sample_count(appraisal.rows)} bootstrap samples of the patients, without refitting."
        )

    @property
    def comparison(self) -> str:
        if self.benchmark is None:
            return ""
        splines = f" and splines of {named(*self.benchmark.knots)}" if self.benchmark.knots else ""
        return (
            f"It was compared, on the same patients, with a benchmark {self._fitting(self.benchmark)}, "
            f"from the same predictors{splines}."
        )

    @property
    def second_cohort(self) -> str:
        if self.validation is None:
            return ""
        patients = counted(self.validation.models[0].patients, "patient")
        text = f"The final model was then evaluated, unchanged, on a second dataset of {patients}."
        if any(notice.code in ("same_cohort", "patients_overlap") for notice in self.validation.warnings):
            text += " It shares patients with the first, so that is no external validation."
        return text

    @property
    def software(self) -> str:
        record = self.model.provenance
        seed = f", with the seed {record.seed}" * (record.seed is not None)
        return f"The software was plurisk {record.versions.get('plurisk', '')}".strip() + f"{seed}."


def _within(family: str) -> str:
    """A family as a method, within a sentence."""
    name = family_name(family)
    return name if name.startswith(("Cox", "Fine", "SVM", "XGB")) else name[0].lower() + name[1:]
