"""Numbers, names and units as a reader sees them."""

from dataclasses import dataclass

from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.wording import interval as interval
from plurisk.core.wording import named, number, percent, plain, shortened

_FAMILIES = {
    "logistic": "Logistic regression",
    "linear": "Linear regression",
    "ridge": "Ridge regression",
    "cox": "Cox regression",
    "neural_cox": "Neural Cox",
    "svm": "SVM",
    "xgboost": "XGBoost",
}
# Each metric's name, and how to read it.
_METRICS = {
    "roc_auc": ("ROC AUC", "0.5 is chance, and 1 is perfect"),
    "concordance": ("Concordance", "0.5 is chance, and 1 is perfect"),
    "concordance_at_horizon": ("Concordance to the horizon", "0.5 is chance, and 1 is perfect"),
    "brier": ("Brier score", "Lower is better"),
    "log_loss": ("Log loss", "Lower is better"),
    "accuracy": ("Accuracy", "Higher is better"),
    "rmse": ("RMSE", "Lower is better"),
    "mae": ("Mean absolute error", "Lower is better"),
    "r_squared": ("R²", "1 is perfect"),
    "calibration_slope": ("Calibration slope", "1 is ideal; below 1, predictions are too extreme"),
    "calibration_intercept": ("Calibration intercept", "0 is ideal; above 0, predictions are too low"),
    "observed_expected": ("Observed / expected", "1 is ideal; above 1, predictions are too low"),
}


def plain_name(code: str) -> str:
    return code.replace("_", " ").capitalize()


def family_name(family: str) -> str:
    return _FAMILIES.get(family) or plain_name(family)


def metric_name(metric: str) -> str:
    return _METRICS[metric][0] if metric in _METRICS else plain_name(metric)


def metric_guide(metric: str) -> str:
    return _METRICS[metric][1] if metric in _METRICS else ""


def observed(value: float | str | None) -> str:
    """A cell of the cohort."""
    return "missing" if value is None else value if isinstance(value, str) else plain(value)


def part_shown(shown: int, total: int, nouns: str, which: str = "first") -> str:
    """What a page says when it holds only a part, and nothing when it holds all."""
    return f" Only the {which} {shown:,} of {total:,} {nouns} are shown." if shown < total else ""


def outcome_name(outcome: Outcome) -> str:
    if outcome.type == "time_to_event":
        event = f"{outcome.event} = {outcome.positive}"
        return f"risk of {named(event)} by {named(f'{outcome.time} = {outcome.horizon:g}')}"
    if outcome.type == "binary":
        return f"risk of {named(f'{outcome.column} = {outcome.positive}')}"
    return f"{'class' if outcome.type == 'multiclass' else 'value'} of {named(outcome.column)}"


@dataclass(frozen=True)
class Quantity:
    """What a model predicts. Risks are shown as percentages, and their differences as points."""

    noun: str
    is_share: bool

    @classmethod
    def of(cls, outcome: Outcome, class_: object = None) -> "Quantity":
        if outcome.type == "continuous":
            return cls(shortened(outcome.column, 30), False)
        if outcome.type == "multiclass":
            return cls(
                "probability" if class_ is None else f"probability of {shortened(str(class_), 24)}", True
            )
        return cls("risk", True)

    @property
    def factor(self) -> int:
        return 100 if self.is_share else 1

    @property
    def gap_unit(self) -> str:
        return "percentage points" if self.is_share else f"units of {self.noun}"

    def show(self, value: float) -> str:
        return percent(value) if self.is_share else number(value)

    def gap(self, value: float) -> str:
        return number(self.factor * value, 2)
