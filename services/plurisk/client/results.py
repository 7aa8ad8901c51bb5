"""The service's results, with their tables as DataFrames."""

from collections.abc import Mapping

import pandas as pd

from plurisk.client.errors import ClientError
from plurisk.client.tables import table_at
from plurisk.core.values import Result
from plurisk.findings.names import model_names
from plurisk.schemas import analyses, datasets, models, predictions, rashomon_sets, studies

_CURVES = {
    "curves": "models.features",
    "lek_curves": "models.features.curves",
    "patient_curves": "models.rows.features",
}


class Tabular(Result):
    def table(self, path: str) -> pd.DataFrame:
        """Any list in the result, by its field: `members`, or through other lists, `models.net_benefit`."""
        fields = self.model_dump(include={path.partition(".")[0]} & set(dict(self)) or None)
        return self._named(table_at(fields, path))

    def _names(self) -> Mapping[str, str]:
        return getattr(self, "model_names", {})

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        """With models' names, as the findings have them. They come last, so that no other column moves."""
        for column in [one for one in table if str(one).endswith("model_id")] * bool(self._names()):
            table[str(column).removesuffix("_id")] = table[column].map(self._names())
        return table


class Dataset(datasets.Dataset, Tabular):
    """Its tables include `columns` and `warnings`."""


class Model(models.FittedModel, Tabular):
    """Its tables include `metrics`, `coefficients` and `intercepts`."""


class Equation(models.ModelEquation, Tabular):
    """Its tables include `variables`, `scores.terms` and `baselines`."""


class TableOne(datasets.DatasetTableOne, Tabular):
    def by_group(self) -> pd.DataFrame:
        """For each column, a row for all patients, where `overall` is true, and one for each `group`."""
        groups = [(True, None), *((False, group.level) for group in self.groups)]
        return pd.DataFrame(
            {"column": column.name, "overall": overall, "group": level}
            | part.model_dump()
            | {"standardized_difference": column.standardized_difference}
            for column in self.columns
            for (overall, level), part in zip(groups, [column.overall, *column.groups], strict=True)
        )


class RashomonSet(rashomon_sets.RashomonSet, Tabular):
    """Its tables include `members`, `trials` and `ratio_curve`."""

    def _names(self) -> Mapping[str, str]:
        return dict(zip((one.model_id for one in self.members), model_names(self.members), strict=True))


class Study(studies.Study, Tabular):
    """Its tables include `missing`, `sample_size.criteria` and `revision.subgroups`."""


class Review(analyses.Review, Tabular):
    """Its tables include `members` and `members.violations`."""


class BatchPrediction(predictions.Batch, Tabular):
    """`client.batch_predictions.rows` fetches the predictions themselves."""


class Explanation(analyses.Explanation, Tabular):
    def importances(self) -> pd.DataFrame:
        """A row for each model and feature, under any method."""
        table = self.table("models.features").rename(columns={"name": "feature"})
        return table.drop(columns=["grid", "values", "support", "curves", "columns"], errors="ignore")

    def curves(self) -> pd.DataFrame:
        """A row for each model, feature and point of the grid."""
        if (path := _CURVES.get(self.models[0].kind)) is None:
            raise ClientError(f"The method '{self.method_type}' gives no curves.")
        table = self._named(table_at(self.model_dump(include={"models"}), path, along_grid=True))
        return table.rename(columns={"name": "feature", "values": "value", "slopes": "slope"})

    def contributions(self) -> pd.DataFrame:
        """For SHAP and LIME: a row for each model, patient and feature."""
        if self.models[0].kind != "contributions":
            raise ClientError(f"The method '{self.method_type}' gives no contributions.")
        return self.table("models.rows.contributions")

    def necessity(self) -> pd.DataFrame:
        """For the method of that name: a row for each feature, with its cost and its answer."""
        return self.table("across_models.necessity").drop(columns="subgroups", errors="ignore")

    def distances(self) -> pd.DataFrame:
        """From the base model's curves: a row for each other model and feature."""
        return self.table("across_models.distances")


class Evaluation(analyses.Evaluation, Tabular):
    def metrics(self) -> pd.DataFrame:
        """A row for each model and metric."""
        return self.table("models.metrics")

    def differences(self) -> pd.DataFrame:
        """Each other model's metrics less the first's, with paired intervals."""
        return self.table("across_models.differences.metrics")
