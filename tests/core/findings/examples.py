"""Results written down by hand."""

from plurisk.core.explain.catalogue import summarise
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.results import Importance, ModelExplanation, ModelImportances
from plurisk.core.values import Estimate
from plurisk.findings.subjects import ModelScores


def around(value, error):
    return Estimate(value=value, low=value - 1.96 * error, high=value + 1.96 * error)


def model(name="this model", auc=(0.8, 0.02), slope=(1, 0.05), ratio=(1, 0.03), **fields):
    metrics = {
        "roc_auc": around(*auc),
        "calibration_slope": around(*slope),
        "observed_expected": around(*ratio),
    }
    return ModelScores(name, name, metrics, **fields)


def permutation(*models, noise=8):
    """Each model gives its features' importances, in standard errors."""
    names = [*dict.fromkeys(name for own in models for name in own), *(f"noise {j}" for j in range(noise))]
    entries = [
        ModelImportances(
            model_id=f"m{i}",
            features=[
                Importance(
                    name=name, importance=around(own.get(name, 0), 1), relevant=own.get(name, 0) > 1.96
                )
                for name in names
            ],
        )
        for i, own in enumerate(models)
    ]
    return summarise(Permutation(), [ModelExplanation(entry=entry, scale="brier") for entry in entries])
