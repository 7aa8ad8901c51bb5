"""From a stored step to its handler."""

from collections.abc import Callable, Mapping

from pydantic import JsonValue

from plurisk.jobs.plans import Action, StepResult
from plurisk_worker.context import Step

Handler = Callable[..., StepResult]


def by_stored_name(handlers: Mapping[type[Action], Handler]) -> dict[str, Handler]:
    """Each handler is called with the step, and with its action's fields as keyword arguments."""
    return {action.stored_as: _parsing(action, handler) for action, handler in handlers.items()}


def _parsing(action: type[Action], handler: Handler) -> Handler:
    def handle(step: Step, /, **arguments: JsonValue) -> StepResult:
        return handler(step, **dict(action.model_validate(arguments)))

    return handle
