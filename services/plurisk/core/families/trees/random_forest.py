"""Random forests (Breiman 2001), whose leaves hold probabilities (Malley et al. 2012)."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from plurisk.core.families.base import Fit, Range, SearchSpace, contained
from plurisk.core.families.response import Response
from plurisk.core.families.shortlist import Shortlisting
from plurisk.core.families.trees.tree_export import Nodes, TreeColumns
from plurisk.core.matrix import Cohort
from plurisk.core.models.links import Probability
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.parallel import thread_count
from plurisk.core.values import Device, Floats, Notice

# With one score to a leaf, a forest of this many takes about 20 MB, and a model stores one for each fold.
MAX_LEAVES = 500_000
_MOST_DRAWS_OF_A_ROW = 50


class RandomForest(Shortlisting):
    """The mean of trees grown on bootstrap samples. Each split learns which way missing values go."""

    search_space: ClassVar[SearchSpace] = {
        "trees": Range(low=50, high=2000, log=True),
        "sample_fraction": Range(low=0.1, high=1),
        "feature_fraction": Range(low=0.01, high=0.5, log=True),
        "leaf_size": Range(low=2, high=100, log=True),
    }

    family: Literal["random_forest"] = "random_forest"
    trees: int = Field(300, ge=1, le=10_000)
    sample_fraction: float = Field(1, ge=1e-3, le=1, description="Rows drawn for a tree, with replacement.")
    feature_fraction: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Columns tried at a split; by default their root, or for a number a third.",
    )
    leaf_size: int = Field(5, ge=1, le=1_000_000, description="The fewest distinct rows in a leaf.")

    @contained()
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        cohort = self.shortlisted(cohort)
        target, response = cohort.target, Response.of(cohort.target, logged=False)
        encoder = self.encoder(cohort, seed, for_trees=True)
        columns = TreeColumns.of(encoder, encoder.encode(cohort.matrix[:1]).shape[1])
        known, width = target.weights > 0, len(columns.source)
        fraction = self.feature_fraction or (1 / 3 if response.is_numeric else width**-0.5)
        # Rows are drawn by their weights, so the light ones, such as a study's cases, need the many draws.
        size = min(target.counts[known].sum(), _MOST_DRAWS_OF_A_ROW * known.sum())
        drawn = max(1, round(self.sample_fraction * size))
        most_leaves = max(2, MAX_LEAVES * 5 // (4 + target.outputs) // self.trees)
        forest = (RandomForestRegressor if response.is_numeric else RandomForestClassifier)(
            n_estimators=self.trees,
            max_samples=drawn,
            max_features=max(1, round(fraction * width)),
            min_samples_leaf=self.leaf_size,
            max_leaf_nodes=most_leaves if min(drawn, known.sum()) // self.leaf_size > most_leaves else None,
            random_state=seed,
            n_jobs=thread_count(),
        )
        y = response.y[known, 0] if response.is_numeric else target.y[known]
        forest.fit(
            columns.matrix(cohort.matrix[known]),
            y,
            target.weights[known] if target.follow_up or target.is_weighted else None,
        )
        # On several threads, the trees' predictions would be added in the order they finish.
        forest.set_params(n_jobs=1)

        @contained()
        def predict(matrix: Floats) -> Floats:
            if response.is_numeric:
                return forest.predict(columns.matrix(matrix))[:, None] * response.unit + response.shift
            return forest.predict_proba(columns.matrix(matrix))[:, -target.outputs :]

        def export() -> Pipeline:
            nodes = _read_nodes(forest, target.outputs, response.unit / self.trees)
            trees = columns.export(nodes, np.full(target.outputs, response.shift))
            return Pipeline(encoder, trees, response.link if response.is_numeric else Probability())

        message = f"Trees stopped at {most_leaves:,} leaves to bound the model's size. Use fewer trees."
        capped = any(tree.get_n_leaves() >= most_leaves for tree in forest.estimators_)
        warnings = [Notice(code="trees_capped", message=message)] if capped else []
        return Fit(predict, export, chosen={"feature_fraction": fraction}, warnings=warnings)


def _read_nodes(forest: Any, outputs: int, factor: float) -> Nodes:
    trees = [estimator.tree_ for estimator in forest.estimators_]

    def joined(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    # scikit-learn asks if a float32 is at most a float64, which is to be below the next float32 above it.
    exact = joined("threshold")
    nearest = exact.astype(np.float32)
    return Nodes(
        sizes=np.array([tree.node_count for tree in trees]),
        column=joined("feature"),
        threshold=np.where(nearest > exact, nearest, np.nextafter(nearest, np.float32(np.inf))),
        missing_left=joined("missing_go_to_left").astype(bool),
        left=joined("children_left"),
        right=joined("children_right"),
        value=joined("value")[:, 0, -outputs:] * factor,
    )
