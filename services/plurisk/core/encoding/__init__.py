"""From a feature matrix to the inputs of a predictor: bases, bands and reductions."""
