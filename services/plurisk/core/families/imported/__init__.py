"""One file for each way of bringing a model that was made elsewhere. Nothing is fitted."""

from plurisk.core.families.imported.archived import Archived
from plurisk.core.families.imported.equation import Equation
from plurisk.core.families.imported.estimator import Estimator
from plurisk.core.families.imported.lightgbm_file import LightGBMFile
from plurisk.core.families.imported.score import ColumnScore
from plurisk.core.families.imported.xgboost_file import XGBoostFile

AnyImport = Equation | ColumnScore | XGBoostFile | LightGBMFile | Estimator | Archived
