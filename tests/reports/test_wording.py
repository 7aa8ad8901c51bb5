"""The sentences say what the results say."""

from types import SimpleNamespace

from plurisk.core.explain import Explained
from plurisk.core.explain.across import compare
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.results import Importance, ModelImportances
from plurisk.core.values import Estimate
from plurisk.reports.roster import Roster
from plurisk.reports.sections.importance import reliance_findings
from plurisk.reports.wording import Quantity


def findings(*models):
    """Each model is its family, and the direction of each feature that it relies on."""
    entries = [
        ModelImportances(
            model_id=family,
            features=[
                Importance(
                    name=name,
                    importance=Estimate(value=size),
                    direction=uses.get(name, "increasing"),
                    relevant=name in uses,
                )
                for name, size in (("age", 3), ("sodium", 2), ("weight", 1), ("noise", 0))
            ],
        )
        for family, uses in models
    ]
    explained = Explained(
        method=Permutation(), scale="brier", models=entries, across_models=compare(entries), warnings=[]
    )
    roster = Roster([SimpleNamespace(family=family) for family, _ in models])
    return [finding.text for finding in reliance_findings(explained, roster, Quantity("risk", True))]


def test_two_models_agree_and_disagree_by_name():
    assert findings(
        ("cox", {"age": "increasing", "sodium": "decreasing"}),
        ("neural_cox", {"age": "increasing", "sodium": "increasing", "weight": "decreasing"}),
    ) == [
        "Both models rely on “age” and “sodium”. On balance, in both, predicted risk rises with “age”.",
        "Only Neural Cox clearly relies on “weight”. "
        "They differ on whether risk rises or falls with “sodium”.",
    ]


def test_several_models_are_counted():
    assert findings(("svm", {"age": "increasing"}), ("lasso", {"age": "increasing"}), ("ridge", {})) == [
        "No feature matters to every model.",
        "Only some models rely on “age” (2 of 3).",
    ]
