"""Every method, and the summary of its parts. To add a method, add its class to `AnyMethod`."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from plurisk.core.evaluate.multiplicity import alike_groups
from plurisk.core.explain.across import compare
from plurisk.core.explain.base import Method
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.explained import AskedMethod, Explained
from plurisk.core.explain.methods.accumulated_local_effects import AccumulatedLocalEffects
from plurisk.core.explain.methods.ceteris_paribus import CeterisParibus
from plurisk.core.explain.methods.connection_weights import Garson, Olden
from plurisk.core.explain.methods.lek import LekProfile
from plurisk.core.explain.methods.lime import Lime
from plurisk.core.explain.methods.partial_dependence import PartialDependence
from plurisk.core.explain.methods.permutation import Permutation
from plurisk.core.explain.methods.shap import Shap
from plurisk.core.explain.methods.shapley_effects import ShapleyEffects
from plurisk.core.explain.methods.subset_permutation import SubsetPermutation
from plurisk.core.explain.results import ModelCurves, ModelExplanation
from plurisk.core.explain.shapes import held_out, supported_shapes

_MOST_COMPARED = 200

AnyMethod = (
    PartialDependence
    | AccumulatedLocalEffects
    | LekProfile
    | CeterisParibus
    | Permutation
    | SubsetPermutation
    | Garson
    | Olden
    | ShapleyEffects
    | Shap
    | Lime
)
MethodSpec = Annotated[AnyMethod, Field(discriminator="type")]


def summarise(
    method: Method,
    parts: Sequence[ModelExplanation],
    reseeded: ModelExplanation | None = None,
    context: ExplanationContext | None = None,
) -> Explained:
    """Join the parts, the base model's first. `reseeded` is the base refitted with another seed.

    With their `context`, curves are tested against the outcomes, and near copies of a model are found.
    """
    entries = [part.entry for part in parts]
    warnings = {(notice.code, notice.message): notice for part in parts for notice in part.warnings}
    across = compare(entries, reseeded.entry if reseeded else None) if len(parts) > 1 else None
    curves = [entry for entry in entries if isinstance(entry, ModelCurves)]
    if context and across and len(entries) <= _MOST_COMPARED:
        rows = context.sample(5000)
        predictions = np.array([held_out(context, entry.model_id, rows) for entry in entries])
        across = across.model_copy(update={"alike": alike_groups(predictions)})
    return Explained(
        method=AskedMethod.model_validate(method.model_dump(mode="json")),
        scale=parts[0].scale,
        models=entries,
        across_models=across,
        shapes=supported_shapes(context, curves, method.output(context)) if context and curves else None,
        warnings=list(warnings.values()),
    )
