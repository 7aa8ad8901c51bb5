"""What the sites say of a model: its figures at the average one, and what to expect at a new one."""

from plurisk.core.cohort.labels import Phrases
from plurisk.core.evaluate.site_results import Sites
from plurisk.core.values import Finding
from plurisk.core.wording import counted, score, sentence, stated

_NAMES = {
    "roc_auc": "the ROC AUC",
    "rmse": "the RMSE",
    "calibration_slope": "the calibration slope",
    "calibration_intercept": "the mean of observed less predicted",
    "observed_expected": "observed / expected",
}


def site_findings(sites: Sites | None, phrases: Phrases, model_id: str, name: str) -> list[Finding]:
    """`name` is the model's, within a sentence."""
    if sites is None:
        return []
    total = len(sites.sites)
    parts = [f"{sentence(name)} was judged at {counted(total, 'site')} of {phrases.feature(sites.column)}."]
    for metric, pooled in sites.pooled.items():
        where = (
            "At the average site"
            if pooled.sites == total
            else f"Over the {pooled.sites} with enough patients"
        )
        ahead = pooled.prediction_interval
        new = (
            f", and at a new one it would likely lie between {score(ahead.low)} and {score(ahead.high)}"
            if ahead
            else ""
        )
        parts.append(f"{where}, {_NAMES[metric]} is {stated(pooled.estimate)}{new}.")
    if not sites.pooled:
        parts.append("Too few of them have enough patients of each outcome to be pooled.")
    elif not any(pooled.prediction_interval for pooled in sites.pooled.values()):
        parts.append("Two sites are too few to say what a new one would see.")
    elif any(pooled.tau_squared == 0 for pooled in sites.pooled.values()):
        parts.append(
            "Where the two intervals are equal, no difference between sites was seen. Few or small sites can "
            "hide one, so a new site may differ more."
        )
    values = {"model_id": model_id, **sites.model_dump(mode="json", include={"column", "pooled"})}
    return [Finding(code="sites", message=" ".join(parts), values=values)]
