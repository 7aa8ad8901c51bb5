"""What every method provides."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcomes import Code
from plurisk.core.cohort.table import label, match
from plurisk.core.errors import FitError, InputError, quoted
from plurisk.core.explain.across import compare
from plurisk.core.explain.results import ModelEntry, Part, Scale
from plurisk.core.explain.scene import Scene
from plurisk.core.limits import Limits
from plurisk.core.values import Floats, Notice, Spec

if TYPE_CHECKING:
    from plurisk.core.explain.explained import Explained

ClassChoice = Annotated[
    Code | None, Field(alias="class", description="For a multiclass outcome. By default, the rarest.")
]
FeatureChoice = Annotated[list[str] | None, Field(min_length=1, description="By default, all.")]

Z_95 = 1.959963984540054


class Method(Spec):
    """A way of explaining, whose fields are its settings."""

    type: str
    class_: ClassChoice = None

    def settle(self, scene: Scene, limits: Limits) -> Self:
        """Refuse, before any work starts, what can't be explained, and fill in the defaults."""
        scene.check()
        classes = scene.base.classes if scene.base.question.outcome.type == "multiclass" else ()
        chosen = settle_class(self.class_, classes, lambda: _class_sizes(scene), "/method/class")
        return self.model_copy(update={"class_": chosen})

    @abstractmethod
    def explain(self, scene: Scene, model_id: str) -> Part:
        """One model's part. It is the same for the same seed, whatever the number of threads."""

    def summarise(self, parts: Sequence[Part], twin: Part | None = None) -> "Explained":
        """Join the parts, the base model's first. `twin` is the base refitted with another seed."""
        from plurisk.core.explain.explained import Explained

        entries = [part.entry for part in parts]
        warnings = {(notice.code, notice.message): notice for part in parts for notice in part.warnings}
        return Explained.model_validate(
            {
                "method": self,
                "scale": parts[0].scale,
                "models": entries,
                "across_models": compare(entries, twin.entry if twin else None) if len(parts) > 1 else None,
                "warnings": list(warnings.values()),
            }
        )

    def output(self, scene: Scene) -> int:
        """The column of the predictions that is explained."""
        return 0 if self.class_ is None else scene.base.classes.index(label(self.class_))

    def explained(self, scene: Scene, outputs: Floats) -> Floats:
        """That column of some outputs (..., C)."""
        values = outputs[..., self.output(scene)]
        if not np.isfinite(values).all():
            raise FitError("A model gives predictions that are not finite. Look for extreme values.")
        return values


def part_of(
    scene: Scene, entry: ModelEntry, warnings: Sequence[Notice] = (), scale: Scale | None = None
) -> Part:
    """By default, the scale is that of the predictions."""
    kind = scene.base.question.outcome.type
    own: Scale = "outcome" if kind == "continuous" else "probability" if kind == "multiclass" else "risk"
    return Part(
        entry=entry, scale=scale or own, warnings=[*scene.once("warnings", scene.warnings), *warnings]
    )


def settle_class(
    asked: Code | None, classes: Sequence[str], sizes: Callable[[], Floats], pointer: str
) -> str | None:
    """The class as the outcome spells it. `classes` is empty unless the outcome is multiclass."""
    if asked is None:
        return classes[int(sizes().argmin())] if classes else None
    if not classes:
        raise InputError("Only a multiclass outcome has a class to choose. Leave `class` out.", pointer)
    found = match(label(asked), classes)
    if len(found) != 1:
        raise InputError(f"There is no class '{label(asked)}'. The classes are {quoted(classes)}.", pointer)
    return found[0]


def settle_features(
    scene: Scene, names: list[str] | None, pointer: str = "/method/features"
) -> list[str] | None:
    """The names as the models spell them, each once."""
    if names is None:
        return None
    return [
        *dict.fromkeys(scene.names[scene.position(name, f"{pointer}/{i}")] for i, name in enumerate(names))
    ]


def positions(scene: Scene, names: list[str] | None) -> list[int]:
    return list(range(len(scene.names))) if names is None else [scene.position(name) for name in names]


def _class_sizes(scene: Scene) -> Floats:
    try:
        target = scene.observed.target
    except InputError:
        # A second cohort without the outcome: go by how many the base model expects.
        return scene.pipeline(next(iter(scene.models))).predict(scene.matrix[scene.sample(2000)]).sum(axis=0)
    return np.bincount(target.strata, minlength=target.outputs).astype(np.float64)
