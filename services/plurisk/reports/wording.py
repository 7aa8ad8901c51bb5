"""Numbers, names and units as a reader sees them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.outcomes import Outcome
from plurisk.core.values import Estimate

Format = Callable[[float], str]
UNDEFINED = "–"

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


def number(value: float, digits: int = 3) -> str:
    """To `digits` significant figures, but with every digit before the point."""
    if value and not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    if abs(value) >= 10 ** (digits - 1) or not value:
        return f"{value + 0.0:,.0f}".replace("-", "−")
    decimals = digits - 1 - int(np.floor(np.log10(abs(value))))
    return f"{value:.{decimals}f}".replace("-", "−")


def score(value: float) -> str:
    """To three decimals, where that shows its size."""
    return f"{value:.3f}".replace("-", "−") if 0.001 <= abs(value) < 10 else number(value, 2 + (value > 1))


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(share: float) -> str:
    """Nothing is rounded to none or to all."""
    if 0 < share < 0.0005 or 0.9995 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.1f}%".replace("-", "−")


def exact_percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def interval(estimate: Estimate, show: Format = score) -> str:
    if estimate.value is None:
        return UNDEFINED
    if estimate.low is None or estimate.high is None:
        return show(estimate.value)
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})"


def observed(value: float | str | None) -> str:
    """A cell of the cohort."""
    return "missing" if value is None else value if isinstance(value, str) else f"{value:.6g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, most: int = 36) -> str:
    """On one line. The middle goes, since related columns often differ only at their ends."""
    text = re.sub(r"[\s\x00-\x1f]+", " ", text).strip()
    tail = (most - 1) // 2
    return text if len(text) <= most else f"{text[: most - 1 - tail]}…{text[-tail:]}"


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def named(*names: str, most: int = 5) -> str:
    """Users' names within a sentence."""
    shown = [f"“{shortened(name, 60)}”" for name in names[:most]]
    return joined([*shown, f"{len(names) - most:,} more"] if len(names) > most else shown)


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
