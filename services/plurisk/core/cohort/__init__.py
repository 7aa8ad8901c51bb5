"""From an uploaded table to the matrix, outcome and folds that a model is fitted to."""
