"""The unpenalised regressions among some stored models, and the tests between those that are nested."""

from collections.abc import Iterable

from plurisk.core.evaluate.nesting import FittedRegression, NestedTest, nested_tests
from plurisk.schemas.models import FittedModel
from plurisk.store.loader import Loader


def likelihood_ratio_tests(loader: Loader, model_ids: Iterable[str]) -> list[NestedTest]:
    bodies = [loader.body(model_id, FittedModel) for model_id in dict.fromkeys(model_ids)]
    fitted = [(body, body.fit_statistics) for body in bodies if body.fit_statistics]
    return nested_tests(
        [
            FittedRegression(
                body.id,
                loader.model(body.id),
                body.settings,
                statistics,
                body.dataset_id,
                loader.validation(body.id).rows,
            )
            for body, statistics in (fitted if len(fitted) > 1 else [])
        ]
    )
