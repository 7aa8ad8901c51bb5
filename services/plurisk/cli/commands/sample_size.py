from typing import Annotated, Any

import typer
from pydantic import ValidationError

from plurisk.cli.messages import flag_at
from plurisk.cli.terminal import show
from plurisk.core.errors import InputError
from plurisk.core.evaluate.sample_size import SampleSizePlan, plan_sample_size

app = typer.Typer(add_completion=False)


def _about(outcome: str, text: str) -> Any:
    return typer.Option(help=text, rich_help_panel=outcome)


_SHARES, _TIME, _NUMBER = "An event, or several classes", "A time to an event", "A number"


@app.command()
def sample_size(
    context: typer.Context,
    *,
    parameters: Annotated[int, typer.Option(help="Of all candidate predictors, without the intercept.")],
    r_squared: Annotated[
        float | None, typer.Option(help="The expected Cox-Snell R². By default, 15% of the highest possible.")
    ] = None,
    prevalence: Annotated[
        float | None, _about(_SHARES, "The share who have the event, such as 0.17.")
    ] = None,
    prevalences: Annotated[list[float] | None, _about(_SHARES, "The share in a class. Give each.")] = None,
    rate: Annotated[float | None, _about(_TIME, "Events for each unit of time followed.")] = None,
    mean_follow_up: Annotated[float | None, _about(_TIME, "In the same unit.")] = None,
    horizon: Annotated[float | None, _about(_TIME, "When risk is judged.")] = None,
    mean: Annotated[float | None, _about(_NUMBER, "The outcome's mean.")] = None,
    standard_deviation: Annotated[float | None, _about(_NUMBER, "The outcome's standard deviation.")] = None,
) -> None:
    try:
        plan = SampleSizePlan.model_validate(context.params | {"prevalences": prevalences or None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{flag_at('/' + str(fault['loc'][0]), {})}: {fault['msg']}.") from None
    size = plan_sample_size(plan)
    show("Sample size", [size.message])
    show("Each criterion", [f"{one.needed:,} to {one.aim}" for one in size.criteria], "- ")
