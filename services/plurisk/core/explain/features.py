"""The features that a request names."""

from typing import Annotated

from pydantic import Field

from plurisk.core.explain.context import ExplanationContext

FeatureChoice = Annotated[list[str] | None, Field(min_length=1, description="By default, all.")]


def settle_features(
    context: ExplanationContext, names: list[str] | None, pointer: str = "/method/features"
) -> list[str] | None:
    """The names as the models spell them, each once."""
    if names is None:
        return None
    return [
        *dict.fromkeys(
            context.names[context.position(name, f"{pointer}/{i}")] for i, name in enumerate(names)
        )
    ]


def positions(context: ExplanationContext, names: list[str] | None) -> list[int]:
    return list(range(len(context.names))) if names is None else [context.position(name) for name in names]
