"""What a study says when it has sampled a large cohort."""

from plurisk.core.evaluate.results import Appraisal
from plurisk.core.findings.names import metric_name
from plurisk.core.metrics.scoring import Metric
from plurisk.core.values import Finding
from plurisk.core.wording import number


def sample_finding(consensus: Appraisal, metric: Metric, rows: int, fitted: int) -> Finding | None:
    """`consensus` is out of fold. The cohort has `rows`, of which a model's last fit takes `fitted`."""
    if consensus.rows == rows:
        return None
    message = (
        f"Models were compared, judged and explained on a random {consensus.rows:,} of the {rows:,} rows."
    )
    estimate, error = consensus.metrics[metric], None
    if estimate.low is not None and estimate.high is not None:
        error = (estimate.high - estimate.low) / 2
        name = metric_name(metric, within=True)
        message += f" That leaves a 95% margin of error of {number(error, 2)} in the consensus’s {name}."
    message += (
        f" Each model was then fitted to {'all the' if fitted == rows else f'a random {fitted:,}'} rows. The "
        "figures below and patients’ intervals come from fits to no more rows than the sample has, so they "
        "probably understate how good and how steady the finished models are."
    )
    values = {"rows": rows, "sample": consensus.rows, "fitted": fitted, "metric": metric, "error": error}
    return Finding.model_validate({"code": "sampled", "message": message, "values": values})
