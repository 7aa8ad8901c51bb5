"""What the client raises."""

from plurisk.core.values import Remedy
from plurisk.schemas.jobs import Job
from plurisk.schemas.problems import Problem


class ClientError(Exception):
    """The base of the client's errors, and itself what a wrong setting or argument raises."""


class UnreachableError(ClientError):
    """No answer came, in any attempt."""


class ProblemError(ClientError):
    """The service refused a request. `request_id` finds it in the service's log."""

    def __init__(self, problem: Problem, request_id: str | None = None) -> None:
        super().__init__(problem, request_id)
        self.problem = problem
        self.request_id = request_id

    @property
    def status(self) -> int:
        return self.problem.status

    @property
    def remedies(self) -> list[Remedy]:
        """Alternatives, the likeliest first. `remedy.applied_to(sent)` gives the keywords to send next."""
        return self.problem.remedies

    def __str__(self) -> str:
        return self.problem.detail


class JobFailedError(ProblemError):
    """A job was accepted, and then failed."""

    def __init__(self, problem: Problem, job: Job) -> None:
        super().__init__(problem)
        self.job = job


class JobCancelledError(ClientError):
    """The job was cancelled before it had a result."""


class JobTimeoutError(ClientError, TimeoutError):
    """The wait is over. The job goes on, and can be waited for again."""
