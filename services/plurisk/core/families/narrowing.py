"""A model of a few features asks for those alone, though it was chosen among many."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.encoding.bases import Number
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.sparse.base import Sparse, positions_of
from plurisk.core.families.training import Trained
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.readiness import made_ready


def with_features(prepared: PreparedCohort, positions: Sequence[int]) -> PreparedCohort:
    """The same rows and folds, with only these features."""
    cohort, question = prepared.cohort, prepared.question
    features = tuple(cohort.features[j] for j in positions)
    names = [feature.name for feature in features]
    gone = {feature.name for feature in cohort.features} - set(names)
    narrow = {
        "features": names,
        "categorical": [name for name in question.categorical if name not in gone],
        "expectations": [one for one in question.expectations if one.feature not in gone],
        "titles": {name: title for name, title in question.titles.items() if name not in gone},
        "units": {name: unit for name, unit in question.units.items() if name not in gone},
    }
    about_others = [one for one in prepared.design.warnings if one.columns and gone.issuperset(one.columns)]
    design = replace(
        prepared.design,
        question=question.model_copy(update=narrow),
        warnings=[
            one for one in prepared.design.warnings if one not in about_others or one.code == "rows_dropped"
        ],
    )
    matrix = np.ascontiguousarray(cohort.matrix[:, list(positions)])
    whole = prepared.sampled_from and with_features(prepared.sampled_from, positions)
    return PreparedCohort(
        design, replace(cohort, features=features, matrix=matrix, derived={}), prepared.conventions, whole
    )


def narrowed(prepared: PreparedCohort, trained: Trained) -> tuple[PreparedCohort, Trained]:
    """Its out-of-fold predictions stay those of folds that each chose their own features.

    The folds' pipelines lose any feature that the model lacks, so none of them has seen its held-out rows.
    """
    family, model, cohort = trained.family, trained.model, prepared.cohort
    if not isinstance(family, Sparse):
        return prepared, trained
    kept = list(dict.fromkeys(model.pipeline.pipelines[0].encoder.source.tolist()))
    narrow = with_features(prepared, kept)
    names = [feature.name for feature in narrow.cohort.features]

    def restricted(pipeline: Pipeline) -> Pipeline:
        assert isinstance(pipeline.predictor, Linear)
        encoder, (weights, bias) = pipeline.encoder, pipeline.predictor.first
        bases = {k: encoder.basis(j, cohort.features[j]) for k, j in enumerate(kept)}
        if (lost := ~np.isin(encoder.source, kept)).any():
            bias = (
                bias
                + np.average(encoder.encode(cohort.matrix)[:, lost], 0, cohort.target.sampling_weights)
                @ weights[lost]
            )
        if lost.all():
            bases, weights = {0: Number(0.0)}, np.zeros((1, len(bias)))
        else:
            weights = np.vstack([weights[encoder.columns_of(j)] for j in kept])
        return Pipeline(Encoder.of(narrow.cohort.features, bases), Linear(weights, bias), pipeline.link)

    monotone = {name: way for name, way in family.monotone.items() if positions_of(narrow.cohort, [name])}
    folds = tuple(restricted(one.pipelines[0]) for one in trained.validation.pipelines)
    pipeline = restricted(model.pipeline.pipelines[0])
    model = replace(model, question=narrow.question, features=narrow.cohort.features, pipeline=pipeline)
    return narrow, replace(
        trained,
        family=family.model_copy(update={"require": names, "max_features": len(names), "monotone": monotone}),
        model=made_ready(model, narrow),
        validation=replace(trained.validation, pipelines=folds),
        inference=trained.inference.model_copy(update={"chosen_among": len(cohort.features)}),
        # A feature that wasn't chosen is no news, whatever kept it out.
        warnings=[one for one in trained.warnings if set(one.columns) <= set(names)],
    )
