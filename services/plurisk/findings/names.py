"""What families, models and metrics are called."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from plurisk.core.wording import told_apart

_LONGEST_NAME = 40
_FAMILIES = {
    "logistic": "Logistic regression",
    "linear": "Linear regression",
    "ridge": "Ridge regression",
    "cox": "Cox regression",
    "neural_cox": "Neural Cox",
    "gam": "Additive model",
    "ga2m": "Additive model with interactions",
    "fine_gray": "Fine–Gray regression",
    "points": "Points score",
    "svm": "SVM",
    "xgboost": "XGBoost",
    "equation": "Imported equation",
    "score": "Imported score",
    "xgboost_file": "Imported XGBoost",
    "lightgbm_file": "Imported LightGBM",
    "estimator": "Imported estimator",
    "archive": "Imported model",
    "recalibrated": "Recalibrated model",
}
# Each metric's name, and how to read it.
_METRICS = {
    "roc_auc": ("ROC AUC", "0.5 is chance, and 1 is perfect"),
    "concordance": ("Concordance", "0.5 is chance, and 1 is perfect"),
    "concordance_at_horizon": ("Concordance to the horizon", "0.5 is chance, and 1 is perfect"),
    "brier": ("Brier score", "Lower is better"),
    "scaled_brier": ("Scaled Brier score", "0 is the average risk, and 1 is perfect"),
    "log_loss": ("Log loss", "Lower is better"),
    "accuracy": ("Accuracy", "Higher is better"),
    "rmse": ("RMSE", "Lower is better"),
    "deviance": ("Deviance", "Lower is better"),
    "scaled_deviance": ("Share of deviance explained", "0 is the average, and 1 is perfect"),
    "mae": ("Mean absolute error", "Lower is better"),
    "r_squared": ("R²", "0 is the average, and 1 is perfect"),
    "calibration_slope": ("Calibration slope", "1 is ideal; below 1, predictions are too extreme"),
    "calibration_intercept": ("Calibration intercept", "0 is ideal; above 0, predictions are too low"),
    "observed_expected": ("Observed / expected", "1 is ideal; above 1, predictions are too low"),
}


def plain_name(code: str) -> str:
    return code.replace("_", " ").capitalize()


def family_name(family: str) -> str:
    return _FAMILIES.get(family) or plain_name(family)


class Nameable(Protocol):
    @property
    def family(self) -> str: ...
    @property
    def number(self) -> int | None: ...


def model_names(models: Sequence[Nameable]) -> list[str]:
    """The user's own name, or else the family with a member's number. Any that are alike get their places."""
    given = told_apart([getattr(one, "name", None) or "" for one in models], _LONGEST_NAME)
    names = [
        name or family_name(one.family) + f" #{one.number}" * bool(one.number)
        for name, one in zip(given, models, strict=True)
    ]
    counts, mark = Counter(names), "({})" if any(one.number for one in models) else "#{}"
    return [name if counts[name] == 1 else f"{name} {mark.format(k)}" for k, name in enumerate(names, 1)]


def metric_name(metric: str, *, within: bool = False) -> str:
    """`within` a sentence, only a proper name keeps its capital."""
    name = _METRICS[metric][0] if metric in _METRICS else plain_name(metric)
    return name[0].lower() + name[1:] if within and not name.startswith(("R", "Brier")) else name


def metric_guide(metric: str) -> str:
    return _METRICS[metric][1] if metric in _METRICS else ""
