"""Ceteris paribus profiles, or individual conditional expectations (Goldstein et al. 2015)."""

from typing import Literal

from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import CurveMethod
from plurisk.core.explain.local import LocalMethod
from plurisk.core.explain.results import (
    FeatureEffect,
    ModelExplanation,
    ModelPatientCurves,
    PatientCurve,
    PatientCurves,
)


class CeterisParibus(LocalMethod, CurveMethod):
    """A patient's prediction as one feature moves along its grid and the others stay as they are."""

    type: Literal["ceteris_paribus"] = "ceteris_paribus"

    @property
    def curves_each(self) -> int:
        return len(self.rows)

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        (grids, warnings), (served, unseen) = self.grids(context), self.patients(context, model_id)
        patients, varied = served.matrix, served.varied({j: grid.points for j, grid in grids.items()})
        curves = {j: self.explained(context, outputs).T for j, outputs in varied.items()}
        rows, doubts = [], served.warnings
        for i, value in enumerate(self.explained(context, served.outputs)):
            own = [
                PatientCurve(
                    name=grid.feature.name,
                    observed=grid.feature.shown(patients[i, j]),
                    grid=grid.shown,
                    values=curves[j][i].tolist(),
                )
                for j, grid in grids.items()
            ]
            rows.append(PatientCurves(value=value, features=own, warnings=doubts[i]))
        features = [FeatureEffect(**grid.effect(curves[j])) for j, grid in grids.items()]
        support = [grid.support.tolist() for grid in grids.values()]
        entry = ModelPatientCurves(model_id=model_id, rows=rows, features=features, support=support)
        return part_of(context, entry, warnings + unseen)
