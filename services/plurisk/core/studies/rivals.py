"""Whether a study's consensus beats a model that was there before it."""

from dataclasses import replace

from plurisk.core.evaluate.results import Comparison
from plurisk.core.findings.comparison import pair_finding
from plurisk.core.findings.subjects import ModelScores
from plurisk.core.values import Finding
from plurisk.core.wording import counted


def rival_finding(
    consensus: ModelScores,
    rival: ModelScores,
    across: Comparison | None,
    rivals: int,
    second: bool,
    seen: bool,
) -> Finding:
    """`across` is of these two alone, on the `second` cohort or the first. The rival may have `seen` it."""
    where, about = (
        "the second cohort" if second else "this cohort",
        {"model_id": rival.id, "second_cohort": second},
    )
    if across is None:
        message = f"The consensus and {rival.name} share no row of {where}, so they can't be compared."
        return Finding.model_validate({"code": "compared_with", "message": message, "values": about})
    consensus = replace(consensus, name="the consensus", selection=None)
    pair = pair_finding(consensus, rival, across.differences[0], across, rivals)
    message = f"Against {rival.name}, on {counted(across.rows, 'row')} of {where}: {pair.message}"
    if seen:
        message += f" {rival.name} was made from these patients, which flatters it."
    elif rival.external:
        message += f" For {rival.name} this is an external validation."
    better = pair.values["better"]
    wins = isinstance(better, dict) and set(better.values()) == {consensus.id}
    values = pair.values | about | {"consensus_is_better": wins}
    return Finding.model_validate({"code": "compared_with", "message": message, "values": values})
