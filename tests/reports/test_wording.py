"""Programs written for the first release still get a page's sentences."""

from types import SimpleNamespace

from plurisk.core.findings.subjects import Quantity
from plurisk.core.values import Estimate
from plurisk.reports.old_findings import performance_finding, reliance_findings
from plurisk.reports.roster import Roster
from tests.core.findings.examples import permutation


def test_the_old_functions_give_topics_and_texts():
    roster = Roster([SimpleNamespace(family=family) for family in ("cox", "neural_cox")])
    (found,) = reliance_findings(permutation({"age": 6}, {"age": 5}), roster, Quantity("risk", True))
    assert (found.topic, found.text.split(".")[0]) == ("What matters", "Both models rely on “age”")
    metrics = [{"roc_auc": Estimate(value=0.8, low=0.75, high=0.85)}] * 2
    assert "0.800 (0.750 to 0.850) for Neural Cox" in performance_finding(roster, metrics, "Out of fold").text
