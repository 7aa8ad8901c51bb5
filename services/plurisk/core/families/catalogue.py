"""Every family. To add one, add its class to `AnyFamily`."""

from typing import Annotated, get_args

from pydantic import Field

from plurisk.core.cohort.intervals import from_each_row
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.errors import InputError, quoted
from plurisk.core.families.base import Family
from plurisk.core.families.networks.neural_cox import NeuralCox
from plurisk.core.families.networks.neural_network import NeuralNetwork
from plurisk.core.families.networks.projection_pursuit import ProjectionPursuit
from plurisk.core.families.regression.ga2m import PairedAdditive
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.families.regression.hazards.fine_gray import FineGray
from plurisk.core.families.regression.lasso import Lasso
from plurisk.core.families.regression.linear import LeastSquares
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.sparse.points import PointsScore
from plurisk.core.families.sparse.regression import SparseRegression
from plurisk.core.families.svm import SupportVectorMachine
from plurisk.core.families.trees.random_forest import RandomForest
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limits
from plurisk.core.tables.table import Table
from plurisk.core.values import Remedy

AnyFamily = (
    Logistic
    | LeastSquares
    | Ridge
    | Lasso
    | GeneralisedAdditive
    | PairedAdditive
    | SparseRegression
    | PointsScore
    | Cox
    | FineGray
    | NeuralNetwork
    | NeuralCox
    | ProjectionPursuit
    | SupportVectorMachine
    | RandomForest
    | XGBoost
)
FamilySpec = Annotated[AnyFamily, Field(discriminator="family")]

FAMILIES: dict[str, type[Family]] = {cls.model_fields["family"].default: cls for cls in get_args(AnyFamily)}


def check_family(
    family: Family, design: CohortDesign, limits: Limits, pointer: str, table: Table | None = None
) -> None:
    """Refuse a family that can't answer the question. `pointer` is where the request names it."""
    kind = design.target.kind
    if kind not in family.outcomes:
        able = [name for name, cls in FAMILIES.items() if kind in cls.outcomes]
        raise InputError(
            f"The family '{family.family}' doesn't fit a {kind} outcome. These do: {quoted(able, 20)}.",
            pointer,
        )
    if (
        (follow_up := design.target.follow_up)
        and follow_up.entry is not None
        and not family.by_partial_likelihood
    ):
        raise _needs_cox(family, design, pointer)
    if design.question.constraints:
        _check_constraints(family, design, pointer)
    try:
        family.check(design, limits)
        if table is not None:
            family.check_values(table, design)
    except InputError as error:
        error.pointer = pointer + error.pointer
        raise


def _check_constraints(family: Family, design: CohortDesign, pointer: str) -> None:
    if not family.constrainable:
        able = [name for name, cls in FAMILIES.items() if cls.constrainable]
        raise InputError(
            f"The family '{family.family}' can't keep expectations. These can: {quoted(able, 20)}.", pointer
        )
    if family.reduce:
        raise InputError("reduce mixes the columns, so no expectation can be kept.", f"{pointer}/reduce")
    follow_up = design.target.follow_up
    if follow_up and family.by_partial_likelihood and (follow_up.cause > 1).any():
        at_horizon = Remedy.question("Fit it at the horizon", model={"likelihood": "horizon"})
        late = follow_up.entry is not None
        raise InputError(
            "Under Cox's likelihood the risk also moves with the hazard of the competing event, so no "
            "expectation can be kept. "
            + ("Start all follow-up at one time." if late else "Use the likelihood 'horizon'."),
            "/expectations",
            from_each_row(design.question, design.patients) if late else [at_horizon] * (pointer == "/model"),
        )


def _needs_cox(family: Family, design: CohortDesign, pointer: str) -> InputError:
    remedies = []
    if pointer == "/model" and "likelihood" in type(family).model_fields:
        remedies.append(Remedy.question("Fit it by Cox's likelihood", model={"likelihood": "cox"}))
    elif pointer == "/model":
        others = dict.fromkeys(family.model_fields_set - {"family"} - set(Cox.model_fields))
        remedies.append(Remedy.question("Fit a Cox regression", model={"family": "cox", **others}))
    return InputError(
        f"Rows that enter follow-up late need Cox's likelihood, and this '{family.family}' doesn't use it. "
        "The families cox and neural_cox do, and so do ridge, lasso, gam and ga2m with the likelihood 'cox'.",
        pointer,
        [*remedies, *from_each_row(design.question, design.patients)],
    )
