"""From a question about a table to the matrix, outcome and folds that a model is fitted to."""
