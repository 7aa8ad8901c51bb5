"""The Python client."""

from plurisk.client.alternatives import Alternatives
from plurisk.client.client import Client
from plurisk.client.errors import (
    ClientError,
    JobCancelledError,
    JobFailedError,
    JobTimeoutError,
    ProblemError,
    UnreachableError,
)
from plurisk.client.jobs import Pending
from plurisk.client.results import (
    BatchPrediction,
    Dataset,
    Equation,
    Evaluation,
    Explanation,
    Model,
    RashomonSet,
    Review,
    Study,
    TableOne,
)

__all__ = [
    "Alternatives",
    "BatchPrediction",
    "Client",
    "ClientError",
    "Dataset",
    "Equation",
    "Evaluation",
    "Explanation",
    "JobCancelledError",
    "JobFailedError",
    "JobTimeoutError",
    "Model",
    "Pending",
    "ProblemError",
    "RashomonSet",
    "Review",
    "Study",
    "TableOne",
    "UnreachableError",
]
